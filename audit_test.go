package llmverify_test

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/suite"
	"github.com/llmverify/llm-verify/report"
	"github.com/llmverify/llm-verify/scoring"
	"github.com/llmverify/llm-verify/wire"
)

// rustResults are the result ids of the Rust llm-verify.
var rustResults = strings.Fields(`preflight model_catalog schema model_echo missing_version missing_auth invalid_model error_envelope
	stop_reason max_tokens stop_sequence system_adherence sse_format stream_body stream_usage token_recount input_inflation
	output_inflation usage_present cost_ratio hidden_prompt wrapper_marker self_id meta_creator context_claim cutoff_claim
	world_knowledge capability tier_estimate verbosity signature_drift cache_replay id_unique ttft latency tps jitter
	channel_signature official_headers multi_hop`)

func TestAnHonestLanePassesWithinItsBudget(t *testing.T) {
	lanes := map[wire.Dialect]string{wire.Chat: "gpt-4.1", wire.Responses: "gpt-5.4", wire.Anthropic: "claude-opus-4-5", wire.Gemini: "gemini-2.5-pro"}
	for dialect, model := range lanes {
		for name, c := range map[string]struct {
			depth     probes.Depth
			selection suite.Selection
			most      int
		}{
			"turbo":    {"", suite.Selection{Turbo: true}, 9},
			"fast":     {probes.Fast, suite.Selection{}, 12},
			"first 40": {"", suite.Selection{Only: rustResults}, 24},
			"balanced": {"", suite.Selection{}, 36},
			"forensic": {probes.Forensic, suite.Selection{}, 400},
		} {
			onFakeClock(t, string(dialect)+"/"+name, func(t *testing.T) {
				cfg := simulated(t, sim.Config{Model: model, Seed: 1})
				cfg.Lane.Protocol, cfg.Depth, cfg.Selection = dialect, c.depth, c.selection
				r := audit(t, cfg)
				if r.Verdict.Outcome != scoring.Pass || r.Verdict.Footing != probes.OnFloor || completions(r) > c.most {
					t.Errorf("%d completions, at most %d allowed; %s", completions(r), c.most, explain(r))
				}
				if len(r.Verdict.RuledOut) == 0 || len(r.Verdict.NotTested) == 0 {
					t.Errorf("the verdict does not say what it ruled out and left untested: %+v", r.Verdict)
				}
				checkReplay(t, r)
			})
		}
	}
}

func TestAFaultIsNamed(t *testing.T) {
	for behaviour, want := range map[string]struct {
		probe string
		fault probes.Fault
		exit  int
	}{
		"pad-input=1.02":    {"token_recount", probes.Overcharge, 2},
		"pad-input=3":       {"token_recount", probes.Overcharge, 2},
		"pad-output=1.1":    {"output_inflation", probes.Overcharge, 2},
		"drop-system=all":   {"system_adherence", probes.Altered, 2},
		"replay":            {"cache_replay", probes.Altered, 2},
		"ignore=stop":       {"stop_sequence", probes.Altered, 2},
		"ignore=max_tokens": {"max_tokens", probes.Altered, 2},
		"swap":              {"tier_estimate", probes.Substitution, 1},
	} {
		onFakeClock(t, behaviour, func(t *testing.T) {
			for seed := range uint64(3) {
				r := audit(t, simulated(t, sim.Config{Seed: seed, CheapModel: "tiny"}, behaviour))
				if f := r.Result(want.probe); !f.Accuses() || !slices.Equal(r.Verdict.Faults, []probes.Fault{want.fault}) || r.Verdict.ExitCode != want.exit {
					t.Error(explain(r))
				} else if len(f.Exchanges) == 0 || f.Remedy == "" {
					t.Errorf("the finding lacks its exchanges or its remedy: %+v", f)
				}
				checkReplay(t, r)
			}
		})
	}
}

func TestAHiddenPromptIsWatchedWithItsSize(t *testing.T) {
	onFakeClock(t, "300", func(t *testing.T) {
		r := audit(t, simulated(t, sim.Config{}, "hidden-prompt=300"))
		f := r.Result("input_inflation")
		if size := f.Metrics["offset"]; !f.Watch || size < 280 || size > 330 {
			t.Errorf("offset %v; %s", size, explain(r))
		}
	})
}

