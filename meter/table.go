package meter

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"
)

const tableVersion = 1

// A table is our own format for models and prices: the built-in one, or a contract.
type table struct {
	Version    json.Number `json:"version"`
	Updated    string      `json:"updated"`
	Currency   string      `json:"currency"`
	ListPrices bool        `json:"list_prices"`
	Terms
	Families map[string]Model  `json:"families"`
	Models   []json.RawMessage `json:"models"`
}

// A row is one model. It may hold one price itself, or a list of them.
type row struct {
	Model
	Like        string                     `json:"like"` // the model whose facts and multipliers are the defaults
	Aliases     []string                   `json:"aliases"`
	ServedBy    []string                   `json:"served_by"`
	Multipliers map[string]decimal.Decimal `json:"multipliers"`
	Prices      []json.RawMessage          `json:"prices"`
	price
}

// A price is what stands beside the buckets of a tariff.
type price struct {
	From  string            `json:"from"`
	Start string            `json:"start"`
	End   string            `json:"end"`
	Long  []json.RawMessage `json:"long"`
}

// decodeObject reads an object strictly into v. Members named for a bucket are
// returned as a tariff instead.
func decodeObject(object []byte, v any) (Tariff, error) {
	doc := gjson.ParseBytes(object)
	if !doc.IsObject() {
		return nil, fmt.Errorf("%.40s is not a set of named fields", object)
	}
	tariff, seen, rest := Tariff{}, map[string]bool{}, []byte("{")
	for key, value := range doc.ForEach {
		name := strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key.Str)), "-", "_"), " ", "_")
		if seen[name] {
			return nil, fmt.Errorf("%q is given twice", name)
		}
		seen[name] = true
		_, isBucket := Bucket(name).broader()
		if name == "note" || isBucket && value.Type == gjson.Null {
			continue
		}
		if isBucket || slices.Contains([]string{"multiplier", "credits", "places", "above", "density"}, name) {
			amount, err := parseAmount([]byte(value.Raw))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			if value.Raw = amount.String(); isBucket {
				tariff[Bucket(name)] = amount
				continue
			}
		}
		quoted, _ := json.Marshal(name)
		rest = fmt.Appendf(rest, "%s:%s,", quoted, value.Raw)
	}
	dec := json.NewDecoder(bytes.NewReader(append(bytes.TrimSuffix(rest, []byte(",")), '}')))
	dec.DisallowUnknownFields()
	return tariff, plainly(dec.Decode(v))
}

// plainly rewords a decoding error for someone who wrote the file by hand.
func plainly(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		due := map[reflect.Kind]string{reflect.Slice: "a list", reflect.String: "text", reflect.Bool: "true or false", reflect.Int64: "a whole number", reflect.Int32: "a whole number"}
		return fmt.Errorf("%s must be %s", wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:], cmp.Or(due[wrong.Type.Kind()], "a set of named fields"))
	} else if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// readTable reads a table whose rows may build on those of base.
