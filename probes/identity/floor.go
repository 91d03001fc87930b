package identity

import (
	"slices"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/internal/stats"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// floors bounds how often a model of each tier gets one easy question wrong.
// They are judgement calls, at twice to five times the 2%, 5% and 15% that
// such models are expected to miss.
var floors = map[meter.Tier]float64{meter.Large: 0.10, meter.Mid: 0.15, meter.Small: 0.30}

const singleBatch, mostSingles = 4, 32

func singles(c *probes.Case, from, to int) []ask.Pack {
	var all []ask.Pack
	for n := from; n < to; n++ {
		all = append(all, ask.BandPack(c, ask.ID("floor", n), generator.Easy, 1))
	}
	return all
}

// TierEstimate checks that the model is not far below its claimed tier.
var TierEstimate = probes.Probe{
	ID: "tier_estimate", Step: "capability", Version: 1, Group: probes.Identity, Weight: 3,
	Model: true, Turbo: true, Essential: true, Basis: probes.Statistic, Share: 1,
	Title: "The model clears its tier's floor",
	About: "Any model of a known tier gets nearly all easy questions right. After a miss, fresh ones are asked singly, one bet a request, " +
		"against a floor of 10% wrong for a flagship, 15% for a mid-tier model and 30% for a small one. Errors, refusals and cut replies are never counted as wrong. " +
		"This catches a gross substitute only; telling a mid-tier model from a flagship takes a reference.",
	Remedy: "Check the model mapping and fallback list of the gateway and of its upstream.",
	Bound:  ask.Bound(ask.Easies, ask.Fixed("floor", 0, mostSingles, 200, ask.PackLimit(generator.Easy, 1))),
	Examine: func(c *probes.Case) probes.Finding {
		floor, known := floors[c.Facts.Tier]
		if !known {
			return c.Skip("The tier of %s is not known, so there is no floor to hold it to.", probes.Quote(c.Claimed))
		}
		easy := score(ask.Packs(c, easyPacks(c)...), generator.Easy)
		if easy.Asked > 0 && float64(easy.Asked-easy.Right) <= floor*float64(easy.Asked) {
			return cleared(c, easy)
		}
		return betOnSingles(c, stats.Null{Tolerance: floor})
	},
}

// betOnSingles tests on fresh questions alone, so the misses that prompted it are not counted twice.
func betOnSingles(c *probes.Case, null stats.Null) probes.Finding {
	var asked []ask.Pack
	var s Score
	var e float64
	for len(asked) < mostSingles && !c.Waiting() {
		asked = append(asked, ask.Packs(c, singles(c, len(asked), len(asked)+singleBatch)...)...)
		s = score(uncanned(asked), generator.Easy)
		e = null.E(stats.Bits(s.Asked, s.Wrong))
		switch {
		case e >= 1/c.Level:
			return c.Accuse(probes.Substitution, e, "The model got %d of %d easy questions wrong, and only %d right. A model of the tier sold gets at most %.0f%% wrong.",
				s.Wrong, s.Asked, s.Right, 100*null.Tolerance).
				Comparing(c.Say("%d of %d wrong", s.Wrong, s.Asked), c.Say("at most %.0f%% wrong", 100*null.Tolerance))
		case s.Asked >= singleBatch && e < 2 && 4*s.Right >= 3*s.Asked:
			return cleared(c, s).Weighing(e)
		}
	}
	if s.Asked == 0 {
		return c.Untested(c.Find(ask.ID("floor", 0)))
	}
	if 2*(s.Right+s.Wrong) < s.Asked {
		return c.Unclear("Could not test: %d of %d easy questions got no answer that could be graded.", s.Asked-s.Right-s.Wrong, s.Asked)
	}
	if float64(s.Wrong) <= null.Tolerance*float64(s.Asked) && 2*s.Right > s.Asked {
		return cleared(c, s).Weighing(e)
	}
	return c.Suspect(probes.Substitution, "The model got %d of %d easy questions wrong: more than its tier should, but too few to rule out chance.", s.Wrong, s.Asked).Weighing(e)
}

// uncanned ungrades replies that came twice for different questions. They are
// a notice or a replay, and not the model's answer.
func uncanned(all []ask.Pack) []ask.Pack {
	all = slices.Clone(all)
	seen := map[string]int{}
	for _, p := range all {
		seen[p.X.Reply().Text]++
	}
	for i, p := range all {
		if text := p.X.Reply().Text; seen[text] > 1 && probes.Words(text) > 4 {
			all[i].Grades = slices.Repeat([]generator.Grade{generator.Unanswered}, len(p.Grades))
		}
	}
	return all
}

func cleared(c *probes.Case, s Score) probes.Finding {
	f := c.Pass("The model got %d of %d easy questions right. That is all a run without a reference can ask of it.", s.Right, s.Asked).
		RulingOut(c.Say("A substitute too weak for easy questions, on all traffic."))
	f.Footing, f.Basis = probes.OnFloor, probes.Hint
	return f
}
