package llmverify_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/wire"
)

var (
	rustTool  = flag.String("rust", "", "the path of the Rust llm-verify, to measure it on the same lanes")
	rustSeeds = flag.Int("rust-seeds", 5, "its runs of each lane, which take real time")
)

// rust returns the Rust llm-verify's cell in the scorecard, or "" if it was not given.
func (c *cheat) rust(t *testing.T) string {
	t.Helper()
	if *rustTool == "" {
		return ""
	}
	return fmt.Sprintf("%d of %d", c.rustNotices(t), *rustSeeds)
}

// plainFlags keeps what the Rust tool says of each lane without its behaviours.
var plainFlags sync.Map

// rustNotices counts the seeds on which the Rust tool fails or warns of something that it does not on the same lane
// without its behaviours. Its verdict says nothing here: the simulated model cannot answer its questions, so it rejects every lane.
func (c *cheat) rustNotices(t *testing.T) (n int) {
	t.Helper()
	depth := map[bool]string{true: "forensic", false: "balanced"}[strings.Contains(c.with, "forensic")]
	for i := range uint64(*rustSeeds) {
		config, dialect := c.lane(*firstSeed + i)
		flagged := rustFlags(t, config, dialect, depth)
		config.Behaviours = nil
		key := fmt.Sprint(config.Model, dialect, i, depth)
		plain, ok := plainFlags.Load(key)
		if !ok {
			plain, _ = plainFlags.LoadOrStore(key, rustFlags(t, config, dialect, depth))
		}
		if slices.ContainsFunc(flagged, func(result string) bool { return !slices.Contains(plain.([]string), result) }) {
			n++
		}
	}
	return n
}

// rustFlags returns the results that the Rust tool fails or warns of, apart from those of speed, which the machine's load decides.
func rustFlags(t *testing.T, config sim.Config, dialect wire.Dialect, depth string) (flagged []string) {
	t.Helper()
	// It speaks only two protocols, and its requests go one at a time.
	protocol := map[bool]string{true: "anthropic", false: "openai"}[dialect == wire.Anthropic]
	config.FirstToken, config.PerToken = 2*time.Millisecond, 0
	lane := httptest.NewServer(must(t, func() (*sim.Lane, error) { return sim.New(config) }))
	defer lane.Close()
	path := filepath.Join(t.TempDir(), "report.json")
	// It exits 2 for every lane, and leaves a report.
	_ = exec.CommandContext(t.Context(), *rustTool, "--base-url", lane.URL, "--model", config.Model, "--api-key", testKey, "--seed", fmt.Sprint(config.Seed),
		"--protocol", protocol, "--depth", depth, "--quiet", "-o", filepath.Dir(path), "--json", path).Run()
	var report struct {
		Results []struct{ ID, Group, Status string }
	}
	if err := json.Unmarshal(must(t, func() ([]byte, error) { return os.ReadFile(path) }), &report); err != nil {
		t.Fatal(err)
	}
	for _, r := range report.Results {
		if (r.Status == "fail" || r.Status == "warn") && r.Group != "perf" {
			flagged = append(flagged, r.ID+" "+r.Status)
		}
	}
	return flagged
}
