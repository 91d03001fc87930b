//go:build unix

// Package e2e tests the service as the built command.
package e2e

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"testing"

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

// gateway serves honest simulated lanes that answer at once, and returns its route.
func gateway(t *testing.T) string {
	var g demo.Gateway
	markettest.Check(t, g.Set(demo.AnyDevice, sim.Config{}))
	server := httptest.NewServer(&g)
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

func start(t *testing.T, dir string, flags ...string) *markettest.Process {
	t.Helper()
	p := markettest.Get(markettest.Start(t.Context(), binary, dir, []string{secret}, flags...))(t)
	t.Cleanup(p.Kill)
	return p
}

func offer(i int) market.Offer {
	return market.Offer{Owner: fmt.Sprint("owner-", i), Device: fmt.Sprint("device-", i), Provider: "openai", Model: sim.DefaultModel}
}

func laneID(i int) string { return market.LaneID(offer(i).Device, offer(i).Provider, offer(i).Model) }

func sale(id string, lane int) market.Sale { return markettest.Sale(id, laneID(lane)) }
