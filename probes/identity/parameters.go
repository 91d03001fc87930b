package identity

import (
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// RefusedParameters records the parameters that the run had to do without.
var RefusedParameters = probes.Probe{
	ID: "refused_parameters", Version: 1, Group: probes.Identity, Weight: 1, Neutral: true, Model: true, Turbo: true,
	Title: "The lane takes the model's parameters",
	About: "Models refuse different parameters, so refusing one that the model sold is known to take is a lead. " +
		"It has no weight: a gateway may refuse them too, and a plain refusal cheats nobody.",
	Remedy: "If the gateway refuses the parameter, tell buyers. If the upstream does, check which model the name reaches.",
	Bound:  ask.Bound(ask.Pings),
	Examine: func(c *probes.Case) probes.Finding {
		if ping := c.Ask(ask.Ping(c.Plan)); !ping.Completed() {
			return c.Untested(ping)
		}
		var refused, unexpected []string
		for _, x := range c.Completions() {
			for _, p := range x.Last().Adapted.Dropped {
				if !slices.Contains(refused, string(p)) {
					refused = append(refused, string(p))
					c.Cite(x)
					if slices.Contains(c.Facts.Accepts, p) {
						unexpected = append(unexpected, string(p))
					}
				}
			}
		}
		switch {
		case len(unexpected) > 0:
			return c.Warn("The lane refuses %s, which the model sold takes.", strings.Join(unexpected, ", "))
		case len(refused) > 0:
			return c.Pass("The lane refuses %s, as the model sold may.", strings.Join(refused, ", "))
		}
		return c.Pass("The lane refused no parameter.")
	},
}
