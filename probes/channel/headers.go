package channel

import (
	"strings"

	"github.com/llmverify/llm-verify/probes"
)

// OfficialHeaders counts the vendor headers that survive the route.
var OfficialHeaders = marked(probes.Probe{
	ID: "official_headers", Weight: 1,
	Title: "Vendor headers",
	About: "Counts the request ids and rate-limit headers that OpenAI and Anthropic send. Relays strip them and forgers add them, so they earn no credit either way.",
}, func(c *probes.Case, s Summary) probes.Finding {
	if len(s.vendorHeaders) == 0 {
		return c.Skip("Replies carry no vendor headers.")
	}
	return c.Pass("Replies carry: %s.", strings.Join(s.vendorHeaders, ", ")).Measuring("headers", float64(len(s.vendorHeaders)))
})
