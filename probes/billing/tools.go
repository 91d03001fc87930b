package billing

import (
	"math"
	"slices"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// ToolCount checks that a prompt is counted alike with tools and without.
var ToolCount = probes.Probe{
	ID: "tool_count", Version: 1, Group: probes.Billing, Weight: 2, Basis: probes.Proof,
	Title: "Requests with tools are billed as others are",
	About: "Sends a short prompt and a long one, with tools and without. Tools add the same to any prompt, so an addition that rises in step with the prompt, at five lengths, is a proof. " +
		"The size of the addition itself depends on the template, and is not judged.",
	Remedy: "Report the upstream's own usage for requests with tools too. Look for a ratio applied to agent traffic, and for local estimation when a reply is a tool call.",
	Bound: ask.Bound(ask.Pings, ask.Paddeds, ask.Forceds, ask.ToolRequests("tools/padded", 1, 1),
		ask.Beyond(ask.Fixed("tools/twin", 0, 2*len(twinWords), 900+slices.Max(twinWords), ask.ToolLimit))),
	Examine: ask.Unhurried(func(c *probes.Case) probes.Finding {
		padded, words := ask.Padded(c.Plan, 0)
		x := c.AskAll(ask.Ping(c.Plan), ask.Forced(c.Plan, 0), padded, ask.Forcing("tools/padded", padded))
		if i := slices.IndexFunc(x, func(x *probes.Exchange) bool { return !x.Completed() }); i >= 0 {
			return ask.Refused(c, x[i])
		}
		added, counted := pairGrowth(x)
		switch {
		case !counted:
			return c.Skip("The lane reports no usage to check.")
		case added[1]-added[0] <= edgeTokens:
			return c.Pass("Tools added no more to a long prompt's count than to a short one's.")
		}
		more, counted := pairGrowth(twins(c, "tools/twin", func(step probes.Step) probes.Step { return ask.Forcing(step.ID, step) }))
		if !counted {
			return c.Unclear("Could not test: tools added %.0f more tokens to a long prompt than to a short one, and that could not be confirmed.", added[1]-added[0])
		}
		sizes, added := append([]int{0, words}, twinWords...), append(added, more...)
		rise := added[len(added)-1] - added[0]
		rate, onLine := rise/float64(slices.Max(sizes)), true
		for i, size := range sizes {
			onLine = onLine && math.Abs(added[i]-added[0]-rate*float64(size)) <= 2*fitTokens
		}
		if !onLine || rise < 2*provenExcess {
			return c.Warn("What tools add to a prompt's count varies, from %.0f to %.0f tokens, as when hosts with different templates take turns.", slices.Min(added), slices.Max(added))
		}
		return c.Prove(probes.Overcharge, "Requests with tools are billed %.1f%% more for the same words: the tools added %.0f tokens to a short prompt and %.0f to a long one, and other lengths agree.",
			100*rate, added[0], added[0]+rise).Comparing(c.Say("%d input tokens", int(added[0]+rise)), c.Say("%d input tokens", int(added[0])))
	}),
}
