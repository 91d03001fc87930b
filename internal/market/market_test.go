package market_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/internal/market"
	"github.com/llmverify/llm-verify/internal/market/demo"
	"github.com/llmverify/llm-verify/internal/market/markettest"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/internal/testenv"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/scoring"
	"github.com/llmverify/llm-verify/wire"
)

// scenarios each get an empty database.
var scenarios = []struct {
	name string
	test func(t *testing.T, database string)
}{
	{"the gate", testGate},
	{"a gate that stays shut", testShutGate},
	{"a sample looks like traffic", testSampleShape},
	{"leaving puts off no sample", testDodging},
	{"two workers give one verdict", testOneVerdict},
	{"inconclusive is not fraud", testInconclusive},
	{"withdrawal, appeal and reinstatement", testWithdrawal},
	{"a drop at the trusted endpoint", testTrustedDrop},
	{"a drop on every lane", testSharedDrop},
	{"a drop that ends during an inquiry", testEndedDrop},
	{"no item is asked twice", testFreshItems},
	{"a required reference", testRequiredReference},
	{"traffic and budgets", testTrafficAndBudgets},
	{"peers and the routing order", testPeers},
	{"the source gate", testSourceGate},
	{"claims", testClaims},
	{"claims are checked after any return", testClaimsResume},
	{"licences", testLicences},
	{"settlement", testSettlement},
	{"webhooks", testWebhooks},
	{"credentials", testCredentials},
}

func TestOnBothStores(t *testing.T) {
	t.Parallel()
	for store, start := range map[string]func(*testing.T) func(testing.TB) string{
		"sqlite":   func(*testing.T) func(testing.TB) string { return sqlite },
		"postgres": func(t *testing.T) func(testing.TB) string { return testenv.Postgres(t).Database },
	} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			database := start(t)
			for _, s := range scenarios {
				t.Run(s.name, func(t *testing.T) {
					t.Parallel()
					s.test(t, database(t))
				})
			}
		})
	}
}

func wantStatus(t *testing.T, err error, status int) {
	t.Helper()
	if r, ok := errors.AsType[*market.Refusal](err); !ok || r.Status != status {
		t.Errorf("got the error %v, want a refusal with status %d", err, status)
	}
}

func second[T any](_ T, err error) error { return err }

func (w *world) listing() (devices []string) {
	for p := (market.Paging{Limit: 3}); ; {
		page := markettest.Get(w.Listing(w.t.Context(), "", p))(w.t)
		for _, e := range page.Items {
			devices = append(devices, e.Device)
		}
		if p.After = page.Next; page.Next == "" {
			return devices
		}
	}
}

// A heard request is one that reached the gateway.
type heard struct {
	at     time.Time
	header http.Header
	body   string
}

// listen records requests from now on.
func (w *world) listen() *[]heard {
	var mu sync.Mutex
	var all []heard
	w.before = func(_ http.ResponseWriter, r *http.Request) bool {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		mu.Lock()
		defer mu.Unlock()
		all = append(all, heard{w.Now(), r.Header, string(body)})
		return false
	}
	return &all
}

// sampled waits until a lane has finished so many samples, and returns them.
func (w *world) sampled(id string, n int) (samples []*market.Run) {
	w.t.Helper()
	w.until(time.Duration(n)*w.cfg.LongestGap, "a sample", func() bool {
		samples = w.runs(id, market.Sample)
		return len(samples) >= n && !samples[n-1].Finished.IsZero()
	})
	return samples
}

// enrolled is a reference of the simulated model, with about 80 openings.
var enrolled = sync.OnceValues(func() ([]byte, error) {
	lane, err := sim.New(sim.Config{})
	if err != nil {
		return nil, err
	}
	f, err := llmverify.Enrol(context.Background(), llmverify.Config{Lane: llmverify.Lane{URL: "http://vendor.invalid/v1", Model: model}, Transport: lane.Transport(), Seed: new(uint64(1))},
		llmverify.Enrolment{Requests: 300, Kinds: []reference.Kind{reference.OpeningItems}})
	if err != nil {
		return nil, err
	}
	return json.Marshal(f)
})

