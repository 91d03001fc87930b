// Package catalog reads Tensorseed catalogs: signed lists of model revisions
// and their file hashes, chained by hash and anchored on the Chia blockchain.
//
// Start with a [Pin], and call [Client.Sync] with the [Catalog] that the last
// sync returned. Keep that between runs ([Catalog.MarshalState], [LoadState]):
// it is what makes a rollback or a fork visible.
package catalog

import (
	"errors"
	"fmt"
	"strings"

	"aead.dev/minisign"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed/internal/canon"
)

// Reasons to refuse what a host served. Any other error means that it could
// not be read. None of them says anything about a seller.
var (
	ErrSignature  = errors.New("bad signature")
	ErrInvalid    = errors.New("invalid document")
	ErrExpired    = errors.New("head expired")
	ErrRollback   = errors.New("rollback")
	ErrFork       = errors.New("fork")
	ErrGap        = errors.New("gap")
	ErrUnanchored = errors.New("not anchored")
)

// A ChainCheck says what becomes of a head that the chain does not anchor.
type ChainCheck string

// The modes of the chain check.
const (
	ChainOff    ChainCheck = "off"    // the chain is not asked
	ChainWarn   ChainCheck = "warn"   // the head is accepted, and [Catalog.ChainErr] says why it should not be
	ChainStrict ChainCheck = "strict" // the head is refused
)

// A Pin identifies a catalog. Take it from a source you trust, never from a
// seller, a claim or a catalog file.
type Pin struct {
	Name       string     `json:"name"`
	Key        Key        `json:"publisher_pubkey"`
	StoreID    string     `json:"store_id,omitempty"` // the Chia DataLayer store
	Sources    []string   `json:"sources"`            // base URLs, tried in order
	ChainCheck ChainCheck `json:"chain_check"`
}

// Official returns the pin of Tensorseed's own catalog, as its integration guide gives it.
func Official() Pin {
	key, _ := ParseKey("RWS4/z1UPQ4ezmjrcpKqDYpqyn5h1WUS2oDs1B73Dh91kVzzNIZd03xd")
	return Pin{
		Name:       "tensorseed",
		Key:        key,
		StoreID:    "3dcd43dced47a32f8e38e8ec77f583d8d1bafe1ab24e381538e50a36034b7a76",
		Sources:    []string{"https://catalog.tensorseed.dev/", "https://mirror.tensorseed.dev/"},
		ChainCheck: ChainStrict,
	}
}

// Validate reports the first field that is not usable.
func (p Pin) Validate() error {
	switch {
	case !validName(p.Name):
		return fmt.Errorf("name %q is not 1 to 64 of a-z, 0-9 and -", p.Name)
	case p.Key == Key{}:
		return errors.New("publisher_pubkey is missing")
	case p.StoreID != "" && !canon.IsHex(p.StoreID, 64):
		return errors.New("the store id is not 64 lowercase hex digits")
	case p.ChainCheck != ChainOff && p.ChainCheck != ChainWarn && p.ChainCheck != ChainStrict:
		return fmt.Errorf("chain_check is %q, not off, warn or strict", p.ChainCheck)
	case p.ChainCheck != ChainOff && p.StoreID == "":
		return fmt.Errorf("chain_check %q needs a store id", p.ChainCheck)
	case len(p.Sources) == 0:
		return errors.New("base_url is missing")
	}
	for _, source := range p.Sources {
		if _, err := evidence.ParseURL(source); err != nil {
			return fmt.Errorf("base_url: %w", err)
		}
	}
	return nil
}

func (p Pin) url(source, path string) string {
	return strings.TrimRight(source, "/") + "/" + p.Name + "/" + path
}

func validName(name string) bool {
	return name != "" && len(name) <= 64 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

// A Key is a minisign public key. Keys can be compared with ==.
type Key struct{ line string }

func (k Key) public() (public minisign.PublicKey) {
	_ = public.UnmarshalText([]byte(k.line)) // only the zero Key fails
	return public
}

// ParseKey reads the line that starts "RW", or a whole minisign.pub file.
func ParseKey(text string) (key Key, err error) {
	err = key.UnmarshalText([]byte(text))
	return key, err
}

// ID returns the key id as Tensorseed shows it: 16 uppercase hex digits.
func (k Key) ID() string { return fmt.Sprintf("%016X", k.public().ID()) }

func (k Key) String() string { return k.line }

// MarshalText implements [encoding.TextMarshaler].
func (k Key) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *Key) UnmarshalText(text []byte) error {
	var public minisign.PublicKey
	if err := public.UnmarshalText([]byte(strings.TrimSpace(string(text)))); err != nil {
		return err
	}
	k.line = public.String()
	return nil
}

// verify checks both signatures of a .minisig text, and returns its trusted comment.
func (k Key) verify(message []byte, sig string) (string, error) {
	lines := strings.SplitN(sig, "\n", 5)
	text := []byte(strings.Join(lines[:min(4, len(lines))], "\n")) // minisign ignores later lines
	var parsed minisign.Signature
	if err := parsed.UnmarshalText(text); err != nil {
		return "", fmt.Errorf("%w: %w", ErrSignature, err)
	}
	if parsed.KeyID != k.public().ID() {
		return "", fmt.Errorf("%w: made by key %016X, not the pinned %s", ErrSignature, parsed.KeyID, k.ID())
	}
	if k.line == "" || !minisign.Verify(k.public(), message, text) {
		return "", fmt.Errorf("%w: it does not verify with key %s", ErrSignature, k.ID())
	}
	return parsed.TrustedComment, nil
}

// wantComment binds a valid signature to its purpose: without it, any document
// that the publisher ever signed could stand in for any other.
func wantComment(got, want string) error {
	if got != want {
		return fmt.Errorf("%w: its trusted comment is %q, not %q", ErrSignature, got, want)
	}
	return nil
}
