package llmverify

import (
	"cmp"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/internal/runner"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
)

// An Estimate says what a run will spend, before it sends anything.
type Estimate struct {
	// Usual bounds what an honest lane gets, before any hidden reasoning.
	Usual probes.Spend `json:"usual"`
	// Worst adds every confirming request, the retries and room for hidden
	// reasoning. The run stops rather than pass it, or any lower limit.
	Worst probes.Spend `json:"worst"`
	// Series lists the kinds of request.
	Series []Series `json:"series"`

	repeats int
}

// A Series is the estimate for one kind of request.
type Series struct {
	Name  string       `json:"name"`
	Usual probes.Spend `json:"usual"`
	Worst probes.Spend `json:"worst"`
}

// spareRepeats is how many attempts a run may make beyond one for each usual
// step, so that even the shortest can negotiate its parameters.
const spareRepeats = 12

// Estimate returns what the run may spend.
func (r *Run) Estimate() Estimate {
	var e Estimate
	var widest probes.Allowance
	for _, a := range r.allowances() {
		s := Series{Name: a.Series, Usual: r.price(a.Usual, a.Input, a.Output), Worst: r.price(a.Most, runner.InputBound(a.Input), a.Output)}
		e.Series = append(e.Series, s)
		e.Usual, e.Worst = e.Usual.Plus(s.Usual), e.Worst.Plus(s.Worst)
		widest.Input, widest.Output = max(widest.Input, min(a.Input, 2000)), max(widest.Output, a.Output)
	}
	e.repeats = e.Usual.Requests + spareRepeats
	e.Worst = e.Worst.Plus(r.price(e.repeats, runner.InputBound(widest.Input), widest.Output))
	room := r.price(e.Usual.Requests, 0, runner.FirstRoom).Plus(r.price(2, 0, runner.MaxRoom))
	room.Requests = 0
	e.Worst = e.Worst.Plus(room)
	return e
}

// allowances returns each series of the selected probes once.
func (r *Run) allowances() []probes.Allowance {
	var all []probes.Allowance
	index := map[string]int{}
	for i := range r.probes {
		if r.probes[i].Bound == nil {
			continue
		}
		for _, a := range r.probes[i].Bound(r.plan) {
			if j, seen := index[a.Series]; seen {
				all[j].Usual, all[j].Most = max(all[j].Usual, a.Usual), max(all[j].Most, a.Most)
				all[j].Input, all[j].Output = max(all[j].Input, a.Input), max(all[j].Output, a.Output)
			} else if a.Most > 0 {
				index[a.Series] = len(all)
				all = append(all, a)
			}
		}
	}
	return all
}

// price prices like requests one by one, since a long prompt can change the rate.
func (r *Run) price(requests, input, output int) probes.Spend {
	s := runner.Price(r.plan.Rates, requests, meter.Usage{Input: int64(input), Output: int64(output)})
	s.InputTokens *= int64(requests)
	s.OutputTokens *= int64(requests)
	if s.Cost != nil {
		s.Cost = new(s.Cost.Mul(decimal.NewFromInt(int64(requests))))
	}
	return s
}

// caps returns the lower of the worst case and each limit.
func (e *Estimate) caps(l Limits) runner.Caps {
	l = l.within(Limits{Requests: e.Worst.Requests, Tokens: e.Worst.InputTokens + e.Worst.OutputTokens, Cost: *cmp.Or(e.Worst.Cost, &decimal.Zero)})
	return runner.Caps{Requests: l.Requests, Tokens: l.Tokens, Cost: l.Cost, Repeats: e.repeats}
}
