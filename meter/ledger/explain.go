package ledger

import (
	"math/big"
	"slices"

	"github.com/shopspring/decimal"
)

// explain sets a bill's due, and the cause of its difference if that is a known
// mistake or a habit of this ledger. It reports whether nothing is left to explain.
func (c *checker) explain(b *bill) bool {
	if b.rates == nil {
		return true
	}
	if b.due, b.diagnosis = b.cost(b.Usage), (diagnosis{}); b.has(Free) {
		b.due = decimal.Zero
	}
	if b.Charge == nil {
		return true
	}
	if b.excess = b.Charge.Sub(b.due); b.excess.IsZero() {
		return true
	}
	if b.within(b.excess) || b.roundedTo(c.nearest) {
		b.cause = Rounding
		return true
	}
	if b.Charge.IsZero() {
		b.cause = NotCharged
		return true
	}
	if ratio := b.model.ratio; ratio != nil && b.scaledBy(*ratio) {
		b.diagnosis = diagnosis{WrongRate, ratio, true}
		return true
	}
	if b.roundedTo(c.ceiling) && b.excess.IsPositive() {
		b.diagnosis = diagnosis{RoundedUp, c.ceiling, true}
		return true
	}
	for cost := range b.readings {
		if b.fits(cost) {
			b.due, b.excess, b.cause = cost, b.Charge.Sub(cost), Rounding
			return true
		}
	}
	if b.wroteCache() {
		b.due, b.excess = *b.Charge, decimal.Zero
		return true
	}
	if unit := b.lastPlace(); b.roundedTo(&unit) && !b.raised(unit) {
		return false // a small mistake can fit by chance what is only rounded for display
	}
	for cause, cost := range b.mistakes() {
		if b.fits(cost) || b.model.ratio != nil && b.fits(cost.Mul(*b.model.ratio)) {
			// xAI's output leaves out reasoning, which a ledger need not show.
			innocent := cause == CacheTwice && b.has(MayOmitCache) || cause == ReasoningTwice && (b.model.family == "xai" || b.has(MayOmitReasoning))
			b.cause, b.sure = cause, !innocent
			return true
		}
	}
	return false
}

// scaledBy reports whether the charge is the due times a ratio, rounded to credits after that or before.
func (b *bill) scaledBy(ratio decimal.Decimal) bool {
	gap := b.Charge.Sub(b.due.Mul(ratio))
	if b.within(gap) {
		return true
	}
	unit := credit.Mul(ratio)
	return gap.Abs().LessThan(unit) && multiple(*b.Charge, unit)
}

// roundedTo reports whether the charge is one of the two multiples of a unit that are next to the due.
func (b *bill) roundedTo(unit *decimal.Decimal) bool {
	return unit != nil && b.excess.Abs().LessThan(*unit) && multiple(*b.Charge, *unit)
}

// raised reports whether the charge is above what rounding to the nearest unit gives.
func (b *bill) raised(unit decimal.Decimal) bool {
	return b.excess.Add(b.excess).GreaterThan(unit)
}

func (b *bill) lastPlace() decimal.Decimal { return decimal.New(1, -max(2, places(*b.Charge))) }

// cent is the coarsest unit that an export is taken to round to for display.
var cent = decimal.New(1, -2)

// explainAlone gives a cause to a bill that no habit explains.
func (b *bill) explainAlone() {
	// Twice the price is the usual rate for priority, and stands in where the price has none.
	if priority, ok := b.rates.Multipliers["priority"]; b.isLong() && (b.fits(b.due.Add(b.due)) || ok && b.fits(b.due.Mul(priority))) {
		b.diagnosis = diagnosis{cause: LongPriority, sure: true}
		return
	}
	unit := b.lastPlace()
	switch ratio := b.ratio(); {
	case b.roundedTo(&unit) && !b.raised(unit):
		b.cause = Rounding
	case b.roundedTo(&unit) && (ratio == nil || places(*ratio) > 2 || ratio.GreaterThan(decimal.NewFromInt(2))):
		b.diagnosis = diagnosis{RoundedUp, &unit, true}
	case b.searched():
		b.cause = NotItemised
	case ratio != nil && places(*ratio) <= 2:
		b.diagnosis = diagnosis{WrongRate, ratio, true}
	case b.Usage.CacheWrite == 0 && b.has(ShowsWrites) && b.overlaps():
		b.diagnosis = diagnosis{cause: ImageTwice, sure: true}
	case b.hides() || b.has(Extras):
		b.cause = NotItemised
	case b.overlaps():
		b.diagnosis = diagnosis{cause: ImageTwice, sure: true}
	case ratio != nil:
		b.diagnosis = diagnosis{WrongRate, ratio, true}
	default:
		b.explainByNothing()
	}
}

// explainByNothing is for a difference that no mistake accounts for.
func (b *bill) explainByNothing() {
	if b.hides() || b.mayHide() || b.searched() {
		b.diagnosis = diagnosis{cause: NotItemised}
		return
	}
	// A list price may be out of date, and a day's two exports may cover different keys.
	b.diagnosis = diagnosis{cause: OffPrice, sure: b.source == Contract && b.Kind != Invoice}
}

