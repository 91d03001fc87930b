// Package seal verifies SEAL receipts, and the attestation of the nodes that
// sign them.
//
// Read what you received with [ReadResponse], take its [Response.Receipt], and
// hand both to [Verifier.Verify]. For a node's receipt, add the node's
// evidence from [FetchNode].
package seal

import (
	"context"
	"crypto/ed25519"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tdx"
)

// The names of the checks, in their order. Those of package tdx come after the first.
const (
	CheckSimulated = "not_simulated"
	CheckRegistry  = "registry"
	CheckBinding   = "key_binding"
	CheckFresh     = "fresh_nonce"
	CheckTLS       = "tls_key"
	CheckGPU       = "gpu_evidence"
	CheckBundle    = "bundle"
	CheckLog       = "log_entry"
	CheckKMS       = "kms_chain"
	CheckPlatform  = "platform"

	CheckKey        = "signing_key"
	CheckSignature  = "signature"
	CheckKeyWindow  = "key_window"
	CheckKeyOnChain = "key_on_chain"
	CheckClaims     = "claims"
	CheckRequest    = "request_hash"
	CheckResponse   = "response_hash"
	CheckChain      = "chunk_chain"
	CheckTokens     = "token_counts"
	CheckMerkle     = "merkle_proof"
	CheckAnchor     = "anchor"
)

// A Verifier holds what the user trusts. Each field enables checks that are
// otherwise not made.
type Verifier struct {
	// Keys are a router's published keys, or any that the user pins.
	Keys []Key
	TDX  tdx.Verifier
	// ModelDigest is the model that a node must serve.
	ModelDigest string

	// Anchors is ReceiptAnchor, and Registry MeasurementRegistry, in which
	// Provider is the node's id.
	Anchors, Registry *Contract
	Provider          string

	// BundleKey signs measurement bundles, and LogKey the transparency log. Both are PEM.
	BundleKey, LogKey []byte
}

// Evidence is what is held about one exchange. Any part may be absent.
type Evidence struct {
	Receipt  *Receipt
	Request  []byte
	Response *Response
	Node     *Node
}

// A Report is the result of a verification.
type Report struct {
	// Outcome is Passed if the receipt's signature and the node's quote and key
	// binding hold, as far as there is a receipt and a node, and everything
	// else that was tried passed. Checks says what was not tried.
	Outcome evidence.Outcome `json:"outcome"`
	Checks  evidence.Checks  `json:"checks"`
}

// Verify makes the checks of section 6 of the receipts specification, in
// order, and stops at the first failure.
func (v *Verifier) Verify(ctx context.Context, e Evidence) Report {
	var (
		checks evidence.Checks
		needed []string
	)
	if e.Node != nil {
		checks, needed = v.attest(ctx, e.Node), []string{tdx.CheckSignature, tdx.CheckTCB, CheckBinding}
	} else if e.Receipt != nil && e.Receipt.FromNode() {
		checks.Skip(tdx.CheckSignature, "no attestation was given, so nothing shows that a trust domain holds the key")
	}
	if e.Receipt != nil {
		needed = append(needed, CheckSignature)
		checks.Run(func(c *evidence.Checks) { *c = append(*c, v.VerifyReceipt(ctx, e)...) })
	}
	return Report{checks.Require(needed...), checks}
}

// VerifyReceipt makes the last step alone. It takes a node's key from its
// bindings, without asking whether the quote behind them is good.
func (v *Verifier) VerifyReceipt(ctx context.Context, e Evidence) (checks evidence.Checks) {
	r := e.Receipt
	key := v.findKey(&checks, e)
	checks.Run(func(c *evidence.Checks) { signature(c, r, key) })
	if checks.Get(CheckSignature).Outcome != evidence.Passed {
		// Anyone could have written an unsigned claim, so it neither clears nor accuses.
		return checks
	}
	checks.Run(
		func(c *evidence.Checks) { window(c, r, key) },
		func(c *evidence.Checks) { v.registration(ctx, c, r, key) },
		func(c *evidence.Checks) { v.claims(c, e) },
		e.request, e.response, e.chain, e.tokens,
		func(c *evidence.Checks) { inclusion(c, r) },
		func(c *evidence.Checks) { v.anchor(ctx, c, r) },
	)
	return checks
}

