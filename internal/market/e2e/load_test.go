//go:build linux

package e2e

import (
	"bytes"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/internal/market"
	"github.com/llmverify/llm-verify/internal/market/markettest"
	"github.com/llmverify/llm-verify/internal/market/store"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/internal/testenv"
)

// TestLoad measures, and asserts no speed. Every lane sells one model, which is the worst case.
func TestLoad(t *testing.T) {
	if markettest.Size(t, "LOAD", 0) == 0 {
		t.Skip("set LLM_VERIFY_TEST_LOAD to a number of lanes")
	}
	t.Run("sqlite", func(t *testing.T) { load(t, filepath.Join(t.TempDir(), "market.db")) })
	t.Run("postgres", func(t *testing.T) { load(t, testenv.Postgres(t).Database(t)) })
}

type bench struct {
	*markettest.Process
	t *testing.T
}

// metric adds up the series whose lines begin with a prefix.
func (b bench) metric(prefix string) (sum float64) {
	for line := range strings.Lines(string(markettest.Get(markettest.Call[[]byte](b.t.Context(), b.Client, "GET /metrics", nil))(b.t))) {
		if strings.HasPrefix(line, prefix) {
			sum += markettest.Get(strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64))(b.t)
		}
	}
	return sum
}

// rate logs how fast a counter rose during some work, and the service's own CPU time for each count.
func (b bench) rate(what, counter string, work func()) {
	n, cpu, began := b.metric(counter), b.metric("process_cpu_seconds_total"), time.Now()
	around := cpuAround()
	work()
	around = cpuAround() - around
	took := time.Since(began).Seconds()
	n, cpu = b.metric(counter)-n, b.metric("process_cpu_seconds_total")-cpu
	machine := markettest.Get(os.ReadFile("/proc/loadavg"))(b.t)
	b.t.Logf("%s: %.0f a second, at %.2f ms of CPU each and %.2f ms around it (%.0f in all; load average %s)",
		what, n/took, 1000*cpu/n, 1000*around/n, n, bytes.Fields(machine)[0])
}

// cpuAround returns the seconds of CPU that PostgreSQL and this test, with its simulated lanes, have used.
func cpuAround() (seconds float64) {
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, _ := os.ReadFile(path) // the process may have ended
		if fields := strings.Fields(string(stat)); len(fields) > 16 && (fields[1] == "(postgres)" || fields[0] == strconv.Itoa(os.Getpid())) {
			for _, field := range fields[13:17] { // its own times and its ended children's, in hundredths
				ticks, _ := strconv.ParseFloat(field, 64)
				seconds += ticks / 100
			}
		}
	}
	return seconds
}

// each makes n calls, so many at a time.
func (b bench) each(n, atOnce int, call func(i int) (route string, in any)) {
	var next atomic.Int64
	var g errgroup.Group
	for range atOnce {
		g.Go(func() (err error) {
			for i := int(next.Add(1)) - 1; i < n && err == nil; i = int(next.Add(1)) - 1 {
				route, in := call(i)
				_, err = b.Do(b.t.Context(), route, in, nil)
			}
			return err
		})
	}
	markettest.Check(b.t, g.Wait())
}

// timed returns how long calls took, in order: 200 of them, or as many as fit in a time and at least three.
func timed(within time.Duration, call func(i int)) (took []time.Duration) {
	for end := time.Now().Add(within); len(took) < 200 && (len(took) < 3 || time.Now().Before(end)); {
		began := time.Now()
		call(len(took))
		took = append(took, time.Since(began).Round(10*time.Microsecond))
	}
	slices.Sort(took)
	return took
}

func (b bench) latency(what, route string) {
	cpu := b.metric("process_cpu_seconds_total")
	took := timed(time.Hour, func(int) { markettest.Get(b.Do(b.t.Context(), route, nil, nil))(b.t) })
	b.t.Logf("%s: median %s, 99th percentile %s, at %.1f ms of CPU each", what, took[100], took[197], (b.metric("process_cpu_seconds_total")-cpu)*1000/200)
}

// finished waits until so many runs of a kind have a verdict.
func (b bench) finished(kind string, n int) {
	markettest.Await(b.t, func() string {
		if done := b.metric(`llm_verify_runs_total{kind="` + kind); done < float64(n) {
			return fmt.Sprint(done, " runs have finished")
		}
		return ""
	})
}

