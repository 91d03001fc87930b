package llmverify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/reference"
)

// An Enrolment says how a reference is made. Its zero value suits most models.
type Enrolment struct {
	// Second is another honest host of the same model, and Substitute a model
	// to be told from it. Each sharpens the reference.
	Second, Substitute *Lane
	// Requests is the size of the enrolment. It defaults to just under 100, 300 or 1,000, by depth.
	Requests int
	// Kinds limits the kinds of item. Empty means all that the model allows.
	Kinds []reference.Kind
}

// Enrol makes a private reference from cfg.Lane, which you must trust.
func Enrol(ctx context.Context, cfg Config, e Enrolment) (*reference.File, error) {
	run, err := StartEnrolment(cfg, e)
	if err != nil {
		return nil, err
	}
	if err := run.Finish(ctx); err != nil {
		return nil, err
	}
	return run.Reference()
}

// StartEnrolment plans an enrolment, and sends nothing. The run ends with [Run.Reference].
func StartEnrolment(cfg Config, e Enrolment) (*Run, error) {
	r, err := newRun(&cfg)
	if err != nil {
		return nil, err
	}
	o := reference.Enrolment{Requests: cmp.Or(e.Requests, reference.Requests(r.plan.Depth)), Kinds: e.Kinds}
	if err := o.Check(); err != nil {
		return nil, err
	}
	if o.Second, err = r.addTarget("second host", e.Second, &cfg); err != nil {
		return nil, err
	}
	if o.Substitute, err = r.addTarget("substitute", e.Substitute, &cfg); err != nil {
		return nil, err
	}
	r.enrolment, r.plan.Probes = &o, []string{fmt.Sprint("enrol ", o)}
	r.probes = []probes.Probe{{
		ID:    "enrol",
		Bound: func(*probes.Plan) []probes.Allowance { return o.Bound() },
		Examine: func(c *probes.Case) probes.Finding {
			_, _ = reference.Enrol(c, o) // only asks; Reference reads the result
			return probes.Finding{}
		},
	}}
	return r, nil
}

// Reference returns what an enrolment made.
func (r *Run) Reference() (*reference.File, error) {
	switch {
	case r.enrolment == nil:
		return nil, errors.New("the run is not an enrolment")
	case r.transcript.Stopped != "":
		return nil, fmt.Errorf("the enrolment ended early: %s", r.transcript.Stopped)
	case len(r.Next()) > 0:
		return nil, errors.New("the enrolment has not finished")
	}
	return reference.Enrol(new(r.caseFor(&r.probes[0])), *r.enrolment)
}

// forgetOutage lets a restored enrolment ask again what failed at its end.
func (r *Run) forgetOutage() {
	_, err := r.Reference()
	if outage, ok := errors.AsType[*reference.Outage](err); ok {
		r.transcript = r.transcript.Clone()
		r.transcript.Exchanges = slices.DeleteFunc(r.transcript.Exchanges, func(x *probes.Exchange) bool { return slices.Contains(outage.Steps, x.Step) })
		r.resting = nil
	}
}

// addTarget lets steps go to a further lane, if there is one. Its model defaults to the first lane's.
func (r *Run) addTarget(to probes.Target, l *Lane, cfg *Config) (probes.Target, error) {
	if l == nil {
		return "", nil
	}
	lane := *l
	lane.Model = cmp.Or(lane.Model, r.plan.Claimed)
	t, err := lane.target("", cfg.Prices, r.plan.Started)
	if err != nil {
		return "", fmt.Errorf("the %s: %w", to, err)
	}
	// Spend is added up in one currency, and a second price is never taken for zero.
	if t.Rates == nil || r.plan.Rates == nil || t.Rates.Currency != r.plan.Rates.Currency {
		t.Rates = r.plan.Rates
	}
	r.sending.Targets[to] = t
	return to, nil
}

// sameModel reports whether a reference can be of the model sold. One from recorded answers may name none.
func sameModel(p *probes.Plan, enrolled string, prices *meter.Prices) bool {
	if own := prices.Lookup(enrolled); own.Known && p.Facts.Known {
		return own.Name == p.Facts.Name
	}
	return enrolled == "" || meter.SameModel(enrolled, p.Claimed)
}

// compare gives the run its reference, if it has one.
func (r *Run) compare(cfg *Config) error {
	o := reference.Options{File: cfg.Reference, Live: cfg.Trusted != nil, History: cfg.History, Requests: cfg.Items}
	switch {
	case o.File != nil && o.Live:
		return errors.New("give a stored reference or a live one, not both")
	case o.Requests < 0 || o.Requests > reference.MostRequests:
		return fmt.Errorf("the items to ask must be from 1 to %d", reference.MostRequests)
	case o.Live:
		r.plan.Reference = probes.Live
	case o.File == nil:
		return nil
	default:
		if err := o.File.Check(); err != nil {
			return err
		}
		// Another model's reference would accuse an honest lane.
		if !sameModel(r.plan, o.File.Model, cfg.Prices) {
			return fmt.Errorf("the reference is of %s, and the lane is sold as %s: if they are one model, give the first as the claimed model",
				probes.Excerpt(o.File.Model), r.plan.Claimed)
		}
		r.plan.Reference, r.plan.Salt, r.plan.Slopes = o.File.Hash(), o.File.Salt, o.File.Slopes
	}
	cfg.Probes = append([]probes.Probe{reference.Probe(o)}, cfg.Probes...)
	_, err := r.addTarget(probes.Reference, cfg.Trusted, cfg)
	return err
}
