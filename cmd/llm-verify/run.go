package main

import (
	"context"
	"errors"
	"strings"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/meter/bpe"
	"github.com/llmverify/llm-verify/probes/suite"
	"github.com/llmverify/llm-verify/report"
)

type runCmd struct {
	Lane    laneFlags      `embed:"" group:"The lane"`
	Test    testFlags      `embed:"" group:"What to test"`
	Against referenceFlags `embed:"" group:"A reference: stored, or a live endpoint that you trust"`
	Signed  evidenceFlags  `embed:"" group:"Evidence that the lane publishes"`
	Bill    ledgerFlags    `embed:"" group:"The supplier's ledger"`
	Sending sendingFlags   `embed:"" group:"Spending and speed"`
	Output  outputFlags    `embed:"" group:"The verdict and its reports"`
}

// testFlags say what an audit asks.
type testFlags struct {
	ClaimedModel string         `placeholder:"NAME" help:"The model that the lane is sold as (default: --model)."`
	Selection    selectionFlags `embed:""`
	Require      []string       `placeholder:"NAME" help:"Probes that must reach a result, or the verdict is inconclusive."`
	Seed         *uint64        `placeholder:"N" help:"Fixes the questions (default: a secret random one)."`
	Alpha        *float64       `placeholder:"P" help:"The chance that the statistics accuse an honest lane (default: 0.01)."`
	Context      int            `placeholder:"TOKENS" help:"Test prompts up to this size for silent truncation."`
	Tokenizer    string         `placeholder:"FILE" help:"The model's tokenizer.json, for exact counts."`
	Catalogs     catalogFlag    `embed:""`
}

type selectionFlags struct {
	Only      []string `placeholder:"NAME" help:"Only these probes, steps or groups."`
	Skip      []string `placeholder:"NAME" help:"Not these probes, steps or groups."`
	ModelOnly bool     `help:"Only the probes of the model, not of the endpoint before it."`
	Turbo     bool     `help:"The shortest run: at most 9 completions."`
}

func (f *selectionFlags) selection() suite.Selection {
	return suite.Selection{Only: f.Only, Skip: f.Skip, ModelOnly: f.ModelOnly, Turbo: f.Turbo}
}

func (f *testFlags) apply(cfg *llmverify.Config) (err error) {
	cfg.Claimed, cfg.Selection, cfg.Require = strings.TrimSpace(f.ClaimedModel), f.Selection.selection(), f.Require
	cfg.Seed, cfg.Context = f.Seed, f.Context
	if f.Alpha != nil {
		if cfg.Alpha = *f.Alpha; cfg.Alpha == 0 {
			return errors.New("--alpha must be above 0")
		}
	}
	if cfg.Catalogs, err = tsCatalogs(f.Catalogs.TensorseedConfig); err != nil {
		return err
	}
	cfg.Tokenizer, err = load(f.Tokenizer, bpe.Load)
	return err
}

// config resolves the flags that every command which sends requests has.
func config(lane *laneFlags, sending *sendingFlags, s settings) (cfg llmverify.Config, err error) {
	if cfg.Lane, err = lane.lane(s); err != nil {
		return cfg, err
	}
	if cfg.Transport, err = lane.transport(); err != nil {
		return cfg, err
	}
	err = sending.apply(&cfg)
	return cfg, err
}

func (c *runCmd) Run(ctx context.Context, con *console) error {
	s, err := readSettings(c.Lane.EnvFile)
	if err != nil {
		return err
	}
	cfg, err := config(&c.Lane, &c.Sending, s)
	if err != nil {
		return err
	}
	if err := c.Test.apply(&cfg); err != nil {
		return err
	}
	if err := c.Signed.apply(ctx, &cfg); err != nil {
		return err
	}
	if err := c.Against.apply(ctx, s, &cfg); err != nil {
		return err
	}
	if cfg.Ledger, err = c.Bill.ledger(con, &c.Output); err != nil {
		return err
	}
	cfg.Policy, cfg.Lang = c.Output.policy(nil), c.Output.Style.language()
	r, err := audit(ctx, con, cfg, &c.Output, c.Sending.DryRun)
	if r == nil {
		return err
	}
	return c.Output.deliver(con, r, true)
}

// audit runs an audit and shows its progress. A dry run returns no report.
func audit(ctx context.Context, con *console, cfg llmverify.Config, out *outputFlags, dry bool) (*report.Report, error) {
	bar := newProgress(con.err, out.Quiet)
	cfg.Progress, bar.phrases = bar.update, (&report.Report{Lang: cfg.Lang}).Phrases()
	run, err := llmverify.Start(cfg)
	if err != nil {
		return nil, err
	}
	if dry {
		return nil, printEstimate(con, bar.phrases, run.Estimate(), cfg.Limits, out.JSON == "-")
	}
	if err := out.prepare(true); err != nil {
		return nil, err
	}
	err = run.Finish(ctx)
	bar.close()
	if err != nil {
		return nil, err
	}
	return run.Report(), nil
}
