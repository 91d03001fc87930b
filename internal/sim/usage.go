package sim

import (
	"math"

	"github.com/llmverify/llm-verify/wire"
)

// Tokens are the counts for one request, in no dialect's convention.
type Tokens struct {
	// Prompt is the whole prompt. CacheRead, CacheWrite and Image are parts of it.
	Prompt, CacheRead, CacheWrite, Image int64
	// ToolPrompt is input from the vendor's own tools, beside the prompt.
	ToolPrompt int64
	// Visible and Reasoning make up the output.
	Visible, Reasoning int64
}

// Uncached is the input that was neither read from the cache nor written to it.
func (t Tokens) Uncached() int64 { return max(t.Prompt-t.CacheRead-t.CacheWrite, 0) + t.ToolPrompt }

// Output is the visible and the reasoning tokens together.
func (t Tokens) Output() int64 { return t.Visible + t.Reasoning }

// resize changes the prompt by so many tokens. Those that it loses come from the start, which is the cached part.
func (t *Tokens) resize(by int64) {
	t.Prompt = max(t.Prompt+by, 1)
	if by < 0 {
		t.CacheRead, t.CacheWrite = max(t.CacheRead+by, 0), max(t.CacheWrite+min(t.CacheRead+by, 0), 0)
	}
}

func scale(by float64, counts ...*int64) {
	for _, n := range counts {
		*n = int64(math.Round(float64(*n) * by))
	}
}

// recount changes both the counts that the reply shows and those that are charged.
func (c *call) recount(change func(*Tokens)) {
	change(&c.shown)
	change(&c.billed)
}

// A usageForm holds the ways in which a lane departs from its dialect's usage block.
type usageForm struct{ reasoningOutside, reasoningUnreported, cacheOutside bool }

// usage writes counts in the dialect's convention.
func (c *call) usage(t Tokens) *wire.Usage {
	if c.form.reasoningUnreported {
		t.Visible, t.Reasoning = t.Output(), 0
	}
	ifAny := func(n int64) wire.Count { return wire.Count{N: n, Set: n > 0} }
	u := &wire.Usage{
		Input: wire.Reported(t.Prompt), Output: wire.Reported(t.Output()), Total: wire.Reported(t.Prompt + t.ToolPrompt + t.Output()),
		CacheRead: ifAny(t.CacheRead), CacheWrite: ifAny(t.CacheWrite), Reasoning: ifAny(t.Reasoning), ToolPrompt: ifAny(t.ToolPrompt),
	}
	// Vendors write these zeros out. Gemini and small servers do not.
	details := !c.proxied() && !c.minimal
	switch c.dialect {
	case wire.Gemini:
		u.Output.N = t.Visible
	case wire.Anthropic:
		u.Input.N, u.Total = t.Uncached(), wire.Count{}
		u.CacheRead.Set, u.CacheWrite.Set = u.CacheRead.Set || details, u.CacheWrite.Set || details
	default:
		u.CacheRead.Set, u.Reasoning.Set = u.CacheRead.Set || details, u.Reasoning.Set || details
		if c.form.cacheOutside {
			u.Input.N = t.Uncached()
		}
		if c.form.reasoningOutside {
			u.Output.N = t.Visible
		}
	}
	return u
}

// readUsage reads an upstream's counts by its dialect's convention, or by the
// total where that shows that reasoning lies outside the output.
func readUsage(d wire.Dialect, u *wire.Usage) Tokens {
	if u == nil {
		return Tokens{}
	}
	t := Tokens{Prompt: u.Input.N, CacheRead: u.CacheRead.N, CacheWrite: u.CacheWrite.N, Image: u.InputModes.Image.N,
		ToolPrompt: u.ToolPrompt.N, Visible: u.Output.N, Reasoning: u.Reasoning.N}
	if d == wire.Anthropic {
		t.Prompt += t.CacheRead + t.CacheWrite
	}
	if d != wire.Gemini && u.Total.N != t.Prompt+t.Output() {
		t.Visible = max(t.Visible-t.Reasoning, 0)
	}
	return t
}
