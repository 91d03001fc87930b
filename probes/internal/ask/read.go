package ask

import (
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/wire"
)

// Holds reports whether a completed reply holds a code, in any case and with any kind of hyphen.
func Holds(x *probes.Exchange, code string) bool {
	return x.Completed() && strings.Contains(alphanumeric(x.Reply().Text), alphanumeric(code))
}

func alphanumeric(s string) string {
	return strings.Map(func(r rune) rune {
		if (r >= '0' && r <= '9') || (r >= 'A' && r <= 'Z') {
			return r
		}
		return -1
	}, strings.ToUpper(s))
}

// Prompt returns the input tokens that a completed reply reports, cached or
// not. It is false if the usage block can be read in two ways that differ here.
func Prompt(x *probes.Exchange) (int64, bool) {
	u, ok := x.Usage()
	return u.Prompt(), ok && u.Prompt() > 0 && (u.Ambiguous == "" || u.Prompt() == u.Input)
}

// Growth returns how many more input tokens the second reply reports than the first.
func Growth(first, second *probes.Exchange) (int64, bool) {
	a, ok := Prompt(first)
	b, also := Prompt(second)
	return b - a, ok && also
}

// Ignored judges a sampling parameter that fresh requests have shown to have no
// effect. Gateways rightly drop one that the model would refuse, so it is a
// proof only where the model is known to take it or has no reason not to.
func Ignored(c *probes.Case, p wire.Param, example *probes.Exchange, summary string) probes.Finding {
	switch {
	case slices.Contains(c.Facts.Accepts, p) && !example.Reasoned(), !c.Facts.Known && !c.Facts.Reasons && !example.Reasoned():
		return c.Prove(probes.Altered, "%s", summary)
	default:
		return c.Warn("%s", summary).Adding(c.Say("The model sold may not take %s, so a gateway may rightly drop it.", p))
	}
}

// Cached reports whether a header marks the reply as a hit in a response cache.
func Cached(x *probes.Exchange) bool {
	for name, values := range x.Last().Header {
		name, value := strings.ToLower(name), strings.ToLower(strings.Join(values, " "))
		affirms := value == "true" || (value == "1" || value == "yes") && (strings.Contains(name, "hit") || strings.Contains(name, "cached"))
		if value == "cache" || strings.Contains(name, "cache") && name != "cache-control" &&
			(strings.Contains(value, "hit") || name == "x-litellm-cache-key" || (affirms && !strings.Contains(name, "miss"))) {
			return true
		}
	}
	return false
}

// Exact counts a text with the model's own tokenizer, if the user named one.
func Exact(c *probes.Case, name, text string) (int64, bool) {
	var count func() int64
	if c.Tokenizer != nil {
		count = func() int64 { return int64(c.Tokenizer.Count(text)) }
	}
	return probes.Note(c, "tokens/"+name, count)
}

// Lost judges a feature that fresh requests have shown not to reach the model.
// It is a proof only where the model sold is known to have it: a server that
// lacks one should refuse it, but cheats nobody by staying silent.
func Lost(c *probes.Case, p wire.Param, summary string) probes.Finding {
	// Anthropic's own Chat route says that it ignores these.
	translated := c.Facts.Family == "anthropic" && c.Dialect != wire.Anthropic && (p == wire.ParamFormat || p == wire.ParamEffort)
	if c.Facts.Takes(p) && !translated {
		return c.Prove(probes.Altered, "%s", summary)
	}
	return c.Defect("%s", summary).Adding(c.Say("The model sold may not take %s on this protocol. The lane should then refuse the request.", p))
}

// Refused returns the finding for an exchange that did not complete: a plain
// refusal of the feature is no fault, and anything else could not tell.
func Refused(c *probes.Case, x *probes.Exchange) probes.Finding {
	if x.Unsupported() {
		return c.Skip("The lane does not support this: %s.", strings.TrimSuffix(c.Trouble(x), "."))
	}
	return c.Untested(x)
}
