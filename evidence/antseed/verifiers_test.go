package antseed

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"

	"github.com/llmverify/llm-verify/evidence"
	ct "github.com/llmverify/llm-verify/evidence/internal/checktest"
	"github.com/llmverify/llm-verify/evidence/internal/eth"
	"github.com/llmverify/llm-verify/evidence/seal"
	"github.com/llmverify/llm-verify/evidence/tdx"
	"github.com/llmverify/llm-verify/evidence/tdx/tdxtest"
)

// The value was computed apart from this code, from the same formula.
func TestReportData(t *testing.T) {
	nonce := make([]byte, 32)
	for i := range nonce {
		nonce[i] = byte(i + 1)
	}
	const want = "b934c6cdc91b00b9e1e33da96fe94bb93778750141bfe681092b6c6b1776d2f7b1405e0d19b6c85acf91ce6bea33283efac425f576eafa94c59344fbbd87f32a"
	if got := fmt.Sprintf("%x", reportData(nonce, eth.Address(bytes.Repeat([]byte{0xab}, 20)))); got != want {
		t.Error(got)
	}
}

func newProver(m *tdxtest.Machine) *TEEProver {
	return &TEEProver{
		Key: secp256k1.PrivKeyFromBytes([]byte{1}), Software: m.Software, Collateral: m.Collateral(),
		Quote: func(_ context.Context, data [64]byte) ([]byte, error) { return m.Quote(data), nil },
	}
}

func TestTEE(t *testing.T) {
	type setup struct {
		machine *tdxtest.Machine
		prover  *TEEProver
		peer    *Peer
	}
	editing := func(edit func(map[string][]byte)) func(setup) {
		return func(s setup) {
			fetch := s.peer.Fetch
			s.peer.Fetch = func(ctx context.Context, r evidence.Request) (*evidence.Response, error) {
				resp := ct.Must(fetch(ctx, r))
				a := ct.Decode[answer](t, resp.Body)
				edit(a.Evidence)
				resp.Body = ct.Must(json.Marshal(a))
				return resp, nil
			}
		}
	}
	for _, c := range []struct {
		name    string
		change  func(setup)
		check   string
		outcome evidence.Outcome
	}{
		{"genuine", func(setup) {}, CheckSeller, evidence.Passed},
		{"no collateral", func(s setup) { s.prover.Collateral = nil }, tdx.CheckTCB, evidence.NotChecked},
		{"debug", func(s setup) { s.machine.Debug = true }, tdx.CheckDebug, evidence.Failed},
		{"another compose", func(s setup) { s.machine.Boot("{}"); s.prover.Software = s.machine.Software }, tdx.CheckCompose, evidence.Failed},
		{"another peer's quote", func(s setup) { s.peer.ID = strings.Repeat("ab", 20) }, CheckNode, evidence.Failed},
		{"a recorded quote", func(s setup) {
			s.prover.Quote = func(context.Context, [64]byte) ([]byte, error) { return s.machine.Quote([64]byte{}), nil }
		}, CheckNode, evidence.Failed},
		{"evidence added", editing(func(e map[string][]byte) { e["unknown"] = []byte("x") }), CheckSeller, evidence.Failed},
		{"unsigned", editing(func(e map[string][]byte) { delete(e, capBound) }), CheckSeller, evidence.Failed},
		{"v of 0 or 1", editing(func(e map[string][]byte) { e[capBound][64] -= 27 }), CheckSeller, evidence.Passed},
		{"no quote", editing(func(e map[string][]byte) { delete(e, capNode) }), tdx.CheckSignature, evidence.Failed},
	} {
		t.Run(c.name, func(t *testing.T) {
			machine := tdxtest.New(time.Now())
			quotes, prover := machine.Verifier(), newProver(machine)
			quotes.Collateral = nil
			seller := ct.Must(NewSeller(nil, prover))
			server := httptest.NewServer(seller)
			defer server.Close()
			peer := Peer{ID: prover.PeerID(), Capabilities: seller.Capabilities(), Fetch: OverHTTP(evidence.Over(nil), server.URL)}
			c.change(setup{machine, prover, &peer})
			v := ct.Must(NewBuyer(Policy{Require: true}, Curated(quotes))).Attest(t.Context(), peer)
			if ct.Want(t, v.Claims, c.check, c.outcome, ""); v.Outcome != c.outcome || v.Route != (c.outcome == evidence.Passed) {
				t.Errorf("the outcome is %s, and route is %v", v.Outcome, v.Route)
			}
		})
	}
}

func TestSEALVerifierOnARealNode(t *testing.T) {
	fresh := ct.Decode[struct {
		Nonce    seal.Hash
		Response json.RawMessage
	}](t, ct.Vector(t, "seal/attest-fresh.json"))
	boot := ct.Vector(t, "seal/attest-boot.json")
	peer := offering(SEALID)
	peer.Fetch = func(_ context.Context, r evidence.Request) (*evidence.Response, error) {
		if r.URL == "/attest" {
			return &evidence.Response{Status: http.StatusOK, Body: boot}, nil
		}
		return &evidence.Response{Status: http.StatusOK, Body: fresh.Response}, nil
	}
	quotes := tdx.Verifier{
		Now:        time.Date(2026, 10, 15, 0, 0, 0, 0, time.UTC),
		Collateral: ct.Must(tdx.ParseCollateral(ct.Vector(t, "tdx/ds_collateral.json"))).Source(),
	}
	ct.Want(t, ct.Must(NewBuyer(Policy{}, Curated(quotes))).Attest(t.Context(), peer).Claims, seal.CheckFresh, evidence.Failed, "our nonce")
	peer.Nonce = fresh.Nonce
	if v := ct.Must(NewBuyer(Policy{}, Curated(quotes))).Attest(t.Context(), peer); v.Outcome != evidence.Passed {
		t.Errorf("%+v", v)
	}
}

func TestAnErrorIsNoVerdict(t *testing.T) {
	for status, absent := range map[int]bool{200: true, 404: true, 429: false, 500: false} {
		for _, id := range []string{TEEID, SEALID} {
			peer := offering(id)
			peer.ID, peer.Fetch = strings.Repeat("ab", 20), func(context.Context, evidence.Request) (*evidence.Response, error) {
				return &evidence.Response{Status: status, Body: []byte("<html>")}, nil
			}
			if v := ct.Must(NewBuyer(Policy{}, Curated(tdx.Verifier{}))).Attest(t.Context(), peer); v.Outcome != evidence.NotChecked || v.Absent != absent {
				t.Errorf("%s at HTTP %d: %+v", id, status, v)
			}
		}
	}
}

func FuzzEvidence(f *testing.F) {
	machine := tdxtest.New(time.Now())
	prover, verifier := newProver(machine), &teeVerifier{TDX: machine.Verifier()}
	prover.Collateral = nil
	recorded := ct.Must(prover.Prove(f.Context(), evidence.Request{Body: ct.Must(json.Marshal(challenge{Nonce: make([]byte, 32)}))})).Body
	f.Add(recorded)
	f.Add(ct.Decode[answer](f, recorded).Evidence[capNode])
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, body := range [][]byte{data, ct.Must(json.Marshal(answer{map[string][]byte{capNode: data}}))} {
			result, _ := verifier.Verify(t.Context(), Target{PeerID: prover.PeerID(), Nonce: [32]byte{1},
				Fetch: func(context.Context, evidence.Request) (*evidence.Response, error) {
					return &evidence.Response{Status: http.StatusOK, Body: body}, nil
				}})
			if result.Outcome == evidence.Passed {
				t.Fatal("evidence for another nonce passed")
			}
		}
	})
}
