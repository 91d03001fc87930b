package agent

import (
	"github.com/llmverify/llm-verify/internal/stats"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// argumentTries requests make about 30 calls, of which a lane that spoils one in four spoils two or more 998 times in 1,000.
const argumentTries = 10

func parallels(p *probes.Plan) probes.Allowance {
	return ask.ToolRequests("tools/parallel", p.Depth.Pick(0, 0, argumentTries), argumentTries)(p)
}

func askParallels(c *probes.Case, n int, streamed bool) []*probes.Exchange {
	return c.AskAll(ask.Steps(0, n, func(n int) probes.Step { return ask.Parallel(c.Plan, n, streamed) })...)
}

// Arguments measures how often tool calls are valid.
var Arguments = probes.Probe{
	ID: "tool_arguments", Version: 1, Group: probes.Contract, Weight: 2, Model: true,
	Title: "Tool calls are valid",
	About: "Checks that calls are JSON with their required fields, and gives the valid share with its interval. " +
		"A forensic run, or any invalid call, asks for about thirty. Hosts of one model differ widely in this, so it is a defect and no sign of substitution.",
	Remedy: "Check the server's tool-call parser and its constrained decoding, and that the gateway does not rewrite arguments.",
	Bound:  ask.Bound(ask.Forceds, parallelStreams, parallels),
	Examine: ask.Unhurried(func(c *probes.Case) probes.Finding {
		x := c.AskAll(ask.Forced(c.Plan, 0), ask.Parallel(c.Plan, 0, true))
		made, valid := ask.Calls(x...)
		if made == 0 && !x[0].Completed() {
			return ask.Refused(c, x[0])
		} else if made == 0 {
			return c.Skip("No tool was called.")
		}
		// Streams are left out, since broken fragments have a probe of their own.
		if valid < made || c.Depth == probes.Forensic {
			made, valid = ask.Calls(append(askParallels(c, argumentTries, false), x[0])...)
		}
		low, high := stats.Bits(made, valid).Interval()
		f := c.Pass("%d of %d tool calls were valid: from %.0f%% to %.0f%% are.", valid, made, 100*low, 100*high)
		switch {
		case made == 0:
			return c.Unclear("Could not test: no unstreamed reply made a call.")
		case made-valid >= 2:
			f = c.Defect("%s", f.Summary)
		case made > valid:
			f.Status = probes.Warn
		}
		return f.Measuring("valid_share", float64(valid)/float64(made)).Measuring("low", low).Measuring("high", high)
	}),
}
