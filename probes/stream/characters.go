package stream

import (
	"unicode/utf8"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// Characters checks that streams keep characters of several bytes whole.
var Characters = probes.Probe{
	ID: "split_characters", Version: 1, Group: probes.Stream, Weight: 1,
	Title: "Streams keep characters whole",
	About: "Streams an echo of Chinese and emoji, and looks for U+FFFD or lost characters once the bytes are joined. " +
		"The control is the same request unstreamed, since a weak model can write broken characters itself.",
	Remedy: "Decode the upstream's stream with a decoder that keeps its state between reads, or relay the bytes untouched.",
	Bound:  ask.Bound(ask.Echoes),
	Examine: ask.Unhurried(func(c *probes.Case) probes.Finding {
		first := c.Ask(ask.Echo(c.Plan, 0, true))
		text := first.Reply().Text
		switch {
		case !first.Completed():
			return ask.Refused(c, first)
		case first.Reply().Stream == nil:
			return c.Skip("The model streamed too few such characters to tell.")
		case ask.Copied(c.Plan, 0, first):
			return c.Pass("Chinese and emoji came through a stream whole.")
		case !ask.Mangled(first) && !ask.Copied(c.Plan, 0, c.Ask(ask.Echo(c.Plan, 0, false))):
			if len(text)-utf8.RuneCountInString(text) < 16 {
				return c.Skip("The model streamed too few such characters to tell.")
			}
			return c.Pass("Chinese and emoji came through a stream whole.")
		}
		var streamed, plain, lost int
		x := c.AskAll(ask.Steps(0, 2*ask.EchoTries, func(n int) probes.Step { return ask.Echo(c.Plan, n/2, n%2 == 0) })...)
		for n := range ask.EchoTries {
			stream, control := x[2*n], x[2*n+1]
			if ask.Mangled(stream) {
				streamed++
			}
			if ask.Mangled(control) {
				plain++
			}
			if _, answered := stream.Text(); answered && !ask.Copied(c.Plan, n, stream) && ask.Copied(c.Plan, n, control) {
				lost++
			}
		}
		switch {
		case streamed >= 2 && plain == 0:
			return c.Defect("Streams destroy characters that are split between reads: %d of %d held U+FFFD, and no unstreamed reply did.", streamed, ask.EchoTries).Quoting(text)
		case lost == ask.EchoTries:
			return c.Defect("Streams lose or change characters: %d lines were copied whole unstreamed, and none when streamed.", lost).Quoting(text)
		case streamed+plain == 0:
			return c.Pass("Chinese and emoji came through a stream whole.")
		case streamed >= 2 && plain >= 2 && (c.Facts.Tier == meter.Mid || c.Facts.Tier == meter.Large):
			return c.Defect("%d of %d streams held U+FFFD, and %d unstreamed replies did.", streamed, ask.EchoTries, plain).Quoting(text)
		}
		return c.Warn("%d of %d streams held U+FFFD, and %d unstreamed replies did.", streamed, ask.EchoTries, plain).Quoting(text)
	}),
}
