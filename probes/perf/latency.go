package perf

import (
	"github.com/llmverify/llm-verify/probes"
)

// Latency measures the time to a whole reply.
var Latency = timed(probes.Probe{
	ID: "latency", Weight: 1,
	Title: "Time to a whole reply",
	About: "The median and 95th percentile of the time to the end of a short story. It is recorded and never fails.",
}, func(c *probes.Case, s Summary) probes.Finding {
	return c.Pass("A whole reply took %.0f ms (median), and %.0f ms at the 95th percentile.", s.LatencyP50, s.LatencyP95).
		Measuring("p50_ms", s.LatencyP50).Measuring("p95_ms", s.LatencyP95)
})
