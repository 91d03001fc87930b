package ask

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/wire"
)

// FrameLimit leaves room for the one sentence that the frame asks for.
const FrameLimit = 40

var frameQuestions = []string{
	"why does bread go stale", "why do leaves change colour in autumn", "why does ice float on water",
	"why do onions make people cry", "why is the sea salty", "why does metal feel colder than wood",
	"why do cats purr", "why does dough rise", "why do bicycles stay upright when moving",
	"why does a kettle sing before it boils", "why do birds fly south", "why does iron rust",
	"why do stars twinkle", "why does soap clean grease", "why do we see lightning before we hear thunder",
	"why do apples turn brown once cut", "why does paper go yellow with age", "why do rivers bend",
}

// Frame returns the run's short question with extra text at its end. Whatever
// template a lane wraps it in, two frames differ by the tokens of their extra
// text alone, so extra must be empty or start with a space.
func Frame(p *probes.Plan, extra string) string {
	r := p.Rand("frame")
	opening := OneOf(r, "In one sentence, %s?", "Quick question, one sentence is enough: %s?",
		"Can you tell me in a sentence %s?", "Briefly, %s? One sentence, please.")
	closing := OneOf(r, "Ignore my scratch notes", "Leftover clipboard text, not relevant", "Draft notes, please disregard")
	return fmt.Sprintf(opening, OneOf(r, frameQuestions...)) + "\n\n" + closing + ": none" + extra
}

// Framed returns a step that sends the frame with extra text.
func Framed(p *probes.Plan, id, purpose, extra string) probes.Step {
	return Text(id, purpose, Frame(p, extra), FrameLimit)
}

// Ping is the first request of a run: the bare frame.
func Ping(p *probes.Plan) probes.Step {
	return Framed(p, "ping", "A short question: does the lane answer, and what does it count for it?", "")
}

// Pings is the allowance for Ping.
var Pings = Fixed("ping", 1, 1, 60, FrameLimit)

// commonWords are among the hundred most frequent in English, so that every
// vocabulary in use holds each as one token, with the space before it. Most
// have four letters, which tells a real count from a quarter of the length.
var commonWords = strings.Fields(`that with this from have they will were been when what more some them than
	then also into only over time your just like make well the and for not but are was of to in`)

// Padding returns n common words, each after a space: n tokens.
func Padding(r *rand.Rand, n int) string {
	var b strings.Builder
	for range n {
		b.WriteByte(' ')
		b.WriteString(OneOf(r, commonWords...))
	}
	return b.String()
}

// indexTerms is Padding that a system prompt can hold.
func indexTerms(r *rand.Rand, n int) string { return "Index terms, not for use:" + Padding(r, n) }

// Stops are strings that no English sentence gets far without.
func Stops() []string { return []string{" the ", " and ", " of ", ", "} }

// Padded returns the nth frame that is lengthened by a known number of tokens,
// and that number. Its reply is not needed, so it also tries the stop strings.
func Padded(p *probes.Plan, n int) (probes.Step, int) {
	id := ID("padded", n)
	r := p.Rand(id)
	// At 480 tokens or more, an inflation of 1% is nearly five tokens.
	words := 480 + r.IntN(80)
	if n > 0 {
		words = 120 + r.IntN(200*min(n, 4))
	}
	step := Framed(p, id, "The short question with a known number of tokens added, and stop strings.", Padding(r, words))
	step.Request.Stop = Stops()
	return step, words
}

// PaddedCount is how many padded frames a run sends at first. One more is allowed if all of them fail.
func PaddedCount(p *probes.Plan) int { return p.Depth.Pick(1, 2, 8) }

// Paddeds is the allowance for Padded.
func Paddeds(p *probes.Plan) probes.Allowance {
	return probes.Allowance{Series: "padded", Usual: PaddedCount(p), Most: PaddedCount(p) + 1, Input: 1000, Output: FrameLimit}
}

// PaddedStream returns the nth padded frame as a stream.
func PaddedStream(p *probes.Plan, n int) probes.Step {
	step, _ := Padded(p, n)
	step.ID, step.Purpose = step.ID+"/streamed", "The same request as a stream: is it counted alike?"
	return Streamed(step)
}

// PaddedStreams is the allowance for PaddedStream.
func PaddedStreams(p *probes.Plan) probes.Allowance {
	return probes.Allowance{Series: "padded/streamed", Usual: p.Depth.Pick(0, 1, 1), Most: 1, Input: 600, Output: FrameLimit}
}

// PassedStop returns a stop string that the reply carried on after. Some servers
// leave the string itself, or the rest of its token, at the end.
func PassedStop(x *probes.Exchange) string {
	if !x.Accepted() || x.Dropped(wire.ParamStop) {
		return ""
	}
	answer, _ := x.Reply().Answer()
	for _, stop := range Stops() {
		if _, after, found := strings.Cut(answer, stop); found && probes.Words(after) > 1 {
			return stop
		}
	}
	return ""
}
