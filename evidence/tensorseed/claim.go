// Package tensorseed checks what a Tensorseed seller publishes: a claim about
// the weights behind an endpoint, revocations of it, and a signature on every
// response.
//
// When a lane is listed, call [FetchClaim] and [CheckClaim]. On the request
// path, send through a [Transport], or hand stored responses to a [Verifier].
// A claim says what the seller serves and a signature says who answered;
// neither shows which model ran. Package challenge tests that.
//
// Package catalog reads the catalogs that claims refer to, package trust keeps
// pins and state on disk, and package seller is the other side.
package tensorseed

import (
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"filippo.io/edwards25519"

	"github.com/llmverify/llm-verify/evidence/internal/eth"
	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
	"github.com/llmverify/llm-verify/evidence/tensorseed/internal/canon"
)

const claimSchema = "ts.served-weights/1"

// MaxDocument is the largest claim or revocation list that is read, in bytes.
const MaxDocument = 4 << 20

// ErrPlaceholder is the error for ts.served-weights/0, which a seller that
// does not sign may publish. It is no evidence, and no fault.
var ErrPlaceholder = errors.New("ts.served-weights/0 is an unsigned placeholder, not a claim")

// A Claim is a seller's statement of the files it serves (ts.served-weights/1).
type Claim struct {
	Schema        string         `json:"schema"`
	Signed        bool           `json:"signed"`
	Catalog       ClaimCatalog   `json:"catalog"`
	Type          string         `json:"type"`
	Repo          string         `json:"repo"`
	Revision      string         `json:"revision"`
	License       ClaimLicense   `json:"license"`
	Runtime       string         `json:"runtime"`
	EngineVersion string         `json:"engine_version"`
	Entrypoint    Entrypoint     `json:"entrypoint"`
	ServedModelID string         `json:"served_model_id"`
	BaseURL       string         `json:"base_url"` // the seller's own proxy: never call it
	PublicBaseURL string         `json:"public_base_url,omitempty"`
	Files         []catalog.File `json:"files"`
	SellerWallet  string         `json:"seller_wallet,omitempty"`
	ResponseKey   ResponseKey    `json:"response_key"`
	Logprobs      string         `json:"logprobs"` // required or none
	StartedAt     string         `json:"started_at"`
	CreatedAt     string         `json:"created_at"`
	ExpiresAt     string         `json:"expires_at,omitempty"`
	SHA256        string         `json:"claim_sha256"`
	Sig           *WalletSig     `json:"sig,omitempty"`
}

// ClaimCatalog is where a claim says that its manifest is.
type ClaimCatalog struct {
	Name           string  `json:"name"`
	PublisherKeyID *string `json:"publisher_key_id"`
	ManifestKey    string  `json:"manifest_key"`
	ManifestSHA256 string  `json:"manifest_sha256"`
}

// ClaimLicense is the licence as the seller states it.
type ClaimLicense struct {
	ID                *string      `json:"id"`
	Class             string       `json:"class"`
	CommercialServing catalog.Mark `json:"commercial_serving"`
	RightsAsserted    bool         `json:"rights_asserted"`
}

// An Entrypoint is what the engine loads: one GGUF file, or a directory of safetensors.
type Entrypoint struct {
	Kind string `json:"kind"` // gguf or directory
	Path string `json:"path,omitempty"`
}

// Valid reports whether a GGUF entrypoint has a path, and a directory none.
func (e Entrypoint) Valid() bool {
	return e.Kind == "gguf" && e.Path != "" || e == Entrypoint{Kind: "directory"}
}

// Runtime returns the engine that usually loads such an entrypoint.
func (e Entrypoint) Runtime() string {
	if e.Kind == "gguf" {
		return "llama-cpp"
	}
	return "vllm"
}

func (e Entrypoint) String() string {
	if e.Path == "" {
		return "(directory)"
	}
	return e.Path
}

// A ResponseKey is the public key that signs a claim's responses.
type ResponseKey struct {
	Alg    string `json:"alg"`
	Pubkey string `json:"pubkey"`
}

// A WalletSig is an Ethereum personal_sign signature.
type WalletSig struct {
	Alg   string `json:"alg"`
	Value string `json:"value"`
}

// UnmarshalJSON refuses unknown fields, even inside a document that allows them.
func (s *WalletSig) UnmarshalJSON(data []byte) error {
	type plain WalletSig
	_, err := canon.Exact(data, (*plain)(s))
	return err
}

func (s *WalletSig) verify(message, wallet string) error {
	if s.Alg != "eip191" {
		return fmt.Errorf("the wallet signature's alg is %q, not eip191", s.Alg)
	}
	if wallet == "" {
		return errors.New("there is a wallet signature but no seller_wallet")
	}
	signer, err := eth.RecoverPersonal([]byte(message), s.Value)
	if err != nil {
		return fmt.Errorf("wallet signature: %w", err)
	}
	if signer.String() != wallet {
		return fmt.Errorf("the wallet signature recovers to %s, not %s", signer, wallet)
	}
	return nil
}

// NormalWallet returns a wallet address as claims hold it: 0x and lower case.
func NormalWallet(text string) (string, error) {
	address, err := eth.ParseAddress(text)
	return address.String(), err
}

// IsClaim reports whether data says that it is a claim. Many servers answer
// every path with 200, so a status alone does not show that one is published.
func IsClaim(data []byte) bool {
	var head struct {
		Schema string `json:"schema"`
	}
	return json.Unmarshal(data, &head) == nil && head.Schema == claimSchema
}

