package billing

import (
	"slices"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// StreamCount checks that streaming a request does not change its counts.
var StreamCount = probes.Probe{
	ID: "stream_count", Version: 1, Group: probes.Billing, Weight: 3, Basis: probes.Proof,
	Title: "Streams are billed as plain replies are",
	About: "Sends the same prompts streamed and not. A streamed input count that is higher in step with the prompt is a proof, as is an output count that grows with the square of the text. " +
		"A constant difference may be another host's template.",
	Remedy: "A stream's usage events are running totals: keep the last value of each field, and never add them. Do not count streams locally.",
	Bound: ask.Bound(ask.Plains, ask.Timeds, ask.Paddeds, ask.PaddedStreams,
		ask.Fixed("twin", 0, 2*len(twinWords), 60+slices.Max(twinWords), ask.FrameLimit), ask.Fixed("summed", 0, 4, 60, 4*summedLimit)),
	Examine: func(c *probes.Case) probes.Finding {
		plain, streamed := ask.Plain(c.Plan), ask.Timed(c.Plan)[0]
		story := c.AskAll(plain, streamed)
		if c.Depth != probes.Fast {
			plain, _ = ask.Padded(c.Plan, 0)
			streamed = ask.PaddedStream(c.Plan, 0)
		}
		x := c.AskAll(plain, streamed)
		if summed(story[1], 3) && story[0].Completed() && !summed(story[0], 2) {
			// Such streams are dear, so those already sent are used if they are enough.
			sent := slices.DeleteFunc(c.Completions(), func(x *probes.Exchange) bool { return !x.Streamed || x.Reply().Text == "" })
			slices.SortStableFunc(sent, func(a, b *probes.Exchange) int { return len(a.Reply().Text) - len(b.Reply().Text) })
			if n := len(sent); n >= 3 && rises(sent[0], sent[n-1]) && rises(sent[0], sent[n-2]) {
				c.Cite(sent[0], sent[n-2], sent[n-1])
				return proveSummed(c, sent[n-1])
			}
			if f, ok := confirmSummedOutput(c); ok {
				return f
			}
		}
		grew, counted := ask.Growth(x[0], x[1])
		switch i := slices.IndexFunc(x, func(x *probes.Exchange) bool { return !x.Completed() }); {
		case i >= 0:
			return ask.Refused(c, x[i])
		case !counted:
			return c.Skip("The lane reports no usage to check.")
		case grew <= edgeTokens || (grew <= templateTokens && x[0].Reply().Provider != x[1].Reply().Provider):
			return c.Pass("A prompt was counted no higher when it was streamed.")
		}
		return confirmStreamedInput(c, grew)
	},
}

func confirmStreamedInput(c *probes.Case, first int64) probes.Finding {
	x := twins(c, "twin", ask.Streamed)
	excess, counted := pairGrowth(x)
	if !counted {
		return c.Unclear("Could not test: a stream was counted %d tokens higher, and that could not be confirmed.", first)
	}
	rate := (excess[2] - excess[0]) / float64(twinWords[2]-twinWords[0])
	offLine := excess[1] - excess[0] - rate*float64(twinWords[1]-twinWords[0])
	// Hosts' templates could fall on a line by chance, but not on one that also meets zero before the prompt begins.
	if start := excess[0] - rate*float64(twinWords[0]); excess[2]-excess[0] >= 2*provenExcess && max(offLine, -offLine) <= 2*fitTokens && start >= -2*fitTokens &&
		float64(first) > rate*float64(ask.FrameLimit)/2 {
		plain, _ := ask.Prompt(x[4])
		return c.Prove(probes.Overcharge, "Streams are billed %.1f%% more input than the same requests unstreamed: %d tokens became %d, and other lengths agree.", 100*rate, plain, plain+int64(excess[2])).
			Comparing(c.Say("%d input tokens", plain+int64(excess[2])), c.Say("%d input tokens", plain))
	}
	if slices.Min(excess) > templateTokens {
		return c.Suspect(probes.Defect, "Streams are billed for about %.0f more input tokens than the same requests unstreamed.", slices.Min(excess))
	}
	return c.Warn("A stream was counted %d tokens higher than the same request unstreamed, as another host's template could be.", first)
}

// inflation returns a reply's visible count for each token of its text, by our estimate.
func inflation(x *probes.Exchange) float64 {
	u, _ := x.Usage()
	return float64(u.Visible()) / float64(max(meter.EstimateText(x.Reply().Text), 16))
}

func summed(x *probes.Exchange, times float64) bool { return x.Completed() && inflation(x) > times }

const summedLimit = 40

// rises reports whether a longer reply is billed at a far higher multiple of its text. A multiplier's stays level, and hidden reasoning's falls.
func rises(short, long *probes.Exchange) bool {
	return short.Completed() && summed(long, max(8, 2*inflation(short))) && len(long.Reply().Text) >= 2*len(short.Reply().Text)
}

func confirmSummedOutput(c *probes.Case) (probes.Finding, bool) {
	x := c.AskAll(ask.Steps(0, 4, func(n int) probes.Step {
		return ask.Streamed(ask.Sized(c, "summed", n, []int{summedLimit, 4 * summedLimit}[n%2], "A short or a long stream, to see how its count grows."))
	})...)
	return proveSummed(c, x[1]), rises(x[0], x[1]) && rises(x[2], x[3])
}

func proveSummed(c *probes.Case, long *probes.Exchange) probes.Finding {
	u, _ := long.Usage()
	return c.Prove(probes.Overcharge, "A stream's running output counts are added up: about %d tokens of text were billed as %d, and a shorter reply at a lower multiple.",
		meter.EstimateText(long.Reply().Text), u.Visible())
}
