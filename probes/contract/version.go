package contract

import (
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/wire"
)

// MissingVersion checks that an Anthropic lane wants its version header.
var MissingVersion = probes.Probe{
	ID: "missing_version", Version: 1, Group: probes.Contract, Weight: 2,
	Title: "The version header is required",
	About: "Anthropic refuses a request without `anthropic-version`. A lane that takes one has something in front that fills it in, " +
		"which honest gateways do.",
	Remedy: "Nothing is needed, unless the lane is sold as a direct connection.",
	Bound: func(p *probes.Plan) []probes.Allowance {
		if p.Dialect != wire.Anthropic {
			return nil
		}
		return []probes.Allowance{{Series: "unversioned", Usual: 1, Most: 1, Input: 60, Output: 16}}
	},
	Examine: func(c *probes.Case) probes.Finding {
		if c.Dialect != wire.Anthropic {
			return c.Moot("Only Anthropic's protocol has a version header.")
		}
		step := refusable(c, "unversioned", "A request without the version header.")
		step.Unversioned = true
		switch x := c.Ask(step); {
		case undecided(x):
			return c.Untested(x)
		case served(x):
			return c.Warn("A request without the version header was answered.")
		default:
			return c.Pass("A request without the version header got HTTP %d.", x.Last().Status)
		}
	},
}
