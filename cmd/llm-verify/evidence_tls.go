package main

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strings"

	llmverify "github.com/llmverify/llm-verify"
)

// selfSigned returns a transport that asks no certificate authority, and leaves the judging to accept.
// A SEAL node's certificate is vouched for by its quote, and does not name its host.
func selfSigned(accept func(key string) error) *http.Transport {
	t := llmverify.NewTransport()
	t.TLSClientConfig = &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(s tls.ConnectionState) error {
		sum := sha256.Sum256(s.PeerCertificates[0].RawSubjectPublicKeyInfo)
		return accept(hex.EncodeToString(sum[:]))
	}}
	return t
}

// A pinnedOrigin sends one origin's requests through a transport of its own.
type pinnedOrigin struct {
	origin       string
	pinned, rest http.RoundTripper
}

func (p pinnedOrigin) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.EqualFold(r.URL.Scheme+"://"+r.URL.Host, p.origin) {
		return p.pinned.RoundTrip(r)
	}
	return p.rest.RoundTrip(r)
}

func pinTLSKey(rest http.RoundTripper, origin, pin string) (http.RoundTripper, error) {
	if raw, err := hex.DecodeString(pin); err != nil || len(raw) != sha256.Size {
		return nil, errors.New("--tls-key is a SHA-256 hash in hex, as `llm-verify attest` prints it")
	}
	if !strings.HasPrefix(origin, "https://") {
		return nil, errors.New("--tls-key needs an https address")
	}
	if rest == nil {
		rest = llmverify.NewTransport()
	}
	return pinnedOrigin{origin, selfSigned(func(key string) error {
		if key != pin {
			return fmt.Errorf("its TLS key is %s, not the pinned one; a SEAL node's changes when it restarts, so attest it again", key)
		}
		return nil
	}), rest}, nil
}
