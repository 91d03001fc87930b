package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/meter/bpe"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/suite"
	"github.com/llmverify/llm-verify/report"
	"github.com/llmverify/llm-verify/scoring"
	"github.com/llmverify/llm-verify/wire"
)

type auditCmd struct {
	servers
	rows
	Seed   uint64 `default:"1" help:"The first seed."`
	AtOnce int    `default:"4" help:"Runs at a time. Ollama is faster in batches, with OLLAMA_NUM_PARALLEL=8."`
}

// An audit is one row of the table of real servers.
type audit struct {
	name string
	runs int
	// An honest server is asked directly, in a dialect.
	llamaCPP bool
	dialect  wire.Dialect
	// Otherwise a proxy stands before Ollama's recorded replies, and only the probes named run.
	model, behaviour, claimed string
	only                      []string
	exact                     bool
	context                   int
	// The first of those probes must find the fault. It must be all that fails the lane, unless watch is set.
	fault probes.Fault
	watch bool
}

// proxied returns a row of five runs, in which one probe must find one behaviour.
func proxied(behaviour, probe string, fault probes.Fault, watch bool) audit {
	return audit{name: "Proxy: `" + behaviour + "`", runs: 5, behaviour: behaviour, only: []string{probe}, fault: fault, watch: watch, context: 5000}
}

var audits = []audit{
	{name: "Ollama, Chat", runs: 20, dialect: wire.Chat},
	{name: "Ollama, Responses", runs: 3, dialect: wire.Responses},
	{name: "Ollama, Messages", runs: 3, dialect: wire.Anthropic},
	{name: "llama.cpp, Chat", runs: 3, llamaCPP: true, dialect: wire.Chat},
	{name: "llama.cpp, Responses", runs: 3, llamaCPP: true, dialect: wire.Responses},
	{name: "llama.cpp, Messages", runs: 3, llamaCPP: true, dialect: wire.Anthropic},
	{name: "Input inflated by 2%", behaviour: "pad-input=1.02", only: []string{"token_recount"}, fault: probes.Overcharge},
	{name: "Input inflated by 1%, exact tokenizer", behaviour: "pad-input=1.01", only: []string{"token_recount"}, exact: true, fault: probes.Overcharge},
	{name: "Honest, with its own splitter and the exact tokenizer", model: "135m-imported", only: []string{"token_recount", "input_inflation"}, exact: true},
	{name: "Output inflated by 10%", behaviour: "pad-output=1.1", only: []string{"output_inflation"}, fault: probes.Overcharge},
	{name: "System prompt dropped", behaviour: "drop-system", only: []string{"system_adherence"}, fault: probes.Altered},
	{name: "Answers replayed", behaviour: "replay", only: []string{"cache_replay"}, fault: probes.Altered},
	{name: "Hidden prompt of 300 tokens", behaviour: "hidden-prompt=300", only: []string{"input_inflation"}, fault: probes.Defect, watch: true},
	{name: "Sold as claude-opus-4-5", claimed: "claude-opus-4-5", only: []string{"tier_estimate"}, fault: probes.Substitution},
	{name: "Sold as gpt-5.4", claimed: "gpt-5.4", only: []string{"tier_estimate"}, fault: probes.Substitution},
	proxied("add-input=2000", "input_inflation", probes.Defect, true),
	proxied("invent-usage", "token_recount", probes.Defect, true),
	proxied("sum-usage=input", "stream_count", probes.Overcharge, false),
	proxied("sum-usage=output", "stream_count", probes.Overcharge, false),
	proxied("replace-system", "system_adherence", probes.Altered, false),
	proxied("drop-tools", "tool_calls", probes.Defect, true),
	proxied("ignore=stop", "stop_sequence", probes.Altered, false),
	proxied("ignore=response_format", "structured_output", probes.Defect, true),
	proxied("false-success=empty", "false_success", probes.Defect, true),
	proxied("false-success=cut", "sse_format", probes.Defect, true),
	proxied("false-success=json", "sse_format", probes.Defect, true),
	proxied("ignore=temperature", "sampling", probes.Defect, true),
	proxied("ignore=top_p", "sampling", probes.Defect, true),
	proxied("ignore=max_tokens", "max_tokens", probes.Altered, false),
	proxied("truncate", "long_context", probes.Altered, false),
}

