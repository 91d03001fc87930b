package seal

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/shopspring/decimal"
)

// NodeReceiptType is the type of a receipt that a node signs.
const NodeReceiptType = "anyroute.sidecar.receipt"

// maxReceipt is the largest receipt that is read. Real ones have 1 to 3 KB.
const maxReceipt = 1 << 20

// A Receipt is a signed statement about one request and its response, in one
// encoding or both. Nothing in it is known to be true until it is verified.
type Receipt struct {
	V1 *V1
	V2 *V2
	// Proof is the Merkle path that came with the receipt, if one did.
	Proof *Proof
}

// An Envelope is a receipt as JSON carries it.
type Envelope struct {
	ID      string          `json:"id,omitempty"`
	Payload json.RawMessage `json:"payload,omitempty"`
	Sig     string          `json:"sig,omitempty"`
	KeyID   string          `json:"key_id,omitempty"`
	Alg     string          `json:"alg,omitempty"`
	Leaf    string          `json:"leaf,omitempty"`
	Anchor  *Proof          `json:"anchor,omitempty"`

	// V2 holds the second encoding, in the members below and Leaf.
	V2     *Envelope       `json:"v2,omitempty"`
	COSE   string          `json:"cose,omitempty"`
	Claims json.RawMessage `json:"claims,omitempty"`
}

// V1 is the first encoding: canonical JSON under an Ed25519 signature.
type V1 struct {
	Payload
	signed, signature []byte
	keyID, leaf       string
}

// A Payload holds the members of a v1 receipt that are checked.
type Payload struct {
	V    int    `json:"v"`
	Type string `json:"type,omitempty"`
	ID   string `json:"id"`

	// A node's members.
	TS             int64  `json:"ts,omitempty"`
	Path           string `json:"path,omitempty"`
	Status         int    `json:"status,omitempty"`
	Stream         bool   `json:"stream,omitempty"`
	Complete       *bool  `json:"complete,omitempty"`
	ReqHash        string `json:"req_hash,omitempty"`
	RespHash       string `json:"resp_hash,omitempty"`
	ModelDigest    string `json:"model_digest,omitempty"`
	AttestationRef string `json:"attestation_ref,omitempty"`
	Usage          *Usage `json:"usage,omitempty"`
	Dev            *bool  `json:"dev,omitempty"`

	// A router's members.
	Issued         time.Time `json:"issued,omitzero"`
	Model          string    `json:"model,omitempty"`
	Cost           string    `json:"cost,omitempty"`
	RequestSHA256  string    `json:"request_sha256,omitempty"`
	ResponseSHA256 string    `json:"response_sha256,omitempty"`
}

// Usage is a pair of token counts.
type Usage struct {
	Prompt     int64 `json:"prompt_tokens"`
	Completion int64 `json:"completion_tokens"`
}

// ParseReceipt reads a receipt in any form in which one is delivered: an
// envelope, a router's answer to a look-up, COSE bytes, or either in base64.
func ParseReceipt(data []byte) (*Receipt, error) {
	if len(data) > maxReceipt {
		return nil, fmt.Errorf("a receipt of %d bytes is over the limit of %d", len(data), maxReceipt)
	}
	if raw, err := decodeBase64(string(data)); err == nil {
		data = raw
	}
	if len(data) > 0 && (data[0] == taggedSign1 || data[0] == untaggedSign1) {
		v2, err := parseCOSE(data)
		if err != nil {
			return nil, err
		}
		return &Receipt{V2: v2}, nil
	}
	var e Envelope
	if err := json.Unmarshal(unwrap(data), &e); err != nil {
		return nil, fmt.Errorf("read the receipt: %w", err)
	}
	return e.open()
}

