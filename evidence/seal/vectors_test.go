package seal_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/llmverify/llm-verify/evidence"
	ct "github.com/llmverify/llm-verify/evidence/internal/checktest"
	"github.com/llmverify/llm-verify/evidence/seal"
	"github.com/llmverify/llm-verify/evidence/tdx"
)

type v2Vector struct {
	Key        string `json:"public_key_hex"`
	KeyID      string `json:"key_id"`
	COSE, Leaf string
	Claims     seal.Claims
	Chunks     []string
	Steps      []string `json:"chain_steps"`
}

func TestV2VectorIsReproduced(t *testing.T) {
	vector := ct.Decode[v2Vector](t, ct.Vector(t, "seal/receipt-v2.json"))
	// RFC 8032, section 7.1, test 1.
	key := ed25519.NewKeyFromSeed(ct.Must(hex.DecodeString("9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60")))
	if e := ct.Must(seal.SignV2(key, vector.Claims)); e.COSE != vector.COSE || e.Leaf != vector.Leaf {
		t.Errorf("signed %s with leaf %s", e.COSE, e.Leaf)
	}
	raw := ct.Must(base64.StdEncoding.DecodeString(vector.COSE))
	for _, form := range [][]byte{raw, raw[1:], []byte(vector.COSE + "\n")} {
		if r, err := seal.ParseReceipt(form); err != nil || r.KeyID() != vector.KeyID {
			t.Errorf("%x: %v", form[:4], err)
		}
	}
	v := seal.Verifier{Keys: []seal.Key{ct.Must(seal.ParseKey(vector.Key))}}
	for i := range raw {
		altered := bytes.Clone(raw)
		altered[i] ^= 1
		if r, err := seal.ParseReceipt(altered); err == nil && v.Verify(t.Context(), seal.Evidence{Receipt: r}).Outcome != evidence.Failed {
			t.Errorf("a change at byte %d is accepted", i)
		}
	}
}

func TestV2VectorStreams(t *testing.T) {
	data := ct.Vector(t, "seal/receipt-v2.json")
	vector := ct.Decode[v2Vector](t, data)
	var blocks []string
	for i, chunk := range vector.Chunks {
		blocks = append(blocks, fmt.Sprintf("data: %s\n\n: anyroute-chain %d %s\n\n", chunk, i+1, vector.Steps[i]))
	}
	whole := ": ANYROUTE PROCESSING\n\n" + strings.Join(blocks, "") + "data: [DONE]\n\n"
	for _, c := range []struct {
		name, body, check string
		outcome           evidence.Outcome
		why               string
	}{
		{"whole", whole, seal.CheckChain, evidence.Passed, "all 3 events"},
		{"CRLF", strings.ReplaceAll(whole, "\n", "\r\n"), seal.CheckChain, evidence.Passed, ""},
		{"comments stripped", "data: " + strings.Join(vector.Chunks, "\n\ndata: ") + "\n\n", seal.CheckChain, evidence.Passed, ""},
		{"text altered", strings.Replace(whole, `"lo"`, `"p"`, 1), seal.CheckResponse, evidence.Failed, "event 2 was altered"},
		{"finish altered", strings.Replace(whole, `"stop"`, `"length"`, 1), seal.CheckChain, evidence.Failed, "event 3 was altered"},
		{"comment altered", strings.Replace(whole, "chain 1 9", "chain 1 8", 1), seal.CheckChain, evidence.Failed, "event 1 was altered"},
		{"cut", blocks[0] + blocks[1], seal.CheckChain, evidence.Failed, "cut after event 2"},
		{"dropped", blocks[0] + blocks[2], seal.CheckResponse, evidence.Failed, "event 2 is missing"},
		{"appended", whole + "data: {\"choices\":[]}\n\n", seal.CheckChain, evidence.Failed, "event 4 was added"},
		{"smuggled beside a receipt", whole + `data: {"choices":[{"delta":{"tool_calls":[]}}],"receipt":{"sig":"","payload":{}}}` + "\n\n", seal.CheckChain, evidence.Failed, "event 4"},
		{"re-encoded", "event: message_stop\ndata: {\"type\":\"message_stop\"}\n\n", seal.CheckChain, evidence.NotChecked, "re-encoded"},
	} {
		t.Run(c.name, func(t *testing.T) {
			v := seal.Verifier{Keys: []seal.Key{ct.Must(seal.ParseKey(vector.Key))}}
			report := v.Verify(t.Context(), seal.Evidence{Receipt: ct.Must(seal.ParseReceipt(data)), Response: seal.ReadResponse(nil, []byte(c.body))})
			if ct.Want(t, report.Checks, c.check, c.outcome, c.why); report.Outcome != c.outcome {
				t.Errorf("the outcome is %s", report.Outcome)
			}
		})
	}
	r := ct.Must(seal.ParseReceipt(bytes.Replace(data, []byte("812"), []byte("81"), 1)))
	v := seal.Verifier{Keys: []seal.Key{ct.Must(seal.ParseKey(vector.Key))}}
	ct.Want(t, v.VerifyReceipt(t.Context(), seal.Evidence{Receipt: r}), seal.CheckClaims, evidence.Failed, "JSON claims differ")
}

