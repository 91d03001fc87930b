package ledger

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/meter"
)

// Prices gives a model's rates at a time, as [meter.Prices] does.
type Prices interface {
	Rates(model string, at time.Time) (*meter.Rates, error)
}

// Options says what a ledger is checked against. The zero value is the built-in list prices.
type Options struct {
	Prices Prices
	// Agreed says that the prices are a contract with this supplier. They then come
	// before rates that the ledger states, and any excess over them is an overcharge.
	Agreed bool
	// Now is when a row with no time is priced. The default is the present.
	Now time.Time

	// Records are the buyer's own. They are held in memory.
	Records Rows
	// OnlyRecorded passes over rows that match no record, for records of a small part of the traffic.
	OnlyRecorded bool

	// Each is given every entry, in the ledger's order. Entries for whole days
	// and for records with no row come last. The entry and its amounts are valid
	// only during the call; see [Entry.Clone]. An error ends the reconciliation.
	Each func(*Entry) error
}

// A checker is one reconciliation.
type checker struct {
	Options
	models map[string]*model
	prices int // held by the models

	// The ledger's habits of rounding: to the nearest or the lower unit, and always up.
	nearest, ceiling *decimal.Decimal
	// causeless says that a difference has had no cause. markup is the last multiplier that was no tier's.
	causeless bool
	markup    *decimal.Decimal

	records   *records
	seen      seen
	statement statement
	tally     tally
}

// chunkRows is how many rows are priced together, and so can show a habit.
const chunkRows = 4096

// Reconcile checks each row of a ledger. It keeps some 30 bytes for each
// request, to find duplicates, and nothing else that grows with the ledger.
func Reconcile(ctx context.Context, rows Rows, o Options) (*Summary, error) {
	if o.Prices == nil {
		o.Prices = meter.Builtin()
	}
	o.Now = cmp.Or(o.Now, time.Now())
	c := &checker{Options: o, models: map[string]*model{}}
	if o.Records != nil {
		if err := c.readRecords(ctx); err != nil {
			return nil, err
		}
	}
	chunk := make([]bill, 0, chunkRows)
	for r, err := range rows {
		var b bill
		if err == nil {
			b, err = c.newBill(r)
		}
		if chunk = append(chunk, b); err == nil && len(chunk) == chunkRows {
			chunk, err = chunk[:0], cmp.Or(ctx.Err(), c.check(chunk))
		}
		if err != nil {
			return nil, err
		}
	}
	if err := errors.Join(ctx.Err(), c.check(chunk)); err != nil {
		return nil, err
	}
	for _, step := range []func() error{c.checkStatement, c.checkPeriods, c.listUnmatched} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return c.summary(), nil
}

// diagnose explains the bills. What it learns from those that are left can change the others' causes too.
func (c *checker) diagnose(bills []bill) {
	explain := func(b *bill) { b.odd = b.isCharge() && !c.explain(b) }
	onEveryCore(bills, explain)
	var odd []*bill
	for i := range bills {
		if bills[i].odd {
			odd = append(odd, &bills[i])
		}
	}
	defer c.discountChance(bills)
	if len(odd) == 0 {
		return
	}
	learnt := c.learn(odd)
	onEveryCore(bills, func(b *bill) {
		if learnt && (b.odd || b.cause != "" && b.cause != Rounding) {
			explain(b)
		}
		if b.odd {
			b.explainAlone()
		}
	})
}

func onEveryCore(bills []bill, work func(*bill)) {
	var group sync.WaitGroup
	for some := range slices.Chunk(bills, max(sample, len(bills)/runtime.GOMAXPROCS(0)+1)) {
		group.Go(func() {
			for i := range some {
				work(&some[i])
			}
		})
	}
	group.Wait()
}

// isCharge reports whether the bill is checked by itself, and not as part of a day's statement.
func (b *bill) isCharge() bool {
	return b.Kind == Request || b.Kind == Total && b.Charge != nil || b.Kind == Invoice && b.File == nil
}

func (c *checker) check(bills []bill) error {
	c.diagnose(bills)
	c.seen.survey(bills)
	c.records.survey(bills)
	e := new(Entry)
	for i := range bills {
		b := &bills[i]
		*e = b.entry()
		c.tally.count(b.Row)
		switch {
		case b.Kind == Unread:
			e.Standing, e.Reason, c.statement.gaps = Unreadable, b.Problem, true
		case b.Kind == Other:
			e.Standing = Skipped
		case b.Kind == Refund:
			e.Standing, e.Cause = Skipped, Refunded
		case b.Kind == Request:
			c.checkRequest(b, e)
		case b.isCharge():
			c.statement.addPeriod(b)
			b.judge(e)
		default:
			c.statement.add(b)
			continue
		}
		if c.OnlyRecorded && e.Recorded == nil && e.Standing != Unreadable {
			continue
		}
		if err := c.emit(e); err != nil {
			return err
		}
	}
	return nil
}

