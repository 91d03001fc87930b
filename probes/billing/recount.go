package billing

import (
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// TokenRecount checks that the input count is a real tokenizer's.
var TokenRecount = probes.Probe{
	ID: "token_recount", Step: "billing", Version: 1, Group: probes.Billing, Weight: 3,
	Basis: probes.Proof, Essential: true,
	Title: "Input tokens are counted truly",
	About: "Adds about 500 common words to a prompt, which any real tokenizer counts as one token each, whatever template surrounds them. " +
		"Any other result is checked with four repeated units of up to 1,850 tokens: a real count gives each a whole number, " +
		"a multiplier gives all the same fraction, and an estimate follows their length. Inflation shows from 0.7%. " +
		"Counts that vary are tried at fourteen sizes, since a multiplier on some requests still adds more to longer ones, and a host's template does not.",
	Remedy: "Report the upstream's own usage. Put any margin in the price: look for a ratio or multiplier applied to token counts, and for local estimation of usage.",
	Bound:  ask.Bound(inputBound...),
	Examine: func(c *probes.Case) probes.Finding {
		in := readInput(c)
		if in.slope == unread {
			f := in.untested(c)
			if len(in.points) > 0 && largest(in.points).excess() > edgeTokens {
				p := largest(in.points)
				f = f.Adding(c.Say("%d common words were billed as %d tokens, and that could not be confirmed.", p.True, p.Billed))
			}
			return f
		}
		p := largest(in.points)
		if in.slope == uneven {
			p = mostOver(in.points)
		}
		return judgeSlope(c, in, p).
			Comparing(c.Say("%d tokens billed", p.Billed), c.Say("%d tokens added", p.True)).
			Measuring("billed_input", float64(p.Billed)).Measuring("honest_input", float64(p.True)).Measuring("ratio", in.multiplier)
	},
}

func judgeSlope(c *probes.Case, in input, p Point) probes.Finding {
	switch in.slope {
	case inflated:
		return c.Prove(probes.Overcharge, "Input is billed %.1f%% too high: %d added tokens were billed as %d, and other lengths and words agree.",
			100*(in.multiplier-1), p.True, p.Billed)
	case uneven:
		return c.Prove(probes.Overcharge, "Input is billed too high by a share that varies, %.1f%% in all: %d added tokens were billed as %d, and the excess rises with the prompt.",
			100*(in.multiplier-1), p.True, p.Billed)
	case rounded:
		return c.Defect("Input is not counted exactly, but rounded to a multiple of %d tokens.", in.block)
	case byLength:
		// Above a third of a token a character, even a two-letter word costs more than it can.
		if in.perChar > 0.35 && in.perChar < 0.95 {
			return c.Prove(probes.Overcharge, "Input is billed by length, at one token for every %.1f characters, which is more than any tokenizer counts for common words.", 1/in.perChar)
		}
		return c.Defect("Input is not counted but estimated, at one token for every %.1f characters.", 1/in.perChar)
	case deflated:
		return c.Defect("The input count does not follow the prompt: %d added tokens were billed as %d.", p.True, p.Billed)
	case erratic:
		if worst := mostOver(in.points); worst.excess() >= erraticExcess {
			return c.Suspect(probes.Defect, "Input counts keep to no rule: %d added tokens were billed as %d, but other requests do not agree.", worst.True, worst.Billed)
		}
		return c.Warn("Input counts vary by some tokens from request to request, as when hosts with different templates take turns.")
	}
	visible := 100 * float64(edgeTokens+1+in.spread) / float64(p.True)
	return c.Pass("%d added tokens were billed as %d.", p.True, p.Billed).
		RulingOut(c.Say("Input counts inflated by %.1f%% or more on every request.", max(visible, 0.7)))
}