func (w *world) upload() {
	markettest.Get(w.SetReference(w.t.Context(), model, markettest.Get(enrolled())(w.t)))(w.t)
}

func testGate(t *testing.T, database string) {
	w, ctx := newWorld(t, database), t.Context()
	requests := w.listen()
	id := w.add("laptop")
	if l := w.lane(id); l.State != market.Gating || len(w.listing()) > 0 {
		t.Fatalf("before its gate the lane is %s, and the listing holds %q", l.State, w.listing())
	}
	l := w.reach(id, time.Minute, market.Listed)
	gate := markettest.Get(w.Run(ctx, seller(l.Owner), l.Gate))(t)
	if gate.Outcome != scoring.Pass || gate.Done != len(*requests) || l.Basis != probes.OnFloor || !slices.Equal(w.listing(), []string{"laptop"}) {
		t.Errorf("after %d requests the gate is %+v, and the lane %+v", len(*requests), gate, l)
	}
	for _, r := range *requests {
		got := []string{r.header.Get(market.HeaderLane), r.header.Get(market.HeaderDevice), r.header.Get(market.HeaderRun), r.header.Get(market.HeaderSettle), r.header.Get("Authorization")}
		if !slices.Equal(got, []string{id, "laptop", gate.ID, "zero", "Bearer " + w.cfg.Gateway.Key}) {
			t.Fatalf("a gate's request has %q", got)
		}
	}
	report := markettest.Get(w.Report(ctx, seller(l.Owner), gate.ID, false))(t)
	if report.Result("input_inflation") == nil || report.Result("missing_auth") != nil {
		t.Errorf("the gate should have the billing probes and none of the gateway's, and has %q", report.Plan.Probes)
	}
	if text := string(markettest.Get(json.Marshal(report))(t)); strings.Contains(text, w.cfg.Gateway.Key) || strings.Contains(text, "X-Verify") {
		t.Error("the seller's report shows the gateway's key or its headers")
	}

	if again, created, err := w.Register(ctx, operator, offer("laptop")); err != nil || created || again.Gate != gate.ID {
		t.Errorf("registering again: %+v, created %v, %v", again, created, err)
	}
	stolen := offer("laptop")
	stolen.Owner = "someone else"
	_, _, err := w.Register(ctx, operator, stolen)
	wantStatus(t, err, http.StatusConflict)
	// A verdict on one model licenses no other.
	dearer := offer("laptop")
	dearer.Model = "gpt-5"
	w.reach(w.register(dearer), time.Minute, market.Unverified)

	markettest.Get(w.Retire(ctx, seller(l.Owner), id))(t)
	if w.wait(2 * w.cfg.LongestGap); len(w.listing()) > 0 || len(w.runs(id, market.Sample)) > 0 {
		t.Error("a retired lane is listed or sampled")
	}
}

func testShutGate(t *testing.T, database string) {
	w, ctx := newWorld(t, database), t.Context()
	l := w.reach(w.add("offline", "status=402"), time.Minute, market.Unverified)
	if gate := markettest.Get(w.Run(ctx, operator, l.Gate))(t); gate.Outcome != scoring.Inconclusive || !strings.Contains(gate.Refusal, "402 Payment Required") {
		t.Errorf("the gate does not show the upstream's refusal: %+v", gate)
	}
	padded := w.reach(w.add("padded", "pad-output=2"), time.Minute, market.Unverified)
	wantStatus(t, second(w.Reinstate(ctx, operator, padded.ID, "a favour")), http.StatusConflict)
	if len(w.listing()) > 0 {
		t.Errorf("listed: %q", w.listing())
	}
	for range 9 {
		markettest.Get(w.Regate(ctx, seller(l.Owner), l.ID))(t)
		w.reach(l.ID, time.Second, market.Unverified)
	}
	wantStatus(t, second(w.Regate(ctx, seller(l.Owner), l.ID)), http.StatusTooManyRequests)
	w.wait(day)
	w.behave("offline")
	markettest.Get(w.Regate(ctx, seller(l.Owner), l.ID))(t)
	w.open(l.ID)
}

