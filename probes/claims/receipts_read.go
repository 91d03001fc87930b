package claims

import (
	"bytes"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/seal"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// A standing is what became of one reply's receipt.
type standing string

const (
	verified     standing = "verified"
	unchecked    standing = "not_checked"
	irregular    standing = "irregular"    // wrong, in a way that has honest causes
	contradicted standing = "contradicted" // the reply is not what was signed
)

// A receipted is one reply, judged by its receipt. It holds none of the reply's
// text, so a report can carry it for a private exchange.
type receipted struct {
	Step     string   `json:"step"`
	Streamed bool     `json:"streamed,omitempty"`
	Standing standing `json:"standing"`
	Why      string   `json:"why,omitempty"`
	// Charge is set if the receipt is signed and is about this reply.
	Charge *signedCharge `json:"charge,omitempty"`
	// Checks is kept for the first reply of each standing, which is the one that a finding lists.
	Checks evidence.Checks `json:"checks,omitempty"`
}

// A signedCharge is what a receipt says was used and paid, beside what its reply reports.
type signedCharge struct {
	Reported meter.Usage `json:"reported"`
	// Counts compares the two. Excess says that the reply reports more than is signed.
	Counts evidence.Check `json:"counts"`
	Excess bool           `json:"excess,omitempty"`
	// Cost is in US dollars, and may be too high by less than Rounding.
	Cost     *decimal.Decimal `json:"cost,omitempty"`
	Rounding decimal.Decimal  `json:"rounding"`
}

func (r receipted) why(c *probes.Case) string { return probes.Excerpt(c.Say(r.Why)) }

type receipts []receipted

func (all receipts) where(keep func(receipted) bool) receipts {
	return slices.DeleteFunc(slices.Clone(all), func(r receipted) bool { return !keep(r) })
}

func (all receipts) with(s standing) receipts {
	return all.where(func(r receipted) bool { return r.Standing == s })
}

func (all receipts) cite(c *probes.Case) {
	for _, r := range all {
		c.Cite(c.Find(r.Step))
	}
}

// readReceipts judges every completion by its receipt, and asks again about a
// lone contradiction. It returns nil for a lane that issues none.
func readReceipts(c *probes.Case) receipts {
	public := slices.DeleteFunc(c.Exchanges(), func(x *probes.Exchange) bool { return !x.Ordinary })
	if !slices.ContainsFunc(public, showsReceipt) {
		return nil
	}
	reader := &receiptReader{Case: c, requests: map[string][]byte{}}
	all := reader.readAll(public)
	if private := c.Private(); len(private) > 0 {
		var work func() receipts
		if private[0].Seal == "" {
			work = func() receipts { return reader.readAll(private) }
		}
		more, _ := probes.Note(c, "seal/private-receipts", work)
		all = append(all, more...)
	}
	for _, wrong := range []receipts{all.with(contradicted), all.where(receipted.padded)} {
		// Once sent, they are among the exchanges above.
		if len(wrong) == 1 && !c.Find(retrial(c, retrials-1, false).ID).Sent() {
			c.AskAll(ask.Steps(0, retrials, func(n int) probes.Step { return retrial(c, n, wrong[0].Streamed) })...)
		}
	}
	return all
}

func fromNode(x *probes.Exchange) bool {
	h := x.Last().Header
	return h.Get(seal.ReceiptIDHeader) != "" || h.Get(seal.ReceiptHeader) != ""
}

func showsReceipt(x *probes.Exchange) bool {
	last := x.Last()
	if !fromNode(x) && !bytes.Contains(last.Body, []byte(`"receipt"`)) && !bytes.Contains(last.Body, []byte("anyroute")) {
		return false // without parsing, since this is nearly every lane
	}
	response := seal.ReadResponse(last.Header, last.Body)
	receipt, err := response.Receipt()
	id, _ := response.Promised()
	return receipt != nil || err != nil || id != ""
}

// maxLookups bounds the receipts that are fetched because they did not arrive.
const maxLookups = 4

type receiptReader struct {
	*probes.Case
	lookups int
	// requests holds the first request that each signed receipt came with.
	requests map[string][]byte
}

func (r *receiptReader) readAll(exchanges []*probes.Exchange) (all receipts) {
	for _, x := range exchanges {
		one := r.read(x)
		one.Step, one.Streamed = x.Step, x.Streamed
		if slices.ContainsFunc(all, func(earlier receipted) bool { return earlier.Standing == one.Standing }) {
			one.Checks = nil
		}
		if x.Private && !x.Completed() && one.Standing == unchecked {
			one.Why = r.Say("no whole reply came") // an error may quote the prompt
		}
		all = append(all, one)
	}
	return all
}

func (r *receiptReader) read(x *probes.Exchange) receipted {
	last := x.Last()
	switch {
	case !x.Accepted() || last.Failure != "":
		return receipted{Standing: unchecked, Why: r.Trouble(x)}
	case last.Masked:
		return receipted{Standing: unchecked, Why: r.Say("the answer held the credential, and was changed to hide it")}
	}
	e := seal.Evidence{Request: last.RequestBody, Response: seal.ReadResponse(last.Header, last.Body)}
	var err error
	if e.Receipt, err = e.Response.Receipt(); err != nil {
		return receipted{Standing: irregular, Why: err.Error()}
	}
	if e.Receipt == nil && x.Reply().Error == nil {
		e.Receipt = r.lookUp(x, e.Response)
	}
	switch {
	case e.Receipt == nil && !x.Completed():
		return receipted{Standing: unchecked, Why: r.Trouble(x)}
	case e.Receipt == nil && x.Dialect != wire.Chat:
		return receipted{Standing: unchecked, Why: r.Say("no receipt came in this protocol")}
	case e.Receipt == nil:
		return receipted{Standing: irregular, Why: r.Say("no receipt came, although other replies have one")}
	}
	v := &seal.Verifier{Keys: r.Pins.ReceiptKeys}
	if err := r.findKeys(v, &e); err != nil {
		return receipted{Standing: unchecked, Why: r.Say("the signing key could not be read: %s", strings.ReplaceAll(err.Error(), laneRoot, ""))}
	}
	one := receipted{Checks: v.VerifyReceipt(context.Background(), e).In(r.Phrases)}
	if one.Standing, one.Why = r.judge(x, v, e, one.Checks); one.Standing == verified {
		one.Charge = chargeOf(x, e, one.Checks)
	}
	return one
}

// lookUp fetches the receipt that a reply promised and did not deliver, as when its stream was cut.
func (r *receiptReader) lookUp(x *probes.Exchange, response *seal.Response) *seal.Receipt {
	id, node := response.Promised()
	if id == "" || len(id) > 200 || strings.Trim(id, ".") == "" || x.Private || r.lookups == maxLookups {
		return nil
	}
	r.lookups++
	// A node gives a receipt only to the key that earned it.
	step := evidenceStep(r.Case, seal.ReceiptPath(node)+url.PathEscape(id))
	step.ID, step.Anonymous = evidenceSteps+"receipt/"+x.Step, !node
	answer := r.Ask(step)
	receipt, err := seal.ParseReceipt(answer.Last().Body)
	if err != nil || !answer.Accepted() || answer.Last().Masked {
		return nil
	}
	return receipt
}

// findKeys takes a node's key from its attestation, and a router's from its key set, unless keys are pinned.
func (r *receiptReader) findKeys(v *seal.Verifier, e *seal.Evidence) (err error) {
	switch {
	case len(v.Keys) > 0:
	case e.Receipt.FromNode():
		e.Node, err = seal.FetchBoot(context.Background(), laneFetch(r.Case), laneRoot)
	default:
		v.Keys, err = seal.Router{Fetch: laneFetch(r.Case), Base: laneRoot}.Keys(context.Background())
	}
	return err
}

func chargeOf(x *probes.Exchange, e seal.Evidence, checks evidence.Checks) *signedCharge {
	usage, reported := x.Usage()
	if !reported {
		return nil
	}
	charge := &signedCharge{Reported: usage, Counts: checks.Get(seal.CheckTokens)}
	if prompt, completion, _ := e.Receipt.Tokens(); charge.Counts.Outcome == evidence.Failed {
		u := e.Response.Usage()
		charge.Excess = u.Prompt >= prompt.High || u.Completion >= completion.High
	}
	if cost, rounding, ok := e.Receipt.Cost(); ok {
		charge.Cost, charge.Rounding = &cost, rounding
	}
	return charge
}
