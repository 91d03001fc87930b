package identity

import (
	"iter"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// Questions in one request, by band.
const mediumSize, hardSize = 3, 2

func harderPacks(p *probes.Plan) probes.Allowance {
	n := 2 * p.Depth.Pick(0, 1, 6)
	return probes.Allowance{Series: "harder", Usual: n, Most: n, Input: 450 * hardSize, Output: ask.PackLimit(generator.Hard, hardSize)}
}

func easyPacks(c *probes.Case) []ask.Pack {
	var all []ask.Pack
	for n := range ask.Easies(c.Plan).Usual {
		all = append(all, ask.Easy(c, n))
	}
	return all
}

func mediumAndHardPacks(c *probes.Case) []ask.Pack {
	var all []ask.Pack
	for n := range harderPacks(c.Plan).Usual / 2 {
		all = append(all, ask.BandPack(c, ask.ID("medium", n), generator.Medium, mediumSize), ask.BandPack(c, ask.ID("hard", n), generator.Hard, hardSize))
	}
	return all
}

// askBands asks the easy band, and the harder ones of a model that can do it.
func askBands(c *probes.Case) []ask.Pack {
	all := ask.Packs(c, easyPacks(c)...)
	if easy := score(all, generator.Easy); 2*easy.Right >= easy.Asked {
		all = append(all, ask.Packs(c, mediumAndHardPacks(c)...)...)
	}
	return all
}

// Capability measures accuracy on generated questions.
var Capability = probes.Probe{
	ID: "capability", Version: 1, Group: probes.Identity, Weight: 3, Model: true, Turbo: true,
	Title: "Accuracy on generated questions",
	About: "Multi-step derivations made from the run's seed, with answers computed locally, in easy, medium and hard bands. " +
		"The harder bands are asked only of a model that can do the easy one. So few questions show a gross gap, and nothing finer.",
	Remedy: "Check that the name sold reaches the right model, with its usual reasoning effort.",
	Bound:  ask.Bound(ask.Easies, harderPacks),
	Examine: func(c *probes.Case) probes.Finding {
		all := askBands(c)
		if _, ok := all[0].X.Text(); !ok && len(all) == len(easyPacks(c)) {
			return c.Untested(all[0].X)
		}
		var parts []string
		for _, band := range generator.Bands {
			if s := score(all, band); s.Asked > 0 {
				parts = append(parts, c.Say("%d of %d %s", s.Right, s.Asked, bandName(c, band)))
			}
		}
		f := c.Pass("The model got right: %s.", strings.Join(parts, c.Say(", ")))
		easy := score(all, generator.Easy)
		switch {
		case c.Facts.Tier == "":
			f.Neutral = true
			f = f.Adding(c.Say("Nothing is known of what the model sold should score."))
		case 2*easy.Right < easy.Asked:
			f.Status = probes.Warn
		}
		for _, band := range generator.Bands {
			s := score(all, band)
			f = f.Measuring("accuracy_"+string(band), float64(s.Right)/float64(s.Asked))
		}
		return f
	},
}

func bandName(c *probes.Case, band generator.Band) string {
	switch band {
	case generator.Easy:
		return c.Say("easy")
	case generator.Medium:
		return c.Say("medium")
	default:
		return c.Say("hard")
	}
}

// Questions returns the generated questions that a run of this plan can ask
// without a reference, by the id of their step.
func Questions(p *probes.Plan) iter.Seq2[string, []generator.Question] {
	return func(yield func(string, []generator.Question) bool) {
		c := probes.NewCase(p, &probes.Transcript{}, nil)
		for _, pack := range slices.Concat(easyPacks(&c), mediumAndHardPacks(&c), singles(&c, 0, mostSingles)) {
			if !yield(pack.Step.ID, pack.Questions) {
				return
			}
		}
	}
}
