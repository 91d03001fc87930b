package seal

import (
	"context"
	"crypto/ecdsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tdx"
)

// bundleType is the type of a measurement bundle.
const bundleType = "anyroute.measurement.bundle"

// A Bundle is a signed statement of what a provider's nodes should measure.
type Bundle struct {
	Type        string `json:"type"`
	Version     int    `json:"version"`
	Provider    string `json:"provider"`
	ComposeHash string `json:"compose_hash"`
	Model       struct {
		Digest string `json:"digest"`
	} `json:"model"`
	Images []bundleImage `json:"images"`
	TDX    struct {
		MRTD  []tdx.Register `json:"mrtd"`
		RTMR3 []tdx.Register `json:"rtmr3"`
	} `json:"tdx"`

	signed, signature []byte
}

type bundleImage struct {
	Digest string `json:"digest"`
}

// ParseBundles reads a router's list of bundles, or one item of it.
func ParseBundles(data []byte) ([]*Bundle, error) {
	if !json.Valid(data) {
		return nil, errors.New("read the bundles: not valid JSON")
	}
	var bundles []*Bundle
	for i, item := range gjson.ParseBytes(unwrap(data)).Array() {
		b := &Bundle{}
		var err error
		if b.signed, err = decodeCanonical([]byte(item.Get("bundle").Raw), b); err != nil || b.Type != bundleType || b.Version != 1 {
			return nil, fmt.Errorf("item %d is not a measurement bundle of version 1", i+1)
		}
		if b.signature, err = decodeBase64(item.Get("signature").Str); err != nil {
			return nil, fmt.Errorf("the signature of bundle %d: %w", i+1, err)
		}
		bundles = append(bundles, b)
	}
	return bundles, nil
}

// manifest is step 7 as far as version 1 goes: a signed bundle, and its log entry.
func (a *attestation) manifest(ctx context.Context, c *evidence.Checks) {
	bundle, key := a.findBundle(c)
	c.Run(func(c *evidence.Checks) { a.logged(ctx, c, bundle, key) })
}

func (a *attestation) findBundle(c *evidence.Checks) (*Bundle, *ecdsa.PublicKey) {
	if len(a.Bundles) == 0 {
		c.Skip(CheckBundle, "no measurement bundle was given")
		return nil, nil
	}
	key, err := ParsePublicKey(a.BundleKey)
	if err != nil {
		c.Unsure(CheckBundle, "needs the key that signs bundles: %v", err)
		return nil, nil
	}
	described := false
	for _, b := range a.Bundles {
		if !a.describedBy(b) {
			continue
		}
		if described = true; signedP256(key, b.signed, b.signature) {
			c.Pass(CheckBundle, "a signed bundle of %.60q lists this node's compose hash, model, image and registers", b.Provider)
			return b, key
		}
	}
	if described {
		c.Fail(CheckBundle, "the bundle for this node is not signed by the measurement key")
	} else {
		c.Fail(CheckBundle, "none of the %d bundles lists this node's compose hash, model, image and registers", len(a.Bundles))
	}
	return nil, nil
}

func (a *attestation) describedBy(b *Bundle) bool {
	bound := &a.Boot.Bindings
	same := func(x, y string) bool { return tdx.BareHash(x) == tdx.BareHash(y) }
	listed := func(list []tdx.Register, r tdx.Register) bool { return len(list) == 0 || slices.Contains(list, r) }
	return (a.Provider == "" || a.Provider == b.Provider) &&
		same(b.ComposeHash, bound.ComposeHash) && (a.measured == "" || same(b.ComposeHash, a.measured)) &&
		same(b.Model.Digest, bound.ModelDigest) &&
		slices.ContainsFunc(b.Images, func(i bundleImage) bool { return same(i.Digest, bound.ImageDigest) }) &&
		listed(b.TDX.MRTD, a.quote.MRTD) && listed(b.TDX.RTMR3, a.quote.RTMR[3])
}

// ParsePublicKey reads an ECDSA public key in PEM.
func ParsePublicKey(text []byte) (*ecdsa.PublicKey, error) {
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
		if key, ok := parsed.(*ecdsa.PublicKey); ok {
			return key, nil
		}
	}
	return nil, errors.New("no ECDSA public key in PEM was given")
}

func signedP256(key *ecdsa.PublicKey, message, signature []byte) bool {
	sum := sha256.Sum256(message)
	return ecdsa.VerifyASN1(key, sum[:], signature)
}
