package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/meter/bpe"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/report"
	"github.com/llmverify/llm-verify/templates"
)

type replayCmd struct {
	Report string      `arg:"" help:"An HTML or JSON report."`
	Output outputFlags `embed:"" group:"The verdict and its reports"`

	Against referenceFlags `embed:"" group:"Grading a revealed report again, or asking again"`
	Bill    ledgerFlags    `embed:"" group:"Checking the run against the supplier's ledger"`

	Live      bool         `group:"Asking again" help:"Ask the lane the same questions again."`
	Tokenizer string       `group:"Asking again" placeholder:"FILE" help:"The model's tokenizer.json, if the first run had it."`
	Lane      laneFlags    `embed:"" group:"Asking again"`
	Sending   sendingFlags `embed:"" group:"Asking again"`
	Sources   sourceFlags  `embed:"" group:"Asking again"`
	Catalogs  catalogFlag  `embed:"" group:"Asking again"`
}

func (c *replayCmd) Run(ctx context.Context, con *console) error {
	stored, err := load(c.Report, report.Read)
	if stored == nil {
		return cmp.Or(err, errors.New("no report is named"))
	}
	if !c.Live && c.Against.Live != (otherLaneFlags{}) {
		return errors.New("a replay sends nothing: a trusted endpoint is asked only with --live")
	}
	cfg := llmverify.Config{Policy: c.Output.policy(&stored.Policy), Lang: stored.Lang}
	if c.Output.Style.Lang != "" {
		cfg.Lang = c.Output.Style.language()
	}
	if cfg.Ledger, err = c.Bill.ledger(con, &c.Output); err != nil {
		return err
	}
	if cfg.Prices, err = load(c.Sending.Prices, meter.ReadPrices); err != nil {
		return err
	}
	var r *report.Report
	if c.Live {
		r, err = c.askAgain(ctx, con, stored, cfg)
	} else if err = c.Output.prepare(false); err == nil {
		if cfg.Reference, err = load(c.Against.Reference, reference.Read); err == nil {
			r, err = llmverify.Replay(stored, cfg)
		}
	}
	if r == nil {
		return err
	}
	err = c.Output.deliver(con, r, c.Live)
	was, is := &stored.Verdict, &r.Verdict
	switch say := r.Phrases().Say; {
	case was.Outcome != is.Outcome || was.Score != is.Score || was.ExitCode != is.ExitCode || !slices.Equal(was.Faults, is.Faults):
		fmt.Fprintln(con.err, say("This verdict differs from the stored one, which was %s with a score of %.1f.", strings.ToLower(templates.Status(r.Phrases(), was.Outcome).Word), was.Score))
	case !c.Output.Quiet:
		fmt.Fprintln(con.err, say("This verdict is the same as the stored one."))
	}
	return err
}

func (c *replayCmd) askAgain(ctx context.Context, con *console, stored *report.Report, base llmverify.Config) (*report.Report, error) {
	s, err := readSettings(c.Lane.EnvFile)
	if err != nil {
		return nil, err
	}
	p, lane := stored.Plan, c.Lane
	told := lane.address(s) != ""
	lane.BaseURL, lane.Model, lane.Protocol = cmp.Or(lane.address(s), p.Address), cmp.Or(lane.Model, p.Model), cmp.Or(lane.Protocol, string(p.Dialect))
	cfg, err := config(&lane, &c.Sending, s)
	if err != nil {
		return nil, err
	}
	// Anyone can edit a report, so it never chooses where a key goes.
	if !told && (cfg.Lane.Key != "" || len(lane.Header) > 0) {
		return nil, fmt.Errorf("the report's lane is %s: to send your key there, repeat that address with --base-url", probes.Quote(p.Address))
	}
	cfg.Policy, cfg.Lang, cfg.Ledger = base.Policy, base.Lang, base.Ledger
	cfg.Claimed, cfg.Seed, cfg.Depth, cfg.Alpha, cfg.Context = p.Claimed, &p.Seed, cmp.Or(cfg.Depth, p.Depth), p.Alpha, p.Context
	cfg.Selection.Only, cfg.Require, cfg.Pins = p.Probes, p.Required, p.Pins
	if err := c.Against.apply(ctx, s, &cfg); err != nil {
		return nil, err
	}
	if p.Reference != "" && cfg.Reference == nil && cfg.Trusted == nil {
		return nil, errors.New("the first run had a reference: give it again with --reference or --reference-url")
	}
	if cfg.Tokenizer, err = load(c.Tokenizer, bpe.Load); err != nil {
		return nil, err
	}
	if cfg.Catalogs, err = tsCatalogs(c.Catalogs.TensorseedConfig); err != nil {
		return nil, err
	}
	if err := c.Sources.apply(ctx, &cfg); err != nil {
		return nil, err
	}
	if lacking := cfg.Sources.Lacking(stored.Transcript); len(lacking) > 0 {
		return nil, fmt.Errorf("the first run consulted more than the lane: give --%s again", strings.Join(lacking, " and --"))
	}
	return audit(ctx, con, cfg, &c.Output, c.Sending.DryRun)
}
