package llmverify_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/report"
)

const testKey = "sk-test-4f9c2a71d03b5e68"

// simulated returns the configuration that audits a simulated lane.
func simulated(t testing.TB, c sim.Config, behaviours ...string) llmverify.Config {
	t.Helper()
	c.Key, c.Behaviours = testKey, behaviours
	if c.PerToken == 0 {
		c.FirstToken, c.PerToken = 300*time.Millisecond, 15*time.Millisecond
	}
	lane, err := sim.New(c)
	if err != nil {
		t.Fatal(err)
	}
	return llmverify.Config{Lane: llmverify.Lane{URL: "http://lane.test", Model: lane.Model(), Key: testKey}, Transport: lane.Transport(), Seed: &c.Seed}
}

// onFakeClock runs a subtest in which the lanes' delays take no real time.
func onFakeClock(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, test)
	})
}

func audit(t testing.TB, cfg llmverify.Config) *report.Report {
	t.Helper()
	r, err := llmverify.Audit(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// explain lists a report's verdict and the findings that are not passes.
func explain(r *report.Report) string {
	var b strings.Builder
	fmt.Fprintf(&b, "seed %d: %s (exit %d) after %d requests: %s", r.Seed, r.Verdict.Outcome, r.Verdict.ExitCode, r.RequestCount, r.Verdict.Reason)
	for _, f := range r.Results {
		if f.Status != probes.Pass && f.Status != probes.Skip {
			fmt.Fprintf(&b, "\n\t%s %s: %s", f.ID, f.Status, f.Summary)
		}
	}
	return b.String()
}

// completions counts the requests that a model answered.
func completions(r *report.Report) (n int) {
	for _, x := range r.Transcript.Exchanges {
		for _, a := range x.Attempts {
			if a.Spent.OutputTokens > 0 {
				n++
			}
		}
	}
	return n
}

// checkReplay judges a report again from its HTML alone.
func checkReplay(t *testing.T, r *report.Report) {
	t.Helper()
	var page bytes.Buffer
	if err := r.WriteHTML(&page); err != nil {
		t.Fatal(err)
	}
	stored, err := report.Read(&page)
	if err != nil {
		t.Fatal(err)
	}
	again, err := llmverify.Replay(stored, llmverify.Config{})
	if err != nil {
		t.Fatal(err)
	}
	for i, pair := range [][2]any{{r.Verdict, again.Verdict}, {r.Results, again.Results}, {r.Spent, again.Spent}} {
		if was, is := asJSON(t, pair[0]), asJSON(t, pair[1]); was != is {
			at := 0
			for at < min(len(was), len(is)) && was[at] == is[at] {
				at++
			}
			t.Errorf("part %d of the replay differs:\n was %.400s\n  is %.400s", i, was[max(0, at-150):], is[max(0, at-150):])
		}
	}
}

func asJSON(t testing.TB, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
