package llmverify_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/report"
	"github.com/llmverify/llm-verify/scoring"
)

const flagship = "gpt-4.1"

// closed makes a lane refuse what the closed flagships do.
var closed = []string{"refuse=temperature", "refuse=logprobs"}

func enrolled(behaviours ...string) func() (*reference.File, error) {
	return sync.OnceValues(func() (*reference.File, error) {
		lane, err := sim.New(sim.Config{Model: flagship, Tier: "large", Seed: 99, Behaviours: behaviours})
		if err != nil {
			return nil, err
		}
		cfg := llmverify.Config{Lane: llmverify.Lane{URL: "http://vendor.test", Model: flagship}, Transport: lane.Transport(), Seed: new(uint64(99))}
		made, err := llmverify.Enrol(context.Background(), cfg, llmverify.Enrolment{})
		if err != nil {
			return nil, err
		}
		if lane.Requests() > 300 {
			return nil, fmt.Errorf("the enrolment took %d requests", lane.Requests())
		}
		var stored bytes.Buffer
		if err := made.Write(&stored); err != nil {
			return nil, err
		}
		return reference.Read(&stored)
	})
}

var openReference, closedReference = enrolled(), enrolled(closed...)

func must[T any](t testing.TB, get func() (T, error)) T {
	t.Helper()
	value, err := get()
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// against returns the configuration that only compares a simulated flagship lane with a reference.
func against(t *testing.T, f *reference.File, seed uint64, behaviours ...string) llmverify.Config {
	t.Helper()
	cfg := simulated(t, sim.Config{Model: flagship, Tier: "large", CheapModel: "mid", Seed: seed}, behaviours...)
	cfg.Reference, cfg.Selection.Only = f, []string{reference.ID}
	return cfg
}

func substituted(r *report.Report) bool {
	return slices.Contains(r.Verdict.Faults, probes.Substitution) && r.Verdict.ExitCode == 1
}

func TestAReferenceTellsModelsApart(t *testing.T) {
	for name, c := range map[string]struct {
		file    *reference.File
		refuses []string
	}{"open": {must(t, openReference), nil}, "closed": {must(t, closedReference), closed}} {
		onFakeClock(t, name, func(t *testing.T) {
			for seed := range uint64(3) {
				honest := audit(t, against(t, c.file, seed, c.refuses...))
				if honest.Verdict.Outcome != scoring.Pass || honest.Verdict.Footing != probes.OnReference || honest.Reference.Missed == nil {
					t.Error("honest:", explain(honest))
				}
				swapped := audit(t, against(t, c.file, seed, append(slices.Clip(c.refuses), "swap")...))
				if !substituted(swapped) || swapped.Reference.Asked > 16 {
					t.Error("swapped:", explain(swapped))
				}
				checkReplay(t, honest)
				checkReplay(t, swapped)
			}
		})
	}
}

func TestDilutionIsEstimated(t *testing.T) {
	f := must(t, openReference)
	onFakeClock(t, "30%", func(t *testing.T) {
		r := audit(t, against(t, f, 1, "dilute=0.3"))
		if d := r.Reference.Diverted; d != nil && (d.High < 1) != strings.Contains(r.Verdict.Reason, "went to another model") {
			t.Errorf("diverted %+v; %s", d, explain(r))
		}
		if d := r.Reference.Diverted; !substituted(r) || d == nil || d.Low > 0.3 || d.High < 0.3 {
			t.Errorf("diverted %+v; %s", d, explain(r))
		}
	})
}

func TestADifferenceThatIsNoSubstitutionDoesNotFail(t *testing.T) {
	f := must(t, openReference)
	for _, behaviour := range []string{"hidden-prompt=30", "unsteady", "ignore=temperature", "status=500@0.2", "rotate-hosts", "dense-tokenizer"} {
		onFakeClock(t, behaviour, func(t *testing.T) {
			if r := audit(t, against(t, f, 2, behaviour)); r.Verdict.Outcome == scoring.Fail {
				t.Error(explain(r))
			}
		})
	}
}

// trust gives a run another simulated lane as its live reference.
func trust(cfg *llmverify.Config, trusted llmverify.Config) {
	lane := cfg.Transport
	cfg.Trusted = &llmverify.Lane{URL: "http://vendor.test", Key: testKey, Protocol: cfg.Lane.Protocol}
	cfg.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		if r.URL.Host == "vendor.test" {
			return trusted.Transport.RoundTrip(r)
		}
		return lane.RoundTrip(r)
	})
}

