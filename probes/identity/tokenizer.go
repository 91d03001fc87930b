package identity

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// Fingerprint checks which vocabulary counts the lane's input.
var Fingerprint = probes.Probe{
	ID: "tokenizer_match", Version: 1, Group: probes.Identity, Weight: 2, Neutral: true, Model: true,
	Title: "The model's own tokenizer counts the input",
	About: "Digits, Chinese, Russian, Georgian, emoji and code take a whole number of tokens each, and those numbers tell vocabularies apart. " +
		"They are set beside the reference's, the named tokenizer's or the known ones of the model sold. " +
		"A relay may count for itself and a substitute may be recounted, so a mismatch is only a lead, and a match says nothing of the model's size.",
	Remedy: "Pass on the upstream's own usage, and check which model the name reaches.",
	Bound: func(p *probes.Plan) []probes.Allowance {
		usual, hosts := p.Depth.Pick(0, 1, 1), 1
		if p.Reference == probes.Live {
			usual, hosts = usual*(len(ask.Units)+2), 2
		}
		return []probes.Allowance{ask.Pings(p), ask.Paddeds(p), ask.SlopeRequests("slopes", usual, min(usual, 1)*(2+hosts*(len(ask.Units)+1)))}
	},
	Examine: ask.Unhurried(func(c *probes.Case) probes.Finding {
		padded, words := ask.Padded(c.Plan, 0)
		x := c.AskAll(ask.Ping(c.Plan), padded, mixture(c.Plan, "slopes").Step)
		expected := expectedSlopes(c)
		plain, counted := ask.Growth(x[0], x[1])
		_, alsoCounted := ask.Prompt(x[2])
		// A multiplier scales both counts alike, and has a probe of its own.
		scale := float64(plain) / float64(words)
		if near(plain, int64(words)) {
			scale = 1
		}
		fits := func(series string, slopes []int64) bool {
			m := mixture(c.Plan, series)
			grew, counted := ask.Growth(x[0], c.Ask(m.Step))
			return counted && near(grew, int64(math.Round(scale*float64(m.tokens(slopes)))))
		}
		switch {
		case !counted || !alsoCounted || (scale != 1 && (expected == nil || scale < 1 || fits("slopes", expected))):
			return c.Skip("The input count is missing or is no tokenizer's, so it shows no vocabulary.")
		case expected != nil && fits("slopes", expected):
			return c.Pass("Six kinds of text are counted as the model's own tokenizer counts them.")
		case expected != nil:
			return judgeSlopes(c, ask.Slopes(c, probes.Lane, "slopes"), expected)
		}
		for _, name := range slices.Sorted(maps.Keys(ask.Vocabularies)) {
			if c.Facts.Tokenizer != "" && fits("slopes", ask.Vocabularies[name]) && fits("slopes/again", ask.Vocabularies[name]) {
				return c.Warn("Input is counted with OpenAI's %s, which is not the vocabulary of the model sold. A relay may be counting for itself.", name)
			}
		}
		return c.Skip("The model's vocabulary is not known. The count fits none of OpenAI's.")
	}),
}

func near(a, b int64) bool { return a-b <= 2 && b-a <= 2 }

// A mix is one request with all the units, which is enough when its count is as expected.
type mix struct {
	probes.Step
	repeats []int
}

func mixture(p *probes.Plan, series string) mix {
	var extra strings.Builder
	repeats := p.Rand(series).Perm(len(ask.Units))
	for i := range repeats {
		repeats[i]++
		extra.WriteString(strings.Repeat(ask.Units[i], repeats[i]))
	}
	return mix{ask.Framed(p, series+"/mixed", "The short question with several kinds of text added, to see which vocabulary counts them.", extra.String()), repeats}
}

func (m mix) tokens(slopes []int64) (sum int64) {
	for i, slope := range slopes {
		sum += slope * int64(m.repeats[i])
	}
	return sum
}

// expectedSlopes returns the model's own slopes, from the best source that the run has.
func expectedSlopes(c *probes.Case) []int64 {
	var own []int64
	for i, unit := range ask.Units {
		if n, ok := ask.Exact(c, ask.ID("unit", i), unit); ok {
			own = append(own, n)
		}
	}
	if own == nil && c.Reference == probes.Live {
		own = ask.Slopes(c, probes.Reference, "slopes/reference")
	}
	for _, slopes := range [][]int64{own, c.Slopes, ask.Vocabularies[c.Facts.Tokenizer]} {
		if len(slopes) == len(ask.Units) {
			return slopes
		}
	}
	return nil
}

func judgeSlopes(c *probes.Case, slopes, expected []int64) probes.Finding {
	name, differ := "", 0
	for vocabulary, known := range ask.Vocabularies {
		if slices.Equal(slopes, known) {
			name = vocabulary
		}
	}
	for i := range min(len(slopes), len(expected)) {
		if slopes[i] != expected[i] {
			differ++
		}
	}
	switch {
	case slopes == nil:
		return c.Skip("The counts vary too much to show a vocabulary.")
	case differ < 2:
		return c.Pass("The counts differ from the model's own tokenizer's on at most one kind of text, as another server's can.")
	}
	f := c.Suspect(probes.Defect, "Input is counted with another vocabulary than the model's own: %d of %d kinds of text differ. Either a relay counts for itself, or another model answers.", differ, len(slopes))
	if name != "" {
		f = f.Adding(c.Say("The counts are those of OpenAI's %s.", name))
	}
	return f.Comparing(fmt.Sprint(slopes), fmt.Sprint(expected))
}
