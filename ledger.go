package llmverify

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/llmverify/llm-verify/meter/ledger"
	"github.com/llmverify/llm-verify/probes/billing"
)

// A Ledger is where a run finds the supplier's log of its requests.
type Ledger struct {
	// Rows returns the log as it stands now. It is called once the requests are done.
	Rows func() ledger.Rows
	// Wait is how long to keep calling Rows until the log covers the run, and
	// Waiting, if set, is told once that the wait has begun.
	Wait    time.Duration
	Waiting func()
}

// ledgerPause is the time between two readings of a ledger.
const ledgerPause = 2 * time.Second

// ReadLedger records the ledger's rows for the requests so far. [Run.Finish]
// calls it. A ledger that cannot be read is a finding, so that the run is not lost.
func (r *Run) ReadLedger(ctx context.Context) {
	if r.ledger == nil {
		return
	}
	deadline := time.Now().Add(r.ledger.Wait)
	for first := true; ; first = false {
		covered, _ := billing.KeepLedger(ctx, r.wholeCase(), r.ledger.Rows(), r.plan.Rates, r.plan.Agreed)
		if covered || !time.Now().Before(deadline) {
			return
		}
		if first && r.ledger.Waiting != nil {
			r.ledger.Waiting()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(ledgerPause, time.Until(deadline))):
		}
	}
}

// replayLedger checks a stored run against a ledger that was exported after it.
func (r *Run) replayLedger(cfg *Config) error {
	rates, agreed := r.plan.Rates, r.plan.Agreed
	if cfg.Prices != nil {
		rates, _ = cfg.Prices.Rates(cmp.Or(r.plan.Claimed, r.plan.Model), r.plan.Started) // with no price, the counts are still compared
		agreed = cfg.Prices.IsContract()
	}
	if id := billing.Ledger.ID; !slices.Contains(r.plan.Probes, id) {
		r.probes, r.plan.Probes = append(r.probes, billing.Ledger), append(slices.Clip(r.plan.Probes), id)
		r.unselected = slices.DeleteFunc(slices.Clone(r.unselected), func(other string) bool { return other == id })
	}
	_, err := billing.KeepLedger(context.Background(), r.wholeCase(), cfg.Ledger.Rows(), rates, agreed)
	return err
}
