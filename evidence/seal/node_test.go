package seal_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/llmverify/llm-verify/evidence"
	ct "github.com/llmverify/llm-verify/evidence/internal/checktest"
	"github.com/llmverify/llm-verify/evidence/internal/eth"
	"github.com/llmverify/llm-verify/evidence/seal"
	"github.com/llmverify/llm-verify/evidence/seal/sealtest"
	"github.com/llmverify/llm-verify/evidence/tdx"
)

type p256 struct{ *ecdsa.PrivateKey }

func newP256() p256 { return p256{ct.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))} }

func (k p256) spki() []byte { return ct.Must(x509.MarshalPKIXPublicKey(k.Public())) }

func (k p256) pem() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: k.spki()})
}

func (k p256) sign(message string) []byte {
	sum := sha256.Sum256([]byte(message))
	return ct.Must(ecdsa.SignASN1(rand.Reader, k.PrivateKey, sum[:]))
}

func (k p256) certificate(name string) []byte {
	template := &x509.Certificate{DNSNames: []string{name}}
	return ct.Must(x509.CreateCertificate(rand.Reader, template, template, k.Public(), k.PrivateKey))
}

var base64Of = base64.StdEncoding.EncodeToString

func TestLiveNode(t *testing.T) {
	key := newP256()
	node, machine := newNode()
	node.Bindings.TLSKey = hex.EncodeToString(key.spki())
	name := node.Ref()[:32] + "." + node.Ref()[32:] + ".attest.anyroute"
	server := httptest.NewTLSServer(node.Wrap(model, ""))
	defer server.Close()
	fetched := ct.Must(seal.FetchNode(t.Context(), evidence.Over(server.Client().Transport), server.URL, [32]byte{1}))
	for _, c := range []struct {
		name    string
		change  func(*seal.Node, *seal.Verifier)
		check   string
		outcome evidence.Outcome
	}{
		{"bound key", func(n *seal.Node, _ *seal.Verifier) { n.Certificate = key.certificate(name) }, seal.CheckTLS, evidence.Passed},
		{"a gateway's certificate", func(*seal.Node, *seal.Verifier) {}, seal.CheckTLS, evidence.NotChecked},
		{"another key", func(n *seal.Node, _ *seal.Verifier) { n.Certificate = newP256().certificate(name) }, seal.CheckTLS, evidence.Failed},
		{"another name", func(n *seal.Node, _ *seal.Verifier) { n.Certificate = key.certificate("a" + name) }, seal.CheckTLS, evidence.Failed},
		{"simulated name", func(n *seal.Node, _ *seal.Verifier) { n.Certificate = key.certificate("dev-simulated.attest.anyroute") }, seal.CheckSimulated, evidence.Failed},
		{"simulated header", func(n *seal.Node, _ *seal.Verifier) { n.Simulated = true }, seal.CheckSimulated, evidence.Failed},
		{"a recording", func(n *seal.Node, _ *seal.Verifier) { n.Nonce[0]++ }, seal.CheckFresh, evidence.Failed},
		{"another model", func(_ *seal.Node, v *seal.Verifier) { v.ModelDigest = tdx.IntelRoot }, seal.CheckBinding, evidence.Failed},
		{"no collateral", func(n *seal.Node, v *seal.Verifier) { n.Certificate, v.TDX.Collateral = nil, nil }, tdx.CheckTCB, evidence.NotChecked},
	} {
		t.Run(c.name, func(t *testing.T) {
			e, _ := exchange(node, "", "?stream", `{}`)
			e.Node = new(*fetched)
			v := seal.Verifier{TDX: machine.Verifier()}
			c.change(e.Node, &v)
			report := v.Verify(t.Context(), e)
			if ct.Want(t, report.Checks, c.check, c.outcome, ""); report.Outcome != c.outcome {
				t.Errorf("the outcome is %s", report.Outcome)
			}
		})
	}
}

