// Package runner sends steps and records what comes back. It is the only part
// of an audit that touches the network: it negotiates parameters, retries,
// paces itself, keeps within its caps and hides credentials.
package runner

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/wire"
)

// A Target is an endpoint that steps can go to.
type Target struct {
	Endpoint   wire.Endpoint
	Model, Key string
	// Header and Body are added to every request.
	Header http.Header
	Body   map[string]json.RawMessage
	// Reasons says that the model is known to reason unasked, so that even
	// the first request leaves room for it.
	Reasons bool
	// Rates prices what is spent. It may be nil.
	Rates *meter.Rates
}

// Keyed reports whether requests carry a credential.
func (t *Target) Keyed() bool {
	return t.Key != "" || slices.ContainsFunc(slices.Collect(maps.Keys(t.Header)), secretHeader)
}

// Config says where and how fast to send.
type Config struct {
	Targets   map[probes.Target]Target
	Transport http.RoundTripper
	// Timeout bounds one request, body included.
	Timeout time.Duration
	// Concurrency is the most requests in flight. A 429 lowers it.
	Concurrency int
	// MinPause and MaxPause bound a random pause between requests. With a
	// pause, requests go one at a time.
	MinPause, MaxPause time.Duration
	Caps               Caps
}

// A Runner sends the steps of one run.
type Runner struct {
	client  *http.Client
	timeout time.Duration
	lanes   map[probes.Target]*lane
	gate    *gate
	budget  *budget
	secrets secrets
}

// New returns a runner that carries on from the exchanges so far: what they
// spent counts toward the caps, and what they taught is remembered.
func New(cfg Config, sofar *probes.Transcript) *Runner {
	r := &Runner{
		client: &http.Client{
			Transport:     cfg.Transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		timeout: cfg.Timeout,
		lanes:   map[probes.Target]*lane{},
		gate:    newGate(cfg.Concurrency, cfg.MinPause, cfg.MaxPause),
		budget:  newBudget(cfg.Caps, sofar.Spent()),
	}
	for to, target := range cfg.Targets {
		r.lanes[to] = newLane(target, to, sofar)
		r.secrets.addTarget(target)
	}
	return r
}

// Send sends one round of steps and returns their exchanges in the same order,
// calling done, one call at a time, as each finishes. If a cap or the context
// ends the round, it returns what was sent and the cause.
func (r *Runner) Send(ctx context.Context, steps []probes.Step, done func(*probes.Exchange)) ([]*probes.Exchange, error) {
	var (
		exchanges = make([]*probes.Exchange, len(steps))
		errs      = make([]error, len(steps))
		finished  = make(map[string]chan struct{}, len(steps))
		reporting sync.Mutex
		wg        sync.WaitGroup
	)
	for _, i := range sendingOrder(steps) {
		step := &steps[i]
		before, mine := finished[step.After], make(chan struct{})
		finished[step.ID] = mine
		// Taking the turn here keeps the planned order. A step that follows
		// another takes its turn later, so as not to hold a place while it waits.
		turn := make(chan struct{})
		taken := sync.OnceFunc(func() { close(turn) })
		wg.Go(func() {
			defer close(mine)
			defer taken()
			if before != nil {
				if !step.Alone {
					taken()
				}
				<-before
			}
			exchanges[i], errs[i] = r.exchange(ctx, step, taken)
			if exchanges[i].Sent() && done != nil {
				reporting.Lock()
				defer reporting.Unlock()
				done(exchanges[i])
			}
		})
		<-turn
	}
	wg.Wait()
	sent := slices.DeleteFunc(exchanges, func(x *probes.Exchange) bool { return !x.Sent() })
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return sent, errs[i]
	}
	return sent, nil
}

// sendingOrder puts the timed steps last, so that the others overlap.
func sendingOrder(steps []probes.Step) []int {
	var together, alone []int
	timed := map[string]bool{}
	for i, step := range steps {
		if step.Alone || timed[step.After] {
			timed[step.ID] = true
			alone = append(alone, i)
		} else {
			together = append(together, i)
		}
	}
	return append(together, alone...)
}

// exchange sends one step until it has an answer or further tries are pointless.
func (r *Runner) exchange(ctx context.Context, step *probes.Step, admitted func()) (*probes.Exchange, error) {
	l, ok := r.lanes[step.To]
	if !ok {
		return &probes.Exchange{}, errors.New("step " + step.ID + " goes to a reference endpoint, and none is set")
	}
	x := &probes.Exchange{
		Step: step.ID, Purpose: step.Purpose, Digest: step.Digest(), To: step.To,
		Dialect: l.Endpoint.Dialect, Private: step.Private,
		Ordinary: step.Request != nil && step.Request.Model == "" && !step.Anonymous && !step.Unversioned,
	}
	if step.Delay > 0 {
		admitted()
		if err := sleep(ctx, step.Delay); err != nil {
			return x, err
		}
	}
	var retries retries
	var guess probes.Manners
	for {
		if err := r.gate.enter(ctx, step.Alone); err != nil {
			return x, err
		}
		admitted()
		call, attempt, reply, err := r.attempt(ctx, l, step, guess)
		if err != nil {
			r.gate.leave()
			return x, err
		}
		x.Attempts, x.Streamed = append(x.Attempts, attempt), call.request.Stream

		wait, again := time.Duration(0), len(x.Attempts) < maxAttempts && l.learn(step, call, &attempt, reply, &guess)
		if !again {
			wait, again = retries.next(step, &attempt, reply)
			again = again && len(x.Attempts) < maxAttempts
		}
		if attempt.Status == http.StatusTooManyRequests {
			r.gate.slowDown(wait)
		}
		r.gate.leave()
		if attempt.Failure == probes.Cancelled {
			return x, context.Cause(ctx)
		}
		if !again || !r.budget.allowRepeat() {
			return x, nil
		}
		if err := sleep(ctx, wait); err != nil {
			return x, err
		}
	}
}

// attempt makes one request, if the caps allow it.
func (r *Runner) attempt(ctx context.Context, l *lane, step *probes.Step, guess probes.Manners) (*call, probes.Attempt, *wire.Reply, error) {
	c, err := l.prepare(step, guess)
	if err != nil {
		return nil, probes.Attempt{}, nil, err
	}
	held := l.worstSpend(c)
	if err := r.budget.reserve(ctx, held); err != nil {
		return nil, probes.Attempt{}, nil, err
	}
	attempt := r.send(ctx, c)
	l.noteSigning(&attempt)
	reply := r.secrets.hide(&attempt, l.Endpoint.Dialect)
	attempt.Spent = l.actualSpend(c, &attempt, reply)
	r.budget.settle(held, attempt.Spent)
	return c, attempt, reply, nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
