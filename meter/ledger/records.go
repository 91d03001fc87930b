package ledger

import (
	"cmp"
	"context"
	"hash/maphash"
	"slices"
	"sort"
	"time"

	"github.com/llmverify/llm-verify/meter"
)

// tokens are the counts that two logs of one request should share.
type tokens struct{ input, read, write, output, reasoning int64 }

func tokensOf(u meter.Usage) tokens {
	return tokens{u.Input, u.CacheRead, u.CacheWrite, u.Output, u.Reasoning}
}

func (t tokens) prompt() int64 { return t.input + t.read + t.write }

func (t tokens) usage() meter.Usage {
	return meter.Usage{Input: t.input, CacheRead: t.read, CacheWrite: t.write, Output: t.output, Reasoning: t.reasoning}
}

func (t tokens) plus(o tokens) tokens {
	return tokens{t.input + o.input, t.read + o.read, t.write + o.write, t.output + o.output, t.reasoning + o.reasoning}
}

// order sorts by the two counts that every log has.
func (t tokens) order(o tokens) int {
	return cmp.Or(cmp.Compare(t.prompt(), o.prompt()), cmp.Compare(t.output, o.output))
}

// A recorded is one of the buyer's records, kept small.
type recorded struct {
	tokens
	at    int64 // Unix seconds; 0 if not known
	span  int32 // seconds
	line  int32
	shows Shows
	kind  uint16 // an index of records.kinds
	used  bool
	named bool // it has an id
	// whole is kept only if the counts do not say everything.
	whole *Row
}

// A recordKind is what many records have in common.
type recordKind struct{ model, tier string }

// A match is the record of a row. Its pointer is nil if there is none.
type match struct {
	*recorded
	tier string
	// firm says that an id or the time, and not the counts alone, joined the two.
	firm bool
}

func (m match) usage() meter.Usage {
	if m.whole != nil {
		return m.whole.Usage
	}
	u := m.tokens.usage()
	u.ServiceTier = m.tier
	return u
}

// An idEntry leads from the hash of an id to a record.
type idEntry struct {
	hash  uint64
	index int32
}

// records is the buyer's log, indexed three ways. A nil one matches nothing.
type records struct {
	all      []recorded
	byTime   []int32
	byID     []idEntry
	byCounts []int32
	totals   []*Row
	kinds    []recordKind
	seed     maphash.Seed
	same     map[[2]string]bool
	// next is where the search resumes among records with equal counts, when time cannot choose.
	next map[int]int

	// shift is what to add to the ledger's clock to get the records'.
	shift   int64
	shifted bool
	idsJoin bool
}

func (c *checker) readRecords(ctx context.Context) error {
	rs := &records{seed: maphash.MakeSeed(), same: map[[2]string]bool{}, next: map[int]int{}}
	c.records = rs
	if c.OnlyRecorded {
		c.seen.matched = map[sighting]match{}
	}
	kinds := map[recordKind]uint16{}
	for r, err := range c.Records {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		switch r.Kind {
		case Unread:
			if err := c.emit(&Entry{File: r.File.Name, Line: r.Line, Standing: Unreadable, Reason: r.Problem}); err != nil {
				return err
			}
		case Total:
			rs.totals = append(rs.totals, new(*r))
		case Request:
			m, err := c.model(r.Model)
			if err != nil {
				return err
			}
			kind := recordKind{m.name, r.Usage.ServiceTier}
			if _, ok := kinds[kind]; !ok && len(kinds) < 1<<16 {
				kinds[kind], rs.kinds = uint16(len(kinds)), append(rs.kinds, kind)
			}
			rs.add(r, kinds[kind])
		}
	}
	rs.index()
	return nil
}

func (rs *records) add(r *Row, kind uint16) {
	entry := recorded{tokens: tokensOf(r.Usage), span: int32(r.Span/time.Second) + 1, line: int32(r.Line), shows: r.Shows, kind: kind, named: r.ID != ""}
	if !r.Time.IsZero() {
		entry.at = r.Time.Unix()
	}
	if plain := (match{recorded: &entry, tier: r.Usage.ServiceTier}); plain.usage() != r.Usage || r.ToolPrompt > 0 {
		entry.whole = new(*r)
	}
	for _, id := range append(r.OtherIDs, r.ID) {
		if id != "" {
			rs.byID = append(rs.byID, idEntry{maphash.String(rs.seed, id), int32(len(rs.all))})
		}
	}
	rs.all = append(rs.all, entry)
}

