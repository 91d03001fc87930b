package ask

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/llmverify/llm-verify/probes"
)

const echoLimit = 160

// EchoTries is how many echoes of each mode confirm a fault.
const EchoTries = 3

// Echoes is the allowance for Echo.
var Echoes = Beyond(Fixed("characters", 1, 2*EchoTries, 120, echoLimit))

// Echo asks for a line of Chinese and emoji to be repeated.
func Echo(p *probes.Plan, n int, streamed bool) probes.Step {
	id := ID("characters", n)
	step := Text(id, "Asks for Chinese and emoji to be repeated, since their bytes can be split.",
		`Copy this line exactly, with nothing else: "`+WideText(p, id, 0)+"，"+WideText(p, id, 1)+`"`, echoLimit)
	if streamed {
		step = Streamed(step)
		step.ID += "/streamed"
	}
	return step
}

// Copied reports whether a reply to the nth Echo holds both its texts.
func Copied(p *probes.Plan, n int, x *probes.Exchange) bool {
	id, text := ID("characters", n), x.Reply().Text
	return strings.Contains(text, WideText(p, id, 0)) && strings.Contains(text, WideText(p, id, 1))
}

// Mangled reports whether a reply holds U+FFFD. It leaves out the end of the text, where a limit can cut a character.
func Mangled(x *probes.Exchange) bool {
	text := []rune(x.Reply().Text)
	return slices.Contains(text[:max(0, len(text)-(utf8.UTFMax-1))], utf8.RuneError)
}
