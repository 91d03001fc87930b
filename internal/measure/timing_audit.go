package main

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/report"
)

// timingSeed is one that no test uses.
const timingSeed = 90210

// auditTimings run against simulated lanes that answer at once, in this process.
var auditTimings = []timed{
	{name: "`--help`", prepare: fixed("--help")},
	{name: "`probes`", prepare: fixed("probes")},
	{name: "`completion`", prepare: fixed("completion", "bash")},
	{name: "`demo`", prepare: fixed("demo", "--no-open")},
	{"`questions`", "a band", 10, 1000, func(b *bench, n int) (work, error) {
		return b.command(0, "questions", "--seed", fmt.Sprint(timingSeed), "--count", strconv.Itoa(n)), nil
	}},
	{name: "`run`", prepare: func(b *bench, _ int) (work, error) { return b.audit("run", "-o", "r.html") }},
	{name: "`run --depth forensic --reference`", prepare: func(b *bench, _ int) (work, error) {
		if err := b.enrol(1000); err != nil {
			return nil, err
		}
		return b.audit("run", "--depth", "forensic", "--reference", "reference", "-o", "r.html")
	}},
	{"`run --context`", "tokens", 20_000, 1_000_000, func(b *bench, n int) (work, error) {
		return b.audit("run", "--context", strconv.Itoa(n), "-o", "r.html")
	}},
	{"`enrol`", "requests", 300, 3000, func(b *bench, n int) (work, error) {
		return b.audit("enrol", "--requests", strconv.Itoa(n), "--force", "-o", "reference")
	}},
	{"`enrol --from`", "answers", 500, 50_000, func(b *bench, n int) (work, error) {
		var lines bytes.Buffer
		r := generator.Rand(timingSeed, "answers")
		for range n {
			fmt.Fprintf(&lines, `{"prompt":"Name a number below %d.","answer":"%d"}`+"\n", 50+r.IntN(20), r.IntN(1+r.IntN(50)))
		}
		return b.command(0, "enrol", "--from", "answers", "--model", sim.DefaultModel, "--force", "-o", "reference"), b.write("answers", lines.Bytes())
	}},
	{"`replay`, writing every format", "items", 20, 1000, func(b *bench, n int) (work, error) {
		page, err := b.page(n)
		if err != nil {
			return nil, err
		}
		return b.command(0, "replay", "r.html", "--quiet", "-o", "again.html", "--json", "r.json", "--junit", "r.xml", "--markdown", "r.md", "--baseline", "r.html"), b.write("r.html", page)
	}},
	{"`compare`", "lanes", 3, 120, func(b *bench, n int) (work, error) {
		lanes := []byte("version: 1\ndefaults: {model: " + sim.DefaultModel + "}\nlanes:\n")
		for i := range n {
			lane, err := sim.New(sim.Config{Seed: uint64(i)})
			if err != nil {
				return nil, err
			}
			lanes = fmt.Appendf(lanes, "  - {name: lane-%d, base_url: %q}\n", i, b.serve(lane))
		}
		return b.command(0, "compare", "lanes.yaml", "--seed", fmt.Sprint(timingSeed), "--quiet", "-o", "pages"), b.write("lanes.yaml", lanes)
	}},
	{"`simulate`, one request over HTTP", "words", 100, 100_000, func(b *bench, n int) (work, error) {
		lane, err := sim.New(sim.Config{})
		if err != nil {
			return nil, err
		}
		url := b.serve(lane) + "/v1/chat/completions"
		body := fmt.Appendf(nil, `{"model":%q,"messages":[{"role":"user","content":%q}]}`, lane.Model(), strings.Repeat("plain words ", n/2))
		return call(func() error { _, err := post(b.ctx, url, body); return err }), nil
	}},
	{"Library: `Audit`, with a reference", "items", 20, 1000, func(b *bench, n int) (work, error) {
		cfg, err := b.referenced(n)
		return call(func() error { _, err := llmverify.Audit(b.ctx, cfg); return err }), err
	}},
	{"Library: `Enrol`", "requests", 300, 3000, func(b *bench, n int) (work, error) {
		return call(func() error { _, _, err := b.enrolled(n); return err }), nil
	}},
	{"Library: `report.Read`, `Replay`, `WriteHTML`", "items", 20, 1000, func(b *bench, n int) (work, error) {
		page, err := b.page(n)
		return call(func() error {
			r, err := report.Read(bytes.NewReader(page))
			if err == nil {
				r, err = llmverify.Replay(r, llmverify.Config{})
			}
			if err != nil {
				return err
			}
			return r.WriteHTML(io.Discard)
		}), err
	}},
}

func fixed(args ...string) func(*bench, int) (work, error) {
	return func(b *bench, _ int) (work, error) { return b.command(0, args...), nil }
}

// audit runs a command against an honest lane.
func (b *bench) audit(args ...string) (work, error) {
	lane, err := sim.New(sim.Config{Seed: timingSeed})
	if err != nil {
		return nil, err
	}
	return b.command(0, append(args, "--base-url", b.serve(lane), "--model", lane.Model(), "--seed", fmt.Sprint(timingSeed), "--quiet")...), nil
}

// enrolled returns an honest lane and its reference.
func (b *bench) enrolled(requests int) (llmverify.Config, *reference.File, error) {
	lane, err := sim.New(sim.Config{Seed: timingSeed})
	if err != nil {
		return llmverify.Config{}, nil, err
	}
	cfg := llmverify.Config{Lane: llmverify.Lane{URL: "http://lane.invalid", Model: lane.Model()}, Transport: lane.Transport(), Seed: new(uint64(timingSeed))}
	f, err := llmverify.Enrol(b.ctx, cfg, llmverify.Enrolment{Requests: requests})
	return cfg, f, err
}

// enrol saves an honest lane's reference.
func (b *bench) enrol(requests int) error {
	_, f, err := b.enrolled(requests)
	var file bytes.Buffer
	if err == nil {
		err = f.Write(&file)
	}
	if err != nil {
		return err
	}
	return b.write("reference", file.Bytes())
}

// referenced configures an audit that asks so many of a reference's items, and keeps them whole.
func (b *bench) referenced(items int) (llmverify.Config, error) {
	cfg, f, err := b.enrolled(max(300, 4*items))
	cfg.Reference, cfg.Items, cfg.Reveal = f, items, true
	return cfg, err
}

// page returns such an audit's HTML report.
func (b *bench) page(items int) ([]byte, error) {
	cfg, err := b.referenced(items)
	if err != nil {
		return nil, err
	}
	r, err := llmverify.Audit(b.ctx, cfg)
	if err != nil {
		return nil, err
	}
	var page bytes.Buffer
	err = r.WriteHTML(&page)
	return page.Bytes(), err
}
