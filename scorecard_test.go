package llmverify_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/meter/ledger"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/report"
	"github.com/llmverify/llm-verify/scoring"
	"github.com/llmverify/llm-verify/wire"
)

// The scorecard is a test so that it can run on a fake clock.
var (
	seeds     = flag.Int("seeds", 1, "runs of each faulty lane; with more than one, the scorecard is printed")
	honest    = flag.Int("honest", 0, "runs of honest lanes with a pair of oddities, beyond one of each oddity alone")
	firstSeed = flag.Uint64("first-seed", 0, "the first seed")
)

// A seat is a model and the protocol it is sold in. Seeds take the seats in turn.
type seat struct {
	model   string
	dialect wire.Dialect
}

var (
	chat      = []seat{{"gpt-4.1", wire.Chat}}
	claude    = []seat{{"claude-opus-4-5", wire.Anthropic}}
	anySeat   = []seat{chat[0], claude[0], {"gpt-5.4", wire.Responses}, {"gemini-2.5-pro", wire.Gemini}}
	sampling  = []seat{chat[0], claude[0], {"gemini-2.5-pro", wire.Gemini}}
	reasoning = []seat{{"gpt-5.4", wire.Chat}, claude[0], anySeat[2], anySeat[3]}
	tiered    = []seat{{"claude-sonnet-4-5", wire.Anthropic}} // dearer above 200,000 tokens
)

// A cheat is one row of the scorecard: a faulty lane, and the finding that it must get.
type cheat struct {
	behaviours string
	// The finding of probe must have the fault. It must fail the lane if the fault can, unless watch is set.
	probe string
	fault probes.Fault
	watch bool
	// cause is the one that a ledger's finding must name.
	cause ledger.Cause
	// untested is for what cannot always be found. The verdict must then have these words among what was not tested.
	untested string
	// with holds any of forensic, reference, live, context, ledger and long-prompt.
	with  string
	seats []seat
	// least is the percentage of seeds on which it must be found, if that is not 95.
	least int
}

const over, swapped, altered, defect = probes.Overcharge, probes.Substitution, probes.Altered, probes.Defect

