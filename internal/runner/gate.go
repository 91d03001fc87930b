package runner

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// A gate admits requests: so many at once, fewer after a 429, a timed one
// alone, and with pauses between them if asked.
type gate struct {
	mu                 sync.Mutex
	changed            signal
	limit, most        int
	inFlight           int
	alone              bool
	calm               int // requests finished since the limit last changed
	notBefore          time.Time
	minPause, maxPause time.Duration
}

// calmToRise is how many requests must go well before one more is let in at
// once. A judgement call: a short audit should not climb back to what was refused.
const calmToRise = 8

func newGate(concurrency int, minPause, maxPause time.Duration) *gate {
	if maxPause > 0 {
		concurrency = 1
	}
	return &gate{limit: concurrency, most: concurrency, minPause: minPause, maxPause: maxPause}
}

func (g *gate) enter(ctx context.Context, alone bool) error {
	for ctx.Err() == nil {
		g.mu.Lock()
		full := g.alone || g.inFlight >= g.limit || (alone && g.inFlight > 0)
		early := time.Until(g.notBefore)
		if !full && early <= 0 {
			g.inFlight++
			g.alone = alone
			g.mu.Unlock()
			return nil
		}
		changed := g.changed.wait()
		g.mu.Unlock()
		var due <-chan time.Time
		if !full {
			due = time.After(early)
		}
		select {
		case <-changed:
		case <-due:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inFlight--
	g.alone = false
	if g.calm++; g.calm > calmToRise && g.limit < g.most {
		g.limit++
		g.calm = 0
	}
	if g.maxPause > 0 {
		// Not from the run's seed: a seller who learns it must not learn the timing.
		g.holdOff(g.minPause + rand.N(g.maxPause-g.minPause+1))
	}
	g.changed.broadcast()
}

// slowDown halves the concurrency and holds every request back for a while.
func (g *gate) slowDown(wait time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.limit = max(1, g.limit/2)
	g.calm = 0
	g.holdOff(wait)
}

func (g *gate) holdOff(d time.Duration) {
	if until := time.Now().Add(d); until.After(g.notBefore) {
		g.notBefore = until
	}
}

// A signal is a condition variable that can be waited for in a select. Its
// owner's lock guards it.
type signal struct{ ch chan struct{} }

func (s *signal) wait() <-chan struct{} {
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

func (s *signal) broadcast() {
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}
