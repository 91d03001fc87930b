//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/llmverify/llm-verify/internal/market"
	"github.com/llmverify/llm-verify/internal/market/markettest"
	"github.com/llmverify/llm-verify/internal/testenv"
)

func TestKillsLoseNothing(t *testing.T) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		survive(t, "market.db", 1, func() {})
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		server := testenv.Postgres(t)
		survive(t, server.Database(t), 3, func() {
			server.Crash()
			server.Start()
		})
	})
}

// A witness keeps what the service acknowledged, and what its webhooks delivered.
type witness struct {
	t       *testing.T
	clients []atomic.Pointer[markettest.Client]

	lanes atomic.Int64
	// Each of these is by id.
	settled, verdicts, refused, delivered sync.Map
	sales, retries                        atomic.Int64
}

// call tries any copy until one answers, as a gateway would.
func (w *witness) call(route string, in, out any) (status int) {
	for end := time.Now().Add(2 * time.Minute); w.t.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
		status, err := w.clients[rand.N(len(w.clients))].Load().Do(w.t.Context(), route, in, out)
		if err == nil {
			return status
		}
		if _, answered := errors.AsType[*markettest.StatusError](err); answered && status != http.StatusServiceUnavailable || time.Now().After(end) {
			w.t.Errorf("%s: %v", route, err)
			break
		}
		w.retries.Add(1)
	}
	return 0
}

// ServeHTTP receives webhooks, and refuses one in ten the first time.
func (w *witness) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	var e market.Event
	if json.NewDecoder(r.Body).Decode(&e) != nil { // its sender was killed
		rw.WriteHeader(http.StatusBadRequest)
	} else if _, again := w.refused.LoadOrStore(e.ID, true); !again && rand.N(10) == 0 {
		rw.WriteHeader(http.StatusInternalServerError)
	} else {
		w.delivered.Store(e.ID, e)
	}
}

func (w *witness) register() {
	w.call("POST /v1/lanes", offer(int(w.lanes.Load())), nil)
	w.lanes.Add(1)
}

// settle sends each sale twice.
func (w *witness) settle() {
	s := sale(fmt.Sprint("sale-", w.sales.Add(1)), int(rand.N(w.lanes.Load())))
	var first, again market.Settlement
	w.call("POST /v1/settlements", s, &first)
	if status := w.call("POST /v1/settlements", s, &again); status != http.StatusOK || !reflect.DeepEqual(first, again) {
		w.t.Errorf("%s was acknowledged as %+v, and its repeat got HTTP %d and %+v", s.ID, first, status, again)
	}
	w.settled.Store(s.ID, first)
}

func (w *witness) watch() {
	var page market.Page[market.Run]
	w.call("GET /v1/runs", nil, &page)
	for _, r := range page.Items {
		if !r.Finished.IsZero() {
			w.verdicts.LoadOrStore(r.ID, r)
		}
	}
}

// survive kills copies of the service while lanes register, samples run and sales settle.
func survive(t *testing.T, database string, copies int, restartDatabase func()) {
	kills, dir, w := markettest.Size(t, "KILLS", 4), t.TempDir(), &witness{t: t, clients: make([]atomic.Pointer[markettest.Client], copies)}
	flags := []string{
		"--database", database, "--gateway", gateway(t), "--allow-private", "127.0.0.1",
		"--longest-gap", "40s", "--spread", "2s", "--lane-budget", "10000", "--account-budget", "10000", "--request-timeout", "5s",
	}
	var token string
	processes := make([]*markettest.Process, copies)
	launch := func(i int) {
		processes[i] = start(t, dir, flags...)
		token += processes[i].Token // only the first prints one
		processes[i].Token = token
		w.clients[i].Store(&processes[i].Client)
	}
	for i := range processes {
		launch(i)
	}
	receiver := httptest.NewServer(w)
	defer receiver.Close()
	w.call("POST /v1/webhooks", market.Subscription{URL: receiver.URL}, nil)
	w.register()

	ctx, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	repeat := func(pause time.Duration, work func()) {
		load.Go(func() {
			for ; ctx.Err() == nil && !t.Failed(); time.Sleep(pause) {
				work()
			}
		})
	}
	repeat(400*time.Millisecond, func() {
		if w.lanes.Load() < 8+w.sales.Load()/20 { // or their samples would swamp a slow machine
			w.register()
		}
	})
	repeat(200*time.Millisecond, w.watch)
	for range 4 {
		repeat(20*time.Millisecond, w.settle)
	}
	for kill := range kills {
		// However slow the machine, each kill comes after work has been acknowledged.
		for enough := w.sales.Load() + 20; w.sales.Load() < enough && !t.Failed(); {
			time.Sleep(10 * time.Millisecond)
		}
		time.Sleep(rand.N(500 * time.Millisecond))
		i := kill % copies
		if processes[i].Kill(); kill%10 == 1 {
			restartDatabase()
		}
		launch(i)
	}
	stop()
	load.Wait()
	w.audit(processes[0])
	t.Logf("%d kills: %d lanes and %d sales, with %d calls tried again", kills, w.lanes.Load(), w.sales.Load(), w.retries.Load())
}

