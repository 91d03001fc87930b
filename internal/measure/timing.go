package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

type timingCmd struct {
	rows
	Program string `arg:"" type:"existingfile" help:"The built llm-verify."`
	Runs    int    `default:"3" help:"Runs of each input. The median is printed."`
}

// A timed is one row of the timing table: a command or a library call, on a small input and a large one.
type timed struct {
	name string
	// unit says what the sizes count. With no large size, the row has one input.
	unit         string
	small, large int
	// prepare makes an input of a size, and returns the work to time.
	prepare func(b *bench, size int) (work, error)
}

// A work returns its peak memory in bytes, or zero if that is not known.
type work func() (peak uint64, err error)

// A bench is a folder for one input, and the servers that go with it.
type bench struct {
	ctx          context.Context
	program, dir string
	cleanups     []func()
}

// write saves a file in the folder, where commands run.
func (b *bench) write(name string, data []byte) error {
	return os.WriteFile(filepath.Join(b.dir, name), data, 0o600)
}

// serve returns a handler's address on loopback.
func (b *bench) serve(h http.Handler) string {
	s := httptest.NewServer(h)
	b.cleanups = append(b.cleanups, s.Close)
	return s.URL
}

// command runs the program under GNU time. It must exit with the code given.
func (b *bench) command(exit int, args ...string) work {
	return func() (uint64, error) {
		log := filepath.Join(b.dir, "peak")
		cmd := exec.CommandContext(b.ctx, "time", append([]string{"--quiet", "-f", "%M", "-o", log, b.program}, args...)...)
		var said bytes.Buffer
		cmd.Dir, cmd.Stderr = b.dir, &said
		if err := cmd.Run(); cmd.ProcessState.ExitCode() != exit {
			return 0, errors.Join(fmt.Errorf("%s did not exit with %d: %s", strings.Join(args, " "), exit, &said), err)
		}
		text, err := os.ReadFile(log)
		if err != nil {
			return 0, err
		}
		kilobytes, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
		return kilobytes << 10, err
	}
}

// call times a library call, whose memory cannot be told from this program's.
func call(f func() error) work { return func() (uint64, error) { return 0, f() } }

func (c *timingCmd) Run(ctx context.Context) error {
	header("What", "Small", "Time", "Memory", "Large", "Time", "Memory")
	for _, t := range slices.Concat(auditTimings, meterTimings, evidenceTimings) {
		if !c.wants(t.name) {
			continue
		}
		small, err := c.measure(ctx, &t, t.small)
		large := []any{"", "", ""}
		if err == nil && t.large > 0 {
			large, err = c.measure(ctx, &t, t.large)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
		row(slices.Concat([]any{t.name}, small, large)...)
	}
	return nil
}

// measure returns the cells for one input.
func (c *timingCmd) measure(ctx context.Context, t *timed, size int) ([]any, error) {
	dir, err := os.MkdirTemp("", "timing")
	if err != nil {
		return nil, err
	}
	b := &bench{ctx: ctx, program: c.Program, dir: dir}
	defer func() {
		for _, cleanup := range b.cleanups {
			cleanup()
		}
		os.RemoveAll(dir)
	}()
	run, err := t.prepare(b, size)
	if err != nil {
		return nil, err
	}
	took, peak := make([]time.Duration, c.Runs), uint64(0)
	for i := range took {
		start := time.Now()
		used, err := run()
		if err != nil {
			return nil, err
		}
		took[i], peak = time.Since(start), max(peak, used)
	}
	input, memory := "", ""
	if t.unit != "" {
		input = humanize.Comma(int64(size)) + " " + t.unit
	}
	if peak > 0 {
		memory = humanize.Bytes(peak)
	}
	return []any{input, humanize.SIWithDigits(median(took, time.Duration.Seconds), 1, "s"), memory}, nil
}