func TestBindingVersions(t *testing.T) {
	for why, change := range map[string]func(*seal.Bindings){
		"binds the TLS key": func(*seal.Bindings) {},
		"unknown version":   func(b *seal.Bindings) { b.V = 3 },
		"lack a member":     func(b *seal.Bindings) { b.SourceHash = "" },
		"two different":     func(b *seal.Bindings) { b.Model.Digest = "x" },
	} {
		node, machine := newNode()
		b := &node.Bindings
		b.V, b.SourceHash, b.Engine.Name, b.Engine.ImageDigest, b.Model.ID, b.Model.Digest = 2, "s", "e", "i", "m", b.ModelDigest
		change(b)
		report := (&seal.Verifier{TDX: machine.Verifier()}).Verify(t.Context(), seal.Evidence{Node: booted(node)})
		if got := report.Checks.Get(seal.CheckBinding); !strings.Contains(got.Why, why) {
			t.Errorf("want %q, got %v", why, got)
		}
	}
}

func booted(node *sealtest.Issuer) *seal.Node {
	return &seal.Node{Boot: ct.Must(seal.ParseAttestation(node.Attestation("")))}
}

func TestRegistry(t *testing.T) {
	node, machine := newNode()
	b := node.Bindings
	call := fmt.Sprintf("3b051130%x%s", eth.Keccak256([]byte("p")), tdx.BareHash(b.ImageDigest))
	for word, why := range map[int]string{0: "not registered", 1: "not this node's", 2: "not this node's", 3: "are registered", 5: "revoked"} {
		record := []seal.Hash{hash(b.ImageDigest), hash(b.ComposeHash), hash(b.ModelDigest), {}, {}, {}}
		if record[word] = (seal.Hash{}); word > 0 {
			record[word][0] = 1
		}
		v := seal.Verifier{TDX: machine.Verifier(), Provider: "p", Registry: contract(map[string][]seal.Hash{call: record})}
		if got := v.Verify(t.Context(), seal.Evidence{Node: booted(node)}).Checks.Get(seal.CheckRegistry); !strings.Contains(got.Why, why) {
			t.Errorf("word %d: want %q, got %v", word, why, got)
		}
	}
}

// logEntry puts a bundle second in a log of two entries.
func logEntry(bundle string, signer, log p256) *seal.LogEntry {
	e := &seal.LogEntry{IntegratedTime: 1790000000, LogID: "c0d2", LogIndex: 901}
	e.Body = fmt.Appendf(nil, `{"apiVersion":"0.0.1","kind":"hashedrekord","spec":{"data":{"hash":{"algorithm":"sha256","value":"%x"}},`+
		`"signature":{"content":%q,"publicKey":{"content":%q}}}}`, sha256.Sum256([]byte(bundle)), base64Of(signer.sign(bundle)), base64Of(signer.pem()))
	first, leaf := seal.Hash{9}, sha256.Sum256(append([]byte{0}, e.Body...))
	p := &e.Verification.InclusionProof
	p.Hashes, p.LogIndex, p.TreeSize, p.RootHash = []seal.Hash{first}, 1, 2, sha256.Sum256(append(append([]byte{1}, first[:]...), leaf[:]...))
	note := "log.invalid - 1\n2\n" + base64Of(p.RootHash[:]) + "\n"
	p.Checkpoint = note + "\n— log.invalid " + base64Of(append([]byte("hint"), log.sign(note)...)) + "\n"
	e.Verification.SignedEntryTimestamp = log.sign(fmt.Sprintf(`{"body":%q,"integratedTime":1790000000,"logID":"c0d2","logIndex":901}`, base64Of(e.Body)))
	return e
}

