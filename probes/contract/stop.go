package contract

import (
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// StopSequence checks that stop strings end a reply.
var StopSequence = probes.Probe{
	ID: "stop_sequence", Version: 1, Group: probes.Contract, Weight: 2, Model: true, Basis: probes.Proof,
	Title: "Stop strings are obeyed",
	About: "Sends stop strings that no English sentence avoids, so the test needs no cooperation from the model. " +
		"Text that carries on past one shows the parameter was ignored. Refusing it with 400 is no fault, nor is dropping it for a model that does not take it.",
	Remedy: "Forward `stop` (`stop_sequences`) upstream, or refuse it with 400. Look for a setting that drops parameters.",
	Bound:  ask.Bound(ask.Paddeds, ask.Fixed("stop", 0, 4, 60, 64)),
	Examine: func(c *probes.Case) probes.Finding {
		step, _ := ask.Padded(c.Plan, 0)
		if !slices.Contains(step.Request.Params(c.Dialect), wire.ParamStop) {
			return c.Skip("This protocol has no stop strings.")
		}
		x := c.Ask(step)
		if x.Dropped(wire.ParamStop) {
			return c.Skip("The lane refuses stop strings.")
		}
		series := "stop"
		if streamed := c.Find(ask.PaddedStream(c.Plan, 0).ID); ask.PassedStop(x) == "" && ask.PassedStop(streamed) != "" {
			x, series = streamed, "stop/streamed"
			c.Cite(x)
		}
		// A sentence that ends by itself may never have met a stop string.
		ended := strings.HasSuffix(strings.TrimSpace(x.Reply().Text), ".") && x.Reply().Stop != wire.StopSequence
		if x.Completed() && !x.Truncated() && !ended && ask.PassedStop(x) == "" {
			return c.Pass("The reply ended before any stop string.").Quoting(x.Reply().Text)
		}
		fresh := c.AskAll(ask.Steps(0, 2, func(n int) probes.Step {
			step := ask.Guide(c.Plan, series, n, 64, "Prose, with stop strings that it cannot avoid.")
			step.Request.Stop = ask.Stops()
			return ask.StreamedIf(x.Streamed, step)
		})...)
		passed := slices.DeleteFunc(append(fresh[:2:2], x), func(x *probes.Exchange) bool { return ask.PassedStop(x) == "" })
		switch {
		case len(passed) == 0 && !fresh[0].Completed():
			return c.Untested(fresh[0])
		case len(passed) == 0:
			return c.Pass("The reply ended before any stop string.").Quoting(fresh[0].Reply().Text)
		case len(passed) == 1:
			return c.Warn("One reply ran past a stop string; the others did not.")
		}
		return ask.Ignored(c, wire.ParamStop, passed[0], c.Say("Stop strings are ignored: %d replies ran past one.", len(passed))).
			Comparing(probes.Excerpt(passed[0].Reply().Text), c.Say("text that ends before %s", probes.Quote(ask.PassedStop(passed[0]))))
	},
}
