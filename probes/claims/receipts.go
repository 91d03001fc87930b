package claims

import (
	"slices"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// Receipts verifies the SEAL receipt of every reply that other probes received.
var Receipts = probes.Probe{
	ID: "seal_receipts", Step: "receipts", Version: 1, Group: probes.Identity, Neutral: true, Turbo: true, Basis: probes.Proof,
	Title: "Replies match their receipts",
	About: "Verifies each SEAL receipt's signature, request hash, response hash and chunk chain. Two replies that contradict their " +
		"receipts are a proof; one is asked about again. Errors, broken connections and replies re-encoded for another protocol " +
		"are not checked. A receipt shows who answered, not which model.",
	Remedy: "Put nothing that rewrites requests or replies between the signer and buyers, and publish every signing key.",
	Bound:  receiptBound,
	Examine: func(c *probes.Case) probes.Finding {
		all := readReceipts(c)
		if all == nil {
			return c.Skip("The lane issues no SEAL receipts.")
		}
		wrong, verified, unchecked := all.with(contradicted), all.with(verified), all.with(unchecked)
		var f probes.Finding
		switch odd := all.with(irregular); {
		case len(wrong) >= confirmations:
			f = c.Prove(probes.Altered, "%d of %d replies contradict their receipts. In the first, %s.", len(wrong), len(all), wrong[0].why(c))
		case len(wrong) > 0:
			f = c.Suspect(probes.Altered, "One reply contradicts its receipt, and fresh requests did not repeat it: %s.", wrong[0].why(c))
		case len(odd) > 0:
			f = c.Defect("%d of %d replies have no valid receipt. For the first, %s.", len(odd), len(all), odd[0].why(c))
		case len(verified) == 0:
			f = c.Unclear("The lane issues receipts, but none could be checked: %s.", all[0].why(c))
		default:
			f = c.Pass("%d of %d replies match their signed receipts, and none contradicts one.", len(verified), len(all)).
				RulingOut(c.Say("A change, after it was signed, to the text of the replies with verified receipts."))
			if len(c.Pins.ReceiptKeys) == 0 {
				f = f.Adding(c.Say("The signing key is the one that the lane itself publishes."))
			}
		}
		refused := slices.Concat(wrong, all.with(irregular))
		if len(refused) > 0 {
			refused.cite(c)
		} else {
			all.cite(c)
		}
		for _, r := range refused[:min(len(refused), shown)] {
			f = f.Adding(c.Say("%s: %s", r.Step, r.why(c)))
		}
		for _, r := range unchecked[:min(len(unchecked), shown)] {
			f = f.Adding(c.Say("Not checked, %s: %s", r.Step, r.why(c)))
		}
		if first := slices.Concat(refused, verified, unchecked)[0]; len(first.Checks) > 0 {
			f = f.Adding(c.Say("The listed checks are those of %s.", first.Step)).Listing(first.Checks)
		}
		return f.Measuring("verified", float64(len(verified))).Measuring("refused", float64(len(refused))).Measuring("not_checked", float64(len(unchecked)))
	},
}

const (
	// confirmations is how many replies must show a contradiction before it is a proof.
	confirmations = 2
	// shown is how many replies of each kind a finding describes.
	shown = 3
	// retrials is how many completions one contradiction can buy, and retrialLimit their output limit.
	retrials, retrialLimit = 2, 48
)

var receiptBound = ask.Bound(ask.Fixed("receipts", 0, 2+maxLookups, 0, 0), ask.Fixed("receipts/again", 0, retrials, 30, retrialLimit))

// retrial is a fresh request of the kind that contradicted its receipt.
func retrial(c *probes.Case, n int, streamed bool) probes.Step {
	id := ask.ID("receipts/again", n)
	step := ask.Text(id, "A fresh request, to see whether its receipt is wrong too.",
		"Write one sentence to tell a customer that order "+ask.Code(c.Rand(id))+" has shipped.", retrialLimit)
	if streamed {
		return ask.Streamed(step)
	}
	return step
}
