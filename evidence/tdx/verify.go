// Package tdx verifies Intel TDX quotes, and what they say about the software
// in a trust domain.
//
// Start with [Verifier.Verify], which shows that a quote came from genuine,
// patched hardware. The methods of [Policy] then compare its registers with
// what you allow. What the quote's report data must be is the caller's to check.
package tdx

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"time"

	pb "github.com/google/go-tdx-guest/proto/tdx"
	"github.com/google/go-tdx-guest/verify"
	"google.golang.org/protobuf/proto"

	"github.com/llmverify/llm-verify/evidence"
)

// IntelRoot is the SHA-256 of the Intel SGX Root CA's certificate.
const IntelRoot = "44a0196b2b99f889b8e149e95b807a350e7424964399e885a7cbb8ccfab674d3"

// The names of the checks.
const (
	CheckSignature  = "quote_signature"
	CheckDebug      = "debug_off"
	CheckCollateral = "collateral"
	CheckRevocation = "revocation" // listed only when it fails
	CheckTCB        = "tcb_status"
	CheckRegisters  = "boot_registers"
	CheckEvents     = "runtime_events"
	CheckCompose    = "compose"
)

// A Verifier checks quotes. The zero value trusts Intel's root, and leaves
// revocation and the TCB status unchecked for want of collateral.
type Verifier struct {
	Policy
	Collateral Source
	// Now is the time at which certificates and collateral must be valid. Zero means the present.
	Now time.Time
}

// Time returns the time by which v judges.
func (v Verifier) Time() time.Time {
	if v.Now.IsZero() {
		return time.Now()
	}
	return v.Now
}

// OrCollateral returns v, with a seller's own copy of the collateral if v has
// no source of any. That copy is signed by Intel, but the seller chooses its age.
func (v Verifier) OrCollateral(theirs []byte) Verifier {
	if v.Collateral == nil {
		parsed, _ := ParseCollateral(theirs) // a partial set counts as none
		v.Collateral = parsed.Source()
	}
	return v
}

// Verify checks a quote's signatures, its debug bit, revocation and the TCB
// status, and stops at the first failure. The quote is nil if it cannot be read.
func (v Verifier) Verify(ctx context.Context, raw []byte) (*Quote, evidence.Checks) {
	var checks evidence.Checks
	q, err := parseQuote(raw)
	if err != nil {
		checks.Fail(CheckSignature, "not a TDX quote: %v", err)
		return nil, checks
	}
	v.Now = v.Time()
	a := &appraisal{Verifier: v, quote: q}
	checks.Run(a.signature, a.debug, func(c *evidence.Checks) { a.collateral(ctx, c) }, a.tcb)
	return q, checks
}

// An appraisal is one quote on its way through the checks.
type appraisal struct {
	Verifier
	quote *Quote
	roots *x509.CertPool // set once the signatures hold
	facts *intelFacts    // set once the collateral is authentic and current
}

func (a *appraisal) signature(c *evidence.Checks) {
	q := a.quote
	// The root comes with the quote, and is believed only by its pinned hash.
	sum := sha256.Sum256(q.chain[2].Raw)
	root, pin := hex.EncodeToString(sum[:]), BareHash(cmp.Or(a.Root, IntelRoot))
	if root != pin {
		c.Fail(CheckSignature, "the quote chains to the root %s, not to the pinned %s", root, pin)
		return
	}
	for _, cert := range q.chain {
		if a.Now.Before(cert.NotBefore) || a.Now.After(cert.NotAfter) {
			c.Unsure(CheckSignature, "%.60q is valid from %s to %s, not on %s",
				cert.Subject.CommonName, day(cert.NotBefore), day(cert.NotAfter), day(a.Now))
			return
		}
	}
	roots := x509.NewCertPool()
	roots.AddCert(q.chain[2])
	err := verify.TdxQuote(q.v4, &verify.Options{TrustedRoots: roots, Now: a.Now})
	switch {
	case q.Version == 5 && (err == nil || errors.Is(err, verify.ErrHashVerificationFail)):
		err = q.verifyV5()
	case errors.Is(err, verify.ErrHashVerificationFail):
		err = errBodySignature
	}
	if err != nil {
		c.Fail(CheckSignature, "%v", err)
		return
	}
	a.roots = roots
	if pin != IntelRoot {
		c.Warn(CheckSignature, "the version %d quote chains to your pinned root, which is not Intel's", q.Version)
		return
	}
	c.Pass(CheckSignature, "the version %d TDX quote chains to Intel's root", q.Version)
}