func (e *Envelope) open() (r *Receipt, err error) {
	second := cmp.Or(e.V2, e)
	r = &Receipt{Proof: cmp.Or(second.Anchor, e.Anchor)}
	if second.COSE != "" {
		raw, err := decodeBase64(second.COSE)
		if err != nil {
			return nil, fmt.Errorf("read the receipt's cose: %w", err)
		}
		if r.V2, err = parseCOSE(raw); err != nil {
			return nil, err
		}
		r.V2.view, r.V2.leaf = second.Claims, second.Leaf
	}
	if !bytes.HasPrefix(e.Payload, []byte("{")) {
		if r.V2 == nil {
			return nil, errors.New("not a receipt: it has neither payload nor cose")
		}
		return r, nil
	}
	if e.Alg != "" && e.Alg != "Ed25519" {
		return nil, fmt.Errorf("the receipt's algorithm %.20q is not Ed25519", e.Alg)
	}
	r.V1 = &V1{keyID: e.KeyID, leaf: e.Leaf}
	if r.V1.signed, err = decodeCanonical(e.Payload, &r.V1.Payload); err != nil {
		return nil, fmt.Errorf("read the receipt's payload: %w", err)
	}
	if r.V1.V != 1 {
		return nil, fmt.Errorf("the receipt's payload has version %d, not 1", r.V1.V)
	}
	if r.V1.signature, err = decodeBase64(e.Sig); err != nil {
		return nil, fmt.Errorf("read the receipt's sig: %w", err)
	}
	return r, nil
}

// SignV1 returns the v1 envelope of a payload.
func SignV1(key ed25519.PrivateKey, payload Payload) (*Envelope, error) {
	data, err := json.Marshal(payload)
	if err != nil {
		return nil, err
	}
	if data, err = Canonical(data); err != nil {
		return nil, err
	}
	signature := ed25519.Sign(key, data)
	return &Envelope{
		Payload: data, Sig: base64.StdEncoding.EncodeToString(signature), Alg: "Ed25519",
		KeyID: Key{Public: key.Public().(ed25519.PublicKey)}.ID(), Leaf: leafOf(data, signature).String(),
	}, nil
}

// FromNode reports whether a node signed the receipt, and not a router.
func (r *Receipt) FromNode() bool { return r.V1 != nil && r.V1.Type == NodeReceiptType }

// ID returns the receipt's own name.
func (r *Receipt) ID() string {
	if r.V2 != nil {
		return r.V2.RID
	}
	return r.V1.ID
}

// KeyID names the key that the receipt says it is signed with.
func (r *Receipt) KeyID() string {
	if r.V2 != nil {
		return r.V2.keyID
	}
	return r.V1.keyID
}

// Time returns when the receipt says it was issued.
func (r *Receipt) Time() time.Time {
	switch {
	case r.V2 != nil:
		return time.Unix(r.V2.IssuedAt, 0).UTC()
	case r.V1.TS != 0:
		return time.UnixMilli(r.V1.TS).UTC()
	}
	return r.V1.Issued
}

// Leaves returns what an anchor's tree holds for the receipt: the v1 leaf, then the v2 leaf.
func (r *Receipt) Leaves() (leaves []Hash) {
	if r.V1 != nil {
		leaves = append(leaves, leafOf(r.V1.signed, r.V1.signature))
	}
	if r.V2 != nil {
		leaves = append(leaves, leafOf(r.V2.raw))
	}
	return leaves
}

// Cost returns what the receipt says was charged, in US dollars. The amount
// may be above the true one by less than rounding.
func (r *Receipt) Cost() (amount, rounding decimal.Decimal, ok bool) {
	if r.V1 != nil && len(r.V1.Cost) <= 64 {
		// Comparing a number with a huge exponent would take as much memory.
		if amount, err := decimal.NewFromString(r.V1.Cost); err == nil && amount.Exponent() >= -64 && amount.Exponent() <= 64 {
			return amount, decimal.Zero, true
		}
	}
	if r.V2 != nil && r.V2.Credit.CostUnits != nil {
		return decimal.New(*r.V2.Credit.CostUnits, -6), decimal.New(1, -6), true
	}
	return amount, rounding, false
}

// Tokens returns the ranges in which the receipt puts the token counts. A node
// signs exact counts, and a router buckets.
func (r *Receipt) Tokens() (prompt, completion Bucket, ok bool) {
	if r.FromNode() && r.V1.Usage != nil {
		u := r.V1.Usage
		return Bucket{u.Prompt, u.Prompt + 1}, Bucket{u.Completion, u.Completion + 1}, true
	}
	if r.V2 == nil {
		return prompt, completion, false
	}
	prompt, in := parseBucket(r.V2.Request.Bucket)
	completion, out := parseBucket(r.V2.Response.Bucket)
	return prompt, completion, in && out
}
