package stream

import (
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// Body checks that streams carry text.
var Body = probes.Probe{
	ID: "stream_body", Step: "stream_not_empty", Version: 1, Group: probes.Stream, Weight: 3,
	Title:  "Streams carry the reply",
	About:  "A stream that succeeds should hold text, unless the model declined or spent its whole limit on reasoning.",
	Remedy: "When the upstream sends nothing, return an error and charge nothing.",
	Bound:  ask.Bound(ask.Timeds),
	Examine: func(c *probes.Case) probes.Finding {
		return each(c, func(x *probes.Exchange) probes.Finding {
			r := x.Reply()
			switch {
			case strings.TrimSpace(r.Text) != "":
				return c.Pass("Streams carry text.")
			case x.Last().Failure != "" || r.Error != nil || r.Refusal != "" || r.Stop == wire.StopFiltered || x.Truncated():
				return c.Untested(x)
			}
			return c.Defect("A stream succeeded with no text in it.")
		})
	},
}
