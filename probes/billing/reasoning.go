package billing

import (
	"math"
	"slices"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// ReasoningCount checks the arithmetic of reasoning tokens.
var ReasoningCount = probes.Probe{
	ID: "reasoning_count", Version: 1, Group: probes.Billing, Weight: 2, Basis: probes.Proof,
	Title: "Reasoning is counted once",
	About: "Output less reasoning should be the visible text. If it exceeds the text by the reasoning count on three fresh puzzles, reasoning is counted twice. " +
		"If a small limit is used up with nothing to show, it is not counted at all. The reasoning count itself cannot be verified.",
	Remedy: "OpenAI's `completion_tokens` already holds the reasoning, and Gemini's `candidatesTokenCount` does not. Look at the conversion between the two.",
	Bound:  ask.Bound(ask.Pings, ask.Thinkings, ask.Starveds),
	Examine: ask.Unhurried(func(c *probes.Case) probes.Finding {
		x := c.Ask(ask.Ping(c.Plan))
		expected := c.Facts.Reasons || x.Last().Adapted.Room > 0 || x.Reasoned()
		if ask.HighEffort(c.Plan) != "" {
			x, expected = c.Ask(ask.Thinking(c.Plan, 0)), true
		}
		u, counted := x.Usage()
		hides := false
		if counted && expected && !ask.BillsReasoning(x) {
			hides, _ = ask.HidesReasoning(c)
		}
		switch {
		case !x.Completed():
			return ask.Refused(c, x)
		case !counted:
			return c.Skip("The lane reports no usage to check.")
		case hides:
			return c.Defect("Reasoning is left out of the usage, in the buyer's favour: it used up a limit, and was not counted.")
		case !expected:
			return c.Moot("The model does not reason.")
		case u.Reasoning == 0:
			return c.Skip("No reply gave a count of reasoning tokens.")
		case !countsTwice(x, 0):
			return c.Pass("A reply's %d output tokens are its %d of reasoning and its text.", u.Output, u.Reasoning).
				Leaving(c.Say("The count of hidden reasoning, which nobody outside can check."))
		}
		fresh := c.AskAll(ask.Steps(1, 4, func(n int) probes.Step { return ask.Thinking(c.Plan, n) })...)
		if slices.ContainsFunc(fresh, func(x *probes.Exchange) bool { return !countsTwice(x, 2*reasoningTokens) }) {
			return c.Warn("One reply's output exceeded its reasoning and text by about the reasoning again. Fresh requests did not confirm that.")
		}
		u, _ = fresh[0].Usage()
		// The meter reads a total that adds the reasoning on top, but the charge may follow the completion count.
		if raw := fresh[0].Reply().Usage; c.Dialect != wire.Gemini && raw.Output.N < u.Output && raw.Output.N > u.Reasoning {
			return c.Defect("The total counts reasoning twice, although the completion count is right.")
		}
		return c.Prove(probes.Overcharge, "Reasoning is counted twice: %d tokens of it and about %d of text were billed as %d, and fresh requests agree.",
			u.Reasoning, meter.EstimateText(fresh[0].Reply().Text), u.Output)
	}),
}

// countsTwice reports whether a reply's visible count exceeds its text by its reasoning count, and that is over least.
func countsTwice(x *probes.Exchange, least int64) bool {
	u, ok := x.Usage()
	text := float64(meter.EstimateText(x.Reply().Text))
	excess, slack := float64(u.Visible())-text, reasoningTokens+text/2
	return ok && u.Ambiguous == "" && u.Reasoning > least && excess > float64(u.Reasoning)/2 && math.Abs(excess-float64(u.Reasoning)) <= slack &&
		(least == 0 || excess > slack)
}
