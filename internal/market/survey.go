package market

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/riverqueue/river"

	"github.com/llmverify/llm-verify/evidence/weights"
	"github.com/llmverify/llm-verify/internal/market/store"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/scoring"
)

// A lane is deviant when more than one in deviantShare of its settlements deviate, and at least fewestDeviations.
// Both are judgement calls: an estimate's interval is meant to miss one honest prompt in twenty.
const deviantShare, fewestDeviations = 10, 5

// examineEvery is how many longest gaps pass between one lane's forensic runs. A fast line stays an outlier for good.
const examineEvery = 4

// surveySoon has a model surveyed within seconds, once however many lanes ask.
// A survey reads every lane, so a model with many waits a millisecond for each.
func (t *tx) surveySoon(model string) {
	m, err := readModel(t.ctx, t.sql, model, "")
	if !t.ok(err) {
		return
	}
	step := min(t.cfg.surveyEvery(), time.Duration(1+m.Lanes/5000)*5*time.Second)
	at := t.now.Truncate(step).Add(step)
	t.enqueue(surveyJob{model, at}, &river.InsertOpts{
		Queue: surveyQueue, ScheduledAt: time.Now().Add(t.cfg.Clock.Real(at.Sub(t.now))), UniqueOpts: river.UniqueOpts{ByArgs: true},
	})
}

// A peer is what a survey reads of a lane. It is smaller than the record, since a model may have very many.
type peer struct {
	ID, Owner, Source string
	Digest            weights.Digest `json:"weights_digest"`
	Standing
	Claim          *Claim
	Earned         probes.Footing
	Traits         scoring.Traits
	AmongPeers     bool `json:"among_peers"`
	Outlier, Stale bool
	Examined       time.Time
	reputation     Reputation
}

func (s *Service) peers(ctx context.Context, model, limit string) ([]*peer, scoring.Profile, error) {
	peers, err := store.Rows(ctx, s.db, func(p *peer) []any { return []any{store.JSON{Of: p}, &p.reputation.Settled, &p.reputation.Deviated} },
		withReputation+` WHERE model = $1 AND place IS NOT NULL`+limit, model)
	traits := make([]scoring.Traits, len(peers))
	for i, p := range peers {
		traits[i] = p.Traits
	}
	return peers, scoring.NewProfile(traits), err
}

// survey sets each of a model's lanes beside the others, lets stale evidence decay, and renews the model's reference.
func (s *Service) survey(ctx context.Context, name string) error {
	peers, profile, err := s.peers(ctx, name, "")
	if err != nil {
		return err
	}
	var require bool
	if err := s.changeModel(ctx, name, func(t *tx, m *model) error {
		m.Lanes, m.Profile, require = len(peers), profile, m.RequireReference
		return t.renew(m)
	}); err != nil {
		return err
	}
	offers := make([]weights.Offer, len(peers))
	for i, p := range peers {
		offers[i] = weights.Offer{Owner: p.Owner, Model: weights.Model{ID: name, Source: p.Source, Digest: p.Digest}}
	}
	standings, now := weights.Consensus(offers), s.Now()
	sights := map[string]sight{}
	var changed []string
	for i, p := range peers {
		v := sight{
			positions: profile.Without(p.Traits).Place(p.Traits), demoted: standings[i].Demoted, require: require,
			deviant: p.reputation.Deviated >= fewestDeviations && p.reputation.Deviated*deviantShare > p.reputation.Settled,
		}
		// Most lanes are as they were, and are not written.
		l := lane{Lane: Lane{State: Listed, Standing: p.Standing, Claim: p.Claim}, Earned: p.Earned, Outlier: p.Outlier, Examined: p.Examined}
		if v.apply(&s.cfg.Policy, &l, now) || l.AmongPeers != p.AmongPeers || s.cfg.isStale(&l, now) != p.Stale || s.cfg.standing(&l, now) != p.Standing {
			sights[p.ID], changed = v, append(changed, p.ID)
		}
	}
	waiting, err := store.Strings(ctx, s.db, `SELECT id FROM lanes WHERE state IN ('waiting', 'review') AND model = $1`, name)
	return errors.Join(err,
		s.changeEach(ctx, changed, func(t *tx, l *lane) error { return t.see(l, sights[l.ID]) }),
		s.changeEach(ctx, waiting, (*tx).readmit))
}

