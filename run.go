package llmverify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/llmverify/llm-verify/internal/runner"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/claims"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/scoring"
	"github.com/llmverify/llm-verify/templates"
)

// A Run is an audit in progress: [Run.Next] gives the steps that it wants, and
// [Run.Send] sends any of them, in any order and at any time. It is not safe for
// concurrent use.
type Run struct {
	plan       *probes.Plan
	probes     []probes.Probe
	unselected []string
	transcript *probes.Transcript
	// resting marks the probes that wanted nothing when last asked.
	resting map[string]bool

	standing *scoring.Standing
	policy   scoring.Policy
	lang     string
	phrases  probes.Phrases
	reveal   bool

	sending    runner.Config
	runner     *runner.Runner
	limits     Limits
	usual      int
	progress   func(Progress)
	checkpoint func([]byte) error
	nextSave   time.Time
	catalogs   claims.Catalogs
	sources    claims.Sources
	ledger     *Ledger
	enrolment  *reference.Enrolment
}

var sharedTransport = sync.OnceValue(func() http.RoundTripper { return NewTransport() })

// Start plans an audit, and sends nothing.
func Start(cfg Config) (*Run, error) {
	r, err := newRun(&cfg)
	if err != nil {
		return nil, err
	}
	if err := r.compare(&cfg); err != nil {
		return nil, err
	}
	if err := r.choose(&cfg); err != nil {
		return nil, err
	}
	return r, nil
}

// newRun returns a run that has no probes yet.
func newRun(cfg *Config) (*Run, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	if cfg.Prices == nil {
		cfg.Prices = meter.Builtin()
	}
	started := time.Now().UTC().Truncate(time.Second)
	lane, err := cfg.Lane.target(cfg.Claimed, cfg.Prices, started)
	if err != nil {
		return nil, err
	}
	r := &Run{
		plan: newPlan(cfg, &lane, started), transcript: &probes.Transcript{Exchanges: []*probes.Exchange{}},
		policy: scoring.Policy{MinScore: scoring.DefaultMinScore}, lang: cmp.Or(cfg.Lang, "en"), reveal: cfg.Reveal,
		limits: cfg.Limits, progress: cfg.Progress, checkpoint: cfg.Checkpoint, catalogs: cfg.Catalogs,
		ledger: cfg.Ledger, sources: cfg.Sources,
		sending: runner.Config{
			Targets: map[probes.Target]runner.Target{probes.Lane: lane}, Transport: cfg.Transport,
			Timeout: cmp.Or(cfg.Timeout, DefaultTimeout), Concurrency: cmp.Or(cfg.Concurrency, DefaultConcurrency),
			MinPause: cfg.MinPause, MaxPause: cfg.MaxPause,
		},
	}
	if cfg.Limits.Cost.IsPositive() && lane.Rates == nil {
		return nil, fmt.Errorf("a limit on cost needs a price, and none is known for %q: give a price file, or limit tokens instead", r.plan.Claimed)
	}
	if cfg.Policy != nil {
		r.policy = *cfg.Policy
	}
	if cfg.Transport == nil {
		r.sending.Transport = sharedTransport()
	}
	r.phrases, err = templates.Phrases(r.lang)
	return r, err
}

// Plan returns what was decided before the first request. Do not change it.
func (r *Run) Plan() *probes.Plan { return r.plan }

// Next returns the steps that can be sent now. None means that the run is over.
func (r *Run) Next() []probes.Step {
	if r.transcript.Stopped != "" {
		return nil
	}
	for i := range r.probes {
		if p := &r.probes[i]; p.First {
			if steps := p.Next(r.caseFor(p)); len(steps) > 0 || p.Judge(r.caseFor(p)).Status == probes.Error {
				return steps
			}
		}
	}
	// A resting probe can wake when it reads what others asked for, so all are
	// asked once more before the run ends.
	if len(r.resting) > 0 {
		if steps := r.wanted(); len(steps) > 0 {
			return steps
		}
	}
	r.resting = map[string]bool{}
	return r.wanted()
}