func testSampleShape(t *testing.T, database string) {
	w, ctx := newWorld(t, database), t.Context()
	w.upload()
	_, ids := w.listed(1)
	id, owner := ids[0], seller(w.lane(ids[0]).Owner)
	seen := func() string {
		return string(markettest.Get(json.Marshal([]any{markettest.Get(w.Lane(ctx, owner, id))(t), markettest.Get(w.Runs(ctx, owner, "", market.Paging{}))(t)}))(t))
	}
	w.clock.Unpaced = false
	requests, quiet := w.listen(), seen()
	w.until(w.cfg.LongestGap, "a sample to begin", func() bool { return len(*requests) >= 3 })
	pending := w.runs(id, market.Sample)[0]
	if seen() != quiet {
		t.Errorf("the seller can tell that a sample has begun:\n%s\n%s", quiet, seen())
	}
	wantStatus(t, second(w.Run(ctx, owner, pending.ID)), http.StatusNotFound)
	wantStatus(t, second(w.Report(ctx, owner, pending.ID, false)), http.StatusNotFound)

	samples := w.sampled(id, 2)
	var orders [2][]string
	var seeds [2]uint64
	for i, s := range samples[:2] {
		report := markettest.Get(w.Report(ctx, owner, s.ID, false))(t)
		for _, x := range report.Transcript.Exchanges {
			if orders[i] = append(orders[i], x.Step); x.Private && len(x.Last().RequestBody) > 0 {
				t.Fatal("the seller's report holds a private item")
			}
		}
		took := s.Finished.Sub(s.Started)
		if seeds[i] = report.Seed; s.Done < 21 || s.Done > 21+16 || took < w.cfg.Spread/3 || took > 2*w.cfg.Spread {
			t.Errorf("a sample made %d requests in %s", s.Done, took)
		}
	}
	if slices.Equal(orders[0], orders[1]) || seeds[0] == seeds[1] {
		t.Errorf("two samples have the same seed or order: %q", orders[0])
	}
	for i, r := range *requests {
		// A short pause is slept through, which does not move this clock.
		if r.header.Get(market.HeaderSettle) != "market" || i > 1 && !r.at.After((*requests)[i-2].at) {
			t.Fatalf("request %d settles at %q, or came in a burst", i, r.header.Get(market.HeaderSettle))
		}
	}
	wantStatus(t, second(w.Report(ctx, owner, samples[0].ID, true)), http.StatusForbidden)
	wantStatus(t, second(w.Report(ctx, seller("another"), samples[0].ID, false)), http.StatusNotFound)
}

func testDodging(t *testing.T, database string) {
	w := newWorld(t, database)
	devices, ids := w.listed(1)
	listed := w.Now()
	w.until(w.cfg.LongestGap, "a sample to begin", func() bool { return len(w.runs(ids[0], market.Sample)) > 0 })
	markettest.Get(w.Retire(t.Context(), operator, ids[0]))(t)
	w.open(w.register(offer(devices[0])))
	if samples := w.sampled(ids[0], 2); !strings.Contains(samples[0].Reason, "cancelled") || samples[1].Started.Sub(listed) > w.cfg.LongestGap {
		t.Errorf("listed at %s, and then sampled as %+v and %+v", listed, samples[0], samples[1])
	}
}

func testOneVerdict(t *testing.T, database string) {
	w := newWorld(t, database)
	id := w.add("laptop")
	gate := w.lane(id).Gate
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() { _ = w.Drive(t.Context(), gate) }) // those that lose are told to wait
	}
	workers.Wait()
	w.wait(time.Hour)
	if got := w.events(id); !slices.Equal(got[:3], []string{"lane.gating", "run.finished", "lane.listed"}) || len(w.runs(id, market.Gate)) != 1 ||
		len(got) != 2+len(w.runs(id, market.Gate, market.Sample)) {
		t.Errorf("the events are %q", got)
	}
}

