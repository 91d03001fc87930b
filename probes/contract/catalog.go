package contract

import (
	"slices"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// Catalog checks that the lane lists the model it sells.
var Catalog = probes.Probe{
	ID: "model_catalog", Version: 1, Group: probes.Contract, Weight: 1,
	Title:  "The model is listed",
	About:  "Reads the lane's list of models. A lane need not have one, and being listed proves nothing.",
	Remedy: "List every model that you sell, under the name that buyers send.",
	Bound:  ask.Bound(ask.Fixed("models", 1, 1, 0, 0)),
	Examine: func(c *probes.Case) probes.Finding {
		x := c.Ask(probes.Step{ID: "models", Purpose: "The lane's list of models.", Route: wire.Models, Refusable: true})
		if x.Last().Failure != "" {
			return c.Untested(x)
		}
		names, err := wire.ParseModels(c.Dialect, x.Last().Body)
		switch {
		case !x.Accepted() || err != nil:
			return c.Skip("The lane has no list of models.")
		case slices.ContainsFunc(names, func(name string) bool { return meter.SameModel(c.Model, name) }):
			return c.Pass("%s is listed (%d in all).", probes.Quote(c.Model), len(names))
		}
		return c.Warn("%s is not listed (%d others are).", probes.Quote(c.Model), len(names))
	},
}
