package ledger

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/meter"
)

// A Source says where a model's rates came from.
type Source string

// The sources.
const (
	Contract Source = "contract"
	List     Source = "list"
	Stated   Source = "stated" // by the ledger itself
)

// A model is what has been worked out for one name in the ledger.
type model struct {
	name, family string
	// rates holds the price by the minute, since it can change with the hour.
	rates map[int64]price
	// ratio is a multiplier on the price that the model's rows have in common, if they do.
	ratio *decimal.Decimal
	// agrees says that the price explains some row, and offPrice that it fails to explain one which read no cache.
	agrees, offPrice bool
	// causeless counts the excesses that nothing explains, and fitting the rows that each mistake does.
	causeless int
	fitting   map[Cause]int
	stated    *meter.Rates // the last that was compared with the list
	summary   ModelTally
}

// A price is a model's rates with their rounding taken out, or the reason that it has none.
type price struct {
	rates *meter.Rates
	unit  *decimal.Decimal
	err   error
}

// Bounds on what is kept for models. No supplier has a tenth as many names.
const maxModels, maxPrices = 20_000, 1 << 16

func (c *checker) model(name string) (*model, error) {
	m := c.models[name]
	if m == nil {
		if len(c.models) == maxModels {
			return nil, fmt.Errorf("the ledger names over %d models: is its model column the right one?", maxModels)
		}
		name = strings.Clone(name)
		m = &model{name: name, family: meter.Lookup(name).Family, rates: map[int64]price{}, fitting: map[Cause]int{}, summary: ModelTally{Model: name}}
		c.models[name] = m
	}
	return m, nil
}

func (c *checker) price(m *model, at time.Time) price {
	at = cmp.Or(at, c.Now)
	p, ok := m.rates[at.Unix()/60]
	if ok {
		return p
	}
	if c.prices++; c.prices > maxPrices {
		for _, m := range c.models {
			clear(m.rates)
		}
		c.prices = 0
	}
	if p.rates, p.err = c.Prices.Rates(m.name, at); p.err == nil && (p.rates.Credits > 0 || p.rates.Places != nil) {
		exact := *p.rates
		if p.unit = new(unitOf(max(1, exact.Credits))); exact.Places != nil {
			*p.unit = decimal.New(1, -*exact.Places)
		}
		exact.Terms = meter.Terms{Multiplier: exact.Multiplier}
		p.rates = &exact
	}
	m.rates[at.Unix()/60] = p
	return p
}

// A bill is a row with its price, and what its own figures show.
type bill struct {
	*Row
	model  *model
	source Source
	price
	// dearest is the long tariff of a total that does not say how much of it was long.
	dearest *meter.Rates
	// beside is due for something other than Usage: fees, or a day's other tariffs.
	beside decimal.Decimal
	// parts is how many rounded amounts the charge is the sum of.
	parts int64

	// excess is the charge less the due.
	due, excess decimal.Decimal
	// allowed remembers the slack.
	allowed decimal.Decimal
	diagnosis
	// odd marks a difference that no known mistake or habit explains.
	odd bool
	// mayBeTier says that a service tier, which the row does not state, would explain the difference.
	mayBeTier bool
}

// A diagnosis is the cause of a difference. One that is not sure never accuses.
type diagnosis struct {
	cause  Cause
	factor *decimal.Decimal
	sure   bool
}

// newBill chooses a row's rates: the contract's, or else those that the row states, or else the list's.
func (c *checker) newBill(r *Row) (bill, error) {
	m, err := c.model(r.Model)
	if err != nil {
		return bill{}, err
	}
	b := bill{Row: r, model: m, source: List, price: c.price(m, r.Time), parts: max(1, r.Usage.Requests)}
	if c.Agreed {
		b.source = Contract
	}
	if r.Stated != nil && (b.rates == nil || !c.Agreed) {
		m.noteStated(b.rates, r)
		b.source, b.price = Stated, price{rates: r.Stated}
	}
	if r.Upstream != "" && m.summary.Upstream == "" && !meter.SameModel(r.Model, r.Upstream) {
		m.summary.Upstream = r.Upstream
	}
	if b.rates == nil {
		return b, nil
	}
	if r.Multiplier != nil && b.rates.Multiplier == nil {
		declared := *b.rates
		declared.Multiplier, b.rates = r.Multiplier, &declared
		m.summary.Multiplier = r.Multiplier
	}
	switch {
	case r.has(LongContext):
		b.rates = b.rates.ForPrompt(math.MaxInt64)
	case r.has(ShortContext):
		b.rates = b.rates.ForPrompt(0)
	case r.Kind != Request:
		b.rates, b.dearest = b.rates.ForPrompt(0), b.rates.ForPrompt(math.MaxInt64)
	}
	if r.Fees != nil {
		b.beside = *r.Fees
	}
	if r.Kind != Other && (r.Kind != Invoice || r.Usage.Prompt()+r.Usage.Output > 0) {
		m.summary.Prices = b.source
	}
	return b, nil
}

