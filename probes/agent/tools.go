// Package agent checks what agents send all day and chat never does: tools,
// images, schemas, effort, sampling settings and long prompts.
//
// Each probe has a control, so that a weak model is not taken for a broken
// lane, and a plain refusal of a feature is no fault.
package agent

import (
	"slices"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

var parallelStreams = ask.ToolRequests("tools/parallel/streamed", 1, 4)

// Tools checks that tools, and the choice among them, reach the model.
var Tools = probes.Probe{
	ID: "tool_calls", Version: 1, Group: probes.Contract, Weight: 2, Model: true, Basis: probes.Proof,
	Title: "Tools arrive, and a forced call is made",
	About: "Forces a call that the question does not invite. If none comes in three tries, the input count says why: " +
		"it does not grow when the tools were dropped, and it does when only the choice was. A weak model is no excuse for the first, and is allowed for in the second.",
	Remedy: "Forward `tools` and `tool_choice`, or refuse them with 400. Look at `drop_params`, at the conversion between protocols, and at whether the server's chat template has tools (`--jinja`, `--enable-auto-tool-choice`).",
	Bound:  ask.Bound(ask.Pings, ask.Forceds, parallelStreams, ask.ToolRequests("tools/forced/streamed", 0, ask.ForcedTries)),
	Examine: ask.Unhurried(func(c *probes.Case) probes.Finding {
		x := c.AskAll(ask.Forced(c.Plan, 0), ask.Parallel(c.Plan, 0, true))
		first, willing := x[0], len(x[1].Reply().ToolCalls) > 0
		switch {
		case !first.Completed():
			return ask.Refused(c, first)
		case len(first.Reply().ToolCalls) > 0 && onlyTalks(x[1]) && lostInStreams(c):
			return ask.Lost(c, wire.ParamTools, c.Say("Tools are dropped from streams: %d forced calls were made unstreamed, and got plain text when streamed.", ask.ForcedTries))
		case len(first.Reply().ToolCalls) > 0:
			return c.Pass("A forced tool call was made.")
		case first.Dropped(wire.ParamToolChoice) && willing:
			return c.Pass("Tools are called. The lane refuses to force one.")
		}
		tries := c.AskAll(ask.Steps(0, ask.ForcedTries, func(n int) probes.Step { return ask.Forced(c.Plan, n) })...)
		ping, uncounted, counted := c.Ask(ask.Ping(c.Plan)), 0, 0
		for _, x := range tries {
			switch grew, ok := ask.Growth(ping, x); {
			case len(x.Reply().ToolCalls) > 0:
				return c.Warn("A forced tool call was made only on a later try.")
			case ok && grew < ask.ToolTokens/2:
				uncounted++
			case ok:
				counted++
			}
		}
		answered := len(slices.DeleteFunc(tries, func(x *probes.Exchange) bool { return !onlyTalks(x) }))
		switch {
		case answered < 2:
			return c.Unclear("Could not test: the forced requests got neither a call nor an answer.")
		case !willing && counted == 0 && (uncounted >= 2 || c.Facts.Takes(wire.ParamTools)):
			return ask.Lost(c, wire.ParamTools, c.Say("Tools are dropped: %d forced calls got plain text, and the input count does not show the tools.", answered))
		case first.Dropped(wire.ParamToolChoice):
			return c.Warn("The tools are counted as input, but the model called none, and the lane refuses to force one.")
		case first.Reasoned():
			return c.Warn("No forced call was made. Some models cannot be forced while they reason.")
		case willing || c.Facts.Takes(wire.ParamToolChoice):
			return ask.Lost(c, wire.ParamToolChoice, c.Say("The choice of tool is ignored: %d forced calls got plain text.", answered))
		}
		return c.Warn("The tools are counted as input, but the model called none. It may be too weak to.")
	}),
}

// onlyTalks reports whether a reply is text, with no sign of a call.
func onlyTalks(x *probes.Exchange) bool {
	_, answered := x.Text()
	return answered && len(x.Reply().ToolCalls) == 0 && !endsForCalls(x) && (!x.Truncated() || !x.Reasoned())
}

func endsForCalls(x *probes.Exchange) bool {
	return x.Reply().RawStop == "tool_calls" || x.Reply().RawStop == "tool_use"
}

// lostInStreams reports whether forced calls are all made unstreamed, and none streamed.
func lostInStreams(c *probes.Case) bool {
	for n := range ask.ForcedTries {
		streamed := ask.Streamed(ask.Forced(c.Plan, n))
		streamed.ID += "/streamed"
		if x := c.AskAll(ask.Forced(c.Plan, n), streamed); len(x[0].Reply().ToolCalls) == 0 || !onlyTalks(x[1]) {
			return false
		}
	}
	return true
}
