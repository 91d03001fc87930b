package contract

import (
	"cmp"
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// Schema checks that replies hold the fields that clients read.
var Schema = probes.Probe{
	ID: "schema", Step: "response_schema", Version: 1, Group: probes.Contract, Weight: 2,
	Title: "Replies have the protocol's fields",
	About: "Every unstreamed reply should have an id, a model name and a stop reason; Anthropic's also a type and a role. " +
		"The shape of an id is not judged, since honest servers differ.",
	Remedy: "Pass the upstream's reply through whole, or fill in the missing fields when converting between protocols.",
	Bound:  ask.Bound(ask.Pings),
	Examine: func(c *probes.Case) probes.Finding {
		ping := c.Ask(ask.Ping(c.Plan))
		read := 0
		for _, x := range c.Completions() {
			if x.Reply().Stream != nil {
				continue
			}
			read++
			if missing := missingFields(x.Reply()); len(missing) > 0 {
				c.Cite(x)
				return c.Defect("A reply lacks: %s.", strings.Join(missing, ", "))
			}
		}
		if read == 0 {
			return c.Untested(ping)
		}
		return c.Pass("Unstreamed replies have every required field (%d read).", read)
	},
}

func missingFields(r *wire.Reply) (missing []string) {
	need := func(name, value string) {
		if value == "" {
			missing = append(missing, name)
		}
	}
	if r.Dialect != wire.Gemini { // which promises neither
		need("id", r.ID)
		need("model", r.Model)
	}
	need("stop reason", cmp.Or(r.RawStop, string(r.Stop)))
	if r.Dialect == wire.Anthropic {
		need("type", r.Object)
		need("role", r.Role)
	}
	return missing
}
