package llmverify

import (
	"cmp"
	"time"

	"github.com/shopspring/decimal"
)

// Limits caps what a run sends, retries and calls to a reference included. A
// request that could pass one is not sent, and the run ends there. A zero field
// leaves the run to its own worst case, which [Run.Estimate] gives.
type Limits struct {
	Requests int
	// Tokens counts input and output together.
	Tokens int64
	// Cost is in the currency of the model's price, which must be known.
	Cost decimal.Decimal
	// Time bounds [Run.Finish].
	Time time.Duration
}

// share returns one of n even parts of what some runs have left of the limits, and whether it allows anything.
func (l Limits) share(n int, runs ...*Run) (Limits, bool) {
	left := l
	for _, r := range runs {
		spent := r.transcript.Spent()
		first, last := r.transcript.Span(r.plan.Started)
		left.Requests, left.Tokens, left.Time = left.Requests-spent.Requests, left.Tokens-spent.InputTokens-spent.OutputTokens, left.Time-last.Sub(first)
		left.Cost = left.Cost.Sub(*cmp.Or(spent.Cost, &decimal.Zero))
	}
	cost, _ := left.Cost.QuoRem(decimal.NewFromInt(int64(n)), 12)
	part := Limits{Requests: max(0, left.Requests/n), Tokens: max(0, left.Tokens/int64(n)), Time: max(0, left.Time/time.Duration(n)), Cost: decimal.Max(cost, decimal.Zero)}
	return part, (l.Requests > 0) == (part.Requests > 0) && (l.Tokens > 0) == (part.Tokens > 0) &&
		(l.Time > 0) == (part.Time > 0) && l.Cost.IsPositive() == part.Cost.IsPositive()
}

// within returns the lower of each two limits.
func (l Limits) within(o Limits) Limits {
	if o.Cost.IsPositive() && (l.Cost.IsZero() || o.Cost.LessThan(l.Cost)) {
		l.Cost = o.Cost
	}
	return Limits{Requests: lower(l.Requests, o.Requests), Tokens: lower(l.Tokens, o.Tokens), Time: lower(l.Time, o.Time), Cost: l.Cost}
}

// lower returns the lower of two limits, of which zero is none.
func lower[T ~int | ~int64](a, b T) T { return min(cmp.Or(a, b), cmp.Or(b, a)) }