func testInconclusive(t *testing.T, database string) {
	w := newWorld(t, database)
	w.clock.TidyEvery = 5 * day // so that a sample meets the stale evidence before a survey does
	devices, ids := w.listed(1)
	before := w.lane(ids[0]).Standing
	w.behave(devices[0], "status=401")
	if l := w.reach(ids[0], w.cfg.LongestGap, market.Watch); l.Standing != before || len(w.listing()) != 1 {
		t.Errorf("watch changed the lane's standing from %+v to %+v", before, l.Standing)
	}
	if w.wait(3 * day); len(w.runs(ids[0], market.Sample)) < 5 {
		t.Errorf("a watched lane had only %d samples in three days", len(w.runs(ids[0], market.Sample)))
	}
	// Dodging for good costs the lane its footing and brings an operator, but never withdraws it.
	if w.wait(2*w.cfg.LongestGap - 2*day); w.lane(ids[0]).Basis != probes.OnNothing || w.lane(ids[0]).Review == "" || len(w.listing()) != 1 {
		t.Errorf("with stale evidence the lane is %+v", w.lane(ids[0]))
	}
	w.behave(devices[0])
	if l := w.reach(ids[0], 5*day, market.Listed); l.Basis != probes.OnFloor || l.Review != "" {
		t.Errorf("after two passes the lane is %+v", l)
	}
}

func testWithdrawal(t *testing.T, database string) {
	w, ctx := newWorld(t, database, func(c *market.Config) { c.Retention = day }), t.Context()
	w.upload()
	devices, ids := w.listed(1)
	w.behave(devices[0], "swap=disguised")
	w.until(2*w.cfg.LongestGap, "a sample to fail", func() bool {
		return slices.ContainsFunc(w.runs(ids[0], market.Sample), func(r *market.Run) bool { return r.Outcome == scoring.Fail })
	})
	// Leaving and returning does not end the inquiry.
	owner := seller(w.lane(ids[0]).Owner)
	markettest.Get(w.Retire(ctx, owner, ids[0]))(t)
	w.register(offer(devices[0]))
	l := w.reach(ids[0], time.Minute, market.Withdrawn)
	if holds := markettest.Get(w.Holds(ctx, "", market.Paging{}))(t); len(w.listing()) > 0 || len(holds.Items) > 0 || l.Review == "" {
		t.Errorf("after a fail, %q is listed and %d holds are placed", w.listing(), len(holds.Items))
	}

	// The seller has no way back but an appeal.
	wantStatus(t, second(w.Regate(ctx, owner, l.ID)), http.StatusConflict)
	markettest.Get(w.Retire(ctx, owner, l.ID))(t)
	if w.register(offer(devices[0])); w.lane(l.ID).State != market.Withdrawn {
		t.Errorf("retiring and returning left the lane %s", w.lane(l.ID).State)
	}
	w.wait(2 * day)
	wantStatus(t, second(w.Report(ctx, owner, l.Gate, false)), http.StatusGone)
	appeal := markettest.Get(w.Appeal(ctx, owner, l.Cause, "My account is genuine."))(t)
	if appeal.Replayed != scoring.Fail || appeal.Reinstated || !strings.Contains(w.lane(l.ID).Review, "My account is genuine.") {
		t.Errorf("the appeal gave %+v, and the review says %q", appeal, w.lane(l.ID).Review)
	}
	revealed := markettest.Get(w.Report(ctx, operator, l.Cause, true))(t)
	again := markettest.Get(llmverify.Replay(revealed, llmverify.Config{Reference: markettest.Get(w.RunReference(ctx, operator, l.Cause))(t)}))(t)
	if again.Verdict.Reason != revealed.Verdict.Reason {
		t.Errorf("graded again: %s\nstored: %s", again.Verdict.Reason, revealed.Verdict.Reason)
	}

	wantStatus(t, second(w.Hold(ctx, operator, l.Owner, " ")), http.StatusUnprocessableEntity)
	markettest.Get(w.Hold(ctx, operator, l.Owner, "The evidence is plain."))(t)
	if h := markettest.Get(w.Holds(ctx, l.Owner, market.Paging{}))(t).Items; len(h) != 1 || h[0].By != operator.Name || h[0].Reason != "The evidence is plain." {
		t.Errorf("the holds are %+v", h)
	}
	markettest.Check(t, w.Release(ctx, operator, l.Owner, "Settled."))

	w.behave(devices[0])
	markettest.Get(w.Reinstate(ctx, operator, l.ID, "The seller fixed a fallback."))(t)
	w.reach(l.ID, time.Minute, market.Watch)
	w.reach(l.ID, 5*day, market.Listed)
	markettest.Get(w.Withdraw(ctx, operator, l.ID, "Complaints."))(t)
	if len(w.listing()) > 0 {
		t.Error("a lane that an operator withdrew is listed")
	}
}