func TestALaneThatOnlyErrsIsInconclusive(t *testing.T) {
	for _, behaviour := range []string{"status=401", "status=429", "status=500", "block-page"} {
		onFakeClock(t, behaviour, func(t *testing.T) {
			if r := audit(t, simulated(t, sim.Config{}, behaviour)); r.Verdict.ExitCode != 3 || len(r.Verdict.Faults) > 0 || r.RequestCount > 4 {
				t.Error(explain(r))
			}
		})
	}
}

func TestRefusedParametersAreNegotiatedOnce(t *testing.T) {
	onFakeClock(t, "flagship", func(t *testing.T) {
		r := audit(t, simulated(t, sim.Config{}, "refuse=temperature", "refuse=max_tokens", "refuse=low-limit", "exhausted-reasoning"))
		last := r.Transcript.Exchanges[len(r.Transcript.Exchanges)-1]
		if r.Verdict.Outcome != scoring.Pass || len(last.Attempts) != 1 {
			t.Errorf("%s took %d attempts; %s", last.Step, len(last.Attempts), explain(r))
		}
	})
}

func TestAVagueRefusalIsNegotiatedToo(t *testing.T) {
	for _, refused := range []string{"temperature", "stop", "max_tokens"} {
		onFakeClock(t, refused, func(t *testing.T) {
			if r := audit(t, simulated(t, sim.Config{}, "vague-errors", "refuse="+refused)); r.Verdict.Outcome != scoring.Pass {
				t.Error(explain(r))
			}
		})
	}
}

func TestASellerGetsTheFirstFieldThatDiffers(t *testing.T) {
	onFakeClock(t, "pad-input", func(t *testing.T) {
		cfg := simulated(t, sim.Config{}, "pad-input=1.1")
		cfg.Selection.Only = []string{"upstream_diff"}
		trust(&cfg, simulated(t, sim.Config{}))
		f := audit(t, cfg).Result("upstream_diff")
		if !strings.Contains(f.Summary, "In ping, usage.input is") || f.Remedy == "" || !strings.Contains(f.Command, `-H "Authorization: Bearer $LLM_VERIFY_API_KEY"`) {
			t.Errorf("%+v", f)
		}
	})
}

func requestBodies(r *report.Report) map[string]string {
	bodies := map[string]string{}
	for _, x := range r.Transcript.Exchanges {
		bodies[x.Step] = string(x.Last().RequestBody)
	}
	return bodies
}

func TestOneSeedAsksTheSameAtAnyConcurrency(t *testing.T) {
	onFakeClock(t, "seed 5", func(t *testing.T) {
		ask := func(seed uint64, concurrency int) map[string]string {
			cfg := simulated(t, sim.Config{Seed: 5})
			cfg.Seed, cfg.Concurrency = &seed, concurrency
			return requestBodies(audit(t, cfg))
		}
		one := ask(5, 1)
		if !maps.Equal(one, ask(5, 16)) {
			t.Error("the requests depend on the concurrency")
		}
		if one["easy/0"] == ask(6, 1)["easy/0"] {
			t.Error("another seed asks the same questions")
		}
	})
}

func TestLimitsAreNeverPassed(t *testing.T) {
	for name, limits := range map[string]llmverify.Limits{
		"requests": {Requests: 7}, "tokens": {Tokens: 3000}, "cost": {Cost: decimal.RequireFromString("0.01")}, "time": {Time: 5 * time.Second},
	} {
		onFakeClock(t, name, func(t *testing.T) {
			cfg := simulated(t, sim.Config{})
			cfg.Limits = limits
			began := time.Now()
			r := audit(t, cfg)
			over := map[string]bool{
				"requests": r.Spent.Requests > limits.Requests, "tokens": r.Spent.InputTokens+r.Spent.OutputTokens > limits.Tokens,
				"cost": r.Spent.Cost.GreaterThan(limits.Cost), "time": time.Since(began) > limits.Time,
			}
			if over[name] || r.Spent.Requests < 2 || r.Verdict.ExitCode != 3 {
				t.Errorf("spent %+v in %s; %s", r.Spent, time.Since(began), explain(r))
			}
			checkReplay(t, r)
		})
	}
}

