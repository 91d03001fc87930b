package agent

import (
	"slices"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

const effortTries = 4

// Effort checks that the effort setting reaches the model.
var Effort = probes.Probe{
	ID: "effort", Version: 1, Group: probes.Contract, Weight: 2, Model: true, Basis: probes.Proof,
	Title: "Reasoning effort is obeyed",
	About: "Asks a puzzle at high effort; a forensic run also asks with tools, and with effort off. No reasoning on four puzzles, with none hidden either, shows that the setting is lost. " +
		"Honest levels overlap and some models cannot stop reasoning, so levels that differ little accuse nobody.",
	Remedy: "Forward `reasoning_effort` (`thinking`, `thinkingConfig`), also when a request has tools. Look at `drop_params` and at parameter overrides.",
	Bound: func(p *probes.Plan) []probes.Allowance {
		if ask.HighEffort(p) == "" {
			return nil
		}
		forensic := p.Depth.Pick(0, 0, 1)
		return ask.Bound(ask.Pings, ask.Thinkings, ask.Starveds, ask.Puzzles("effort/budget", 0, 1), ask.Puzzles("effort/tools", forensic, forensic*effortTries), ask.Puzzles("effort/off", forensic*effortTries, forensic*effortTries))(p)
	},
	Examine: ask.Unhurried(func(c *probes.Case) probes.Finding {
		if ask.HighEffort(c.Plan) == "" {
			return c.Moot("The model sold is not known to take an effort.")
		}
		high := func(n int) probes.Step { return ask.Thinking(c.Plan, n) }
		first := c.Ask(high(0))
		if !first.Completed() {
			return ask.Refused(c, first)
		}
		if _, counted := first.Usage(); !counted && !reasons(first) {
			return c.Skip("The lane reports no usage to check.")
		}
		if neverReasons(c, high) {
			return judgeSilence(c)
		}
		if c.Depth == probes.Forensic {
			return compareLevels(c, high)
		}
		if reasons(c.Ask(ask.Ping(c.Plan))) {
			return c.Skip("The model reasons unasked, and only a forensic run compares its levels.")
		}
		return c.Pass("The model reasons when it is asked to.")
	}),
}

// judgeSilence judges a model that shows no reasoning at high effort.
func judgeSilence(c *probes.Case) probes.Finding {
	// Older models know only a thinking budget, and a gateway may pass over the newer spelling.
	if c.Dialect == wire.Anthropic || c.Dialect == wire.Gemini {
		step := ask.Puzzle(c.Plan, "effort/budget", wire.EffortHigh)
		if step.Request.EffortBudget = true; reasons(c.Ask(step)) {
			return c.Pass("The model reasons when it is given a thinking budget.")
		}
	}
	summary := c.Say("Effort is ignored: at high effort the model did not reason on any of %d puzzles.", effortTries)
	switch hides, tested := ask.HidesReasoning(c); {
	case hides:
		return c.Skip("The model reasons, but the lane does not say how much.")
	case !tested:
		return c.Suspect(probes.Altered, "%s", summary).Adding(c.Say("Reasoning that the lane leaves out of its usage could not be ruled out."))
	}
	return ask.Lost(c, wire.ParamEffort, summary)
}

func reasons(x *probes.Exchange) bool { return x.Reasoned() || ask.BillsReasoning(x) }

// neverReasons reports whether every one of several tries was answered with no reasoning.
func neverReasons(c *probes.Case, try func(int) probes.Step) bool {
	doubt := func(x *probes.Exchange) bool { return !x.Completed() || reasons(x) }
	return !doubt(c.Ask(try(0))) && !slices.ContainsFunc(c.AskAll(ask.Steps(0, effortTries, try)...), doubt)
}

func compareLevels(c *probes.Case, high func(int) probes.Step) probes.Finding {
	if neverReasons(c, func(n int) probes.Step {
		step := ask.Puzzle(c.Plan, ask.ID("effort/tools", n), wire.EffortHigh)
		step.Request.Tools, step.Keep = ask.Forced(c.Plan, 0).Request.Tools, append(step.Keep, wire.ParamTools)
		return step
	}) {
		return ask.Lost(c, wire.ParamEffort, c.Say("Effort is ignored when a request has tools: the model reasons without them, and did not on any of %d puzzles with them.", effortTries))
	}
	total := func(replies []*probes.Exchange) (mean float64) {
		replies = slices.DeleteFunc(replies, func(x *probes.Exchange) bool { return !x.Completed() })
		for _, x := range replies {
			u, _ := x.Usage()
			mean += float64(u.Output) / float64(len(replies))
		}
		return mean
	}
	off := total(c.AskAll(ask.Steps(0, effortTries, func(n int) probes.Step { return ask.Puzzle(c.Plan, ask.ID("effort/off", n), wire.EffortNone) })...))
	if off == 0 {
		return c.Pass("The model reasons at high effort, with tools too. The lane refuses to turn reasoning off.")
	}
	on := total(c.AskAll(ask.Steps(0, effortTries, high)...))
	f := c.Pass("A puzzle took %.0f output tokens at high effort, and %.0f with effort off.", on, off)
	if on < 1.3*off {
		f = c.Warn("%s", f.Summary).Adding(c.Say("The setting may be lost, or the model may be unable to stop reasoning."))
	}
	return f
}
