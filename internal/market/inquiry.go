package market

import (
	"context"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"github.com/llmverify/llm-verify/internal/market/store"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/scoring"
)

// An accusation is a failed sample that has not yet withdrawn its lane. Samples
// are days apart, so the first lane to meet a change upstream looks alone. An
// inquiry therefore asks the model's trusted endpoint, or else other owners' lanes.
type accusation struct {
	Control   string   `json:"control,omitempty"`
	Witnesses []string `json:"witnesses,omitempty"`
	// Called is when the witnesses were chosen.
	Called time.Time `json:"called,omitzero"`
}

// A recovery is the sample at which a lane stopped showing some faults. They ended at an unknown time before it.
type recovery struct {
	From []probes.Fault `json:"from"`
	At   time.Time      `json:"at"`
}

// Upstream is blamed when more than two in three witnesses show the same fault, and at least two do.
const fewestWitnesses, mostWitnesses = 2, 5

func (t *tx) accuse(l *lane, r *run) {
	l.Accused, l.Passes = &accusation{}, 0
	t.enter(l, Watch, r.Reason)
	t.enqueue(inquiryJob{l.ID, r.ID}, nil)
}

// convict withdraws a lane for its last sample.
func (t *tx) convict(l *lane) {
	t.withdraw(l, l.Last.Reason)
	l.Cause, l.Review = l.Last.ID, t.say("A sample failed, and the lane was withdrawn.")
	t.exec(`UPDATE transcripts SET finished_at = NULL WHERE run = $1`, l.Cause) // kept past the retention, for an appeal
}

// withdraw keeps a lane off the market. A retired one finds that out if it returns.
func (t *tx) withdraw(l *lane, reason string) {
	if l.Accused = nil; l.State == Retired {
		l.Parked = Withdrawn
	} else {
		t.enter(l, Withdrawn, reason)
	}
}

// An answer is where an inquiry stands.
type answer int

const (
	pending answer = iota
	unanswered
	steady
	dropped
)

func (s *Service) inquire(ctx context.Context, id, runID string) error {
	var result answer
	var call []string
	err := s.change(ctx, id, func(t *tx, l *lane) (err error) {
		if result, call = unanswered, nil; l.Accused == nil || l.Last.ID != runID {
			return errUnchanged
		}
		m, err := readModel(ctx, t.sql, l.Model, "")
		if err != nil {
			return err
		}
		if l.Last.Started.Before(m.Reset) {
			t.acquit(l)
			return nil
		}
		if m.Trusted != nil && slices.Equal(l.Last.Suspected, []probes.Fault{probes.Substitution}) {
			result, err = t.askControl(l)
		}
		if result == unanswered && err == nil {
			result, call, err = t.askWitnesses(l)
		}
		switch {
		case err != nil || result == pending:
			return err
		case result != dropped:
			t.convict(l)
			return nil
		}
		t.acquit(l)
		return t.changeModel(l.Model, func(t *tx, m *model) error { return t.blameUpstream(m, l.Last) })
	})
	if err != nil || result != pending {
		return err
	}
	if err := s.changeEach(ctx, call, func(t *tx, l *lane) error {
		if soon := t.cfg.Spread / 4; l.Due.After(t.now.Add(soon)) {
			t.hurry(l, soon)
			return nil
		}
		return errUnchanged
	}); err != nil {
		return err
	}
	return river.JobSnooze(max(s.cfg.Clock.Real(s.cfg.Spread/20), shortPause))
}

func (t *tx) acquit(l *lane) {
	l.Accused = nil
	if t.forget(l); !l.State.OnMarket() {
		t.surveySoon(l.Model) // which lets a waiting lane go on
		return
	}
	t.enter(l, Watch, t.say("The last sample failed, but the cause is upstream and not this lane."))
	t.schedule(l, t.now)
}

// askControl puts the accusing run's reference to the trusted endpoint.
func (t *tx) askControl(l *lane) (answer, error) {
	if l.Accused.Control == "" {
		accusing, err := readRun(t.ctx, t.sql, l.Last.ID)
		if err != nil {
			return pending, err
		}
		control := t.newRun(Control, l.Model, nil)
		if accusing.Items > 0 {
			control.window = window{Reference: accusing.Reference, Items: forensicItems}
		}
		l.Accused.Control = control.ID
		t.begin(control)
	}
	switch control, err := readRun(t.ctx, t.sql, l.Accused.Control); {
	case err != nil || control.Finished.IsZero():
		return pending, err
	case len(control.Suspected) > 0:
		return dropped, nil
	case control.Outcome == scoring.Inconclusive:
		return unanswered, nil
	}
	return steady, nil
}

// askWitnesses reads the latest samples of other owners' lanes, and returns those that must still be sampled.
func (t *tx) askWitnesses(l *lane) (_ answer, call []string, err error) {
	a := l.Accused
	if a.Called.IsZero() {
		a.Called = t.now
		a.Witnesses, err = store.Strings(t.ctx, t.sql, `SELECT min(id) FROM lanes WHERE model = $1 AND place IS NOT NULL AND owner <> $2
			GROUP BY owner ORDER BY random() LIMIT $3`, l.Model, l.Owner, mostWitnesses)
		slices.Sort(a.Witnesses) // so that a simulation repeats
	}
	if err != nil || len(a.Witnesses) < fewestWitnesses {
		return unanswered, nil, err
	}
	accused := func(f probes.Fault) bool { return slices.Contains(l.Last.Suspected, f) }
	var same, different int
	for _, id := range a.Witnesses {
		w, err := store.One[lane](t.ctx, t.sql, `SELECT data FROM lanes WHERE id = $1`, id)
		if err != nil {
			return pending, nil, err
		}
		switch last := w.Last; {
		case last != nil && l.Last.Started.Sub(last.Finished) < t.cfg.watchGap() && slices.ContainsFunc(last.Suspected, accused),
			w.Recovered.At.After(l.Last.Started) && slices.ContainsFunc(w.Recovered.From, accused):
			same++
		case last == nil || last.Started.Before(l.Last.Finished):
			if w.State.OnMarket() {
				call = append(call, id)
			}
		case last.Outcome != scoring.Inconclusive:
			different++
		}
	}
	blames := func(same int) bool { return same >= fewestWitnesses && same > 2*different }
	switch {
	case len(call) > 0 && blames(same+len(call)) && t.now.Sub(a.Called) < 3*t.cfg.Spread+5*t.cfg.RequestTimeout:
		return pending, call, nil
	case blames(same):
		return dropped, nil, nil
	}
	return steady, nil, nil
}

// blameUpstream voids the evidence so far against the model's lanes. If the model has a trusted endpoint, it is enrolled afresh.
func (t *tx) blameUpstream(m *model, cause *Run) error {
	m.Reset, m.Upstream = t.now, t.now
	t.emit(Event{
		Type: "model.upstream_drop", Model: m.Name, Run: cause.ID,
		Reason: t.say("The fault is not one lane's, so none was withdrawn. The first finding was: %s", cause.Reason),
	}, nil)
	if m.Trusted != nil && slices.Contains(cause.Suspected, probes.Substitution) {
		t.retireReferences(m)
	}
	return t.renew(m)
}
