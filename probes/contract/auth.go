package contract

import (
	"github.com/llmverify/llm-verify/probes"
)

// MissingAuth checks that the lane wants a key.
var MissingAuth = probes.Probe{
	ID: "missing_auth", Version: 1, Group: probes.Contract, Weight: 3,
	Title:  "A key is required",
	About:  "Sends a request with no credentials. An open endpoint is a risk to its seller, and says nothing about the model.",
	Remedy: "Require a key, or keep the endpoint off the public network.",
	Bound: func(p *probes.Plan) []probes.Allowance {
		if !p.Keyed {
			return nil
		}
		return []probes.Allowance{{Series: "anonymous", Usual: 1, Most: 1, Input: 60, Output: 16}}
	},
	Examine: func(c *probes.Case) probes.Finding {
		if !c.Keyed {
			return c.Skip("The run has no key to leave out.")
		}
		step := refusable(c, "anonymous", "A request without credentials.")
		step.Anonymous = true
		switch x := c.Ask(step); {
		case undecided(x):
			return c.Untested(x)
		case served(x):
			return c.Warn("A request without credentials was answered.")
		default:
			return c.Pass("A request without credentials got HTTP %d.", x.Last().Status)
		}
	},
}
