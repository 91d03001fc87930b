package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/reference"
)

type enrolCmd struct {
	Out   string `short:"o" placeholder:"FILE" help:"The reference to write. Keep it private."`
	Force bool   `help:"Replace that file if it exists."`
	From  string `placeholder:"FILE" help:"Make it from recorded JSON Lines of {\"prompt\", \"answer\"}, and send nothing."`
	Quiet bool   `help:"Print nothing but errors."`
	Lang  string `placeholder:"en|zh" help:"The language (default: from the locale)."`

	Lane       laneFlags      `embed:"" group:"The endpoint that you trust"`
	Second     otherLaneFlags `embed:"" prefix:"second-" group:"Another honest host of the model (optional)"`
	Substitute otherLaneFlags `embed:"" prefix:"substitute-" group:"A model to be told from it (optional)"`

	ClaimedModel string           `group:"What to enrol" placeholder:"NAME" help:"The model's usual name (default: --model)."`
	Requests     int              `group:"What to enrol" placeholder:"N" help:"The size of the enrolment (default: just under 100, 300 or 1,000, by depth)."`
	Only         []reference.Kind `group:"What to enrol" placeholder:"KIND" help:"Only these kinds of item: openings, answers, questions."`
	Seed         *uint64          `group:"What to enrol" placeholder:"N" help:"Fixes the items (default: a secret random one)."`
	Sending      sendingFlags     `embed:"" group:"Spending and speed"`
}

func (c *enrolCmd) Run(ctx context.Context, con *console) error {
	switch {
	case c.Sending.DryRun && c.From != "":
		return errors.New("--from sends nothing, so it has no --dry-run")
	case !c.Sending.DryRun && isDirectory(cmp.Or(c.Out, ".")):
		return errors.New("name the reference's file with -o")
	}
	if _, err := os.Stat(c.Out); err == nil && !c.Force && !c.Sending.DryRun {
		return fmt.Errorf("%s exists, and reports made with it need it for an appeal: name another file, or give --force", c.Out)
	}
	if c.Quiet {
		con = &console{in: con.in, out: io.Discard, err: io.Discard}
	}
	var f *reference.File
	var err error
	if c.From != "" {
		f, err = load(c.From, func(r io.Reader) (*reference.File, error) {
			return reference.FromRecorded(r, cmp.Or(c.ClaimedModel, c.Lane.Model))
		})
	} else {
		f, err = c.ask(ctx, con)
	}
	if f == nil {
		return err
	}
	var content bytes.Buffer
	if err := errors.Join(f.Write(&content), writable(c.Out)); err != nil {
		return err
	}
	if err := writePrivate(c.Out, content.Bytes()); err != nil {
		return err
	}
	_ = os.Remove(c.partial()) // there may be none
	p := c.phrases()
	fmt.Fprintln(con.out, p.Say("Wrote %s with %s. Keep it private.\nIts hash, which you may publish: %s", c.Out, f.Contents(p), f.Hash()))
	return nil
}

func (c *enrolCmd) phrases() probes.Phrases { return (&styleFlags{Lang: c.Lang}).phrases() }

// partialSuffix marks the file that holds an unfinished enrolment.
const partialSuffix = ".partial"

func (c *enrolCmd) partial() string { return c.Out + partialSuffix }

// ask enrols a live endpoint. A dry run returns no reference.
func (c *enrolCmd) ask(ctx context.Context, con *console) (*reference.File, error) {
	s, err := readSettings(c.Lane.EnvFile)
	if err != nil {
		return nil, err
	}
	cfg, err := config(&c.Lane, &c.Sending, s)
	if err != nil {
		return nil, err
	}
	e := llmverify.Enrolment{Requests: c.Requests, Kinds: c.Only}
	if e.Second, err = c.Second.lane(s, &cfg.Lane); err != nil {
		return nil, err
	}
	if e.Substitute, err = c.Substitute.lane(s, &cfg.Lane); err != nil {
		return nil, err
	}
	bar := newProgress(con.err, c.Quiet)
	bar.phrases = c.phrases()
	cfg.Claimed, cfg.Seed, cfg.Progress = c.ClaimedModel, c.Seed, bar.update
	cfg.Checkpoint = func(state []byte) error { return writePrivate(c.partial(), state) }
	run, err := llmverify.StartEnrolment(cfg, e)
	if err != nil {
		return nil, err
	}
	if c.Sending.DryRun {
		return nil, printEstimate(con, c.phrases(), run.Estimate(), cfg.Limits, false)
	}
	if err := errors.Join(writable(c.Out), c.resume(con, run)); err != nil {
		return nil, err
	}
	fmt.Fprintln(con.err, c.phrases().Say("Requests to enrol: up to %s, plus retries and hidden reasoning.", spendText(c.phrases(), run.Estimate().Usual)))
	err = run.Finish(ctx)
	if bar.close(); err != nil {
		return nil, err
	}
	f, err := run.Reference()
	switch _, outage := errors.AsType[*reference.Outage](err); {
	case outage:
		err = fmt.Errorf("%w. Once that is put right, the same command carries on from %s", err, c.partial())
	case err != nil && run.Stopped() != "":
		err = fmt.Errorf("%w. The same command carries on from %s, where what was spent counts toward its limits", err, c.partial())
	case err != nil:
		_ = os.Remove(c.partial()) // carrying on would end the same way
	default:
		return f, nil
	}
	return nil, &exitError{code: exitInconclusive, err: err}
}

func (c *enrolCmd) resume(con *console, run *llmverify.Run) error {
	state, err := os.ReadFile(c.partial())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = run.Restore(state)
	}
	if err != nil {
		return fmt.Errorf("%s: %w. Delete it to start afresh", c.partial(), err)
	}
	fmt.Fprintln(con.err, c.phrases().Say("Carrying on from %s.", c.partial()))
	return nil
}

// writePrivate replaces a file in one step, so that a crash leaves the old one whole.
func writePrivate(path string, data []byte) error {
	f, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