func testTrustedDrop(t *testing.T, database string) {
	w := newWorld(t, database)
	w.trust(400)
	devices, ids := w.listed(2)
	for _, device := range append(devices, demo.Vendor) {
		w.behave(device, "swap=disguised")
	}
	w.until(2*w.cfg.LongestGap, "the drop to be blamed upstream", func() bool { return slices.Contains(w.events(""), "model.upstream_drop") })
	enrolments := len(w.runs("", market.Enrolment))
	w.wait(w.cfg.LongestGap)
	if enrolments < 2 || len(w.listing()) != 2 || slices.Contains(w.events(""), "lane.withdrawn") {
		t.Errorf("after %d enrolments, the lanes' events are %q and %q", enrolments, w.events(ids[0]), w.events(ids[1]))
	}
}

func testSharedDrop(t *testing.T, database string) {
	w := newWorld(t, database)
	devices, ids := w.listed(4)
	for _, device := range devices {
		w.behave(device, "pad-output=2") // as if the operator's own gateway had begun to miscount
	}
	w.until(w.cfg.LongestGap, "the drop to be blamed upstream", func() bool { return slices.Contains(w.events(""), "model.upstream_drop") })
	if w.wait(day); len(w.listing()) != 4 {
		t.Fatalf("only %q are listed", w.listing())
	}
	for _, device := range devices[1:] {
		w.behave(device)
	}
	if w.reach(ids[0], 5*day, market.Withdrawn); len(w.listing()) != 3 {
		t.Errorf("once the others had recovered, %q are listed", w.listing())
	}
}

func testEndedDrop(t *testing.T, database string) {
	w := newWorld(t, database)
	devices, ids := w.listed(4)
	for _, device := range devices {
		w.behave(device, "pad-output=2")
	}
	w.until(w.cfg.LongestGap, "the drop to be blamed upstream", func() bool { return slices.Contains(w.events(""), "model.upstream_drop") })
	w.wait(day)
	// One lane fails just before the fault ends, and its witnesses have passed by the time that they are heard.
	w.clock.InquiryLag = 3 * day
	runs := len(w.events(""))
	w.until(2*day, "one more sample", func() bool { return len(w.events("")) > runs })
	for _, device := range devices {
		w.behave(device)
	}
	if w.wait(4 * day); len(w.listing()) != len(ids) {
		t.Errorf("only %q are listed", w.listing())
	}
}

func testFreshItems(t *testing.T, database string) {
	w := newWorld(t, database)
	w.trust(400)
	var ids []string
	for _, device := range []string{"desktop", "laptop"} {
		r := offer(device)
		r.Owner = "one seller"
		w.behave(device)
		ids = append(ids, w.register(r))
	}
	w.sampled(ids[0], 3)
	w.sampled(ids[1], 3)
	asked := map[string]bool{}
	for _, r := range w.runs("", market.Gate, market.Sample) {
		if r.Finished.IsZero() {
			continue
		}
		if r.Evidence == nil {
			t.Errorf("a %s ran without a reference", r.Kind)
		}
		for _, x := range markettest.Get(w.Report(t.Context(), operator, r.ID, true))(t).Transcript.Exchanges {
			var body struct{ Messages json.RawMessage }
			if json.Unmarshal(x.Last().RequestBody, &body) == nil && x.Private {
				if asked[string(body.Messages)] {
					t.Errorf("asked twice: %s", body.Messages)
				}
				asked[string(body.Messages)] = true
			}
		}
	}
	if n := len(w.runs("", market.Enrolment)); n < 2 || len(asked) < 60 {
		t.Errorf("%d items came from %d enrolments", len(asked), n)
	}
}

