package market

import (
	"context"
	"time"

	"github.com/riverqueue/river"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
	"github.com/llmverify/llm-verify/internal/market/store"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
)

// A Claim is a lane's Tensorseed claim, as it last passed its checks.
type Claim struct {
	SHA256    string       `json:"sha256"`
	Repo      string       `json:"repo"`
	License   string       `json:"license,omitempty"`
	Mark      catalog.Mark `json:"commercial_serving" enum:"allowed,restricted,forbidden,unknown"`
	Wallet    string       `json:"wallet,omitempty" doc:"The wallet that signed the claim. That it is the owner's is yours to check."`
	Expires   time.Time    `json:"expires_at,omitzero"`
	CheckedAt time.Time    `json:"checked_at"`
	SignedAt  time.Time    `json:"signed_at,omitzero" doc:"When a run's replies were last all signed by the claim's key."`
	Valid     bool         `json:"valid"`
	Revoked   bool         `json:"revoked,omitempty"`
}

func (c *Claim) holds() bool { return c != nil && c.Valid }

// doubt makes the claim wait for its next check.
func (c *Claim) doubt() {
	if c != nil {
		c.Valid = false
	}
}

// noteSigning records which claim, if any, a run's replies were signed under.
func (c *Claim) noteSigning(sha256 string, now time.Time) {
	if c != nil {
		if c.SignedAt = (time.Time{}); c.SHA256 == sha256 {
			c.SignedAt = now
		}
	}
}

// A Tier is one of the trust tiers of Tensorseed's integration guide.
type Tier string

// The tiers.
const (
	NoClaim     Tier = "listed"
	Claimed     Tier = "claimed"
	Signed      Tier = "signed"
	WalletBound Tier = "wallet_bound"
	SpotChecked Tier = "spot_checked"
)

func tiers() []Tier { return []Tier{NoClaim, Claimed, Signed, WalletBound, SpotChecked} }

// missedChecks is how many checks of a claim may fail to read it before the claim stops counting.
const missedChecks = 3

// tier returns the highest tier whose evidence is still fresh.
func (p *Policy) tier(c *Claim, basis probes.Footing, now time.Time) Tier {
	switch {
	case !c.holds() || now.Sub(c.CheckedAt) > missedChecks*p.ClaimEvery:
		return NoClaim
	case now.Sub(c.SignedAt) > p.LongestGap:
		return Claimed
	case basis == probes.OnReference:
		return SpotChecked
	case c.Wallet != "":
		return WalletBound
	}
	return Signed
}

func (t *tx) whenClaimDue(l *lane) error {
	if l.ClaimDue.IsZero() || l.ClaimDue.After(t.now) {
		return errUnchanged
	}
	t.checkClaimNow(l)
	return nil
}

func (t *tx) checkClaimNow(l *lane) {
	l.ClaimDue = t.now.Add(t.cfg.ClaimEvery)
	t.enqueue(claimJob{l.ID}, &river.InsertOpts{Queue: outQueue, MaxAttempts: 5})
}

// checkClaim reads a lane's claim and its revocations again, and acts on what has changed.
func (s *Service) checkClaim(ctx context.Context, id string) error {
	read, err := store.One[Lane](ctx, s.db, `SELECT data FROM lanes WHERE id = $1`, id)
	if err != nil || read.ClaimURL == "" {
		return err
	}
	fetch := evidence.Over(s.guarded)
	doc, err := tensorseed.FetchClaim(ctx, fetch, read.ClaimURL)
	var checked *tensorseed.ClaimReport
	if err != nil {
		checked = tensorseed.UnreadClaim(read.ClaimURL, err)
	} else {
		checked = tensorseed.CheckClaim(ctx, doc, tensorseed.ClaimCheck{Fetch: fetch, Catalog: s.cfg.Catalogs}, s.Now())
	}
	return s.change(ctx, id, func(t *tx, l *lane) error {
		if l.ClaimURL != read.ClaimURL || l.State == Retired {
			return errUnchanged
		}
		return t.afterClaim(l, checked, doc.Body)
	})
}