func (r *Run) wanted() []probes.Step {
	var steps []probes.Step
	seen := map[string]bool{}
	for i := range r.probes {
		p := &r.probes[i]
		if r.resting[p.ID] {
			continue
		}
		next := p.Next(r.caseFor(p))
		r.resting[p.ID] = len(next) == 0
		for _, step := range next {
			if !seen[step.ID] {
				seen[step.ID] = true
				steps = append(steps, step)
			}
		}
	}
	return steps
}

// wholeCase returns a case that belongs to no one probe.
func (r *Run) wholeCase() *probes.Case { return new(probes.NewCase(r.plan, r.transcript, r.phrases)) }

// caseFor gives a probe its part of the error rate, which the selection fixes.
func (r *Run) caseFor(p *probes.Probe) probes.Case {
	c := probes.NewCase(r.plan, r.transcript, r.phrases)
	var shares float64
	for i := range r.probes {
		if q := &r.probes[i]; q.Idle == nil || !q.Idle(r.plan) {
			shares += q.Share
		}
	}
	if shares > 0 {
		c.Level *= p.Share / shares
	}
	return c
}

// Send sends steps that Next returned, and records the exchanges. A step must
// not go before the one that it names in After. Reaching a limit ends the run
// and is no error. If the context ends, Send returns its cause, and the steps
// that it cut off are still wanted.
func (r *Run) Send(ctx context.Context, steps []probes.Step) error {
	if r.runner == nil {
		e := r.Estimate()
		r.sending.Caps, r.usual = e.caps(r.limits), e.Usual.Requests
		r.runner = runner.New(r.sending, r.transcript)
	}
	var done func(*probes.Exchange)
	if r.progress != nil {
		p := Progress{Done: len(r.transcript.Exchanges), Total: max(r.usual, len(r.transcript.Exchanges)+len(steps))}
		r.progress(p)
		done = func(x *probes.Exchange) {
			p.Done, p.Exchange = p.Done+1, x
			r.progress(p)
		}
	}
	exchanges, err := r.runner.Send(ctx, steps, done)
	for _, x := range exchanges {
		r.transcript.Add(x)
		r.catalogs.Match(ctx, r.wholeCase(), x)
		r.sources.Consult(ctx, r.wholeCase(), x)
	}
	if limit, ok := errors.AsType[*runner.CapError](err); ok {
		amount := limit.Cap
		if n, ok := strings.CutSuffix(amount, " requests"); ok {
			amount = r.phrases.Say("%s requests", n)
		}
		r.Stop(r.phrases.Say("the next request could have passed the limit of %s", amount))
		return nil
	}
	return err
}

// Among adds the lane's standing among its peers to the run's report.
func (r *Run) Among(s *scoring.Standing) { r.standing = s }

// Stop ends the run early, for a reason that the report gives.
func (r *Run) Stop(reason string) { r.transcript.Stopped = cmp.Or(r.transcript.Stopped, reason) }

// Stopped returns why the run ended early, or "".
func (r *Run) Stopped() string { return r.transcript.Stopped }

var errTimeUp = errors.New("time is up")

// Finish sends round after round until the run is over. The end of the context stops the run, and is no error.
// It then reads the ledger, if there is one.
func (r *Run) Finish(ctx context.Context) error {
	defer r.ReadLedger(ctx)
	if r.limits.Time > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.limits.Time, errTimeUp)
		defer cancel()
	}
	for steps := r.Next(); len(steps) > 0; steps = r.Next() {
		switch err := r.sendAndSave(ctx, steps); {
		case errors.Is(err, errTimeUp):
			r.Stop(r.phrases.Say("it reached its time limit of %s", r.limits.Time))
		case err != nil && ctx.Err() != nil:
			r.Stop(r.phrases.Say("it was interrupted"))
		case err != nil:
			return err
		}
	}
	return nil
}
