package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/meter/ledger"
	"github.com/llmverify/llm-verify/probes/billing"
	"github.com/llmverify/llm-verify/report"
)

// layoutFlags say what a ledger cannot say for itself.
type layoutFlags struct {
	Column  map[string]string `mapsep:"," placeholder:"FIELD=NAME" help:"The ledger's column for a field, such as prompt=In, output=Out or charge=Fee."`
	Dates   string            `placeholder:"dmy|mdy" enum:",dmy,mdy" default:"" help:"The order of a date such as 03/04/2026, if no other shows it."`
	Credits int64             `placeholder:"N" help:"The ledger's credits or quota to one unit of currency (default: 500000)."`
}

func (f *layoutFlags) layout(model string) ledger.Layout {
	return ledger.Layout{Columns: f.Column, Model: model, Dates: f.Dates, Credits: f.Credits}
}

func (f *layoutFlags) check() error {
	if f.Credits < 0 {
		return errors.New("--credits must be above 0")
	}
	return nil
}

// ledgerFlags name the ledger that a run is checked against.
type ledgerFlags struct {
	Ledger     []string    `sep:"none" placeholder:"FILE" help:"The supplier's log. It is read when the requests are done."`
	LedgerWait duration    `placeholder:"TIME" help:"Wait this long for the log to appear and to cover the run, such as 5m."`
	Layout     layoutFlags `embed:""`
}

// ledger returns nil if none is named. It finds a mistyped name before any money is spent.
func (f *ledgerFlags) ledger(con *console, out *outputFlags) (*llmverify.Ledger, error) {
	if len(f.Ledger) == 0 {
		if f.LedgerWait > 0 {
			return nil, errors.New("--ledger-wait needs --ledger")
		}
		return nil, nil
	}
	for _, path := range f.Ledger {
		if _, err := os.Stat(path); err != nil && f.LedgerWait == 0 && path != "-" {
			return nil, fmt.Errorf("%w: if the ledger will be exported after the run, add --ledger-wait 10m, or use replay REPORT --ledger FILE", err)
		}
	}
	in := &ledgerInput{stdin: con.in}
	l := &llmverify.Ledger{Wait: time.Duration(f.LedgerWait), Rows: func() ledger.Rows { return in.rows(f.Ledger, f.Layout.layout("")) }}
	if !out.Quiet {
		l.Waiting = func() {
			fmt.Fprintln(con.err, out.Style.phrases().Say("The requests are done. Waiting up to %s for %s to cover them; Ctrl-C stops waiting.", l.Wait, strings.Join(f.Ledger, ", ")))
		}
	}
	return l, f.Layout.check()
}

// A ledgerInput opens ledgers and records.
type ledgerInput struct {
	stdin io.Reader
	// counted, if set, wraps each file to show progress.
	counted func(io.Reader) io.Reader
}

// rows returns the files' rows, one file after another.
func (in *ledgerInput) rows(paths []string, layout ledger.Layout) ledger.Rows {
	return func(yield func(*ledger.Row, error) bool) {
		more := true
		read := func(rows ledger.Rows) {
			for r, err := range rows {
				if more = more && yield(r, err) && err == nil; !more {
					return
				}
			}
		}
		for i, path := range paths {
			err := fmt.Errorf("%s is named twice", path)
			if !slices.Contains(paths[:i], path) {
				err = in.open(path, layout, read)
			}
			if more && err != nil {
				yield(nil, err)
			}
			if !more || err != nil {
				return
			}
		}
	}
}

func (in *ledgerInput) open(path string, layout ledger.Layout, read func(ledger.Rows)) error {
	switch {
	case path == "-":
		read(ledger.Read("stdin", in.stdin, layout))
		return nil
	case strings.EqualFold(filepath.Ext(path), ".zip"):
		return readArchive(path, layout, read)
	case isReport(path):
		r, err := load(path, report.Read)
		if err == nil {
			read(ledger.Slice(billing.Records(r.Model, r.Transcript.Exchanges)))
		}
		return err
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	var r io.Reader = f
	if in.counted != nil {
		r = in.counted(r)
	}
	read(ledger.Read(path, r, layout))
	return nil
}

// readArchive reads every table in a ZIP file, as DeepSeek exports them.
func readArchive(path string, layout ledger.Layout, read func(ledger.Rows)) error {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer archive.Close()
	err = fmt.Errorf("%s holds no CSV or JSON file", path)
	for _, f := range archive.File {
		if !slices.Contains([]string{".csv", ".tsv", ".json", ".jsonl"}, strings.ToLower(filepath.Ext(f.Name))) || strings.HasPrefix(f.Name, "__MACOSX/") {
			continue
		}
		var r io.ReadCloser
		if r, err = f.Open(); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		read(ledger.Read(path+"/"+f.Name, r, layout))
		r.Close()
	}
	return err
}

// isReport reports whether a file starts as an audit's report does. It leaves a pipe unread.
func isReport(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	start, _ := load(path, func(r io.Reader) (*[]byte, error) {
		start, err := io.ReadAll(io.LimitReader(r, 40))
		return &start, err
	})
	return start != nil && (bytes.Contains(*start, []byte("<!doctype html>")) || bytes.Contains(*start, []byte(`"schema_version"`)))
}

// sizeOf adds up the sizes of those paths that are files.
func sizeOf(paths []string) (size int64) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
	}
	return size
}