func (t *tx) afterClaim(l *lane, r *tensorseed.ClaimReport, body []byte) error {
	old := l.Claim
	if fault := t.claimFault(l, r); fault != "" {
		if old.doubt(); r.Revoked && r.Claim != nil {
			l.Claim = summariseClaim(r, t.now)
			l.Claim.Valid, l.Claim.Revoked = false, true
		}
		if l.State != Withdrawn {
			l.Review = ""
			t.enter(l, Delisted, fault)
		}
		return nil
	}
	if r.Verdict() != tensorseed.Pass {
		// A claim that cannot be read is not a broken one. It opens nothing, and its tier decays.
		if l.State == Waiting && !old.holds() {
			l.Reason = t.say("The lane's claim could not be checked, and will be tried again: %s", t.firstWhy(r.Checks.With(evidence.NotChecked)))
		}
		return nil
	}
	l.Claim = summariseClaim(r, t.now)
	if expiry := l.Claim.Expires.Add(time.Second); expiry.After(t.now) && expiry.Before(l.ClaimDue) {
		l.ClaimDue = expiry
	}
	if old != nil && old.SHA256 == l.Claim.SHA256 {
		l.Claim.SignedAt = old.SignedAt
		if old.Valid && old.Mark == l.Claim.Mark {
			return nil
		}
	}
	t.exec(`INSERT INTO claims (lane, body) VALUES ($1, $2) ON CONFLICT (lane) DO UPDATE SET body = excluded.body`, l.ID, store.Pack(body))
	if l.State == Withdrawn {
		return nil
	}
	// A lane that waited for its claim has already paid for its gate.
	if l.State != Waiting && !t.spend(l, Gate) {
		t.enter(l, Unverified, t.say("The lane's claim has changed, and today's gates are used up. Take the gate again after midnight UTC."))
		return nil
	}
	return t.admit(l)
}

// claimFault returns why a lane's claim delists it, or "".
func (t *tx) claimFault(l *lane, r *tensorseed.ClaimReport) string {
	switch old, stated := l.Claim, r.Claim; {
	case r.Verdict() == tensorseed.Fail:
		return t.say("The lane's claim fails a check: %s", t.firstWhy(r.Checks.With(evidence.Failed)))
	case stated != nil && stated.ServedModelID != l.Model && !meter.SameModel(l.Model, stated.ServedModelID):
		return t.say("The lane's claim is for another model, %s.", probes.Quote(stated.ServedModelID))
	case old == nil || r.Verdict() == tensorseed.Pass && stated.SHA256 != old.SHA256:
	case old.Revoked: // taking down the list does not undo a revocation
		return t.say("The lane's claim was revoked.")
	case !old.Expires.IsZero() && t.now.After(old.Expires):
		return t.say("The lane's claim has expired, and no newer one could be read.")
	}
	return ""
}

func (t *tx) firstWhy(checks evidence.Checks) string {
	if len(checks) == 0 {
		return t.say("it is incomplete.")
	}
	return t.say("%s: %s.", checks[0].Name, probes.Excerpt(t.say(checks[0].Why)))
}

func summariseClaim(r *tensorseed.ClaimReport, now time.Time) *Claim {
	c := &Claim{SHA256: r.Claim.SHA256, Repo: probes.Excerpt(r.Claim.Repo), Mark: catalog.MarkUnknown, CheckedAt: now, Valid: true}
	c.Expires, _ = time.Parse(time.RFC3339, r.Claim.ExpiresAt) // none is the zero time
	if r.WalletVerified() {
		c.Wallet = r.Claim.SellerWallet
	}
	if l := r.License; l != nil {
		if c.Mark = l.CommercialServing; l.ID != nil {
			c.License = *l.ID
		}
	}
	return c
}

// signedBy returns the hash of the lane's claim if its key signed every complete reply of a run, and otherwise "".
// A gateway may rewrite replies, so a missing or wrong signature only costs the lane its tier.
func (s *Service) signedBy(ctx context.Context, lane string, transcript *probes.Transcript) (sha256 string, err error) {
	body, err := store.Unpacked(ctx, s.db, `SELECT body FROM claims WHERE lane = $1`, lane)
	if err != nil {
		return "", optional(err)
	}
	claim, err := tensorseed.ParseClaim(body)
	if err != nil {
		return "", unrunnable{err}
	}
	verifier := tensorseed.NewVerifier(claim)
	for _, x := range transcript.Exchanges {
		if last := x.Last(); x.Ordinary && x.Completed() && !last.Masked {
			expect := tensorseed.Expect{RequestID: last.RequestHeader.Get(tensorseed.HeaderRequestID), At: last.Started.Add(last.Duration())}
			if _, err := verifier.Verify(last.Header, last.Body, expect); err != nil {
				return "", nil //nolint:nilerr // A bad signature is the answer.
			}
			sha256 = claim.SHA256
		}
	}
	return sha256, nil
}
