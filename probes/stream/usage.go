package stream

import (
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// Usage checks that streams report their usage.
var Usage = probes.Probe{
	ID: "stream_usage", Version: 1, Group: probes.Stream, Weight: 1,
	Title:  "Streams report their usage",
	About:  "Without usage in the stream, a buyer cannot check a charge. It may come on any event, or on several: the last figure counts, and figures are never added.",
	Remedy: "Forward `stream_options.include_usage`, and relay the event that holds the usage.",
	Bound:  ask.Bound(ask.Timeds),
	Examine: func(c *probes.Case) probes.Finding {
		return each(c, func(x *probes.Exchange) probes.Finding {
			u, reported := x.Usage()
			switch {
			case !x.Completed():
				return c.Untested(x)
			case !reported:
				return c.Warn("A stream reported no usage.")
			case u.Prompt() == 0 || (u.Output == 0 && x.Reply().Text != ""):
				return c.Warn("A stream reported %d input and %d output tokens.", u.Prompt(), u.Output)
			}
			return c.Pass("Streams report their usage.")
		})
	},
}
