package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/shopspring/decimal"
)

// summaryVersion is the version of the JSON forms of [Summary] and [Entry].
const summaryVersion = 1

// A Summary is a reconciliation's totals. Overcharges and undercharges are never set against each other.
type Summary struct {
	Version int `json:"version"`
	// Outcome is "fail" on an overcharge; "inconclusive" if any charge could not
	// be checked; "watch" if anything is disputable, unexplained or a defect; and else "pass".
	Outcome string  `json:"outcome"`
	Files   []*File `json:"files"`
	// Rows counts the ledger's rows. Records counts the buyer's, and Matched the entries that have one.
	Rows    int `json:"rows"`
	Records int `json:"records,omitempty"`
	Matched int `json:"matched,omitempty"`
	// ClockShift is how many minutes the records' clock is ahead of the ledger's.
	ClockShift int `json:"clock_shift_minutes,omitempty"`

	// Currency is that of every amount. Rows in another are counted, and their amounts left out.
	Currency string `json:"currency"`
	Amounts
	Refunded decimal.Decimal `json:"refunded"`

	// Causes has the standing that matters most first, and within it the largest difference.
	Causes []*CauseTally `json:"causes"`
	Models []*ModelTally `json:"models"`
	Days   []*DayTally   `json:"days"`
}

// Amounts adds up entries.
type Amounts struct {
	Entries int             `json:"entries"`
	Charged decimal.Decimal `json:"charged"`
	// Due takes a charge that could not be checked as it stands.
	Due          decimal.Decimal `json:"due"`
	Overcharged  decimal.Decimal `json:"overcharged"`
	Undercharged decimal.Decimal `json:"undercharged"`
}

// A CauseTally adds up the entries with one standing and cause.
type CauseTally struct {
	Standing Standing `json:"standing"`
	Cause    Cause    `json:"cause,omitempty"`
	Amounts
	// Difference leaves out entries that lack a charge or a due.
	Difference decimal.Decimal `json:"difference"`
	// Examples are the entries with the largest differences, or else the first.
	Examples []*Entry `json:"-"`
}

// A ModelTally adds up one model's entries.
type ModelTally struct {
	Model string `json:"model"`
	Amounts
	Prices Source `json:"prices,omitempty"`
	// Multiplier is a group ratio that the ledger declares, and that was allowed.
	Multiplier *decimal.Decimal `json:"multiplier,omitempty"`
	// AboveList says that the rates which the ledger states are above the maker's.
	AboveList bool `json:"above_list,omitempty"`
	// Upstream is another model that the ledger says it used in this one's place.
	Upstream string `json:"upstream,omitempty"`
}

// A DayTally adds up the entries of one day in UTC.
type DayTally struct {
	Day time.Time `json:"day"`
	Amounts
}

// Of adds up the causes that have a standing.
func (s *Summary) Of(standing Standing) CauseTally {
	sum := CauseTally{Standing: standing}
	for _, t := range s.Causes {
		if t.Standing == standing {
			sum.add(t.Amounts)
			sum.Difference = sum.Difference.Add(t.Difference)
		}
	}
	return sum
}

// Defect reports whether the tally is of a mistake in the buyer's favour, as opposed to a discount.
func (t *CauseTally) Defect() bool {
	return t.Standing == Undercharge && !slices.Contains([]Cause{WrongRate, OffPrice, NotCharged, NotItemised, FewerTokens, WrongTier}, t.Cause)
}

func (a *Amounts) add(o Amounts) {
	a.Entries += o.Entries
	a.Charged, a.Due = a.Charged.Add(o.Charged), a.Due.Add(o.Due)
	a.Overcharged, a.Undercharged = a.Overcharged.Add(o.Overcharged), a.Undercharged.Add(o.Undercharged)
}

// examples is how many entries a cause keeps.
const examples = 10

type causeKey struct {
	standing Standing
	cause    Cause
}

// A cell is the finest sum that a summary needs. Each entry is added to one, and they are folded at the end.
type cell struct {
	causeKey
	model string
	day   int64
}

type sums struct {
	entries                        int
	charged, difference, uncharged decimal.Decimal
}

type tally struct {
	files                   []*File
	rows, requests, matched int
	currency                string
	cells                   map[cell]*sums
	causes                  map[causeKey]*CauseTally
}

func (t *tally) count(r *Row) {
	if t.rows++; r.Kind == Request {
		t.requests++
	}
	if r.File != nil && (len(t.files) == 0 || t.files[len(t.files)-1] != r.File) {
		t.files = append(t.files, r.File)
	}
}

