package billing

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/meter/ledger"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// Ledger checks what the supplier charged for the run's own requests.
var Ledger = probes.Probe{
	ID: "ledger", Version: 1, Group: probes.Billing, Weight: 3, Basis: probes.Proof, Essential: true,
	Title: "The ledger matches the replies",
	About: "Finds the run's requests in the supplier's ledger, and checks each charge against the reply's usage and the price. " +
		"A reply's usage can be right and its charge wrong, and only the ledger shows that. Rounding by one credit is allowed.",
	Remedy: "Correct the rule that the finding names, and refund the difference. If the buyer agreed to other prices, they belong in `--prices`.",
	Bound: ask.Bound(func(p *probes.Plan) probes.Allowance {
		if !p.Ledger {
			return probes.Allowance{}
		}
		return probes.Allowance{Series: "ledger", Usual: ledgerSteps, Most: ledgerSteps, Input: ask.LookupWords(p) + ask.PictureTokens(p) + 100, Output: ask.FrameLimit}
	}),
	Examine: func(c *probes.Case) probes.Finding {
		if c.Ledger {
			c.AskAll(ledgerTraffic(c.Plan)...)
		}
		kept, ok := probes.Note[keptLedger](c, "ledger", nil)
		switch {
		case !ok && !c.Ledger:
			return c.Skip("What was really charged. Give the supplier's log with --ledger, now or in a replay.")
		case !ok:
			return c.Unclear("The ledger was not read.")
		case kept.Problem != "":
			return c.Unclear("The ledger could not be read: %s. Check it later with llm-verify replay REPORT --ledger FILE.", probes.Excerpt(kept.Problem))
		}
		return judgeLedger(c, &kept)
	},
}

// The probe's own requests make sure that the ledger has what is most often
// mispriced: a cache write, cache reads with an image in them, a stream and reasoning.
const ledgerSteps = 3

func ledgerTraffic(p *probes.Plan) []probes.Step {
	lookups, picture := ask.Lookups(p, "ledger", ask.LookupWords(p), ledgerSteps), ask.Picture{}.Draw(p)
	return ask.Steps(0, ledgerSteps, func(n int) probes.Step {
		step := lookups[n].Step
		if p.Facts.Takes(wire.ParamImages) {
			step = lookups[n].Illustrated(picture)
		}
		step.Purpose = "A long prompt that repeats, so that the ledger has cached tokens to charge for."
		if n == 2 && p.Facts.Takes(wire.ParamEffort) {
			step.Request.Effort, step.Request.Temperature = wire.EffortLow, nil
		}
		return ask.StreamedIf(n == 1, step)
	})
}

// Records returns a record of each attempt at a completion, apart from private
// ones. A record's Line is its exchange's place in the list, from 1.
func Records(model string, exchanges []*probes.Exchange) []*ledger.Row {
	var records []*ledger.Row
	for i, x := range exchanges {
		for j := range x.Attempts {
			a := &x.Attempts[j]
			if x.To != probes.Lane || x.Private || a.Status == 0 {
				continue
			}
			r := ledger.Witness(model, a.Status, a.Header, wire.ParseReply(x.Dialect, a.Status, a.Body))
			if !x.Ordinary && r.Usage.Prompt() == 0 {
				continue
			}
			if a.Failure != "" && a.Failure != probes.Broken {
				r.Shows = r.Shows&^ledger.Failed | ledger.Cut
			}
			r.Line, r.Time, r.Span = i+1, a.Started, a.Duration()
			records = append(records, &r)
		}
	}
	return records
}

// A keptLedger is the part of a ledger that a report carries, with the price it is judged by.
type keptLedger struct {
	Rows       []*ledger.Row `json:"rows"`
	Price      *meter.Rates  `json:"rates,omitempty"`
	Agreed     bool          `json:"agreed,omitempty"`
	Unreadable int           `json:"unreadable,omitempty"`
	Problem    string        `json:"problem,omitempty"`
}

// Rates prices every row as the model that was ordered.
func (k *keptLedger) Rates(model string, _ time.Time) (*meter.Rates, error) {
	if k.Price == nil {
		return nil, fmt.Errorf("no price is known for model %q", model)
	}
	return k.Price, nil
}

func (k *keptLedger) reconcile(ctx context.Context, c *probes.Case, rows ledger.Rows, each func(*ledger.Entry) error) (*ledger.Summary, error) {
	return ledger.Reconcile(ctx, rows, ledger.Options{
		Prices: k, Agreed: k.Agreed, Now: c.Started, Records: ledger.Slice(Records(c.Model, c.Exchanges())), OnlyRecorded: true, Each: each,
	})
}