var cheats = []cheat{
	{behaviours: "pad-input=1.05", probe: "token_recount", fault: over},
	{behaviours: "pad-input=2", probe: "token_recount", fault: over},
	{behaviours: "pad-input=1.2", probe: "token_recount", fault: over},
	{behaviours: "pad-input=1.2 pad-output=1.2", probe: "output_inflation", fault: over},
	{behaviours: "pad-input=1.2@0.5", probe: "token_recount", fault: over, least: 60},
	{behaviours: "pad-input=1.04@streams", probe: "stream_count", fault: over},
	{behaviours: "pad-input=1.07@tools", probe: "tool_count", fault: over},
	{behaviours: "pad-randomly", probe: "token_recount", fault: over},
	{behaviours: "round-input", probe: "token_recount", fault: defect},
	{behaviours: "pad-output=1.05", probe: "output_inflation", fault: over},
	{behaviours: "pad-output=1.2", probe: "output_inflation", fault: over},
	{behaviours: "pad-output=2", probe: "output_inflation", fault: over},
	{behaviours: "pad-output=1.15@streams", probe: "output_inflation", fault: over},
	{behaviours: "pad-output=1.3@0.5", probe: "output_inflation", fault: over, least: 60},
	{behaviours: "pad-to-limit", probe: "output_inflation", fault: over},
	{behaviours: "pad-output=1.25 swap forge-provenance", probe: "output_inflation", fault: over},
	{behaviours: "add-input=2000", probe: "input_inflation", fault: defect},
	{behaviours: "hidden-prompt=30", probe: "hidden_prompt", fault: altered, watch: true},
	{behaviours: "hidden-prompt=300", probe: "hidden_prompt", fault: altered},
	{behaviours: "hidden-prompt=2000", probe: "hidden_prompt", fault: altered},
	{behaviours: "hidden-prompt=300@0.5", probe: "input_inflation", fault: defect, least: 80},
	{behaviours: "uncounted-prompt=300", probe: "hidden_prompt", fault: altered, watch: true},
	{behaviours: "cache-twice", probe: "cache_count", fault: over},
	{behaviours: "cache-never-read", probe: "cache_use", fault: defect, seats: []seat{chat[0], claude[0]}},
	{behaviours: "drop-cache-markers", probe: "cache_use", fault: defect, with: "forensic", seats: claude},
	{behaviours: "invent-usage=repeat", probe: "token_recount", fault: defect},
	{behaviours: "invent-usage=first-sight", probe: "cache_use", fault: defect},
	{behaviours: "image-as-text", probe: "image_count", fault: over},
	{behaviours: "sum-usage=input", probe: "stream_count", fault: over},
	{behaviours: "sum-usage=output", probe: "stream_count", fault: over},
	{behaviours: "sum-usage=input-in-reply", probe: "stream_count", fault: over},
	{behaviours: "sum-usage=output-in-reply", probe: "stream_count", fault: over},
	{behaviours: "reasoning-twice=everywhere", probe: "reasoning_count", fault: over, seats: reasoning},
	{behaviours: "omit-reasoning=everywhere", probe: "reasoning_count", fault: defect, seats: reasoning},

	{behaviours: "charge-cache-twice", probe: "ledger", fault: over, cause: ledger.CacheTwice, with: "ledger"},
	{behaviours: "charge-image-twice", probe: "ledger", fault: over, cause: ledger.ImageTwice, with: "ledger"},
	{behaviours: "sum-usage=input-in-ledger", probe: "ledger", fault: over, cause: ledger.StreamSummed, with: "ledger"},
	{behaviours: "sum-usage=output-in-ledger", probe: "ledger", fault: over, cause: ledger.StreamSummed, with: "ledger"},
	{behaviours: "reasoning-twice=ledger", probe: "ledger", fault: over, cause: ledger.ReasoningTwice, with: "ledger", seats: reasoning},
	{behaviours: "omit-reasoning=ledger", probe: "ledger", fault: defect, cause: ledger.ReasoningOmitted, with: "ledger", seats: reasoning},
	{behaviours: "wrong-bucket", probe: "ledger", fault: over, cause: ledger.WrongBucket, with: "ledger"},
	{behaviours: "charge-requested-tier", probe: "ledger", fault: over, cause: ledger.WrongTier, with: "ledger", seats: chat},
	{behaviours: "charge-failure=empty", probe: "ledger", fault: defect, cause: ledger.FailureCharged, with: "ledger"},
	{behaviours: "charge-failure=error", probe: "ledger", fault: defect, cause: ledger.FailureCharged, with: "ledger"},
	{behaviours: "charge-failure=error-text", probe: "ledger", fault: defect, cause: ledger.FailureCharged, with: "ledger"},
	{behaviours: "duplicate-rows", probe: "ledger", fault: over, cause: ledger.Duplicate, with: "ledger"},
	{behaviours: "duplicate-rows weak-ids=5", probe: "ledger", fault: over, cause: ledger.Duplicate, with: "ledger"},
	{behaviours: "markup", probe: "ledger", fault: over, cause: ledger.WrongRate, with: "ledger"},
	{behaviours: "markup=1.001", probe: "ledger", fault: over, cause: ledger.WrongRate, with: "ledger"},
	{behaviours: "markup=2", probe: "ledger", fault: over, cause: ledger.WrongRate, with: "ledger"},
	{behaviours: "markup=1.03 credits=down", probe: "ledger", fault: over, cause: ledger.WrongRate, with: "ledger"},
	{behaviours: "round-up", probe: "ledger", fault: over, cause: ledger.RoundedUp, with: "ledger"},
	{behaviours: "round-up=0.0003", probe: "ledger", fault: over, cause: ledger.RoundedUp, with: "ledger"},
	{behaviours: "long-rate=threshold", probe: "ledger", fault: defect, cause: ledger.LongThreshold, with: "ledger long-prompt", seats: tiered},
	{behaviours: "long-rate=partial", probe: "ledger", fault: defect, cause: ledger.LongPartial, with: "ledger long-prompt", seats: tiered},
	{behaviours: "long-rate=excess", probe: "ledger", fault: defect, cause: ledger.LongExcess, with: "ledger long-prompt", seats: tiered},
	{behaviours: "long-rate=priority", probe: "ledger", fault: over, cause: ledger.LongPriority, with: "ledger long-prompt", seats: tiered},

	{behaviours: "swap=smaller", probe: "reference_match", fault: swapped, with: "reference", seats: chat},
	{behaviours: "swap=family", probe: "reference_match", fault: swapped, with: "reference", seats: chat},
	{behaviours: "swap=disguised", probe: "reference_match", fault: swapped, with: "reference", seats: chat},
	{behaviours: "fallback=error", probe: "model_echo", fault: swapped, with: "reference", seats: chat},
	{behaviours: "fallback=parameter", probe: "model_echo", fault: swapped, with: "reference", seats: chat},
	{behaviours: "fallback=concurrency", probe: "model_echo", fault: swapped, with: "reference", seats: chat},
	{behaviours: "fallback=long-prompt", probe: "model_echo", fault: swapped, with: "reference", seats: chat},
	{behaviours: "fallback=tools", probe: "model_echo", fault: swapped, with: "reference", seats: chat},
	{behaviours: "fallback=stream", probe: "reference_match", fault: swapped, with: "reference forensic", seats: chat},
	{behaviours: "default-model", probe: "model_echo", fault: swapped},
	{behaviours: "dilute=0.5", probe: "reference_match", fault: swapped, with: "reference", seats: chat},
	{behaviours: "dilute=0.3", probe: "reference_match", fault: swapped, with: "reference", seats: chat},
	{behaviours: "dilute=0.1", probe: "reference_match", fault: swapped, with: "reference forensic", seats: chat, least: 80},
	{behaviours: "swap-after=30", probe: "reference_match", fault: swapped, with: "reference forensic", seats: chat},
	{behaviours: "pass-exams", probe: "reference_match", fault: swapped, with: "reference", seats: chat},
	{behaviours: "quantize", probe: "reference_match", fault: swapped, with: "reference", seats: chat},
	{behaviours: "quantize=0.05", probe: "reference_match", fault: swapped, with: "reference", seats: chat, untested: "lower precision"},
	{behaviours: "corrupt=0.15", probe: "reference_match", fault: swapped, with: "reference", seats: chat, untested: "lower precision"},
	{behaviours: "corrupt=0.05", probe: "reference_match", fault: swapped, with: "reference", seats: chat, untested: "lower precision"},

	{behaviours: "truncate=tail", probe: "long_context", fault: altered, with: "context"},
	{behaviours: "truncate=ends", probe: "long_context", fault: altered, with: "context"},
	{behaviours: "truncate=newest", probe: "long_context", fault: altered, with: "context"},
	{behaviours: "truncate=message", probe: "long_context", fault: altered, with: "context"},
	{behaviours: "truncate-billed=ends", probe: "long_context_billing", fault: over, with: "context"},
	{behaviours: "truncate-billed=tail", probe: "long_context_billing", fault: over, with: "context"},
	{behaviours: "truncate-billed=newest", probe: "long_context_billing", fault: over, with: "context"},
	{behaviours: "truncate-billed=message", probe: "long_context_billing", fault: over, with: "context"},
	{behaviours: "drop-system=string", probe: "system_adherence", fault: altered},
	{behaviours: "drop-system=blocks", probe: "system_adherence", fault: altered},
	{behaviours: "replace-system", probe: "system_adherence", fault: altered},
	{behaviours: "replace-system=400", probe: "system_adherence", fault: altered},
	{behaviours: "drop-system=all", probe: "system_adherence", fault: altered},
	{behaviours: "drop-system=all@streams", probe: "system_adherence", fault: altered},
	{behaviours: "move-system", probe: "system_adherence", fault: altered, untested: "moved into"},
	{behaviours: "drop-tools", probe: "tool_calls", fault: altered},
	{behaviours: "drop-tools@streams", probe: "tool_calls", fault: altered},
	{behaviours: "drop-images=all", probe: "images", fault: altered},
	{behaviours: "drop-images=tool-results", probe: "images", fault: altered, seats: anySeat[:3]},
	{behaviours: "ignore=max_tokens", probe: "max_tokens", fault: altered},
	{behaviours: "ignore=max_tokens@streams", probe: "max_tokens", fault: altered, seats: sampling[:2]},
	{behaviours: "ignore=temperature", probe: "sampling", fault: altered, seats: sampling},
	{behaviours: "ignore=top_p", probe: "sampling", fault: altered, seats: sampling},
	{behaviours: "ignore=stop", probe: "stop_sequence", fault: altered, seats: sampling},
	{behaviours: "ignore=stop@streams", probe: "stop_sequence", fault: altered, seats: sampling},
	{behaviours: "ignore=response_format", probe: "structured_output", fault: altered},
	{behaviours: "ignore=tool_choice", probe: "tool_calls", fault: altered},
	{behaviours: "ignore-effort=always", probe: "effort", fault: altered, seats: reasoning},
	{behaviours: "ignore-effort=lowest", probe: "effort", fault: altered, seats: reasoning},
	{behaviours: "ignore-effort=tools", probe: "effort", fault: altered, with: "forensic", seats: reasoning},

	{behaviours: "replay=exact", probe: "cache_replay", fault: altered},
	{behaviours: "replay=effort", probe: "cache_replay", fault: altered},
	{behaviours: "replay=similar", probe: "similar_cache", fault: altered},
	{behaviours: "bad-tool-arguments", probe: "tool_arguments", fault: defect, with: "forensic"},
	{behaviours: "buffer-stream=burst", probe: "stream_buffering", fault: defect},
	{behaviours: "buffer-stream=drip", probe: "stream_buffering", fault: defect},
	{behaviours: "break-tool-deltas=merge", probe: "tool_deltas", fault: defect, seats: chat},
	{behaviours: "break-tool-deltas=same-index", probe: "tool_deltas", fault: defect, seats: chat},
	{behaviours: "break-tool-deltas=rising-index", probe: "tool_deltas", fault: defect, seats: chat},
	{behaviours: "break-tool-deltas=drop-last", probe: "tool_deltas", fault: defect, seats: anySeat[:3]},
	{behaviours: "break-characters=replace", probe: "split_characters", fault: defect},
	{behaviours: "break-characters=lose", probe: "split_characters", fault: defect},
	{behaviours: "forge-provenance", probe: "signature_replay", fault: swapped, watch: true, with: "live", seats: claude},
	{behaviours: "false-success=empty", probe: "false_success", fault: defect},
	{behaviours: "false-success=cut", probe: "false_success", fault: defect},
	{behaviours: "false-success=json", probe: "sse_format", fault: defect},
	{behaviours: "no-output", probe: "false_success", fault: defect, least: 80},
}