func (rs *records) index() {
	rs.byCounts, rs.byTime = make([]int32, len(rs.all)), make([]int32, len(rs.all))
	for i := range rs.all {
		rs.byCounts[i], rs.byTime[i] = int32(i), int32(i)
	}
	earlier := func(i, j int32) int { return cmp.Or(cmp.Compare(rs.all[i].at, rs.all[j].at), cmp.Compare(i, j)) }
	slices.SortFunc(rs.byTime, earlier)
	slices.SortFunc(rs.byCounts, func(i, j int32) int {
		if order := rs.all[i].order(rs.all[j].tokens); order != 0 {
			return order
		}
		return earlier(i, j)
	})
	slices.SortFunc(rs.byID, func(a, b idEntry) int { return cmp.Or(cmp.Compare(a.hash, b.hash), cmp.Compare(a.index, b.index)) })
}

// requests reports whether the buyer's records are of single requests.
func (rs *records) requests() bool { return rs != nil && len(rs.all) > 0 }

func (rs *records) withID(id string) []idEntry {
	if id == "" {
		return nil
	}
	hash := maphash.String(rs.seed, id)
	start := sort.Search(len(rs.byID), func(i int) bool { return rs.byID[i].hash >= hash })
	rest := rs.byID[start:]
	if len(rest) > 1 && rest[1].hash != hash { // the usual case needs no second search
		rest = rest[:1]
	}
	return rest[:sort.Search(len(rest), func(i int) bool { return rest[i].hash > hash })]
}

// withCounts returns the records that have a row's counts, by time, and where they start in the index.
func (rs *records) withCounts(t tokens) ([]int32, int) {
	start := sort.Search(len(rs.byCounts), func(i int) bool { return rs.all[rs.byCounts[i]].order(t) >= 0 })
	rest := rs.byCounts[start:]
	return rest[:sort.Search(len(rest), func(i int) bool { return rs.all[rest[i]].order(t) > 0 })], start
}

// survey learns whether the two logs share their ids, and how far apart their
// clocks are: the median over rows that only one record can be of, to a quarter of an hour.
func (rs *records) survey(bills []bill) {
	if !rs.requests() || rs.shifted {
		return
	}
	var gaps []int64
	for i := range bills {
		b := &bills[i]
		if b.Kind != Request {
			continue
		}
		var r *recorded
		if ids := rs.withID(b.ID); len(ids) == 1 && (len(b.ID) >= uniqueID || rs.all[ids[0].index].order(tokensOf(b.Usage)) == 0) {
			r, rs.idsJoin = &rs.all[ids[0].index], true
		} else if same, _ := rs.withCounts(tokensOf(b.Usage)); len(same) == 1 {
			r = &rs.all[same[0]]
		}
		if r != nil && r.at != 0 && !b.Time.IsZero() && b.Span < day && r.span < 86400 && abs(r.at-b.Time.Unix()) <= widestZone {
			gaps = append(gaps, (r.at-b.Time.Unix()+widestZone+quarter/2)/quarter*quarter-widestZone)
		}
	}
	if slices.Sort(gaps); len(gaps) > 0 {
		median := gaps[len(gaps)/2]
		if agree := len(slices.DeleteFunc(slices.Clone(gaps), func(gap int64) bool { return gap != median })); 2*agree > len(gaps) {
			rs.shift, rs.shifted = median, agree >= habit
		}
	}
}

// In seconds: a quarter of an hour, the widest offset of a time zone with some to
// spare, and how far two honest clocks and a slow write may put a row from its request.
const quarter, widestZone, clockSlack = 900, 15 * 3600, 60

// nearby bounds the records that are tried for one row.
const nearby = 256

func abs(n int64) int64 { return max(n, -n) }

// gap returns how many seconds lie between a row and a record. It is 0 if either has no time.
func (rs *records) gap(b *bill, r *recorded) int64 {
	if r.at == 0 || b.Time.IsZero() {
		return 0
	}
	start := b.Time.Unix() + rs.shift
	return max(0, r.at-start-int64(b.Span/time.Second), start-r.at-int64(r.span))
}

