package probes

import (
	"encoding/json"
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
