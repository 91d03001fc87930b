package scoring

import (
	"slices"

	"github.com/llmverify/llm-verify/probes"
)

// rebuilt lists the checks that a channel rebuilt from a web or desktop
// product tends to fail. Two such failures name the channel.
var rebuilt = []string{"usage_present", "max_tokens", "stop_sequence", "system_adherence", "sse_format", "stream_body"}

func (r *Run) channel() Channel {
	failures, wrapped := 0, false
	for _, f := range r.Findings {
		if f.Status == probes.Fail && slices.Contains(rebuilt, f.ID) {
			failures++
		}
		wrapped = wrapped || (f.ID == "wrapper_marker" && f.Status == probes.Warn)
	}
	switch {
	case r.Route.Direct:
		return Official
	case r.Route.Cloud:
		return Cloud
	case failures >= 2:
		return Reconstructed
	case wrapped:
		return Subscription
	case r.Route.Confidence > 0:
		return Proxy
	}
	return Undetermined
}

func authenticity(v *Verdict, findings []probes.Finding) Authenticity {
	vendor := v.Channel == Official || v.Channel == Cloud
	switch {
	case slices.Contains(v.Faults, probes.Substitution):
		return Counterfeit
	case v.Outcome == Fail:
		return Suspicious
	case v.Outcome == Inconclusive:
		return Unknown
	case slices.ContainsFunc(findings, func(f probes.Finding) bool { return f.Watch && f.Status == probes.Warn }):
		return Suspicious
	case v.Footing == probes.OnReference && v.Outcome == Watch:
		return AuthenticDegraded
	case v.Footing == probes.OnReference && v.Channel != Proxy && v.Channel != Subscription:
		return Authentic
	case vendor:
		return Unknown
	}
	return ThirdParty
}

// confidence ranks verdicts by what they rest on. The figures are judgement calls.
func confidence(v *Verdict) float64 {
	c := map[probes.Footing]float64{probes.OnNothing: 0.5, probes.OnFloor: 0.6, probes.OnPeers: 0.7, probes.OnReference: 0.9}[v.Footing]
	switch v.Outcome {
	case Fail:
		return 0.95
	case Inconclusive:
		c = 0.3
	}
	return round(max(0.15, c-v.CoverageGap/2), 2)
}
