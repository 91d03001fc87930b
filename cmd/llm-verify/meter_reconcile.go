package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/meter/ledger"
	"github.com/llmverify/llm-verify/report"
)

type meterReconcileCmd struct {
	Files []string `arg:"" optional:"" help:"The supplier's exports: CSV, JSON or a ZIP of them. Standard input if none, or for -."`

	Prices   string      `placeholder:"FILE" help:"Contract file or genai-prices feed (default: the rates that the ledger states, or else list prices)."`
	Provider string      `placeholder:"NAME" help:"Seller to look up in the genai-prices feed."`
	Model    string      `placeholder:"NAME" help:"Model of rows that name none."`
	Layout   layoutFlags `embed:""`

	Records       []string          `group:"Your own records" sep:"none" aliases:"report" placeholder:"FILE" help:"Your log of the same requests, its exchanges as JSON Lines, or an audit's report."`
	RecordsColumn map[string]string `group:"Your own records" mapsep:"," placeholder:"FIELD=NAME" help:"As --column, for the records."`

	Out    string     `group:"Results" short:"o" placeholder:"FILE" help:"Write an HTML summary."`
	CSV    string     `group:"Results" name:"csv" placeholder:"FILE" help:"Write the disputed rows, for a spreadsheet."`
	All    bool       `group:"Results" help:"Print a JSON line for rows that agree too."`
	FailOn string     `group:"Results" placeholder:"watch" enum:"fail,watch" default:"fail" help:"With watch, exit 1 on that outcome too."`
	Quiet  bool       `group:"Results" help:"Print no summary for people, and no progress."`
	Style  styleFlags `group:"Results" embed:""`
}

func (c *meterReconcileCmd) Run(ctx context.Context, con *console) error {
	if len(c.Files) == 0 {
		if f, ok := con.in.(*os.File); ok && isTerminal(f) {
			return errors.New("name the supplier's export, as in: llm-verify meter reconcile usage.csv")
		}
		c.Files = []string{"-"}
	}
	in := &ledgerInput{stdin: con.in}
	o, err := c.options(in)
	if err != nil {
		return err
	}
	if err := c.checkOutputs(); err != nil {
		return err
	}
	var bar *progress
	if !c.Quiet && isTerminal(con.err) {
		bar = newProgress(con.err, false)
		in.counted = bar.bytes(sizeOf(slices.Concat(c.Files, c.Records)))
	}
	s, err := c.reconcile(ctx, con, in.rows(c.Files, c.Layout.layout(c.Model)), o)
	if bar != nil {
		bar.close()
	}
	if err != nil {
		return err
	}
	return c.deliver(con, &report.Reconciliation{Summary: s, Lang: c.Style.language(), ToolVersion: llmverify.Version()})
}

func (c *meterReconcileCmd) options(in *ledgerInput) (o ledger.Options, err error) {
	models, billing := meterModels{Prices: c.Prices}, meterBilling{Provider: c.Provider}
	if err := models.load(); err != nil {
		return o, err
	}
	if err := errors.Join(billing.prepare(models.table), c.Layout.check()); err != nil {
		return o, err
	}
	o.Prices, o.Agreed = models.table.From(c.Provider), models.table.IsContract()
	if len(c.Records) > 0 {
		o.Records = in.rows(c.Records, ledger.Layout{Columns: c.RecordsColumn, Model: c.Model, Dates: c.Layout.Dates})
		// An audit's requests are a small part of a ledger.
		o.OnlyRecorded = !slices.ContainsFunc(c.Records, func(path string) bool { return !isReport(path) })
	}
	return o, nil
}

// checkOutputs refuses to write over an input, or two results to one file.
func (c *meterReconcileCmd) checkOutputs() error {
	inputs := slices.Concat(c.Files, c.Records, []string{c.Prices})
	for _, path := range inputs {
		if _, err := os.Stat(path); err != nil && path != "" && path != "-" {
			return err
		}
	}
	if c.Out != "" && filepath.Clean(c.Out) == filepath.Clean(c.CSV) {
		return fmt.Errorf("two results would be written to %s", c.Out)
	}
	for _, path := range []string{c.Out, c.CSV} {
		if path == "" {
			continue
		}
		if path == "-" || isDirectory(path) {
			return fmt.Errorf("%s is not a file's name: standard output has the JSON lines", path)
		}
		out, err := os.Stat(path)
		if err == nil && slices.ContainsFunc(inputs, func(input string) bool { in, err := os.Stat(input); return err == nil && os.SameFile(in, out) }) {
			return fmt.Errorf("%s is an input, and would be overwritten", path)
		}
		if err := writable(path); err != nil {
			return err
		}
	}
	return nil
}

// reconcile streams the entries to standard output and to the CSV file, and ends with the summary's line.
func (c *meterReconcileCmd) reconcile(ctx context.Context, con *console, rows ledger.Rows, o ledger.Options) (s *ledger.Summary, err error) {
	var disputes *report.Disputes
	if c.CSV != "" {
		file, bad := os.Create(c.CSV)
		if bad != nil {
			return nil, bad
		}
		disputes = report.NewDisputes(bufio.NewWriterSize(file, 64<<10), c.Style.language())
		defer func() { err = errors.Join(err, disputes.Flush(), file.Close()) }()
	}
	// At a terminal the lines would bury the summary.
	lines := bufio.NewWriterSize(con.out, 64<<10)
	silent := isTerminal(con.out) && !c.All && !c.Quiet
	if silent {
		lines.Reset(io.Discard)
	}
	o.Each = func(e *ledger.Entry) error {
		if disputes != nil {
			if err := disputes.Add(e); err != nil {
				return err
			}
		}
		if silent || e.Standing == ledger.Agrees && !c.All {
			return nil
		}
		_, err := lines.Write(append(e.AppendJSON(lines.AvailableBuffer()), '\n'))
		return err
	}
	if s, err = ledger.Reconcile(ctx, rows, o); err == nil {
		err = json.NewEncoder(lines).Encode(struct {
			Summary *ledger.Summary `json:"summary"`
		}{s})
	}
	return s, errors.Join(err, lines.Flush())
}

func (c *meterReconcileCmd) deliver(con *console, r *report.Reconciliation) (err error) {
	if c.Out != "" {
		var page bytes.Buffer
		if err = r.WriteHTML(&page); err == nil {
			err = os.WriteFile(c.Out, page.Bytes(), 0o644)
		}
	}
	if !c.Quiet {
		written := slices.DeleteFunc([]string{c.Out, c.CSV}, func(path string) bool { return path == "" || err != nil })
		err = errors.Join(err, r.WriteText(con.err, c.Style.colour(con.err)))
		for _, path := range written {
			fmt.Fprintln(con.err, c.Style.phrases().Say("Wrote %s", path))
		}
	}
	switch r.Outcome {
	case "fail":
		return &exitError{exitProof, err}
	case "inconclusive":
		return &exitError{exitInconclusive, err}
	case c.FailOn:
		return &exitError{exitStatistic, err}
	}
	return err
}
