package meter

import (
	_ "embed"
	"fmt"
	"strings"
	"sync"
	"time"
)

// Prices is a table of models and their dated rates. It is safe for concurrent use.
type Prices struct {
	entries       []*entry
	byName, byKey map[string]*entry
	families      map[string]Model // by the first word of a name
	terms         Terms
	listPrices    bool // models left out have their built-in price, under terms
}

// An entry is one model's row.
type entry struct {
	Model
	// ServedBy names the models that the maker answers this name with.
	ServedBy []string
	periods  []period

	key, line string
	version   []int
}

// A period is a price from a date on, and perhaps only for some hours of each day.
type period struct {
	from       time.Time
	start, end time.Duration // since midnight UTC; equal for the whole day
	rates      *Rates
}

func (p period) covers(at time.Time) bool {
	if at.Before(p.from) {
		return false
	}
	clock := at.Sub(at.Truncate(24 * time.Hour))
	if p.start < p.end {
		return p.start <= clock && clock < p.end
	}
	return p.start <= clock || clock < p.end
}

// ratesAt returns the rates of the last period that covers a time.
func ratesAt(periods []period, model string, at time.Time) (*Rates, error) {
	for i := len(periods) - 1; i >= 0; i-- {
		if periods[i].covers(at) {
			return periods[i].rates, nil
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

// Rates returns a model's price at a time, which the caller must not change.
// The error says why there is none: an unknown model is never free.
func (p *Prices) Rates(model string, at time.Time) (*Rates, error) {
	e := p.entry(model)
	if strings.HasSuffix(model, ":free") && p.byName[strings.ToLower(model)] == nil {
		e = nil // a router's free variant does not have the model's price
	}
	switch {
	case e != nil && len(e.periods) > 0:
		return ratesAt(e.periods, model, at)
	case p.listPrices:
		list, err := Builtin().Rates(model, at)
		if err != nil {
			return nil, err
		}
		rates := *list
		rates.Terms = p.terms
		return &rates, nil
	}
	return ratesAt(nil, model, at)
}
