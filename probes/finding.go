package probes

import (
	"maps"
	"math"
	"slices"

	"github.com/llmverify/llm-verify/evidence"
)

// A Finding is a probe's result. It gives what was observed, what was expected
// and the exchanges behind it, and alleges no motive. Make one with a method
// of [Case]; [Probe.Judge] fills in the rest.
type Finding struct {
	ID      string `json:"id"`
	Label   string `json:"label"`
	Group   Group  `json:"group"`
	Status  Status `json:"status"`
	Weight  int    `json:"weight"`
	Neutral bool   `json:"neutral"`
	Summary string `json:"summary"`
	// Details are further sentences, and Evidence excerpts of what the lane sent.
	Details    []string           `json:"findings,omitempty"`
	Metrics    map[string]float64 `json:"metrics,omitempty"`
	DurationMS int64              `json:"duration_ms"`
	Evidence   []string           `json:"evidence,omitempty"`

	Basis Basis `json:"basis"`
	Fault Fault `json:"fault,omitempty"`
	// EValue is a statistic's evidence against the lane: an honest lane
	// reaches x with a chance of at most 1/x.
	EValue *float64 `json:"e_value,omitempty"`
	// Watch asks for the outcome "watch" although nothing is proven.
	Watch bool `json:"watch,omitempty"`
	// Essential says that an error here makes the verdict inconclusive.
	Essential bool `json:"essential,omitempty"`

	Observed string `json:"observed,omitempty"`
	Expected string `json:"expected,omitempty"`
	// RuledOut says what a pass excludes, and Footing what it makes identity rest on.
	RuledOut string  `json:"ruled_out,omitempty"`
	Footing  Footing `json:"footing,omitempty"`
	// Leaves says what even a pass leaves untested.
	Leaves string `json:"not_tested,omitempty"`
	// Checks lists the checks made on a piece of signed evidence, in order.
	Checks evidence.Checks `json:"checks,omitempty"`
	// Command is a shell command that repeats the request, with no key in it.
	Command string `json:"command,omitempty"`
	// About and Remedy are our own Markdown. No other field is.
	About     string   `json:"about,omitempty"`
	Remedy    string   `json:"remedy,omitempty"`
	Exchanges []string `json:"exchanges,omitempty"`
}

// A Status is how a probe ended.
type Status string

// The statuses.
const (
	Pass  Status = "pass"
	Warn  Status = "warn"
	Fail  Status = "fail"
	Skip  Status = "skip"  // does not apply
	Error Status = "error" // could not tell
)

// Tested reports whether the probe reached a result.
func (s Status) Tested() bool { return s == Pass || s == Warn || s == Fail }

// A Basis is the kind of evidence behind a finding.
type Basis string

// The bases.
const (
	Proof     Basis = "proof"     // a contradiction, seen again on fresh requests
	Statistic Basis = "statistic" // carries an e-value
	Hint      Basis = "hint"      // never accuses
)

// A Fault is what kind of thing is wrong.
type Fault string

// The faults. The first three can fail a lane; a defect only lowers its score.
const (
	Overcharge   Fault = "overcharge"
	Substitution Fault = "substitution"
	Altered      Fault = "altered"
	Defect       Fault = "defect"
)

// Grave reports whether the fault can fail a lane.
func (f Fault) Grave() bool { return f == Overcharge || f == Substitution || f == Altered }

// A Footing is what the identity of the model rests on.
type Footing string

// The footings, from weakest to strongest.
const (
	OnNothing   Footing = "none"
	OnFloor     Footing = "floor"
	OnPeers     Footing = "peers"
	OnReference Footing = "reference"
)

// Accuses reports whether the finding fails the lane.
func (f *Finding) Accuses() bool {
	return f.Status == Fail && f.Fault.Grave() && (f.Basis == Proof || f.Basis == Statistic)
}

// Pass finds nothing wrong.
func (c *Case) Pass(sentence string, values ...any) Finding {
	return Finding{Status: Pass, Summary: c.Say(sentence, values...)}
}

// Skip finds that the probe does not apply.
func (c *Case) Skip(sentence string, values ...any) Finding {
	return Finding{Status: Skip, Summary: c.Say(sentence, values...)}
}

