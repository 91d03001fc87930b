package sim

import "github.com/shopspring/decimal"

// A card holds prices in US dollars for a million tokens.
type card struct{ input, cacheRead, cacheWrite, output decimal.Decimal }

// rates is a model's price list.
type rates struct {
	base card
	// long prices the whole of a request whose prompt is above longAbove, if that is not 0.
	long      card
	longAbove int64
	// priority multiplies the base card. It does not apply to the long one.
	priority decimal.Decimal
}

func cost(tokens int64, perMillion decimal.Decimal) decimal.Decimal {
	return perMillion.Mul(decimal.New(tokens, -6))
}

func (k card) charge(t Tokens) decimal.Decimal {
	return decimal.Sum(cost(t.Uncached(), k.input), cost(t.CacheRead, k.cacheRead), cost(t.CacheWrite, k.cacheWrite), cost(t.Output(), k.output))
}

func (r rates) isLong(t Tokens) bool { return r.longAbove > 0 && t.Prompt > r.longAbove }

func (r rates) charge(t Tokens, tier string) decimal.Decimal {
	switch {
	case r.isLong(t):
		return r.long.charge(t)
	case tier == priority:
		return r.base.charge(t).Mul(r.priority)
	default:
		return r.base.charge(t)
	}
}

// listRates returns the prices that a lane charges for a model.
func listRates(string) rates {
	cents := func(n int64) decimal.Decimal { return decimal.New(n, -2) }
	return rates{
		base: card{cents(300), cents(30), cents(375), cents(1500)},
		long: card{cents(600), cents(60), cents(750), cents(2250)}, longAbove: 200_000,
		priority: cents(200),
	}
}

// soldTier returns the ability that a model's name promises.
func soldTier(string) string { return "large" }
