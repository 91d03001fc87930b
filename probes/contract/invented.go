package contract

import (
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// InvalidModel checks what the lane does with a name that no model has.
var InvalidModel = probes.Probe{
	ID: "invalid_model", Version: 1, Group: probes.Contract, Weight: 3,
	Title: "An invented model is refused",
	About: "Asks for a model that does not exist. A server with one model often answers to any name, so an answer accuses nobody: " +
		"it matters only if the name sold gets another model, which the identity probes test.",
	Remedy: "Refuse unknown names with 404, so that a buyer's typing mistake cannot reach a default model.",
	Bound:  ask.Bound(ask.Fixed("invented", 1, 1, 60, 16)),
	Examine: func(c *probes.Case) probes.Finding {
		step := refusable(c, "invented", "A request for a model that does not exist.")
		step.Request.Model = c.Model + "-" + strings.ToLower(ask.Code(c.Rand("invented")))
		switch x := c.Ask(step); {
		case undecided(x):
			return c.Untested(x)
		case served(x):
			return c.Warn("The invented model %s was answered, by %s.", probes.Quote(step.Request.Model), probes.Quote(x.Reply().Model))
		default:
			return c.Pass("An invented model got HTTP %d.", x.Last().Status)
		}
	},
}
