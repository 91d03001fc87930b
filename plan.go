package llmverify

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/internal/runner"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/billing"
	"github.com/llmverify/llm-verify/probes/claims"
	"github.com/llmverify/llm-verify/probes/suite"
	"github.com/llmverify/llm-verify/wire"
)

// The largest settings, each well above what a lane takes.
const (
	maxConcurrency = 256
	maxContext     = 10_000_000
)

// check returns an error for the first setting that makes no sense.
func (cfg *Config) check() error {
	switch l := cfg.Limits; {
	case cfg.Depth != "" && !slices.Contains([]probes.Depth{probes.Fast, probes.Balanced, probes.Forensic}, cfg.Depth):
		return fmt.Errorf("unknown depth %q: use fast, balanced or forensic", cfg.Depth)
	case !(cfg.Alpha >= 0 && cfg.Alpha <= 0.5):
		return fmt.Errorf("alpha is %g: give a chance of at most 0.5, such as 0.01 for 1%%", cfg.Alpha)
	case cfg.Policy != nil && !(cfg.Policy.MinScore >= 0 && cfg.Policy.MinScore <= 100):
		return errors.New("the minimum score must be from 0 to 100")
	case cfg.Concurrency < 0 || cfg.Concurrency > maxConcurrency:
		return fmt.Errorf("concurrency must be from 1 to %d", maxConcurrency)
	case cfg.Context < 0 || cfg.Context > maxContext:
		return fmt.Errorf("the context to test must be from 0 to %d tokens", maxContext)
	case cfg.Timeout < 0 || l.Time < 0 || l.Requests < 0 || l.Tokens < 0 || l.Cost.IsNegative():
		return errors.New("a timeout or a limit is negative")
	case cfg.MinPause < 0 || cfg.MaxPause < cfg.MinPause:
		return errors.New("the pause between requests must run from a shorter time to a longer one")
	}
	return claims.CheckPins(cfg.Pins)
}

// target prepares a lane for the runner.
func (l *Lane) target(claimed string, prices *meter.Prices, at time.Time) (runner.Target, error) {
	model := strings.TrimSpace(l.Model)
	if model == "" {
		return runner.Target{}, errors.New("no model is named")
	}
	endpoint, err := wire.ParseEndpoint(l.URL, cmp.Or(l.Protocol, wire.InferDialect(l.URL, model)))
	if err != nil {
		return runner.Target{}, err
	}
	t := runner.Target{Endpoint: endpoint, Model: model, Key: strings.TrimSpace(l.Key), Header: l.Header, Body: l.Body}
	if !httpguts.ValidHeaderFieldValue(t.Key) {
		return t, errors.New("the key holds a line break or a control character")
	}
	for name, values := range l.Header {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(strings.Join(values, " ")) {
			return t, errors.New("an extra header has a name or a value that HTTP does not allow")
		}
	}
	claimed = cmp.Or(claimed, model)
	t.Reasons = prices.Lookup(claimed).Reasons
	t.Rates, _ = prices.Rates(claimed, at) // a model with no price is still tested
	return t, nil
}

// newPlan fixes what the run will ask.
func newPlan(cfg *Config, lane *runner.Target, started time.Time) *probes.Plan {
	p := &probes.Plan{
		Started: started, Depth: cmp.Or(cfg.Depth, probes.Balanced),
		Address: lane.Endpoint.String(), Dialect: lane.Endpoint.Dialect, Keyed: lane.Keyed(),
		Model: lane.Model, Claimed: cmp.Or(cfg.Claimed, lane.Model), Rates: lane.Rates, Agreed: cfg.Prices.IsContract(),
		Alpha: cmp.Or(cfg.Alpha, DefaultAlpha), Context: cfg.Context, Ledger: cfg.Ledger != nil,
		Secrets: probes.Secrets{Families: cfg.Families, Tokenizer: cfg.Tokenizer, Challenges: cfg.Challenges, Salt: rand.Text()},
	}
	p.Pins, p.OwnPrices = cfg.Pins, cfg.Prices != meter.Builtin()
	p.Facts = cfg.Prices.Lookup(p.Claimed)
	if cfg.Challenges != nil {
		p.ChallengeSet = cfg.Challenges.Hash
	}
	if cfg.Selection.Turbo && p.Depth == probes.Balanced {
		p.Depth = probes.Fast
	}
	if len(p.Families) == 0 {
		p.Families = generator.Families()
	}
	p.Seed = *cmp.Or(cfg.Seed, new(newSeed()))
	return p
}

func newSeed() uint64 {
	var b [8]byte
	rand.Read(b[:])
	return binary.LittleEndian.Uint64(b[:])
}

// catalogue returns the built-in probes with the caller's own.
func catalogue(own []probes.Probe) ([]probes.Probe, error) {
	all := suite.All()
	for _, p := range own {
		switch {
		case p.ID == "" || p.Examine == nil || !slices.Contains(probes.Groups(), p.Group):
			return nil, fmt.Errorf("the probe %q needs an ID, one of the groups and an Examine function", p.ID)
		case p.Basis == probes.Statistic && p.Share <= 0:
			return nil, fmt.Errorf("the statistical probe %q needs a Share of the error rate", p.ID)
		}
		if i := slices.IndexFunc(all, func(q probes.Probe) bool { return q.ID == p.ID }); i >= 0 {
			all[i] = p
		} else {
			all = append(all, p)
		}
	}
	return all, nil
}

// choose selects the run's probes, and records them in its plan.
func (r *Run) choose(cfg *Config) error {
	all, err := catalogue(cfg.Probes)
	if err != nil {
		return err
	}
	if cfg.Pins.Verifiers.Require {
		cfg.Require = append(slices.Clip(cfg.Require), claims.Attestation.ID)
	}
	if err := suite.Check(all, cfg.Require); err != nil {
		return err
	}
	selection := cfg.Selection
	selection.Plus = slices.Concat(selection.Plus, cfg.Require)
	if cfg.Ledger != nil {
		selection.Plus = append(selection.Plus, billing.Ledger.ID)
	}
	if r.probes, err = selection.Apply(all); err != nil {
		return err
	}
	for i := range all {
		p := &all[i]
		chosen := slices.ContainsFunc(r.probes, func(q probes.Probe) bool { return q.ID == p.ID })
		switch required := suite.Named(p, cfg.Require); {
		case required && !chosen:
			return fmt.Errorf("the probe %s is both required and skipped", p.ID)
		case required:
			r.plan.Required = append(r.plan.Required, p.ID)
			fallthrough
		case chosen:
			r.plan.Probes = append(r.plan.Probes, p.ID)
		default:
			r.unselected = append(r.unselected, p.ID)
		}
	}
	return nil
}