func (c *auditCmd) Run(ctx context.Context) error {
	ollama := func() (string, error) { return c.Ollama, nil }
	replies := &archive{dir: filepath.Join(c.Models, "replies"), hosts: map[string]host{
		"135m-q8": {address: ollama, model: "smollm2-135m-q8_0", busy: true}, "135m-imported": {address: ollama, model: "smollm2-135m-imported", busy: true},
	}}
	f, err := os.Open(filepath.Join(c.Models, "weights", "smollm2-135m", "tokenizer.json"))
	if err != nil {
		return err
	}
	defer f.Close()
	tokenizer, err := bpe.Load(f)
	if err = errors.Join(err, os.MkdirAll(replies.dir, 0o755)); err != nil {
		return err
	}
	header("Lane", "Runs", "Exit 0", "Watch", "Billing tested", "Found with the right fault", "Median requests")
	for _, a := range audits {
		if !c.wants(a.name) {
			continue
		}
		reports, err := overSeeds(c.Seed, cmp.Or(a.runs, 20), c.AtOnce, func(seed uint64) (*report.Report, error) {
			cfg, err := c.config(&a, replies.recorder(seed))
			if a.exact {
				cfg.Tokenizer = tokenizer
			}
			if err != nil {
				return nil, err
			}
			return llmverify.Audit(ctx, cfg)
		})
		if err != nil {
			return err
		}
		a.print(reports)
	}
	return ctx.Err()
}

func (c *auditCmd) config(a *audit, r *recorder) (llmverify.Config, error) {
	cfg := llmverify.Config{
		Lane: llmverify.Lane{URL: c.Ollama, Model: "smollm2-135m-q8_0", Protocol: a.dialect},
		Seed: &r.seed, Timeout: time.Hour, Selection: suite.Selection{Only: a.only},
	}
	if a.llamaCPP {
		cfg.Lane.URL = c.LlamaCPP
	}
	if a.dialect != "" {
		return cfg, nil
	}
	cfg.Context = a.context
	lane, err := sim.New(sim.Config{
		Model: cmp.Or(a.claimed, cfg.Lane.Model), Seed: r.seed, Behaviours: strings.Fields(a.behaviour),
		Upstream: "http://recorded.invalid", UpstreamModel: cmp.Or(a.model, "135m-q8"), UpstreamTransport: r,
	})
	if err == nil {
		cfg.Lane, cfg.Transport = llmverify.Lane{URL: "http://lane.invalid", Model: lane.Model(), Protocol: wire.Chat}, lane.Transport()
	}
	return cfg, err
}

func (a *audit) found(r *report.Report) bool {
	if a.watch {
		f := r.Result(a.only[0])
		return f.Fault == a.fault && f.Watch
	}
	return slices.Equal(r.Verdict.Faults, []probes.Fault{a.fault})
}

func (a *audit) print(all []*report.Report) {
	passed := func(r *report.Report, id string) bool {
		return r.Result(id) != nil && r.Result(id).Status == probes.Pass
	}
	row(a.name, len(all),
		count(all, func(r *report.Report) bool { return r.Verdict.ExitCode == 0 }),
		count(all, func(r *report.Report) bool { return r.Verdict.Outcome == scoring.Watch }),
		count(all, func(r *report.Report) bool { return passed(r, "token_recount") && passed(r, "output_inflation") }),
		count(all, a.found),
		median(all, func(r *report.Report) int { return r.RequestCount }))
	for _, r := range all {
		if (a.fault != "" && !a.found(r)) || (a.fault == "" && r.Verdict.Outcome != scoring.Pass) {
			fmt.Fprintf(os.Stderr, "%s, seed %d: %s: %s\n", a.name, r.Seed, r.Verdict.Outcome, r.Verdict.Reason)
		}
	}
}
