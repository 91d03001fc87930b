package tensorseed

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
)

// ErrNotPinned is what [ClaimCheck.Catalog] returns for a catalog that is not trusted.
var ErrNotPinned = errors.New("not a catalog you trust")

// A ClaimCheck is the policy and the means for checking claims.
type ClaimCheck struct {
	// Fetch gets the seller's revocation list, and its models for a Listing.
	Fetch evidence.Fetch
	// Catalog returns your own verified copy of the named catalog. Without it
	// the best verdict is inconclusive.
	Catalog func(ctx context.Context, name string) (*catalog.Catalog, error)

	// Revocations are lists that you keep. NoRevocations leaves the seller's unread.
	Revocations   []*RevocationList
	NoRevocations bool

	ExpectURL        string // the base URL that the claim must name
	ExpectWallet     string
	RequireWalletSig bool
	RequireExpiry    bool
	RequireFresh     bool // refuse a catalog that was not just synced

	// Listing, if set, adds the checks of a claim against its listing.
	Listing *Listing
}

// CheckClaim makes every check on a claim, as of now.
func CheckClaim(ctx context.Context, doc Document, policy ClaimCheck, now time.Time) *ClaimReport {
	r := &ClaimReport{Source: doc.Origin.Location, Origin: &doc.Origin}
	claim, err := decodeClaim(doc.Body)
	if err != nil {
		r.Checks.Fail("claim", "%v", err)
		return r
	}
	r.Stated = claim
	c := checker{ClaimCheck: policy, ClaimReport: r, claim: claim, now: now}
	intact := c.document()
	c.publicURL()
	if intact {
		c.revocation(ctx)
	} else {
		r.Checks.Skip("revocation", "not checked: the claim is not intact")
	}
	c.catalog(ctx)
	if policy.Listing != nil {
		c.listing(ctx)
	}
	return r
}

// A checker fills in one report.
type checker struct {
	ClaimCheck
	*ClaimReport
	claim *Claim
	now   time.Time
}

// require records a warning, or a failure if the policy demands what is missing.
func (c checker) require(required bool, name, format string, args ...any) {
	if required {
		c.Checks.Fail(name, format, args...)
	} else {
		c.Checks.Warn(name, format, args...)
	}
}

// document checks the claim against itself, and reports whether its contents can be relied on.
func (c checker) document() bool {
	claim := c.claim
	skip := func(why error, names ...string) bool {
		for _, name := range names {
			c.Checks.Skip(name, "not checked: %v", why)
		}
		return false
	}
	if err := claim.checkHash(); err != nil {
		c.Checks.Fail("claim_sha256", "%v", err)
		return skip(evidence.Reason("claim_sha256 does not match"), "claim_fields", "expiry", "wallet_signature")
	}
	c.Checks.Pass("claim_sha256", "%s is the hash of the claim's contents", claim.SHA256)
	if err := claim.checkFields(); err != nil {
		c.Checks.Fail("claim_fields", "%v", err)
		return skip(evidence.Reason("a field is not valid"), "expiry", "wallet_signature")
	}
	c.Checks.Pass("claim_fields", "the response key, model id, wallet and times are well formed")

	switch {
	case claim.ExpiresAt == "":
		c.require(c.RequireExpiry, "expiry", "no expires_at; the claim holds until it is revoked or replaced")
	case claim.Expired(c.now):
		c.Checks.Fail("expiry", "expired at %s", claim.ExpiresAt)
	default:
		c.Checks.Pass("expiry", "valid until %s", claim.ExpiresAt)
	}

	err := claim.checkWallet()
	if err == nil {
		c.Claim = claim
	}
	expected, _ := NormalWallet(c.ExpectWallet)
	switch {
	case err != nil:
		c.Checks.Fail("wallet_signature", "%v", err)
	case c.ExpectWallet != "" && claim.SellerWallet != expected:
		c.Checks.Fail("wallet_signature", "the claim names wallet %q, not %s", claim.SellerWallet, c.ExpectWallet)
	case claim.Sig == nil:
		c.require(c.RequireWalletSig, "wallet_signature", "no wallet has signed the claim")
	default:
		c.Checks.Pass("wallet_signature", "signed by %s (EIP-191)", claim.SellerWallet)
	}
	return true
}

func (c checker) publicURL() {
	const name = "public_url"
	stated := c.claim.PublicBaseURL
	public, err := c.claim.publicAddress()
	if err != nil {
		c.Checks.Fail(name, "%v", err)
		return
	}
	expected, _ := parseAddress(c.ExpectURL)
	exact, err := c.claim.CheckOrigin(*c.Origin)
	switch {
	case err != nil:
		c.Checks.Fail(name, "%v", err)
	case c.ExpectURL != "" && (expected.origin != public.origin || site(expected.path) != site(public.path)):
		c.Checks.Fail(name, "the claim is for %s, not the expected %s%s", stated, expected.origin, expected.path)
	case exact:
		c.Checks.Pass(name, "served from the well-known path of %s", stated)
	case c.Origin.Kind == "url":
		c.Checks.Warn(name, "served by the host of %s, but not from its well-known path", stated)
	case c.ExpectURL != "":
		c.Checks.Pass(name, "%s is the expected URL", stated)
	default:
		c.Checks.Skip(name, "read from a file, and no URL was expected")
	}
	if strings.HasPrefix(public.origin, "http:") {
		c.require(c.Listing != nil && !c.Listing.AllowHTTP, "https", "%s does not use https", stated)
	}
}

func (c checker) revocation(ctx context.Context) {
	url := c.Origin.RevocationsURL()
	if c.NoRevocations {
		url = ""
	}
	c.Known = GatherRevocations(ctx, c.Fetch, url, c.Revocations...)
	status := c.Known.Status(c.claim, c.now)
	record := c.Checks.Pass
	switch {
	case status.Status == Revoked:
		record, c.Revoked = c.Checks.Fail, true
	case status.Status == Unreadable:
		record, c.undecided = c.Checks.Unsure, true
	case status.Status == NotChecked:
		record = c.Checks.Skip
	case status.Status == Pending || status.Ignored > 0:
		record = c.Checks.Warn
	}
	if status.Status == NotRevoked && status.Ignored == 0 {
		c.Checks.Pass("revocation", "not revoked in %s", status.Lists)
		return
	}
	record("revocation", "%s", status.Detail)
}
