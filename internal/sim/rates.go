package sim

import (
	"maps"
	"time"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/meter"
)

// A card holds prices in US dollars for a million tokens.
type card struct{ input, cacheRead, cacheWrite, output decimal.Decimal }

// rates is a model's price list.
type rates struct {
	base card
	// long prices the whole of a request whose prompt is above longAbove, if that is not 0.
	long      card
	longAbove int64
	// priority multiplies the charge in that service tier.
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
	k := r.base
	if r.isLong(t) {
		k = r.long
	}
	if tier == priority {
		return k.charge(t).Mul(r.priority)
	}
	return k.charge(t)
}

// listRates returns a model's list prices. One that has none is charged like a mid-priced model.
func listRates(model string) rates {
	list, err := meter.Builtin().Rates(model, time.Now())
	if err != nil {
		cents := func(n int64) decimal.Decimal { return decimal.New(n, -2) }
		return rates{base: card{cents(300), cents(30), cents(375), cents(1500)}, priority: cents(200)}
	}
	r := rates{base: newCard(list.Base), priority: decimal.NewFromInt(1)}
	if by, ok := list.Multipliers[priority]; ok {
		r.priority = by
	}
	if len(list.Long) > 0 {
		tariff := maps.Clone(list.Base)
		maps.Copy(tariff, list.Long[0].Tariff)
		r.long, r.longAbove = newCard(tariff), list.Long[0].Above
	}
	return r
}

func newCard(tariff meter.Tariff) card {
	orInput := func(b meter.Bucket) decimal.Decimal {
		if rate, ok := tariff[b]; ok {
			return rate
		}
		return tariff[meter.Input]
	}
	return card{tariff[meter.Input], orInput(meter.CacheRead), orInput(meter.CacheWrite), tariff[meter.Output]}
}
