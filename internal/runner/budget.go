package runner

import (
	"context"
	"fmt"
	"sync"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
)

// Caps bounds a run. A zero field is no bound.
type Caps struct {
	Requests int
	// Tokens counts input and output together.
	Tokens int64
	Cost   decimal.Decimal
	// Repeats is how many attempts the run may make beyond one a step. Using
	// them up ends the retrying, not the run.
	Repeats int
}

// A CapError says that the next request could have passed a cap, and was not sent.
type CapError struct{ Cap string }

func (e *CapError) Error() string { return "the next request could pass the cap of " + e.Cap }

// A budget holds each request's worst case before it is sent, and swaps it for
// the real figure afterwards.
type budget struct {
	mu      sync.Mutex
	changed signal
	caps    Caps
	spent   probes.Spend
	held    map[*probes.Spend]bool
	repeats int
}

func newBudget(caps Caps, spent probes.Spend) *budget {
	return &budget{caps: caps, spent: spent, held: map[*probes.Spend]bool{}}
}

// reserve waits for requests in flight to settle if that could make room.
func (b *budget) reserve(ctx context.Context, worst *probes.Spend) error {
	for {
		b.mu.Lock()
		total := b.spent.Plus(*worst)
		hopeless := b.caps.check(total)
		for held := range b.held {
			total = total.Plus(*held)
		}
		fits := b.caps.check(total) == nil
		if fits {
			b.held[worst] = true
		}
		changed := b.changed.wait()
		b.mu.Unlock()
		if fits || hopeless != nil {
			return hopeless
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (b *budget) settle(worst *probes.Spend, actual probes.Spend) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.held, worst)
	b.spent = b.spent.Plus(actual)
	b.changed.broadcast()
}

func (b *budget) allowRepeat() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.repeats++
	return b.repeats <= b.caps.Repeats
}

func (c Caps) check(s probes.Spend) error {
	switch {
	case c.Requests > 0 && s.Requests > c.Requests:
		return &CapError{fmt.Sprintf("%d requests", c.Requests)}
	case c.Tokens > 0 && s.InputTokens+s.OutputTokens > c.Tokens:
		return &CapError{fmt.Sprintf("%d tokens", c.Tokens)}
	case c.Cost.IsPositive() && s.Cost != nil && s.Cost.GreaterThan(c.Cost):
		return &CapError{c.Cost.String() + " " + s.Currency}
	}
	return nil
}

// Price returns the spend of some requests with this usage, with its cost if rates is not nil.
func Price(rates *meter.Rates, requests int, u meter.Usage) probes.Spend {
	s := probes.Spend{Requests: requests, InputTokens: u.Prompt(), OutputTokens: u.Output}
	if rates != nil {
		s.Cost, s.Currency = new(rates.Cost(u)), rates.Currency
	}
	return s
}