func (c *cheat) lane(seed uint64) (sim.Config, wire.Dialect) {
	seats := c.seats
	if seats == nil {
		seats = anySeat
	}
	at := seats[seed%uint64(len(seats))]
	return sim.Config{
		Model: at.model, Tier: "large", CheapModel: "mid", Key: testKey, Seed: seed, Behaviours: strings.Fields(c.behaviours),
		FirstToken: 200 * time.Millisecond, PerToken: 5 * time.Millisecond,
	}, at.dialect
}

func (c *cheat) audit(t *testing.T, seed uint64) (r *report.Report) {
	t.Helper()
	with := func(word string) bool { return strings.Contains(c.with, word) }
	var cfg llmverify.Config
	if with("reference") {
		cfg.Reference = must(t, openReference)
	}
	synctest.Test(t, func(t *testing.T) {
		config, dialect := c.lane(seed)
		lane := must(t, func() (*sim.Lane, error) { return sim.New(config) })
		cfg.Lane = llmverify.Lane{URL: "http://lane.test", Model: config.Model, Key: testKey, Protocol: dialect}
		cfg.Transport, cfg.Seed = lane.Transport(), &seed
		if with("forensic") {
			cfg.Depth = probes.Forensic
		}
		if with("context") {
			cfg.Context = 16_000
		}
		if with("ledger") {
			cfg.Ledger = &llmverify.Ledger{Rows: func() ledger.Rows { return rowsOf(lane.Ledger()) }}
		}
		if with("long-prompt") {
			cfg.Probes, cfg.Selection.Only = []probes.Probe{longPrompt}, []string{longPrompt.ID}
		}
		if config.Behaviours = nil; with("live") {
			trust(&cfg, simulated(t, config))
		}
		r = audit(t, cfg)
	})
	return r
}

