package billing

import (
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// UsagePresent checks that replies say what they used.
var UsagePresent = probes.Probe{
	ID: "usage_present", Step: "billing", Version: 1, Group: probes.Billing, Weight: 2,
	Title: "Replies report their usage",
	About: "Without usage a charge cannot be checked. Vendors differ on whether cached and reasoning tokens lie inside the main counts, " +
		"so each reply's convention is read from its own total.",
	Remedy: "Pass the upstream's usage block through unchanged.",
	Bound:  ask.Bound(ask.Pings),
	Examine: func(c *probes.Case) probes.Finding {
		ping := c.Ask(ask.Ping(c.Plan))
		var read int
		var missing []*probes.Exchange
		var ambiguous string
		for _, x := range c.Completions() {
			if x.Reply().Stream != nil || ask.Cached(x) {
				continue
			}
			read++
			u, reported := x.Usage()
			if !reported {
				missing = append(missing, x)
			} else if u.Ambiguous != "" && ambiguous == "" {
				ambiguous = u.Ambiguous
				c.Cite(x)
			}
		}
		switch {
		case read == 0:
			return c.Untested(ping)
		case len(missing) > 0:
			c.Cite(missing[0])
			return c.Defect("%d of %d replies report no usage, so their charges cannot be checked.", len(missing), read)
		case ambiguous != "":
			return c.Warn("A usage block can be read in more than one way: %s.", ambiguous)
		}
		return c.Pass("Every unstreamed reply reports its usage (%d read).", read)
	},
}
