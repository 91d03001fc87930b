package seal_test

import (
	"context"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/llmverify/llm-verify/evidence"
	ct "github.com/llmverify/llm-verify/evidence/internal/checktest"
	"github.com/llmverify/llm-verify/evidence/internal/eth"
	"github.com/llmverify/llm-verify/evidence/seal"
	"github.com/llmverify/llm-verify/evidence/seal/sealtest"
	"github.com/llmverify/llm-verify/evidence/tdx/tdxtest"
)

// model answers with an emoji whose halves, in a stream, are in different events.
var model = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	const usage = `"usage":{"prompt_tokens":9,"completion_tokens":2}`
	if !r.URL.Query().Has("stream") {
		fmt.Fprint(w, `{"id":"gen-1","choices":[{"message":{"content":"Hi 😀"}}],`+usage+`}`)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, text := range []string{"Hi ", `\ud83d`, `\ude00`} {
		fmt.Fprintf(w, `data: {"id":"gen-1","choices":[{"delta":{"content":"%s"}}]}`+"\n\n", text)
	}
	fmt.Fprint(w, `data: {"id":"gen-1","choices":[],`+usage+"}\n\ndata: [DONE]\n\n")
})

func exchange(issuer *sealtest.Issuer, fault sealtest.Fault, query, request string) (seal.Evidence, []byte) {
	w := httptest.NewRecorder()
	issuer.Wrap(model, fault).ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/chat/completions"+query, strings.NewReader(request)))
	e := seal.Evidence{Request: []byte(request), Response: seal.ReadResponse(w.Header(), w.Body.Bytes())}
	if e.Receipt = ct.Must(e.Response.Receipt()); e.Receipt == nil {
		id, _ := e.Response.Promised()
		e.Receipt = ct.Must(seal.ParseReceipt(issuer.Document(httptest.NewRequest(http.MethodGet, "/v1/receipts/"+id, nil))))
	}
	return e, w.Body.Bytes()
}

func newNode() (*sealtest.Issuer, *tdxtest.Machine) {
	machine, node := tdxtest.New(time.Now()), sealtest.New("node")
	node.Node, node.Quote, node.Bindings.ComposeHash = true, machine.Quote, "sha256:"+machine.Software.Log[0].Payload
	return node, machine
}

func TestTampering(t *testing.T) {
	for fault, check := range map[sealtest.Fault]string{
		"": "", sealtest.CutStream: seal.CheckResponse, sealtest.AlterChunk: seal.CheckResponse, sealtest.WrongKey: seal.CheckSignature,
		sealtest.UnlistedKey: seal.CheckKey, sealtest.Replay: seal.CheckRequest,
	} {
		node, _ := newNode()
		for name, issuer := range map[string]*sealtest.Issuer{"router": sealtest.New("router"), "node": node} {
			for _, query := range []string{"?stream", ""} {
				t.Run(name+query+"/"+string(fault), func(t *testing.T) {
					exchange(issuer, fault, query, `{"n":1}`)
					e, _ := exchange(issuer, fault, query, `{"n":2}`)
					report := (&seal.Verifier{Keys: []seal.Key{issuer.Public()}}).Verify(t.Context(), e)
					if check == "" || fault == sealtest.CutStream && query == "" {
						ct.Passed(t, report.Checks, seal.CheckSignature, seal.CheckRequest, seal.CheckResponse, seal.CheckTokens)
					} else {
						ct.Want(t, report.Checks, check, evidence.Failed, "")
					}
				})
			}
		}
	}
}

func TestWhatARouterHashes(t *testing.T) {
	router := sealtest.New("router")
	v := seal.Verifier{Keys: []seal.Key{router.Public()}}
	e, _ := exchange(router, "", "?stream", `{"model":"m","logit_bias":{"10":1,"9":2},"stream":true,"stream_options":{}}`)
	if got := e.Receipt.V2.Claims; got.Request.Hash != seal.Digest([]byte(`{"logit_bias":{"9":2,"10":1},"model":"m"}`)) || got.Response.Hash != seal.Digest([]byte("Hi 😀")) {
		t.Errorf("signed %+v", got)
	}
	e, _ = exchange(router, sealtest.PadUsage, "", `{}`)
	ct.Want(t, v.VerifyReceipt(t.Context(), e), seal.CheckTokens, evidence.Failed, "27 prompt and 2 completion tokens; the receipt signs 8 to 15 and 2 to 3")
	if report := new(seal.Verifier).Verify(t.Context(), e); report.Outcome != evidence.NotChecked || len(report.Checks.With(evidence.Passed)) > 0 {
		t.Errorf("without a key: %v", report)
	}
}