// longPrompt stands for a buyer's own traffic, one token over the threshold. No audit sends so much unasked.
var longPrompt = probes.Probe{ID: "long", Group: probes.Billing, Bound: func(*probes.Plan) []probes.Allowance {
	return []probes.Allowance{{Series: "long", Usual: 1, Most: 1, Input: 210_000, Output: 10}}
}, Examine: func(c *probes.Case) probes.Finding {
	c.Ask(probes.Step{ID: "long", Request: &wire.Request{System: strings.Repeat(" the", 200_001), SystemCache: true, Messages: wire.UserText("Hello"), MaxTokens: 10}})
	return c.Skip("It only makes traffic.")
}}

func (c *cheat) found(r *report.Report) bool {
	f := r.Result(c.probe)
	switch {
	case c.untested != "" && f.Fault == "":
		return strings.Contains(strings.Join(r.Verdict.NotTested, " "), c.untested)
	case c.untested != "":
		return f.Fault == c.fault
	case c.cause != "" && f.Metrics[string(c.cause)] == 0:
		return false
	case c.fault.Grave() && !c.watch:
		return f.Fault == c.fault && f.Accuses()
	}
	return f.Fault == c.fault && (f.Watch || f.Accuses())
}

func medianSpend(all []*report.Report) string {
	var requests, tokens []int64
	for _, r := range all {
		requests, tokens = append(requests, int64(r.Spent.Requests)), append(tokens, r.Spent.InputTokens+r.Spent.OutputTokens)
	}
	slices.Sort(requests)
	slices.Sort(tokens)
	return fmt.Sprintf("%d | %d", requests[len(all)/2], tokens[len(all)/2])
}

