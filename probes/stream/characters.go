package stream

import (
	"unicode/utf8"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// Characters checks that streams keep characters of several bytes whole.
var Characters = probes.Probe{
	ID: "split_characters", Version: 1, Group: probes.Stream, Weight: 1,
	Title: "Streams keep characters whole",
	About: "Streams an echo of Chinese and emoji, and looks for U+FFFD once the bytes are joined. " +
		"The control is the same request unstreamed, since a weak model can write broken characters itself.",
	Remedy: "Decode the upstream's stream with a decoder that keeps its state between reads, or relay the bytes untouched.",
	Bound:  ask.Bound(ask.Echoes),
	Examine: ask.Unhurried(func(c *probes.Case) probes.Finding {
		first := c.Ask(ask.Echo(c.Plan, 0, true))
		text := first.Reply().Text
		switch {
		case !first.Completed():
			return ask.Refused(c, first)
		case first.Reply().Stream == nil || len(text)-utf8.RuneCountInString(text) < 16:
			return c.Skip("The model streamed too few such characters to tell.")
		case !ask.Mangled(first):
			return c.Pass("Chinese and emoji came through a stream whole.")
		}
		var streamed, plain int
		for i, x := range c.AskAll(ask.Steps(0, 2*ask.EchoTries, func(n int) probes.Step { return ask.Echo(c.Plan, n/2, n%2 == 0) })...) {
			if ask.Mangled(x) && i%2 == 0 {
				streamed++
			} else if ask.Mangled(x) {
				plain++
			}
		}
		if streamed >= 2 && plain == 0 {
			return c.Defect("Streams destroy characters that are split between reads: %d of %d held U+FFFD, and no unstreamed reply did.", streamed, ask.EchoTries).Quoting(text)
		}
		return c.Warn("%d of %d streams held U+FFFD, and %d unstreamed replies did.", streamed, ask.EchoTries, plain).Quoting(text)
	}),
}