func TestALiveReference(t *testing.T) {
	for behaviour, want := range map[string]scoring.Outcome{"any-name": scoring.Pass, "swap": scoring.Fail} {
		onFakeClock(t, behaviour, func(t *testing.T) {
			cfg := against(t, nil, 1, behaviour)
			trust(&cfg, against(t, nil, 2))
			r := audit(t, cfg)
			if r.Verdict.Outcome != want {
				t.Error(explain(r))
			}
			checkReplay(t, r)
		})
	}
}

func TestAReportKeepsTheReferencePrivateUnlessRevealed(t *testing.T) {
	f := must(t, openReference)
	onFakeClock(t, "swap", func(t *testing.T) {
		cfg := against(t, f, 1, "swap")
		sealed := audit(t, cfg)
		text := asJSON(t, sealed)
		if strings.Contains(text, f.Salt) || slices.ContainsFunc(f.Openings.Items, func(o reference.Opening) bool { return strings.Contains(text, o.Prompt[len(o.Prompt)-45:]) }) {
			t.Error("the report gives away an item or the salt")
		}
		if _, err := llmverify.Replay(sealed, llmverify.Config{Reference: f}); err == nil {
			t.Error("sealed items were graded again")
		}
		cfg.Reveal = true
		revealed := audit(t, cfg)
		// A buyer who edits the scores is found out when the replies are graded again.
		honest := against(t, f, 1)
		honest.Reveal = true
		forged := audit(t, honest)
		forged.Transcript.Notes["reference"] = revealed.Transcript.Notes["reference"]
		for want, stored := range map[scoring.Outcome]*report.Report{scoring.Fail: revealed, scoring.Pass: forged} {
			if again, err := llmverify.Replay(stored, llmverify.Config{Reference: f}); err != nil || again.Verdict.Outcome != want {
				t.Errorf("want %s: %v; %s", want, err, explain(again))
			}
		}
	})
}

func TestAnotherVocabularyIsALead(t *testing.T) {
	f := must(t, openReference)
	for name, c := range map[string]struct {
		reference  *reference.File
		behaviours []string
		watched    bool
	}{
		"the model's own":             {f, nil, false},
		"against the known":           {nil, []string{"dense-tokenizer=cl100k"}, true},
		"against a reference":         {f, []string{"dense-tokenizer=small"}, true},
		"a multiplier is no mismatch": {nil, []string{"pad-input=1.2"}, false},
	} {
		onFakeClock(t, name, func(t *testing.T) {
			cfg := against(t, c.reference, 1, c.behaviours...)
			cfg.Selection.Only = []string{"tokenizer_match"}
			if r := audit(t, cfg); r.Result("tokenizer_match").Watch != c.watched || len(r.Verdict.Faults) > 0 {
				t.Error(explain(r))
			}
		})
	}
}

func BenchmarkForensicRunAgainstAReference(b *testing.B) {
	f := must(b, closedReference)
	for b.Loop() {
		lane, _ := sim.New(sim.Config{Model: flagship, Tier: "large", Behaviours: closed})
		audit(b, llmverify.Config{Lane: llmverify.Lane{URL: "http://lane.test", Model: flagship}, Transport: lane.Transport(), Reference: f, Depth: probes.Forensic, Seed: new(uint64(1))})
	}
}

func TestAnEnrolmentCarriesOnFromItsCheckpoint(t *testing.T) { synctest.Test(t, testCarryingOn) }

func testCarryingOn(t *testing.T) {
	e := llmverify.Enrolment{Requests: 150}
	want, err := llmverify.Enrol(t.Context(), simulated(t, sim.Config{Seed: 1}), e)
	if err != nil {
		t.Fatal(err)
	}
	var saved []byte
	cfg := simulated(t, sim.Config{Seed: 1})
	cfg.Limits.Requests, cfg.Checkpoint = 100, func(state []byte) error { saved = state; return nil }
	if _, err := llmverify.Enrol(t.Context(), cfg, e); err == nil {
		t.Fatal("an enrolment that met its limit made a reference")
	}
	cfg.Limits.Requests, cfg.Seed = 0, nil
	run, err := llmverify.StartEnrolment(cfg, e)
	if err == nil {
		err = errors.Join(run.Restore(saved), run.Finish(t.Context()))
	}
	if err != nil {
		t.Fatal(err)
	}
	got := must(t, run.Reference)
	if got.Created = want.Created; got.Hash() != want.Hash() {
		t.Errorf("the reference holds %s, and one made in one go %s", got.Contents(nil), want.Contents(nil))
	}
}