func (w *witness) audit(p *markettest.Process) {
	t, ctx, calm := w.t, w.t.Context(), time.Now()
	var runs []*market.Run
	// A killed copy's jobs wait for their timeout, a new leader and its next rescue.
	markettest.Await(t, func() string {
		runs = slices.DeleteFunc(markettest.Get(markettest.List[market.Run](ctx, p.Client, "/v1/runs"))(t), func(r *market.Run) bool { return r.Started.After(calm) })
		if i := slices.IndexFunc(runs, func(r *market.Run) bool { return r.Finished.IsZero() }); i >= 0 {
			return fmt.Sprintf("the run %+v has no verdict", runs[i])
		}
		return ""
	})
	events := markettest.Get(markettest.List[market.Event](ctx, p.Client, "/v1/events"))(t)
	verdicts := map[string]int{}
	for _, e := range events {
		if e.Type == "run.finished" {
			verdicts[e.Run]++
		}
	}
	for _, r := range runs {
		seen, ok := w.verdicts.LoadAndDelete(r.ID)
		if ok && !reflect.DeepEqual(seen, r) || verdicts[r.ID] != 1 || strings.Contains(r.Reason, "could not be made") {
			t.Errorf("the run %+v has %d verdicts, and was seen as %+v", r, verdicts[r.ID], seen)
		}
	}
	for id := range w.verdicts.Range {
		t.Errorf("the verdict of %s is lost", id)
	}
	markettest.Check(t, p.Replay(ctx, runs[0].ID))

	var counted int64
	lanes := markettest.Get(markettest.List[market.Lane](ctx, p.Client, "/v1/lanes"))(t)
	for _, l := range lanes {
		if counted += l.Reputation.Settled; l.State == market.Gating {
			t.Errorf("%s is still at its gate", l.Device)
		}
		w.call("DELETE /v1/lanes/"+l.ID, nil, nil) // which spares the machine their samples
	}
	if int64(len(lanes)) != w.lanes.Load() || counted != w.sales.Load() {
		t.Errorf("%d lanes and %d sales were acknowledged, and %d and %d are stored", w.lanes.Load(), w.sales.Load(), len(lanes), counted)
	}
	for id, acknowledged := range w.settled.Range {
		if stored := markettest.Get(markettest.Call[market.Settlement](ctx, p.Client, fmt.Sprint("GET /v1/settlements/", id), nil))(t); !reflect.DeepEqual(stored, acknowledged) {
			t.Errorf("acknowledged %+v, and stored %+v", acknowledged, stored)
		}
	}
	markettest.Await(t, func() string {
		for _, e := range events {
			if got, _ := w.delivered.Load(e.ID); got != *e {
				return fmt.Sprintf("the event %+v was delivered as %+v", e, got)
			}
		}
		return ""
	})
	t.Logf("%d runs with one verdict each; %d webhooks delivered; all was in order %s after the last kill", len(runs), len(events), time.Since(calm).Round(time.Second))
}
