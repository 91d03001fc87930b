package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	llmverify "github.com/llmverify/llm-verify"
)

const oneLane = "lanes:\n  - base_url: https://lane.test\n    model: m\n"

func lanesOf(t *testing.T, dir, file string) (llmverify.Comparison, error) {
	f, err := readLanes(strings.NewReader(file))
	if err != nil {
		return llmverify.Comparison{}, err
	}
	return f.comparison(t.Context(), nil, dir)
}

func TestLanesTakeEvidenceSettings(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "policy.yaml"), []byte("tcb_statuses: [UpToDate]\n"), 0o600))
	c, err := lanesOf(t, dir, oneLane+"    verifiers: [seal-node]\n    require_verifier: true\n    tdx_policy: policy.yaml\n")
	check(t, err)
	if pins := c.Lanes[0].Config.Pins; !pins.Verifiers.Require || len(pins.Verifiers.Verifiers) != 1 || len(pins.TDX.Statuses) != 1 {
		t.Errorf("%+v", pins)
	}
}

func TestLanesAsPeopleWriteThem(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "trust.toml"), nil, 0o600))
	c, err := lanesOf(t, dir, "---\n# Ours\nL"+oneLane[1:]+`    name: !!str 007
    max_requests: 010
    skip: [&slow ttft, jitter]
    only: [*slow]
    headers: {X-Empty: , X-Team: 1.50}
    tensorseed_config: trust.toml
---
`)
	check(t, err)
	lane, cfg := c.Lanes[0], c.Lanes[0].Config
	if lane.Name != "007" || cfg.Limits.Requests != 10 || !slices.Equal(slices.Concat(cfg.Selection.Skip, cfg.Selection.Only), []string{"ttft", "jitter", "ttft"}) ||
		cfg.Lane.Header.Get("X-Empty") != "" || cfg.Lane.Header.Get("X-Team") != "1.50" {
		t.Errorf("%+v", lane)
	}
	for file, want := range map[string]string{
		oneLane + "---\n" + oneLane:           "a second document begins at line 5",
		oneLane + "    max_cost: [1, 200]":    "max-cost takes one value",
		oneLane + "    name: {a: b}":          "name has a list or a mapping",
		oneLane + "    name: [[a]]":           "name has a list or a mapping",
		oneLane + "    headers: {A: [1, 2]}":  "headers has a list or a mapping",
		oneLane + "    api_key: ${KEY}":       "api_key_env",
		oneLane + "    name: caf\xe9":         "not UTF-8",
		"version:\u00a01\n" + oneLane:         "line 1 has a no-break space",
		strings.Repeat("[", 100_000):          "nested more than 64 deep",
		strings.Repeat("- ", 100_000) + "end": "nested more than 64 deep",
	} {
		if _, err := lanesOf(t, dir, file); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.100q gives %v, want %q", file, err, want)
		}
	}
}

// FuzzLanes stops before the files and addresses that a lane names are opened.
func FuzzLanes(f *testing.F) {
	f.Add(oneLane + "    headers: {A: 1}\n    body: {a: [1]}\n    name: !!str |\n      a\n")
	f.Add("defaults: &d {max_cost: 2.50, skip: [&a x, *a]}\naccounts: {a: {max_time: 1m}}\nlanes:\n- <<: *d\n  pace: 1-2\n")
	f.Add("- {url: a, model: b}")
	f.Fuzz(func(t *testing.T, file string) {
		lanes, err := readLanes(strings.NewReader(file))
		if err != nil {
			return
		}
		if len(lanes.Lanes) == 0 {
			t.Error("no lanes, and no error")
		}
		for _, lane := range append(lanes.Lanes, lanes.Defaults) {
			if flags, err := lane.flags(); err == nil {
				_ = parseFlags(flags, &listedLane{})
			}
		}
	})
}
