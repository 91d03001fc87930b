package llmverify_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/report"
	"github.com/llmverify/llm-verify/scoring"
)

// market returns n lanes that sell the flagship. The first is a substitute, and the second merely fast.
func market(t *testing.T, n int, behaviours ...string) llmverify.Comparison {
	t.Helper()
	c := llmverify.Comparison{Seed: new(uint64(1))}
	for i := range n {
		lane := sim.Config{Model: flagship, Tier: "large", CheapModel: "mid", Seed: uint64(i), PerToken: time.Duration(15+i%3) * time.Millisecond}
		own := behaviours
		switch i {
		case 0:
			own = append(slices.Clip(own), "swap")
		case 1:
			lane.PerToken = 4 * time.Millisecond
		}
		cfg := simulated(t, lane, own...)
		cfg.Selection.ModelOnly = true
		c.Lanes = append(c.Lanes, llmverify.Entry{Name: fmt.Sprint("lane ", i), Config: cfg})
	}
	return c
}

func compare(t *testing.T, c llmverify.Comparison) *report.Comparison {
	t.Helper()
	result, err := llmverify.Compare(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestOutliersGoDeeperAndOnlyTheSubstituteFails(t *testing.T) {
	f := must(t, openReference)
	onFakeClock(t, "12 lanes", func(t *testing.T) {
		c := market(t, 12)
		for i := range c.Lanes {
			c.Lanes[i].Config.Reference = f
		}
		result := compare(t, c)
		for i, l := range result.Lanes {
			if deeper := l.Report.Depth == probes.Forensic; (i < 2 && !deeper) || (l.Verdict.Outcome == scoring.Pass) != (i > 0) {
				t.Errorf("%s, %q: %s", l.Name, l.Deeper, explain(l.Report))
			}
		}
		if !substituted(result.Lanes[0].Report) || result.ExitCode != 1 {
			t.Errorf("exit %d; %s", result.ExitCode, explain(result.Lanes[0].Report))
		}
		checkReplay(t, result.Lanes[1].Report)
	})
}

func TestAProfileSpeaksFromEightLanes(t *testing.T) {
	for n, speaks := range map[int]bool{7: false, 8: true} {
		onFakeClock(t, fmt.Sprint(n), func(t *testing.T) {
			result := compare(t, market(t, n))
			fast, usual := result.Lanes[1], result.Lanes[n-1]
			if (len(result.Models[0].Profile) > 0) != speaks || (fast.Deeper != "") != speaks || (usual.Verdict.Footing == probes.OnPeers) != speaks {
				t.Errorf("profile %v; the fast lane: %q; the last: %s", result.Models[0].Profile, fast.Deeper, explain(usual.Report))
			}
			if fast.Verdict.Outcome != scoring.Pass {
				t.Error(explain(fast.Report))
			}
		})
	}
}

func TestOneOfThreeIsTheOddOneOut(t *testing.T) {
	for name, behaviours := range map[string][]string{"open": nil, "closed": closed} {
		onFakeClock(t, name, func(t *testing.T) {
			result := compare(t, market(t, 3, behaviours...))
			want := [][]string{{"lane 1", "lane 2"}, {"lane 0"}}
			if m := result.Models[0]; !slices.EqualFunc(m.Groups, want, slices.Equal) {
				t.Errorf("groups %v, from %s", m.Groups, asJSON(t, m.Likeness))
			}
			// Peers alone never fail a lane.
			for i, l := range result.Lanes {
				if l.Verdict.Outcome != []scoring.Outcome{scoring.Watch, scoring.Pass, scoring.Pass}[i] {
					t.Error(l.Name, explain(l.Report))
				}
			}
		})
	}
}

func TestLanesShareAnAccountButNotAFailure(t *testing.T) {
	onFakeClock(t, "account", func(t *testing.T) {
		c := market(t, 5)
		c.Lanes[0].Config = simulated(t, sim.Config{}, "status=500")
		c.Lanes[1].Account, c.Lanes[2].Account = "shared", "shared"
		c.Accounts = map[string]llmverify.Limits{"shared": {Requests: 11}}
		c.Lanes[3].Config.Limits.Requests = 4
		result := compare(t, c)
		spent := func(i int) int { return result.Lanes[i].Spent.Requests }
		if spent(1) != 5 || spent(2) != 6 || spent(3) != 4 || result.ExitCode != 3 || result.Lanes[4].Verdict.Outcome != scoring.Pass {
			t.Errorf("exit %d: %s", result.ExitCode, asJSON(t, result.Lanes))
		}
	})
}

func TestTwoLanesThatDifferAreNotCalledAlike(t *testing.T) {
	onFakeClock(t, "two", func(t *testing.T) {
		result := compare(t, market(t, 2))
		var text strings.Builder
		if err := result.WriteText(&text, false); err != nil || !strings.Contains(text.String(), "It takes three") {
			t.Error(err, text.String())
		}
		if f := result.Lanes[0].Report.Result("peer_match"); f.Status != probes.Skip {
			t.Error(f.Status, f.Summary)
		}
	})
}