// ratio returns a short multiplier that turns the due into the charge, unless chance could easily supply one.
func (b *bill) ratio() *decimal.Decimal {
	if !b.due.IsPositive() {
		return nil
	}
	const most = 6
	if ratio := b.Charge.DivRound(b.due, most); b.Charge.Sub(b.due.Mul(ratio)).Abs().LessThanOrEqual(b.Charge.Shift(floatNoise)) {
		return &ratio
	}
	// A ratio with n places fits by chance 2·slack·10ⁿ/due of the time, which is held to 2%.
	ratio := b.nearRatio()
	if ratio == nil || b.slack().Shift(places(*ratio)+2).GreaterThan(b.due) {
		return nil
	}
	return ratio
}

// nearRatio returns the shortest multiplier that gives the charge after rounding.
func (b *bill) nearRatio() *decimal.Decimal {
	if !b.due.IsPositive() {
		return nil
	}
	exact := b.Charge.DivRound(b.due, 8)
	for n := range int32(7) {
		if ratio := exact.Round(n); b.scaledBy(ratio) {
			return &ratio
		}
	}
	return nil
}

// sample bounds the bills that a habit is learnt from.
const sample = 256

// learn finds what bills with no explanation have in common: a multiplier for each model, or a unit
// of rounding. It reports whether it found anything.
func (c *checker) learn(odd []*bill) bool {
	byModel := map[*model][]*bill{}
	for _, b := range odd {
		if len(byModel[b.model]) < sample {
			byModel[b.model] = append(byModel[b.model], b)
		}
	}
	unit, rounded := commonUnit(odd[:min(len(odd), sample)])
	byRatio := false
	for m, bills := range byModel {
		ratio, n := commonRatio(bills)
		// Equal rows fit both. Then a power of ten is the likelier cause, and any other unit the less likely.
		if tie := count(bills, func(b *bill) bool { return b.roundedTo(unit) }); ratio != nil && (n > tie || n == tie && !isPowerOfTen(*unit)) {
			m.ratio, byRatio = ratio, true
		} else if tie == 0 {
			m.offPrice = m.offPrice || slices.ContainsFunc(bills, func(b *bill) bool { return b.Usage.CacheRead == 0 })
		}
	}
	switch {
	case unit == nil || byRatio && len(byModel) == 1:
	case slices.ContainsFunc(rounded, func(b *bill) bool { return b.raised(*unit) }) && !slices.ContainsFunc(rounded, func(b *bill) bool { return b.excess.IsNegative() }):
		c.ceiling = unit
	case isPowerOfTen(*unit) && unit.LessThanOrEqual(cent):
		c.nearest = unit
	}
	return byRatio || unit != nil
}

// habit is the fewest rows that show a habit. They must also be most of the rows in question.
const habit = 3

// commonRatio tries the largest bills' ratios, which are the most exact. One that only long prompts have is no habit.
func commonRatio(bills []*bill) (best *decimal.Decimal, most int) {
	slices.SortStableFunc(bills, func(a, b *bill) int { return b.due.Cmp(a.due) })
	most = max(habit-1, len(bills)/2)
	for _, b := range bills[:min(len(bills), 8)] {
		ratio := b.ratio()
		if ratio == nil {
			ratio = b.nearRatio()
		}
		if ratio == nil {
			continue
		}
		fit := slices.DeleteFunc(slices.Clone(bills), func(b *bill) bool { return !b.scaledBy(*ratio) })
		if len(fit) > most && various(fit) && count(fit, (*bill).isLong) < len(fit) {
			best, most = ratio, len(fit)
		}
	}
	return best, most
}

// commonUnit tries the powers of ten and the charges' greatest common divisor.
func commonUnit(bills []*bill) (best *decimal.Decimal, rounded []*bill) {
	const finest = 6
	divisor := new(big.Int)
	for _, b := range bills {
		if places(*b.Charge) <= finest {
			divisor.GCD(nil, nil, divisor, b.Charge.Shift(finest).BigInt())
		}
	}
	for _, unit := range []decimal.Decimal{decimal.New(1, -5), decimal.New(1, -4), decimal.New(1, -3), cent, decimal.NewFromBigInt(divisor, -finest)} {
		fit := slices.DeleteFunc(slices.Clone(bills), func(b *bill) bool { return !b.roundedTo(&unit) })
		if len(fit) > max(len(rounded), habit-1, len(bills)/2) && (isPowerOfTen(unit) || various(fit)) {
			best, rounded = &unit, fit
		}
	}
	return best, rounded
}

func isPowerOfTen(d decimal.Decimal) bool { return d.Equal(decimal.New(1, -places(d))) }

func count(bills []*bill, is func(*bill) bool) (n int) {
	for _, b := range bills {
		if is(b) {
			n++
		}
	}
	return n
}
