package market

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
	"github.com/llmverify/llm-verify/evidence/weights"
	"github.com/llmverify/llm-verify/internal/market/store"
)

// A Registration puts a lane up for sale.
type Registration struct {
	Offer
	Endpoint *Endpoint `json:"endpoint,omitempty" doc:"The lane's own address, in place of the gateway. Its requests carry no X-Verify headers."`
}

// LaneID returns the id of a lane, which depends on nothing else.
func LaneID(device, provider, model string) string {
	sum := sha256.Sum256([]byte(device + "\n" + provider + "\n" + model))
	return fmt.Sprintf("lane_%x", sum[:12])
}

// checkNames takes pairs of a field's name and its value. The values go into headers and logs.
func checkNames(pairs ...string) error {
	for pair := range slices.Chunk(pairs, 2) {
		if v := pair[1]; v != strings.TrimSpace(v) || !utf8.ValidString(v) || strings.ContainsFunc(v, unicode.IsControl) {
			return invalid("%s has a control character, or a space at one end", pair[0])
		}
	}
	return nil
}

func (s *Service) checkRegistration(r *Registration) error {
	if err := checkNames("owner", r.Owner, "device", r.Device, "provider", r.Provider, "model", r.Model); err != nil {
		return err
	}
	if _, err := weights.ParseSource(r.Source); r.Source != "" && err != nil {
		return invalid("source: %v", err)
	}
	if r.Digest != "" {
		digest, err := weights.ParseDigest(r.Digest)
		if err != nil {
			return invalid("weights_digest: %v", err)
		}
		r.Digest = string(digest)
	}
	if r.ClaimURL != "" {
		if err := s.checkAddress("claim_url", r.ClaimURL); err != nil {
			return err
		}
	}
	switch {
	case r.Endpoint != nil:
		return s.checkEndpoint("endpoint", r.Endpoint)
	case s.cfg.Gateway.URL == "":
		return invalid("the service has no gateway: start it with --gateway, or give the lane an endpoint")
	}
	return nil
}

// Register adds a lane and begins its gate. Registering it again changes nothing,
// unless it was retired or something differs: then it takes the gate again.
func (s *Service) Register(ctx context.Context, by *Token, r Registration) (_ *Lane, created bool, err error) {
	if err := s.checkRegistration(&r); err != nil {
		return nil, false, err
	}
	id := LaneID(r.Device, r.Provider, r.Model)
	err = s.transact(ctx, func(t *tx) error {
		words := strings.ToLower(strings.Join([]string{id, r.Owner, r.Device, r.Provider, r.Model}, " "))
		created = t.exec(`INSERT INTO lanes (id, owner, model, state, words, in_review, data) VALUES ($1, $2, $3, '', $4, FALSE, $5) ON CONFLICT DO NOTHING`,
			id, r.Owner, r.Model, words, store.JSON{Of: Lane{ID: id, Offer: r.Offer, Created: t.now}})
		t.addModel(r.Model)
		return t.change(id, func(t *tx, l *lane) error { return t.register(l, &r) })
	})
	if err != nil {
		return nil, false, err
	}
	l, err := s.Lane(ctx, by, id)
	return l, created, err
}

func (t *tx) register(l *lane, r *Registration) error {
	if l.Owner != r.Owner {
		return conflict("this device, provider and model are another owner's lane")
	}
	var old *Endpoint
	if l.Endpoint != nil {
		if err := t.vault.open(l.ID, l.Endpoint, &old); err != nil {
			return err
		}
	}
	if r.Endpoint != nil && len(r.Endpoint.Headers) == 0 {
		r.Endpoint.Headers = nil
	}
	if l.State != "" && l.State != Retired && l.Offer == r.Offer && reflect.DeepEqual(old, r.Endpoint) {
		return errUnchanged
	}
	if l.ClaimURL != r.ClaimURL {
		l.Claim, l.ClaimDue = nil, time.Time{}
	}
	if l.Offer, l.Endpoint = r.Offer, nil; r.Endpoint != nil {
		l.Endpoint = t.vault.seal(l.ID, r.Endpoint)
	}
	if l.State == Withdrawn || l.Parked == Withdrawn {
		l.Parked = ""
		t.enter(l, Withdrawn, t.say("The lane was withdrawn, and registering it again does not undo that."))
		return nil
	}
	return t.askGate(l)
}

