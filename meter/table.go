package meter

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
)

// ReadPrices reads a price file.
func ReadPrices(r io.Reader) (*Prices, error) {
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	return readTable(data, Builtin())
}

// tableVersion is the version of our table format.
const tableVersion = 1

// A table is our own format for models and prices, built in or a user's.
type table struct {
	Version    int    `json:"version"`
	Updated    string `json:"updated"`
	Currency   string `json:"currency"`
	ListPrices bool   `json:"list_prices"`
	Terms
	Families map[string]Model  `json:"families"`
	Models   []json.RawMessage `json:"models"`
}

type row struct {
	Model
	Like        string                     `json:"like"` // an earlier row, whose facts and multipliers are the defaults
	Aliases     []string                   `json:"aliases"`
	ServedBy    []string                   `json:"served_by"`
	Multipliers map[string]decimal.Decimal `json:"multipliers"`
	Prices      []rowPrice                 `json:"prices"`
}

type rowPrice struct {
	From  string        `json:"from"`
	Hours string        `json:"hours"`
	Base  Tariff        `json:"base"`
	Long  []LongContext `json:"long"`
}

func decodeStrictly(data []byte, v any) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	return dec.Decode(v)
}

// readTable reads a table whose rows may build on those of base.
func readTable(data []byte, base *Prices) (*Prices, error) {
	var t table
	if err := decodeStrictly(data, &t); err != nil {
		return nil, err
	}
	if t.Version > tableVersion {
		return nil, fmt.Errorf("the file is version %d, and this program reads up to %d", t.Version, tableVersion)
	}
	p := &Prices{byName: map[string]*entry{}, byKey: map[string]*entry{}, families: t.Families, terms: t.Terms, listPrices: t.ListPrices}
	multipliers := map[*entry]map[string]decimal.Decimal{}
	for i, raw := range t.Models {
		var r row
		if err := decodeStrictly(raw, &r); err != nil {
			return nil, fmt.Errorf("model %d: %w", i+1, err)
		}
		if like := cmp.Or(p.entry(r.Like), base.entry(cmp.Or(r.Like, r.Name))); like != nil {
			r = row{Model: like.Model, Multipliers: maps.Clone(multipliers[like])}
			r.Accepts = slices.Clone(r.Accepts)
			if err := decodeStrictly(raw, &r); err != nil {
				return nil, err
			}
		} else if r.Like != "" {
			return nil, errors.New("unknown like " + r.Like)
		}
		r.Known = true
		e := &entry{Model: r.Model, ServedBy: r.ServedBy, key: nameKey(r.Name)}
		e.line, e.version = splitVersion(nameWords(r.Name))
		multipliers[e] = r.Multipliers
		for _, price := range r.Prices {
			from, _ := time.Parse(time.DateOnly, price.From)
			e.periods = append(e.periods, period{from: from, rates: &Rates{cmp.Or(t.Currency, "USD"), price.Base, price.Long, r.Multipliers, t.Terms}})
		}
		p.entries = append(p.entries, e)
		for _, name := range append(r.Aliases, r.Name) {
			p.byName[strings.ToLower(name)] = e
			if key := nameKey(name); p.byKey[key] == nil {
				p.byKey[key] = e
			}
		}
	}
	return p, nil
}
