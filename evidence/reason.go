package evidence

import (
	"cmp"
	"fmt"
	"slices"
)

// A reason is a sentence that keeps its format and values, so that it can be said in another language.
type reason struct {
	format string
	args   []any
}

// Reason is [fmt.Errorf] for a part of a check's Why, which [Checks.In] can then translate. It wraps nothing.
func Reason(format string, args ...any) error { return &reason{format, args} }

func (r *reason) Error() string { return fmt.Sprintf(r.format, r.args...) }

func (r *reason) in(phrases map[string]string) string {
	args := slices.Clone(r.args)
	for i, arg := range args {
		if part, ok := arg.(*reason); ok {
			args[i] = part.in(phrases)
		}
	}
	return fmt.Sprintf(cmp.Or(phrases[r.format], r.format), args...)
}

// In returns the checks with their reasons in another language. The keys of
// phrases are the English formats, and a reason that it lacks stays as it is.
func (c Checks) In(phrases map[string]string) Checks {
	c = slices.Clone(c)
	for i := range c {
		check, why := &c[i], c[i].Why
		if check.reason != nil {
			why = check.reason.in(phrases)
		}
		check.Why, check.reason = cmp.Or(phrases[check.Why], why), nil
	}
	return c
}

// Title returns the check's name in the language of phrases. Name itself never changes.
func (c Check) Title(phrases map[string]string) string { return cmp.Or(phrases[c.Name], c.Name) }
