package claims_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/antseed"
	"github.com/llmverify/llm-verify/evidence/seal"
	"github.com/llmverify/llm-verify/evidence/seal/sealtest"
	"github.com/llmverify/llm-verify/evidence/tdx"
	"github.com/llmverify/llm-verify/evidence/tdx/tdxtest"
	"github.com/llmverify/llm-verify/evidence/weights"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/suite"
	"github.com/llmverify/llm-verify/report"
	"github.com/llmverify/llm-verify/wire"
)

// A rig is a simulated lane, and the audit that it is about to get.
type rig struct {
	llmverify.Config
	lane *sim.Lane
}

func newRig(behaviours string) *rig {
	r := &rig{lane: must(sim.New(sim.Config{Behaviours: strings.Fields(behaviours)}))}
	r.Lane, r.Seed, r.Transport = llmverify.Lane{URL: "http://lane.test/v1", Model: sim.DefaultModel}, new(uint64(1)), r.lane.Transport()
	r.Selection.Only = []string{"receipts", "attestation", "weights", "sse_format", "stop_sequence", "invalid_model"}
	return r
}

func (r *rig) get(path string) []byte {
	w := httptest.NewRecorder()
	r.lane.ServeHTTP(w, httptest.NewRequestWithContext(context.Background(), http.MethodGet, path, nil))
	return w.Body.Bytes()
}