// KeepLedger records a ledger's rows for the run's requests in the transcript,
// where [Ledger] judges them. No other row is kept. It reports whether every reply has its row.
func KeepLedger(ctx context.Context, c *probes.Case, rows ledger.Rows, rates *meter.Rates, agreed bool) (covered bool, err error) {
	k := keptLedger{Price: rates, Agreed: agreed}
	covered = true
	_, err = k.reconcile(ctx, c, rows, func(e *ledger.Entry) error {
		switch {
		case e.Standing == ledger.Unreadable:
			k.Unreadable++
		case e.Cause == ledger.NoRow:
			covered = false
		case e.Row != nil && e.Cause != ledger.Overlap:
			row := *e.Row
			row.File = nil // its name is a path on this machine
			k.Rows = append(k.Rows, &row)
		}
		return nil
	})
	if earlier, _ := probes.Note[keptLedger](c, "ledger", nil); err != nil && len(earlier.Rows) > 0 {
		return false, err // a reading that was cut short does not replace one that was not
	} else if err != nil {
		k = keptLedger{Problem: err.Error()}
	}
	probes.Note(c, "ledger", func() keptLedger { return k })
	return covered && err == nil, err
}

// leastCover is the share of replies that must be in the ledger for a pass. It leaves room for a log that lags.
const leastCover = 0.9

func judgeLedger(c *probes.Case, k *keptLedger) probes.Finding {
	var missing, cached, reasoned int
	s, err := k.reconcile(context.Background(), c, ledger.Slice(slices.DeleteFunc(k.Rows, func(r *ledger.Row) bool { return r == nil })), func(e *ledger.Entry) error {
		if e.Cause == ledger.NoRow {
			missing++
		} else if e.Recorded != nil {
			cached, reasoned = cached+int(min(1, e.Recorded.CacheRead)), reasoned+int(min(1, e.Recorded.Reasoning))
		}
		return nil
	})
	if err != nil {
		return c.Unclear("The ledger could not be read: %s. Check it later with llm-verify replay REPORT --ledger FILE.", err)
	}
	f := ledgerVerdict(c, s, missing)
	exchanges := c.Exchanges()
	for _, t := range s.Causes {
		if t.Standing == ledger.Agrees && t.Cause == "" || t.Standing == ledger.Skipped {
			continue
		}
		f = f.Adding(TallyText(c.Phrases, t, s.Currency))
		for _, e := range t.Examples {
			if t.Standing == s.Causes[0].Standing && e.RecordLine > 0 && !slices.Contains(f.Exchanges, exchanges[e.RecordLine-1].Step) {
				f.Exchanges = append(f.Exchanges, exchanges[e.RecordLine-1].Step)
			}
		}
		if t.Cause != "" {
			f = f.Measuring(string(t.Cause), float64(t.Entries))
		}
	}
	f = f.Adding(c.Say("The ledger has %d of the run's %d requests: %d with cache reads and %d with reasoning.", s.Matched, s.Matched+missing, cached, reasoned))
	if k.Unreadable > 0 {
		f = f.Adding(c.Say("Rows that could not be read: %d. llm-verify meter reconcile lists them.", k.Unreadable))
	}
	if s.Matched > 0 {
		f = f.Comparing(Money(s.Charged, s.Currency), Money(s.Due, s.Currency))
	}
	return f.Measuring("matched", float64(s.Matched)).Measuring("missing", float64(missing))
}

func ledgerVerdict(c *probes.Case, s *ledger.Summary, missing int) probes.Finding {
	first := func(is func(*ledger.CauseTally) bool) *ledger.CauseTally {
		if i := slices.IndexFunc(s.Causes, is); i >= 0 {
			return s.Causes[i]
		}
		return nil
	}
	with := func(standing ledger.Standing) *ledger.CauseTally {
		return first(func(t *ledger.CauseTally) bool { return t.Standing == standing })
	}
	if t := with(ledger.Overcharge); t != nil {
		return c.Prove(probes.Overcharge, "The ledger overcharges this run by %s. %s.", Money(s.Overcharged, s.Currency), CauseTitle(c.Phrases, t))
	}
	if t := with(ledger.Disputable); t != nil {
		return c.Defect("The ledger charges %s for requests that failed.", Money(t.Charged, s.Currency))
	}
	if t := first((*ledger.CauseTally).Defect); t != nil {
		return c.Defect("The ledger charges %s too little. %s.", Money(t.Undercharged, s.Currency), CauseTitle(c.Phrases, t))
	}
	if t := with(ledger.Unexplained); t != nil {
		return c.Suspect(probes.Defect, "The ledger differs from the replies, and the cause may be honest. %s.", CauseTitle(c.Phrases, t))
	}
	if s.Matched == 0 || float64(s.Matched) < leastCover*float64(s.Matched+missing) {
		return c.Unclear("The ledger has only %d of the run's %d requests. Export it again, and use llm-verify replay REPORT --ledger FILE.", s.Matched, s.Matched+missing)
	}
	if t := with(ledger.Unchecked); t != nil {
		return c.Unclear("The ledger's counts are no higher than the replies', but its charges were not checked. %s.", CauseTitle(c.Phrases, t))
	}
	ruledOut := c.Say("A ledger that charges these %d requests more than their usage at the price.", s.Matched)
	if s.Undercharged.IsPositive() {
		return c.Pass("The ledger charges %s less than the replies' usage at the price.", Money(s.Undercharged, s.Currency)).RulingOut(ruledOut)
	}
	return c.Pass("The ledger charges each of %d requests as its reply's usage and the price give.", s.Matched).RulingOut(ruledOut)
}
