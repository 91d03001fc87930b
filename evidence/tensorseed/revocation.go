package tensorseed

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed/internal/canon"
)

const (
	revocationsSchema = "ts.claim-revocations/1"
	maxRevocations    = 10_000
)

// KeyCompromised is the reason that voids every response under a claim,
// whenever it was signed.
const KeyCompromised = "key_compromised"

// A Revocation ends one claim. It is signed by the claim's response key, its
// wallet or both, so whoever hosts it need not be trusted.
type Revocation struct {
	ClaimSHA256 string     `json:"claim_sha256"`
	RevokedAt   string     `json:"revoked_at"`
	Reason      string     `json:"reason"`
	ResponseSig string     `json:"response_sig,omitempty"`
	WalletSig   *WalletSig `json:"wallet_sig,omitempty"`
}

// Message returns the text that either key signs.
func (r *Revocation) Message() string {
	return fmt.Sprintf("ts.claim-revocation/1\nclaim_sha256=%s\nrevoked_at=%s\nreason=%s\n", r.ClaimSHA256, r.RevokedAt, r.Reason)
}

// Validate checks the time and the reason.
func (r *Revocation) Validate() error {
	if _, err := parseTime(r.RevokedAt); err != nil {
		return errors.New("revoked_at is not an RFC 3339 time")
	}
	if r.Reason == "" || len(r.Reason) > 32 || strings.Trim(r.Reason, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
		return errors.New("a reason is 1 to 32 of a-z, 0-9 and _")
	}
	return nil
}

// Verify checks that r revokes c. Every signature present must hold.
func (r *Revocation) Verify(c *Claim) error {
	if err := r.Validate(); err != nil {
		return err
	}
	if r.ClaimSHA256 != c.SHA256 || r.ResponseSig == "" && r.WalletSig == nil {
		return errors.New("the revocation is unsigned, or of another claim")
	}
	if r.ResponseSig != "" {
		sig, _ := hex.DecodeString(r.ResponseSig)
		if !canon.IsHex(r.ResponseSig, 2*ed25519.SignatureSize) || !ed25519.Verify(c.publicKey(), []byte(r.Message()), sig) {
			return errors.New("response_sig is not by the claim's response key")
		}
	}
	if r.WalletSig != nil {
		return r.WalletSig.verify(r.Message(), c.SellerWallet)
	}
	return nil
}

// By names the signers: response_key, wallet or both.
func (r *Revocation) By() string {
	switch {
	case r.WalletSig == nil:
		return "response_key"
	case r.ResponseSig == "":
		return "wallet"
	}
	return "both"
}

// inEffect reports whether a verified revocation, which may be nil, covers time t.
func (r *Revocation) inEffect(t time.Time) bool { return r != nil && t.Unix() >= r.from() }

func (r *Revocation) from() int64 {
	if r.Reason == KeyCompromised {
		return math.MinInt64
	}
	at, _ := parseTime(r.RevokedAt)
	return at.Unix()
}

// earlier returns whichever takes effect first. Either may be nil.
func earlier(a, b *Revocation) *Revocation {
	if a == nil || b != nil && b.from() < a.from() {
		return b
	}
	return a
}

// A RevocationList is a ts.claim-revocations/1 document.
type RevocationList struct {
	Schema      string       `json:"schema"`
	Revocations []Revocation `json:"revocations"`

	// Source names the list in reports.
	Source string `json:"-"`
}

// ParseRevocations reads a list. Its entries are verified later, each against its claim.
func ParseRevocations(source string, data []byte) (*RevocationList, error) {
	malformed := func(err error) (*RevocationList, error) {
		return nil, fmt.Errorf("%s: malformed %s: %w", source, revocationsSchema, err)
	}
	if len(data) > MaxDocument {
		return malformed(fmt.Errorf("more than %d bytes", MaxDocument))
	}
	// Counted first: a few bytes of JSON can ask for a large struct.
	var shape struct {
		Schema      string     `json:"schema"`
		Revocations []struct{} `json:"revocations"`
	}
	if err := json.Unmarshal(data, &shape); err != nil {
		return malformed(err)
	}
	if shape.Schema != revocationsSchema || shape.Revocations == nil || len(shape.Revocations) > maxRevocations {
		return malformed(fmt.Errorf("it needs that schema and a list of at most %d revocations", maxRevocations))
	}
	var required struct {
		Revocations []struct {
			Claim  *string `json:"claim_sha256"`
			At     *string `json:"revoked_at"`
			Reason *string `json:"reason"`
		} `json:"revocations"`
	}
	list := &RevocationList{Source: source}
	if err := cmp.Or(json.Unmarshal(data, list), json.Unmarshal(data, &required)); err != nil {
		return malformed(err)
	}
	for i, r := range required.Revocations {
		if r.Claim == nil || r.At == nil || r.Reason == nil {
			return malformed(fmt.Errorf("entry %d lacks claim_sha256, revoked_at or reason", i+1))
		}
	}
	return list, nil
}

// fetchRevocations gets the list at url.
func fetchRevocations(ctx context.Context, fetch evidence.Fetch, url string) (*RevocationList, error) {
	resp, err := fetch.Get(ctx, evidence.Request{URL: url, Limit: MaxDocument})
	if err != nil {
		return nil, err
	}
	return ParseRevocations(url, resp.Body)
}