// Regate runs the gate again for a lane whose gate did not open.
func (s *Service) Regate(ctx context.Context, by *Token, id string) (*Lane, error) {
	return s.act(ctx, by, id, func(t *tx, l *lane) error {
		switch {
		case l.State == Gating:
			return errUnchanged
		case l.State == Unverified, l.State == Delisted, l.State.OnMarket() && by.Scope == Operator:
			return t.askGate(l)
		}
		return conflict("a lane in the state %q cannot take the gate", l.State)
	})
}

// Retire takes a lane off the market and forgets its credentials. Its evidence is kept, in case it returns.
func (s *Service) Retire(ctx context.Context, by *Token, id string) (*Lane, error) {
	return s.act(ctx, by, id, func(t *tx, l *lane) error {
		if l.State == Retired {
			return errUnchanged
		}
		if l.State != Withdrawn {
			l.Review = ""
		}
		l.Parked, l.Endpoint, l.ClaimDue = l.State, nil, time.Time{}
		l.Claim.doubt() // so that its checks begin again, whichever way it returns
		t.enter(l, Retired, t.say("The lane is no longer offered."))
		return nil
	})
}

// act changes a lane that the caller may see, and returns it.
func (s *Service) act(ctx context.Context, by *Token, id string, work func(*tx, *lane) error) (*Lane, error) {
	err := s.change(ctx, id, func(t *tx, l *lane) error {
		if !by.sees(l.Owner) {
			return apiRefusal(http.StatusNotFound, "there is no such lane")
		}
		return work(t, l)
	})
	if err != nil {
		return nil, err
	}
	return s.Lane(ctx, by, id)
}

// askGate is admit for a caller, whom the daily budgets bind.
func (t *tx) askGate(l *lane) error {
	if !t.spend(l, Gate) {
		return apiRefusal(http.StatusTooManyRequests, "today's gates are used up: %d for a lane, and %d for an account; try again after midnight UTC", gatesADay, t.cfg.AccountBudget)
	}
	if l.ClaimURL != "" {
		l.Claim.doubt()
	}
	return t.admit(l)
}

// admit takes a lane as far toward the market as it can go: through its claim
// and any review, to the start of its gate.
func (t *tx) admit(l *lane) error {
	if l.Accused != nil {
		t.enter(l, Waiting, t.say("The lane's last sample failed, and that is being checked."))
		return nil
	}
	m, err := readModel(t.ctx, t.sql, l.Model, "")
	if err != nil {
		return err
	}
	l.Review, l.Parked = "", ""
	if l.ClaimURL != "" && !l.Claim.holds() {
		t.enter(l, Waiting, t.say("The lane's claim is being checked."))
		t.checkClaimNow(l)
		return nil
	}
	if l.Objection, l.Review = t.objection(l, m); l.Review != "" {
		t.enter(l, InReview, l.Review)
		return nil
	}
	r := t.newRun(Gate, l.Model, l)
	t.reserve(r, l, gateItems)
	if r.Items == 0 && (m.RequireReference || m.Trusted != nil && m.Trouble == "") {
		t.enter(l, Waiting, t.say("The lane waits for a reference of its model."))
		return nil
	}
	t.enter(l, Gating, t.say("The gate is running."))
	l.Gate, l.Pending = r.ID, r.ID
	t.begin(r)
	return nil
}

// objection returns what an operator must clear before the lane takes the gate, if
// anything: a key that is the same in every language, and a sentence.
func (t *tx) objection(l *lane, m *model) (key, said string) {
	if c := l.Claim; c != nil {
		switch key := fmt.Sprintf("licence %s %q %s", c.Repo, c.License, c.Mark); {
		case slices.Contains(l.Approved, key):
		case c.Mark == catalog.MarkForbidden:
			return key, t.say("The licence of %s is %q, which allows no paid access.", c.Repo, c.License)
		case c.Mark == catalog.MarkUnknown:
			return key, t.say("The licence of %s is %q, which is missing or not a known one.", c.Repo, c.License)
		}
	}
	// A claim names its source, and so in effect do the operator's settings and the price table.
	named := l.Claim != nil || m.Configured || t.cfg.Prices.Lookup(l.Model).Known
	if identity, _ := weights.Gate(weights.Naming{ID: l.Model, Declared: l.Source}); identity.Ground == "" && !named && !slices.Contains(l.Approved, "source") {
		return "source", t.say("The model has no source, is not named for a repository and is not a known vendor's.")
	}
	return "", ""
}
