package probes

import (
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// A Transcript is the record of a run: all that judging it needs besides the plan.
type Transcript struct {
	// Exchanges are in the order they were planned, never in order of arrival.
	Exchanges []*Exchange `json:"exchanges"`
	// Notes holds values worked out from inputs that a report does not carry,
	// such as a private reference or a tokenizer file. See [Note].
	Notes map[string]json.RawMessage `json:"notes,omitempty"`
	// Stopped says why the run ended early, if it did.
	Stopped string `json:"stopped,omitempty"`

	byStep  map[string]*Exchange
	indexed int
}

// Add records an exchange. If the step was sent before and cut off, this one
// takes its place and keeps its attempts.
func (t *Transcript) Add(x *Exchange) {
	earlier := t.Find(x.Step)
	if earlier == nil {
		t.Exchanges = append(t.Exchanges, x)
		return
	}
	x.Attempts = slices.Concat(earlier.Attempts, x.Attempts)
	t.Exchanges[slices.Index(t.Exchanges, earlier)], t.byStep[x.Step] = x, x
}

// Clone returns a transcript that shares its exchanges, which never change.
func (t *Transcript) Clone() *Transcript {
	return &Transcript{Exchanges: slices.Clone(t.Exchanges), Notes: maps.Clone(t.Notes), Stopped: t.Stopped}
}

// Seal replaces the text of each private exchange with a salted hash of it.
func (t *Transcript) Seal(salt string) {
	for i, x := range t.Exchanges {
		if x.Private && x.Seal == "" {
			t.Exchanges[i] = x.sealed(salt)
		}
	}
	t.byStep, t.indexed = nil, 0
}

// Span returns when the first request began and the last one ended, or def twice if there was none.
func (t *Transcript) Span(def time.Time) (first, last time.Time) {
	first, last = def, def
	for i, x := range t.Exchanges {
		for j, a := range x.Attempts {
			if i+j == 0 || a.Started.Before(first) {
				first = a.Started
			}
			if end := a.Started.Add(a.Duration()); end.After(last) {
				last = end
			}
		}
	}
	return first, last
}

// Find returns the exchange for a step, or nil.
func (t *Transcript) Find(step string) *Exchange {
	if t.byStep == nil {
		t.byStep = make(map[string]*Exchange, len(t.Exchanges))
	}
	for _, x := range t.Exchanges[t.indexed:] {
		t.byStep[x.Step] = x
	}
	t.indexed = len(t.Exchanges)
	return t.byStep[step]
}

// Spent adds up every attempt.
func (t *Transcript) Spent() Spend {
	var total Spend
	for _, x := range t.Exchanges {
		for i := range x.Attempts {
			total = total.Plus(x.Attempts[i].Spent)
		}
	}
	return total
}

// Note returns a value that depends on an input which reports do not carry,
// and records it in the transcript so that a replay can do without that input.
// Pass a nil work when the input is absent: Note then returns what was
// recorded, if anything was.
func Note[T any](c *Case, name string, work func() T) (value T, ok bool) {
	t := c.transcript
	if work == nil {
		data, ok := t.Notes[name]
		return value, ok && json.Unmarshal(data, &value) == nil
	}
	value = work()
	data, err := json.Marshal(value)
	if err != nil {
		return value, false
	}
	if t.Notes == nil {
		t.Notes = map[string]json.RawMessage{}
	}
	t.Notes[name] = data
	return value, true
}
