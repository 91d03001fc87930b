package tensorseedtest

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"

	"github.com/llmverify/llm-verify/evidence/internal/eth"
	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
	"github.com/llmverify/llm-verify/evidence/tensorseed/seller"
)

// The model that a [Seller] claims.
const (
	Repo    = "org/tiny"
	ModelID = "tiny"
	File    = "tiny.gguf"
)

// A Seller is a signing proxy with a wallet-signed claim that lasts a day.
type Seller struct {
	Publisher *Publisher
	Weights   *tensorseed.Weights
	Claim     *tensorseed.Claim
	Key       seller.Key
	// URL is the public base URL. Dir holds the weights, response.key and served-weights.json.
	URL, Dir string

	t      testing.TB
	wallet *secp256k1.PrivateKey
}

// NewSeller starts a seller before the engine at upstream. Each of between
// stands between the proxy and its buyers.
func NewSeller(t testing.TB, upstream string, between ...func(http.Handler) http.Handler) *Seller {
	server := httptest.NewUnstartedServer(nil)
	s := &Seller{t: t, Publisher: NewPublisher(t, "test"), Dir: t.TempDir(), URL: "http://" + server.Listener.Addr().String() + "/v1"}
	s.Publisher.Publish(Model(Repo, "apache-2.0", map[string]string{File: "weights", "other.gguf": "other weights"}))
	s.Write(File, []byte("weights"))
	var err error
	s.Weights, err = tensorseed.VerifyWeights(os.DirFS(s.Dir), s.Publisher.Catalog(), catalog.Repo{Type: "model", ID: Repo}, "", "")
	check(t, err)
	s.Key, err = seller.CreateKey(filepath.Join(s.Dir, "response.key"), time.Now())
	check(t, err)
	s.wallet, err = secp256k1.GeneratePrivateKey()
	check(t, err)
	offer := seller.Offer{ModelID: ModelID, BaseURL: s.URL, PublicBaseURL: s.URL, Wallet: eth.AddressOf(s.wallet.PubKey()).String(), Lifetime: 24 * time.Hour}
	s.Claim, err = offer.Claim(s.Weights, s.Key, time.Now())
	check(t, err)
	s.Claim.Sig = s.WalletSign(s.Claim.WalletMessage())
	data, err := s.Claim.Seal()
	check(t, err)
	server.Config.Handler, err = seller.NewProxy(upstream, s.Write("served-weights.json", data), s.Key, time.Now)
	check(t, err)
	for _, wrap := range between {
		server.Config.Handler = wrap(server.Config.Handler)
	}
	server.Start()
	t.Cleanup(server.Close)
	return s
}

// Write writes a file in Dir, and returns its path.
func (s *Seller) Write(name string, data []byte) string {
	path := filepath.Join(s.Dir, name)
	check(s.t, os.WriteFile(path, data, 0o600))
	return path
}

// WalletSign signs a message with the seller's wallet.
func (s *Seller) WalletSign(message string) *tensorseed.WalletSig {
	return &tensorseed.WalletSig{Alg: "eip191", Value: eth.SignPersonal(s.wallet, []byte(message))}
}

// Revocation returns a revocation of the claim, signed by the response key.
func (s *Seller) Revocation(at time.Time, reason string) tensorseed.Revocation {
	r := tensorseed.Revocation{ClaimSHA256: s.Claim.SHA256, RevokedAt: at.UTC().Format(time.RFC3339), Reason: reason}
	s.Key.Revoke(&r)
	return r
}

// Revoke publishes a list that holds r.
func (s *Seller) Revoke(r tensorseed.Revocation) {
	data, err := new(tensorseed.RevocationList).Add(r)
	check(s.t, err)
	s.Write("revocations.json", data)
}

// Engine starts a simulated engine, and returns its address. Its logprobs
// depend only on the prompt and on weights, which stands for the model.
func Engine(t testing.TB, weights string) string {
	return Serve(t, func(w http.ResponseWriter, r *http.Request) {
		var req struct {
			Messages []struct{ Content string }
			Prompt   string
			Stream   bool
		}
		w.Header().Set("Content-Type", "application/json")
		if json.NewDecoder(r.Body).Decode(&req) != nil {
			fmt.Fprintf(w, `{"object":"list","data":[{"id":%q}]}`, ModelID)
			return
		}
		if req.Stream {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, `data: {"choices":[{"index":0,"delta":{"content":"t0"},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
			return
		}
		h := fnv.New64a()
		fmt.Fprint(h, weights, req)
		random, logprob, top := rand.New(rand.NewPCG(h.Sum64(), 0)), 0.0, []Doc{}
		for _, token := range random.Perm(8)[:5] {
			logprob -= 0.2 + 2*random.Float64()
			top = append(top, Doc{"token": fmt.Sprint("t", token), "logprob": logprob})
		}
		fmt.Fprint(w, encode(Doc{
			"id": fmt.Sprint("chatcmpl-", rand.Uint64()), "object": "chat.completion", "model": ModelID,
			"usage": Doc{"prompt_tokens": 30, "completion_tokens": 1, "total_tokens": 31},
			"choices": []Doc{{
				"index": 0, "finish_reason": "stop", "message": Doc{"role": "assistant", "content": top[0]["token"]},
				"logprobs": Doc{"content": []Doc{{"token": top[0]["token"], "logprob": top[0]["logprob"], "top_logprobs": top}}},
			}},
		}))
	})
}

// Rewrite returns something to put between a seller and its buyers, which lets
// edit change each response to a POST.
func Rewrite(edit func(http.Header, []byte) []byte) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			recorded := httptest.NewRecorder()
			next.ServeHTTP(recorded, r)
			header, body := recorded.Header(), recorded.Body.Bytes()
			if header.Del("Content-Length"); r.Method == http.MethodPost {
				body = edit(header, body)
			}
			maps.Copy(w.Header(), header)
			w.WriteHeader(recorded.Code)
			_, _ = w.Write(body)
		})
	}
}

// Unsign is an edit for [Rewrite] that drops a response's signature.
func Unsign(header http.Header, body []byte) []byte {
	maps.DeleteFunc(header, func(name string, _ []string) bool { return strings.HasPrefix(name, "X-Tensorseed-") })
	return body
}

// Relay starts a proxy that signs nothing and lets edit change each response to a POST.
func Relay(t testing.TB, upstream string, edit func(http.Header, []byte) []byte) string {
	target, err := url.Parse(upstream)
	check(t, err)
	return Serve(t, Rewrite(edit)(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}).ServeHTTP)
}
