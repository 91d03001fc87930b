package market

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
)

// A vault encrypts values with AES-256-GCM. Each is bound to the id of its
// record, so that one cannot be moved to another.
type vault struct{ aead cipher.AEAD }

const (
	shortestSecret = 24
	vaultVersion   = 1
)

func newVault(secret string) (*vault, error) {
	if len(secret) < shortestSecret {
		return nil, fmt.Errorf("the secret must have at least %d characters; `openssl rand -hex 32` makes one", shortestSecret)
	}
	key, err := hkdf.Key(sha256.New, []byte(secret), nil, "llm-verify credentials", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &vault{aead}, err
}

func (v *vault) seal(id string, value any) []byte {
	plain, _ := json.Marshal(value) // our own records always encode
	return v.aead.Seal([]byte{vaultVersion}, nil, plain, []byte(id))
}

func (v *vault) open(id string, sealed []byte, into any) error {
	if len(sealed) == 0 || sealed[0] != vaultVersion {
		return errors.New("an encrypted value has an unknown format")
	}
	plain, err := v.aead.Open(nil, nil, sealed[1:], []byte(id))
	if err != nil {
		return err
	}
	return json.Unmarshal(plain, into)
}

// checkSecret refuses any secret but the one that the database was first opened with.
func (s *Service) checkSecret(ctx context.Context) error {
	const name = "secret_check"
	return s.transact(ctx, func(t *tx) error {
		t.exec(`INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING`, name, s.vault.seal(name, true))
		var sealed []byte
		if t.ok(t.sql.QueryRowContext(ctx, `SELECT value FROM settings WHERE name = $1`, name).Scan(&sealed)) && s.vault.open(name, sealed, new(bool)) != nil {
			return errors.New("the database's credentials were encrypted with another secret: start with that one")
		}
		return nil
	})
}
