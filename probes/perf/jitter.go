package perf

import (
	"github.com/llmverify/llm-verify/probes"
)

// Like requests are uneven when their times spread by half the mean, and by
// enough for a person to notice. Both are judgement calls.
const (
	unevenCV = 0.5
	unevenMS = 500
)

// Jitter measures how much like requests vary in time.
var Jitter = timed(probes.Probe{
	ID: "jitter", Weight: 2,
	Title:  "Steadiness",
	About:  "The spread of the times of like requests, as a share of their mean. It needs three samples.",
	Remedy: "Look for an overloaded upstream, or for several of unlike speed behind one name.",
}, func(c *probes.Case, s Summary) probes.Finding {
	if s.Samples < 3 {
		return c.Skip("Fewer than three replies were timed.")
	}
	f := c.Pass("Times vary by %.0f%% of their mean.", 100*s.LatencyCV)
	if s.LatencyCV > unevenCV && s.Latency[s.Samples-1]-s.Latency[0] > unevenMS {
		f.Status = probes.Warn
	}
	return f.Measuring("cv", s.LatencyCV)
})