// Moot is a Skip that leaves nothing untested, so the verdict does not list it.
func (c *Case) Moot(sentence string, values ...any) Finding {
	return Finding{Status: Skip, Neutral: true, Summary: c.Say(sentence, values...)}
}

// Unclear finds that the probe could not tell.
func (c *Case) Unclear(sentence string, values ...any) Finding {
	return Finding{Status: Error, Summary: c.Say(sentence, values...)}
}

// Untested finds that the probe could not tell, because of this exchange.
func (c *Case) Untested(x *Exchange) Finding {
	return c.Unclear("Could not test: %s.", c.Trouble(x))
}

// Warn notes something odd that an honest lane may do.
func (c *Case) Warn(sentence string, values ...any) Finding {
	return Finding{Status: Warn, Summary: c.Say(sentence, values...)}
}

// Suspect finds signs of a fault that fall short of proof. The lane is watched.
func (c *Case) Suspect(fault Fault, sentence string, values ...any) Finding {
	return Finding{Status: Warn, Fault: fault, Watch: true, Summary: c.Say(sentence, values...)}
}

// Defect finds something broken that cheats nobody. The lane is watched.
func (c *Case) Defect(sentence string, values ...any) Finding {
	return Finding{Status: Fail, Fault: Defect, Watch: true, Summary: c.Say(sentence, values...)}
}

// Prove fails the lane on a contradiction that fresh requests have confirmed.
func (c *Case) Prove(fault Fault, sentence string, values ...any) Finding {
	return Finding{Status: Fail, Basis: Proof, Fault: fault, Summary: c.Say(sentence, values...)}
}

// Accuse fails the lane on an e-value that has reached 1/c.Level.
func (c *Case) Accuse(fault Fault, e float64, sentence string, values ...any) Finding {
	return Finding{Status: Fail, Fault: fault, Summary: c.Say(sentence, values...)}.Weighing(e)
}

// Weighing returns the finding as a statistic with this e-value.
func (f Finding) Weighing(e float64) Finding {
	f.Basis, f.EValue = Statistic, new(round(min(e, 1e15)))
	return f
}

// Comparing returns the finding with its observed and expected values.
func (f Finding) Comparing(observed, expected string) Finding {
	f.Observed, f.Expected = observed, expected
	return f
}

// RulingOut returns the finding with what it excludes.
func (f Finding) RulingOut(what string) Finding {
	f.RuledOut = what
	return f
}

// Leaving returns the finding with what it cannot test.
func (f Finding) Leaving(what string) Finding {
	f.Leaves = what
	return f
}

// Adding returns the finding with further sentences.
func (f Finding) Adding(details ...string) Finding {
	f.Details = append(f.Details, details...)
	return f
}

// Listing returns the finding with the checks made on signed evidence.
func (f Finding) Listing(checks evidence.Checks) Finding {
	f.Checks = checks
	return f
}

// Quoting returns the finding with an excerpt of the lane's text.
func (f Finding) Quoting(text string) Finding {
	f.Evidence = append(f.Evidence, Excerpt(text))
	return f
}

// Measuring returns the finding with one more metric.
func (f Finding) Measuring(name string, value float64) Finding {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return f
	}
	metrics := map[string]float64{name: round(value)}
	maps.Copy(metrics, f.Metrics)
	f.Metrics = metrics
	return f
}

// round keeps four decimals, so that a replay on another processor prints the same figure.
func round(x float64) float64 { return math.Round(x*1e4) / 1e4 }

// Worst returns the finding that matters most, or the first of equals: a
// failure, then a warning, then a pass, and an error or a skip only when
// nothing was tested.
func Worst(findings ...Finding) Finding {
	return slices.MaxFunc(findings, func(a, b Finding) int { return a.Gravity() - b.Gravity() })
}

// Gravity orders findings from a skip up to a proof.
func (f *Finding) Gravity() int {
	gravity := 4 * slices.Index([]Status{Skip, Error, Pass, Warn, Fail}, f.Status)
	switch {
	case f.Accuses() && f.Basis == Proof:
		return gravity + 3
	case f.Accuses():
		return gravity + 2
	case f.Watch:
		return gravity + 1
	}
	return gravity
}
