package ledger

import "github.com/shopspring/decimal"

// A ledger that leaves out something which it charges for has many differences with no
// cause, and among enough of them a few fit a mistake or a short multiplier exactly.
// What is in this file keeps those from accusing.

// luck bounds the share of a model's causeless differences that fit one mistake by chance, as one in so many.
// It is a judgement call: with caches in blocks of 128 and reasoning in blocks of 64, about one in 300 do.
const luck = 20

// stands notes a row that fits a mistake, and reports whether there are too many for chance.
func (m *model) stands(cause Cause) bool {
	m.fitting[cause]++
	return luck*m.fitting[cause] > m.causeless
}

// various reports whether the bills differ in their due. Equal rows agree on anything, so they count as one.
func various(bills []*bill) bool {
	return count(bills, func(b *bill) bool { return !b.due.Equal(bills[0].due) }) > 0
}

// discountChance withdraws the accusations that could be luck.
func (c *checker) discountChance(bills []bill) {
	byRatio, causeless := map[string][]*bill{}, 0
	for i := range bills {
		switch b := &bills[i]; {
		case b.cause == "" || b.cause == Rounding:
			b.model.agrees = b.model.agrees || b.isCharge() && b.due.IsPositive()
		case b.odd && b.cause == WrongRate:
			byRatio[b.factor.String()] = append(byRatio[b.factor.String()], b)
		case b.cause == OffPrice || b.cause == NotItemised:
			causeless++
			if c.causeless = true; b.excess.IsPositive() {
				b.model.causeless++
			}
		case b.sure:
			b.model.fitting[b.cause]++
		}
	}
	for i := range bills {
		if b := &bills[i]; b.sure && b.cause != OffPrice && b.cause != WrongRate && luck*b.model.fitting[b.cause] <= b.model.causeless {
			b.explainByNothing()
		}
	}
	for _, alike := range byRatio {
		shared := various(alike) && (!c.causeless || len(alike) >= habit && luck*len(alike) > causeless)
		for _, b := range alike {
			plain := b.source == Contract || places(*b.factor) <= 2 && b.fits(b.due.Mul(*b.factor))
			if !shared && (c.causeless || !plain || len(byRatio) > 1 && b.mayHide()) {
				b.explainByNothing()
			}
		}
	}
	for i := range bills {
		if b := &bills[i]; b.cause == WrongRate && b.factor.GreaterThan(one) && b.tierAt(*b.factor) == "" {
			c.markup = b.factor
		}
	}
	for i := range bills {
		c.considerTier(&bills[i])
	}
}

// tierAt returns the service tier, speed or region that has this multiplier in the bill's price.
func (b *bill) tierAt(ratio decimal.Decimal) (name string) {
	for tier, by := range b.rates.Multipliers {
		if by.Equal(ratio) {
			name = max(name, tier)
		}
	}
	return name
}

// considerTier spares a row that is charged as a dearer tier is, and does not state its own.
// The same multiplier on a model that has no such tier shows a markup instead.
func (c *checker) considerTier(b *bill) {
	switch {
	case b.cause == LongPriority:
		_, offered := b.rates.Multipliers["priority"]
		b.mayBeTier = offered && !b.has(ShowsTier)
	case b.cause != WrongRate || !b.factor.GreaterThan(one) || c.markup != nil && c.markup.Equal(*b.factor):
	case !b.has(ShowsTier):
		b.mayBeTier = b.tierAt(*b.factor) != ""
	case b.model.agrees && b.Usage.ServiceTier == "" && b.tierAt(*b.factor) == "priority":
		b.cause, b.factor = WrongTier, nil
	}
}
