package market

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/internal/market/store"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/report"
	"github.com/llmverify/llm-verify/scoring"
)

// passesToClear is how many passes in a row end a watch.
const passesToClear = 2

// conclude judges a run, and stores its verdict together with all that follows from it.
func (s *Service) conclude(ctx context.Context, r *run, audit *llmverify.Run) error {
	if r.Kind == Enrolment {
		return s.concludeEnrolment(ctx, r, audit)
	}
	rep := audit.Report()
	r.summarise(rep, s.phrases)
	body, err := json.Marshal(rep)
	if err != nil {
		return unrunnable{err}
	}
	body = store.Pack(body)
	if r.Lane == "" {
		return s.transact(ctx, func(t *tx) error { return t.finish(r, nil, body) })
	}
	signed, err := s.signedBy(ctx, r.Lane, rep.Transcript)
	if err != nil {
		return err
	}
	return s.change(ctx, r.Lane, func(t *tx, l *lane) error {
		if err := t.finish(r, l, body); err != nil || l.Pending != r.ID {
			return err
		}
		m, err := readModel(ctx, t.sql, l.Model, "")
		if err != nil {
			return err
		}
		l.Pending = ""
		if r.Outcome != scoring.Inconclusive {
			l.Claim.noteSigning(signed, t.now)
			if r.Kind != Forensic || len(l.Traits) == 0 { // a forensic run asks for longer replies
				l.Traits = scoring.TraitsOf(rep.Results)
			}
		}
		if r.Outcome == scoring.Pass {
			l.Earned, l.VerifiedAt = r.Basis, t.now
		}
		evidence := reference.Recorded(rep.Transcript)
		if r.Kind != Gate {
			return t.afterSample(l, m, r, evidence)
		}
		// A gate is announced and adds no evidence, but an excuse that it finds holds for the first sample.
		if t.afterGate(l, m, r); l.State.OnMarket() && evidence != nil && (evidence.Sampled || evidence.Better) {
			t.exec(`INSERT INTO histories (lane, data) VALUES ($1, $2) ON CONFLICT DO NOTHING`, l.ID, store.JSON{Of: reference.History{}.With(evidence)})
		}
		return nil
	})
}

func (r *run) summarise(rep *report.Report, p probes.Phrases) {
	v := &rep.Verdict
	r.Outcome, r.Reason, r.Basis, r.Done = v.Outcome, v.Reason, v.Footing, len(rep.Transcript.Exchanges)
	for _, f := range rep.Results {
		fault := f.Fault
		if f.ID == reference.ID && f.Watch && r.Kind == Control {
			fault = probes.Substitution // any change in the trusted endpoint spoils its reference
		}
		if fault.Grave() && (f.Watch || f.Status == probes.Fail) && !slices.Contains(r.Suspected, fault) {
			r.Suspected = append(r.Suspected, fault)
		}
	}
	if s := rep.Reference; s != nil {
		r.Evidence = &Evidence{s.Trail[len(s.Trail)-1].E, s.WatchAt, s.FailAt}
		if r.Evidence.E >= s.WatchAt && len(reference.Recorded(rep.Transcript).History) > 0 {
			r.Reason = p.Say("%s The evidence includes that of earlier samples.", r.Reason)
		}
	}
	refused := slices.IndexFunc(rep.Transcript.Exchanges, func(x *probes.Exchange) bool { return x.Ordinary && !x.Completed() })
	if v.Outcome == scoring.Inconclusive && refused >= 0 {
		r.Refusal = new(probes.NewCase(rep.Plan, rep.Transcript, p)).Trouble(rep.Transcript.Exchanges[refused])
	}
}

// finish gives a run its one verdict.
func (t *tx) finish(r *run, l *lane, body []byte) error {
	r.Finished, r.Total = t.now, r.Done
	if err := t.save(r, body); err != nil {
		return err
	}
	t.emit(Event{Type: "run.finished", Model: r.Model, Run: r.ID, Outcome: r.Outcome, Reason: r.Reason}, l)
	t.committed = append(t.committed, t.metrics.runs.WithLabelValues(string(r.Kind), string(r.Outcome)).Inc)
	return nil
}