func (rs *records) sameModel(name string, r *recorded) bool {
	pair := [2]string{rs.kinds[r.kind].model, name}
	same, known := rs.same[pair]
	if !known {
		same = pair[0] == name || pair[0] == "" || meter.SameModel(pair[0], name)
		rs.same[pair] = same
	}
	return same
}

// nearest returns the unused record that suits, of the row's model, that is nearest in time. The index is by time.
func (rs *records) nearest(b *bill, index []int32, within int64, suits func(*recorded) bool) (best *recorded) {
	at := sort.Search(len(index), func(i int) bool { return rs.all[index[i]].at >= b.Time.Unix()+rs.shift })
	for _, i := range index[max(0, at-nearby):min(len(index), at+nearby)] {
		if r := &rs.all[i]; !r.used && rs.gap(b, r) <= within && suits(r) && rs.sameModel(b.model.name, r) {
			best, within = r, rs.gap(b, r)-1
		}
	}
	return best
}

// match finds a row's record, and uses it up: by an id, or else by equal counts,
// or else by the time and counts that differ in a known way.
func (rs *records) match(b *bill) match {
	if !rs.requests() {
		return match{}
	}
	r, firm := rs.find(b)
	if r == nil {
		return match{}
	}
	r.used = true
	return match{r, rs.kinds[r.kind].tier, firm}
}

func (rs *records) find(b *bill) (r *recorded, firm bool) {
	t, ids := tokensOf(b.Usage), rs.withID(b.ID)
	related := func(r *recorded) bool { return r.shows&Failed == 0 && miscount(b, r) != "" }
	if len(ids) == 1 && len(b.ID) >= uniqueID {
		if r = &rs.all[ids[0].index]; r.used {
			return nil, false
		}
		return r, true
	}
	// An id that is short or repeated needs the counts or the time to bear it out.
	for _, suits := range []func(*recorded) bool{
		func(r *recorded) bool { return r.order(t) == 0 },
		func(r *recorded) bool { return rs.gap(b, r) <= clockSlack && (related(r) || r.shows&(Failed|Cut) != 0) },
		func(r *recorded) bool { return len(ids) == 1 && rs.gap(b, r) <= clockSlack },
	} {
		for _, id := range ids[:min(len(ids), nearby)] {
			if r = &rs.all[id.index]; !r.used && suits(r) && rs.sameModel(b.model.name, r) {
				return r, r.order(t) == 0 || related(r)
			}
		}
	}
	// Where the logs share their ids, a record with another id is of another request.
	free := func(r *recorded) bool { return !rs.idsJoin || b.ID == "" || !r.named }
	same, start := rs.withCounts(t)
	if len(same) > 0 && (b.Time.IsZero() || rs.all[same[0]].at == 0) {
		for rs.next[start] < len(same)-1 && rs.all[same[rs.next[start]]].used {
			rs.next[start]++
		}
		same = same[rs.next[start]:min(len(same), rs.next[start]+nearby)]
	}
	if r = rs.nearest(b, same, widestZone, free); r != nil || b.Time.IsZero() {
		return r, r != nil && r.at != 0 && !b.Time.IsZero() && rs.gap(b, r) <= clockSlack
	}
	if r = rs.nearest(b, rs.byTime, clockSlack, func(r *recorded) bool { return r.at != 0 && free(r) && related(r) }); r != nil {
		return r, true
	}
	// A reply that failed may have had no id. One that was refused is taken to be charged only if the row has no output.
	return rs.nearest(b, rs.byTime, 2, func(r *recorded) bool {
		return r.at != 0 && free(r) && r.shows&Failed != 0 && (r.shows&Refused == 0 || t.output == 0)
	}), false
}

// listUnmatched gives an entry for each record that has no row, if the ledger lists requests.
func (c *checker) listUnmatched() error {
	if !c.records.requests() || c.tally.requests == 0 && !c.OnlyRecorded {
		return nil
	}
	for i := range c.records.all {
		r := &c.records.all[i]
		if r.used || r.shows&(Failed|Cut) != 0 || r.prompt()+r.output == 0 {
			continue
		}
		e := &Entry{Model: c.records.kinds[r.kind].model, Standing: Skipped, Cause: NoRow, Recorded: new(r.usage()), RecordLine: int(r.line)}
		if r.at != 0 {
			e.Time = time.Unix(r.at, 0).UTC()
		}
		if err := c.emit(e); err != nil {
			return err
		}
	}
	return nil
}