// A sight is what a survey saw of one lane.
type sight struct {
	positions                 []scoring.Position
	demoted, deviant, require bool
}

// apply records a sight, and reports whether something must be done about it.
func (v sight) apply(p *Policy, l *lane, now time.Time) bool {
	far := slices.ContainsFunc(v.positions, scoring.Position.Far)
	// Speed and length alone say nothing of which model answers.
	graded := slices.ContainsFunc(v.positions, func(p scoring.Position) bool { return p.Trait.IsAccuracy() })
	l.AmongPeers, l.Demoted, l.Deviant = graded && !far, v.demoted, v.deviant
	return v.unproven(l) || v.outlier(p, l, now)
}

func (v sight) unproven(l *lane) bool { return v.require && l.Earned != probes.OnReference }

func (v sight) outlier(p *Policy, l *lane, now time.Time) bool {
	return !l.Outlier && now.Sub(l.Examined) > examineEvery*p.LongestGap && slices.ContainsFunc(v.positions, scoring.Position.Far)
}

func (t *tx) see(l *lane, v sight) error {
	if !l.State.OnMarket() {
		return errUnchanged
	}
	v.apply(&t.cfg.Policy, l, t.now)
	if v.unproven(l) && l.Accused == nil {
		return t.admit(l)
	}
	if v.outlier(&t.cfg.Policy, l, t.now) {
		var far []string
		for _, p := range v.positions {
			if p.Far() {
				far = append(far, t.say("%s is %.2f, against the peers' %.2f", p.Trait.Label(t.phrases), p.Value, p.Peers.Mean))
			}
		}
		l.Outlier = true
		t.hurry(l, t.cfg.watchGap())
		t.emit(Event{Type: "lane.outlier", Reason: t.say("The next run is forensic: %s.", strings.Join(far, t.say("; ")))}, l)
	}
	return nil
}

// readmit lets a lane go on if the reference or the model's settings that it waited for have come.
func (t *tx) readmit(l *lane) error {
	if l.State != Waiting && l.State != InReview || l.ClaimURL != "" && !l.Claim.holds() {
		return errUnchanged
	}
	return t.admit(l)
}

// A Peer is one lane on the market, set among the others.
type Peer struct {
	Lane      string             `json:"lane"`
	Owner     string             `json:"owner"`
	Traits    scoring.Traits     `json:"traits"`
	Positions []scoring.Position `json:"positions" doc:"Empty until the model has eight lanes."`
}

// Peers returns a model's lanes on the market, and their live profile. Of more
// than most it takes the first by id, which is a hash and so draws evenly.
func (s *Service) Peers(ctx context.Context, model string, most int) ([]Peer, scoring.Profile, error) {
	peers, profile, err := s.peers(ctx, model, fmt.Sprint(" ORDER BY id LIMIT ", most))
	all := make([]Peer, len(peers))
	for i, p := range peers {
		all[i] = Peer{p.ID, p.Owner, p.Traits, profile.Without(p.Traits).Place(p.Traits)}
	}
	return all, profile, err
}

// tidy surveys every model, and deletes what has passed its retention.
func (s *Service) tidy(ctx context.Context) error {
	models, err := store.Strings(ctx, s.db, `SELECT name FROM models`)
	if err != nil {
		return err
	}
	cutoff := store.Time(s.Now().Add(-s.cfg.Retention))
	// Small transactions keep SQLite's one writer free.
	for more := true; more && err == nil; {
		err = s.transact(ctx, func(t *tx) error {
			more = t.exec(`DELETE FROM transcripts WHERE run IN (SELECT run FROM transcripts WHERE finished_at < $1 LIMIT 200)`, cutoff)
			return nil
		})
	}
	return errors.Join(err, s.transact(ctx, func(t *tx) error {
		for _, name := range models {
			t.surveySoon(name)
		}
		t.exec(`DELETE FROM refs WHERE retired AND created_at < $1 AND NOT EXISTS
			(SELECT 1 FROM runs WHERE reference = refs.id AND (finished_at IS NULL OR EXISTS (SELECT 1 FROM transcripts WHERE run = runs.id)))`, cutoff)
		t.exec(`DELETE FROM cursors WHERE reference NOT IN (SELECT id FROM refs)`)
		return nil
	}))
}
