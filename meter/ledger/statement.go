package ledger

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/meter"
)

// A statement joins a vendor's two exports, of usage and of cost, by day and model.
type statement struct {
	days map[periodKey]*dayAccount
	// periods holds the ledger's totals, to compare with the buyer's records.
	periods map[periodKey]*period
	// names gives one spelling to each model, since the two exports spell them differently.
	names    map[string]string
	distinct []string
	// gaps says that a row could not be read, so any day may lack some of its usage.
	gaps bool
}

type periodKey struct {
	model string
	start int64
}

type dayAccount struct {
	first bill
	// usage comes from the usage export, and quantities from the cost export's own lines.
	usage, quantities []bill
	invoice           *bill
}

func (s *statement) name(model string) string {
	name, ok := s.names[model]
	if !ok {
		if s.names == nil {
			s.names = map[string]string{}
		}
		i := slices.IndexFunc(s.distinct, func(other string) bool { return meter.SameModel(model, other) && meter.SameModel(other, model) })
		if name = model; i >= 0 {
			name = s.distinct[i]
		} else if len(s.distinct) < sample {
			s.distinct = append(s.distinct, model)
		}
		s.names[model] = name
	}
	return name
}

func (s *statement) account(b *bill, model string) *dayAccount {
	year, month, date := b.Time.Date()
	key := periodKey{s.name(model), time.Date(year, month, date, 0, 0, 0, 0, b.Time.Location()).Unix()}
	if b.Span >= day {
		key.start = b.Time.Unix() // the supplier's own midnight, in whatever zone it is written
	}
	if s.days == nil {
		s.days = map[periodKey]*dayAccount{}
	}
	if s.days[key] == nil {
		row := Row{File: b.File, Line: b.Line, Time: time.Unix(key.start, 0).In(b.Time.Location()), Model: model}
		s.days[key] = &dayAccount{first: bill{Row: &row}}
	}
	return s.days[key]
}

func (s *statement) add(b *bill) {
	a := s.account(b, b.model.name)
	if b.Kind == Total {
		s.addPeriod(b)
		if b.Usage.WebSearches > 0 {
			found := s.account(b, searches)
			found.usage = merge(found.usage, b, meter.Usage{WebSearches: b.Usage.WebSearches})
		}
		u := b.Usage
		u.WebSearches = 0
		a.usage = merge(a.usage, b, u)
		return
	}
	if b.Usage.Prompt()+b.Usage.Output > 0 {
		a.quantities = merge(a.quantities, b, b.Usage)
	}
	if b.Charge == nil {
		return
	}
	if a.invoice == nil {
		a.invoice = &bill{Row: &Row{File: b.File, Line: b.Line, Charge: new(decimal.Zero), Currency: b.Currency, Unit: b.Unit}}
	}
	*a.invoice.Charge = a.invoice.Charge.Add(*b.Charge)
	a.invoice.parts++
	a.invoice.Shows |= b.Shows & Extras
}

// merge adds usage to the part that has the same rates, or starts one.
func merge(parts []bill, b *bill, u meter.Usage) []bill {
	i := slices.IndexFunc(parts, func(p bill) bool {
		return p.Usage.ServiceTier == u.ServiceTier && p.Usage.Speed == u.Speed && p.Usage.Region == u.Region && reflect.DeepEqual(p.rates, b.rates)
	})
	if i < 0 {
		part := *b
		part.Row = new(*b.Row)
		part.Usage = u
		return append(parts, part)
	}
	sum := &parts[i].Usage
	for to, n := range map[*int64]int64{
		&sum.Input: u.Input, &sum.CacheRead: u.CacheRead, &sum.CacheWrite: u.CacheWrite, &sum.CacheWrite1h: u.CacheWrite1h,
		&sum.Output: u.Output, &sum.Reasoning: u.Reasoning, &sum.WebSearches: u.WebSearches, &sum.Requests: u.Requests,
		&sum.InputModes.Audio: u.InputModes.Audio, &sum.InputModes.Image: u.InputModes.Image,
		&sum.CacheModes.Audio: u.CacheModes.Audio, &sum.OutputModes.Audio: u.OutputModes.Audio,
	} {
		*to += n
	}
	parts[i].Shows |= b.Shows & Extras
	return parts
}

// bill returns the day as one bill: its dearest part, with the others beside it.
func (a *dayAccount) bill() bill {
	parts := a.usage
	if len(parts) == 0 {
		parts = a.quantities
	}
	b := bill{Row: &Row{}}
	var costs []decimal.Decimal
	for _, part := range parts {
		if part.rates == nil {
			b, costs = part, nil
			break
		}
		if costs = append(costs, part.cost(part.Usage)); decimal.Max(costs[0], costs...).Equal(costs[len(costs)-1]) {
			b = part
		}
	}
	if len(costs) > 1 {
		b.beside = decimal.Sum(costs[0], costs[1:]...).Sub(decimal.Max(costs[0], costs...))
	}
	b.Kind, b.File, b.Time, b.Model = Invoice, nil, a.first.Time, a.first.Model
	if invoice := a.invoice; invoice != nil {
		b.Charge, b.Currency, b.Unit, b.parts = invoice.Charge, invoice.Currency, invoice.Unit, invoice.parts
		b.Shows |= invoice.Shows
	}
	return b
}

func (c *checker) checkStatement() (err error) {
	days := sortedBy(c.statement.days, func(a, b *dayAccount) int {
		return cmp.Or(a.first.Time.Compare(b.first.Time), cmp.Compare(a.first.Model, b.first.Model))
	})
	bills := make([]bill, len(days))
	for i, a := range days {
		if bills[i] = a.bill(); bills[i].model == nil || a.first.Model == searches {
			if bills[i].model, err = c.model(a.first.Model); err != nil {
				return err
			}
		}
	}
	c.diagnose(bills)
	for i, a := range days {
		b, from := &bills[i], cmp.Or(a.invoice, &a.first)
		// The two exports may be filtered differently, so a lone day proves only an exact mistake.
		b.sure = b.sure && (b.cause != WrongRate || b.model.ratio != nil || b.Charge.Equal(b.due.Mul(*b.factor))) && b.cause != ImageTwice
		b.sure = b.sure && (!c.statement.gaps || b.cause == WrongRate && b.model.ratio != nil)
		e := new(b.entry())
		if e.Line, e.Row = from.Line, nil; from.File != nil {
			e.File = from.File.Name
		}
		if b.rates == nil && b.err == nil && (b.Charge == nil || !b.Charge.IsZero()) {
			e.Standing, e.Cause, e.Billed = Unchecked, NoUsage, nil
		} else {
			b.judge(e)
		}
		if err := c.emit(e); err != nil {
			return err
		}
	}
	return nil
}