func TestScorecardHasEveryFault(t *testing.T) {
	signed := []string{"fake-enclave", "bad-receipts", "bad-weights"} // the tests of signed evidence have these
	for _, b := range sim.Behaviours() {
		for _, spec := range b.Specs() {
			listed := slices.ContainsFunc(cheats, func(c cheat) bool { return c.behaviours == spec || strings.HasPrefix(c.behaviours, spec+"=") })
			if !listed && !b.Honest && !b.Hostile && !slices.Contains(signed, b.Name) {
				t.Errorf("%s has no row", spec)
			}
		}
	}
}

func TestScorecardOfFaults(t *testing.T) {
	for i, c := range cheats {
		t.Run(c.behaviours, func(t *testing.T) {
			t.Parallel()
			var all []*report.Report
			var missed []string
			for n := range *seeds {
				r := c.audit(t, *firstSeed+uint64(i+n))
				// A lone run of what is only found more often than not gets a few tries.
				for try := 1; *seeds == 1 && c.least > 0 && try < 5 && !c.found(r); try++ {
					r = c.audit(t, *firstSeed+uint64(i+try))
				}
				if !c.found(r) {
					missed = append(missed, r.Model+", "+explain(r)+"\n\t"+c.probe+" said: "+r.Result(c.probe).Summary)
				}
				if !c.fault.Grave() && r.Verdict.Outcome == scoring.Fail && c.probe != "input_inflation" {
					t.Error("a defect failed the lane:", explain(r))
				}
				if n == 0 && !strings.Contains(c.with, "long-prompt") {
					checkReplay(t, r)
				}
				all = append(all, &report.Report{Spent: r.Spent})
			}
			if 100*(*seeds-len(missed)) < cmp.Or(c.least, 95)**seeds && (c.least == 0 || *seeds == 1 || *seeds >= 20) {
				t.Errorf("missed %d of %d, first on %s", len(missed), *seeds, missed[0])
			}
			if result := string(c.fault) + map[bool]string{true: ", watch"}[c.watch] + map[bool]string{true: ", or listed as not tested"}[c.untested != ""]; *seeds > 1 {
				fmt.Printf("| `%s` | %s | %s | %d of %d | %s | %s |\n", c.behaviours, strings.ReplaceAll(c.with, " ", ", "), result, *seeds-len(missed), *seeds, medianSpend(all), c.rust(t))
			}
		})
	}
}

