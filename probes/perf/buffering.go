package perf

import (
	"slices"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

const (
	shortLimit, longLimit = 24, 900
	// Honest relays gather events for up to batchMS. A wait must grow by noticeMS to be more than noise.
	batchMS, noticeMS = 2500, 250
)

func paced(c *probes.Case, n int) probes.Step {
	step := ask.Streamed(ask.Sized(c, "pace", n, []int{shortLimit, longLimit}[n%2], "A short or a long stream, timed alone: does the first text wait for the last?"))
	step.Alone = true
	return step
}

// Buffering checks that a stream is relayed as it is made.
var Buffering = probes.Probe{
	ID: "stream_buffering", Version: 1, Group: probes.Stream, Weight: 1,
	Title: "Streams are live",
	About: "In a live stream the wait for the first text does not depend on how long the reply will be. If it seems to, a short and a long reply are timed twice. " +
		"Batches of up to two seconds, and silence while a model reasons, are allowed for. A buffered lane is given no speed figure.",
	Remedy: "Stream from the upstream too, and turn off response buffering (`proxy_buffering off`, `X-Accel-Buffering: no`) and any option that fakes a stream.",
	Bound:  ask.Bound(ask.Pings, ask.Timeds, ask.Beyond(ask.Fixed("pace", 0, 4, 60, longLimit))),
	Examine: ask.Unhurried(func(c *probes.Case) probes.Finding {
		s, ping := Summarise(c), c.Ask(ask.Ping(c.Plan))
		if first := c.Ask(ask.Timed(c.Plan)[0]); s.Samples == 0 && !first.Accepted() {
			return ask.Refused(c, first)
		} else if s.Samples == 0 {
			return c.Skip("There was no streamed text to time.")
		}
		// The first request was short and went alone, so it shows the wait that any reply has.
		if s.TTFT[0] < ms(ping.Last().Duration())+noticeMS/2 {
			return c.Pass("A long reply began as soon as a short one would.")
		}
		for pair := range 2 {
			if x := c.AskAll(paced(c, 2*pair), paced(c, 2*pair+1)); len(Arrivals(x[0])) == 0 || len(Arrivals(x[1])) == 0 {
				return c.Unclear("Could not test: a timed stream did not complete.")
			} else if !waitsForLength(x[0], x[1]) {
				return c.Pass("A long reply began as soon as a short one would.")
			}
		}
		short, long := Arrivals(c.Find("pace/0")), Arrivals(c.Find("pace/1"))
		summary := c.Say("The first text waits for the last: it came after %.0f ms in a short reply, and %.0f ms in a long one.", short[0].MS, long[0].MS)
		if long[0].MS-short[0].MS < batchMS && !buffered(c) {
			return c.Warn("%s", summary).Adding(c.Say("That is too soon to tell from a relay that sends events in batches."))
		}
		return c.Defect("%s", summary)
	}),
}

// waitsForLength reports whether the long reply began far later than the short one.
func waitsForLength(shortReply, longReply *probes.Exchange) bool {
	short, long := Arrivals(shortReply), Arrivals(longReply)
	if len(short) == 0 || len(long) == 0 {
		return false
	}
	first, last := long[0], long[len(long)-1]
	// A stream that goes on in batches as far apart as its first is live.
	batched := len(long) > 1 && slices.ContainsFunc(long[1:], func(c Chunk) bool { return c.MS-first.MS > noticeMS }) && longestGap(long) > (first.MS-short[0].MS)/2
	// A model may reason longer before a longer text. Output beyond the text would have taken this long at the text's own pace.
	u, _ := longReply.Usage()
	text := float64(meter.EstimateText(longReply.Reply().Text))
	reasoning := max(float64(u.Reasoning), float64(u.Output)-text, 0) / max(text, 1) * (last.MS - first.MS)
	return !batched && first.MS-short[0].MS > max(noticeMS, short[0].MS/2, 2*reasoning)
}

func longestGap(chunks []Chunk) (gap float64) {
	for i := 1; i < len(chunks); i++ {
		gap = max(gap, chunks[i].MS-chunks[i-1].MS)
	}
	return gap
}

// buffered reports whether the timed pairs, if they were sent, showed a finished reply being played out in pieces.
func buffered(c *probes.Case) bool {
	long := Arrivals(c.Find("pace/1"))
	return waitsForLength(c.Find("pace/0"), c.Find("pace/1")) && waitsForLength(c.Find("pace/2"), c.Find("pace/3")) &&
		long[len(long)-1].MS-long[0].MS > noticeMS
}