// Add returns the list's file with r in it. Nothing undoes a revocation, so an
// entry by the same signers is replaced only by one that takes effect sooner.
func (l *RevocationList) Add(r Revocation) ([]byte, error) {
	i := slices.IndexFunc(l.Revocations, func(old Revocation) bool { return old.ClaimSHA256 == r.ClaimSHA256 && old.By() == r.By() })
	switch {
	case i >= 0 && l.Revocations[i].from() < r.from():
		old := l.Revocations[i]
		return nil, fmt.Errorf("the claim is already revoked from %s (%s), which cannot be put off", old.RevokedAt, old.Reason)
	case i >= 0:
		l.Revocations[i] = r
	case len(l.Revocations) >= maxRevocations:
		return nil, fmt.Errorf("a list holds at most %d revocations", maxRevocations)
	default:
		l.Revocations = append(l.Revocations, r)
	}
	l.Schema = revocationsSchema
	slices.SortStableFunc(l.Revocations, func(a, b Revocation) int {
		return cmp.Or(strings.Compare(a.ClaimSHA256, b.ClaimSHA256), strings.Compare(a.RevokedAt, b.RevokedAt))
	})
	return canon.Indent(l)
}

// Revocations is what is known of a seller's revocations.
type Revocations struct {
	// Lists holds every list that was read, the seller's and one's own.
	Lists []*RevocationList
	// NoList says that the seller publishes none. Err says why the seller's could not be read.
	NoList bool
	Err    error
}

// GatherRevocations adds the seller's list at url, unless that is "", to one's own.
func GatherRevocations(ctx context.Context, fetch evidence.Fetch, url string, own ...*RevocationList) Revocations {
	known := Revocations{Lists: own}
	if url == "" {
		return known
	}
	switch list, err := fetchRevocations(ctx, fetch, url); {
	case evidence.IsNotFound(err):
		known.NoList = true
	case err != nil:
		known.Err = err
	default:
		known.Lists = append([]*RevocationList{list}, own...)
	}
	return known
}

// find returns the verified revocation of c that takes effect first, if any,
// and how many entries name c and do not verify.
func (k Revocations) find(c *Claim) (first *Revocation, ignored int) {
	for _, list := range k.Lists {
		for _, r := range list.Revocations {
			switch {
			case r.ClaimSHA256 != c.SHA256:
			case r.Verify(c) != nil:
				ignored++
			default:
				first = earlier(first, &r)
			}
		}
	}
	return first, ignored
}

// Sources names the lists that were read.
func (k Revocations) Sources() []string {
	sources := []string{}
	for _, list := range k.Lists {
		sources = append(sources, list.Source)
	}
	return sources
}

// A Standing says whether a claim is revoked.
type Standing string

// The standings, in ts.check-endpoint/1's spelling.
const (
	NotRevoked Standing = "not_revoked"
	NoList     Standing = "no_list"
	Pending    Standing = "pending"
	Revoked    Standing = "revoked"
	Unreadable Standing = "unreadable"
	NotChecked Standing = "not_checked"
)

// A RevocationStatus is a claim's standing at one time, with the reason for it.
type RevocationStatus struct {
	Status    Standing `json:"status"`
	Detail    string   `json:"detail"`
	Lists     string   `json:"lists,omitempty"`
	RevokedAt string   `json:"revoked_at,omitempty"`
	Reason    string   `json:"reason,omitempty"`
	RevokedBy string   `json:"revoked_by,omitempty"`
	Ignored   int      `json:"ignored,omitempty"`
}

// Status returns c's standing. A revocation in effect outranks an unreadable
// list, which outranks the rest: what was not read may revoke the claim.
func (k Revocations) Status(c *Claim, now time.Time) RevocationStatus {
	first, ignored := k.find(c)
	s := RevocationStatus{Lists: strings.Join(k.Sources(), ", "), Ignored: ignored}
	if first != nil {
		s.RevokedAt, s.Reason, s.RevokedBy = first.RevokedAt, first.Reason, first.By()
	}
	switch {
	case first.inEffect(now):
		s.Status, s.Detail = Revoked, fmt.Sprintf("revoked at %s (%s), signed by %s", s.RevokedAt, s.Reason, s.RevokedBy)
	case k.Err != nil:
		s.Status, s.Detail = Unreadable, fmt.Sprintf("the seller's revocation list could not be read, so the claim may be revoked: %v", k.Err)
	case first != nil:
		s.Status, s.Detail = Pending, fmt.Sprintf("a revocation takes effect at %s (%s)", s.RevokedAt, s.Reason)
	case len(k.Lists) > 0:
		s.Status, s.Detail = NotRevoked, "not revoked in "+s.Lists
	case k.NoList:
		s.Status, s.Detail = NoList, evidence.Reason("the seller publishes no revocation list").Error()
	default:
		s.Status, s.Detail = NotChecked, evidence.Reason("no revocation list was read").Error()
	}
	if ignored > 0 {
		s.Detail += fmt.Sprintf("; ignored %d revocation(s) of this claim that do not verify", ignored)
	}
	return s
}