// ParseClaim reads a claim and checks its form, hash, fields and wallet
// signature. It looks at neither the clock nor a catalog: [CheckClaim] does.
func ParseClaim(data []byte) (*Claim, error) {
	c, err := decodeClaim(data)
	if err != nil {
		return nil, err
	}
	if err := c.verify(); err != nil {
		return nil, err
	}
	return c, nil
}

func decodeClaim(data []byte) (*Claim, error) {
	if len(data) > MaxDocument {
		return nil, fmt.Errorf("a claim has at most %d bytes", MaxDocument)
	}
	var head struct {
		Schema string          `json:"schema"`
		Sig    json.RawMessage `json:"sig"`
	}
	err := json.Unmarshal(data, &head)
	switch {
	case head.Schema == "ts.served-weights/0":
		return nil, ErrPlaceholder
	case err == nil && head.Schema != claimSchema:
		return nil, fmt.Errorf("the schema is %.80q, not %s", head.Schema, claimSchema)
	}
	var c Claim
	var lax []string
	if string(head.Sig) == "null" { // outside the hash, so it may be null
		lax = []string{"sig"}
	}
	if _, err = canon.Exact(data, &c, lax...); err == nil {
		err = c.checkForm()
	}
	if err != nil {
		return nil, fmt.Errorf("malformed %s: %w", claimSchema, err)
	}
	return &c, nil
}

func (c *Claim) checkForm() error {
	for _, field := range [][]string{
		{"type", c.Type, "model", "dataset"},
		{"license.class", c.License.Class, "open", "attribution", "restricted", "unknown"},
		{"license.commercial_serving", string(c.License.CommercialServing), "allowed", "restricted", "forbidden", "unknown"},
		{"runtime", c.Runtime, "llama-cpp", "vllm"},
		{"logprobs", c.Logprobs, "required", "none"},
	} {
		if name, value, known := field[0], field[1], field[2:]; !slices.Contains(known, value) {
			return fmt.Errorf("%s is %.80q, not one of %s", name, value, strings.Join(known, ", "))
		}
	}
	if !c.Entrypoint.Valid() || c.Files == nil {
		return errors.New("it needs a list of files, and an entrypoint that is a gguf with a path or a directory")
	}
	return nil
}

func (c *Claim) verify() error {
	for _, check := range []func() error{c.checkHash, c.checkFields, c.checkWallet} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Claim) hash() string {
	body, _ := canon.Marshal(c, "claim_sha256", "sig", "signed") // strings and integers always encode
	return canon.Hash(body)
}

func (c *Claim) checkHash() error {
	if got := c.hash(); got != c.SHA256 {
		return fmt.Errorf("the claim says %.80q but its contents hash to %s; it was changed after it was written", c.SHA256, got)
	}
	return nil
}

func (c *Claim) checkFields() error {
	key, _ := hex.DecodeString(c.ResponseKey.Pubkey)
	_, notPoint := new(edwards25519.Point).SetBytes(key)
	wallet, _ := NormalWallet(c.SellerWallet)
	switch {
	case !canon.IsHex(c.Catalog.ManifestSHA256, 64):
		return errors.New("catalog.manifest_sha256 is not 64 lowercase hex digits")
	case c.ResponseKey.Alg != "ed25519" || !canon.IsHex(c.ResponseKey.Pubkey, 2*ed25519.PublicKeySize) || notPoint != nil:
		return errors.New("response_key is not an ed25519 public key in lowercase hex")
	case !validModelID(c.ServedModelID):
		return errors.New("served_model_id is not 1 to 256 printable ASCII characters without spaces")
	case c.SellerWallet != "" && c.SellerWallet != wallet:
		return errors.New("seller_wallet is not 0x and 40 lowercase hex digits")
	case c.Signed != (c.Sig != nil):
		return errors.New("signed must be true exactly when sig is present")
	case c.ExpiresAt == "":
		return nil
	}
	expires, err1 := parseTime(c.ExpiresAt)
	created, err2 := parseTime(c.CreatedAt)
	if err1 != nil || err2 != nil || !expires.After(created) {
		return errors.New("expires_at is not an RFC 3339 time later than created_at")
	}
	return nil
}

func (c *Claim) checkWallet() error {
	if c.Sig == nil {
		return nil
	}
	return c.Sig.verify(c.WalletMessage(), c.SellerWallet)
}

// WalletMessage returns the text that the seller's wallet signs.
func (c *Claim) WalletMessage() string { return "tensorseed served-weights/1:\n" + c.SHA256 }

// VerifiedWallet returns the wallet that signed a claim from [ParseClaim], or "".
func (c *Claim) VerifiedWallet() string {
	if c.Sig == nil {
		return ""
	}
	return c.SellerWallet
}

// Expired reports whether the claim's expires_at lies before t.
func (c *Claim) Expired(t time.Time) bool {
	if c.ExpiresAt == "" {
		return false
	}
	expires, _ := parseTime(c.ExpiresAt)
	return t.Unix() > expires.Unix()
}

// Seal sets the schema and the hash, and returns the claim as its file holds
// it, provided that [ParseClaim] would accept that.
func (c *Claim) Seal() ([]byte, error) {
	c.Schema, c.Signed = claimSchema, c.Sig != nil
	c.SHA256 = c.hash()
	data, err := canon.Indent(c)
	if err == nil {
		_, err = ParseClaim(data)
	}
	return data, err
}

func (c *Claim) publicKey() ed25519.PublicKey {
	key := make(ed25519.PublicKey, ed25519.PublicKeySize)
	raw, _ := hex.DecodeString(c.ResponseKey.Pubkey) // checkFields has seen it
	copy(key, raw)
	return key
}
