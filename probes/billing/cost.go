package billing

import (
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// CostRatio puts the measured counts in money.
var CostRatio = probes.Probe{
	ID: "cost_ratio", Step: "billing", Version: 1, Group: probes.Billing, Weight: 3,
	Title: "What the counts cost",
	About: "Prices the measured requests twice, as billed and as counted. It adds no evidence of its own. " +
		"Reported usage is not the invoice: `llm-verify meter reconcile` checks that.",
	Remedy: "Correct the token counts, and refund the difference.",
	Bound:  ask.Bound(outputBound...),
	Examine: func(c *probes.Case) probes.Finding {
		if in := readInput(c); in.slope == unread {
			return in.untested(c)
		}
		s := Summarise(c)
		var f probes.Finding
		switch {
		case s.CostRatio > 1:
			f = c.Warn("The measured requests cost %.1f%% more as billed than as counted.", 100*(s.CostRatio-1))
		case s.CostRatio < 1:
			f = c.Pass("The measured requests cost less as billed than as counted.")
		default:
			f = c.Pass("The measured requests cost the same as billed and as counted.")
		}
		if s.BilledCost != "0" {
			f = f.Comparing(string(s.BilledCost)+" USD", string(s.HonestCost)+" USD")
		}
		return f.Measuring("ratio", s.CostRatio)
	},
}