func (a *appraisal) debug(c *evidence.Checks) {
	switch {
	case a.roots == nil:
		c.Skip(CheckDebug, "the quote is not authenticated")
	case a.quote.Debug:
		c.Fail(CheckDebug, "the debug bit is set, so the host can read the trust domain's memory")
	case a.quote.service:
		c.Fail(CheckDebug, "a service trust domain is bound to this one, and may move its memory elsewhere")
	default:
		c.Pass(CheckDebug, "the debug bit is clear")
	}
}

func (a *appraisal) collateral(ctx context.Context, c *evidence.Checks) {
	switch {
	case a.roots == nil:
		c.Skip(CheckCollateral, "the quote is not authenticated")
		return
	case a.Collateral == nil:
		c.Skip(CheckCollateral, "no collateral was given, so revocation is unknown")
		return
	}
	collateral, err := a.Collateral(ctx, a.quote.FMSPC)
	if err != nil {
		c.Unsure(CheckCollateral, "%v", err)
		return
	}
	facts, err := collateral.read()
	switch {
	case err != nil:
		c.Unsure(CheckCollateral, "%v", err)
	case !strings.EqualFold(facts.tcb.Fmspc, a.quote.FMSPC) || !strings.EqualFold(facts.tcb.PceID, a.quote.platform.PCEID):
		c.Unsure(CheckCollateral, "the collateral is for platform %.12s, and the quote is from %s", facts.tcb.Fmspc, strings.ToUpper(a.quote.FMSPC))
	case a.Now.After(facts.until):
		c.Unsure(CheckCollateral, "the collateral expired on %s", day(facts.until))
	case a.Now.Before(facts.from):
		c.Unsure(CheckCollateral, "the collateral was not issued until %s", day(facts.from))
	default:
		if err := a.authenticate(facts); err != nil {
			if a.listed(facts) {
				c.Fail(CheckRevocation, "%v", err)
			} else {
				c.Fail(CheckCollateral, "the collateral is not authentic: %v", err)
			}
			return
		}
		a.facts = facts
		c.Pass(CheckCollateral, "signed under the same root, current until %s, and revokes nothing in the chain", day(facts.until))
	}
}

// listed reports whether a revocation list names the quote's certificate or its issuer's.
// That is the platform's fault, where collateral that does not verify is its source's.
func (a *appraisal) listed(facts *intelFacts) bool {
	for i, list := range []*x509.RevocationList{facts.pckCRL, facts.rootCRL} {
		if slices.ContainsFunc(list.RevokedCertificateEntries, func(e x509.RevocationListEntry) bool {
			return e.SerialNumber.Cmp(a.quote.chain[i].SerialNumber) == 0
		}) {
			return true
		}
	}
	return false
}

// authenticate has go-tdx-guest check the collateral's signatures and the
// revocation lists. The library checks the quote's own signature next, and
// only then matches the platform, where it compares FMSPCs case by case and so
// refuses Intel's real collateral. A quote with a spoiled signature stops it
// between the two, with an error that shows how far it got.
func (a *appraisal) authenticate(facts *intelFacts) error {
	spoiled := proto.Clone(a.quote.v4).(*pb.QuoteV4)
	spoiled.SignedData.Signature = slices.Repeat([]byte{1}, 64)
	err := verify.TdxQuote(spoiled, &verify.Options{
		GetCollateral: true, CheckRevocations: true, Getter: facts, TrustedRoots: a.roots, Now: a.Now,
	})
	if errors.Is(err, verify.ErrHashVerificationFail) {
		return nil
	}
	return cmp.Or(err, errBodySignature)
}

func (a *appraisal) tcb(c *evidence.Checks) {
	if a.facts == nil {
		c.Skip(CheckTCB, "needs current collateral")
		return
	}
	levels, err := a.facts.levels(a.quote)
	if err != nil {
		c.Fail(CheckTCB, "%v", err)
		return
	}
	var reservations error
	for _, level := range levels {
		if !a.accepts(level.status) {
			c.Fail(CheckTCB, "%v", level.reason())
			return
		}
		if level.status != UpToDate && reservations == nil {
			reservations = level.reason()
		} else if level.status != UpToDate {
			reservations = evidence.Reason("%v; %v", reservations, level.reason())
		}
	}
	if reservations != nil {
		c.Warn(CheckTCB, "%v", reservations)
		return
	}
	c.Pass(CheckTCB, "the platform, its TDX module and the quoting enclave are UpToDate")
}

func day(t time.Time) string { return t.UTC().Format(time.DateOnly) }