func testRequiredReference(t *testing.T, database string) {
	w := newWorld(t, database)
	_, ids := w.listed(1)
	markettest.Get(w.SetModel(t.Context(), model, market.ModelSettings{RequireReference: true}))(t)
	w.reach(ids[0], time.Minute, market.Waiting)
	cheap := w.add("cheap", "swap=disguised")
	if w.wait(time.Hour); len(w.listing()) > 0 {
		t.Errorf("%q is listed with no reference", w.listing())
	}
	wantStatus(t, second(w.SetReference(t.Context(), "gpt-4o", markettest.Get(enrolled())(t))), http.StatusUnprocessableEntity)
	w.upload()
	resalted := bytes.Replace(markettest.Get(enrolled())(t), []byte(`"salt":"`), []byte(`"salt":"0`), 1)
	wantStatus(t, second(w.SetReference(t.Context(), model, resalted)), http.StatusUnprocessableEntity) // none of its openings is new
	w.upload()
	if w.open(ids[0]); w.lane(ids[0]).Basis != probes.OnReference {
		t.Errorf("identity rests on %s", w.lane(ids[0]).Basis)
	}
	w.reach(cheap, time.Minute, market.Unverified)
}

func testTrafficAndBudgets(t *testing.T, database string) {
	w := newWorld(t, database, func(c *market.Config) { c.LaneBudget, c.AccountBudget = 2, 3 })
	var ids []string
	for i, owner := range []string{"idle", "busy", "fleet", "fleet", "fleet"} {
		r := offer(fmt.Sprint("device ", i))
		r.Owner = owner
		w.behave(r.Device)
		ids = append(ids, w.register(r))
	}
	w.wait(time.Minute)
	start := w.Now()
	for range 8 * 12 {
		for _, id := range ids[1:] {
			markettest.Check(t, w.ReportTraffic(t.Context(), []market.Traffic{{Lane: id, Requests: 100_000}}))
		}
		w.wait(2 * time.Hour)
	}
	daily := map[string]int{}
	for i, id := range ids {
		samples, last := w.runs(id, market.Sample), start
		for _, r := range samples {
			// Past half the longest gap, a sample goes whatever the budget.
			if r.Started.Sub(last) < w.cfg.LongestGap/2-time.Minute {
				daily[r.Owner+r.Started.Format(time.DateOnly)]++
			}
			last = r.Started
		}
		if least := []int{1, 5, 2, 2, 2}[i]; len(samples) < least {
			t.Errorf("%s had %d samples in eight days", w.lane(id).Owner, len(samples))
		}
	}
	for key, n := range daily {
		if n > 3 || n > 2 && !strings.HasPrefix(key, "fleet") {
			t.Errorf("%s: %d samples", key, n)
		}
	}
	wantStatus(t, w.ReportTraffic(t.Context(), []market.Traffic{{Lane: "lane_none", Requests: 1}}), http.StatusNotFound)
}

func testPeers(t *testing.T, database string) {
	w := newWorld(t, database)
	add := func(device, digest string) string {
		r := offer(device)
		r.Digest = "sha256:" + strings.Repeat(digest, 64)
		w.behave(device)
		id := w.register(r)
		w.open(id)
		return id
	}
	odd := add("odd weights", "b")
	var ids []string
	for i := range 6 {
		ids = append(ids, add(fmt.Sprint("device ", i), "a"))
	}
	if w.wait(time.Minute); w.lane(ids[0]).Basis != probes.OnFloor || !w.lane(odd).Demoted || w.listing()[6] != "odd weights" {
		t.Errorf("among seven lanes, identity rests on %s, and the order is %q", w.lane(ids[0]).Basis, w.listing())
	}
	w.before = w.wordy
	outlier := add("wordy", "a")
	w.until(2*day, "a forensic run", func() bool {
		runs := w.runs(outlier, market.Forensic)
		return len(runs) > 0 && !runs[0].Finished.IsZero()
	})
	w.wait(time.Hour)
	if !w.lane(outlier).State.OnMarket() || !slices.ContainsFunc(ids, func(id string) bool { return w.lane(id).Basis == probes.OnPeers }) {
		t.Errorf("the outlier is %s, and no other lane rests on its peers", w.lane(outlier).State)
	}
	entries := markettest.Get(w.Listing(t.Context(), model, market.Paging{}))(t).Items
	rank := func(e *market.Entry) int {
		return slices.Index([]probes.Footing{probes.OnPeers, probes.OnFloor}, e.Basis) + map[bool]int{true: 10}[e.Demoted]
	}
	if len(entries) != 8 || !slices.IsSortedFunc(entries, func(a, b *market.Entry) int { return rank(a) - rank(b) }) {
		t.Errorf("the order is %q", w.listing())
	}
}