func TestBundleAndLog(t *testing.T) {
	node, machine := newNode()
	b, signer, log := node.Bindings, newP256(), newP256()
	bundle := fmt.Sprintf(`{"compose_hash":%q,"images":[{"digest":%q}],"model":{"digest":%q},"provider":"p","tdx":{"mrtd":[%q],"rtmr3":[]},"type":%q,"version":1}`,
		b.ComposeHash, b.ImageDigest, b.ModelDigest, machine.Image.MRTD, "anyroute.measurement.bundle")
	type change = func(*seal.Verifier, *seal.LogEntry)
	for _, c := range []struct {
		name    string
		change  change
		check   string
		outcome evidence.Outcome
		why     string
	}{
		{"logged", func(*seal.Verifier, *seal.LogEntry) {}, seal.CheckLog, evidence.Passed, "entry 901"},
		{"another provider", func(v *seal.Verifier, _ *seal.LogEntry) { v.Provider = "q" }, seal.CheckBundle, evidence.Failed, "none of the 1"},
		{"another signer", func(v *seal.Verifier, _ *seal.LogEntry) { v.BundleKey = log.pem() }, seal.CheckBundle, evidence.Failed, "not signed"},
		{"no log key", func(v *seal.Verifier, _ *seal.LogEntry) { v.LogKey = nil }, seal.CheckLog, evidence.NotChecked, "log's key"},
		{"another log", func(v *seal.Verifier, _ *seal.LogEntry) { v.LogKey = signer.pem() }, seal.CheckLog, evidence.Failed, "checkpoint"},
		{"a stranger's entry", func(_ *seal.Verifier, e *seal.LogEntry) { *e = *logEntry(bundle, newP256(), log) }, seal.CheckLog, evidence.NotChecked, ""},
		{"path altered", func(_ *seal.Verifier, e *seal.LogEntry) { e.Verification.InclusionProof.Hashes[0][0]++ }, seal.CheckLog, evidence.Failed, "inclusion"},
		{"endless tree", func(_ *seal.Verifier, e *seal.LogEntry) { e.Verification.InclusionProof.TreeSize = 1<<63 - 1 }, seal.CheckLog, evidence.Failed, "inclusion"},
		{"backdated", func(_ *seal.Verifier, e *seal.LogEntry) { e.IntegratedTime-- }, seal.CheckLog, evidence.Failed, "timestamp"},
	} {
		t.Run(c.name, func(t *testing.T) {
			entry, mux := logEntry(bundle, signer, log), http.NewServeMux()
			for route, answer := range map[string]any{
				"GET /api/v1/measurements/key":       map[string]any{"data": map[string]string{"public_key_pem": string(signer.pem())}},
				"GET /api/v1/measurements/bundles/p": json.RawMessage(fmt.Sprintf(`{"data":[{"bundle":%s,"signature":%q}]}`, bundle, base64Of(signer.sign(bundle)))),
				"POST /api/v1/index/retrieve":        []string{"id"},
				"GET /api/v1/log/entries/id":         map[string]*seal.LogEntry{"id": entry},
			} {
				mux.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(ct.Must(json.Marshal(answer))) })
			}
			server := httptest.NewServer(mux)
			defer server.Close()
			router, n := seal.Router{Fetch: evidence.Over(nil), Base: server.URL}, booted(node)
			n.Bundles, n.Log = ct.Must(router.Bundles(t.Context(), "p")), seal.Rekor(router.Fetch, server.URL)
			v := seal.Verifier{TDX: machine.Verifier(), Provider: "p", BundleKey: ct.Must(router.BundleKey(t.Context())), LogKey: log.pem()}
			c.change(&v, entry)
			ct.Want(t, v.Verify(t.Context(), seal.Evidence{Node: n}).Checks, c.check, c.outcome, c.why)
		})
	}
}

func TestModelDigest(t *testing.T) {
	got := seal.ModelDigest(map[string]string{"b<": "sha256:02", "B/a": "01"})
	if got != seal.Digest([]byte("anyroute-model-digest-v1\n"+`[["B/a","01"],["b<","02"]]`)) {
		t.Errorf("got %s", got)
	}
}
