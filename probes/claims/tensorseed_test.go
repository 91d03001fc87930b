package claims_test

import (
	"bytes"
	"context"
	"encoding/json"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
	"github.com/llmverify/llm-verify/evidence/tensorseed/challenge"
	tt "github.com/llmverify/llm-verify/evidence/tensorseed/tensorseedtest"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/claims"
	"github.com/llmverify/llm-verify/probes/suite"
	"github.com/llmverify/llm-verify/report"
	"github.com/llmverify/llm-verify/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// tsSet records and calibrates a set for the seller's file against the honest engine.
func tsSet(t *testing.T, s *tt.Seller) *challenge.Set {
	set := must(challenge.New(s.Weights, challenge.Generate(rand.New(rand.NewPCG(1, 1)), 32), challenge.Options{}, time.Now()))
	var calibrated *challenge.Set
	for _, work := range []func(challenge.Send){
		func(send challenge.Send) { _ = set.Record(send, "", 1) },
		func(send challenge.Send) {
			calibrated, _ = set.Calibrate(send, challenge.Trial{Runs: 2, Margin: 1.5}, time.Now())
		},
	} {
		must(llmverify.Examine(t.Context(), llmverify.Config{Lane: llmverify.Lane{URL: tt.Engine(t, "honest"), Model: tt.ModelID}}, claims.Challenger(set, 2, work)))
	}
	return calibrated
}

// tsAudit runs the Tensorseed probes beside one that streams, and checks that
// the stored report replays to the same findings.
func tsAudit(t *testing.T, cfg llmverify.Config) (r *report.Report, findings []probes.Finding) {
	cfg.Lane.Model, cfg.Seed, cfg.Selection = tt.ModelID, new(uint64(1)), suite.Selection{Only: []string{"tensorseed", "sse_format"}}
	r = must(llmverify.Audit(t.Context(), cfg))
	data, stored := must(json.Marshal(r)), new(report.Report)
	replayed := must(llmverify.Replay(must(stored, json.Unmarshal(data, stored)), llmverify.Config{}))
	if before, after := must(json.Marshal(r.Results)), must(json.Marshal(replayed.Results)); !bytes.Equal(before, after) {
		t.Errorf("the replay differs:\n%s\n%s", before, after)
	}
	if set := cfg.Challenges; set != nil && slices.ContainsFunc(set.Prompts, func(p challenge.Prompt) bool { return bytes.Contains(data, []byte(p.Messages[1].Content)) }) {
		t.Error("the report holds a secret prompt")
	}
	return r, slices.DeleteFunc(slices.Clone(r.Results), func(f probes.Finding) bool { return !strings.HasPrefix(f.ID, "tensorseed_") })
}

func TestTensorseed(t *testing.T) {
	type edit = func(http.Header, []byte) []byte
	replace := func(old, with string) edit {
		return func(_ http.Header, body []byte) []byte { return bytes.ReplaceAll(body, []byte(old), []byte(with)) }
	}
	for _, c := range []struct {
		name, weights string
		before, after edit // the signing proxy
		set           bool
		arrange       func(*tt.Seller, *llmverify.Config)
		// The statuses of the claim, the challenges and the replies.
		want, tier string
		exit       int
	}{
		{name: "honest", want: "pass skip pass", tier: "Wallet bound"},
		{name: "honest and challenged", set: true, want: "pass pass pass", tier: "Spot checked"},
		{name: "other weights", weights: "cheap", set: true, want: "pass fail pass", tier: "Wallet bound", exit: 1},
		{name: "other weights on some prompts", set: true, want: "pass fail pass", tier: "Wallet bound", exit: 1, before: func(_ http.Header, body []byte) []byte {
			if choices, _, _ := bytes.Cut(body, []byte(`"id"`)); crc32.ChecksumIEEE(choices)%4 > 0 {
				return bytes.ReplaceAll(body, []byte(`"logprob":-`), []byte(`"logprob":-1`))
			}
			return body
		}},
		{name: "no logprobs", before: replace(`"logprobs"`, `"dropped"`), set: true, want: "pass error pass", tier: "Wallet bound", exit: 3},
		{name: "changed after signing", after: replace(`"index":0`, `"index":0,"added":1`), want: "pass skip fail", tier: "Claimed", exit: 2},
		{name: "spaced after signing", after: replace(`"index":0`, `"index": 0`), want: "pass skip fail", tier: "Claimed"},
		{name: "kept alive", after: replace("data: [DONE]", ": keep-alive\n\ndata: [DONE]"), want: "pass skip fail", tier: "Claimed"},
		{name: "changed and challenged", after: replace(`"prompt_tokens":30`, `"prompt_tokens":31`), set: true, want: "pass pass fail", tier: "Claimed", exit: 2},
		{name: "headers dropped", after: tt.Unsign, want: "pass skip fail", tier: "Claimed"},
		{name: "streams cut", want: "pass skip pass", tier: "Wallet bound", after: func(h http.Header, body []byte) []byte {
			if h.Get(tensorseed.HeaderSignatureMode) != "" {
				return body[:30]
			}
			return body
		}},
		{name: "revoked", want: "fail skip fail", tier: "Listed", arrange: func(s *tt.Seller, _ *llmverify.Config) {
			s.Revoke(s.Revocation(time.Now().Add(-time.Hour), "stopped"))
		}},
		{name: "catalog not pinned", want: "error skip pass", tier: "Listed", arrange: func(_ *tt.Seller, cfg *llmverify.Config) {
			cfg.Catalogs = func(context.Context, string) (*catalog.Catalog, error) { return nil, tensorseed.ErrNotPinned }
		}},
		{name: "a set for another file", set: true, want: "pass error pass", tier: "Wallet bound", exit: 3, arrange: func(_ *tt.Seller, cfg *llmverify.Config) {
			cfg.Challenges.Entrypoint.Path = "other.gguf"
		}},
		{name: "other weights, unsigned", set: true, want: "skip fail skip", exit: 1, arrange: func(_ *tt.Seller, cfg *llmverify.Config) {
			cfg.Lane.URL = tt.Engine(t, "cheap")
		}},
		{name: "unsigned, behind a hidden prompt", set: true, want: "skip warn skip", arrange: func(_ *tt.Seller, cfg *llmverify.Config) {
			cfg.Lane.URL = tt.Relay(t, tt.Engine(t, "prompted"), replace(`"prompt_tokens":30`, `"prompt_tokens":300`))
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.weights == "" {
				c.weights = "honest"
			}
			engine := tt.Engine(t, c.weights)
			if c.before != nil {
				engine = tt.Relay(t, engine, c.before)
			}
			var between []func(http.Handler) http.Handler
			if c.after != nil {
				between = append(between, tt.Rewrite(c.after))
			}
			s := tt.NewSeller(t, engine, between...)
			cfg := llmverify.Config{Lane: llmverify.Lane{URL: s.URL}}
			cfg.Catalogs = func(context.Context, string) (*catalog.Catalog, error) { return s.Publisher.Catalog(), nil }
			if c.set {
				cfg.Challenges = tsSet(t, s)
			}
			if c.arrange != nil {
				c.arrange(s, &cfg)
			}
			r, f := tsAudit(t, cfg)
			got := string(f[0].Status + " " + f[1].Status + " " + f[2].Status)
			if accused := r.Verdict.Outcome == "fail"; got != c.want || !strings.Contains(f[3].Summary, c.tier) || accused != (c.exit == 1 || c.exit == 2) || c.exit != 0 && r.Verdict.ExitCode != c.exit {
				t.Errorf("%s with exit code %d: %s\n%s\n%s %v\n%s\n%s\n%s", got, r.Verdict.ExitCode, r.Verdict.Reason, f[0].Details, f[1].Summary, f[1].Observed, f[2].Summary, f[2].Details, f[3].Summary)
			}
		})
	}
}

func TestTensorseedCostsOtherLanesOneGet(t *testing.T) {
	engine := tt.Engine(t, "honest")
	for url, signs := range map[string]bool{engine: false, tt.NewSeller(t, engine).URL: true} {
		r, findings := tsAudit(t, llmverify.Config{Lane: llmverify.Lane{URL: url, Key: "sk-0123456789abcdef"}})
		gets := 0
		for i, x := range r.Transcript.Exchanges {
			sent := x.Last().RequestHeader
			if strings.HasPrefix(x.Step, "tensorseed/") {
				if gets++; x.Last().Method != http.MethodGet || sent.Get("Authorization") != "" {
					t.Errorf("%s is not an anonymous GET", x.Step)
				}
			}
			if identified := sent.Get(tensorseed.HeaderRequestID) != ""; identified != (signs && i > 0) {
				t.Errorf("%s: request id %v", x.Step, identified)
			}
		}
		if !signs && (gets != 1 || slices.ContainsFunc(findings, func(f probes.Finding) bool { return f.Status != probes.Skip })) {
			t.Errorf("%d GETs, and %+v", gets, findings)
		}
	}
}

// Signing changes nothing that another probe judges, and costs no completion.
func TestTensorseedBeforeAWholeLane(t *testing.T) {
	lane := func() string { return tt.Serve(t, must(sim.New(sim.Config{Model: tt.ModelID})).ServeHTTP) }
	// A busy machine can make a stream look buffered, which buys further requests.
	untimed := suite.Selection{Skip: []string{"stream_buffering"}}
	audit := func(url string) (statuses map[string]probes.Status, completions float64, r *report.Report) {
		r = must(llmverify.Audit(t.Context(), llmverify.Config{Lane: llmverify.Lane{URL: url, Model: tt.ModelID}, Seed: new(uint64(1)), Selection: untimed}))
		statuses = map[string]probes.Status{}
		for _, f := range r.Results {
			if !strings.HasPrefix(f.ID, "tensorseed_") && f.Group != probes.Perf {
				statuses[f.ID] = f.Status
			}
		}
		for _, x := range r.Transcript.Exchanges {
			if x.Ordinary && x.Completed() {
				completions++
			}
		}
		return statuses, completions, r
	}
	plain, usual, _ := audit(lane())
	signed, completions, r := audit(tt.NewSeller(t, lane()).URL)
	replies := r.Results[slices.IndexFunc(r.Results, func(f probes.Finding) bool { return f.ID == claims.TensorseedReplies.ID })]
	if !maps.Equal(plain, signed) || completions != usual || replies.Status != probes.Pass || replies.Metrics["verified"] != completions {
		t.Errorf("%v completions, then %v: %s\n%v\n%v", usual, completions, replies.Summary, plain, signed)
	}
}

// A gateway passes on the signature of a chat completion with its translation.
func TestTensorseedTranslatedRepliesAreNoProof(t *testing.T) {
	lane := tt.Serve(t, must(sim.New(sim.Config{Model: tt.ModelID})).ServeHTTP)
	s := tt.NewSeller(t, lane, tt.Rewrite(func(_ http.Header, body []byte) []byte {
		return bytes.Replace(body, []byte(`"id":"`), []byte(`"id":"gateway-`), 1)
	}))
	r, f := tsAudit(t, llmverify.Config{Lane: llmverify.Lane{URL: s.URL, Protocol: wire.Anthropic}})
	if r.Verdict.Outcome != "watch" || !strings.Contains(strings.Join(f[2].Details, "\n"), "translated") {
		t.Errorf("%s: %s %q", r.Verdict.Outcome, f[2].Summary, f[2].Details)
	}
}