// pin accepts the lane's simulated hardware.
func (r *rig) pin() {
	must(0, json.Unmarshal(r.get("/simulated/tdx-policy.json"), &r.Pins.TDX))
	r.Pins.PeerID, r.Sources.Collateral = string(r.get("/simulated/peer-id")), must(tdx.ParseCollateral(r.get("/simulated/collateral.json"))).Source()
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// relay puts a party between the lane and the buyer that edits each completion's reply.
func relay(edit func(n int, body string) string) func(*rig) {
	return func(r *rig) {
		next, n := r.Transport, 0
		r.Concurrency = 1
		r.Transport = roundTripper(func(req *http.Request) (*http.Response, error) {
			resp, err := next.RoundTrip(req)
			if err == nil && req.Method == http.MethodPost {
				body := must(io.ReadAll(resp.Body))
				n++
				resp.Body.Close()
				resp.Body = io.NopCloser(strings.NewReader(edit(n, string(body))))
			}
			return resp, err
		})
	}
}

// audit also checks that the stored report replays to the same findings, without the sources.
func audit(t *testing.T, cfg llmverify.Config) *report.Report {
	t.Helper()
	r, stored := must(llmverify.Audit(t.Context(), cfg)), new(report.Report)
	replayed := must(llmverify.Replay(must(stored, json.Unmarshal(must(json.Marshal(r)), stored)), llmverify.Config{Probes: cfg.Probes}))
	if before, after := must(json.Marshal(r.Results)), must(json.Marshal(replayed.Results)); !bytes.Equal(before, after) {
		t.Errorf("the replay differs:\n%s\n%s", before, after)
	}
	return r
}

func TestEvidence(t *testing.T) {
	require := func(r *rig) { r.Pins.Verifiers.Require = true }
	anthropic := func(r *rig) { r.Lane.Protocol = wire.Anthropic }
	peers := func(owners ...string) func(*rig) {
		return func(r *rig) {
			r.Sources.Peers = func(_ context.Context, id string) (offers []weights.Offer) {
				for _, owner := range owners {
					offers = append(offers, weights.Offer{Owner: owner, Model: weights.Model{ID: id, Source: "hf:simulated/model", Digest: weights.DigestOf(nil)}})
				}
				return offers
			}
		}
	}
	renaming := func(r *rig) {
		relay(func(_ int, body string) string { return strings.ReplaceAll(body, sim.DefaultModel, "alias") })(r)
		next := r.Transport
		r.Lane.Model, r.Transport = "alias", roundTripper(func(req *http.Request) (*http.Response, error) {
			if req = req.Clone(req.Context()); req.Body != nil {
				body := strings.ReplaceAll(string(must(io.ReadAll(req.Body))), `"alias"`, strconv.Quote(sim.DefaultModel))
				req.Body, req.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
			}
			return next.RoundTrip(req)
		})
	}
	damagedCollateral := func(r *rig) {
		r.pin()
		require(r)
		collateral := must(tdx.ParseCollateral(r.get("/simulated/collateral.json")))
		collateral.TCBInfoSignature = strings.Repeat("11", 64)
		r.Sources.Collateral = collateral.Source()
	}
	private := func(r *rig) {
		r.Selection.Only = []string{"receipts", "secret"}
		r.Probes = []probes.Probe{{
			ID: "secret", Group: probes.Identity, Bound: func(*probes.Plan) []probes.Allowance {
				return []probes.Allowance{{Series: "secret", Usual: 1, Most: 1, Input: 50, Output: 20}}
			},
			Examine: func(c *probes.Case) probes.Finding {
				c.Ask(probes.Step{ID: "secret", Private: true, Request: &wire.Request{Messages: wire.UserText("Name a river."), MaxTokens: 20}})
				return c.Pass("Asked.")
			},
		}}
	}
	for _, c := range []struct {
		name, lane string
		arrange    func(*rig)
		probe      string
		status     probes.Status
		says       string
		outcome    string
	}{
		{"", "receipts", nil, "seal_receipts", probes.Pass, "5 of 5", "pass"},
		{"charges", "receipts", nil, "seal_charges", probes.Pass, "receipts sign", "pass"},
		{"", "bad-receipts=cut-stream", nil, "seal_receipts", probes.Fail, "cut after event 2", "fail"},
		{"", "bad-receipts=alter-chunk", nil, "seal_receipts", probes.Fail, "event 2 was altered", "fail"},
		{"", "bad-receipts=wrong-key", nil, "seal_receipts", probes.Fail, "does not verify", "fail"},
		{"", "bad-receipts=replay", nil, "seal_receipts", probes.Fail, "replayed", "fail"},
		{"in another dialect", "bad-receipts=replay", anthropic, "seal_receipts", probes.Fail, "replayed", "fail"},
		{"", "bad-receipts=unlisted-key", nil, "seal_receipts", probes.Fail, "not among", "watch"},
		{"", "bad-receipts=pad-usage", nil, "seal_charges", probes.Fail, "more tokens", "fail"},
		{"", "fake-enclave=own-root bad-receipts=cut-stream", (*rig).pin, "seal_receipts", probes.Fail, "not what was signed", "fail"},
		{"private", "receipts", private, "seal_receipts", probes.Pass, "2 of 2", "pass"},
		{"private", "bad-receipts=alter-chunk", private, "seal_receipts", probes.Fail, "contradict", "fail"},
		{"re-encoded", "receipts", anthropic, "seal_receipts", probes.Error, "re-encoded", "pass"},
		{"a pinned key", "receipts", func(r *rig) { r.Pins.ReceiptKeys = []seal.Key{sealtest.New("other").Public()} }, "seal_receipts", probes.Fail, "not among", "watch"},
		{"one damaged reply", "receipts", relay(func(n int, body string) string {
			if n == 1 {
				return strings.Replace(body, `"content":"`, `"content":" `, 1)
			}
			return body
		}), "seal_receipts", probes.Warn, "did not repeat", "watch"},
		{"a relay that writes events again", "receipts", relay(func(_ int, body string) string {
			return strings.NewReplacer(`data: {"`, `data: { "`, ": anyroute-chain", ": dropped").Replace(body)
		}), "seal_receipts", probes.Fail, "written again", "watch"},
		{"a relay that adds a field and keeps comments", "receipts", relay(func(_ int, body string) string {
			return strings.ReplaceAll(body, `data: {"`, `data: {"via":"relay","`)
		}), "seal_receipts", probes.Fail, "written again", "watch"},
		{"a relay that drops a member of the v1 payload", "receipts", relay(func(_ int, body string) string {
			return regexp.MustCompile(`,"model":"[^"]*","request_sha256"`).ReplaceAllString(body, `,"request_sha256"`)
		}), "seal_receipts", probes.Fail, "v1 copy", "watch"},
		{"a relay that loses its connection", "receipts", relay(func(_ int, body string) string {
			if events := strings.SplitAfter(body, "\n\n"); len(events) > 4 {
				return strings.Join(events[:4], "")
			}
			return body
		}), "seal_receipts", probes.Fail, "broke off", "watch"},
		{"a relay that keeps connections alive", "fake-enclave=own-root", relay(func(_ int, body string) string {
			if strings.HasPrefix(body, "data:") {
				return strings.ReplaceAll(body, "\n\n", "\r\n\r\n: keep-alive\r\n\r\n")
			}
			return "\n\n" + body
		}), "seal_receipts", probes.Fail, "spacing", "watch"},
		{"an event hidden in a comment", "fake-enclave=own-root", relay(func(_ int, body string) string {
			return strings.Replace(body, "data: [DONE]", ": x\rdata: {\"choices\":[]}\n\ndata: [DONE]", 1)
		}), "seal_receipts", probes.Fail, "not what was signed", "fail"},
		{"a relay that renames the model", "fake-enclave=own-root", renaming, "seal_receipts", probes.Fail, "another request", "watch"},
		{"a model server's error", "receipts", relay(func(_ int, body string) string {
			if strings.HasPrefix(body, "data:") {
				return "data: {\"error\":{\"message\":\"out of memory\"}}\n\ndata: [DONE]\n\n"
			}
			return body
		}), "seal_receipts", probes.Pass, "Not checked", ""},
		{"dearer than agreed", "receipts", func(r *rig) {
			r.Prices = must(meter.ReadPrices(strings.NewReader("{version: 1, models: [{name: gpt-4.1, input: 1, output: 4}]}")))
		}, "seal_charges", probes.Warn, "above your price", "watch"},

		{"", "fake-enclave=dev", nil, "attestation", probes.Fail, "simulated", "watch"},
		{"receipts", "fake-enclave=dev", nil, "seal_receipts", probes.Fail, "development mode", "watch"},
		{"required", "fake-enclave=dev", require, "attestation", probes.Fail, "required verifier", "fail"},
		{"required and absent", "", require, "attestation", probes.Skip, "no verifier", "inconclusive"},
		{"", "fake-enclave=own-root", nil, "attestation", probes.Fail, "not to the pinned", "watch"},
		{"off", "fake-enclave=own-root", func(r *rig) { r.Pins.Verifiers.Off = true }, "attestation", probes.Skip, "off", "pass"},
		{"pinned", "fake-enclave=own-root", (*rig).pin, "attestation", probes.Pass, "seal-node", "pass"},
		{"no collateral", "fake-enclave=own-root", func(r *rig) { r.pin(); require(r); r.Sources.Collateral = nil }, "attestation", probes.Error, "tcb_status", "inconclusive"},
		{"the buyer's collateral is damaged", "fake-enclave=own-root", damagedCollateral, "attestation", probes.Error, "not authentic", "inconclusive"},
		{"", "antseed", nil, "attestation", probes.Skip, "--peer-id", "pass"},
		{"pinned", "antseed", (*rig).pin, "attestation", probes.Pass, antseed.TEEID, "pass"},
		{"another peer", "antseed", func(r *rig) { r.pin(); r.Pins.PeerID = strings.Repeat("ab", 20) }, "attestation", probes.Fail, "this peer", "watch"},
		{"preferred", "antseed fake-enclave=own-root", func(r *rig) { r.pin(); r.Pins.Verifiers.Verifiers = []string{antseed.SEALID, antseed.TEEID} }, "attestation", probes.Pass, "seal-node", "pass"},

		{"", "weights", nil, "weights_digest", probes.Skip, "clears nobody", "pass"},
		{"matched", "weights", func(r *rig) { r.Sources.Hub = weights.Lookup{Match: weights.Matched} }, "weights_digest", probes.Skip, "clears nobody", "pass"},
		{"not in the repository", "weights", func(r *rig) { r.Sources.Hub = weights.Lookup{Match: weights.Mismatch} }, "weights_digest", probes.Fail, "requantized", "watch"},
		{"outvoted", "weights", peers("a", "b"), "weights_digest", probes.Fail, "demoted", "watch"},
		{"one rival's fleet", "weights", peers("a", "a", "a"), "weights_digest", probes.Skip, "nobody is demoted", "pass"},
		{"", "bad-weights=conflict", nil, "weights_digest", probes.Fail, "runtime", "watch"},
		{"", "bad-weights=stub", nil, "weights_digest", probes.Fail, "stub", "watch"},
	} {
		t.Run(c.lane+" "+c.name, func(t *testing.T) {
			rig := newRig(c.lane)
			if c.arrange != nil {
				c.arrange(rig)
			}
			r := audit(t, rig.Config)
			f, outcome := r.Result(c.probe), string(r.Verdict.Outcome)
			if f.Status != c.status || !strings.Contains(f.Summary+strings.Join(f.Details, "\n"), c.says) || outcome != cmp.Or(c.outcome, outcome) {
				t.Errorf("%s: %s\n%s: %s\n%q", outcome, r.Verdict.Reason, f.Status, f.Summary, f.Details)
			}
			if f.ID == "seal_receipts" && f.Status == probes.Pass && f.Checks.Get(seal.CheckResponse).Outcome != evidence.Passed || f.Accuses() && f.Checks.Outcome() == evidence.Passed || f.Accuses() && len(f.Checks) == 0 {
				t.Errorf("the listed checks are %v", f.Checks)
			}
			if published := strings.Contains(c.lane, "weights"); published != (r.Weights != nil && r.Weights.Digest != "") {
				t.Errorf("the report's offer is %v", r.Weights)
			}
		})
	}
}

// The quote binds a key that is not the connection's, and only the recorded handshake can show it.
func TestARunSeesTheHandshake(t *testing.T) {
	machine, node := tdxtest.New(time.Now().Add(-time.Hour)), sealtest.New("")
	node.Node, node.Quote = true, machine.Quote
	rig := newRig("")
	server := httptest.NewTLSServer(node.Wrap(rig.lane, ""))
	defer server.Close()
	rig.Lane.URL, rig.Transport, rig.Pins.TDX, rig.Sources.Collateral = server.URL, server.Client().Transport, machine.Verifier().Policy, machine.Verifier().Collateral
	if f := audit(t, rig.Config).Result("attestation"); f.Status != probes.Error || !strings.Contains(strings.Join(f.Details, "\n"), "ordinary certificate") {
		t.Errorf("%s: %q", f.Summary, f.Details)
	}
}

func TestEvidenceCostsNoCompletionAndChangesNoOtherResult(t *testing.T) {
	ours := []string{"receipts", "attestation", "weights"}
	run := func(behaviours string, skip []string) (map[string]probes.Status, int, *report.Report) {
		rig := newRig(behaviours)
		rig.Selection, rig.Lane.Key = suite.Selection{Skip: skip}, "sk-0123456789abcdef"
		r, statuses := audit(t, rig.Config), map[string]probes.Status{}
		for _, f := range r.Results {
			if !strings.HasPrefix(f.ID, "seal_") && f.ID != "attestation" && f.ID != "weights_digest" && f.Group != probes.Perf {
				statuses[f.ID] = f.Status
			}
		}
		for _, x := range r.Transcript.Exchanges {
			if strings.HasPrefix(x.Step, "evidence/") && x.Last().RequestHeader.Get("Authorization") != "" {
				t.Errorf("%s carries the key", x.Step)
			}
		}
		return statuses, rig.lane.Requests(), r
	}
	want, completions, without := run("", ours)
	for behaviours, gets := range map[string]int{"": 2, "receipts weights": 3} {
		got, sent, r := run(behaviours, nil)
		if !maps.Equal(got, want) || sent != completions || r.RequestCount != without.RequestCount+gets || r.Verdict.Outcome != without.Verdict.Outcome {
			t.Errorf("%q: %s, %d completions for %d, %d requests for %d\n%v\n%v", behaviours, r.Verdict.Outcome, sent, completions, r.RequestCount, without.RequestCount, got, want)
		}
	}
}

func TestNoHonestOddityContradictsItsReceipts(t *testing.T) {
	for _, b := range sim.Behaviours() {
		for _, spec := range b.Specs() {
			if !b.Honest || b.Name == "receipts" {
				continue
			}
			synctest.Test(t, func(t *testing.T) {
				r := must(llmverify.Audit(t.Context(), newRig("receipts "+spec).Config))
				for _, id := range []string{"seal_receipts", "seal_charges"} {
					if f := r.Result(id); f.Watch || f.Status == probes.Fail {
						t.Errorf("%s: %s", spec, f.Summary)
					}
				}
			})
		}
	}
}

func TestCompareWatchesAnOutvotedDigest(t *testing.T) {
	var c llmverify.Comparison
	for i, tier := range []string{"large", "large", "mid"} {
		rig := newRig("")
		rig.Transport = must(sim.New(sim.Config{Seed: uint64(i), Tier: tier, Behaviours: []string{"weights"}})).Transport()
		c.Lanes = append(c.Lanes, llmverify.Entry{Name: string(rune('a' + i)), Config: rig.Config})
	}
	for i, lane := range must(llmverify.Compare(t.Context(), c)).Lanes {
		if v := lane.Verdict; (v.Outcome == "watch" && strings.Contains(v.Reason, "demoted")) != (i == 2) || v.ExitCode != 0 {
			t.Errorf("%s: %s: %s", lane.Name, v.Outcome, v.Reason)
		}
	}
}

// A router's hash covers only text, so it is the chain that shows a changed tool call.
func TestAChangedToolCallIsAProof(t *testing.T) {
	const event = `data: {"id":%q,"object":"chat.completion.chunk","choices":[{"index":0,%s}]}` + "\n\n"
	server := httptest.NewServer(sealtest.New("").Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		id := rand.Text()
		fmt.Fprintf(w, event, id, `"delta":{"role":"assistant","content":"Paying."}`)
		fmt.Fprintf(w, event, id, `"delta":{"tool_calls":[{"index":0,"id":"c","type":"function","function":{"name":"pay_alice","arguments":"{}"}}]},"finish_reason":"tool_calls"`)
		fmt.Fprint(w, "data: [DONE]\n\n")
	}), ""))
	defer server.Close()
	for old, accused := range map[string]bool{"_alice": true, `.chunk`: false} {
		rig := newRig("")
		rig.Lane.URL, rig.Transport, rig.Selection.Only = server.URL, server.Client().Transport, []string{"receipts", "sse_format"}
		relay(func(_ int, body string) string { return strings.ReplaceAll(body, old, "") })(rig)
		if f := audit(t, rig.Config).Result("seal_receipts"); f.Accuses() != accused || f.Status != probes.Fail {
			t.Errorf("without %s: %s", old, f.Summary)
		}
	}
}
