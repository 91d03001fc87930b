package market

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/llmverify/llm-verify/internal/market/store"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/scoring"
)

// A State is where a lane stands.
type State string

// The states. Only Listed and Watch are on the market.
const (
	Listed     State = "listed"
	Watch      State = "watch"      // sampled more often, and otherwise as Listed
	Gating     State = "gating"     // its gate is running
	Waiting    State = "waiting"    // for its claim to be read, a reference or an inquiry
	Unverified State = "unverified" // its gate did not open
	InReview   State = "review"     // its licence or source needs an operator
	Withdrawn  State = "withdrawn"  // until an operator or an appeal reinstates it
	Delisted   State = "delisted"   // until it publishes a valid claim
	Retired    State = "retired"    // no longer offered
)

// States lists the states in the order that the console shows them.
func States() []State {
	return []State{Listed, Watch, Gating, Waiting, Unverified, InReview, Withdrawn, Delisted, Retired}
}

// OnMarket reports whether buyers may be sent to a lane in this state.
func (s State) OnMarket() bool { return s == Listed || s == Watch }

// An Offer is what a seller puts up for sale.
type Offer struct {
	Owner    string `json:"owner" minLength:"1" maxLength:"200" doc:"The seller's account."`
	Device   string `json:"device" minLength:"1" maxLength:"200"`
	Provider string `json:"provider" minLength:"1" maxLength:"200"`
	Model    string `json:"model" minLength:"1" maxLength:"200"`
	Protocol string `json:"protocol,omitempty" enum:"openai,responses,anthropic,gemini" doc:"Inferred if it is left out."`

	Source   string `json:"source,omitempty" maxLength:"300" doc:"Where open weights come from: hf:org/model or hf:org/model@revision."`
	Digest   string `json:"weights_digest,omitempty" maxLength:"100" doc:"The digest that the seller advertises: sha256:…"`
	ClaimURL string `json:"claim_url,omitempty" maxLength:"2048" doc:"The base address at which the seller publishes a Tensorseed claim."`
}

// A Lane is one model on one device, from one provider. Its seller may see all of it.
type Lane struct {
	ID string `json:"id"`
	Offer
	Created time.Time `json:"created_at"`

	State  State     `json:"state" enum:"listed,watch,gating,waiting,unverified,review,withdrawn,delisted,retired"`
	Reason string    `json:"reason" doc:"Why the lane is in its state. It may quote the upstream, so escape it."`
	Since  time.Time `json:"since"`
	Review string    `json:"review,omitempty" doc:"What an operator is asked to look at."`
	// Gate and Cause name runs.
	Gate  string `json:"gate_run,omitempty" doc:"The latest gate, whose progress can be followed."`
	Cause string `json:"withdrawn_by_run,omitempty" doc:"The run that withdrew the lane, which can be appealed."`

	Standing
	Claim      *Claim     `json:"claim,omitempty"`
	Reputation Reputation `json:"reputation"`
}

// A Standing is what places a lane in the routing order.
type Standing struct {
	Basis      probes.Footing `json:"identity_basis" enum:"reference,peers,floor,none" doc:"What the model's identity rests on."`
	VerifiedAt time.Time      `json:"verified_at,omitzero" doc:"When a run last passed."`
	Tier       Tier           `json:"trust_tier" enum:"listed,claimed,signed,wallet_bound,spot_checked"`
	Demoted    bool           `json:"demoted" doc:"More owners agree on another weights digest."`
	Deviant    bool           `json:"deviant" doc:"Its reported usage is often above our count."`
}

// A Reputation counts a lane's settlements, and those whose prompt was reported too high.
type Reputation struct {
	Settled  int64 `json:"settled"`
	Deviated int64 `json:"deviated"`
}

