package ledger

import (
	"cmp"
	"iter"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/meter"
)

// readings yields what the row would cost under each honest reading of its figures but the first.
func (b *bill) readings(yield func(decimal.Decimal) bool) {
	u := b.Usage
	cache := u.CacheRead + u.CacheWrite
	if b.has(MayHoldCache) && cache > 0 && cache <= u.Input && !yield(b.cost(adding(u, -cache, 0))) {
		return
	}
	if b.dearest != nil && !yield(b.costAt(b.dearest, u)) {
		return
	}
	if u.CacheWrite > 0 && !b.has(ShowsHours) {
		u.CacheWrite1h = u.CacheWrite
		yield(b.cost(u))
	}
}

func adding(u meter.Usage, input, output int64) meter.Usage {
	u.Input, u.Output = u.Input+input, u.Output+output
	return u
}

// mistakes yields each known way to misprice the row, with the charge that it gives.
func (b *bill) mistakes() iter.Seq2[Cause, decimal.Decimal] {
	return func(yield func(Cause, decimal.Decimal) bool) {
		u := b.Usage
		cache := u.CacheRead + u.CacheWrite
		// A mistake in the counts does not move the row to another tariff.
		rates := b.rates
		if len(rates.Long) > 0 {
			rates = rates.ForPrompt(u.Prompt())
		}
		cachedImages := min(b.Images, u.CacheRead)
		for _, m := range [...]struct {
			cause         Cause
			applies       bool
			input, output int64
		}{
			{CacheTwice, cache > 0, cache, 0},
			{CacheTwice, u.CacheRead > 0 && u.CacheWrite > 0, u.CacheRead, 0},
			{CacheTwice, u.CacheRead > 0 && u.CacheWrite > 0, u.CacheWrite, 0},
			{ImageTwice, cachedImages > 0, cachedImages, 0},
			{ImageTwice, cachedImages > 0 && b.Images > u.Input, b.Images - u.Input, 0},
			{ReasoningTwice, u.Reasoning > 0, 0, u.Reasoning},
			{ReasoningOmitted, u.Reasoning > 0, 0, -u.Reasoning},
			{WrongBucket, b.ToolPrompt > 0, -b.ToolPrompt, b.ToolPrompt},
			{WrongBucket, b.ToolPrompt > 0, 0, b.ToolPrompt},
			{WrongBucket, cache > 0, -b.ToolPrompt, b.ToolPrompt + cache},
		} {
			if m.applies && !yield(m.cause, b.costAt(rates, adding(u, m.input, m.output))) {
				return
			}
		}
		if cache > 0 && !yield(CacheAsInput, b.costAt(rates, u.Uncached())) {
			return
		}
		if b.Kind == Request && len(b.rates.Long) > 0 && !b.longMistakes(rates, yield) {
			return
		}
		if _, priced := b.rates.Multipliers[u.ServiceTier]; priced {
			u.ServiceTier = ""
			yield(WrongTier, b.cost(u))
		}
	}
}

