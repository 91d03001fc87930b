package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/probes/suite"
	"github.com/llmverify/llm-verify/scoring"
	"github.com/llmverify/llm-verify/wire"
)

type answersCmd struct {
	Dir string `arg:"" help:"The directory of random-number.jsonl and ten-questions.jsonl."`
	rows
	Seed     uint64 `default:"20270103" help:"The first seed."`
	Shuffles int    `default:"5" help:"How many ways to split each model's answers."`
}

func (c *answersCmd) Run(ctx context.Context) error {
	trialHeader()
	for _, part := range []struct {
		name string
		run  func(context.Context) error
	}{{"fresh", c.fresh}, {"number", c.numbers}, {"packs", c.packs}} {
		if c.wants(part.name) {
			if err := part.run(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// fresh enrols simulated flagships on graded questions alone, and sells a mid-tier model as each.
func (c *answersCmd) fresh(ctx context.Context) error {
	const runsEach = 40
	config := func(tier string, seed uint64) (llmverify.Config, error) {
		lane, err := sim.New(sim.Config{Tier: tier, Seed: seed})
		if err != nil {
			return llmverify.Config{}, err
		}
		return llmverify.Config{
			Lane: llmverify.Lane{URL: "http://lane.invalid", Model: lane.Model()}, Transport: lane.Transport(),
			Seed: &seed, Selection: suite.Selection{Only: []string{reference.ID}},
		}, nil
	}
	files, err := overSeeds(c.Seed, 2*c.Shuffles, 2, func(seed uint64) (*reference.File, error) {
		cfg, err := config("large", seed)
		if err != nil {
			return nil, err
		}
		return llmverify.Enrol(ctx, cfg, llmverify.Enrolment{Kinds: []reference.Kind{reference.QuestionItems}})
	})
	if err != nil {
		return err
	}
	for _, tier := range []string{"mid", "large"} {
		results, err := overSeeds(c.Seed+1000, runsEach*len(files), 2, func(seed uint64) (result, error) {
			cfg, err := config(tier, seed)
			if cfg.Reference = files[seed%uint64(len(files))]; err != nil {
				return result{}, err
			}
			return compare(ctx, cfg)
		})
		if err != nil {
			return err
		}
		trialRow("Simulated "+tier+" tier sold as large, fresh questions alone", 16, results)
	}
	return nil
}

func readLines[T any](path string) (all []T, err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	for lines := json.NewDecoder(f); lines.More(); {
		var line T
		if err := lines.Decode(&line); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		all = append(all, line)
	}
	return all, nil
}

func (c *answersCmd) numbers(ctx context.Context) error {
	lines, err := readLines[struct {
		Model   string
		Answers []json.Number
	}](filepath.Join(c.Dir, "random-number.jsonl"))
	models := map[string][]string{}
	for _, line := range lines {
		for _, n := range line.Answers {
			models[line.Model] = append(models[line.Model], n.String())
		}
	}
	if err != nil {
		return err
	}
	// 64 answers are kept back, since a run asks that many at most.
	return c.pairs(ctx, "One random number", models, 64, 60)
}

func (c *answersCmd) packs(ctx context.Context) error {
	lines, err := readLines[struct {
		Model   string
		Answers map[string]json.RawMessage
	}](filepath.Join(c.Dir, "ten-questions.jsonl"))
	models := map[string][]string{}
	for _, line := range lines {
		var reply strings.Builder
		for i, name := range slices.Sorted(maps.Keys(line.Answers)) {
			fmt.Fprintf(&reply, "%d. %s\n", i+1, line.Answers[name])
		}
		models[line.Model] = append(models[line.Model], reply.String())
	}
	if err != nil {
		return err
	}
	return c.pairs(ctx, "Packs of ten", models, 1, 11)
}

// pairs enrols each model from its answers, less some kept back, and tests every model's answers against it.
func (c *answersCmd) pairs(ctx context.Context, name string, models map[string][]string, keptBack, within int) error {
	names := slices.Sorted(maps.Keys(models))
	var honest, others []result
	confused := map[string]int{}
	for shuffle := range uint64(c.Shuffles) {
		for _, model := range names {
			answers := shuffled(models[model], c.Seed+shuffle, model)
			var recorded bytes.Buffer
			for _, answer := range answers[keptBack:] {
				_ = json.NewEncoder(&recorded).Encode(map[string]string{"prompt": "The recorded prompt.", "answer": answer}) // strings always encode
			}
			f, err := reference.FromRecorded(&recorded, "")
			if err != nil {
				return err
			}
			results, err := overSeeds(0, len(names), 2, func(i uint64) (result, error) {
				lane := &playback{answers: answers[:keptBack]}
				if names[i] != model {
					lane.answers = shuffled(models[names[i]], c.Seed+shuffle, model)
				}
				cfg := llmverify.Config{
					Lane: llmverify.Lane{URL: "http://lane.invalid", Model: "recorded"}, Transport: lane, Concurrency: 1,
					Seed: new(c.Seed + shuffle), Reference: f, Selection: suite.Selection{Only: []string{reference.ID}},
				}
				return compare(ctx, cfg)
			})
			if err != nil {
				return err
			}
			for i, r := range results {
				if names[i] == model {
					honest = append(honest, r)
				} else if others = append(others, r); r.outcome != scoring.Fail {
					confused[names[i]+" sold as "+model+": "+string(r.outcome)]++
				}
			}
		}
	}
	trialRow(name+": another model", within, others)
	trialRow(name+": the same model", 0, honest)
	for _, pair := range slices.Sorted(maps.Keys(confused)) {
		if 2*confused[pair] > c.Shuffles {
			fmt.Fprintln(os.Stderr, "usually not told apart:", pair)
		}
	}
	return nil
}

func shuffled(answers []string, seed uint64, name string) []string {
	answers = slices.Clone(answers)
	generator.Rand(seed, name).Shuffle(len(answers), func(i, j int) { answers[i], answers[j] = answers[j], answers[i] })
	return answers
}

// A playback is a lane that gives recorded answers in turn, and none when they run out.
type playback struct {
	mu      sync.Mutex
	answers []string
}

func (p *playback) RoundTrip(in *http.Request) (*http.Response, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	asked, err := io.ReadAll(in.Body)
	reply := wire.Reply{Text: "Hello.", Stop: wire.StopEnd}
	if bytes.Contains(asked, []byte("The recorded prompt.")) {
		if reply.Text = ""; len(p.answers) > 0 {
			reply.Text, p.answers = p.answers[0], p.answers[1:]
		}
	}
	body, encoding := wire.EncodeReply(wire.Chat, &reply)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))}, errors.Join(err, encoding)
}