func (t *tally) add(e *Entry) {
	if t.cells == nil {
		t.cells, t.causes = map[cell]*sums{}, map[causeKey]*CauseTally{}
	}
	key := cell{causeKey{e.Standing, e.Cause}, e.Model, e.Time.Truncate(day).Unix()}
	s := t.cells[key]
	if s == nil {
		s = &sums{}
		t.cells[key] = s
		t.causes[key.causeKey] = cmp.Or(t.causes[key.causeKey], &CauseTally{Standing: e.Standing, Cause: e.Cause})
	}
	if s.entries++; e.Recorded != nil && e.Billed != nil && e.Repeats == 0 {
		t.matched++
	}
	if e.Standing != Agrees {
		t.causes[key.causeKey].keep(e)
	}
	if e.Charged != nil || e.Due != nil {
		t.currency = cmp.Or(t.currency, e.Currency)
	}
	switch {
	case e.Currency != "" && e.Currency != t.currency:
	case e.Charged != nil:
		if s.charged = s.charged.Add(*e.Charged); e.Difference != nil {
			s.difference = s.difference.Add(*e.Difference)
		}
	case e.Due != nil:
		s.uncharged = s.uncharged.Add(*e.Due)
	}
}

func (t *CauseTally) keep(e *Entry) {
	size := func(e *Entry) decimal.Decimal { return cmp.Or(e.Difference, &decimal.Zero).Abs() }
	i, mine := len(t.Examples), size(e)
	for i > 0 && mine.GreaterThan(size(t.Examples[i-1])) {
		i--
	}
	if i == examples {
		return
	}
	kept := e.Clone()
	kept.Row = nil
	t.Examples = slices.Insert(t.Examples[:min(len(t.Examples), examples-1)], i, kept)
}

func (c *checker) summary() *Summary {
	t := &c.tally
	s := &Summary{Version: summaryVersion, Files: t.files, Rows: t.rows, Matched: t.matched, Currency: cmp.Or(t.currency, "USD")}
	if rs := c.records; rs != nil {
		s.Records, s.ClockShift = len(rs.all)+len(rs.totals), int(rs.shift/60)
	}
	models, days := map[string]*ModelTally{}, map[int64]*DayTally{}
	for key, sum := range t.cells {
		a := Amounts{Entries: sum.entries, Charged: sum.charged, Due: sum.charged.Sub(sum.difference).Add(sum.uncharged)}
		switch key.standing {
		case Overcharge:
			a.Overcharged = sum.difference
		case Undercharge:
			a.Undercharged = sum.difference.Neg()
		}
		cause := t.causes[key.causeKey]
		cause.add(a)
		cause.Difference = cause.Difference.Add(sum.difference)
		if key.cause == Refunded {
			s.Refunded = s.Refunded.Add(sum.charged)
		}
		if key.standing == Skipped || key.standing == Unreadable {
			continue
		}
		s.add(a)
		models[key.model] = &c.models[key.model].summary
		models[key.model].add(a)
		if at := time.Unix(key.day, 0).UTC(); !at.IsZero() {
			days[key.day] = cmp.Or(days[key.day], &DayTally{Day: at})
			days[key.day].add(a)
		}
	}
	s.Causes = sortedBy(t.causes, func(a, b *CauseTally) int {
		return cmp.Or(slices.Index(standings(), a.Standing)-slices.Index(standings(), b.Standing), b.Difference.Abs().Cmp(a.Difference.Abs()), cmp.Compare(a.Cause, b.Cause))
	})
	s.Models = sortedBy(models, func(a, b *ModelTally) int { return cmp.Or(b.Charged.Cmp(a.Charged), cmp.Compare(a.Model, b.Model)) })
	s.Days = sortedBy(days, func(a, b *DayTally) int { return a.Day.Compare(b.Day) })
	s.Outcome = s.outcome()
	return s
}

func (s *Summary) outcome() string {
	has := func(standings ...Standing) bool {
		return slices.ContainsFunc(s.Causes, func(t *CauseTally) bool { return slices.Contains(standings, t.Standing) })
	}
	switch {
	// Refunds that cover the overcharges may be for them.
	case has(Overcharge) && s.Overcharged.GreaterThan(s.Refunded):
		return "fail"
	case s.Entries == 0 || has(Unreadable, Unchecked):
		return "inconclusive"
	case has(Overcharge, Disputable, Unexplained) || slices.ContainsFunc(s.Causes, (*CauseTally).Defect):
		return "watch"
	}
	return "pass"
}
