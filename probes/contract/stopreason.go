package contract

import (
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// StopReason checks that stop reasons are ones that clients know.
var StopReason = probes.Probe{
	ID: "stop_reason", Step: "stop_reason_enum", Version: 1, Group: probes.Contract, Weight: 1,
	Title:  "Stop reasons are known ones",
	About:  "Clients branch on why a reply ended, so the value should be one that the protocol defines.",
	Remedy: "Map the upstream's stop reasons to the protocol's own.",
	Bound:  ask.Bound(ask.Pings),
	Examine: func(c *probes.Case) probes.Finding {
		ping := c.Ask(ask.Ping(c.Plan))
		var seen []string
		for _, x := range c.Completions() {
			switch r := x.Reply(); {
			case r.Stop == wire.StopUnknown:
				c.Cite(x)
				return c.Warn("A reply ended with %s, which the protocol does not define.", probes.Quote(r.RawStop))
			case r.RawStop != "" && !slices.Contains(seen, r.RawStop):
				seen = append(seen, r.RawStop)
			}
		}
		switch {
		case !ping.Completed():
			return c.Untested(ping)
		case len(seen) == 0:
			return c.Warn("Replies do not say why they ended.")
		}
		return c.Pass("Replies ended with: %s.", probes.Excerpt(strings.Join(seen, ", ")))
	},
}