func readTable(data []byte, base *Prices) (*Prices, error) {
	if v := gjson.GetBytes(data, "version").Float(); v > tableVersion {
		return nil, fmt.Errorf("the file is version %g, and this program reads up to %d", v, tableVersion)
	}
	var t table
	stray, err := decodeObject(data, &t)
	if err = cmp.Or(err, t.check()); err != nil {
		return nil, err
	}
	t.Currency = strings.ToUpper(cmp.Or(strings.TrimSpace(t.Currency), "USD"))
	switch {
	case strings.Trim(t.Currency, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != "":
		return nil, fmt.Errorf("currency is %.40q: use a code such as USD or CNY", t.Currency)
	case len(stray) > 0 || len(t.Models) == 0 && !t.ListPrices:
		return nil, errors.New("prices belong in a list under models, each with its model's name")
	case t.ListPrices && t.Currency != "USD" && t.Multiplier == nil:
		return nil, fmt.Errorf("list prices are in USD: give a multiplier that turns them into %s", t.Currency)
	}
	p := &Prices{byName: map[string]*entry{}, byKey: map[string]*entry{}, families: t.Families}
	if t.ListPrices {
		p.list = &Rates{Currency: t.Currency, Terms: t.Terms}
	}
	for i, raw := range t.Models {
		if err := p.addRow(raw, &t, base); err != nil {
			return nil, fmt.Errorf("model %d (%.60q): %w", i+1, gjson.GetBytes(raw, "name").Str, err)
		}
	}
	return p, nil
}

func (t *Terms) check() error {
	t.Rounding = Rounding(strings.NewReplacer("_", "-", " ", "-").Replace(strings.ToLower(strings.TrimSpace(string(t.Rounding)))))
	switch {
	case !slices.Contains([]Rounding{"", HalfUp, HalfEven, Up, Down}, t.Rounding):
		return fmt.Errorf("rounding is %.40q: use half-up, half-even, up or down", t.Rounding)
	case t.Rounding != "" && t.Places == nil && t.Credits == 0:
		return errors.New("rounding needs places or credits to round to")
	case t.Places != nil && *t.Places > maxDigits:
		return fmt.Errorf("places must be at most %d", maxDigits)
	}
	return nil
}

func (p *Prices) addRow(raw []byte, t *table, base *Prices) error {
	var r row
	tariff, err := decodeObject(raw, &r)
	if err != nil {
		return err
	}
	like := base.entry(r.Name)
	if r.Like != "" {
		if like = cmp.Or(p.entry(r.Like), base.entry(r.Like)); like == nil {
			return fmt.Errorf("it is like %q, which is neither built in nor listed before it", r.Like)
		}
	}
	if like != nil {
		r = row{Model: like.Model, Multipliers: maps.Clone(like.multipliers)}
		r.Name, r.Accepts = "", slices.Clone(r.Accepts)
		_, _ = decodeObject(raw, &r) // it decoded a moment ago
	}
	// A price alone says nothing of what a model is.
	r.Name, r.Known = strings.TrimSpace(r.Name), like != nil || r.Family != "" || r.Tier != "" || r.Tokenizer != "" || r.Density != 0
	r.Tier = Tier(strings.ToLower(string(r.Tier)))
	if err := r.check(); err != nil {
		return err
	}
	e := &entry{Model: r.Model, servedBy: r.ServedBy, multipliers: r.Multipliers, key: nameKey(r.Name)}
	e.line, e.version = splitVersion(nameWords(r.Name))
	rates := Rates{Currency: t.Currency, Multipliers: r.Multipliers, Terms: t.Terms}
	if len(tariff) > 0 || len(r.Long) > 0 {
		err = e.addPeriod(r.price, tariff, rates)
	}
	for _, raw := range r.Prices {
		var pr price
		if tariff, bad := decodeObject(raw, &pr); err == nil {
			err = cmp.Or(bad, e.addPeriod(pr, tariff, rates))
		}
	}
	p.entries = append(p.entries, e)
	for _, name := range append(r.Aliases, r.Name) {
		name = strings.ToLower(strings.TrimSpace(name))
		if other := p.byName[name]; other != nil && other != e {
			return fmt.Errorf("%q is listed twice: put its prices in one list, each with its from", name)
		}
		p.byName[name] = e
		if key := nameKey(name); p.byKey[key] == nil {
			p.byKey[key] = e
		}
	}
	return err
}

func (r *row) check() error {
	switch {
	case r.Name == "":
		return errors.New("it has no name")
	case !slices.Contains([]Tier{"", Small, Mid, Large}, r.Tier):
		return fmt.Errorf("tier is %.40q: use small, mid or large", r.Tier)
	case !slices.Contains([]string{"", "o200k_base", "cl100k_base", "claude", "claude-4.7", "gemini"}, r.Tokenizer):
		return fmt.Errorf("tokenizer is %.40q: use o200k_base, cl100k_base, claude, claude-4.7 or gemini", r.Tokenizer)
	}
	for name, by := range maps.Clone(r.Multipliers) {
		if err := checkAmount(by); err != nil {
			return fmt.Errorf("multiplier %q: %w", name, err)
		}
		if lower := strings.ToLower(name); lower != name {
			r.Multipliers[lower] = by
			delete(r.Multipliers, name)
		}
	}
	return nil
}

func (e *entry) addPeriod(pr price, tariff Tariff, rates Rates) (err error) {
	for _, b := range []Bucket{Input, Output} {
		if _, ok := tariff[b]; !ok {
			return fmt.Errorf("a price has no %s rate: write 0 if that is free", b)
		}
	}
	rates.Base = tariff
	for _, raw := range pr.Long {
		var long struct {
			Above int64 `json:"above"`
		}
		tariff, err := decodeObject(raw, &long)
		if err != nil || long.Above <= 0 {
			return fmt.Errorf("long: %w", cmp.Or(err, errors.New("each tariff needs the size that it applies above")))
		}
		rates.Long = append(rates.Long, LongContext{long.Above, tariff})
	}
	slices.SortFunc(rates.Long, func(a, b LongContext) int { return cmp.Compare(a.Above, b.Above) })
	added, err := newPeriod(pr.From, pr.Start, pr.End, &rates)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(e.periods, func(p period) bool { return p.from.Equal(added.from) && p.start == added.start && p.end == added.end }) {
		return errors.New("two prices are for the same time: give each its from")
	}
	// The last that covers a time wins, so of one date the price for some hours goes last.
	e.periods = append(e.periods, added)
	slices.SortStableFunc(e.periods, func(a, b period) int {
		return cmp.Or(a.from.Compare(b.from), cmp.Compare((a.end-a.start).Abs(), (b.end-b.start).Abs()))
	})
	return nil
}
