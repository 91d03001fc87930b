package claims

import (
	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/probes"
)

// ReceiptCharges reconciles what receipts sign with what replies report and the meter prices.
var ReceiptCharges = probes.Probe{
	ID: "seal_charges", Step: "receipts", Version: 1, Group: probes.Billing, Neutral: true, Turbo: true, Basis: probes.Proof,
	Title: "Signed usage and cost add up",
	About: "Compares each verified receipt's token counts with the usage in its reply, and its cost with that usage at the run's price. " +
		"Usage above the signed counts in two replies is a proof. A cost above the price is not, since a router sets its own: " +
		"it warns, or with `--prices` watches the lane.",
	Remedy: "Report the counts that the receipt signs, and charge the agreed price for them.",
	Bound:  receiptBound,
	Examine: func(c *probes.Case) probes.Finding {
		all := readReceipts(c).where(func(r receipted) bool { return r.Charge != nil })
		if len(all) == 0 {
			return c.Skip("No verified receipt comes with usage to reconcile.")
		}
		all.cite(c)
		counts, cost := signedCounts(c, all), signedCost(c, all)
		if cost.Gravity() > counts.Gravity() {
			return cost.Adding(counts.Summary)
		}
		counts.Metrics = cost.Metrics
		return counts.Adding(cost.Summary)
	},
}

func (r receipted) padded() bool { return r.Charge != nil && r.Charge.Excess }

// counts lists the check of the first reply's token counts.
func (all receipts) counts() evidence.Checks { return evidence.Checks{all[0].Charge.Counts} }

func signedCounts(c *probes.Case, all receipts) probes.Finding {
	with := func(o evidence.Outcome) receipts {
		return all.where(func(r receipted) bool { return r.Charge.Counts.Outcome == o })
	}
	switch padded, differing, agreeing := all.where(receipted.padded), with(evidence.Failed), with(evidence.Passed); {
	case len(padded) >= confirmations:
		return c.Prove(probes.Overcharge, "%d of %d replies report more tokens than their receipts sign. In the first, %s.", len(padded), len(all), padded[0].Charge.Counts.Why).Listing(padded.counts())
	case len(padded) > 0:
		return c.Suspect(probes.Overcharge, "One reply reports more tokens than its receipt signs, and fresh requests did not repeat it: %s.", padded[0].Charge.Counts.Why).Listing(padded.counts())
	case len(differing) > 0:
		return c.Warn("%d of %d replies report fewer tokens than their receipts sign. In the first, %s.", len(differing), len(all), differing[0].Charge.Counts.Why).Listing(differing.counts())
	case len(agreeing) > 0:
		return c.Pass("The usage in %d replies agrees with the counts that their receipts sign.", len(agreeing))
	}
	return c.Skip("The receipts sign no token counts.")
}

// costSlack is a judgement: a millionth of a dollar a request covers a router's own rounding.
const costSlack = -6

func signedCost(c *probes.Case, all receipts) probes.Finding {
	all = all.where(func(r receipted) bool { return r.Charge.Cost != nil })
	switch {
	case len(all) == 0:
		return c.Skip("The receipts sign no cost.")
	case c.Rates == nil || c.Rates.Currency != "USD":
		return c.Skip("The receipts sign a cost, but the model has no known price in US dollars to compare it with.")
	}
	var signed, priced decimal.Decimal
	dearer := 0
	for _, r := range all {
		due := c.Rates.Cost(r.Charge.Reported)
		signed, priced = signed.Add(*r.Charge.Cost), priced.Add(due)
		if r.Charge.Cost.GreaterThan(due.Add(r.Charge.Rounding).Add(decimal.New(1, costSlack))) {
			dearer++
		}
	}
	var f probes.Finding
	switch {
	case dearer == 0:
		f = c.Pass("%d receipts sign %s USD in all, and their usage is priced at %s USD.", len(all), signed.String(), priced.String())
	case c.OwnPrices:
		f = c.Suspect(probes.Overcharge, "%d of %d receipts sign a cost above your price for their usage: %s USD in all, against %s USD.", dearer, len(all), signed.String(), priced.String())
	default:
		f = c.Warn("%d of %d receipts sign a cost above the vendor's list price: %s USD in all, against %s USD. Give the agreed price with --prices.", dearer, len(all), signed.String(), priced.String())
	}
	if priced.IsPositive() {
		f = f.Measuring("cost_ratio", signed.Div(priced).InexactFloat64())
	}
	return f.Comparing(signed.String()+" USD", priced.String()+" USD")
}
