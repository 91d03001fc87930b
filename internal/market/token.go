package market

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/llmverify/llm-verify/internal/market/store"
)

// A Scope is what a token may do.
type Scope string

// The scopes.
const (
	Operator Scope = "operator"
	Gateway  Scope = "gateway"
	Seller   Scope = "seller"
)

// A Grant says whom a token is for.
type Grant struct {
	Name  string `json:"name" minLength:"1" maxLength:"200" doc:"Recorded with each act of the token's holder."`
	Scope Scope  `json:"scope" enum:"operator,gateway,seller"`
	Owner string `json:"owner,omitempty" maxLength:"200" doc:"Whose lanes a seller's token sees."`
}

// A Token is a caller.
type Token struct {
	ID string `json:"id"`
	Grant
	Created time.Time `json:"created_at"`
	Secret  string    `json:"token,omitempty" doc:"Shown once, when the token is made."`
}

// sees reports whether the caller may know of what an owner has.
func (t *Token) sees(owner string) bool { return t.Scope != Seller || t.Owner == owner }

func hashToken(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

// NewToken makes a token. Only its hash is kept.
func (s *Service) NewToken(ctx context.Context, g Grant) (token *Token, err error) {
	if (g.Scope == Seller) != (g.Owner != "") {
		return nil, invalid("a seller's token needs an owner, and no other takes one")
	}
	if err := checkNames("name", g.Name, "owner", g.Owner); err != nil {
		return nil, err
	}
	err = s.transact(ctx, func(t *tx) error {
		token = t.newToken(g)
		return nil
	})
	return token, err
}

func (t *tx) newToken(g Grant) *Token {
	token, secret := &Token{ID: newID("tok"), Grant: g, Created: t.now}, "lv_"+rand.Text()
	t.exec(`INSERT INTO tokens (id, hash, data) VALUES ($1, $2, $3)`, token.ID, hashToken(secret), store.JSON{Of: token})
	token.Secret = secret
	return token
}

// FirstToken makes an operator's token the first time that it is called on a database. After that it returns nil.
func (s *Service) FirstToken(ctx context.Context) (token *Token, err error) {
	err = s.transact(ctx, func(t *tx) error {
		if t.exec(`INSERT INTO settings (name, value) VALUES ('first_token', $1) ON CONFLICT DO NOTHING`, []byte{1}) {
			token = t.newToken(Grant{Name: "first operator", Scope: Operator})
		}
		return nil
	})
	return token, err
}

// Tokens lists the tokens, without their secrets.
func (s *Service) Tokens(ctx context.Context, p Paging) (Page[Token], error) {
	return page(ctx, s.db, "tokens", "id", store.Filter{}, p, func(t *Token) string { return t.ID })
}

// RevokeToken ends a token and its console sessions. Other copies of the service follow within a second.
func (s *Service) RevokeToken(ctx context.Context, id string) error {
	defer s.tokens.Clear()
	return s.remove(ctx, "tokens", "token", id)
}

func (s *Service) remove(ctx context.Context, table, what, id string) error {
	return s.transact(ctx, func(t *tx) error {
		if !t.exec(`DELETE FROM `+table+` WHERE id = $1`, id) {
			return apiRefusal(http.StatusNotFound, "there is no such %s", what)
		}
		return nil
	})
}

// A tokenCache maps a hash to a cachedToken, and spares a busy gateway a query for each request.
type tokenCache = sync.Map

type cachedToken struct {
	*Token
	read time.Time
}

var errUnknownToken = &Refusal{Status: http.StatusUnauthorized, Reason: "this needs a valid token, sent as Authorization: Bearer TOKEN"}

// Authenticate returns the holder of a token.
func (s *Service) Authenticate(ctx context.Context, secret string) (*Token, error) {
	return s.holder(ctx, hashToken(secret))
}

func (s *Service) holder(ctx context.Context, hash string) (*Token, error) {
	if c, ok := s.tokens.Load(hash); ok && time.Since(c.(cachedToken).read) < time.Second {
		return c.(cachedToken).Token, nil
	}
	token, err := store.One[Token](ctx, s.db, `SELECT data FROM tokens WHERE hash = $1`, hash)
	if err := optional(err); err != nil {
		return nil, err
	} else if token == nil {
		return nil, errUnknownToken
	}
	s.tokens.Store(hash, cachedToken{token, time.Now()})
	return token, nil
}

// SessionLife is how long a console session lasts.
const SessionLife = 12 * time.Hour

type session struct {
	Hash    string    `json:"hash"`
	Expires time.Time `json:"expires"`
}

// NewSession returns a value for a cookie. It stands for the token in the console, and not in the API.
func (s *Service) NewSession(secret string) string {
	return base64.RawURLEncoding.EncodeToString(s.vault.seal("session", session{hashToken(secret), time.Now().Add(SessionLife)}))
}

// Session returns the holder of a session.
func (s *Service) Session(ctx context.Context, value string) (*Token, error) {
	var opened session
	sealed, err := base64.RawURLEncoding.DecodeString(value)
	if err != nil || s.vault.open("session", sealed, &opened) != nil || time.Now().After(opened.Expires) {
		return nil, errUnknownToken
	}
	return s.holder(ctx, opened.Hash)
}
