package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/report"
	"github.com/llmverify/llm-verify/scoring"
)

type compareCmd struct {
	Lanes string `arg:"" placeholder:"LANES.yaml" help:"The lanes, each with the settings that run takes as flags."`

	Reference string  `placeholder:"FILE" help:"A reference for every lane that names none."`
	Depth     depth   `placeholder:"NAME" help:"The first run's depth for every lane that names none."`
	Seed      *uint64 `placeholder:"N" help:"Fixes the questions (default: a secret random one)."`
	AtOnce    int     `default:"16" placeholder:"N" help:"How many lanes to audit together (default: 16)."`
	DryRun    bool    `help:"Print what each lane may spend, and send nothing."`
	EnvFile   string  `default:".env" placeholder:"FILE" help:"A file of variables, which beat the environment (default: .env)."`

	Out    string     `short:"o" placeholder:"DIR" help:"The directory for the comparison page and each lane's report (default: llm-verify-compare-TIME)."`
	JSON   string     `placeholder:"PATH" help:"Also write the comparison as JSON; - is standard output."`
	FailOn string     `placeholder:"OUTCOME" enum:"fail,watch" default:"fail" help:"With watch, exit 1 on that outcome too."`
	NoOpen bool       `help:"Do not open the page in a browser."`
	Quiet  bool       `help:"Print nothing but errors, and open no browser."`
	Style  styleFlags `embed:""`
}

func (c *compareCmd) Run(ctx context.Context, con *console) error {
	comparison, err := c.read(ctx)
	if err != nil {
		return err
	}
	estimate, err := comparison.Estimate()
	if err != nil {
		return fmt.Errorf("%s: %w", c.Lanes, err)
	}
	if c.DryRun {
		return printEstimate(con, c.Style.phrases(), estimate, llmverify.Limits{}, c.JSON == "-")
	}
	dir := cmp.Or(c.Out, "llm-verify-compare-"+time.Now().UTC().Format("20060102-150405"))
	page := filepath.Join(dir, "index.html")
	if err := writable(page); err != nil {
		return err
	}
	if c.JSON != "" && c.JSON != "-" {
		if err := writable(c.JSON); err != nil {
			return err
		}
	}
	bar, done := newProgress(con.err, c.Quiet), 0
	bar.phrases = c.Style.phrases()
	comparison.Progress = func(lane string, p llmverify.Progress) {
		if p.Exchange != nil {
			done++
		}
		bar.lane, p.Done, p.Total = probes.Excerpt(lane)+" ", done, max(done, estimate.Usual.Requests)
		bar.update(p)
	}
	result, err := llmverify.Compare(ctx, comparison)
	if bar.close(); err != nil {
		return err
	}
	if err = c.deliver(con, result, page); result.ExitCode != exitPass {
		return &exitError{code: result.ExitCode, err: err}
	}
	return err
}

func (c *compareCmd) read(ctx context.Context) (llmverify.Comparison, error) {
	s, err := readSettings(c.EnvFile)
	if err != nil {
		return llmverify.Comparison{}, err
	}
	file, err := load(c.Lanes, readLanes)
	if file == nil {
		return llmverify.Comparison{}, cmp.Or(err, errors.New("no file of lanes is named"))
	}
	comparison, err := file.comparison(ctx, s, filepath.Dir(c.Lanes))
	if err != nil {
		return comparison, fmt.Errorf("%s: %w", c.Lanes, err)
	}
	var shared llmverify.Config
	if err := (&referenceFlags{Reference: c.Reference}).apply(ctx, s, &shared); err != nil {
		return comparison, err
	}
	comparison.Seed, comparison.AtOnce = c.Seed, c.AtOnce
	for i := range comparison.Lanes {
		cfg := &comparison.Lanes[i].Config
		if cfg.Reference == nil && cfg.Trusted == nil && cfg.Challenges == nil {
			cfg.Reference, cfg.Challenges = shared.Reference, shared.Challenges
		}
		cfg.Depth, cfg.Lang = cmp.Or(cfg.Depth, probes.Depth(c.Depth)), c.Style.language()
		cfg.Policy = &scoring.Policy{MinScore: scoring.DefaultMinScore, FailOnWatch: c.FailOn == "watch"}
	}
	return comparison, nil
}

// deliver writes as much as it can, since the requests have been paid for.
func (c *compareCmd) deliver(con *console, result *report.Comparison, page string) error {
	var failures []error
	save := func(path string, write func(io.Writer) error) {
		f, err := os.Create(path)
		if err == nil {
			err = errors.Join(write(f), f.Close())
		}
		failures = append(failures, err)
	}
	for i := range result.Lanes {
		l := &result.Lanes[i]
		stem := fmt.Sprintf("%d-%s", i+1, fileName(l.Name))
		l.ReportFile = stem + ".html"
		save(filepath.Join(filepath.Dir(page), l.ReportFile), l.Report.WriteHTML)
		if l.Other != nil {
			l.OtherFile = stem + "-" + string(l.Other.Depth) + ".html"
			save(filepath.Join(filepath.Dir(page), l.OtherFile), l.Other.WriteHTML)
		}
	}
	save(page, result.WriteHTML)
	screen := con.out
	if c.JSON == "-" {
		screen, failures = con.err, append(failures, result.WriteJSON(con.out))
	} else if c.JSON != "" {
		save(c.JSON, result.WriteJSON)
	}
	if !c.Quiet {
		failures = append(failures, result.WriteText(screen, c.Style.colour(screen)))
		fmt.Fprintln(screen, result.Lanes[0].Report.Phrases().Say("Wrote %s", page))
		if !c.NoOpen {
			openInBrowser(con, page)
		}
	}
	return errors.Join(failures...)
}
