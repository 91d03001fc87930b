// Package sealtest issues SEAL receipts and attestations, good and bad, for
// tests and simulated lanes.
package sealtest

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/llmverify/llm-verify/evidence/seal"
)

// A Fault is what goes wrong between the signer and the client.
type Fault string

// The faults.
const (
	CutStream   Fault = "cut-stream"   // a stream ends, as if complete, after its second event
	AlterChunk  Fault = "alter-chunk"  // the first text is changed after it is signed
	WrongKey    Fault = "wrong-key"    // another key signs under the published key's id
	UnlistedKey Fault = "unlisted-key" // another key signs under its own id
	Replay      Fault = "replay"       // every response carries the first receipt
	PadUsage    Fault = "pad-usage"    // the prompt count is tripled after it is signed
)

// An Issuer is a router or a node. It is safe for concurrent use.
type Issuer struct {
	Key ed25519.PrivateKey
	// Node makes it a node. Without Quote, a node is in development mode.
	Node  bool
	Quote func(reportData [64]byte) []byte
	// Bindings are a node's.
	Bindings seal.Bindings

	boot      sync.Once
	bootQuote []byte

	mu     sync.Mutex
	issued map[string][]byte // by id
	first  []byte
}

// New returns a router whose key follows from the seed.
func New(seed string) *Issuer {
	key, digest := keyFrom(seed), func(what string) string { return seal.Digest([]byte(seed + what)) }
	return &Issuer{Key: key, Bindings: seal.Bindings{
		TLSKey: "00", ReceiptKey: hex.EncodeToString(key.Public().(ed25519.PublicKey)),
		ImageDigest: digest("image"), ComposeHash: digest("compose"), ModelDigest: digest("model"),
	}}
}

func keyFrom(seed string) ed25519.PrivateKey {
	sum := sha256.Sum256([]byte(seed))
	return ed25519.NewKeyFromSeed(sum[:])
}

// Public returns the key with which receipts should verify.
func (i *Issuer) Public() seal.Key { return seal.Key{Public: i.Key.Public().(ed25519.PublicKey)} }

// Wrap returns a handler that publishes the issuer's documents, and signs what next answers.
func (i *Issuer) Wrap(next http.Handler, fault Fault) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if document := i.Document(r); document != nil {
			_, _ = w.Write(document)
			return
		}
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		signed := i.Sign(w, r.URL.Path, body)
		signed.Fault = fault
		defer signed.Close()
		next.ServeHTTP(signed, r)
	})
}

// Document returns the key set, attestation or receipt that r asks for, or nil.
func (i *Issuer) Document(r *http.Request) []byte {
	switch path := r.URL.Path; {
	case i.Node && path == seal.AttestPath:
		return i.Attestation(r.URL.Query().Get("nonce"))
	case !i.Node && path == seal.KeysPath:
		return fmt.Appendf(nil, `{"keys":[{"kty":"OKP","crv":"Ed25519","x":%q,"kid":%q,"valid_from":"2000-01-01T00:00:00Z","retired_at":null}]}`,
			base64.RawURLEncoding.EncodeToString(i.Public().Public), i.Public().ID())
	}
	_, id, _ := strings.Cut(r.URL.Path, "/v1/receipts/")
	i.mu.Lock()
	defer i.mu.Unlock()
	receipt := i.issued[id]
	if receipt == nil || i.Node {
		return receipt
	}
	return fmt.Appendf(nil, `{"data":%s}`, receipt)
}

// Attestation returns a node's document for a nonce in hex, or for none its boot document.
func (i *Issuer) Attestation(nonce string) []byte {
	doc := seal.Attestation{V: 1, Type: seal.AttestationType, Ref: i.Ref(), Bindings: i.Bindings}
	e := &doc.Evidence
	e.Kind, e.Format, e.Quote, e.Nonce = "tdx", "tdx-quote-v4", hex.EncodeToString(i.bootQuote), nonce
	if raw, err := hex.DecodeString(nonce); err == nil && len(raw) == 32 {
		e.Quote = hex.EncodeToString(i.quote([32]byte(raw)))
	}
	if i.Quote == nil {
		doc.Dev, e.Dev, e.Kind, e.Format = true, true, "dev", "dev-simulated"
	}
	return must(json.Marshal(doc))
}

// Ref returns a node's attestation reference.
func (i *Issuer) Ref() string {
	i.boot.Do(func() { i.bootQuote = i.quote([32]byte{}) })
	return fmt.Sprintf("%x", sha256.Sum256(i.bootQuote))
}

func (i *Issuer) quote(nonce [32]byte) []byte {
	bound := sha256.Sum256(must(seal.Canonical(must(json.Marshal(i.Bindings)))))
	reportData := slices.Concat(bound[:], nonce[:])
	if i.Quote == nil {
		return reportData
	}
	return i.Quote([64]byte(reportData))
}

// remembered bounds the receipts that can be looked up.
const remembered = 4096

// keep stores a receipt, and returns the one to deliver.
func (i *Issuer) keep(id string, receipt []byte, replay bool) []byte {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.issued == nil || len(i.issued) >= remembered {
		i.issued = map[string][]byte{}
	}
	if i.issued[id] = receipt; i.first == nil {
		i.first = receipt
	}
	if replay {
		return i.first
	}
	return receipt
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
