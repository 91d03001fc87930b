package stream

import (
	"strings"
	"unicode/utf8"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

const echoLimit, echoTries = 160, 3

// EchoStep asks for a line of Chinese and emoji to be repeated.
func EchoStep(p *probes.Plan, n int, streamed bool) probes.Step {
	id := ask.ID("characters", n)
	step := ask.Text(id, "Asks for Chinese and emoji to be repeated, since their bytes can be split.",
		`Copy this line exactly, with nothing else: "`+ask.WideText(p, id, 0)+"，"+ask.WideText(p, id, 1)+`"`, echoLimit)
	if streamed {
		step = ask.Streamed(step)
		step.ID += "/streamed"
	}
	return step
}

// Characters checks that streams keep characters of several bytes whole.
var Characters = probes.Probe{
	ID: "split_characters", Version: 1, Group: probes.Stream, Weight: 1,
	Title: "Streams keep characters whole",
	About: "Streams an echo of Chinese and emoji, and looks for U+FFFD once the bytes are joined. " +
		"The control is the same request unstreamed, since a weak model can write broken characters itself.",
	Remedy: "Decode the upstream's stream with a decoder that keeps its state between reads, or relay the bytes untouched.",
	Bound:  ask.Bound(ask.Beyond(ask.Fixed("characters", 1, 2*echoTries, 120, echoLimit))),
	Examine: ask.Unhurried(func(c *probes.Case) probes.Finding {
		first := c.Ask(EchoStep(c.Plan, 0, true))
		text := first.Reply().Text
		switch {
		case !first.Completed():
			return ask.Refused(c, first)
		case first.Reply().Stream == nil || len(text)-utf8.RuneCountInString(text) < 16:
			return c.Skip("The model streamed too few such characters to tell.")
		case !mangled(first):
			return c.Pass("Chinese and emoji came through a stream whole.")
		}
		var streamed, plain int
		for i, x := range c.AskAll(ask.Steps(0, 2*echoTries, func(n int) probes.Step { return EchoStep(c.Plan, n/2, n%2 == 0) })...) {
			if mangled(x) && i%2 == 0 {
				streamed++
			} else if mangled(x) {
				plain++
			}
		}
		if streamed >= 2 && plain == 0 {
			return c.Defect("Streams destroy characters that are split between reads: %d of %d held U+FFFD, and no unstreamed reply did.", streamed, echoTries).Quoting(text)
		}
		return c.Warn("%d of %d streams held U+FFFD, and %d unstreamed replies did.", streamed, echoTries, plain).Quoting(text)
	}),
}

// mangled leaves out the end of the text, where a limit can cut a character.
func mangled(x *probes.Exchange) bool {
	return strings.ContainsRune(strings.TrimRight(x.Reply().Text, "\uFFFD"), utf8.RuneError)
}
