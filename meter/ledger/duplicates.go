package ledger

import (
	"cmp"
	"hash/maphash"
	"slices"
	"time"

	"github.com/shopspring/decimal"
)

// uniqueID is the length from which an id is taken to name one request. Ollama's, which repeat, have 12 characters.
const uniqueID = 16

// seen remembers every charged request by a 64-bit hash. Among ten million rows
// two collide once in 370,000 ledgers, and must then be minutes apart too.
type seen struct {
	seed  maphash.Seed
	first map[uint64]sighting
	files []*File
	// weakIDs says that the ledger has given one short id to requests with other counts, or far apart.
	weakIDs bool
	// matched holds the record of each row, by line, when only recorded rows count.
	matched map[sighting]match
}

type sighting struct {
	line   int32
	minute uint16 // since 1970, wrapping every 45 days
	file   uint16
}

func (s *seen) survey(bills []bill) {
	first := map[string]*bill{}
	for i := range bills {
		if b := &bills[i]; b.Kind == Request && b.ID != "" && len(b.ID) < uniqueID && !s.weakIDs {
			earlier := cmp.Or(first[b.ID], b)
			first[b.ID] = earlier
			s.weakIDs = tokensOf(earlier.Usage) != tokensOf(b.Usage) || b.Time.Sub(earlier.Time).Abs() > clockSlack*time.Second
		}
	}
}

// add notes a request, and returns where it was first seen if it is a repeat.
// Without an id that is unique, a repeat must have the same time as well.
func (s *seen) add(b *bill, m match) (first sighting, repeated bool) {
	if b.Charge != nil && b.Charge.IsZero() || b.ID == "" && b.Time.IsZero() {
		return first, false
	}
	if s.first == nil {
		s.seed, s.first = maphash.MakeSeed(), map[uint64]sighting{}
	}
	key := struct {
		id, model string
		counts    tokens
		at        int64
	}{b.ID, b.Model, tokensOf(b.Usage), 0}
	if len(b.ID) < uniqueID && (b.ID == "" || s.weakIDs) {
		key.at = b.Time.UnixNano()
	}
	hash := maphash.Comparable(s.seed, key)
	if first, repeated = s.first[hash]; repeated {
		return first, true
	}
	first = s.sighting(b)
	s.first[hash] = first
	if s.matched != nil && m.recorded != nil {
		s.matched[first] = m
	}
	return first, false
}

func (s *seen) sighting(b *bill) sighting {
	if len(s.files) == 0 || s.files[len(s.files)-1] != b.File {
		s.files = append(s.files, b.File)
	}
	return sighting{int32(b.Line), uint16(b.Time.Unix() / 60), uint16(len(s.files) - 1)}
}

func (c *checker) checkRepeat(b *bill, e *Entry, first sighting) {
	again := c.seen.sighting(b)
	e.Repeats = int(first.line)
	if m, ok := c.seen.matched[first]; ok {
		e.Recorded, e.RecordLine = new(m.usage()), int(m.line)
	}
	if c.seen.files[first.file] != b.File {
		e.Charged = nil
		e.settle(Skipped, Overlap, nil)
		return
	}
	// A gateway's response cache can give a later request the same id, and two
	// requests sent together can have the same counts in the same second.
	soon := slices.Contains([]uint16{0, 1, 1<<16 - 1}, again.minute-first.minute)
	distinct := len(b.ID) >= uniqueID || b.ID != "" && (!c.seen.weakIDs || b.Time.Nanosecond() != 0)
	e.owe(new(decimal.Zero))
	e.stand(Duplicate, soon && distinct)
}
