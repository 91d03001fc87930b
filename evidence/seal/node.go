package seal

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tdx"
)

// AttestPath is where a node publishes its attestation, and AttestationType that document's type.
const (
	AttestPath      = "/attest"
	AttestationType = "anyroute.sidecar.attestation"
)

// ErrNotAttestation is the error for a document of some other kind.
var ErrNotAttestation = errors.New("not a SEAL attestation")

// An Attestation is a node's evidence about itself, in version 1.
type Attestation struct {
	V    int    `json:"v"`
	Type string `json:"type"`
	Dev  bool   `json:"dev"`
	// Ref is the SHA-256 of the quote made at boot, even in a fresh document.
	Ref      string `json:"attestation_ref"`
	Evidence struct {
		Kind   string  `json:"kind"`
		Format string  `json:"format"`
		Dev    bool    `json:"dev"`
		Quote  string  `json:"quote"`
		Log    tdx.Log `json:"event_log"`
		Nonce  string  `json:"nonce,omitempty"`
	} `json:"evidence"`
	Bindings Bindings `json:"bindings"`

	quote []byte
	bound [sha256.Size]byte // the hash of the bindings as received, unknown members included
}

// Bindings is what a node commits to in its quote.
type Bindings struct {
	V           int    `json:"v,omitempty"`
	TLSKey      string `json:"tls_pubkey"`
	ReceiptKey  string `json:"receipt_pubkey"`
	ImageDigest string `json:"image_digest"`
	ComposeHash string `json:"compose_hash"`
	ModelDigest string `json:"model_digest"`

	// Version 2 adds these.
	SourceHash string `json:"source_hash,omitempty"`
	Engine     struct {
		Name        string `json:"name"`
		ImageDigest string `json:"image_digest"`
	} `json:"engine,omitzero"`
	Model struct {
		ID     string `json:"id"`
		Digest string `json:"digest"`
	} `json:"model,omitzero"`
}

func (b *Bindings) validate() error {
	required := []string{b.TLSKey, b.ReceiptKey, b.ModelDigest}
	if b.V == 2 {
		required = append(required, b.SourceHash, b.Engine.Name, b.Engine.ImageDigest, b.Model.ID)
	}
	switch {
	case b.V < 0 || b.V > 2:
		return fmt.Errorf("the bindings have the unknown version %d", b.V)
	case slices.Contains(required, ""):
		return errors.New("the bindings lack a member that their version requires")
	case b.V == 2 && b.Model.Digest != b.ModelDigest:
		return errors.New("the bindings name two different model digests")
	}
	return nil
}

// ParseAttestation reads a node's answer at [AttestPath].
func ParseAttestation(data []byte) (*Attestation, error) {
	if gjson.GetBytes(data, "type").Str != AttestationType {
		return nil, ErrNotAttestation
	}
	var doc struct {
		Attestation
		Bindings json.RawMessage `json:"bindings"`
	}
	if err := json.Unmarshal(data, &doc); err != nil {
		return nil, fmt.Errorf("read the attestation: %w", err)
	}
	a := &doc.Attestation
	if a.V != 1 {
		return nil, fmt.Errorf("the attestation has version %d, not 1", a.V)
	}
	bindings, err := decodeCanonical(doc.Bindings, &a.Bindings)
	if err != nil {
		return nil, fmt.Errorf("read the attestation's bindings: %w", err)
	}
	a.bound = sha256.Sum256(bindings)
	if a.quote, err = hex.DecodeString(a.Evidence.Quote); err != nil && !a.simulated() {
		return nil, fmt.Errorf("read the attestation's quote: %w", err)
	}
	return a, nil
}

func (a *Attestation) simulated() bool {
	return a != nil && (a.Dev || a.Evidence.Dev || a.Evidence.Kind == "dev" || a.Evidence.Format == devSimulated)
}

const devSimulated = "dev-simulated"

// A Node is the evidence about one node. Only Boot is required.
type Node struct {
	Boot *Attestation
	// Fresh is the node's answer to Nonce. If it was asked and gave none, Unanswered says why.
	Fresh      *Attestation
	Nonce      [32]byte
	Unanswered error
	// Certificate is what the live TLS handshake presented, in DER.
	Certificate []byte
	// Simulated says that a response's header marked the node as simulated.
	Simulated bool

	// Bundles are the provider's published measurements, and Log finds their log entries.
	Bundles []*Bundle
	Log     LogSource
}

// FetchBoot asks the node at base for the attestation that it made at boot.
func FetchBoot(ctx context.Context, fetch evidence.Fetch, base string) (*Node, error) {
	n := &Node{}
	var err error
	if n.Boot, err = n.fetch(ctx, fetch, base, ""); err != nil {
		return nil, err
	}
	return n, nil
}

// FetchNode is [FetchBoot], and then asks for a quote over nonce, which must be unpredictable.
func FetchNode(ctx context.Context, fetch evidence.Fetch, base string, nonce [32]byte) (*Node, error) {
	n, err := FetchBoot(ctx, fetch, base)
	if err != nil {
		return nil, err
	}
	n.Nonce = nonce
	n.Fresh, n.Unanswered = n.fetch(ctx, fetch, base, "?nonce="+hex.EncodeToString(nonce[:]))
	return n, nil
}

func (n *Node) fetch(ctx context.Context, fetch evidence.Fetch, base, query string) (*Attestation, error) {
	// No redirect is followed, since the certificate must be this address's own.
	address := strings.TrimRight(base, "/") + AttestPath + query
	resp, err := fetch(ctx, evidence.Request{URL: address})
	if err != nil {
		return nil, err
	}
	if resp.Status/100 != 2 {
		return nil, &evidence.StatusError{URL: address, Status: resp.Status}
	}
	n.Certificate = resp.Certificate
	n.Simulated = cmp.Or(n.Simulated, resp.Header.Get(attestationHeader) == devSimulated)
	return ParseAttestation(resp.Body)
}

// ModelDigest folds the SHA-256 hashes, in hex, of a model's files as a node
// does. The paths are relative and use slashes. Even one file is folded, so the
// result never equals a plain file hash.
func ModelDigest(hashes map[string]string) string {
	pairs := make([][2]string, 0, len(hashes))
	for path, hash := range hashes {
		pairs = append(pairs, [2]string{path, tdx.BareHash(hash)})
	}
	slices.SortFunc(pairs, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
	list, _ := json.Marshal(pairs)
	list, _ = Canonical(list) // undoes Go's own escapes
	return Digest(append([]byte("anyroute-model-digest-v1\n"), list...))
}