// surveyed has the model surveyed, and waits until that has counted so many lanes.
func (b bench) surveyed(lanes int) {
	route := " /v1/models/" + sim.DefaultModel
	markettest.Get(b.Do(b.t.Context(), "PUT"+route, market.ModelSettings{}, nil))(b.t)
	markettest.Await(b.t, func() string {
		if m := markettest.Get(markettest.Call[market.Model](b.t.Context(), b.Client, "GET"+route, nil))(b.t); m.Lanes < lanes {
			return "no survey"
		}
		return ""
	})
}

func load(t *testing.T, database string) {
	lanes, gated, sampled, ctx := markettest.Size(t, "LOAD", 0), 200, 400, t.Context()
	b := bench{start(t, t.TempDir(), "--database", database, "--gateway", gateway(t), "--spread", "10s", "--log-level", "warn"), t}
	vendor := markettest.Get(sim.New(sim.Config{}))(t)
	reference := markettest.Get(llmverify.Enrol(ctx, llmverify.Config{
		Lane: llmverify.Lane{URL: "http://vendor.invalid/v1", Model: sim.DefaultModel}, Transport: vendor.Transport(),
	}, llmverify.Enrolment{Requests: 600}))(t)
	markettest.Get(b.Do(ctx, "PUT /v1/models/"+sim.DefaultModel+"/reference", reference, nil))(t)

	b.rate("requests of gates", "llm_verify_probe_requests_total", func() {
		b.each(gated, 4, func(i int) (string, any) { return "POST /v1/lanes", offer(i) })
		b.finished("gate", gated)
	})
	time.Sleep(6 * time.Second) // for the survey
	db := markettest.Get(store.Open(ctx, database))(t)
	defer db.Close()
	copyLanes(t, db, gated, lanes-sampled, func() time.Time { return time.Now().Add(rand.N(7 * 24 * time.Hour)) })
	b.surveyed(lanes - sampled - gated/10) // so that the peak holds a survey of them all
	copyLanes(t, db, lanes-sampled, lanes, time.Now)
	markettest.Await(t, func() string {
		return map[bool]string{true: "no sample"}[b.metric(`llm_verify_probe_requests_total{kind="sample"`) < 50]
	})
	b.rate("requests of paced samples", "llm_verify_probe_requests_total", func() { b.finished("sample", sampled*9/10) })
	b.finished("sample", sampled)

	listing, deep := "GET /v1/listing?limit=100&model="+sim.DefaultModel, market.Page[market.Entry]{}
	for range lanes / 1000 {
		deep = markettest.Get(markettest.Call[market.Page[market.Entry]](ctx, b.Client, "GET /v1/listing?limit=500&after="+deep.Next, nil))(t)
	}
	b.latency("the listing's first page", listing)
	b.latency("a page from its middle", listing+"&after="+deep.Next)
	b.rate("settlements", "llm_verify_settlements_total", func() {
		b.each(10_000, 64, func(i int) (string, any) {
			return "POST /v1/settlements", sale(fmt.Sprintf("sale-%016x", rand.Uint64()), i%lanes)
		})
	})
	status := markettest.Get(os.ReadFile(fmt.Sprintf("/proc/%d/status", b.Process.Process.Pid)))(t)
	t.Logf("%.0f lanes; peak memory %s kB", b.metric("llm_verify_lanes{"), regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1])
}

// copyLanes adds the lanes numbered from first to before last as copies of listed ones, which spares their gates.
func copyLanes(t *testing.T, db *store.DB, first, last int, due func() time.Time) {
	listed := markettest.Get(store.All[map[string]any](t.Context(), db, `SELECT data FROM lanes WHERE state = 'listed' LIMIT 400`))(t)
	for from := first; from < last; from += 1000 {
		markettest.Check(t, db.Tx(t.Context(), func(tx *sql.Tx) error {
			for i := from; i < min(from+1000, last); i++ {
				l, o, at := *listed[i%len(listed)], offer(i), due()
				original := l["original"]
				if original == nil {
					original = l["id"]
				}
				l["original"], l["id"], l["owner"], l["device"], l["due"], l["pending"] = original, laneID(i), o.Owner, o.Device, at, ""
				if _, err := tx.ExecContext(t.Context(), `INSERT INTO lanes (id, owner, model, state, words, place, in_review, due_at, latest_at, data)
					SELECT $1, $2, model, state, $3, place, in_review, $4, latest_at, $5 FROM lanes WHERE id = $6`,
					laneID(i), o.Owner, fmt.Sprint(laneID(i), o), store.Time(at), store.JSON{Of: l}, original); err != nil {
					return err
				}
			}
			return nil
		}))
	}
}
