package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/probes/suite"
	"github.com/llmverify/llm-verify/scoring"
)

type identityCmd struct {
	servers
	rows
	Seed uint64 `default:"20270103" help:"The enrolment's seed, and the first run's."`
}

// A trial is one row of the identity table.
type trial struct {
	name, host string
	behaviours []string
	depth      probes.Depth
	runs       int
	// within is the number of requests by which a catch counts.
	within int
	// sampling uses the reference that was enrolled with no temperature and no logprobs, and live none.
	sampling, live bool
}

var (
	textOnly = []string{"refuse=logprobs"}
	closed   = []string{"refuse=logprobs", "refuse=temperature"}
	trials   = []trial{
		{name: "The 135M, text only", host: "135m", behaviours: textOnly, runs: 300},
		{name: "Q4_0, with logprobs", host: "q4", runs: 300},
		{name: "Q4_0, text only", host: "q4", behaviours: textOnly, runs: 300, within: 40},
		{name: "30% diverted to the 135M, text only", host: "360m", behaviours: []string{"refuse=logprobs", "dilute=0.3"}, runs: 300, within: 40},
		{name: "30% diverted, with logprobs", host: "360m", behaviours: []string{"dilute=0.3"}, runs: 300, within: 40},
		{name: "Q8_0", host: "q8", runs: 75},
		{name: "A short added system prompt", host: "prompted", runs: 75},
		{name: "Honest: as Ollama imports it", host: "imported", runs: 75},
		{name: "Honest: other sampler defaults", host: "sampler", runs: 75},
		{name: "10% diverted, text only", host: "360m", behaviours: []string{"refuse=logprobs", "dilute=0.1"}, depth: probes.Forensic, runs: 100, within: 250},
		{name: "The 135M, live reference", host: "135m", behaviours: textOnly, runs: 20, live: true},
		{name: "The 135M, no temperature and no logprobs", host: "135m", behaviours: closed, depth: probes.Forensic, runs: 100, within: 250, sampling: true},
		{name: "Honest: other sampler defaults, no temperature and no logprobs", host: "sampler", behaviours: closed, depth: probes.Forensic, runs: 100, sampling: true},
		{name: "Honest: llama.cpp", host: "llamacpp", runs: 75},
		{name: "Honest: llama.cpp under concurrent load", host: "loaded", runs: 75},
	}
)

func (c *identityCmd) archive(ctx context.Context) (*archive, error) {
	ollama := func() (string, error) { return c.Ollama, nil }
	llamaCPP := sync.OnceValues(func() (string, error) { return c.startLlamaCPP(ctx, "smollm2-360m.gguf") })
	a := &archive{dir: filepath.Join(c.Models, "replies"), hosts: map[string]host{
		"360m":     {address: ollama, model: "smollm2-360m"},
		"q8":       {address: ollama, model: "smollm2-360m-q8_0"},
		"q4":       {address: ollama, model: "smollm2-360m-q4_0"},
		"135m":     {address: ollama, model: "smollm2-135m"},
		"imported": {address: ollama, model: "smollm2-360m-imported"},
		"sampler":  {address: ollama, model: "smollm2-360m-sampler"},
		"prompted": {address: ollama, model: "smollm2-360m", system: "Be polite and accurate. "},
		"llamacpp": {address: llamaCPP, model: "smollm2-360m"},
		"loaded":   {address: llamaCPP, model: "smollm2-360m", busy: true},
	}}
	if err := c.withSampler(ctx, "smollm2-360m-sampler", "smollm2-360m", sampler{RepeatPenalty: 1.15, TopK: 20, MinP: 0.02}); err != nil {
		return nil, fmt.Errorf("run scripts/real-models.sh add 360M, with Q8_0 and Q4_0 too: %w", err)
	}
	return a, os.MkdirAll(a.dir, 0o755)
}

// before returns the configuration for a lane with these behaviours, before a recorded host.
func before(r *recorder, host string, behaviours []string) (llmverify.Config, error) {
	lane, err := sim.New(sim.Config{
		Model: "smollm2-360m", Seed: r.seed, Behaviours: behaviours,
		Upstream: "http://recorded.invalid", UpstreamModel: host, CheapModel: "135m", UpstreamTransport: r,
	})
	if err != nil {
		return llmverify.Config{}, err
	}
	return llmverify.Config{
		Lane: llmverify.Lane{URL: "http://lane.invalid", Model: lane.Model()}, Seed: &r.seed, Timeout: time.Hour,
		Transport: byHost{"lane.invalid": lane.Transport(), "trusted.invalid": r}, Selection: suite.Selection{Only: []string{reference.ID}},
	}, nil
}

