package perf

import (
	"slices"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// slowStartMS is a judgement call: past three seconds a chat feels stalled.
const slowStartMS = 3000

// TTFT measures the wait for the first text.
var TTFT = timed(probes.Probe{
	ID: "ttft", Weight: 2,
	Title:  "Time to first text",
	About:  "The median wait for the first visible text of a stream sent alone. Over three seconds is a warning, unless the model was reasoning.",
	Remedy: "Look for queueing, and for a proxy that buffers responses.",
}, func(c *probes.Case, s Summary) probes.Finding {
	f := c.Pass("The first text came after %.0f ms (median of %d).", s.TTFTP50, s.Samples)
	switch {
	case slices.ContainsFunc(c.AskAll(ask.Timed(c.Plan)...), (*probes.Exchange).Reasoned):
		f = f.Adding(c.Say("That includes the model's reasoning."))
	case s.TTFTP50 > slowStartMS:
		f.Status = probes.Warn
	}
	return f.Measuring("p50_ms", s.TTFTP50).Measuring("p95_ms", s.TTFTP95)
})
