package scoring

import (
	"cmp"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/channel"
)

// widestGap is the share of probes that may fail to run before a run tells nothing.
const widestGap = 0.25

// A Run is what a verdict is decided from.
type Run struct {
	Plan     *probes.Plan
	Findings []probes.Finding
	Route    channel.Summary
	// Stopped says why the run ended early, if it did.
	Stopped string
	// Unselected holds the ids of probes that were left out.
	Unselected []string
	Policy     Policy
	probes.Phrases
}

// Decide returns the verdict.
func Decide(r Run) Verdict {
	v := Verdict{
		Faults: []probes.Fault{}, Gates: []Gate{}, Signals: []string{}, RuledOut: []string{},
		Footing: probes.OnNothing, CoverageGap: coverageGap(r.Findings),
	}
	v.Score, v.GroupScores = score(r.Findings)

	gravest := slices.Clone(r.Findings)
	slices.SortStableFunc(gravest, Graver)
	footings := []probes.Footing{probes.OnNothing, probes.OnFloor, probes.OnPeers, probes.OnReference}
	for _, f := range gravest {
		if f.Accuses() && !slices.Contains(v.Faults, f.Fault) {
			v.Faults = append(v.Faults, f.Fault)
		}
		if f.Accuses() && f.Basis == probes.Proof {
			v.Gates = append(v.Gates, Gate{Name: r.gateName(&f), Probe: f.ID, Reason: f.Summary})
		}
		if f.Status == probes.Fail || f.Status == probes.Warn {
			v.Signals = append(v.Signals, f.Summary)
		}
		if f.RuledOut != "" && !f.Watch && f.Status != probes.Fail {
			v.RuledOut = append(v.RuledOut, f.RuledOut)
		}
		if slices.Index(footings, f.Footing) > slices.Index(footings, v.Footing) {
			v.Footing = f.Footing
		}
	}
	if slices.ContainsFunc(gravest, func(f probes.Finding) bool { return f.Fault == probes.Substitution }) {
		v.Footing = probes.OnNothing
	}

	v.Outcome, v.Reason, v.ExitCode = r.outcome(&v, gravest)
	v.Channel = r.channel()
	v.Authenticity = authenticity(&v, gravest)
	v.Confidence = confidence(&v)
	v.NotTested = r.notTested(&v)
	v.Trace = []string{
		r.Say("Proofs against the lane: %d.", len(v.Gates)),
		r.Say("Statistical tests share an error rate of %g%%.", round(100*r.Plan.Alpha, 6)),
		r.Say("%.0f%% of the probes that apply could not tell.", 100*v.CoverageGap),
		r.Say("The score is %.1f.", v.Score),
		v.Reason,
	}
	return v
}

// Graver orders findings with the one that matters most first.
func Graver(a, b probes.Finding) int {
	return cmp.Or(b.Gravity()-a.Gravity(), b.Weight-a.Weight)
}

func (r *Run) outcome(v *Verdict, gravest []probes.Finding) (Outcome, string, int) {
	switch {
	case len(v.Gates) > 0:
		return Fail, gravest[0].Summary, 2
	case len(v.Faults) > 0:
		return Fail, gravest[0].Summary, 1
	}
	if why := r.inconclusive(v); why != "" {
		return Inconclusive, why, 3
	}
	code := 0
	if v.Score < r.Policy.MinScore || r.Policy.FailOnWatch {
		code = 1
	}
	if i := slices.IndexFunc(gravest, func(f probes.Finding) bool { return f.Watch || f.Status == probes.Fail }); i >= 0 {
		return Watch, gravest[i].Summary, code
	}
	if v.Score < r.Policy.MinScore {
		return Watch, r.Say("Nothing is proven, but the score of %.1f is under the minimum of %g.", v.Score, r.Policy.MinScore), code
	}
	switch v.Footing {
	case probes.OnReference:
		return Pass, r.Say("No fault was found, and the model answers as its reference does."), 0
	case probes.OnPeers:
		return Pass, r.Say("No fault was found, and the model behaves like its peers. That does not establish which model it is."), 0
	case probes.OnFloor:
		return Pass, r.Say("No fault was found. The model clears the floor for its tier, but which model it is was not established."), 0
	}
	return Pass, r.Say("No fault was found in what was tested. Which model answers was not established."), 0
}

// inconclusive returns the reason that the run neither passes nor accuses, or "".
func (r *Run) inconclusive(v *Verdict) string {
	if r.Stopped != "" {
		return r.Say("The run ended early: %s.", r.Stopped)
	}
	tested := 0
	for _, f := range r.Findings {
		switch {
		case f.Status == probes.Error && f.Essential:
			return r.Say("%s (%s)", f.Summary, f.ID)
		case !f.Status.Tested() && slices.Contains(r.Plan.Required, f.ID):
			return r.Say("The required check %s did not run: %s", f.ID, f.Summary)
		case f.Status.Tested():
			tested++
		}
	}
	switch {
	case v.CoverageGap > widestGap:
		return r.Say("%.0f%% of the probes that apply could not tell.", 100*v.CoverageGap)
	case tested <= 1 && len(r.Findings) > 1:
		return r.Say("The lane answers, but none of the selected probes applies to it.")
	}
	return ""
}

// gateName keeps the Rust llm-verify's names for the gates that it has too.
func (r *Run) gateName(f *probes.Finding) string {
	switch {
	case f.ID == "cache_replay":
		return r.Say("Cache replay")
	case f.ID == "hidden_prompt":
		return r.Say("Hidden prompt injection")
	case f.ID == "attestation":
		return r.Say("Required verifier")
	case f.Fault == probes.Substitution:
		return r.Say("Tier downgrade")
	case f.Fault == probes.Overcharge:
		return r.Say("Overcharge")
	}
	return r.Say("Altered request or reply")
}

func (r *Run) notTested(v *Verdict) []string {
	list := []string{}
	switch {
	case slices.Contains(v.Faults, probes.Substitution) || v.Footing == probes.OnReference:
	case r.Plan.Reference != "":
		list = append(list, r.Say("Which model answers: the comparison with the reference did not settle it."))
	default:
		list = append(list, r.Say("Which model answers. A lesser or quantised model, on all traffic or a part, shows only against a reference: make one with llm-verify enrol."))
	}
	if v.Footing == probes.OnReference || (r.Plan.Reference != "" && !slices.Contains(v.Faults, probes.Substitution)) {
		list = append(list, r.Say("A copy that keeps the model's words and only gets somewhat more answers wrong, as one of slightly lower precision may."))
	}
	unreached := len(r.Findings) > 0 && r.Findings[0].Status == probes.Error
	var reasons []string
	labels := map[string][]string{}
	for _, f := range r.Findings {
		if !f.Status.Tested() && (!f.Neutral || f.Status == probes.Error) && !unreached {
			if labels[f.Summary] == nil {
				reasons = append(reasons, f.Summary)
			}
			labels[f.Summary] = append(labels[f.Summary], f.Label)
		}
	}
	for _, reason := range reasons {
		list = append(list, r.Say("%s: %s", strings.Join(labels[reason], r.Say("; ")), reason))
	}
	for _, f := range r.Findings {
		if f.Leaves != "" && f.Status == probes.Pass {
			list = append(list, f.Leaves)
		}
	}
	if unreached {
		list = append(list, r.Say("Everything else, since the lane did not answer."))
	}
	if len(r.Unselected) > 0 {
		list = append(list, r.Say("Left out of this run: %s.", strings.Join(r.Unselected, ", ")))
	}
	return list
}
