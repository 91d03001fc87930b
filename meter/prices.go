package meter

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shopspring/decimal"
)

// Prices is a table of models and their dated rates. It is safe for concurrent use.
type Prices struct {
	entries       []*entry
	byName, byKey map[string]*entry
	families      map[string]Model // by the first word of a name
	// list, if set, holds the terms on which models left out have their built-in price.
	list *Rates

	feed   []provider // in place of entries
	seller *provider
}

// An entry is one model's row.
type entry struct {
	Model
	servedBy    []string // the models that the maker answers this name with
	multipliers map[string]decimal.Decimal
	periods     []period

	key, line string
	version   []int
}

// A period is a price from a date on, and perhaps only for some hours of each day.
type period struct {
	from       time.Time
	start, end time.Duration // since midnight UTC; equal for the whole day
	rates      *Rates
}

func newPeriod(from, start, end string, rates *Rates) (period, error) {
	p := period{rates: rates}
	var errs [3]error
	if from != "" {
		p.from, errs[0] = ParseTime(from)
	}
	if start != "" || end != "" {
		p.start, errs[1] = parseClock(start)
		p.end, errs[2] = parseClock(end)
	}
	return p, cmp.Or(errs[:]...)
}

func (p period) covers(at time.Time) bool {
	if at.Before(p.from) {
		return false
	}
	clock := sinceMidnight(at)
	if p.start < p.end {
		return p.start <= clock && clock < p.end
	}
	return p.start <= clock || clock < p.end
}

// ratesAt returns the rates of the last period that covers a time.
func ratesAt(periods []period, model string, at time.Time) (*Rates, error) {
	for _, p := range slices.Backward(periods) {
		if p.covers(at) && p.rates.Base != nil {
			return p.rates, nil
		}
	}
	if len(periods) == 0 {
		return nil, fmt.Errorf("no price is known for model %q", model)
	}
	return nil, fmt.Errorf("no price is known for model %q at %s", model, at.UTC().Format(time.RFC3339))
}

//go:embed models.json
var builtinTable []byte

var builtin struct {
	once   sync.Once
	prices *Prices
}

// Builtin returns the makers' list prices for the main models.
func Builtin() *Prices {
	builtin.once.Do(func() {
		var err error
		if builtin.prices, err = readTable(builtinTable, nil); err != nil {
			panic("meter: models.json: " + err.Error())
		}
	})
	return builtin.prices
}

// IsContract reports whether p is a file of agreed prices, and not the built-in list or the genai-prices feed.
func (p *Prices) IsContract() bool { return p != Builtin() && p.feed == nil }

// Rates returns a model's price at a time, which the caller must not change.
// The error says why there is none: an unknown model is never free.
func (p *Prices) Rates(model string, at time.Time) (*Rates, error) {
	e := p.entry(model)
	switch {
	case p.feed != nil:
		return p.feedRates(model, at)
	case strings.HasSuffix(model, ":free") && p.byName[strings.ToLower(model)] == nil:
		// A router's free variant does not have the model's price.
	case e != nil && len(e.periods) > 0:
		return ratesAt(e.periods, model, at)
	case p.list != nil:
		list, err := Builtin().Rates(model, at)
		if err != nil {
			return nil, err
		}
		rates := *list
		rates.Currency, rates.Terms = p.list.Currency, p.list.Terms
		return &rates, nil
	}
	return ratesAt(nil, model, at)
}
