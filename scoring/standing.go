package scoring

import (
	"slices"

	"github.com/llmverify/llm-verify/probes"
)

// A Standing is how a lane compares with others that sell the same model.
type Standing struct {
	// Positions is empty when the peers are too few for a profile.
	Positions []Position `json:"positions,omitempty"`
	// Alike counts the other lanes that answer as this one does, and Unlike the
	// largest group that does not. Both are zero if answers were not compared.
	Alike  int `json:"alike,omitempty"`
	Unlike int `json:"unlike,omitempty"`
}

// Odd reports whether a larger group of lanes answers otherwise.
func (s *Standing) Odd() bool { return s.Unlike > s.Alike+1 }

// Outlier reports whether the lane has earned a deeper run.
func (s *Standing) Outlier() bool { return s.Odd() || slices.ContainsFunc(s.Positions, Position.Far) }

// Finding returns the standing as one more result, to follow the run's own. The
// majority can be the cheat, so it is never more than a hint, and a reference outranks it.
func (s *Standing) Finding(c probes.Case, findings []probes.Finding) probes.Finding {
	p := probes.Probe{
		ID: "peer_match", Version: 1, Group: probes.Identity, Weight: 2, Neutral: true,
		Title: "The model behaves like its peers",
		About: "Sets accuracy, length and speed beside those of at least seven other lanes that sell the model, and short answers beside those of lanes asked the same. " +
			"Lanes often share an upstream and the majority can be the cheat, so a difference earns a deeper run or `watch`, and never `fail`.",
		Remedy:  "Check which upstream serves this name. A run with a reference settles which model answers.",
		Examine: func(c *probes.Case) probes.Finding { return s.judge(c, findings) },
	}
	return p.Judge(c)
}

func (s *Standing) judge(c *probes.Case, findings []probes.Finding) probes.Finding {
	var far []string
	weak := false
	for _, p := range s.Positions {
		if p.Far() {
			far = append(far, c.Say("Far from its peers in %s: %.4g against their %.4g.", p.Trait.Label(c.Phrases), p.Value, p.Peers.Mean))
			weak = weak || (p.Trait.IsAccuracy() && p.Deviations < 0)
		}
	}
	var f probes.Finding
	switch {
	case s.Odd():
		f = c.Suspect(probes.Substitution, "The lane answers unlike %d others that sell the same model and agree among themselves.", s.Unlike)
	case weak:
		f = c.Suspect(probes.Substitution, "The lane gets far fewer questions right than others that sell the same model.")
	case len(far) > 0:
		f = c.Warn("The lane differs from its peers in length or speed, as honest lanes can.")
	case len(s.Positions) > 0:
		f = c.Pass("The lane lies within %d standard deviations of its peers on %d measures.", FarDeviations, len(s.Positions))
		f.Footing = probes.OnPeers
	case s.Unlike > s.Alike:
		f = c.Warn("The lanes that sell this model fall into groups of one size that answer differently.")
	case s.Alike+s.Unlike > 1: // of two lanes neither can stand apart, however they differ
		f = c.Pass("The lane's answers do not stand apart from those of %d others. A profile needs %d lanes.", s.Alike, FewestPeers)
	default:
		f = c.Skip("Too few lanes sell this model to compare it with them.")
	}
	if f.Watch && slices.ContainsFunc(findings, func(f probes.Finding) bool { return f.Footing == probes.OnReference }) {
		f = c.Warn("%s", f.Summary).Adding(c.Say("It answers as the reference does, which counts for more."))
	}
	return f.Adding(far...)
}
