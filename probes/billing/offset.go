package billing

import (
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// templateTokens is the most that an unknown model's own chat template is
// taken to add: up to 86 has been recorded, and our estimate of the frame may
// be some tokens short.
const templateTokens = 120

// InputInflation checks the fixed part of the input count.
var InputInflation = probes.Probe{
	ID: "input_inflation", Step: "billing", Version: 1, Group: probes.Billing, Weight: 3,
	Title: "No unexplained input",
	About: "Compares the count for one short question with the question's own size. A chat template adds up to about a hundred tokens, and a few vendors' add more, which is allowed for. " +
		"Beyond that there is a hidden prompt or a flat surcharge; usage alone cannot say which, nor whether it is charged, so the lane is watched and not failed.",
	Remedy: "Remove any system prompt that the gateway or its upstream adds, or leave it out of the usage that buyers pay for.",
	Bound:  ask.Bound(inputBound...),
	Examine: func(c *probes.Case) probes.Finding {
		in := readInput(c)
		if in.base == 0 {
			return in.untested(c)
		}
		o := readOffset(c, in)
		f := c.Pass("A question of about %d tokens was billed as %d, which a chat template explains.", o.frame, in.base).
			RulingOut(c.Say("A hidden prompt or surcharge of more than %d tokens in the usage.", o.allowed-max(0, min(o.tokens, o.allowed))))
		if o.unexplained() && o.tokens-in.spread <= o.allowed {
			f = c.Suspect(probes.Defect, "Some requests are billed for about %d input tokens that were not sent: a hidden prompt, or a flat surcharge.", o.tokens)
		} else if o.unexplained() {
			f = c.Suspect(probes.Defect, "Every request is billed for about %d input tokens that were not sent: a hidden prompt, or a flat surcharge.", o.tokens)
		}
		return f.Comparing(c.Say("%d input tokens", in.low+in.spread), c.Say("at most %d", o.frame+o.allowed)).
			Measuring("billed_input", float64(in.low+in.spread)).Measuring("baseline_estimate", float64(o.frame)).Measuring("offset", float64(o.tokens))
	},
}

// An offset is the input that a request is billed for beyond its own text.
type offset struct{ frame, tokens, allowed int64 }

func (o offset) unexplained() bool { return o.tokens > o.allowed }

func readOffset(c *probes.Case, in input) offset {
	text := ask.Frame(c.Plan, "")
	frame, exact := ask.Exact(c, "frame", text)
	if !exact {
		frame = meter.EstimateText(text)
	}
	billed := in.low + in.spread
	if in.slope == inflated {
		billed = int64(float64(billed) / in.multiplier)
	}
	return offset{frame: frame, tokens: billed - frame, allowed: max(templateTokens, c.Facts.Overhead+frame)}
}
