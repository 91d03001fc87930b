package market

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/llmverify/llm-verify/internal/market/store"
)

// A ledger writes the settlements that arrive together in one transaction,
// since each commit waits for the disk.
type ledger struct {
	mu      sync.Mutex
	waiting []*entry
	writing bool
}

// An entry is a settlement on its way to the disk.
type entry struct {
	*Settlement
	digest []byte

	done    chan error
	created bool
}

const (
	largestBatch = 200
	batchTimeout = 30 * time.Second
)

// record returns once the entry, or an earlier one with its id, is on disk.
func (s *Service) record(e *entry) error {
	l := &s.ledger
	e.done = make(chan error, 1)
	l.mu.Lock()
	if l.waiting = append(l.waiting, e); !l.writing {
		l.writing = true
		go s.drain()
	}
	l.mu.Unlock()
	return <-e.done
}

func (s *Service) drain() {
	for l := &s.ledger; ; {
		l.mu.Lock()
		n := min(len(l.waiting), largestBatch)
		batch := l.waiting[:n:n]
		l.waiting, l.writing = l.waiting[n:], n > 0
		l.mu.Unlock()
		if n == 0 {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), batchTimeout)
		err := s.transact(ctx, func(t *tx) error { return t.write(batch) })
		cancel()
		for _, e := range batch {
			e.done <- err
		}
	}
}

// write stores a batch and counts it toward reputations. Rows go in order, so that two copies cannot deadlock.
func (t *tx) write(batch []*entry) error {
	first := map[string]*entry{}
	for _, e := range slices.Backward(batch) {
		first[e.ID], e.created = e, false
	}
	var args []any
	for _, id := range slices.Sorted(maps.Keys(first)) {
		args = append(args, id, first[id].digest, store.JSON{Of: first[id].Settlement})
	}
	created, err := store.Strings(t.ctx, t.sql, `INSERT INTO settlements (id, digest, data) VALUES `+triples(len(first))+` ON CONFLICT DO NOTHING RETURNING id`, args...)
	if err != nil || len(created) == 0 {
		return err
	}
	added := map[string]Reputation{}
	for _, id := range created {
		e := first[id]
		r := added[e.Lane]
		if r.Settled++; e.Deviation.Flagged {
			r.Deviated++
		}
		e.created, added[e.Lane] = true, r
	}
	args = nil
	for _, lane := range slices.Sorted(maps.Keys(added)) {
		args = append(args, lane, added[lane].Settled, added[lane].Deviated)
	}
	t.exec(`INSERT INTO reputations (lane, settled, deviated) VALUES `+triples(len(added))+` ON CONFLICT (lane) DO UPDATE
		SET settled = reputations.settled + excluded.settled, deviated = reputations.deviated + excluded.deviated`, args...)
	return nil
}

// triples returns the placeholders for n rows of three columns.
func triples(n int) string {
	rows := make([]string, n)
	for i := range rows {
		rows[i] = fmt.Sprintf("($%d, $%d, $%d)", 3*i+1, 3*i+2, 3*i+3)
	}
	return strings.Join(rows, ", ")
}
