package suite

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/probes"
)

// A Selection chooses probes. Its zero value chooses all, and each field
// narrows what the others leave. A name is a result id, a step id or a group,
// in any case.
type Selection struct {
	Only, Skip []string
	// ModelOnly keeps the probes of the model, and Turbo those of the shortest run.
	ModelOnly, Turbo bool
	// Plus adds probes that the other fields, apart from Skip, leave out.
	Plus []string
}

// Apply returns the chosen probes in their order in all. A probe marked First is always chosen.
func (s Selection) Apply(all []probes.Probe) ([]probes.Probe, error) {
	if err := Check(all, slices.Concat(s.Only, s.Skip, s.Plus)); err != nil {
		return nil, err
	}
	var chosen []probes.Probe
	for _, p := range all {
		wanted := (len(s.Only) == 0 || Named(&p, s.Only)) && (p.Model || !s.ModelOnly) && (p.Turbo || !s.Turbo)
		if p.First || ((wanted || Named(&p, s.Plus)) && !Named(&p, s.Skip)) {
			chosen = append(chosen, p)
		}
	}
	if len(chosen) == 1 && !Named(&chosen[0], s.Only) {
		return nil, errors.New("the selection leaves no probe to run")
	}
	return chosen, nil
}

// Named reports whether any of the names selects the probe.
func Named(p *probes.Probe, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		name = strings.ToLower(strings.TrimSpace(name))
		return name == p.ID || name == p.Selector() || name == string(p.Group)
	})
}

// Check returns an error for the first name that selects nothing.
func Check(all []probes.Probe, names []string) error {
	for _, name := range names {
		if !slices.ContainsFunc(all, func(p probes.Probe) bool { return Named(&p, []string{name}) }) {
			return fmt.Errorf("no probe, step or group is named %q; `llm-verify probes` lists them", name)
		}
	}
	return nil
}
