package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/seal"
	"github.com/llmverify/llm-verify/evidence/seal/sealtest"
	"github.com/llmverify/llm-verify/evidence/tdx/tdxtest"
	"github.com/llmverify/llm-verify/evidence/weights"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/internal/testenv"
)

func TestEvidenceVectors(t *testing.T) {
	vectors := testenv.Data(t, "vectors")
	runScripts(t, "vectors", func(env *testscript.Env) error { env.Setenv("V", vectors); return nil })
}

// An evidenceScene starts a script's servers and writes its files.
type evidenceScene struct {
	*testing.T
	env *testscript.Env
}

func (s evidenceScene) check(err error) {
	if err != nil {
		s.Error(err)
	}
}

func (s evidenceScene) write(name string, data []byte) {
	s.check(os.WriteFile(filepath.Join(s.env.WorkDir, name), data, 0o600))
}

func (s evidenceScene) serve(name string, h http.Handler) string {
	server := httptest.NewServer(h)
	s.env.Defer(server.Close)
	s.env.Setenv(name, server.URL)
	return server.URL
}

func (s evidenceScene) lane(config sim.Config, behaviours ...string) *sim.Lane {
	config.Behaviours = behaviours
	lane, err := sim.New(config)
	s.check(err)
	return lane
}

// record saves a streamed exchange, and returns its receipt if one came.
func (s evidenceScene) record(name string, h http.Handler) *seal.Receipt {
	const request = `{"model":"gpt-4.1","stream":true,"stream_options":{"include_usage":true},"max_tokens":20,"messages":[{"role":"user","content":"Tell me a story."}]}`
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequestWithContext(s.Context(), http.MethodPost, "/v1/chat/completions", strings.NewReader(request)))
	s.write("request.json", []byte(request))
	s.write(name, w.Body.Bytes())
	receipt, _ := seal.ReadResponse(w.Header(), w.Body.Bytes()).Receipt()
	return receipt
}

// chain serves a contract whose every anchor has the root of the proof that it writes.
func (s evidenceScene) chain(receipt *seal.Receipt) {
	root, path := seal.Prove(append(receipt.Leaves(), seal.Hash{1}), 1)
	for name, status := range map[string]string{"proof.json": "confirmed", "local.json": "local"} {
		proof, _ := json.Marshal(seal.Proof{Root: &root, Path: path, Status: status, AnchorIndex: new(uint64(7))})
		s.write(name, proof)
	}
	s.serve("RPC", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if strings.HasPrefix(gjson.GetBytes(body, "params.0.data").Str, "0x368b733e") {
			fmt.Fprintf(w, `{"result":"%s%0192d"}`, root, 0)
		} else {
			fmt.Fprintf(w, `{"result":"0x%x%0128d"}`, sealtest.New("lane 0").Public().Public, 0)
		}
	}))
}

// node serves a SEAL node under the self-signed certificate that its quote binds.
func (s evidenceScene) node() {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	spki, _ := x509.MarshalPKIXPublicKey(key.Public())
	machine, node := tdxtest.New(time.Now().Add(-time.Hour)), sealtest.New("node")
	node.Node, node.Quote, node.Bindings.TLSKey = true, machine.Quote, hex.EncodeToString(spki)
	template := &x509.Certificate{DNSNames: []string{node.Ref()[:32] + "." + node.Ref()[32:] + ".attest.anyroute"}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	s.check(err)
	server := httptest.NewUnstartedServer(node.Wrap(s.lane(sim.Config{}), ""))
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: key}}}, log.New(io.Discard, "", 0)
	server.StartTLS()
	s.env.Defer(server.Close)
	s.env.Setenv("NODE", server.URL)
	s.env.Setenv("TLS_KEY", fmt.Sprintf("%x", sha256.Sum256(spki)))
	s.record("node.sse", server.Config.Handler)
	policy, _ := json.Marshal(machine.Verifier().Policy)
	collateral, _ := json.Marshal(machine.Collateral())
	s.write("policy.json", policy)
	s.write("collateral.json", collateral)
}

func TestEvidenceScripts(t *testing.T) {
	runScripts(t, "evidence", func(env *testscript.Env) error {
		s := evidenceScene{t, env}
		router, cutter := s.lane(sim.Config{}, "receipts"), s.lane(sim.Config{}, "bad-receipts=cut-stream")
		s.serve("ROUTER", router)
		s.serve("CUTTER", cutter)
		receipt := s.record("good.sse", router)
		env.Setenv("RID", receipt.ID())
		s.chain(receipt)
		s.record("cut.sse", cutter)
		s.record("altered.sse", s.lane(sim.Config{}, "bad-receipts=alter-chunk"))
		s.node()

		s.serve("PLAIN", s.lane(sim.Config{}))
		s.serve("DEV", s.lane(sim.Config{}, "fake-enclave=dev"))
		peer, err := evidence.Over(nil).Get(t.Context(), evidence.Request{URL: s.serve("SELLER", s.lane(sim.Config{}, "antseed")) + "/simulated/peer-id"})
		if err != nil {
			return err
		}
		env.Setenv("PEER", string(peer.Body))

		s.serve("A", s.lane(sim.Config{Seed: 1, Tier: "large"}, "weights"))
		s.serve("B", s.lane(sim.Config{Seed: 2, Tier: "large"}, "weights=pinned"))
		s.serve("ODD", s.lane(sim.Config{Seed: 3, Tier: "mid"}, "weights"))
		s.serve("HF_ENDPOINT", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/api/models/simulated/model/tree/main" {
				http.NotFound(w, r)
				return
			}
			const entry = `{"type":"file","path":%q,"lfs":{"oid":"%x"}}`
			fmt.Fprintf(w, "["+entry+","+entry+"]", "m.gguf", sha256.Sum256([]byte("gpt-4.1 large")), "a.gguf", sha256.Sum256([]byte("a\n")))
		}))
		return nil
	})
}

func TestWeightsDigestIsSHA256Sum(t *testing.T) {
	files, _ := filepath.Glob(testenv.Models(t, "*.gguf"))
	if len(files) == 0 {
		t.Fatal("no model file")
	}
	want, err := exec.CommandContext(t.Context(), testenv.Program(t, "sha256sum"), files[0]).Output()
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	execute(t.Context(), []string{"weights", "digest", files[0]}, &console{out: &out, err: t.Output()})
	if got, _ := weights.ParseDigest(strings.TrimSpace(out.String())); string(got) != "sha256:"+string(want[:64]) {
		t.Errorf("%s, and sha256sum gives %s", out.String(), want)
	}
}

func TestTheHubTokenStaysWithItsHost(t *testing.T) {
	t.Setenv("HF_TOKEN", "secret")
	t.Setenv("HF_ENDPOINT", "https://mirror.test")
	for address, sent := range map[string]bool{"https://huggingface.co": true, "https://mirror.test/": true, "http://huggingface.co": false, "https://other.test": false} {
		if hub, err := hubAt(address); err != nil || (hub.Token != "") != sent {
			t.Errorf("%s: %v, %v", address, hub, err)
		}
	}
}