// A lane is the whole record. The fields beside Lane would tell a seller when a sample is coming.
type lane struct {
	Lane
	Endpoint []byte `json:"endpoint,omitempty"`
	// Objection is what keeps the lane in review, and Approved lists those that an operator has cleared.
	Objection string   `json:"objection,omitempty"`
	Approved  []string `json:"approved,omitempty"`
	// Appealed is the last run whose appeal was recorded.
	Appealed string `json:"appealed,omitempty"`
	// Parked is the state that a retired lane had.
	Parked State `json:"parked,omitempty"`

	// Pending is the run in progress. Without one, the next begins at Due.
	Pending  string    `json:"pending,omitempty"`
	Due      time.Time `json:"due,omitzero"`
	ClaimDue time.Time `json:"claim_due,omitzero"`
	// Sampled is when the longest gap began: the start of the last finished sample, or the first listing.
	Sampled time.Time `json:"sampled,omitzero"`
	// Picked says that traffic has already brought the next sample forward.
	Picked bool      `json:"picked,omitempty"`
	Today  dayCounts `json:"today,omitzero"`

	// Earned is what the last pass rested on, and Passes how many have come in a row.
	Earned probes.Footing `json:"earned,omitempty"`
	Passes int            `json:"passes,omitempty"`
	Last   *Run           `json:"last,omitempty"`
	// Stale says that the lane is on the market with no recent pass, and has been sent to review for it.
	Stale bool `json:"stale,omitempty"`
	// Reference is the one that the lane's history was gathered against.
	Reference string      `json:"reference,omitempty"`
	Accused   *accusation `json:"accused,omitempty"`
	Recovered recovery    `json:"recovered,omitzero"`

	// Traits come from the last sample, and AmongPeers says that they lie within the peers' range.
	Traits     scoring.Traits `json:"traits,omitempty"`
	AmongPeers bool           `json:"among_peers,omitempty"`
	// Outlier asks for the next run to be forensic, and Examined is when the last such began.
	Outlier  bool      `json:"outlier,omitempty"`
	Examined time.Time `json:"examined,omitzero"`
}

// change runs work on a lane, under its lock, and saves it.
func (s *Service) change(ctx context.Context, id string, work func(*tx, *lane) error) error {
	return s.transact(ctx, func(t *tx) error { return t.change(id, work) })
}

func (t *tx) change(id string, work func(*tx, *lane) error) error {
	l, err := store.One[lane](t.ctx, t.sql, `SELECT data FROM lanes WHERE id = $1`+t.db.ForUpdate, id)
	if err != nil {
		return found(err, "lane")
	}
	before := l.Lane
	if err := work(t, l); errors.Is(err, errUnchanged) {
		return nil
	} else if err != nil {
		return err
	}
	l.Standing = t.cfg.standing(l, t.now)
	t.noteStaleness(l)
	var place sql.NullInt64
	var latest time.Time
	if l.State.OnMarket() {
		place, latest = sql.NullInt64{Int64: l.place(), Valid: true}, l.Sampled.Add(t.cfg.LongestGap)
	}
	t.exec(`UPDATE lanes SET state = $2, place = $3, in_review = $4, due_at = $5, latest_at = $6, claim_due_at = $7, data = $8 WHERE id = $1`,
		l.ID, string(l.State), place, l.Review != "", store.Time(l.Due), store.Time(latest), store.Time(l.ClaimDue), store.JSON{Of: l})
	if l.State != before.State {
		t.emit(Event{Type: "lane." + string(l.State), Reason: l.Reason}, l)
	}
	if l.State.OnMarket() != before.State.OnMarket() {
		t.surveySoon(l.Model)
	}
	return nil
}

// errUnchanged ends a change that found nothing to do.
var errUnchanged = errors.New("unchanged")

// enter moves a lane to a state. Leaving the market, or the gate, ends its run, but no inquiry.
func (t *tx) enter(l *lane, state State, reason string) {
	if l.State != state {
		l.Since = t.now
	}
	if !state.OnMarket() {
		l.Pending, l.Due = "", time.Time{}
	}
	l.State, l.Reason = state, reason
}

// place returns the lane's place in the routing order: lower goes first. Watch has no part in it.
func (s *Standing) place() int64 {
	basis := slices.Index([]probes.Footing{probes.OnReference, probes.OnPeers, probes.OnFloor, probes.OnNothing}, s.Basis)
	place := int64(100*basis + len(tiers()) - slices.Index(tiers(), s.Tier))
	if s.Deviant {
		place += 10
	}
	if s.Demoted {
		place += 1000
	}
	return place
}

// isStale reports whether a lane's last pass no longer counts: two samples have then failed to renew it.
func (p *Policy) isStale(l *lane, now time.Time) bool { return now.Sub(l.VerifiedAt) > 2*p.LongestGap }

