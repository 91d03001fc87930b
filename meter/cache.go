package meter

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/wire"
)

// A Prefix is the start of a prompt, which a provider may cache.
type Prefix struct {
	// Key is the same for two requests with the same model and start. A caller
	// that keeps the keys it has sent to a lane knows which prefixes are warm.
	Key   string `json:"key"`
	Count Count  `json:"count"`
	// Hour says that the request asked for the one-hour lifetime.
	Hour bool `json:"hour,omitempty"`
}

// Prefix returns r's tools and system prompt with its first n messages.
func (c *Counter) Prefix(r *wire.Request, n int) Prefix {
	return c.prefix(r, wire.Request{System: r.System, SystemParts: r.SystemParts, Messages: r.Messages[:max(0, min(n, len(r.Messages)))]})
}

// Cacheable returns the part of r that its provider would cache: up to the last
// marker for Claude, and the whole prompt where caching is automatic. It returns
// false if there is none, or it is below the model's minimum.
func (c *Counter) Cacheable(r *wire.Request) (Prefix, bool) {
	p, ok := Prefix{}, true
	if c.Model.Framing.Style == claudeStyle {
		var start wire.Request
		if start, ok = marked(r); ok {
			p = c.prefix(r, start)
		}
	} else {
		p = c.Prefix(r, len(r.Messages))
	}
	return p, ok && p.Count.High >= c.Model.CacheMinimum
}

// marked returns the system prompt and messages up to the last cache marker.
func marked(r *wire.Request) (wire.Request, bool) {
	upToMarker := func(parts []wire.Part) []wire.Part {
		for i, p := range slices.Backward(parts) {
			if p.Cache || p.ToolResult != nil && slices.ContainsFunc(p.ToolResult.Parts, func(p wire.Part) bool { return p.Cache }) {
				return parts[:i+1]
			}
		}
		return nil
	}
	start := wire.Request{System: r.System, SystemParts: r.SystemParts}
	for i, m := range slices.Backward(r.Messages) {
		if m.Parts = upToMarker(m.Parts); m.Parts != nil {
			start.Messages = append(slices.Clone(r.Messages[:i]), m)
			return start, true
		}
	}
	if r.SystemCache {
		return start, true
	}
	if parts := upToMarker(r.SystemParts); parts != nil {
		return wire.Request{System: wire.JoinText(parts), SystemParts: parts}, true
	}
	return wire.Request{}, slices.ContainsFunc(r.Tools, func(t wire.Tool) bool { return t.Cache })
}

func (c *Counter) prefix(r *wire.Request, start wire.Request) Prefix {
	start.Model, start.Tools, start.ToolChoice, start.Format, start.Unseen = r.Model, r.Tools, r.ToolChoice, r.Format, r.Unseen
	// A marker moves from turn to turn without changing what is cached.
	keyed := start.Without(wire.ParamCache)
	keyed.SystemParts = nil
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(keyed) // a schema that is not JSON only weakens the key
	return Prefix{Key: hex.EncodeToString(hash.Sum(nil)[:16]), Count: c.Request(&start), Hour: r.CacheHour}
}

// PredictCache splits a prompt as an honest provider would report it. A warm
// prefix is read; a cold one is written where the model's rates charge for that,
// and is plain input elsewhere. Rates may be nil.
func PredictCache(m Model, rates *Rates, prompt int64, p Prefix, warm bool) Usage {
	u, cached := Usage{Input: prompt}, min(prompt, p.Count.Tokens)
	if cached < m.CacheMinimum {
		return u
	}
	cached -= cached % max(1, m.CacheStep)
	writes := m.Framing.Style == claudeStyle
	if rates != nil && !writes {
		_, writes = rates.Base[CacheWrite]
	}
	switch {
	case warm:
		u.CacheRead = take(&u.Input, cached)
	case writes:
		if u.CacheWrite = take(&u.Input, cached); p.Hour {
			u.CacheWrite1h = u.CacheWrite
		}
	}
	return u
}

// A CacheCheck compares a reported cache split with the predicted one. Caches
// also miss honestly, so only a gap that keeps recurring is a fault.
type CacheCheck struct {
	// ExcessWrites is the tokens written beyond the prediction, and ExcessCost their price.
	ExcessWrites int64           `json:"excess_writes"`
	ExcessCost   decimal.Decimal `json:"excess_cost"`
	// Gap is what the reported prompt costs less what the predicted one would.
	Gap     decimal.Decimal `json:"gap"`
	Flagged bool            `json:"flagged"` // ExcessCost is above the limit
}

// CheckCache prices the cache writes that were reported and not predicted.
func CheckCache(reported, predicted Usage, rates *Rates, limit decimal.Decimal) CacheCheck {
	r := rates.ForPrompt(reported.Prompt())
	r.Credits, r.Places = 0, nil
	cost := func(split Usage) decimal.Decimal {
		u := reported
		u.Input, u.CacheRead, u.CacheWrite, u.CacheWrite1h = split.Input, split.CacheRead, split.CacheWrite, split.CacheWrite1h
		return r.Cost(u)
	}
	c := CacheCheck{ExcessWrites: max(0, reported.CacheWrite-predicted.CacheWrite), Gap: cost(reported).Sub(cost(predicted))}
	without := reported
	without.CacheWrite -= c.ExcessWrites
	c.ExcessCost = cost(reported).Sub(cost(without))
	c.Flagged = c.ExcessCost.GreaterThan(limit)
	return c
}
