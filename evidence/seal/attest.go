package seal

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tdx"
)

// sanSuffix ends the name in a node's certificate.
const sanSuffix = ".attest.anyroute"

// An attestation is one node on its way through steps 1 to 9.
type attestation struct {
	*Verifier
	*Node
	cert     *x509.Certificate
	quote    *tdx.Quote
	measured string // the compose hash that the hardware vouches for
}

func (v *Verifier) attest(ctx context.Context, n *Node) (checks evidence.Checks) {
	a := &attestation{Verifier: v, Node: n}
	a.cert, _ = x509.ParseCertificate(n.Certificate)
	checks.Run(a.notSimulated, func(c *evidence.Checks) {
		var hardware evidence.Checks
		a.quote, hardware = v.TDX.Verify(ctx, n.Boot.quote)
		*c = append(*c, hardware...)
	})
	if checks.Get(tdx.CheckSignature).Outcome != evidence.Passed {
		return checks
	}
	checks.Run(
		func(c *evidence.Checks) {
			var software evidence.Checks
			a.measured, software = v.TDX.Inspect(a.quote, tdx.Software{Log: n.Boot.Evidence.Log})
			*c = append(*c, software...)
		},
		func(c *evidence.Checks) { v.registry(ctx, c, &n.Boot.Bindings, a.measured) },
		a.binding,
		func(c *evidence.Checks) { a.fresh(ctx, c) },
		a.tls,
		func(c *evidence.Checks) { c.Skip(CheckGPU, "version 1 evidence says nothing about a GPU") },
		func(c *evidence.Checks) { a.manifest(ctx, c) },
		func(c *evidence.Checks) {
			c.Skip(CheckKMS, "version 1 evidence has no KMS chain")
			c.Pass(CheckPlatform, "the CPU evidence is Intel TDX")
		},
	)
	return checks
}

func (a *attestation) notSimulated(c *evidence.Checks) {
	if a.Simulated || a.Boot.simulated() || a.Fresh.simulated() || a.cert != nil && slices.Contains(a.cert.DNSNames, devSimulated+sanSuffix) {
		c.Fail(CheckSimulated, "the node marks its attestation as simulated, so no hardware stands behind it")
		return
	}
	c.Pass(CheckSimulated, "nothing marks the evidence as simulated")
}

func (a *attestation) binding(c *evidence.Checks) {
	b := &a.Boot.Bindings
	switch err := b.validate(); {
	case err != nil:
		c.Fail(CheckBinding, "%v", err)
	case "sha256:"+a.Boot.Ref != Digest(a.Boot.quote):
		c.Fail(CheckBinding, "attestation_ref is not the hash of the boot quote")
	case a.quote.ReportData != reportData(a.Boot, [32]byte{}):
		c.Fail(CheckBinding, "the quote's report data does not commit to these bindings")
	case a.ModelDigest != "" && tdx.BareHash(a.ModelDigest) != tdx.BareHash(b.ModelDigest):
		c.Fail(CheckBinding, "the quote binds the model %.71q, not the one you pinned", b.ModelDigest)
	case a.measured != "" && a.measured != tdx.BareHash(b.ComposeHash):
		// An operator may declare the hash of another form of the file.
		c.Warn(CheckBinding, "the quote binds the keys and the model %.71q, but a compose hash other than the one measured", b.ModelDigest)
	default:
		c.Pass(CheckBinding, "the quote binds the TLS key, the receipt key and the model %.71q", b.ModelDigest)
	}
}

func reportData(doc *Attestation, nonce [32]byte) [64]byte {
	return [64]byte(slices.Concat(doc.bound[:], nonce[:]))
}

func (a *attestation) fresh(ctx context.Context, c *evidence.Checks) {
	switch {
	case a.Unanswered != nil:
		c.Unsure(CheckFresh, "%v", a.Unanswered)
		return
	case a.Fresh == nil || a.Nonce == [32]byte{}:
		c.Skip(CheckFresh, "no nonce was sent, so the evidence could be a recording")
		return
	case a.Fresh.Ref != a.Boot.Ref:
		c.Unsure(CheckFresh, "the nonce was answered by another boot: the node restarted, or the address has several")
		return
	}
	// The boot quote's collateral need not be fetched again for the same platform.
	q, checks := tdx.Verifier{Policy: a.TDX.Policy, Now: a.TDX.Now}.Verify(ctx, a.Fresh.quote)
	if checks.Require(tdx.CheckSignature) == evidence.Passed && !q.SamePlatform(a.quote) {
		q, checks = a.TDX.Verify(ctx, a.Fresh.quote)
	}
	switch failure, failed := checks.Failure(); {
	case failed:
		c.Fail(CheckFresh, "the fresh quote: %v", failure.Err())
	case checks.Require(tdx.CheckSignature) != evidence.Passed:
		c.Unsure(CheckFresh, "the fresh quote could not be verified")
	case !strings.EqualFold(a.Fresh.Evidence.Nonce, hex.EncodeToString(a.Nonce[:])) || q.ReportData != reportData(a.Boot, a.Nonce) || a.Fresh.bound != a.Boot.bound:
		c.Fail(CheckFresh, "the fresh quote is not over our nonce and the boot's bindings")
	case q.MRTD != a.quote.MRTD || q.RTMR != a.quote.RTMR:
		c.Fail(CheckFresh, "the fresh quote's registers differ from the boot quote's")
	default:
		c.Pass(CheckFresh, "a second quote has our nonce, and the boot's bindings and registers")
	}
}

func (a *attestation) tls(c *evidence.Checks) {
	if a.cert == nil {
		c.Skip(CheckTLS, "there was no live TLS handshake")
		return
	}
	bound, _ := hex.DecodeString(a.Boot.Bindings.TLSKey)
	name := a.Boot.Ref[:32] + "." + a.Boot.Ref[32:] + sanSuffix
	switch {
	case bytes.Equal(a.cert.RawSubjectPublicKeyInfo, bound) && slices.Contains(a.cert.DNSNames, name):
		c.Pass(CheckTLS, "the live connection has the bound key and names this attestation")
	case a.Unanswered != nil || a.Fresh != nil && a.Fresh.Ref != a.Boot.Ref:
		c.Unsure(CheckTLS, "the connection may have reached another boot")
	case slices.ContainsFunc(a.cert.DNSNames, func(name string) bool { return strings.HasSuffix(name, sanSuffix) }):
		c.Fail(CheckTLS, "the live certificate is not the one that the quote binds")
	default:
		c.Unsure(CheckTLS, "TLS ends at an ordinary certificate, outside the trust domain, where prompts can be read")
	}
}
