package billing

import (
	"math"
	"slices"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// OutputInflation checks that the output count is the text's.
var OutputInflation = probes.Probe{
	ID: "output_inflation", Step: "billing", Version: 1, Group: probes.Billing, Weight: 2, Basis: probes.Proof,
	Title: "Output tokens are counted truly",
	About: "Sends replies back as input, so that the lane's own tokenizer, once its input count is verified, says how long they were. " +
		"An excess is a proof only if it grows in step with the text over replies of several lengths, though it may spare others. " +
		"Hidden reasoning cannot be recounted, and is reported as unverified.",
	Remedy: "Report the upstream's own output count. Look for a completion ratio applied to token counts, and report reasoning in its own field.",
	Bound:  ask.Bound(outputBound...),
	Examine: func(c *probes.Case) probes.Finding {
		in := readInput(c)
		switch {
		case in.slope == unread:
			return in.untested(c)
		case !in.measures():
			return c.Skip("The input count is not a tokenizer's, so it cannot measure the output.")
		}
		out := readOutput(c, in)
		if out.surplus == unmeasured {
			if !out.trouble.Completed() {
				return c.Untested(out.trouble)
			}
			return c.Unclear("Could not test: no reply was long enough to recount and had a clear output count.")
		}
		p := largest(out.points)
		return judgeSurplus(c, out, p).
			Comparing(c.Say("%d tokens billed", p.Billed), c.Say("%d tokens recounted", p.True)).
			Measuring("billed_output", float64(p.Billed)).Measuring("honest_output", float64(p.True)).Measuring("ratio", out.multiplier)
	},
}

func judgeSurplus(c *probes.Case, out output, p Point) probes.Finding {
	switch {
	case out.surplus == proportional:
		return c.Prove(probes.Overcharge, "Output is billed %.1f%% too high: a reply of %d tokens was billed as %d, and %d replies of other lengths agree.",
			100*(out.multiplier-1), p.True, p.Billed, len(out.points)-1)
	case out.surplus == partial:
		return c.Prove(probes.Overcharge, "Some replies are billed %.1f%% too much output: one of %d tokens was billed as %d, and %d of other lengths agree.",
			100*(out.multiplier-1), p.True, p.Billed, len(out.points)-1)
	case out.surplus == unexplained:
		p = mostOver(out.points)
		f := c.Warn("A reply of %d tokens was billed as %d. Hidden reasoning would explain that, and cannot be verified.", p.True, p.Billed)
		if c.Facts.Known && !c.Facts.Reasons {
			f.Watch = true
			f = f.Adding(c.Say("The model sold is not known to reason unasked."))
		}
		return f
	case float64(p.Billed) < 0.8*float64(p.True):
		return c.Warn("A reply of %d tokens was billed as only %d.", p.True, p.Billed)
	}
	f := c.Pass("A reply of %d tokens was billed as %d.", p.True, p.Billed)
	allowed := float64(endTokens)
	if slices.ContainsFunc(c.Completions(), (*probes.Exchange).Reasoned) {
		f, allowed = f.Adding(c.Say("Reasoning is billed too, and cannot be verified.")), reasoningTokens
	}
	return f.RulingOut(c.Say("Visible output inflated by %.0f%% or more on every request.", math.Ceil(1+100*(allowed+1)/float64(p.True))))
}
