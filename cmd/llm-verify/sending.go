package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
)

// sendingFlags say how much may be sent, and how fast.
type sendingFlags struct {
	Depth       depth      `placeholder:"NAME" help:"fast, balanced (the default) or forensic."`
	DryRun      bool       `help:"Print what the run may spend, and send nothing."`
	Limits      limitFlags `embed:""`
	Timeout     duration   `placeholder:"TIME" help:"How long one request may take (default: 120 seconds)."`
	Concurrency int        `placeholder:"N" help:"The most requests in flight (default: 8). A 429 lowers it."`
	Pace        pace       `placeholder:"MIN-MAX" help:"Send one request at a time, with a random pause between, such as 5s-30s."`
	Prices      string     `placeholder:"FILE" help:"A price file, to use before the built-in prices."`
}

type limitFlags struct {
	MaxCost     *decimal.Decimal `placeholder:"AMOUNT" help:"Stop rather than spend more than this, in the price's currency."`
	MaxTokens   *int64           `placeholder:"N" help:"Stop rather than use more tokens than this, input and output together."`
	MaxRequests *int             `placeholder:"N" help:"Stop rather than send more requests than this."`
	MaxTime     *duration        `placeholder:"TIME" help:"Stop after this long, such as 10m."`
}

// limits refuses a zero, which the library would read as no limit at all.
func (f *limitFlags) limits() (llmverify.Limits, error) {
	l := llmverify.Limits{
		Requests: *cmp.Or(f.MaxRequests, new(0)), Tokens: *cmp.Or(f.MaxTokens, new(int64(0))),
		Cost: *cmp.Or(f.MaxCost, &decimal.Zero), Time: time.Duration(*cmp.Or(f.MaxTime, new(duration(0)))),
	}
	if (f.MaxRequests != nil && l.Requests == 0) || (f.MaxTokens != nil && l.Tokens == 0) || (f.MaxCost != nil && l.Cost.IsZero()) || (f.MaxTime != nil && l.Time == 0) {
		return l, errors.New("a limit must be above 0: leave it out for none, or use --dry-run to send nothing")
	}
	return l, nil
}

func (f *sendingFlags) apply(cfg *llmverify.Config) (err error) {
	cfg.Depth, cfg.Timeout, cfg.Concurrency = probes.Depth(f.Depth), time.Duration(f.Timeout), f.Concurrency
	if cfg.Limits, err = f.Limits.limits(); err != nil {
		return err
	}
	cfg.MinPause, cfg.MaxPause = time.Duration(f.Pace.min), time.Duration(f.Pace.max)
	cfg.Prices, err = load(f.Prices, meter.ReadPrices)
	return err
}

// load reads the file that a flag names, or returns nil if it names none.
func load[T any](path string, read func(io.Reader) (*T, error)) (*T, error) {
	if path == "" {
		return nil, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	value, err := read(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

// A depth also takes the Rust llm-verify's aliases.
type depth probes.Depth

func (d *depth) UnmarshalText(text []byte) error {
	switch name := probes.Depth(strings.ToLower(string(text))); name {
	case probes.Fast, probes.Balanced, probes.Forensic:
		*d = depth(name)
	case "default":
		*d = depth(probes.Balanced)
	case "deep":
		*d = depth(probes.Forensic)
	default:
		return fmt.Errorf("unknown depth %q: use fast, balanced or forensic", text)
	}
	return nil
}

// A duration is a number of seconds, or has units.
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	s := strings.TrimSpace(string(text))
	if _, err := strconv.ParseFloat(s, 64); err == nil {
		s += "s"
	}
	parsed, err := time.ParseDuration(s)
	if days, ok := strings.CutSuffix(s, "d"); ok {
		var n uint64
		n, err = strconv.ParseUint(days, 10, 16)
		parsed = time.Duration(n) * 24 * time.Hour
	}
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a time: write seconds, or 500ms, 10m, 1h or 30d", text)
	}
	*d = duration(parsed)
	return nil
}

// A pace is one duration, or a range of them.
type pace struct{ min, max duration }

func (p *pace) UnmarshalText(text []byte) error {
	low, high, isRange := strings.Cut(string(text), "-")
	if !isRange {
		high = low
	}
	if err := p.min.UnmarshalText([]byte(low)); err != nil {
		return err
	}
	return p.max.UnmarshalText([]byte(high))
}
