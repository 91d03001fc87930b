package identity

import (
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// Verbosity records how much the model writes when no length is asked for.
var Verbosity = probes.Probe{
	ID: "verbosity", Version: 1, Group: probes.Identity, Weight: 1, Neutral: true, Model: true, Turbo: true,
	Title: "How much the model writes",
	About: "The length of the working that the model shows on easy questions. It means nothing alone, and is compared among lanes that sell the same model.",
	Bound: ask.Bound(ask.Easies),
	Examine: func(c *probes.Case) probes.Finding {
		first := ask.Packs(c, easyPacks(c)...)[0]
		text, ok := first.X.Text()
		if !ok {
			return c.Untested(first.X)
		}
		return c.Pass("The model wrote %d words for %d easy questions.", probes.Words(text), len(first.Questions)).
			Measuring("words", float64(probes.Words(text)))
	},
}
