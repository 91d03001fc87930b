package perf

import (
	"github.com/llmverify/llm-verify/probes"
)

// TPS measures the speed of generation.
var TPS = timed(probes.Probe{
	ID: "tps", Weight: 2, Neutral: true,
	Title: "Generation speed",
	About: "Estimated tokens a second, from the first text to the last. It says nothing about the model's size, since hardware matters more, " +
		"and it is withheld when the text arrives all at once.",
}, func(c *probes.Case, s Summary) probes.Finding {
	if len(s.TPS) == 0 {
		return c.Skip("The text arrived all at once or from a buffer, so it shows no speed.")
	}
	return c.Pass("About %.0f tokens a second once started.", s.TPSMean).Measuring("tps_mean", s.TPSMean)
})