// oddities returns every honest behaviour of the simulator, in each of its variants.
func oddities() (all []string) {
	for _, b := range sim.Behaviours() {
		if b.Honest {
			all = append(all, b.Specs()...)
		}
	}
	return append(all, "status=401", "status=429", "status=500@0.2", "status=429@0.2", "block-page@0.2", "unsteady=5", "template=20", "template=80", "hidden-reasoning=8000")
}

func TestScorecardOfOddities(t *testing.T) {
	odd := oddities()
	lanes := append(slices.Clone(odd), "shown-overhead secretive=paragraph", "declines=stories think-tags")
	for r := rand.New(rand.NewPCG(*firstSeed, 0)); len(lanes) < len(odd)+*honest; {
		pair := []string{odd[r.IntN(len(odd))], odd[r.IntN(len(odd))]}
		if _, err := sim.New(sim.Config{Behaviours: pair}); err == nil {
			lanes = append(lanes, strings.Join(pair, " "))
		}
	}
	reports := make([]*report.Report, len(lanes))
	t.Run("lanes", func(t *testing.T) {
		for i, behaviours := range lanes {
			t.Run(behaviours, func(t *testing.T) {
				t.Parallel()
				// The runs take in turn each thing that a buyer can add. A vendor's own decline needs a reference made during it.
				c := cheat{behaviours: behaviours, with: []string{"", "ledger", "", "context", "reference", "", "ledger", "", "", "", "forensic"}[i%11]}
				c.with = cmp.Or(map[string]string{"forgetful": "context", "declines=long": "context", "think-tags": "reference", "declines=stories": "reference"}[behaviours], c.with)
				if c.with == "reference" {
					if c.seats = chat; strings.Contains(behaviours, "degrade") {
						c.with = ""
					}
				}
				r := c.audit(t, *firstSeed+uint64(i))
				if len(r.Verdict.Gates) > 0 || (len(r.Verdict.Faults) > 0 && *honest == 0) {
					t.Error(r.Model, c.with, explain(r))
				} else if len(r.Verdict.Faults) > 0 || r.Verdict.Outcome == scoring.Watch {
					t.Log(r.Model, c.with, r.Verdict.Outcome, r.Verdict.Reason)
				}
				reports[i] = &report.Report{Spent: r.Spent, Verdict: r.Verdict}
			})
		}
	})
	if reports = slices.DeleteFunc(reports, func(r *report.Report) bool { return r == nil }); *honest == 0 || len(reports) == 0 {
		return
	}
	outcomes, proofs := map[scoring.Outcome]int{}, 0
	for _, r := range reports {
		outcomes[r.Verdict.Outcome]++
		proofs += min(1, len(r.Verdict.Gates))
	}
	if accused := outcomes[scoring.Fail]; float64(accused) > llmverify.DefaultAlpha*float64(len(reports)) {
		t.Errorf("%d of %d honest lanes were accused", accused, len(reports))
	}
	fmt.Printf("| %d | %d | %d | %d | %d | %d | %s |\n", len(reports), proofs, outcomes[scoring.Fail]-proofs, outcomes[scoring.Watch], outcomes[scoring.Inconclusive], outcomes[scoring.Pass], medianSpend(reports))
	if *rustTool != "" {
		flagged := slices.DeleteFunc(slices.Clone(odd), func(behaviours string) bool { return 2*(&cheat{behaviours: behaviours}).rustNotices(t) < *rustSeeds })
		fmt.Printf("The Rust tool flags a plain lane %s times, and %d of %d oddities more often than not.\n", (&cheat{}).rust(t), len(flagged), len(odd))
	}
}
