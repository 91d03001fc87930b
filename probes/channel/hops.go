package channel

import (
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/probes"
)

// MultiHop counts the relays in a row.
var MultiHop = marked(probes.Probe{
	ID: "multi_hop", Weight: 1,
	Title:  "Length of the relay chain",
	About:  "Each relay can read and change the traffic. Two named ones, or one with a forwarding header, is a warning.",
	Remedy: "Tell buyers who handles their prompts on the way.",
}, func(c *probes.Case, s Summary) probes.Finding {
	// New-API is a fork of One-API, and sends its header too.
	relays := s.relays
	if slices.Contains(relays, "New-API") {
		relays = slices.DeleteFunc(slices.Clone(relays), func(name string) bool { return name == "One-API" })
	}
	switch {
	case len(relays) > 1:
		return c.Warn("Replies pass through %d relays: %s.", len(relays), strings.Join(relays, ", "))
	case len(relays) == 1 && len(s.forwarding) > 0:
		return c.Warn("Replies pass through %s and another proxy, which adds: %s.", relays[0], strings.Join(s.forwarding, ", "))
	}
	return c.Pass("No chain of relays shows.")
})
