package main

import (
	"cmp"
	"context"
	crand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/google/renameio/v2/maybe"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed/challenge"
	"github.com/llmverify/llm-verify/evidence/tensorseed/trust"
	"github.com/llmverify/llm-verify/probes/claims"
	"github.com/llmverify/llm-verify/wire"
)

// tsMaxSet is room for the most prompts, at ten times their usual size.
const tsMaxSet = 1 << 30

// tsSendFlags say how challenges reach an endpoint.
type tsSendFlags struct {
	ModelID     string `help:"The model to ask for (default: the claim's, or else the repository)."`
	Concurrency int    `default:"2" help:"Challenges in flight, from 1 to 64."`
	Timeout     int    `default:"60" placeholder:"SECONDS" help:"The time allowed for each request."`
	tsKeyFlag
}

// send lets work send each of the set's prompts to baseURL up to rounds times.
func (f tsSendFlags) send(ctx context.Context, baseURL string, set *challenge.Set, rounds int, work func(challenge.Send) error) error {
	if f.Concurrency < 1 || f.Concurrency > 64 || f.Timeout < 1 {
		return errors.New("--concurrency is from 1 to 64, and --timeout at least 1")
	}
	if _, err := evidence.ParseURL(baseURL); err != nil {
		return err
	}
	key, err := f.key()
	if err != nil {
		return err
	}
	cfg := llmverify.Config{
		Lane:        llmverify.Lane{URL: baseURL, Model: cmp.Or(f.ModelID, set.Repo), Key: key, Protocol: wire.Chat},
		Concurrency: f.Concurrency, Timeout: time.Duration(f.Timeout) * time.Second,
	}
	var outcome error
	_, err = llmverify.Examine(ctx, cfg, claims.Challenger(set, rounds, func(send challenge.Send) { outcome = work(send) }))
	return cmp.Or(err, outcome)
}

type tsSetOutput struct {
	tsOutput
	Commitment string `type:"path" placeholder:"FILE" help:"Also write the public commitment."`
}

func (o tsSetOutput) ready() error {
	if o.Out == o.Commitment {
		return errors.New("the set and its commitment need a file each")
	}
	return o.free(o.Out, cmp.Or(o.Commitment, o.Out))
}

func (o tsSetOutput) write(con *console, set *challenge.Set) error {
	secret, err := set.Marshal()
	if err != nil {
		return err
	}
	if err := maybe.WriteFile(o.Out, secret, 0o600); err != nil {
		return err
	}
	printLine(con.out, "wrote %s (%d challenges); keep it secret until the set is retired", o.Out, len(set.Prompts))
	printLine(con.out, "  entrypoint %s", set.Entrypoint)
	printLine(con.out, "  set_hash   %s", set.Hash)
	if o.Commitment == "" {
		return nil
	}
	public, err := set.Commitment()
	if err != nil {
		return err
	}
	if err := maybe.WriteFile(o.Commitment, public, 0o644); err != nil {
		return err
	}
	printLine(con.out, "  commitment %s (public)", o.Commitment)
	return nil
}

func tsLoadSet(ctx context.Context, path string) (*challenge.Set, error) {
	data, err := readSource(ctx, path, tsMaxSet)
	if err != nil {
		return nil, err
	}
	set, err := challenge.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return set, nil
}

func tsRandomSeed() (seed [32]byte) {
	crand.Read(seed[:])
	return seed
}

type tsReferenceCmd struct {
	Dir          string `arg:"" help:"The directory of weights."`
	Endpoint     string `required:"" placeholder:"URL" help:"The base URL of a server that you run on those weights."`
	Count        int    `default:"32" help:"How many prompts to generate."`
	Prompts      string `placeholder:"FILE" help:"Your own prompts, as JSON or JSON Lines."`
	Samples      int    `default:"5" help:"Passes to take the median of, from 1 to 50."`
	TopLogprobs  int    `default:"5" help:"Alternatives for each token, from 1 to 20."`
	MaxTokens    int    `default:"1" help:"Tokens for each answer, from 1 to 64."`
	SamplingSeed uint64 `default:"1" help:"The seed in each request."`
	tsSetOutput
	tsWeightsFlags
	tsSendFlags
}

