// Package stream checks streamed replies: their framing, their content and their usage.
package stream

import (
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// Format checks the framing of streams.
var Format = probes.Probe{
	ID: "sse_format", Version: 1, Group: probes.Stream, Weight: 2,
	Title: "Streams are well formed",
	About: "A stream should be server-sent events that open and close as the protocol says. " +
		"Comments, pings, empty chunks, either line ending and any split of the bytes are all fine.",
	Remedy: "Relay events as they arrive, with `Content-Type: text/event-stream`, and always send the protocol's last event. When the upstream fails, send an error event.",
	Bound:  ask.Bound(ask.Timeds),
	Examine: func(c *probes.Case) probes.Finding {
		return each(c, func(x *probes.Exchange) probes.Finding {
			r := x.Reply()
			kind := x.Last().Header.Get("Content-Type")
			switch {
			case x.Last().Failure != "" && x.Last().Failure != probes.Broken:
				return c.Untested(x)
			case r.Stream == nil:
				return c.Defect("A request for a stream was answered with a body that is not one.").Comparing(probes.Excerpt(kind), "text/event-stream")
			case r.Error != nil:
				return c.Untested(x)
			case !r.Stream.Finished && r.RawStop == "":
				return c.Defect("A stream ended with neither its last event nor an error.")
			case !r.Stream.Finished:
				return c.Warn("A stream gave its stop reason but not the protocol's last event.")
			case !strings.HasPrefix(strings.ToLower(kind), "text/event-stream"):
				return c.Warn("A stream came as %s.", probes.Quote(kind)).Comparing(probes.Excerpt(kind), "text/event-stream")
			case len(r.Stream.Problems) > 0:
				return c.Warn("A stream departs from the protocol: %s.", probes.Excerpt(r.Stream.Problems[0]))
			}
			return c.Pass("Streams open and close as the protocol says.")
		})
	},
}

// each judges every timed stream that the lane accepted, and returns the worst finding.
func each(c *probes.Case, judge func(*probes.Exchange) probes.Finding) probes.Finding {
	var found []probes.Finding
	for _, x := range c.AskAll(ask.Timed(c.Plan)...) {
		switch {
		case x.Dropped(wire.ParamStream) || x.Unsupported():
			found = append(found, c.Skip("The lane refuses to stream."))
		case !x.Accepted():
			found = append(found, c.Untested(x))
		default:
			found = append(found, judge(x))
		}
	}
	return probes.Worst(found...)
}
