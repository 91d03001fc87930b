package billing

import (
	"slices"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

var twinWords = []int{100, 900, 1800}

// twins sends a prompt of each size in twinWords twice: plain, and then in another form.
func twins(c *probes.Case, series string, form func(probes.Step) probes.Step) []*probes.Exchange {
	return c.AskAll(ask.Steps(0, 2*len(twinWords), func(n int) probes.Step {
		step := ask.Framed(c.Plan, ask.ID(series, n), "One prompt, sent in two forms.", ask.Padding(c.Rand(ask.ID(series, n/2)), twinWords[n/2]))
		if n%2 == 1 {
			return form(step)
		}
		return step
	})...)
}

// pairGrowth returns how many more input tokens the second of each pair was billed than the first.
func pairGrowth(x []*probes.Exchange) (growth []float64, counted bool) {
	for pair := range slices.Chunk(x, 2) {
		grew, ok := ask.Growth(pair[0], pair[1])
		if !ok {
			return nil, false
		}
		growth = append(growth, float64(grew))
	}
	return growth, true
}