func TestRealChainFromQuoteToReceipt(t *testing.T) {
	for _, c := range []struct {
		name, file, old, new, day, check string
		outcome                          evidence.Outcome
	}{
		{name: "as recorded", check: seal.CheckSignature, outcome: evidence.Passed},
		{name: "expired", day: "2027-01-02", check: tdx.CheckCollateral, outcome: evidence.NotChecked},
		{"register altered", "attest-boot", "f06dfda6", "f06dfda7", "", tdx.CheckSignature, evidence.Failed},
		{"model altered", "attest-boot", "sha256:1144", "sha256:1145", "", seal.CheckBinding, evidence.Failed},
		{"member added", "attest-boot", `"tls_pubkey"`, `"x":1,"tls_pubkey"`, "", seal.CheckBinding, evidence.Failed},
		{"reference altered", "attest-boot", "2407bc59", "2407bc58", "", seal.CheckBinding, evidence.Failed},
		{"marked simulated", "attest-fresh", `"dstack"`, `"dev"`, "", seal.CheckSimulated, evidence.Failed},
		{"another nonce", "attest-fresh", `"2ef76e7c`, `"2ef76e7d`, "", seal.CheckFresh, evidence.Failed},
		{"usage altered", "receipt", "28", "29", "", seal.CheckSignature, evidence.Failed},
		{"leaf altered", "receipt", "0x57", "0x58", "", seal.CheckClaims, evidence.Failed},
		{"another key", "receipt", "644b0e", "644b0f", "", seal.CheckKey, evidence.Failed},
	} {
		t.Run(c.name, func(t *testing.T) {
			read := func(name string) []byte {
				data := ct.Vector(t, "seal/"+name+".json")
				if name == c.file {
					return bytes.ReplaceAll(data, []byte(c.old), []byte(c.new))
				}
				return data
			}
			fresh := ct.Decode[struct {
				Nonce    seal.Hash
				Response json.RawMessage
			}](t, read("attest-fresh"))
			if c.day == "" {
				c.day = "2026-10-15"
			}
			v := seal.Verifier{TDX: tdx.Verifier{
				Now:        ct.Must(time.Parse(time.DateOnly, c.day)),
				Collateral: ct.Must(tdx.ParseCollateral(ct.Vector(t, "tdx/ds_collateral.json"))).Source(),
				Policy:     tdx.Policy{Composes: []string{"sha256:4bb1069e88343c2f600f3c08b4460be233e50094253bf2e5dc27208cdf0db583"}},
			}}
			report := v.Verify(t.Context(), seal.Evidence{
				Receipt: ct.Must(seal.ParseReceipt(read("receipt"))),
				Node:    &seal.Node{Boot: ct.Must(seal.ParseAttestation(read("attest-boot"))), Fresh: ct.Must(seal.ParseAttestation(fresh.Response)), Nonce: fresh.Nonce},
			})
			if ct.Want(t, report.Checks, c.check, c.outcome, ""); report.Outcome != c.outcome {
				t.Errorf("the outcome is %s", report.Outcome)
			}
			if c.outcome == evidence.Passed {
				ct.Passed(t, report.Checks, tdx.CheckTCB, tdx.CheckCompose, seal.CheckBinding, seal.CheckFresh, seal.CheckClaims)
			}
		})
	}
}
