//go:build unix

// Package e2e tests the service as the built command.
package e2e

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/llmverify/llm-verify/internal/market"
	"github.com/llmverify/llm-verify/internal/market/demo"
	"github.com/llmverify/llm-verify/internal/market/markettest"
	"github.com/llmverify/llm-verify/internal/sim"
)

var binary string

const secret = "LLM_VERIFY_SECRET=a secret that only tests use"

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "llm-verify-e2e")
	if err == nil {
		defer os.RemoveAll(dir)
		binary, err = markettest.Build(context.Background(), dir)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// get(f())(t) returns f's value, or fails the test.
func get[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

// size returns a number from the environment, with which docs/marketplace.md's figures are measured, or else CI's small one.
func size(t *testing.T, name string, small int) int {
	if text := os.Getenv("LLM_VERIFY_TEST_" + name); text != "" {
		return get(strconv.Atoi(text))(t)
	}
	return small
}

// gateway serves honest simulated lanes that answer at once, and returns its route.
func gateway(t *testing.T) string {
	var g demo.Gateway
	check(t, g.Set(demo.AnyDevice, sim.Config{}))
	server := httptest.NewServer(&g)
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

func start(t *testing.T, dir string, flags ...string) *markettest.Process {
	t.Helper()
	p := get(markettest.Start(t.Context(), binary, dir, []string{secret}, flags...))(t)
	t.Cleanup(p.Kill)
	return p
}

func offer(i int) market.Offer {
	return market.Offer{Owner: fmt.Sprint("owner-", i), Device: fmt.Sprint("device-", i), Provider: "openai", Model: sim.DefaultModel}
}

func laneID(i int) string { return market.LaneID(offer(i).Device, offer(i).Provider, offer(i).Model) }

func sale(id string, lane int) market.Sale { return markettest.Sale(id, laneID(lane)) }

// await polls until lacking returns "".
func await(t *testing.T, within time.Duration, lacking func() string) {
	t.Helper()
	for end := time.Now().Add(within); ; time.Sleep(500 * time.Millisecond) {
		what := lacking()
		if what == "" {
			return
		}
		if time.Now().After(end) {
			t.Fatalf("after %s: %s", within, what)
		}
	}
}