// abandon ends a run that cannot go on. It says nothing of the lane, so a listed one is only sampled again.
func (s *Service) abandon(ctx context.Context, r *run, cause unrunnable) error {
	r.Outcome, r.Reason = scoring.Inconclusive, s.say("The run was cancelled.")
	if !errors.Is(cause.error, errCancelled) {
		r.Reason = s.say("The run could not be made: %v.", cause)
		s.cfg.Log.Warn("a run could not be made", "run", r.ID, "kind", r.Kind, "model", r.Model, "error", cause)
	}
	if r.Lane == "" {
		return s.changeModel(ctx, r.Model, func(t *tx, m *model) error {
			if m.Enrolling == r.ID {
				m.Enrolling, m.Trouble, m.FailedAt = "", r.Reason, t.now
				t.surveySoon(m.Name)
			}
			return t.finish(r, nil, nil)
		})
	}
	return s.change(ctx, r.Lane, func(t *tx, l *lane) error {
		switch {
		case l.Pending != r.ID:
		case r.Kind == Gate:
			t.enter(l, Unverified, r.Reason)
		default:
			l.Pending, l.Due = "", t.between(t.now, t.now.Add(t.cfg.watchGap()))
		}
		return t.finish(r, l, nil)
	})
}

// afterGate opens the market to a lane that passed, or that has only a defect.
func (t *tx) afterGate(l *lane, m *model, r *run) {
	switch {
	case r.Outcome == scoring.Inconclusive || len(r.Suspected) > 0 || r.Outcome == scoring.Fail:
		t.enter(l, Unverified, r.Reason)
	case m.RequireReference && r.Basis != probes.OnReference:
		t.enter(l, Unverified, t.say("This model is listed only on a match with its reference. %s", r.Reason))
	case r.Outcome == scoring.Watch:
		l.Earned, l.VerifiedAt = r.Basis, t.now
		t.list(l, Watch, r.Reason)
	case l.Last != nil && l.Last.Outcome != scoring.Pass: // an announced exam does not end a watch
		t.list(l, Watch, l.Last.Reason)
	default:
		t.list(l, Listed, r.Reason)
	}
}

// list puts a lane on the market. One that was there lately keeps its deadline,
// or taking the gate again and again would put off every sample.
func (t *tx) list(l *lane, state State, reason string) {
	if earliest := t.now.Add(2*t.cfg.Spread - t.cfg.usualGap()); l.Sampled.IsZero() {
		l.Sampled = t.now
	} else if l.Sampled.Before(earliest) {
		l.Sampled = earliest
	}
	t.enter(l, state, reason)
	t.schedule(l, t.now)
}

func (t *tx) afterSample(l *lane, m *model, r *run, evidence *reference.Evidence) error {
	// Evidence from before the model changed upstream, or its reference was replaced, is not held against a lane.
	current := !r.Started.Before(m.Reset)
	if evidence != nil && current {
		history, err := readHistory(t.ctx, t.sql, l.ID)
		if err != nil {
			return err
		}
		l.Reference = r.Reference
		t.exec(`INSERT INTO histories (lane, data) VALUES ($1, $2) ON CONFLICT (lane) DO UPDATE SET data = excluded.data`, l.ID, store.JSON{Of: history.With(evidence)})
	}
	if l.Last != nil && len(l.Last.Suspected) > 0 && len(r.Suspected) == 0 {
		l.Recovered = recovery{l.Last.Suspected, t.now}
	}
	switch l.Last, l.Sampled, l.Passes = &r.Run, r.Started, l.Passes+1; {
	case r.Outcome == scoring.Fail && current:
		t.accuse(l, r)
		return nil
	case r.Outcome != scoring.Pass:
		l.Passes = 0
		t.enter(l, Watch, r.Reason)
	case l.State == Listed || l.Passes >= passesToClear:
		t.enter(l, Listed, r.Reason)
	}
	if r.Kind == Forensic && r.Outcome != scoring.Pass {
		l.Review = t.say("The lane is far from its peers, and its forensic run did not pass. %s", r.Reason)
	}
	t.schedule(l, t.now)
	return nil
}

func readHistory(ctx context.Context, q store.Querier, lane string) (h reference.History, err error) {
	err = q.QueryRowContext(ctx, `SELECT data FROM histories WHERE lane = $1`, lane).Scan(store.JSON{Of: &h})
	return h, optional(err)
}

// forget drops the evidence that a lane's samples have gathered.
func (t *tx) forget(l *lane) {
	l.Reference = ""
	t.exec(`DELETE FROM histories WHERE lane = $1`, l.ID)
}
