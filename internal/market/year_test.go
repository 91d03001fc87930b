package market_test

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/llmverify/llm-verify/internal/market"
	"github.com/llmverify/llm-verify/internal/market/demo"
	"github.com/llmverify/llm-verify/internal/market/markettest"
	"github.com/llmverify/llm-verify/internal/sim"
)

// oddities are the honest lanes of the year. The first few are the noisy ones.
var oddities = [][]string{
	{"unsteady=0.05"}, {"unsteady=0.05", "rotate-hosts"}, {"unsteady=0.1"}, {"template=40"}, {"refuse=logprobs"},
	{"default-system=30"}, {"cache=misses", "usage=provisional"}, {"rename=dated", "metadata-events"}, {}, {},
}

// troubled makes one request in a hundred fail, each device be down on one day
// in fifty, and all of them for six hours in every sixty days.
func (w *world) troubled() func(http.ResponseWriter, *http.Request) bool {
	var requests atomic.Uint64
	return func(rw http.ResponseWriter, r *http.Request) bool {
		hours := w.clock.Now().Unix() / 3600
		h := fnv.New32a()
		fmt.Fprint(h, hours/24, r.Header.Get(market.HeaderDevice))
		if h.Sum32()%50 != 0 && hours%(60*24) >= 6 && rand.NewPCG(*w.cfg.Seed, requests.Add(1)).Uint64()%100 != 0 {
			return false
		}
		rw.Header().Set("Retry-After", "0")
		http.Error(rw, `{"error":{"message":"Overloaded."}}`, http.StatusServiceUnavailable)
		return true
	}
}

func TestHonestLanesStayListed(t *testing.T) {
	t.Parallel()
	lanes, days := markettest.Size(t, "LANES", 10), markettest.Size(t, "DAYS", 21)
	w := newWorld(t, sqlite(t), func(c *market.Config) {
		c.Retention, c.LongestGap = day, time.Duration(markettest.Size(t, "GAP_DAYS", 7))*day
		c.PayoutHold = 2 * c.LongestGap
	})
	w.trust(markettest.Size(t, "ENROL", 400))
	// A fifth of the lanes sell a model that has no reference.
	const unreferenced = "gpt-4.1-mini"
	var ids []string
	for i := range lanes {
		r := offer(fmt.Sprint("device ", i))
		if i%5 == i/10%5 {
			r.Model = unreferenced
		}
		markettest.Check(t, w.gateway.Set(r.Device, sim.Config{Model: r.Model, Seed: uint64(i), Behaviours: oddities[i%len(oddities)]}))
		ids = append(ids, w.register(r))
	}
	for _, id := range ids {
		w.open(id)
	}
	start := w.Now()
	w.before = w.troubled()
	for d := range days {
		if w.wait(day); d%30 == 0 || d == days-1 {
			states, _, err := w.Counts(t.Context())
			markettest.Check(t, err)
			t.Logf("day %d: %v", d+1, states)
		}
	}

	var withdrawn, requests int
	var longest time.Duration
	var strongest float64
	outcomes := map[string]int{}
	for _, id := range ids {
		if slices.Contains(w.events(id), "lane.withdrawn") {
			withdrawn++
			t.Logf("withdrawn: %s", w.lane(id).Reason)
			continue
		}
		last := start
		for _, r := range w.runs(id, market.Sample, market.Forensic) {
			longest, last = max(longest, r.Started.Sub(last)), r.Started
			outcomes[fmt.Sprint(r.Kind, " ", r.Outcome)]++
			if requests += r.Done; r.Evidence != nil {
				strongest = max(strongest, r.Evidence.E/r.Evidence.FailAt)
			}
		}
		longest = max(longest, w.Now().Sub(last))
	}
	t.Logf("%d of %d lanes withdrawn in %d days; %d requests; %v; %d enrolments; the longest gap was %s; the strongest evidence was %.2g of what fails",
		withdrawn, lanes, days, requests, outcomes, len(w.runs("", market.Enrolment)), longest.Round(time.Minute), strongest)
	if withdrawn > lanes/1000 || longest > w.cfg.LongestGap {
		t.Error("too many lanes were withdrawn, or one went unsampled for too long")
	}
}

func TestSwitchesAreWithdrawn(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		behaviours []string
		within     int
	}{
		{[]string{"swap=disguised"}, 2}, {[]string{"swap=disguised", "refuse=logprobs"}, 2},
		{[]string{"dilute=0.3"}, 5}, {[]string{"dilute=0.3", "refuse=logprobs"}, 5},
	} {
		t.Run(strings.Join(c.behaviours, ","), func(t *testing.T) {
			lanes := markettest.Size(t, "LANES", 3)
			w := newWorld(t, sqlite(t))
			w.trust(markettest.Size(t, "ENROL", 700))
			devices, ids := w.listed(lanes)
			// Lanes switch one by one, after honest pasts of different lengths.
			switched := map[string]time.Time{}
			for i, device := range devices {
				w.wait(time.Duration(markettest.Size(t, "DAYS", 6)) * day / time.Duration(lanes))
				w.behave(device, c.behaviours...)
				switched[ids[i]] = w.Now()
			}
			took, watched := map[int]int{}, 0
			var caught int
			for _, id := range ids {
				w.reach(id, 60*day, market.Withdrawn)
				samples := slices.DeleteFunc(w.runs(id, market.Sample, market.Forensic), func(r *market.Run) bool { return r.Started.Before(switched[id]) })
				if took[len(samples)]++; len(samples) <= c.within {
					caught++
				} else {
					for _, r := range samples {
						t.Logf("late: %d requests, e-value %.3g: %s", r.Done, r.Evidence.E, r.Reason)
					}
				}
				if slices.ContainsFunc(samples, func(r *market.Run) bool { return r.Outcome == "watch" }) {
					watched++
				}
			}
			t.Logf("%d of %d withdrawn within %d samples; by samples taken: %v; %d were watched first", caught, lanes, c.within, took, watched)
			if lanes >= 100 && caught*100 < 95*lanes {
				t.Error("fewer than 95% were withdrawn in time")
			}
			if got := w.runs("", market.Control); len(got) == 0 || slices.Contains(w.events(""), "model.upstream_drop") {
				t.Errorf("%d controls went to %s, and none should have blamed it", len(got), demo.Vendor)
			}
		})
	}
}

func TestALaneThatSamplesIsOnlyWatched(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sqlite(t))
	w.upload()
	id := w.add("warm", "ignore=temperature", "refuse=logprobs")
	w.open(id)
	for _, r := range w.sampled(id, 3) {
		// Each new test of its temperature would be one more chance to miss it.
		report := markettest.Get(w.Report(t.Context(), operator, r.ID, false))(t)
		if report.Transcript.Find("reference/steady/0") != nil || r.Outcome == "fail" {
			t.Errorf("a sample tested the excuse again, and gave %s: %s", r.Outcome, r.Reason)
		}
	}
}