func TestBuckets(t *testing.T) {
	for n, want := range map[int64]string{0: "0", 1: "1-2", 2: "2-4", 3: "2-4", 511: "256-512", 512: "512-1024"} {
		if b := seal.BucketOf(n); b.Claim() != want || !b.Holds(n) || b.Holds(b.High) {
			t.Errorf("%d is in %s", n, b.Claim())
		}
	}
}

func TestKeyWindows(t *testing.T) {
	router := sealtest.New("router")
	e, _ := exchange(router, "", "", `{}`)
	for _, c := range []struct {
		from, retired time.Duration
		outcome       evidence.Outcome
	}{{-60, 60, evidence.Passed}, {4, 60, evidence.Passed}, {6, 60, evidence.Failed}, {-60, -4, evidence.Passed}, {-60, -6, evidence.Failed}} {
		at := func(d time.Duration) string { return e.Receipt.Time().Add(d * time.Minute).Format(time.RFC3339) }
		keys := ct.Must(seal.ParseKeys(fmt.Appendf(nil, `{"keys":[{"kty":"RSA"},{"kty":"OKP","crv":"Ed25519","kid":"ignored","x":"%x","valid_from":%q,"retired_at":%q}]}`,
			[]byte(router.Public().Public), at(c.from), at(c.retired))))
		ct.Want(t, (&seal.Verifier{Keys: keys}).VerifyReceipt(t.Context(), e), seal.CheckKeyWindow, c.outcome, "")
	}
}

// contract answers calls by their selectors, as the contracts' ABI gives them.
func contract(records map[string][]seal.Hash) *seal.Contract {
	fetch := func(_ context.Context, r evidence.Request) (*evidence.Response, error) {
		var result strings.Builder
		result.WriteString("0x")
		for _, word := range records[gjson.GetBytes(r.Body, "params.0.data").Str[2:]] {
			result.WriteString(hex.EncodeToString(word[:]))
		}
		return &evidence.Response{Status: http.StatusOK, Body: fmt.Appendf(nil, `{"result":%q}`, result.String())}, nil
	}
	return ct.Must(seal.NewContract(fetch, "http://rpc.invalid", "0x"+strings.Repeat("ab", 20)))
}

func hash(text string) (h seal.Hash) {
	if err := h.UnmarshalText([]byte(strings.TrimPrefix(text, "sha256:"))); err != nil {
		panic(err)
	}
	return h
}

func TestAnchors(t *testing.T) {
	router := sealtest.New("router")
	e, _ := exchange(router, "", "", `{}`)
	root, path := seal.Prove(append([]seal.Hash{{1}, {2}, {3}}, e.Receipt.Leaves()...), 4)
	public, past, future := seal.Hash(router.Public().Public), seal.Hash{31: 1}, seal.Hash{27: 1}
	for _, c := range []struct {
		name, status             string
		proven, onChain, revoked seal.Hash
		check                    string
		outcome                  evidence.Outcome
		why                      string
	}{
		{"anchored", "confirmed", root, root, seal.Hash{}, seal.CheckAnchor, evidence.Passed, "anchor 7"},
		{"local", "local", root, root, seal.Hash{}, seal.CheckAnchor, evidence.NotChecked, "not anchored"},
		{"absent", "confirmed", root, seal.Hash{}, seal.Hash{}, seal.CheckAnchor, evidence.NotChecked, "no anchor 7"},
		{"another root", "confirmed", root, past, seal.Hash{}, seal.CheckAnchor, evidence.Failed, ""},
		{"another tree", "confirmed", past, past, seal.Hash{}, seal.CheckMerkle, evidence.Failed, ""},
		{"revoked before", "confirmed", root, root, past, seal.CheckKeyOnChain, evidence.Failed, "revoked"},
		{"revoked after", "confirmed", root, root, future, seal.CheckKeyOnChain, evidence.Passed, "revoked later"},
	} {
		t.Run(c.name, func(t *testing.T) {
			e.Receipt.Proof = &seal.Proof{Root: &c.proven, Path: path, Status: c.status, AnchorIndex: new(uint64(7))}
			v := seal.Verifier{Keys: []seal.Key{router.Public()}, Anchors: contract(map[string][]seal.Hash{
				fmt.Sprintf("368b733e%064x", 7):                             {c.onChain, {}, {}, {}},
				"6f1ceeb9" + router.Public().ID() + strings.Repeat("0", 48): {public, {}, c.revoked},
			})}
			report := v.Verify(t.Context(), e)
			if ct.Want(t, report.Checks, c.check, c.outcome, c.why); report.Outcome != c.outcome {
				t.Errorf("the outcome is %s", report.Outcome)
			}
		})
	}
	e.Receipt.Proof = &seal.Proof{Root: &root, Path: path, Status: "confirmed", Index: new(uint64(7))}
	ct.Want(t, (&seal.Verifier{Keys: []seal.Key{router.Public()}}).VerifyReceipt(t.Context(), e), seal.CheckAnchor, evidence.NotChecked, "pin a JSON-RPC")
}

