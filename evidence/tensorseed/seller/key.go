// Package seller is the seller's side of Tensorseed: a response key, the claim
// that names it, and a proxy that signs an engine's responses with it.
//
// Call [LoadKey] or [CreateKey], then [Offer.Claim], then [NewProxy].
package seller

import (
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/evidence/tensorseed/internal/canon"
)

const keySchema = "ts.response-key/1"

// A Key signs responses, and revocations of the claims that name it.
type Key ed25519.PrivateKey

type keyFile struct {
	Schema    string `json:"schema"`
	Alg       string `json:"alg"`
	Secret    string `json:"secret"`
	Pubkey    string `json:"pubkey"`
	CreatedAt string `json:"created_at"`
}

// Public returns the key as a claim names it.
func (k Key) Public() tensorseed.ResponseKey {
	return tensorseed.ResponseKey{Alg: "ed25519", Pubkey: hex.EncodeToString(k[ed25519.SeedSize:])}
}

// Revoke signs r.
func (k Key) Revoke(r *tensorseed.Revocation) {
	r.ResponseSig = hex.EncodeToString(ed25519.Sign(ed25519.PrivateKey(k), []byte(r.Message())))
}

// CreateKey writes a new key that only its owner can read. It never replaces a file.
func CreateKey(path string, now time.Time) (Key, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	data, err := canon.Indent(keyFile{keySchema, "ed25519", hex.EncodeToString(private.Seed()), hex.EncodeToString(public), stamp(now)})
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	_, err = f.Write(data)
	return Key(private), errors.Join(err, f.Sync(), f.Close())
}

// LoadKey reads a ts.response-key/1 file, unless others can read it too.
func LoadKey(path string) (Key, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
		return nil, fmt.Errorf("others can read the response key; run chmod 600 %s", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	// The parser's own error is dropped: it may quote the secret.
	var file keyFile
	if canon.Strict(data, &file) != nil || file.Schema != keySchema || !canon.IsHex(file.Secret, 2*ed25519.SeedSize) {
		return nil, fmt.Errorf("%s is not a %s file", path, keySchema)
	}
	seed, _ := hex.DecodeString(file.Secret)
	key := Key(ed25519.NewKeyFromSeed(seed))
	if key.Public() != (tensorseed.ResponseKey{Alg: file.Alg, Pubkey: file.Pubkey}) {
		return nil, fmt.Errorf("%s: pubkey is not the ed25519 key of the secret", path)
	}
	return key, nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
