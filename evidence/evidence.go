// Package evidence is the vocabulary shared by the packages below it, each of
// which checks one kind of signed evidence that sellers publish.
//
// Those packages take bytes, pins and a time, and return ordered [Checks]. They
// never dial: one that must get something is handed a [Fetch], so that an audit
// can record what was fetched and judge it again offline.
package evidence

import (
	"errors"
	"fmt"
	"slices"
)

// An Outcome is the result of one check. The zero value is NotChecked.
type Outcome uint8

// The outcomes. Evidence that is missing, unreadable or out of reach is
// NotChecked; Failed is kept for evidence that was read and is wrong.
const (
	NotChecked Outcome = iota
	Passed
	Failed
)

var outcomeNames = [...]string{NotChecked: "not_checked", Passed: "passed", Failed: "failed"}

// String returns the outcome as JSON spells it.
func (o Outcome) String() string {
	if int(o) >= len(outcomeNames) {
		o = NotChecked
	}
	return outcomeNames[o]
}

// MarshalText implements [encoding.TextMarshaler].
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (o *Outcome) UnmarshalText(text []byte) error {
	i := slices.Index(outcomeNames[:], string(text))
	if i < 0 {
		return fmt.Errorf("unknown outcome %q", text)
	}
	*o = Outcome(i)
	return nil
}

// A Check is one question about a piece of evidence, and its answer.
type Check struct {
	// Name is short and stable: people script against it.
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	// Warning marks a check that did not fail but that the reader should look at.
	Warning bool `json:"warning,omitempty"`
	// Why may quote the seller, so escape it wherever it is shown.
	Why string `json:"why"`

	reason *reason
}

// Checks lists checks in the order in which they were made.
type Checks []Check

// Pass appends a check that passed.
func (c *Checks) Pass(name, format string, args ...any) { c.add(name, Passed, false, format, args) }

// Warn appends a check that passed, with a reservation.
func (c *Checks) Warn(name, format string, args ...any) { c.add(name, Passed, true, format, args) }

// Fail appends a check that failed.
func (c *Checks) Fail(name, format string, args ...any) { c.add(name, Failed, false, format, args) }

// Skip appends a check that was not made.
func (c *Checks) Skip(name, format string, args ...any) { c.add(name, NotChecked, false, format, args) }

// Unsure appends a check that was tried and could not be made, with a warning.
func (c *Checks) Unsure(name, format string, args ...any) {
	c.add(name, NotChecked, true, format, args)
}

func (c *Checks) add(name string, outcome Outcome, warning bool, format string, args []any) {
	*c = append(*c, Check{Name: name, Outcome: outcome, Warning: warning, Why: fmt.Sprintf(format, args...), reason: &reason{format, args}})
}

// Err returns the check's reason, to quote in another's.
func (c Check) Err() error {
	if c.reason == nil {
		return errors.New(c.Why)
	}
	return c.reason
}

// Get returns the check of that name, which is NotChecked if the list lacks it.
func (c Checks) Get(name string) Check {
	if i := slices.IndexFunc(c, func(check Check) bool { return check.Name == name }); i >= 0 {
		return c[i]
	}
	return Check{Name: name}
}

// With returns the checks that had the given outcome.
func (c Checks) With(outcome Outcome) Checks {
	return slices.DeleteFunc(slices.Clone(c), func(check Check) bool { return check.Outcome != outcome })
}

// Outcome is Failed if any check failed, and Passed only if there are checks
// and all of them passed.
func (c Checks) Outcome() Outcome {
	switch {
	case len(c.With(Failed)) > 0:
		return Failed
	case len(c) > 0 && len(c.With(Passed)) == len(c):
		return Passed
	}
	return NotChecked
}