// wordy makes one honest device pad its working with far more words than the others write.
func (w *world) wordy(rw http.ResponseWriter, r *http.Request) bool {
	if r.Header.Get(market.HeaderDevice) != "wordy" {
		return false
	}
	recorded := httptest.NewRecorder()
	w.gateway.ServeHTTP(recorded, r)
	body := recorded.Body.Bytes()
	if reply := wire.ParseReply(wire.Chat, recorded.Code, body); reply.Stream == nil && probes.Words(reply.Text) > 15 && reply.Stop != wire.StopLength {
		padding := strings.Repeat("so ", 40)
		body = bytes.Replace(body, []byte(`"content":"`), []byte(`"content":"`+padding+`\n`), 1)
	}
	maps.Copy(rw.Header(), recorded.Header())
	rw.WriteHeader(recorded.Code)
	_, _ = rw.Write(body)
	return true
}

func testSourceGate(t *testing.T, database string) {
	w, ctx := newWorld(t, database), t.Context()
	add := func(name, source string) string {
		r := offer(name)
		r.Model, r.Source = name, source
		markettest.Check(t, w.gateway.Set(name, sim.Config{Model: name}))
		return w.register(r)
	}
	w.open(add("sourced", "hf:org/sourced"))
	approved, configured := add("mystery", ""), add("house blend", "")
	w.wait(time.Minute)
	if queue := markettest.Get(w.Lanes(ctx, operator, market.LaneQuery{Review: true}))(t).Items; len(queue) != 2 || queue[0].State != market.InReview || len(w.runs(approved, market.Gate)) > 0 {
		t.Fatalf("the review queue is %+v", queue)
	}
	markettest.Get(w.Reinstate(ctx, operator, approved, "We know this model."))(t)
	markettest.Get(w.SetModel(ctx, "house blend", market.ModelSettings{}))(t)
	w.open(approved)
	w.open(configured)
	if found := markettest.Get(w.Lanes(ctx, operator, market.LaneQuery{Search: "BLEND  openai"}))(t).Items; len(found) != 1 || len(markettest.Get(w.Lanes(ctx, operator, market.LaneQuery{Search: "%"}))(t).Items) > 0 {
		t.Errorf("the search found %+v", found)
	}
}

func TestAnApprovalOutlastsAChangeOfLanguage(t *testing.T) {
	t.Parallel()
	database, r := sqlite(t), offer("rig")
	r.Model = "mystery"
	english := newWorld(t, database)
	id := english.register(r)
	markettest.Get(english.Reinstate(t.Context(), operator, id, "We know this model."))(t)

	w := newWorld(t, database, func(c *market.Config) { c.Lang = "zh" })
	markettest.Check(t, w.gateway.Set(r.Device, sim.Config{Model: r.Model}))
	r.Protocol = "openai" // a change, so that it is admitted afresh
	if w.register(r); w.lane(id).Reason != "准入测试正在进行。" {
		t.Fatalf("the lane is %+v", w.lane(id))
	}
	w.open(id)
	l := w.lane(id)
	if report := markettest.Get(w.Report(t.Context(), operator, l.Gate, false))(t); report.Lang != "zh" || report.Verdict.Reason != l.Reason {
		t.Errorf("the lane says %q, and its report, in %s, %q", l.Reason, report.Lang, report.Verdict.Reason)
	}
}
