package tensorseed

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
)

// A Verdict is the outcome of a claim check or of a challenge.
type Verdict string

// The verdicts. Unsupported is for challenges to an endpoint that returns no logprobs.
const (
	Pass         Verdict = "pass"
	Fail         Verdict = "fail"
	Inconclusive Verdict = "inconclusive"
	Unsupported  Verdict = "unsupported"
)

// A ClaimReport is the result of [CheckClaim]. Its JSON is ts.claim-check/1.
type ClaimReport struct {
	Source string // as the user gave it
	Origin *Origin
	Checks evidence.Checks

	// Stated is whatever parsed, for display only. Claim is set as well if
	// [ParseClaim] would accept it, whatever the other checks say.
	Stated, Claim *Claim
	Known         Revocations
	Revoked       bool

	CatalogName string
	Freshness   *Freshness
	License     *RecomputedLicense

	undecided bool // something that could fail the claim could not be read
}

// Freshness says how current the catalog was.
type Freshness struct {
	Synced     bool               `json:"synced"`
	Revision   uint64             `json:"revision,omitempty"`
	ChainCheck catalog.ChainCheck `json:"chain_check"`
	Chain      *ChainFreshness    `json:"chain,omitempty"`
}

// ChainFreshness is what the chain said during the sync.
type ChainFreshness struct {
	Revision  uint64 `json:"revision"`
	CoinState string `json:"coin_state"`
	AgeSecs   int64  `json:"age_secs"`
}

func freshnessOf(cat *catalog.Catalog, now time.Time) *Freshness {
	f := &Freshness{Synced: cat.Synced(), Revision: cat.Revision, ChainCheck: cat.Pin.ChainCheck}
	if cat.Anchor != nil {
		f.Chain = &ChainFreshness{cat.Anchor.Revision, cat.Anchor.Coin.String(), max(0, now.Unix()-cat.SyncedAt.Unix())}
	}
	return f
}

// A RecomputedLicense is the catalog's licence, beside what the claim says of it.
type RecomputedLicense struct {
	ID                *string      `json:"id"`
	Class             string       `json:"class"`
	CommercialServing catalog.Mark `json:"commercial_serving"`
	Note              string       `json:"note"`
	Claimed           catalog.Mark `json:"claimed"`
	RightsAsserted    bool         `json:"rights_asserted"`
}

// UnreadClaim returns the report on a claim that could not be read.
func UnreadClaim(source string, err error) *ClaimReport {
	r := &ClaimReport{Source: source, undecided: true}
	r.Checks.Skip("claim", "the claim could not be read: %v", err)
	return r
}

// Verdict is Fail if any check failed, and otherwise Inconclusive if the claim,
// the catalog or the seller's revocations could not be read. Warnings pass.
func (r *ClaimReport) Verdict() Verdict {
	switch {
	case r.Checks.Outcome() == evidence.Failed:
		return Fail
	case r.undecided || r.Claim == nil:
		return Inconclusive
	}
	return Pass
}

// Status returns Tensorseed's word for a check's result: pass, fail, warn or skip.
func Status(c evidence.Check) string {
	switch {
	case c.Outcome == evidence.Failed:
		return "fail"
	case c.Warning:
		return "warn"
	case c.Outcome == evidence.Passed:
		return "pass"
	}
	return "skip"
}

// Counts holds how many checks have each status.
type Counts struct {
	Pass int `json:"pass"`
	Fail int `json:"fail"`
	Warn int `json:"warn"`
	Skip int `json:"skip"`
}

// Counts tallies the checks.
func (r *ClaimReport) Counts() Counts {
	n := map[string]int{}
	for _, c := range r.Checks {
		n[Status(c)]++
	}
	return Counts{n["pass"], n["fail"], n["warn"], n["skip"]}
}

// MarshalJSON writes ts.claim-check/1.
func (r *ClaimReport) MarshalJSON() ([]byte, error) {
	type check struct {
		Name   string `json:"name"`
		Status string `json:"status"`
		Detail string `json:"detail"`
	}
	checks := make([]check, len(r.Checks))
	for i, c := range r.Checks {
		checks[i] = check{c.Name, Status(c), c.Why}
	}
	c := cmp.Or(r.Stated, &Claim{})
	return json.Marshal(struct {
		Schema         string             `json:"schema"`
		Source         string             `json:"source"`
		Origin         *Origin            `json:"origin,omitempty"`
		ClaimSHA256    string             `json:"claim_sha256,omitempty"`
		Repo           string             `json:"repo,omitempty"`
		Revision       string             `json:"revision,omitempty"`
		Entrypoint     Entrypoint         `json:"entrypoint,omitzero"`
		ServedModelID  string             `json:"served_model_id,omitempty"`
		PublicBaseURL  string             `json:"public_base_url,omitempty"`
		ExpiresAt      string             `json:"expires_at,omitempty"`
		Revoked        bool               `json:"revoked"`
		SellerWallet   string             `json:"seller_wallet,omitempty"`
		WalletVerified bool               `json:"wallet_verified"`
		ResponsePubkey string             `json:"response_pubkey,omitempty"`
		Catalog        string             `json:"catalog,omitempty"`
		Freshness      *Freshness         `json:"freshness,omitempty"`
		License        *RecomputedLicense `json:"license,omitempty"`
		Checks         []check            `json:"checks"`
		Verdict        Verdict            `json:"verdict"`
		Counts         Counts             `json:"counts"`
	}{
		"ts.claim-check/1", r.Source, r.Origin, c.SHA256, c.Repo, c.Revision, c.Entrypoint, c.ServedModelID,
		c.PublicBaseURL, c.ExpiresAt, r.Revoked, c.SellerWallet, r.WalletVerified(), c.ResponseKey.Pubkey,
		r.CatalogName, r.Freshness, r.License, checks, r.Verdict(), r.Counts(),
	})
}

// WalletVerified reports whether the claim is intact and signed by the wallet that it names.
func (r *ClaimReport) WalletVerified() bool { return r.Claim != nil && r.Claim.Sig != nil }