// noteStated records that a gateway's own rate for input or output is above the maker's.
func (m *model) noteStated(list *meter.Rates, r *Row) {
	if list == nil || r.Kind != Request || m.stated == r.Stated || m.summary.AboveList {
		return
	}
	m.stated = r.Stated
	for _, bucket := range []meter.Bucket{meter.Input, meter.Output} {
		listed, _ := list.Rate(bucket)
		stated, _ := r.Stated.Rate(bucket)
		m.summary.AboveList = m.summary.AboveList || stated.Sub(listed).GreaterThan(listed.Shift(-3)) // a ratio such as 25/3 is rounded
	}
}

func (b *bill) cost(u meter.Usage) decimal.Decimal { return b.costAt(b.rates, u) }

func (b *bill) costAt(rates *meter.Rates, u meter.Usage) decimal.Decimal {
	if b.beside.IsZero() {
		return rates.Cost(u)
	}
	return rates.Cost(u).Add(b.beside)
}

var (
	one = decimal.New(1, 0)
	// credit is the coarsest unit that is allowed without being declared.
	credit = decimal.New(2, -6)
)

// floatNoise is the relative error allowed, as a power of ten, for a supplier who adds in binary floating point.
const floatNoise = -12

// fits reports whether a cost gives the row's charge, after rounding.
func (b *bill) fits(cost decimal.Decimal) bool { return b.within(b.Charge.Sub(cost)) }

func (b *bill) within(gap decimal.Decimal) bool {
	gap = gap.Abs()
	return gap.IsZero() || b.Unit != nil && gap.LessThanOrEqual(*b.Unit) || gap.LessThanOrEqual(b.slack())
}

func (b *bill) slack() decimal.Decimal {
	if b.allowed.IsZero() {
		b.allowed = b.allowance()
	}
	return b.allowed
}

// allowance is one unit for each rounded amount. A charge that is no whole
// number of credits was not rounded to them, so it gets only its own last place.
func (b *bill) allowance() decimal.Decimal {
	unit := credit
	if n := places(*b.Charge); n > 6 || n == 6 && !multiple(*b.Charge, credit) {
		unit = decimal.New(1, -n)
	}
	if by := b.rates.Multiplier; by != nil && by.IsPositive() && multiple(*b.Charge, credit.Mul(*by)) {
		unit = decimal.Max(unit, credit.Mul(*by)) // rounded before the group ratio
	}
	for _, declared := range [...]*decimal.Decimal{b.unit, b.Unit} {
		if declared != nil {
			unit = decimal.Max(unit, *declared)
		}
	}
	if b.parts > 1 {
		unit = unit.Mul(decimal.NewFromInt(b.parts))
	}
	if b.Charge.NumDigits() < -floatNoise {
		return unit
	}
	return decimal.Max(unit, b.Charge.Shift(floatNoise))
}

// places returns the number of decimal places that an amount needs.
func places(d decimal.Decimal) int32 {
	n := -d.Exponent()
	if !small(d) {
		_, fraction, _ := strings.Cut(d.String(), ".")
		return int32(len(fraction))
	}
	for digits := d.CoefficientInt64(); n > 0 && digits%10 == 0; digits /= 10 {
		n--
	}
	return max(0, n)
}

func multiple(d, unit decimal.Decimal) bool { return d.Mod(unit).IsZero() }

// priced reports whether the price can be held against the row. A maker's list price says nothing of
// what another host charges, and no price covers a tier that it leaves out or what the row does not count.
func (b *bill) priced() bool {
	if b.has(Extras) || b.Usage.Ambiguous != "" {
		return false
	}
	if b.source == List && b.Host != "" {
		host := fold(b.Host)
		if b.model.family == "" || !strings.HasPrefix(host, b.model.family) && host != "gemini" {
			return false
		}
	}
	for _, name := range [...]string{b.Usage.ServiceTier, b.Usage.Speed, b.Usage.Region} {
		if name == "" || b.source == Stated {
			continue
		}
		if _, known := b.rates.Multipliers[name]; !known {
			return false
		}
	}
	return true
}
