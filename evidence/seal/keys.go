package seal

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/llmverify/llm-verify/evidence/internal/eth"
)

// KeysPath is where a router publishes its key set.
const KeysPath = "/.well-known/anyroute-receipt-keys.json"

// clockSlack is how far a receipt may lie outside its key's window, as in SEAL's own client.
const clockSlack = 5 * time.Minute

// A Key signs receipts. A zero time leaves that end of its window open.
type Key struct {
	Public    ed25519.PublicKey `json:"public"`
	ValidFrom time.Time         `json:"valid_from,omitzero"`
	RetiredAt time.Time         `json:"retired_at,omitzero"`
}

// ID returns the name by which receipts refer to the key.
func (k Key) ID() string {
	sum := sha256.Sum256(k.Public)
	return hex.EncodeToString(sum[:8])
}

// ParseKey reads a public key in hex or base64.
func ParseKey(text string) (Key, error) {
	raw, err := eth.DecodeHex(strings.TrimSpace(text))
	if err != nil {
		raw, err = decodeBase64(text)
	}
	if err != nil || len(raw) != ed25519.PublicKeySize {
		return Key{}, errors.New("an Ed25519 public key is 32 bytes, in hex or base64")
	}
	return Key{Public: raw}, nil
}

// ParseKeys reads a router's key set. Keys of other kinds are left out, and ids
// are recomputed, so the set's own "kid" members decide nothing.
func ParseKeys(data []byte) ([]Key, error) {
	var set struct {
		Keys []struct {
			Kty, Crv, X string
			ValidFrom   time.Time `json:"valid_from"`
			RetiredAt   time.Time `json:"retired_at"`
		}
	}
	if err := json.Unmarshal(data, &set); err != nil {
		return nil, fmt.Errorf("read the key set: %w", err)
	}
	var keys []Key
	for i, k := range set.Keys {
		if k.Kty != "OKP" || k.Crv != "Ed25519" {
			continue
		}
		key, err := ParseKey(k.X)
		if err != nil {
			return nil, fmt.Errorf("key %d of the set: %w", i+1, err)
		}
		keys = append(keys, Key{key.Public, k.ValidFrom, k.RetiredAt})
	}
	if len(keys) == 0 {
		return nil, errors.New("the key set holds no Ed25519 key")
	}
	return keys, nil
}

// decodeBase64 reads either alphabet, padded or not: receipts use both.
func decodeBase64(text string) ([]byte, error) {
	text = strings.NewReplacer("-", "+", "_", "/").Replace(strings.TrimRight(strings.TrimSpace(text), "="))
	return base64.RawStdEncoding.DecodeString(text)
}