func (c *tsReferenceCmd) prompts(ctx context.Context) ([]challenge.Prompt, error) {
	if c.Prompts != "" {
		data, err := readSource(ctx, c.Prompts, tsMaxSet)
		if err != nil {
			return nil, err
		}
		return challenge.ParsePrompts(data)
	}
	if c.Count < 1 || c.Count > challenge.MaxPrompts {
		return nil, fmt.Errorf("--count is from 1 to %d", challenge.MaxPrompts)
	}
	return challenge.Generate(rand.New(rand.NewChaCha8(tsRandomSeed())), c.Count), nil
}

func (c *tsReferenceCmd) Run(ctx context.Context, con *console, cfg *trust.Config) error {
	prompts, err := c.prompts(ctx)
	if err := cmp.Or(err, c.ready()); err != nil {
		return err
	}
	w, err := c.verify(ctx, con, cfg, c.Dir)
	if err != nil {
		return err
	}
	set, err := challenge.New(w, prompts, challenge.Options{
		Runtime: c.Runtime, EngineVersion: c.EngineVersion, Seed: c.SamplingSeed, MaxTokens: c.MaxTokens, TopLogprobs: c.TopLogprobs,
	}, time.Now())
	if err != nil {
		return err
	}
	printLine(con.err, "sending %d challenges %d time(s)", len(prompts), c.Samples)
	if err := c.send(ctx, c.Endpoint, set, c.Samples, func(send challenge.Send) error { return set.Record(send, c.ModelID, c.Samples) }); err != nil {
		return err
	}
	return c.write(con, set)
}

// tsSetFlags name a set, and the endpoint that it goes to.
type tsSetFlags struct {
	BaseURL       string `arg:"" help:"The endpoint's base URL."`
	Reference     string `short:"r" required:"" placeholder:"FILE" help:"The secret set."`
	NoPromptCache bool   `help:"Turn off llama.cpp's prompt cache. It marks a request as a challenge: never send it to a seller."`
	tsSendFlags
}

func (f tsSetFlags) target() challenge.Target {
	return challenge.Target{Model: f.ModelID, NoPromptCache: f.NoPromptCache}
}

type tsCalibrateCmd struct {
	tsSetFlags
	Runs          int     `default:"10" help:"Times to send the whole set, from 2 to 100."`
	Margin        float64 `default:"1.5" help:"Scales the observed drift, from 1 to 10."`
	EngineVersion string  `help:"The version that the engine reports."`
	tsSetOutput
}

func (c *tsCalibrateCmd) Run(ctx context.Context, con *console) error {
	set, err := tsLoadSet(ctx, c.Reference)
	if err := cmp.Or(err, c.ready()); err != nil {
		return err
	}
	printLine(con.err, "sending %d challenges %d times", len(set.Prompts), c.Runs)
	var calibrated *challenge.Set
	trial := challenge.Trial{Target: c.target(), Runs: c.Runs, Margin: challenge.Float(c.Margin), EngineVersion: c.EngineVersion}
	if err := c.send(ctx, c.BaseURL, set, c.Runs, func(send challenge.Send) (err error) {
		calibrated, err = set.Calibrate(send, trial, time.Now())
		return err
	}); err != nil {
		return err
	}
	o, t := calibrated.Calibration.Observed, calibrated.Tolerance()
	printLine(con.out, "observed: per challenge mean p50 %.3f, p90 %.3f, p99 %.3f, max %.3f; token max %.3f; run median max %.3f; first token match %.0f%%",
		o.P50, o.P90, o.P99, o.MeanMax, o.TokenMax, o.RunMedianMax, 100*o.FirstTokenMatch)
	printLine(con.out, "calibrated tolerance: mean <= %v, token <= %v, median <= %v, at most %.4g%% failing", t.Mean, t.Token, t.Median, 100*t.FailFraction)
	if err := c.write(con, calibrated); err != nil {
		return err
	}
	if o.P90 < 0.01 {
		printLine(con.err, "warning: this server repeats itself almost exactly, so these limits leave no room for another host's arithmetic "+
			"and can fail honest sellers; calibrate against a different machine or engine from the one that recorded the set")
	}
	printLine(con.out, "note: publish this set_hash, not the earlier %s", set.Hash)
	return nil
}
