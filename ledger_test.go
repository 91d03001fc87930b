package llmverify_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/meter/ledger"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/report"
	"github.com/llmverify/llm-verify/wire"
)

var ledgerLanes = []llmverify.Lane{
	{Model: "gpt-5", Protocol: wire.Chat}, {Model: "claude-sonnet-4-5", Protocol: wire.Anthropic},
	{Model: "gemini-2.5-pro", Protocol: wire.Gemini}, {Model: "gpt-5.4", Protocol: wire.Responses},
}

func rowsOf(rows []sim.Row) ledger.Rows {
	var file bytes.Buffer
	_ = sim.WriteRows(&file, rows)
	return ledger.Read("ledger.csv", &file, ledger.Layout{})
}

// auditWithLedger audits a simulated lane at the default depth. change may alter the configuration.
func auditWithLedger(t *testing.T, seed uint64, behaviours string, change func(*llmverify.Config, *sim.Lane)) (r *report.Report, lane *sim.Lane) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cfg := llmverify.Config{Lane: ledgerLanes[seed%uint64(len(ledgerLanes))], Seed: &seed}
		var err error
		if lane, err = sim.New(sim.Config{Model: cfg.Lane.Model, Seed: seed, Behaviours: strings.Fields(behaviours), FirstToken: 300 * time.Millisecond, PerToken: 10 * time.Millisecond}); err != nil {
			t.Fatal(err)
		}
		cfg.Lane.URL, cfg.Transport = "https://lane.test", lane.Transport()
		cfg.Ledger = &llmverify.Ledger{Rows: func() ledger.Rows { return rowsOf(lane.Ledger()) }}
		if change != nil {
			change(&cfg, lane)
		}
		if r, err = llmverify.Audit(t.Context(), cfg); err != nil {
			t.Fatal(err)
		}
	})
	return r, lane
}

func TestLedgerSparesHonestLanes(t *testing.T) {
	for i, behaviours := range []string{
		"", "credits=up", "credits=down group-rate=1.5", "group-rate=0.8 credits=up", "shown-overhead", "weak-ids=3 credits=up", "declared-cache", "downgrade-tier",
		"reasoning-outside cache-outside", "usage=provisional cache=first-write", "usage=cumulative metadata-events", "rename=deployment any-name",
		"unreported-reasoning", "exhausted-reasoning", "refuse=temperature rotate-hosts", "status=500@0.1 minimal",
	} {
		t.Run(behaviours, func(t *testing.T) {
			t.Parallel()
			for n := range uint64(*seeds) {
				r, _ := auditWithLedger(t, uint64(i)+n, behaviours, func(cfg *llmverify.Config, _ *sim.Lane) {
					if strings.Contains(behaviours, "group-rate=1.5") {
						cfg.Prices, _ = meter.ReadPrices(strings.NewReader("list_prices: true\nmultiplier: 1.5"))
					}
				})
				if f := r.Result("ledger"); f.Status != probes.Pass {
					t.Errorf("seed %d, %s: %s %s: %s %q", r.Seed, r.Model, f.Status, f.Fault, f.Summary, f.Details)
				}
			}
		})
	}
}

func onlyLedger(cfg *llmverify.Config, _ *sim.Lane) { cfg.Selection.Only = []string{"ledger"} }

func TestWrongRecordsAccuseNoSupplier(t *testing.T) {
	for variant, want := range map[string]ledger.Cause{"cache-added": ledger.RecordAddsCache, "provisional": ledger.RecordProvisional, "missing": ledger.NoRecord, "shifted": ""} {
		for seed := range uint64(*seeds) {
			_, lane := auditWithLedger(t, seed, "buyer-log="+variant, nil)
			s, err := ledger.Reconcile(t.Context(), rowsOf(lane.Ledger()), ledger.Options{Records: rowsOf(lane.BuyerLog())})
			if err != nil {
				t.Fatal(err)
			}
			if variant == "missing" && s.Records == s.Rows {
				continue
			}
			if s.Outcome == "fail" || s.Causes[0].Cause != want || (s.ClockShift == 480) != (variant == "shifted") {
				t.Errorf("%s, seed %d: %s, %s, shifted by %d minutes", variant, seed, s.Outcome, s.Causes[0].Cause, s.ClockShift)
			}
		}
	}
}

func TestLedgerThatComesLater(t *testing.T) {
	lagging := func(wait time.Duration) func(*llmverify.Config, *sim.Lane) {
		return func(cfg *llmverify.Config, lane *sim.Lane) {
			onlyLedger(cfg, lane)
			ready := time.Now().Add(time.Minute)
			cfg.Ledger = &llmverify.Ledger{Wait: wait, Rows: func() ledger.Rows {
				if time.Now().Before(ready) {
					return rowsOf(nil)
				}
				return rowsOf(append(lane.Ledger(), sim.Row{ID: "someone-else's-request", Time: time.Now(), Model: "gpt-5", Tokens: sim.Tokens{Prompt: 5, Visible: 5}}))
			}}
		}
	}
	early, lane := auditWithLedger(t, 0, "markup", lagging(0))
	if early.Verdict.ExitCode != 3 {
		t.Errorf("an empty ledger gave %s: %s", early.Verdict.Outcome, early.Verdict.Reason)
	}
	later, err := llmverify.Replay(early, llmverify.Config{Ledger: &llmverify.Ledger{Rows: func() ledger.Rows { return rowsOf(lane.Ledger()) }}})
	if err != nil || later.Verdict.ExitCode != 2 {
		t.Fatalf("a replay with the ledger gave %v, %v", later.Verdict.Reason, err)
	}

	waited, _ := auditWithLedger(t, 0, "markup", lagging(5*time.Minute))
	var file bytes.Buffer
	if err := waited.WriteJSON(&file); err != nil || strings.Contains(file.String(), "someone-else") {
		t.Errorf("the report holds another request's row, or could not be written: %v", err)
	}
	stored, err := report.Read(&file)
	if err != nil {
		t.Fatal(err)
	}
	again, err := llmverify.Replay(stored, llmverify.Config{})
	if err != nil || waited.Verdict.ExitCode != 2 || fmt.Sprint(*again.Result("ledger")) != fmt.Sprint(*waited.Result("ledger")) {
		t.Errorf("%v\n ran: %v\nthen: %v", err, waited.Result("ledger"), again.Result("ledger"))
	}
}