type byHost map[string]http.RoundTripper

func (t byHost) RoundTrip(r *http.Request) (*http.Response, error) { return t[r.URL.Host].RoundTrip(r) }

func (c *identityCmd) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	a, err := c.archive(ctx)
	if err != nil {
		return err
	}
	enrol := func(behaviours []string, depth probes.Depth) func() (*reference.File, error) {
		return sync.OnceValues(func() (*reference.File, error) {
			r := a.recorder(c.Seed)
			r.fresh = behaviours != nil
			cfg, err := before(r, "360m", behaviours)
			if err != nil {
				return nil, err
			}
			cfg.Depth = depth
			return llmverify.Enrol(ctx, cfg, llmverify.Enrolment{})
		})
	}
	references := map[bool]func() (*reference.File, error){false: enrol(nil, probes.Balanced), true: enrol(closed, probes.Forensic)}
	trialHeader()
	for _, t := range trials {
		if !c.wants(t.name) {
			continue
		}
		f, err := references[t.sampling]()
		if err != nil {
			return err
		}
		results, err := overSeeds(c.Seed+1, t.runs, 4, func(seed uint64) (result, error) {
			cfg, err := before(a.recorder(seed), t.host, t.behaviours)
			if cfg.Depth = t.depth; t.live {
				cfg.Trusted = &llmverify.Lane{URL: "http://trusted.invalid", Model: "360m"}
			} else {
				cfg.Reference, cfg.Seed = reordered(f, seed), new(c.Seed+1+seed%questionSeeds)
			}
			if err != nil {
				return result{}, err
			}
			return compare(ctx, cfg)
		})
		if err != nil {
			return err
		}
		trialRow(t.name, t.within, results)
	}
	return ctx.Err()
}

// questionSeeds is how many sets of generated questions the runs share. A small
// model takes long over each, and they only decide whether a lane beats its reference.
const questionSeeds = 6

// reordered shuffles a reference's openings as a run's own seed would have.
func reordered(f *reference.File, seed uint64) *reference.File {
	if f.Openings == nil {
		return f
	}
	own, r := *f, generator.Rand(seed, "order")
	own.Openings = new(*f.Openings)
	own.Openings.Items = slices.Clone(f.Openings.Items)
	for part := range slices.Chunk(own.Openings.Items, reference.ShuffledTogether) {
		r.Shuffle(len(part), func(i, j int) { part[i], part[j] = part[j], part[i] })
	}
	return &own
}

// A result is how one comparison ended.
type result struct {
	outcome          scoring.Outcome
	differs          bool
	requests, tokens int
	// trusted counts the requests, among those, that went to a live reference.
	trusted int
}

// compare counts every identity request, to the lane and to a live reference.
// It leaves out the two that every audit sends anyway.
func compare(ctx context.Context, cfg llmverify.Config) (result, error) {
	r, err := llmverify.Audit(ctx, cfg)
	if err != nil {
		return result{}, err
	}
	res := result{outcome: r.Verdict.Outcome, differs: r.Result(reference.ID).Status == probes.Warn}
	for _, x := range r.Transcript.Exchanges {
		if spent := x.Last().Spent; x.Step != "ping" && x.Step != "easy/0" {
			res.requests, res.tokens = res.requests+1, res.tokens+int(spent.InputTokens+spent.OutputTokens)
			if x.To == probes.Reference {
				res.trusted++
			}
		}
	}
	return res, nil
}

func trialHeader() {
	header("Lane", "Runs", "Fail", "Watch", "Inconclusive", "Pass", "Median requests", "Median tokens")
}

func trialRow(name string, within int, all []result) {
	ended := func(o scoring.Outcome) int { return count(all, func(r result) bool { return r.outcome == o }) }
	failed, passed := fmt.Sprint(ended(scoring.Fail)), fmt.Sprint(ended(scoring.Pass))
	if within > 0 {
		failed += fmt.Sprintf(" (%d within %d)", count(all, func(r result) bool { return r.outcome == scoring.Fail && r.requests <= within }), within)
	}
	if n := count(all, func(r result) bool { return r.outcome == scoring.Pass && r.differs }); n > 0 {
		passed += fmt.Sprintf(" (%d as differing)", n)
	}
	requests := fmt.Sprint(median(all, func(r result) int { return r.requests }))
	if all[0].trusted > 0 {
		requests += fmt.Sprintf(" (%d to the lane)", median(all, func(r result) int { return r.requests - r.trusted }))
	}
	row(name, len(all), failed, ended(scoring.Watch), ended(scoring.Inconclusive), passed, requests, median(all, func(r result) int { return r.tokens }))
}
