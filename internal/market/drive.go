package market

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/riverqueue/river"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/internal/market/store"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/probes/suite"
)

const (
	// burst is how many requests of an announced run go at once.
	burst = 4
	// saveEvery bounds what a crash loses, and how far a gate's progress lags.
	saveEvery = 250 * time.Millisecond
	// A pause under shortPause is cheaper to sleep through than to queue for.
	shortPause = 500 * time.Millisecond
	// forensicSpreads is how many times longer than a sample a forensic run takes.
	forensicSpreads = 6
)

var errOvertaken = errors.New("another worker has the run")

// An unrunnable is why a run cannot go on, through no fault of its lane.
type unrunnable struct{ error }

// drive sends a run's requests until it is over or must wait. It returns River's snooze in the second case.
func (s *Service) drive(ctx context.Context, id string) error {
	ctx = context.WithValue(ctx, inRun{}, true)
	r, err := readRun(ctx, s.db, id)
	if err != nil || !r.Finished.IsZero() {
		return err
	}
	if wait := r.Resume.Sub(s.Now()); wait > 0 {
		return river.JobSnooze(s.cfg.Clock.Real(wait))
	}
	audit, err := s.resume(ctx, r)
	if err == nil {
		err = s.send(ctx, r, audit)
	}
	if cause, ok := errors.AsType[unrunnable](err); ok {
		err = s.abandon(ctx, r, cause)
	}
	if errors.Is(err, errOvertaken) {
		// The job stays, in case the other worker is the one that has lost it.
		return river.JobSnooze(s.cfg.RequestTimeout)
	}
	return err
}

func (s *Service) send(ctx context.Context, r *run, audit *llmverify.Run) error {
	began, nextSave, usual := time.Now(), time.Now().Add(saveEvery), audit.Estimate().Usual.Requests
	// What was paid for is saved even if the job is being stopped.
	lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.jobTimeout()+stopGrace)
	defer cancel()
	for wanted := audit.Next(); len(wanted) > 0; {
		var steps []probes.Step
		steps, wanted = s.pick(wanted, r.Kind)
		if err := audit.Send(ctx, steps); err != nil && ctx.Err() == nil {
			return unrunnable{err}
		}
		s.metrics.requests.WithLabelValues(string(r.Kind)).Add(float64(len(steps)))
		if len(wanted) == 0 || audit.Stopped() != "" {
			wanted = audit.Next()
		}
		if r.Done += len(steps); len(wanted) == 0 {
			break
		}
		r.Total = max(usual, r.Done+len(wanted))
		pause := s.pause(r)
		r.Resume = s.Now().Add(pause)
		pause = s.cfg.Clock.Real(pause)
		yield := pause >= shortPause || time.Since(began) > jobSlice || ctx.Err() != nil || s.isStopping()
		if now := time.Now(); yield || now.After(nextSave) {
			state, err := audit.State()
			if err != nil {
				return unrunnable{err}
			}
			state = store.Pack(state)
			// An enrolment's state grows to megabytes, so packing it is held to a twentieth of the time.
			interval := max(saveEvery, 20*time.Since(now))
			if err := s.transact(lasting, func(t *tx) error { return t.save(r, state) }); err != nil {
				return err
			}
			nextSave = time.Now().Add(interval)
		}
		if yield {
			return river.JobSnooze(pause)
		}
		time.Sleep(pause)
	}
	return s.conclude(lasting, r, audit)
}

// pick splits off the steps to send now: a burst in order or, for a sample, any one whose turn has come.
func (s *Service) pick(wanted []probes.Step, kind Kind) (now, later []probes.Step) {
	if !kind.unannounced() {
		n := min(burst, len(wanted))
		return wanted[:n], wanted[n:]
	}
	for {
		i := s.chance.IntN(len(wanted))
		if step := wanted[i]; !slices.ContainsFunc(wanted, func(other probes.Step) bool { return other.ID == step.After }) {
			return []probes.Step{step}, slices.Delete(wanted, i, i+1)
		}
	}
}