// longMistakes yields the ways to misapply a long-context tariff, and reports whether to go on.
func (b *bill) longMistakes(long *meter.Rates, yield func(Cause, decimal.Decimal) bool) bool {
	u, base, above := b.Usage, b.rates.ForPrompt(0), b.rates.Long[0].Above
	if len(long.Long) == 0 {
		// A rate that is double throughout is likelier a markup, except at the threshold itself.
		return 10*u.Prompt() < 9*above && u.Prompt()+u.Output < above || yield(LongOnShort, b.costAt(b.rates.ForPrompt(above+1), u))
	}
	short, whole := b.costAt(base, u), LongOmitted
	if u.Input <= above {
		whole = LongThreshold
	}
	// split prices part of the usage at the long rates and the rest at the base rates.
	split := func(input, read, write, output int64) decimal.Decimal {
		part := meter.Usage{Input: input, CacheRead: read, CacheWrite: write, Output: output, ServiceTier: u.ServiceTier, Speed: u.Speed, Region: u.Region}
		return short.Add(long.Cost(part)).Sub(base.Cost(part))
	}
	ifLong := func(n int64) int64 {
		if n <= above {
			return 0
		}
		return n
	}
	excess := func(n int64) int64 { return max(0, n-above) }
	return yield(whole, short) &&
		yield(LongPartial, split(u.Input, 0, 0, u.Output)) &&
		yield(LongExcess, split(excess(u.Prompt()), 0, 0, 0)) &&
		yield(LongExcess, split(excess(u.Prompt()), 0, 0, u.Output)) &&
		yield(LongExcess, split(excess(u.Input), excess(u.CacheRead), excess(u.CacheWrite), excess(u.Output))) &&
		yield(LongExcess, split(ifLong(u.Input), ifLong(u.CacheRead), ifLong(u.CacheWrite), ifLong(u.Output)))
}

// isLong reports whether the row is one request at a long-context tariff.
func (b *bill) isLong() bool {
	return b.Kind == Request && len(b.rates.Long) > 0 && b.Usage.Prompt() > b.rates.Long[0].Above
}

// overlaps reports whether the excess is exactly the input rate on some of the cached tokens.
// That is how cached images show in a ledger with no column for them.
func (b *bill) overlaps() bool {
	excess := b.excess
	// Searches and other tools are sold by the half cent.
	if b.Usage.CacheRead == 0 || b.model.offPrice || !excess.IsPositive() || multiple(excess, decimal.New(5, -3)) {
		return false
	}
	token := b.costAt(b.rates.ForPrompt(b.Usage.Prompt()), adding(b.Usage, 1, 0)).Sub(b.due)
	return token.IsPositive() && multiple(excess, token) && excess.LessThan(token.Mul(decimal.NewFromInt(b.Usage.CacheRead)))
}

// wroteCache reports whether cache writes explain an excess. OpenRouter does not count them, but gives the
// cache's effect on the charge, and cuts that and the charge to six places separately.
func (b *bill) wroteCache() bool {
	return b.CacheEffect != nil && b.hides() && b.Charge.Sub(b.cost(b.Usage.Uncached()).Add(*b.CacheEffect)).Abs().LessThanOrEqual(credit)
}

// hides reports whether something that the row has no column for could explain an excess:
// cache writes, their lifetime, or the long requests within a total.
func (b *bill) hides() bool {
	u, rates := b.Usage, cmp.Or(b.dearest, b.rates)
	if !b.has(ShowsWrites) {
		u.Input, u.CacheWrite = 0, u.CacheWrite+u.Input
	}
	if !b.has(ShowsHours) {
		u.CacheWrite1h = u.CacheWrite
	}
	return b.excess.IsPositive() && b.Charge.LessThanOrEqual(b.costAt(rates, u).Add(b.slack()))
}

// mayHide reports whether the row may leave out a whole kind of token, as Claude's input does the cache and Gemini's output its thoughts.
func (b *bill) mayHide() bool {
	_, cached := b.rates.Base[meter.CacheRead]
	family := b.model.family
	return b.excess.IsPositive() && (cached && b.has(NoCacheCount) && (family == "anthropic" || b.has(MayHoldCache)) ||
		b.has(MayOmitReasoning) && b.Usage.Reasoning == 0 && (family == "google" || family == "xai"))
}

// searched reports whether the excess is the price of a few web searches, which the row does not count.
func (b *bill) searched() bool {
	const most = 20
	search := b.cost(meter.Usage{WebSearches: 1}).Sub(b.cost(meter.Usage{}))
	if b.Usage.WebSearches > 0 || !search.IsPositive() {
		return false
	}
	n := b.excess.DivRound(search, 0)
	return n.IsPositive() && n.IntPart() <= most && b.fits(b.due.Add(search.Mul(n)))
}
