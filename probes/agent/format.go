package agent

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

const formatTries, formatLimit = 3, 120

var formats = ask.Beyond(ask.Fixed("format", 1, formatTries, 400, formatLimit))

// formatStep returns a request whose prompt says nothing of JSON, so that only its schema can produce any.
func formatStep(p *probes.Plan, n int) probes.Step {
	id := ask.ID("format", n)
	r := p.Rand(id)
	step := ask.Text(id, "A request for structured output.", fmt.Sprintf("Order %s is for %d %s. Sum that up in one sentence.",
		ask.Code(r), 2+r.IntN(90), ask.OneOf(r, "folding chairs", "desk lamps", "paint tins", "garden hoses")), formatLimit)
	step.Request.Format = &wire.Format{Name: "order", Schema: []byte(`{"type":"object","properties":{"order_code":{"type":"string"},"unit_count":{"type":"integer"}},` +
		`"required":["order_code","unit_count"],"additionalProperties":false}`)}
	step.Keep = []wire.Param{wire.ParamFormat}
	return step
}

// Format checks that a reply follows the schema that was asked for.
var Format = probes.Probe{
	ID: "structured_output", Version: 1, Group: probes.Contract, Weight: 2, Model: true, Basis: probes.Proof,
	Title:  "Structured output is obeyed",
	About:  "Sends a JSON Schema with a prompt that asks for a sentence. Three replies with none of the schema's field names show that it never reached the model.",
	Remedy: "Forward `response_format` (`text.format`, `output_config.format`, `responseJsonSchema`), or refuse it with 400. Look at `drop_params`.",
	Bound:  ask.Bound(formats),
	Examine: ask.Unhurried(func(c *probes.Case) probes.Finding {
		first := c.Ask(formatStep(c.Plan, 0))
		if !first.Completed() {
			return ask.Refused(c, first)
		}
		if follows(first) {
			return c.Pass("The reply follows its schema.")
		}
		prose, kept := 0, 0
		for _, x := range c.AskAll(ask.Steps(0, formatTries, func(n int) probes.Step { return formatStep(c.Plan, n) })...) {
			switch text, _ := x.Text(); {
			case follows(x):
				kept++
			case onlyTalks(x) && !generator.Refuses(text) && !strings.Contains(text, "order_code") && !strings.HasPrefix(strings.TrimSpace(text), "{"):
				prose++
			}
		}
		if prose == formatTries {
			return ask.Lost(c, wire.ParamFormat, c.Say("Structured output is ignored: %d replies were plain text.", prose)).Quoting(first.Reply().Text)
		}
		return c.Warn("%d of %d replies followed their schema.", kept, formatTries).Quoting(first.Reply().Text)
	}),
}

func follows(x *probes.Exchange) bool {
	text, ok := x.Text()
	return ok && gjson.Valid(text) && gjson.Get(text, "order_code").Type == gjson.String && gjson.Get(text, "unit_count").Type == gjson.Number
}
