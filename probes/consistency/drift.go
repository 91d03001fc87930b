// Package consistency compares a lane's replies with each other.
package consistency

import (
	"cmp"
	"slices"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// SignatureDrift checks that like requests get like replies.
var SignatureDrift = probes.Probe{
	ID: "signature_drift", Version: 1, Group: probes.Consistency, Weight: 2, Model: true,
	Title: "One backend answers",
	About: "The same prompt should get the same input count, and every reply the same model name. " +
		"A difference shows several backends behind one name, which is often innocent. Hosts that the lane declares are compared only with themselves.",
	Remedy: "If several upstreams serve this name, check that each is the model sold.",
	Bound:  ask.Bound(ask.Plains, repeats),
	Examine: func(c *probes.Case) probes.Finding {
		x := c.AskAll(ask.Plain(c.Plan), repeat(ask.Plain(c.Plan)))
		if i := slices.IndexFunc(x, func(x *probes.Exchange) bool { return !x.Completed() }); i >= 0 {
			return c.Untested(x[i])
		}
		if grew, counted := ask.Growth(x[0], x[1]); counted && grew != 0 && x[0].Reply().Provider == x[1].Reply().Provider {
			return c.Warn("The same prompt was counted twice, %d tokens apart.", max(grew, -grew))
		}
		first := map[string]*probes.Exchange{}
		for _, x := range c.Completions() {
			r := x.Reply()
			if r.Model == "" {
				continue
			}
			earlier := cmp.Or(first[r.Provider], x)
			first[r.Provider] = earlier
			if a := earlier.Reply().Model; !meter.SameModel(a, r.Model) && !meter.SameModel(r.Model, a) {
				c.Cite(earlier, x)
				return c.Warn("Replies name both %s and %s.", probes.Quote(a), probes.Quote(r.Model))
			}
		}
		return c.Pass("Replies agree on the model's name and on the size of a repeated prompt.")
	},
}