func TestAttestedAnchors(t *testing.T) {
	node, _ := newNode()
	e, _ := exchange(node, "", "", `{}`)
	leaf := e.Receipt.Leaves()[0]
	e.Receipt.Proof = ct.Must(seal.ParseProof(fmt.Appendf(nil, `{"data":{"root":%q,"proof":[],"status":"confirmed","anchor_index":0,"provider":"p"}}`, leaf)))
	for why, record := range map[string][]seal.Hash{
		"has this root":       {eth.Keccak256([]byte("p")), leaf, hash(node.Ref()), {}},
		"not for the provid":  {{1}, leaf, hash(node.Ref()), {}},
		"another attestation": {eth.Keccak256([]byte("p")), leaf, {1}, {}},
	} {
		v := seal.Verifier{Keys: []seal.Key{node.Public()}, Anchors: contract(map[string][]seal.Hash{fmt.Sprintf("a1bb37fb%064x", 0): record})}
		if got := v.VerifyReceipt(t.Context(), e).Get(seal.CheckAnchor); !strings.Contains(got.Why, why) || (got.Outcome == evidence.Passed) != (why == "has this root") {
			t.Errorf("want %q, got %v", why, got)
		}
	}
}

func FuzzParsers(f *testing.F) {
	node, machine := newNode()
	router := sealtest.New("router")
	for _, issuer := range []*sealtest.Issuer{router, node} {
		for _, query := range []string{"?stream", ""} {
			_, body := exchange(issuer, "", query, `{}`)
			f.Add(body)
			f.Add([]byte(gjson.GetBytes(body, "receipt").Raw))
		}
	}
	f.Add(node.Attestation(""))
	f.Add(router.Document(httptest.NewRequest(http.MethodGet, seal.KeysPath, nil)))
	streamed, _ := exchange(router, "", "?stream", `{}`)
	v := seal.Verifier{Keys: []seal.Key{router.Public(), node.Public()}, TDX: machine.Verifier()}
	f.Fuzz(func(t *testing.T, data []byte) {
		e := seal.Evidence{Receipt: streamed.Receipt, Request: []byte(`{}`), Response: seal.ReadResponse(nil, data)}
		if v.VerifyReceipt(t.Context(), e).Get(seal.CheckChain).Outcome == evidence.Passed && e.Response.TextHash() != seal.Digest([]byte("Hi 😀")) {
			t.Fatal("another text passed")
		}
		if e.Receipt, _ = seal.ParseReceipt(data); e.Receipt != nil {
			e.Receipt.Cost()
			e.Receipt.Tokens()
		}
		if boot, err := seal.ParseAttestation(data); err == nil {
			e.Node = &seal.Node{Boot: boot}
		}
		v.Verify(t.Context(), e)
		_, _ = seal.ParseKeys(data)
		_, _ = seal.ParseProof(data)
		_, _ = seal.ParseBundles(data)
		_, _ = seal.ParseLogEntries(data)
	})
}

func BenchmarkVerifyStream(b *testing.B) {
	router, w := sealtest.New("router"), httptest.NewRecorder()
	w.Header().Set("Content-Type", "text/event-stream")
	signed := router.Sign(w, "/v1/chat/completions", []byte(`{}`))
	fmt.Fprint(signed, strings.Repeat(`data: {"id":"gen-1","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":" word"}}]}`+"\n\n", 10000))
	signed.Close()
	v := seal.Verifier{Keys: []seal.Key{router.Public()}}
	b.SetBytes(int64(w.Body.Len()))
	for b.Loop() {
		response := seal.ReadResponse(nil, w.Body.Bytes())
		v.Verify(b.Context(), seal.Evidence{Receipt: ct.Must(response.Receipt()), Request: []byte(`{}`), Response: response})
	}
}
