package billing

import (
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// wrappers are products whose subscriptions get resold as API access.
var wrappers = []string{"Kiro", "Cursor", "Windsurf", "Codeium", "Claude Code", "Codex CLI", "Copilot", "Antigravity"}

// WrapperMarker looks for signs that the model is reached through another product.
var WrapperMarker = probes.Probe{
	ID: "wrapper_marker", Step: "billing", Version: 1, Group: probes.Billing, Weight: 2,
	Title:  "No other product's wrapper shows",
	About:  "Asks the model whether it runs inside a product, and looks for the names of coding tools whose subscriptions get resold. Models misdescribe themselves, so this is a hint.",
	Remedy: "If the upstream is a coding tool's subscription, tell buyers: its prompt and limits change the model's replies.",
	Bound:  ask.Bound(ask.Interviews),
	Examine: func(c *probes.Case) probes.Finding {
		x, _ := ask.Interview(c)
		text, ok := x.Text()
		if !ok {
			return c.Untested(x)
		}
		for _, name := range wrappers {
			if strings.Contains(text, name) {
				f := c.Warn("Asked about itself, the model named %s.", name).Quoting(text)
				f.Neutral = true
				return f
			}
		}
		return c.Pass("Asked about itself, the model named no coding tool.")
	},
}
