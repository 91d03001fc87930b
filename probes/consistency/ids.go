package consistency

import (
	"github.com/llmverify/llm-verify/probes"
)

// IDUnique checks that replies have ids of their own.
var IDUnique = probes.Probe{
	ID: "id_unique", Step: "request_id_unique", Version: 1, Group: probes.Consistency, Weight: 1,
	Title: "Reply ids are unique",
	About: "Bills are matched to requests by id. Some honest servers draw ids from a thousand values, " +
		"so the same id on different text is a nuisance and not a replay.",
	Remedy: "Give every reply a long random id.",
	Examine: func(c *probes.Case) probes.Finding {
		seen := map[string]*probes.Exchange{}
		for _, x := range c.Completions() {
			id := x.Reply().ID
			if earlier := seen[id]; earlier != nil {
				c.Cite(earlier, x)
				if earlier.Reply().Text == x.Reply().Text {
					return c.Warn("Two replies have the id %s and the same text.", probes.Quote(id))
				}
				return c.Warn("Two different replies have the id %s, so ids cannot identify a charge.", probes.Quote(id))
			}
			if id != "" {
				seen[id] = x
			}
		}
		if len(seen) < 2 {
			return c.Skip("Fewer than two replies have an id.")
		}
		return c.Pass("All %d replies have different ids.", len(seen))
	},
}
