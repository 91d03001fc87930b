package report

import (
	"slices"
	"time"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/scoring"
)

// A Baseline is an earlier report, and what has changed since.
type Baseline struct {
	StartedAt    time.Time       `json:"started_at"`
	Host         string          `json:"host"`
	ClaimedModel string          `json:"claimed_model"`
	Outcome      scoring.Outcome `json:"outcome"`
	Score        float64         `json:"score"`
	// Changes lists the probes whose result differs, new problems first.
	Changes []Change `json:"changes"`
	// Known holds the ids of the problems that the baseline had too, at least as gravely.
	Known []string `json:"known"`
	// ExitCode is the verdict's with the known problems set aside. It is nil unless that was asked for.
	ExitCode *int `json:"exit_code,omitempty"`
}

// A Change is a probe whose result differs from the baseline's. A probe that a
// run left out has the status "skip" there.
type Change struct {
	ID      string        `json:"id"`
	Label   string        `json:"label"`
	Kind    ChangeKind    `json:"kind"`
	Was     probes.Status `json:"was"`
	Is      probes.Status `json:"is"`
	Summary string        `json:"summary"`
}

// A ChangeKind says which way a result moved.
type ChangeKind string

// The kinds of change.
const (
	NewProblem ChangeKind = "new"      // absent before, or milder, or of another fault
	Untested   ChangeKind = "untested" // it had a result and has none now, which fixes nothing
	Eased      ChangeKind = "eased"    // still a problem, and milder
	Fixed      ChangeKind = "fixed"
)

// SetBaseline records what has changed since an earlier report. With onlyNew,
// [Report.ExitCode] leaves out the problems that the earlier one had too. The
// verdict itself never changes.
func (r *Report) SetBaseline(earlier *Report, onlyNew bool) {
	b := &Baseline{
		StartedAt: earlier.StartedAt, Host: earlier.Host, ClaimedModel: earlier.ClaimedModel,
		Outcome: earlier.Verdict.Outcome, Score: earlier.Verdict.Score, Changes: []Change{}, Known: []string{},
	}
	now := slices.Clone(r.Results)
	for _, f := range earlier.Results {
		if isProblem(&f) && r.Result(f.ID) == nil {
			now = append(now, probes.Finding{ID: f.ID, Label: f.Label, Status: probes.Skip, Summary: r.Phrases().Say("Left out of this run.")})
		}
	}
	slices.SortStableFunc(now, scoring.Graver)
	for _, is := range now {
		was := earlier.Result(is.ID)
		if was == nil {
			was = &probes.Finding{Status: probes.Skip}
		}
		kind := changeOf(was, &is)
		if kind != "" {
			b.Changes = append(b.Changes, Change{ID: is.ID, Label: is.Label, Kind: kind, Was: was.Status, Is: is.Status, Summary: is.Summary})
		}
		if isProblem(&is) && kind != NewProblem {
			b.Known = append(b.Known, is.ID)
		}
	}
	order := []ChangeKind{NewProblem, Untested, Eased, Fixed}
	slices.SortStableFunc(b.Changes, func(x, y Change) int { return slices.Index(order, x.Kind) - slices.Index(order, y.Kind) })
	if r.Baseline = b; onlyNew {
		b.ExitCode = new(r.exitCodeWithout(b.Known))
	}
}

func isProblem(f *probes.Finding) bool { return f.Status == probes.Fail || f.Status == probes.Warn }

// changeOf returns "" for a result that has not moved.
func changeOf(was, is *probes.Finding) ChangeKind {
	switch {
	case isProblem(is) && (is.Gravity() > was.Gravity() || (is.Fault.Grave() && is.Fault != was.Fault)):
		return NewProblem
	case isProblem(is) && is.Gravity() < was.Gravity():
		return Eased
	case is.Status == probes.Pass && isProblem(was):
		return Fixed
	case was.Status.Tested() && !is.Status.Tested():
		return Untested
	}
	return ""
}

// exitCodeWithout decides again as if these probes had passed. A known fault
// then hides neither a new one nor a run that could not test.
func (r *Report) exitCodeWithout(known []string) int {
	findings := slices.Clone(r.Results)
	for i := range findings {
		if f := &findings[i]; slices.Contains(known, f.ID) {
			f.Status, f.Fault, f.Watch = probes.Pass, "", false
		}
	}
	return scoring.Decide(scoring.Run{Plan: r.Plan, Findings: findings, Stopped: r.Transcript.Stopped, Policy: r.Policy}).ExitCode
}

// ExitCode returns the verdict's exit code, unless a baseline sets known problems aside.
func (r *Report) ExitCode() int {
	if b := r.Baseline; b != nil && b.ExitCode != nil {
		return *b.ExitCode
	}
	return r.Verdict.ExitCode
}

// excused reports whether a finding is a known problem that the exit code leaves out.
func (r *Report) excused(f *probes.Finding) bool {
	return r.Baseline != nil && r.Baseline.ExitCode != nil && slices.Contains(r.Baseline.Known, f.ID)
}
