package evidence

import "slices"

// Run makes the steps in order, and stops at the first failure.
func (c *Checks) Run(steps ...func(*Checks)) {
	for _, step := range steps {
		if _, failed := c.Failure(); failed {
			return
		}
		step(c)
	}
}

// Failure returns the first check that failed.
func (c Checks) Failure() (Check, bool) {
	if i := slices.IndexFunc(c, func(check Check) bool { return check.Outcome == Failed }); i >= 0 {
		return c[i], true
	}
	return Check{}, false
}

// Require is Failed if any check failed. It is Passed if the named checks all
// passed and no check was tried in vain; one that was never tried does not count.
func (c Checks) Require(names ...string) Outcome {
	if _, failed := c.Failure(); failed {
		return Failed
	}
	if len(names) == 0 ||
		slices.ContainsFunc(names, func(name string) bool { return c.Get(name).Outcome != Passed }) ||
		slices.ContainsFunc(c, func(check Check) bool { return check.Outcome == NotChecked && check.Warning }) {
		return NotChecked
	}
	return Passed
}
