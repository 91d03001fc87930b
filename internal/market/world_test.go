package market_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/llmverify/llm-verify/internal/market"
	"github.com/llmverify/llm-verify/internal/market/demo"
	"github.com/llmverify/llm-verify/internal/market/markettest"
	"github.com/llmverify/llm-verify/internal/sim"
)

const (
	day    = 24 * time.Hour
	model  = sim.DefaultModel
	secret = "a secret that only tests use"
)

var operator = &market.Token{Grant: market.Grant{Name: "on call", Scope: market.Operator}}

func seller(owner string) *market.Token {
	return &market.Token{Grant: market.Grant{Name: owner, Scope: market.Seller, Owner: owner}}
}

// A world is a service before simulated lanes, on a clock that the test moves. It is seeded, and starts at a fixed time.
type world struct {
	*market.Service
	t       *testing.T
	cfg     market.Config
	clock   *market.TimeMachine
	gateway demo.Gateway
	// before sees each request first, and reports whether it has answered it.
	before func(http.ResponseWriter, *http.Request) bool
	seed   uint64
}

func sqlite(t testing.TB) string { return filepath.Join(t.TempDir(), "market.db") }

func newWorld(t *testing.T, database string, settings ...func(*market.Config)) *world {
	w := &world{t: t, clock: market.NewTimeMachine(time.Date(2026, time.March, 2, 9, 0, 0, 0, time.UTC))}
	w.clock.Unpaced = true
	w.cfg = market.Config{
		Database: database, Secret: secret, Policy: market.DefaultPolicy(), Clock: w.clock, Seed: markettest.Seed(t),
		Gateway: market.Endpoint{URL: "http://gateway.invalid/v1", Key: "gateway-key-12345"},
		Transport: sim.Transport(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if w.before == nil || !w.before(rw, r) {
				w.gateway.ServeHTTP(rw, r)
			}
		})),
	}
	for _, set := range settings {
		set(&w.cfg)
	}
	w.Service = markettest.Get(market.Open(t.Context(), w.cfg))(t)
	t.Cleanup(func() { markettest.Check(t, w.Close()) })
	return w
}

// behave changes what a device does from now on.
func (w *world) behave(device string, behaviours ...string) {
	w.seed++
	markettest.Check(w.t, w.gateway.Set(device, sim.Config{Seed: w.seed, Behaviours: behaviours}))
}

func offer(device string) market.Registration {
	return market.Registration{Offer: market.Offer{Owner: "owner of " + device, Device: device, Provider: "openai", Model: model}}
}

func (w *world) register(r market.Registration) string {
	w.t.Helper()
	l, _, err := w.Register(w.t.Context(), operator, r)
	markettest.Check(w.t, err)
	return l.ID
}

// add registers a device's lane. It does not wait for the gate.
func (w *world) add(device string, behaviours ...string) string {
	w.t.Helper()
	w.behave(device, behaviours...)
	return w.register(offer(device))
}

// listed adds honest lanes, and waits until they are on the market.
func (w *world) listed(n int) (devices, ids []string) {
	w.t.Helper()
	for i := range n {
		devices = append(devices, fmt.Sprint("device ", i))
		ids = append(ids, w.add(devices[i]))
	}
	for _, id := range ids {
		w.open(id)
	}
	return devices, ids
}

// open waits for a lane's gate. Like a seller, it tries again if chance kept the gate shut.
func (w *world) open(id string) {
	w.t.Helper()
	for range 3 {
		if w.reach(id, time.Hour, market.Listed, market.Watch, market.Unverified).State.OnMarket() {
			return
		}
		markettest.Get(w.Regate(w.t.Context(), operator, id))(w.t)
	}
	w.t.Fatalf("the gate stays shut: %s", w.lane(id).Reason)
}

// trust gives the model a trusted endpoint.
func (w *world) trust(requests int) {
	w.behave(demo.Vendor)
	markettest.Get(w.SetModel(w.t.Context(), model, market.ModelSettings{Trusted: &market.Endpoint{URL: "http://vendor.invalid/v1"}, EnrolRequests: requests}))(w.t)
}

func (w *world) lane(id string) *market.Lane {
	w.t.Helper()
	return markettest.Get(w.Lane(w.t.Context(), operator, id))(w.t)
}

func (w *world) wait(span time.Duration) {
	w.t.Helper()
	markettest.Check(w.t, w.clock.Advance(w.t.Context(), w.Service, span, func() bool { return false }))
}

func (w *world) until(within time.Duration, what string, done func() bool) {
	w.t.Helper()
	markettest.Check(w.t, w.clock.Advance(w.t.Context(), w.Service, within, done))
	if !done() {
		w.t.Fatalf("after %s, still waiting for %s", within, what)
	}
}

// reach waits for a lane to be in one of some states.
func (w *world) reach(id string, within time.Duration, states ...market.State) *market.Lane {
	w.t.Helper()
	markettest.Check(w.t, w.clock.Advance(w.t.Context(), w.Service, within, func() bool { return slices.Contains(states, w.lane(id).State) }))
	l := w.lane(id)
	if !slices.Contains(states, l.State) {
		w.t.Fatalf("after %s, %s is %s and not %s: %s", within, l.Device, l.State, states, l.Reason)
	}
	return l
}

// every reads all the pages of a list.
func every[T any](t testing.TB, list func(market.Paging) (market.Page[T], error)) (all []*T) {
	t.Helper()
	for p := (market.Paging{Limit: 500}); ; {
		page := markettest.Get(list(p))(t)
		if all, p.After = append(all, page.Items...), page.Next; page.Next == "" {
			return all
		}
	}
}

// runs returns a lane's runs of some kinds, oldest first.
func (w *world) runs(id string, kinds ...market.Kind) []*market.Run {
	all := every(w.t, func(p market.Paging) (market.Page[market.Run], error) { return w.Runs(w.t.Context(), operator, id, p) })
	slices.Reverse(all)
	return slices.DeleteFunc(all, func(r *market.Run) bool { return !slices.Contains(kinds, r.Kind) })
}

// events returns the types of a lane's events, oldest first.
func (w *world) events(id string) (types []string) {
	for _, e := range slices.Backward(every(w.t, func(p market.Paging) (market.Page[market.Event], error) { return w.Events(w.t.Context(), id, p) })) {
		types = append(types, e.Type)
	}
	return types
}
