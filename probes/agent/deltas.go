package agent

import (
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// ToolDeltas checks that streamed tool calls can be put together again.
var ToolDeltas = probes.Probe{
	ID: "tool_deltas", Version: 1, Group: probes.Stream, Weight: 2,
	Title: "Streamed tool calls are whole",
	About: "Asks for three calls in one stream, and joins their fragments. The control is the same requests unstreamed, so that a model's own bad arguments are not blamed on the stream. " +
		"Whole calls with no index can be recovered, but break strict clients.",
	Remedy: "Relay each tool-call fragment under its own `index`, and flush the last one before the stream ends. Look at the conversion between protocols.",
	Bound:  ask.Bound(parallelStreams, parallels),
	Examine: ask.Unhurried(func(c *probes.Case) probes.Finding {
		const tries = 4
		x := askParallels(c, 1, true)[0]
		made, valid := ask.Calls(x)
		switch {
		case !x.Completed():
			return ask.Refused(c, x)
		case x.Reply().Stream == nil || (made == 0 && !endsForCalls(x)):
			return c.Skip("No tool call was streamed.")
		case made > 0 && valid == made && x.Reply().Stream.LooseToolDeltas:
			return c.Warn("Streamed calls are whole, but their index is missing or repeated, which breaks strict clients.")
		case made > 0 && valid == made:
			return c.Pass("%d streamed tool calls were whole.", made)
		}
		sound := func(replies []*probes.Exchange) (whole, completed int) {
			for _, x := range replies {
				if made, valid := ask.Calls(x); made > 0 && valid == made {
					whole++
				}
				if x.Completed() {
					completed++
				}
			}
			return whole, completed
		}
		c.AskAll(ask.Steps(0, 2*tries, func(n int) probes.Step { return ask.Parallel(c.Plan, n/2, n%2 == 0) })...)
		streamed, streams := sound(askParallels(c, tries, true))
		plain, plains := sound(askParallels(c, tries, false))
		if streamed == 0 && streams >= tries-1 && plain >= tries-1 {
			return c.Defect("Tool calls break in streams: none of %d streams gave whole calls, and %d of %d unstreamed replies did.", streams, plain, plains)
		}
		return c.Warn("%d of %d streams gave whole calls, and %d of %d unstreamed replies did.", streamed, streams, plain, plains)
	}),
}
