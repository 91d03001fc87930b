package llmverify_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/meter/bpe"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/scoring"
	"github.com/llmverify/llm-verify/wire"
)

// A gateway stands before a simulated lane.
type gateway struct {
	// prompts is the share of items that get an added prompt. The simulated model
	// reads only its question, so that is where the prompt goes.
	prompts float64
	// count, if set, replaces the input count with one of the buyer's own request.
	count func(text string) int
	// limit, if set, changes the output limit.
	limit func(int) int
	// refuses, if set, picks the requests that get an error.
	refuses func(*wire.Request) bool
}

var usageCounts = regexp.MustCompile(`"prompt_tokens":\d+|"total_tokens":\d+,?`)

func (g gateway) before(cfg llmverify.Config) llmverify.Config {
	lane := cfg.Transport
	cfg.Transport = roundTripper(func(in *http.Request) (*http.Response, error) {
		if in.Method != http.MethodPost {
			return lane.RoundTrip(in)
		}
		body, _ := io.ReadAll(in.Body)
		r, err := wire.DecodeRequest(wire.Chat, body)
		if err != nil {
			return nil, err
		}
		if g.refuses != nil && g.refuses(r) {
			return &http.Response{StatusCode: http.StatusPaymentRequired, Body: io.NopCloser(strings.NewReader(`{"error":{"message":"No credit."}}`))}, nil
		}
		asked := wire.JoinText(r.Messages[0].Parts)
		if r.System != "" && generator.Rand(1, asked).Float64() < g.prompts {
			r.Messages = wire.UserText(strings.ReplaceAll(asked, " a ", " a, kindly, ") + " Be polite.")
		}
		if g.limit != nil {
			r.MaxTokens = g.limit(r.MaxTokens)
		}
		if body, err = wire.EncodeRequest(wire.Chat, r); err != nil {
			return nil, err
		}
		in = in.Clone(in.Context())
		in.Body, in.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		out, err := lane.RoundTrip(in)
		if err != nil || g.count == nil {
			return out, err
		}
		defer out.Body.Close()
		body, err = io.ReadAll(out.Body)
		body = usageCounts.ReplaceAllFunc(body, func(field []byte) []byte {
			if bytes.HasPrefix(field, []byte(`"prompt`)) {
				return []byte(`"prompt_tokens":` + strconv.Itoa(g.count(r.System+"\n"+asked)))
			}
			return bytes.Replace(field, []byte("total"), []byte("other"), 1)
		})
		return &http.Response{StatusCode: out.StatusCode, Header: http.Header{"Content-Type": out.Header["Content-Type"]}, Body: io.NopCloser(bytes.NewReader(body))}, err
	})
	return cfg
}

func cl100k(text string) int { return bpe.CL100k().Count(text) }

func TestAnAddedPromptIsNeverASubstitution(t *testing.T) {
	for kind, c := range map[string]struct {
		file    *reference.File
		refuses []string
	}{"open": {must(t, openReference), nil}, "closed": {must(t, closedReference), closed}} {
		for name, g := range map[string]gateway{
			"counted":                      {prompts: 1},
			"on half of the requests":      {prompts: 0.5},
			"left out of a recount":        {prompts: 1, count: cl100k},
			"left out of an estimate":      {prompts: 1, count: func(text string) int { return len(text) / 4 }},
			"recounted, with a wide limit": {prompts: 1, count: cl100k, limit: func(n int) int { return n + 40 }},
		} {
			onFakeClock(t, kind+", "+name, func(t *testing.T) {
				cfg := g.before(against(t, c.file, 1, c.refuses...))
				cfg.Selection.Only = append(cfg.Selection.Only, "tokenizer_match")
				r := audit(t, cfg)
				if f := r.Result(reference.ID); r.Verdict.Outcome != scoring.Watch || !f.Watch || f.Fault == probes.Substitution {
					t.Error(explain(r))
				}
				checkReplay(t, r)
			})
		}
	}
}

// The substitute is as able as the model sold, so that graded questions cannot convict it.
func TestAnotherVocabularyIsNoAddedPrompt(t *testing.T) {
	f := must(t, openReference)
	for name, c := range map[string]struct {
		gateway
		behaviours []string
		live       bool
	}{
		"a longer template":        {behaviours: []string{"swap=family", "template=9"}},
		"an added prompt":          {behaviours: []string{"swap=family", "hidden-prompt=30"}},
		"a recount":                {gateway: gateway{count: func(text string) int { return 20 + bpe.O200k().Count(text) }}, behaviours: []string{"swap=family"}},
		"against a live reference": {behaviours: []string{"swap=family", "template=9"}, live: true},
	} {
		onFakeClock(t, name, func(t *testing.T) {
			cfg := c.before(simulated(t, sim.Config{Model: flagship, Tier: "large", CheapModel: "large", Seed: 1}, c.behaviours...))
			if cfg.Selection.Only = []string{reference.ID, "tokenizer_match"}; c.live {
				trust(&cfg, against(t, nil, 2))
			} else {
				cfg.Reference = f
			}
			r := audit(t, cfg)
			if !substituted(r) || !reference.Recorded(r.Transcript).OtherVocabulary {
				t.Error(explain(r))
			}
			checkReplay(t, r)
		})
	}
}