func (v *Verifier) findKey(c *evidence.Checks, e Evidence) *Key {
	r := e.Receipt
	if r.FromNode() && e.Node != nil {
		boot := e.Node.Boot
		key, err := ParseKey(boot.Bindings.ReceiptKey)
		switch {
		case err != nil:
			c.Fail(CheckKey, "the node's receipt_pubkey: %v", err)
		case r.V1.AttestationRef != boot.Ref:
			// Keys change at each restart, and one address may front several nodes.
			c.Unsure(CheckKey, "the receipt is from boot %.16q, and the attestation from boot %.16q", r.V1.AttestationRef, boot.Ref)
		case r.KeyID() != key.ID():
			c.Fail(CheckKey, "the receipt names the key %.16q, and its attestation binds %s", r.KeyID(), key.ID())
		case len(v.Keys) > 0 && !slices.ContainsFunc(v.Keys, func(k Key) bool { return k.Public.Equal(key.Public) }):
			c.Fail(CheckKey, "the attestation binds the key %s, which you did not pin", key.ID())
		default:
			c.Pass(CheckKey, "key %s is the one in the node's bindings", key.ID())
			return &key
		}
		return nil
	}
	i := slices.IndexFunc(v.Keys, func(k Key) bool { return k.ID() == r.KeyID() && len(k.Public) == ed25519.PublicKeySize })
	switch {
	case len(v.Keys) == 0:
		c.Unsure(CheckKey, "no key was given for the id %.16q", r.KeyID())
	case i < 0:
		c.Fail(CheckKey, "the receipt names the key %.16q, which is not among the %d given", r.KeyID(), len(v.Keys))
	case e.Node != nil && (r.V2 == nil || tdx.BareHash(r.V2.Node.QuoteRef) != e.Node.Boot.Ref):
		c.Unsure(CheckKey, "this is a router's receipt, and it does not name the attested node")
	default:
		c.Pass(CheckKey, "key %s is among those given", r.KeyID())
		return &v.Keys[i]
	}
	return nil
}

func signature(c *evidence.Checks, r *Receipt, key *Key) {
	switch {
	case key == nil:
		c.Skip(CheckSignature, "needs the key")
	case r.V2 != nil && !r.V2.signedBy(key.Public):
		c.Fail(CheckSignature, "the COSE signature does not verify under key %s", key.ID())
	case r.V1 != nil && !ed25519.Verify(key.Public, r.V1.signed, r.V1.signature):
		c.Fail(CheckSignature, "the v1 signature does not verify under key %s", key.ID())
	default:
		c.Pass(CheckSignature, "key %s signed the receipt %.80q", key.ID(), r.ID())
	}
}

func window(c *evidence.Checks, r *Receipt, key *Key) {
	switch at := r.Time(); {
	case key.ValidFrom.IsZero() && key.RetiredAt.IsZero():
		c.Skip(CheckKeyWindow, "the key has no window")
	case at.IsZero():
		c.Unsure(CheckKeyWindow, "the receipt has no time")
	case at.Before(key.ValidFrom.Add(-clockSlack)):
		c.Fail(CheckKeyWindow, "issued at %s, before the key became valid at %s", stamp(at), stamp(key.ValidFrom))
	case !key.RetiredAt.IsZero() && at.After(key.RetiredAt.Add(clockSlack)):
		c.Fail(CheckKeyWindow, "issued at %s, after the key was retired at %s", stamp(at), stamp(key.RetiredAt))
	default:
		c.Pass(CheckKeyWindow, "issued at %s, inside the key's window", stamp(at))
	}
}

// claims checks that the receipt agrees with its unsigned wrapping and with its node.
func (v *Verifier) claims(c *evidence.Checks, e Evidence) {
	r := e.Receipt
	if r.FromNode() && (r.V1.Dev == nil || *r.V1.Dev) {
		c.Fail(CheckSimulated, "the receipt is from a node in development mode, which no hardware protects")
		return
	}
	if fault := v.contradiction(e); fault != nil {
		c.Fail(CheckClaims, "%v", fault)
		return
	}
	switch {
	case v.ModelDigest != "" && !r.FromNode():
		c.Unsure(CheckClaims, "a router's receipt names no model digest")
	case r.V2 != nil && !r.V2.Response.Complete, r.V1 != nil && r.V1.Complete != nil && !*r.V1.Complete:
		c.Warn(CheckClaims, "the signer says that the response did not complete")
	default:
		c.Pass(CheckClaims, "the signed claims agree with what is stated beside them")
	}
}

func (v *Verifier) contradiction(e Evidence) error {
	r, leaves := e.Receipt, e.Receipt.Leaves()
	misstated := func(stated string, leaf Hash) bool { return stated != "" && !strings.EqualFold(stated, leaf.String()) }
	if r.V1 != nil && misstated(r.V1.leaf, leaves[0]) || r.V2 != nil && misstated(r.V2.leaf, leaves[len(leaves)-1]) {
		return evidence.Reason("the stated leaf is not the hash of the signed bytes")
	}
	if r.V2 != nil && len(r.V2.view) > 0 {
		if view, _ := Canonical(r.V2.view); !slices.Equal(view, r.V2.decoded) {
			return evidence.Reason("the JSON claims differ from the signed COSE payload")
		}
	}
	switch {
	case r.V1 != nil && r.V2 != nil && r.V1.ID != r.V2.RID:
		return evidence.Reason("the v1 receipt is %.80q and the v2 receipt is %.80q", r.V1.ID, r.V2.RID)
	case r.FromNode() && e.Node != nil && r.V1.ModelDigest != e.Node.Boot.Bindings.ModelDigest:
		return evidence.Reason("the receipt names the model %.71q, and the attestation binds %.71q", r.V1.ModelDigest, e.Node.Boot.Bindings.ModelDigest)
	case r.FromNode() && v.ModelDigest != "" && tdx.BareHash(r.V1.ModelDigest) != tdx.BareHash(v.ModelDigest):
		return evidence.Reason("the receipt names the model %.71q, not the one you pinned", r.V1.ModelDigest)
	}
	return nil
}
