package ledger

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// A period is the ledger's total for one model over an hour or a day.
type period struct {
	periodKey
	span  int64
	first *Row
	tokens
}

func (s *statement) addPeriod(b *bill) {
	if b.Time.IsZero() {
		return
	}
	if s.periods == nil {
		s.periods = map[periodKey]*period{}
	}
	key := periodKey{s.name(b.model.name), b.Time.Unix()}
	if s.periods[key] == nil {
		s.periods[key] = &period{periodKey: key, span: int64(cmp.Or(b.Span, day) / time.Second), first: new(*b.Row)}
	}
	s.periods[key].tokens = s.periods[key].plus(tokensOf(b.Usage))
}

// A running holds one model's records as sums up to each time.
type running struct {
	at   []int64
	sums []tokens
}

func (r *running) add(at int64, t tokens) {
	r.at, r.sums = append(r.at, at), append(r.sums, r.before(len(r.sums)).plus(t))
}

func (r *running) before(i int) tokens {
	if i == 0 {
		return tokens{}
	}
	return r.sums[i-1]
}

func (r *running) between(start, end int64) tokens {
	if r == nil {
		return tokens{}
	}
	a := r.before(sort.Search(len(r.at), func(i int) bool { return r.at[i] >= start }))
	return r.before(sort.Search(len(r.at), func(i int) bool { return r.at[i] >= end })).plus(tokens{-a.input, -a.read, -a.write, -a.output, -a.reasoning})
}

func (c *checker) runningRecords() map[string]*running {
	rs, byModel := c.records, map[string]*running{}
	add := func(model string, at int64, t tokens) {
		name := c.statement.name(model)
		byModel[name] = cmp.Or(byModel[name], &running{})
		byModel[name].add(at, t)
	}
	for _, i := range rs.byTime {
		add(rs.kinds[rs.all[i].kind].model, rs.all[i].at, rs.all[i].tokens)
	}
	if !rs.requests() {
		slices.SortStableFunc(rs.totals, func(a, b *Row) int { return a.Time.Compare(b.Time) })
		for _, r := range rs.totals {
			add(r.Model, r.Time.Unix(), tokensOf(r.Usage))
		}
	}
	return byModel
}

// checkPeriods compares the ledger's totals with the buyer's records, on the clock that suits them best.
func (c *checker) checkPeriods() error {
	if c.records == nil || len(c.statement.periods) == 0 || c.OnlyRecorded {
		return nil
	}
	periods := sortedBy(c.statement.periods, func(a, b *period) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.model, b.model)) })
	byModel := c.runningRecords()
	recordedIn := func(p *period, shift int64) tokens {
		return byModel[p.model].between(p.start+shift, p.start+p.span+shift)
	}
	// Output is the count that no convention changes. Of equally good clocks, a whole hour and then the nearest wins.
	var shift, most int64
	for _, step := range []int64{3600, quarter} {
		for n := int64(0); n/2*step < widestZone; n++ {
			var equal int64
			try := (n + 1) / 2 * step * (n%2*2 - 1)
			for _, p := range periods {
				if p.output > 0 && recordedIn(p, try).output == p.output {
					equal++
				}
			}
			if equal > most {
				shift, most = try, equal
			}
		}
	}
	c.records.shift = shift
	whole := map[string]tokens{}
	for _, p := range periods {
		whole[p.model] = whole[p.model].plus(p.tokens)
	}
	for _, p := range periods {
		r := recordedIn(p, shift)
		e := &Entry{Line: p.first.Line, Time: p.first.Time, Model: p.first.Model, Standing: Misrecorded, Billed: new(p.usage()), Recorded: new(r.usage())}
		if p.first.File != nil {
			e.File = p.first.File.Name
		}
		switch all := byModel[p.model].between(0, 1<<62); {
		case recordedIn(p, 0).order(p.tokens) == 0:
			c.tally.matched++
			continue
		case r.order(p.tokens) == 0 || all.order(whole[p.model]) == 0:
			e.Cause = RecordClock
		case miscount(&bill{Row: &Row{Usage: p.usage()}}, &recorded{tokens: r}) == RecordAddsCache:
			e.Cause = RecordAddsCache
		case r.prompt() == p.prompt() && r.output < p.output:
			e.Standing, e.Cause = Unexplained, RecordProvisional
		case r.prompt() < p.prompt() || r.output < p.output:
			e.Standing, e.Cause = Unexplained, MoreTokens
		default:
			e.Standing, e.Cause = Undercharge, FewerTokens
		}
		if err := c.emit(e); err != nil {
			return err
		}
	}
	return nil
}
