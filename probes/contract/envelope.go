package contract

import (
	"encoding/json"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// ErrorEnvelope checks that errors have the protocol's shape.
var ErrorEnvelope = probes.Probe{
	ID: "error_envelope", Version: 1, Group: probes.Contract, Weight: 1,
	Title:  "Errors have the protocol's shape",
	About:  "Sends JSON that stops half way. Client libraries can only report an error that comes in their protocol's envelope.",
	Remedy: "Answer a malformed request with HTTP 400 and the protocol's error object.",
	Bound:  ask.Bound(ask.Fixed("malformed", 1, 1, 0, 0)),
	Examine: func(c *probes.Case) probes.Finding {
		name, _ := json.Marshal(c.Model)
		x := c.Ask(probes.Step{
			ID: "malformed", Purpose: "A request whose JSON stops half way.", Route: wire.Generate, Refusable: true,
			Body: `{"model":` + string(name) + `,"messages":[{"role":"user","content":"Good mor`,
		})
		status, refusal := x.Last().Status, x.Reply().Error
		switch {
		case undecided(x):
			return c.Untested(x)
		case x.Accepted():
			return c.Warn("Broken JSON got HTTP %d.", status)
		case refusal == nil || !refusal.Shaped:
			return c.Warn("Broken JSON got HTTP %d, but not in the protocol's envelope.", status).Quoting(string(x.Last().Body))
		}
		return c.Pass("Broken JSON got HTTP %d in the protocol's envelope.", status)
	},
}
