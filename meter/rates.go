package meter

import (
	"fmt"

	"github.com/shopspring/decimal"
)

// Rates is one model's price at one time.
type Rates struct {
	Currency string `json:"currency"`
	Base     Tariff `json:"base"`
	// Long holds the tariffs for long prompts, in rising order.
	Long []LongContext `json:"long,omitempty"`
	// Multipliers scale the token prices, by the usage's ServiceTier, Speed and Region.
	Multipliers map[string]decimal.Decimal `json:"multipliers,omitempty"`
	Terms
}

// A Tariff prices tokens by the million, and searches, fetches and requests by
// the thousand. A bucket that it leaves out takes the price of a broader one:
// a cache read that of input, reasoning that of output.
type Tariff map[Bucket]decimal.Decimal

// A LongContext tariff reprices the whole request, output included, once its
// prompt is strictly above a size. What it leaves out keeps its base price.
type LongContext struct {
	Above  int64  `json:"above"`
	Tariff Tariff `json:"tariff"`
}

// Terms turn a list price into what a contract charges for one request.
type Terms struct {
	// Multiplier is a discount or a reseller's group ratio. Nil means 1.
	Multiplier *decimal.Decimal `json:"multiplier,omitempty"`
	// Credits is how many of the seller's credits make one unit of currency.
	// If it is set, a request costs a whole number of them, and at least one.
	Credits int64 `json:"credits,omitempty"`
	// Places is the number of decimal places that a cost is rounded to. Nil keeps it exact.
	Places   *int32   `json:"places,omitempty"`
	Rounding Rounding `json:"rounding,omitempty"`
}

// A Rounding says which way an amount goes to a whole credit or its last place.
type Rounding string

// The roundings. The zero value is HalfUp.
const (
	HalfUp   Rounding = "half-up"
	HalfEven Rounding = "half-even"
	Up       Rounding = "up"
	Down     Rounding = "down"
)

func (r Rounding) round(d decimal.Decimal, places int32) decimal.Decimal {
	switch r {
	case HalfEven:
		return d.RoundBank(places)
	case Up:
		return d.RoundUp(places)
	case Down:
		return d.RoundDown(places)
	default:
		return d.Round(places)
	}
}

// A Charge is a cost with its working.
type Charge struct {
	// Cost is the sum of the lines, rounded if the terms say so.
	Cost     decimal.Decimal `json:"cost"`
	Currency string          `json:"currency"`
	Credits  int64           `json:"credits,omitempty"`
	Lines    []Line          `json:"lines,omitempty"`
	// LongContext is the threshold of the tariff used, or 0 for the base.
	LongContext int64 `json:"long_context,omitempty"`
	// Notes name what the rates had no price for.
	Notes []string `json:"notes,omitempty"`
}

// A Line is the exact charge for one bucket.
type Line struct {
	Bucket Bucket          `json:"bucket"`
	Count  int64           `json:"count"`
	Rate   decimal.Decimal `json:"rate"` // after every multiplier
	Amount decimal.Decimal `json:"amount"`
}

// Cost returns what u costs, in r.Currency.
func (r *Rates) Cost(u Usage) decimal.Decimal { return r.charge(u, false).Cost }

// Itemise returns what u costs, bucket by bucket. For a sum over several
// requests the mean prompt chooses the tariff; [Rates.ForPrompt] overrides that.
func (r *Rates) Itemise(u Usage) Charge { return r.charge(u, true) }

// ForPrompt returns r fixed at the tariff for a prompt of that many tokens.
func (r *Rates) ForPrompt(tokens int64) *Rates {
	fixed := *r
	fixed.Long = nil
	if long := r.long(tokens); long.Tariff != nil {
		fixed.Long = []LongContext{{Tariff: long.Tariff}}
	}
	return &fixed
}

// Rate returns a bucket's base price before any multiplier, or false if it has none.
func (r *Rates) Rate(b Bucket) (decimal.Decimal, bool) { return r.rate(b, r.long(0).Tariff) }

func (r *Rates) long(prompt int64) (long LongContext) {
	for _, l := range r.Long {
		if prompt > l.Above || l.Above == 0 {
			long = l
		}
	}
	return long
}

func (r *Rates) rate(b Bucket, long Tariff) (decimal.Decimal, bool) {
	broader, _ := b.broader()
	for _, b := range [...]Bucket{b, broader[0], broader[1], broader[2]} {
		if rate, ok := long[b]; ok {
			return rate, true
		}
		if rate, ok := r.Base[b]; ok {
			return rate, true
		}
	}
	return decimal.Zero, false
}

func (r *Rates) charge(u Usage, itemise bool) Charge {
	long := r.long(u.Prompt() / max(1, u.Requests))
	c := Charge{Currency: r.Currency, LongContext: long.Above}
	var service []decimal.Decimal
	for _, name := range [...]string{u.ServiceTier, u.Speed, u.Region} {
		if by, ok := r.Multipliers[name]; ok {
			service = append(service, by)
		} else if name != "" && itemise {
			c.Notes = append(c.Notes, fmt.Sprintf("no rate is known for %q service, so the standard one was used", name))
		}
	}
	for bucket, count := range u.Buckets() {
		rate, ok := r.rate(bucket, long.Tariff)
		if !ok {
			if itemise && bucket != Requests && bucket != WebFetches {
				c.Notes = append(c.Notes, fmt.Sprintf("no rate is known for %s, so the cost leaves out %d", bucket, count))
			}
			continue
		}
		if bucket.places() == Input.places() {
			for _, by := range service {
				rate = rate.Mul(by)
			}
		}
		if r.Multiplier != nil {
			rate = rate.Mul(*r.Multiplier)
		}
		amount := rate.Mul(decimal.New(count, -bucket.places()))
		if c.Cost.IsZero() {
			c.Cost = amount // saves rescaling a zero
		} else {
			c.Cost = c.Cost.Add(amount)
		}
		if itemise {
			c.Lines = append(c.Lines, Line{bucket, count, rate, amount})
		}
	}
	c.Cost, c.Credits = r.round(c.Cost)
	return c
}

// creditPlaces bounds a cost in credits whose value is a recurring decimal.
const creditPlaces = 24

func (t Terms) round(exact decimal.Decimal) (cost decimal.Decimal, credits int64) {
	cost = exact
	if t.Credits > 0 && exact.IsPositive() {
		per := decimal.NewFromInt(t.Credits)
		whole := decimal.Max(decimal.NewFromInt(1), t.Rounding.round(exact.Mul(per), 0))
		cost, credits = whole.DivRound(per, creditPlaces), whole.IntPart()
	}
	if t.Places != nil {
		cost = t.Rounding.round(cost, *t.Places)
	}
	return cost, credits
}