func TestSuspicionStaysInsideTheEstimate(t *testing.T) {
	onFakeClock(t, "many faults", func(t *testing.T) {
		run, err := llmverify.Start(simulated(t, sim.Config{CheapModel: "tiny"}, "pad-input=1.2", "pad-output=1.5", "swap", "hidden-prompt", "status=500@0.1"))
		if err != nil {
			t.Fatal(err)
		}
		worst := run.Estimate().Worst
		if err := run.Finish(t.Context()); err != nil {
			t.Fatal(err)
		}
		if r := run.Report(); r.Spent.Requests > worst.Requests || r.Spent.Cost.GreaterThan(*worst.Cost) || run.Stopped() != "" {
			t.Errorf("spent %+v of %+v; %s", r.Spent, worst, explain(r))
		}
	})
}

func TestCancellingKeepsWhatRan(t *testing.T) {
	onFakeClock(t, "after five", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		cfg := simulated(t, sim.Config{})
		cfg.Progress = func(p llmverify.Progress) {
			if p.Done == 5 {
				cancel()
			}
		}
		r, err := llmverify.Audit(ctx, cfg)
		if err != nil || r.Verdict.Outcome != scoring.Inconclusive || len(r.Transcript.Exchanges) < 5 {
			t.Fatalf("%v; %s", err, explain(r))
		}
		checkReplay(t, r)
	})
}

func TestARunSurvivesACrashAfterEveryStep(t *testing.T) {
	onFakeClock(t, "shuffled", func(t *testing.T) {
		cfg := simulated(t, sim.Config{Seed: 3}, "pad-input=1.05")
		cfg.Depth = probes.Fast
		var state []byte
		for order := rand.New(rand.NewPCG(1, 1)); ; cfg.Seed = nil {
			run, err := llmverify.Start(cfg)
			if err == nil && state != nil {
				err = run.Restore(state)
			}
			if err != nil {
				t.Fatal(err)
			}
			wanted := run.Next()
			ready := slices.DeleteFunc(slices.Clone(wanted), func(s probes.Step) bool {
				return slices.ContainsFunc(wanted, func(o probes.Step) bool { return o.ID == s.After })
			})
			if len(ready) == 0 {
				if r := run.Report(); r.Seed != 3 || !slices.Equal(r.Verdict.Faults, []probes.Fault{probes.Overcharge}) {
					t.Error(explain(r))
				}
				return
			}
			if err := run.Send(t.Context(), ready[order.IntN(len(ready)):][:1]); err != nil {
				t.Fatal(err)
			}
			if state, err = run.State(); err != nil || strings.Contains(string(state), testKey) {
				t.Fatalf("the state holds the key, or: %v", err)
			}
		}
	})
}

func TestAWrongConfigurationNamesItsCause(t *testing.T) {
	for cause, change := range map[string]func(*llmverify.Config){
		"model":                     func(c *llmverify.Config) { c.Lane.Model = "" },
		`named "biling"`:            func(c *llmverify.Config) { c.Selection.Only = []string{"biling"} },
		"both required and skipped": func(c *llmverify.Config) { c.Require, c.Selection.Skip = []string{"ttft"}, []string{"perf"} },
		"needs a price":             func(c *llmverify.Config) { c.Lane.Model, c.Limits.Cost = "house-model", decimal.NewFromInt(1) },
		"alpha":                     func(c *llmverify.Config) { c.Alpha = 2 },
	} {
		cfg := simulated(t, sim.Config{})
		change(&cfg)
		if _, err := llmverify.Start(cfg); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", cause, err)
		}
	}
}

func BenchmarkAudit(b *testing.B) {
	for b.Loop() {
		lane, _ := sim.New(sim.Config{})
		audit(b, llmverify.Config{Lane: llmverify.Lane{URL: "http://lane.test", Model: lane.Model()}, Transport: lane.Transport()})
	}
}