// pause draws the wait before a run's next request, so that those still to come
// fall independently over the time that is left, as buyers' requests do.
func (s *Service) pause(r *run) time.Duration {
	if !r.Kind.unannounced() {
		return 0
	}
	spread := s.cfg.Spread
	if r.Kind == Forensic {
		spread *= forensicSpreads
	}
	steps := float64(r.Total - r.Done)
	// Confirming requests, and those of a delayed run, come faster but never in a burst.
	left := max(float64(r.Started.Add(spread).Sub(s.Now())), steps*float64(s.cfg.Spread)/(4*sampleRequests))
	return time.Duration(left * (1 - math.Pow(s.chance.Float64(), 1/steps)))
}

// resume builds a run's audit, as far as it had come.
func (s *Service) resume(ctx context.Context, r *run) (*llmverify.Run, error) {
	cfg := llmverify.Config{
		Claimed: r.Model, Depth: probes.Fast, Items: r.Items, Alpha: s.cfg.AlphaPerYear, Reveal: true,
		// The other probes would test the operator's own gateway.
		Selection: suite.Selection{ModelOnly: true, Plus: []string{string(probes.Billing)}},
		Prices:    s.cfg.Prices, Timeout: s.cfg.RequestTimeout, Concurrency: burst, Lang: s.cfg.Lang,
	}
	if s.cfg.Seed != nil && r.Turn == 0 {
		cfg.Seed = new(s.chance.Uint64())
	}
	var err error
	if cfg.Reference, err = s.items(ctx, r.window); err != nil {
		return nil, err
	}
	start := llmverify.Start
	if r.Lane != "" {
		err = s.aimAtLane(ctx, r, &cfg)
	} else {
		start, err = s.aimAtTrusted(ctx, r, &cfg)
	}
	if err != nil {
		return nil, err
	}
	audit, err := start(cfg)
	if err != nil {
		return nil, unrunnable{err}
	}
	if r.Turn > 0 {
		state, err := store.Unpacked(ctx, s.db, `SELECT body FROM transcripts WHERE run = $1`, r.ID)
		if err != nil {
			return nil, err
		}
		if err := audit.Restore(state); err != nil {
			return nil, unrunnable{err}
		}
	}
	return audit, nil
}

var errCancelled = errors.New("it was cancelled")

func (s *Service) aimAtLane(ctx context.Context, r *run, cfg *llmverify.Config) error {
	l, err := store.One[lane](ctx, s.db, `SELECT data FROM lanes WHERE id = $1`, r.Lane)
	if err != nil {
		return err
	}
	if l.Pending != r.ID {
		return unrunnable{errCancelled}
	}
	if cfg.Lane, cfg.Transport, err = s.route(l, r); err != nil {
		return unrunnable{err}
	}
	switch {
	case r.Kind == Gate:
		if cfg.Selection.Turbo = r.Items > 0; r.Items == gateItems {
			cfg.Items = 0
		}
		return nil
	case r.Kind == Forensic:
		cfg.Depth = probes.Forensic
	case r.Items > 0:
		cfg.Selection.Turbo = true
	default:
		cfg.Depth = probes.Balanced // with no reference, the harder bands are what sets a lane among its peers
	}
	cfg.Alpha = s.cfg.sampleAlpha()
	cfg.History, err = readHistory(ctx, s.db, l.ID)
	return err
}

func (s *Service) aimAtTrusted(ctx context.Context, r *run, cfg *llmverify.Config) (start func(llmverify.Config) (*llmverify.Run, error), err error) {
	m, err := readModel(ctx, s.db, r.Model, "")
	if err != nil {
		return nil, err
	}
	if m.Trusted == nil || r.Kind == Enrolment && m.Enrolling != r.ID {
		return nil, unrunnable{errCancelled}
	}
	var trusted Endpoint
	if err := s.vault.open(m.Name, m.Trusted, &trusted); err != nil {
		return nil, unrunnable{err}
	}
	cfg.Lane, cfg.Transport = trusted.lane(m.Name), s.guarded
	if r.Kind == Control {
		cfg.Selection, cfg.Alpha = suite.Selection{Only: []string{reference.ID, "capability"}}, llmverify.DefaultAlpha
		return llmverify.Start, nil
	}
	return func(cfg llmverify.Config) (*llmverify.Run, error) {
		return llmverify.StartEnrolment(cfg, llmverify.Enrolment{Requests: m.EnrolRequests, Kinds: m.Kinds})
	}, nil
}