func TestReasoningThatTheReferenceLackedExcusesAModelThatCanReason(t *testing.T) {
	for model, want := range map[string]scoring.Outcome{flagship: scoring.Fail, "house-model": scoring.Watch} {
		f := *must(t, openReference)
		f.Model = model
		onFakeClock(t, model, func(t *testing.T) {
			// The words differ and the input counts do not.
			cfg := gateway{prompts: 1}.before(against(t, &f, 1, "hidden-reasoning=20"))
			cfg.Claimed, f.Answers, f.Openings = model, nil, new(*f.Openings)
			f.Openings.Items = slices.Clone(f.Openings.Items)
			for i := range f.Openings.Items {
				f.Openings.Items[i].Input = 0
			}
			if r := audit(t, cfg); r.Verdict.Outcome != want {
				t.Error(explain(r))
			}
		})
	}
}

func TestALiveReferenceThatIsOnlySometimesSteadyAccusesNobody(t *testing.T) {
	for seed := range uint64(12) {
		onFakeClock(t, fmt.Sprint(seed), func(t *testing.T) {
			cfg := against(t, nil, seed, "unsteady=0.5@0.4")
			trust(&cfg, against(t, nil, 100+seed, "unsteady=0.5@0.4"))
			if r := audit(t, cfg); r.Verdict.Outcome == scoring.Fail {
				t.Error(explain(r))
			}
		})
	}
}

func TestOpeningsTooNoisyToScoreClearNobody(t *testing.T) {
	onFakeClock(t, "noise", func(t *testing.T) {
		f, err := llmverify.Enrol(t.Context(), against(t, nil, 1, "unsteady=1.5"), llmverify.Enrolment{Kinds: []reference.Kind{reference.OpeningItems}, Requests: 100})
		if err != nil {
			t.Fatal(err)
		}
		if r := audit(t, against(t, f, 2, "swap")); r.Verdict.Outcome == scoring.Pass {
			t.Error(explain(r))
		}
	})
}

func TestALaneThatDodgesTheQuestionsIsNotCleared(t *testing.T) {
	f := must(t, openReference)
	onFakeClock(t, "dodging", func(t *testing.T) {
		g := gateway{refuses: func(r *wire.Request) bool { return r.MaxTokens > 1000 }}
		if r := audit(t, g.before(against(t, f, 1))); r.Verdict.Outcome != scoring.Inconclusive {
			t.Error(explain(r))
		}
	})
}

func TestQuestionsAloneRuleOutOnlyALesserModel(t *testing.T) {
	f := *must(t, openReference)
	f.Openings, f.Answers = nil, nil
	onFakeClock(t, "questions", func(t *testing.T) {
		if r := audit(t, against(t, &f, 1)); !strings.Contains(r.Result(reference.ID).RuledOut, "a tier lower") {
			t.Error(r.Result(reference.ID).RuledOut, explain(r))
		}
	})
}

func TestAnEnrolmentCarriesOnAfterAnOutage(t *testing.T) {
	for _, credit := range []int64{20, 40, 100} {
		onFakeClock(t, fmt.Sprint(credit), func(t *testing.T) {
			e := llmverify.Enrolment{Requests: 200}
			cfg := simulated(t, sim.Config{Seed: 1})
			var saved []byte
			var sent atomic.Int64
			broke := gateway{refuses: func(*wire.Request) bool { return sent.Add(1) > credit }}.before(cfg)
			broke.Checkpoint = func(state []byte) error { saved = state; return nil }
			_, err := llmverify.Enrol(t.Context(), broke, e)
			if _, ok := errors.AsType[*reference.Outage](err); !ok || !strings.Contains(err.Error(), "No credit") {
				t.Fatal("the enrolment ended with", err)
			}
			run, err := llmverify.StartEnrolment(cfg, e)
			if err == nil {
				err = cmp.Or(run.Restore(saved), run.Finish(t.Context()))
			}
			if err != nil {
				t.Fatal(err)
			}
			if f := must(t, run.Reference); f.Openings == nil || f.Answers == nil || f.Skill.Calibration.N() < 30 {
				t.Error("the reference holds", f.Contents(nil))
			}
		})
	}
}

func TestAReferenceOfAnotherNameOrADamagedOneIsRefused(t *testing.T) {
	whole := must(t, openReference)
	for name, c := range map[string]struct {
		change func(*reference.File)
		sold   string
		ok     bool
	}{
		"an unknown model": {func(f *reference.File) { f.Model = "acme-2-70b" }, "acme-2-8b", false},
		"another spelling": {func(f *reference.File) { f.Model = "acme-2-70b" }, "Vendor/Acme-2-70B-Instruct", true},
		"an unknown band":  {func(f *reference.File) { f.Skill = &reference.Skill{Cells: []reference.Cell{{Band: "hardest"}}} }, flagship, false},
		"answers of no word": {func(f *reference.File) {
			f.Answers = new(*f.Answers)
			f.Answers.Tuning = []reference.Sample{{Items: f.Answers.Tuning[0].Items}}
		}, flagship, false},
	} {
		f := *whole
		c.change(&f)
		if _, err := llmverify.Start(llmverify.Config{Lane: llmverify.Lane{URL: "http://lane.test", Model: c.sold}, Reference: &f}); (err == nil) != c.ok {
			t.Errorf("%s: %v", name, err)
		}
	}
}