func (b *bill) entry() Entry {
	e := Entry{Line: b.Line, ID: b.ID, Time: b.Time, Model: b.model.name, Charged: b.Charge, Currency: b.Currency, Row: b.Row}
	if b.File != nil {
		e.File = b.File.Name
	}
	if b.Kind != Unread && b.Kind != Other {
		e.Billed = &b.Usage
	}
	if b.rates != nil {
		e.Currency = cmp.Or(b.Currency, b.rates.Currency)
	}
	return e
}

// judge gives an entry the standing that the row's own figures earn.
func (b *bill) judge(e *Entry) {
	switch {
	case b.Charge != nil && b.Charge.IsZero() && (b.rates == nil || b.has(Failed|Cut|Free)):
		e.Standing, e.Due = Agrees, b.Charge
	case b.rates == nil:
		e.Standing, e.Cause, e.Reason = Unchecked, NoPrice, b.err.Error()
	case b.rates.Currency != "" && e.Currency != b.rates.Currency:
		e.Standing, e.Cause = Unchecked, OtherCurrency
	case b.Charge == nil:
		e.Standing, e.Cause, e.Due = Unchecked, NoCharge, &b.due
	case b.cause == "" || b.cause == Rounding:
		e.Standing, e.Cause, e.Due, e.Difference = Agrees, b.cause, &b.due, &b.excess
	case b.mayBeTier:
		e.Due, e.Difference = &b.due, &b.excess
		e.stand(NotItemised, false)
	default:
		// A priority rate that the price leaves out is the very thing that LongPriority finds.
		e.Due, e.Difference = &b.due, &b.excess
		e.stand(b.cause, b.sure && (b.priced() || b.cause == LongPriority && b.source == Contract))
		e.Factor = b.factor
	}
}

// owe sets what is due, which may be unknown, and drops what followed from an earlier due.
func (e *Entry) owe(due *decimal.Decimal) {
	if e.Due, e.Difference, e.Factor, e.Reason = due, nil, nil, ""; due != nil && e.Charged != nil {
		e.Difference = new(e.Charged.Sub(*due))
	}
}

// stand gives an entry the standing that its difference earns.
func (e *Entry) stand(cause Cause, sure bool) {
	e.Cause, e.Standing = cause, Unexplained
	if e.Difference != nil && e.Difference.IsNegative() {
		e.Standing = Undercharge
	} else if e.Difference != nil && sure {
		e.Standing = Overcharge
	}
}

// settle gives an entry a standing whatever its difference.
func (e *Entry) settle(standing Standing, cause Cause, due *decimal.Decimal) {
	e.Standing, e.Cause = standing, cause
	e.owe(due)
}

func (c *checker) checkRequest(b *bill, e *Entry) {
	match := c.records.match(b)
	if match.firm && match.shows&(Witnessed|ShowsTier) != 0 {
		b.mayBeTier = false // the record has the tier
	}
	b.judge(e)
	first, repeated := c.seen.add(b, match)
	if repeated && match.recorded == nil {
		c.checkRepeat(b, e, first)
		return
	}
	if match.recorded != nil {
		e.Recorded, e.RecordLine = new(match.usage()), int(match.line)
	}
	charged := b.Charge != nil && b.Charge.IsPositive()
	switch {
	case charged && e.Standing != Overcharge && (b.has(Failed) || match.recorded != nil && match.shows&Failed != 0):
		e.settle(Disputable, FailureCharged, new(decimal.Zero))
	case match.recorded != nil:
		c.compare(b, match, e)
	case e.Standing != Agrees && e.Cause != NoCharge || b.Charge != nil && !charged:
	case c.records.requests():
		e.settle(Unexplained, NoRecord, nil)
	case charged && b.Usage.Output == 0 && !b.has(Cut) && b.rates.Base[meter.Output].IsPositive():
		e.settle(Disputable, NoOutput, new(decimal.Zero))
	}
}

func (c *checker) emit(e *Entry) error {
	if e.Difference != nil && e.Difference.IsZero() {
		if e.Difference = nil; e.Cause == Rounding {
			e.Cause = ""
		}
	}
	c.tally.add(e)
	if c.Each == nil {
		return nil
	}
	return c.Each(e)
}

// sortedBy returns a map's values in an order, so that results do not vary from run to run.
func sortedBy[K comparable, V any](m map[K]V, order func(a, b V) int) []V {
	values := make([]V, 0, len(m))
	for _, v := range m {
		values = append(values, v)
	}
	slices.SortFunc(values, order)
	return values
}
