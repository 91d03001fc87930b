// Package probes is the vocabulary of an audit, and what you need to write a
// check of your own.
//
// A [Probe] asks one question about a lane. It does no I/O: its Examine
// function names the [Step]s it wants with [Case.Ask], reads the [Exchange]s
// that answer them, and returns a [Finding]. A run calls Examine again after
// every round until nothing more is asked, so one straight-line function both
// decides when to confirm a suspicion and judges the result, and calling it on
// a stored [Transcript] replays the verdict.
//
// Probes that ask for steps with the same id share one exchange.
package probes

// A Probe is one question about a lane, and the rule that answers it.
type Probe struct {
	// ID names the result. People pin it in CI, so it never changes.
	ID string
	// Step is a second selector, which several results may share. It defaults to ID.
	Step string
	// Version rises when the probe's meaning changes.
	Version int
	Group   Group

	// Title is a short label. About states the rule and its origin, and Remedy
	// what a seller can do about a failure; both are Markdown.
	Title, About, Remedy string

	// Weight is the probe's part in its group's score. A Neutral probe is not scored.
	Weight  int
	Neutral bool

	// Basis is the strongest kind of evidence the probe can give. It defaults to Hint.
	Basis Basis
	// Share is a statistical probe's part of the run's error rate, relative to
	// the other selected probes.
	Share float64
	// Idle, if set, reports from the plan's recorded fields that the probe will
	// skip this run, so that its Share goes to the others.
	Idle func(*Plan) bool

	// Model marks a probe of the model, as opposed to the endpoint before it,
	// and Turbo one that belongs to the shortest run.
	Model, Turbo bool
	// First marks the probe that runs before all others. Its error ends the run.
	First bool
	// Essential marks a probe whose error makes the verdict inconclusive: a
	// lane must not pass by dodging it.
	Essential bool

	// Bound lists the most that Examine can ask for. It is nil for a probe that only reads.
	Bound func(*Plan) []Allowance
	// Examine must be a pure function of its case.
	Examine func(*Case) Finding
}

// A Group is a part of the score.
type Group string

// The groups.
const (
	Contract    Group = "contract"
	Stream      Group = "stream"
	Billing     Group = "billing"
	Channel     Group = "channel"
	Perf        Group = "perf"
	Identity    Group = "identity"
	Consistency Group = "consistency"
)

// Groups lists the groups in the order that reports show them.
func Groups() []Group {
	return []Group{Contract, Stream, Billing, Channel, Perf, Identity, Consistency}
}

// Selector returns the probe's step id.
func (p *Probe) Selector() string {
	if p.Step != "" {
		return p.Step
	}
	return p.ID
}

// Next returns the steps that the probe wants next. None means it has finished.
func (p *Probe) Next(c Case) []Step {
	p.Examine(&c)
	return c.wanted
}

// Judge returns what the exchanges so far mean. A step that was never sent
// reads as an exchange that failed.
func (p *Probe) Judge(c Case) Finding {
	f := p.Examine(&c)
	f.ID, f.Label, f.Group, f.Weight = p.ID, c.Say(p.Title), p.Group, p.Weight
	f.Neutral = f.Neutral || p.Neutral
	f.About = c.Say(p.About)
	f.Essential = f.Essential || p.Essential
	if f.Status == "" {
		f.Status = Error
	}
	if f.Basis == "" {
		f.Basis = Hint
		if f.Status == Pass && p.Basis != "" {
			f.Basis = p.Basis
		}
	}
	if f.Remedy == "" && (f.Status == Warn || f.Status == Fail) {
		f.Remedy = c.Say(p.Remedy)
	}
	f.Checks = f.Checks.In(c.Phrases)
	if f.Exchanges == nil {
		for _, x := range c.cited {
			f.Exchanges = append(f.Exchanges, x.Step)
		}
	}
	for _, step := range f.Exchanges {
		if x := c.transcript.Find(step); x != nil {
			f.DurationMS += x.Last().Duration().Milliseconds()
		}
	}
	return f
}
