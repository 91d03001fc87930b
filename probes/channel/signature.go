package channel

import (
	"strings"

	"github.com/llmverify/llm-verify/probes"
)

// Signature names the relay or vendor that replies come through.
var Signature = marked(probes.Probe{
	ID: "channel_signature", Weight: 2,
	Title: "Who relays the replies",
	About: "Names the gateways, clouds and vendors whose headers or ids are on the replies. Only a vendor's own address is more than a hint.",
}, func(c *probes.Case, s Summary) probes.Finding {
	switch {
	case s.Confidence == byAddress:
		return c.Pass("The address is %s's own.", s.Display).Adding(s.Evidence...)
	case len(s.Hops) > 0:
		return c.Pass("Replies carry the marks of %s, which anyone could copy.", strings.Join(s.Hops, ", ")).Adding(s.Evidence...)
	}
	return c.Pass("Replies carry the marks of no known relay or vendor.")
})