// noteStaleness brings an operator, once, to a lane that no sample has passed for long.
func (t *tx) noteStaleness(l *lane) {
	review := t.say("No sample has passed for two longest gaps, so the lane's identity rests on nothing.")
	stale := l.State.OnMarket() && t.cfg.isStale(l, t.now)
	switch {
	case stale && !l.Stale && l.Review == "":
		l.Review = review
	case !stale && l.Review == review:
		l.Review = ""
	}
	l.Stale = stale
}

// standing lets what a lane has earned decay with the age of its evidence.
func (p *Policy) standing(l *lane, now time.Time) Standing {
	s := l.Standing
	switch s.Basis = l.Earned; {
	case p.isStale(l, now):
		s.Basis = probes.OnNothing
	case l.AmongPeers && s.Basis != probes.OnReference:
		s.Basis = probes.OnPeers
	}
	s.Tier = p.tier(l.Claim, s.Basis, now)
	return s
}

// Lane returns a lane, if the caller may see it.
func (s *Service) Lane(ctx context.Context, by *Token, id string) (*Lane, error) {
	var f store.Filter
	f.And("id = %s", id)
	lanes, err := s.lanes(ctx, by, f, "")
	if err == nil && len(lanes) == 0 {
		err = sql.ErrNoRows
	}
	if err != nil {
		return nil, found(err, "lane")
	}
	return lanes[0], nil
}

// A LaneQuery selects lanes. An empty field selects all.
type LaneQuery struct {
	State  State  `query:"state" enum:"listed,watch,gating,waiting,unverified,review,withdrawn,delisted,retired"`
	Owner  string `query:"owner"`
	Model  string `query:"model"`
	Search string `query:"q" maxLength:"200" doc:"Words that the id, owner, device, provider and model must hold between them."`
	Review bool   `query:"review" doc:"Only the lanes that wait for an operator."`
	Paging
}

// Lanes lists the lanes that the caller may see.
func (s *Service) Lanes(ctx context.Context, by *Token, q LaneQuery) (Page[Lane], error) {
	var f store.Filter
	// An owner has few lanes, which SQLite does not know. Hiding the other columns from their indexes makes it use the owner's.
	hide := ""
	if q.Owner != "" || by.Owner != "" {
		hide = " || ''"
	}
	if slices.Contains(States(), q.State) {
		f.And("state" + hide + " = '" + string(q.State) + "'") // PostgreSQL plans for a rare state only if it sees which
	} else {
		f.If("state = %s", string(q.State))
	}
	f.If("model"+hide+" = %s", q.Model)
	f.If("owner = %s", q.Owner)
	f.If("id > %s", q.After)
	for word := range strings.FieldsSeq(strings.ToLower(q.Search)) {
		f.And(`words LIKE %s ESCAPE '!'`, "%"+strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(word)+"%")
	}
	if q.Review {
		f.And("in_review")
	}
	lanes, err := s.lanes(ctx, by, f, q.clause("id"))
	return cut(q.Paging, lanes, func(l *Lane) string { return l.ID }), err
}

const withReputation = `SELECT data, coalesce(settled, 0), coalesce(deviated, 0) FROM lanes LEFT JOIN reputations ON lane = id`

func (s *Service) lanes(ctx context.Context, by *Token, f store.Filter, order string) ([]*Lane, error) {
	f.If("owner = %s", by.Owner)
	return store.Rows(ctx, s.db, func(l *Lane) []any { return []any{store.JSON{Of: l}, &l.Reputation.Settled, &l.Reputation.Deviated} },
		withReputation+f.Where()+order, f.Args...)
}

// Counts returns how many lanes are in each state, and how many wait for an operator.
func (s *Service) Counts(ctx context.Context) (states map[State]int, review int, err error) {
	type count struct {
		state State
		n     int
	}
	rows, err := store.Rows(ctx, s.db, func(c *count) []any { return []any{&c.state, &c.n} }, `SELECT state, count(*) FROM lanes GROUP BY state`)
	if err != nil {
		return nil, 0, err
	}
	states = map[State]int{}
	for _, c := range rows {
		states[c.state] = c.n
	}
	err = s.db.QueryRowContext(ctx, `SELECT count(*) FROM lanes WHERE in_review`).Scan(&review)
	return states, review, err
}
