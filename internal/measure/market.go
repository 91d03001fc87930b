package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"time"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/internal/market"
	"github.com/llmverify/llm-verify/internal/market/demo"
	"github.com/llmverify/llm-verify/internal/market/markettest"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/probes"
)

type marketCmd struct {
	servers
	Seed uint64 `default:"20270103" help:"The enrolment's seed."`
}

// marketLanes turn to their behaviours once they have passed the gate.
var marketLanes = []struct {
	device     string
	behaviours []string
	ends       market.State
}{
	{"honest", nil, market.Listed},
	{"switches to the 135M", []string{"dilute=1"}, market.Withdrawn},
	{"diverts 30% to the 135M", []string{"dilute=0.3"}, market.Withdrawn},
}

const marketModel = "smollm2-360m"

func (c *marketCmd) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	a, err := (&identityCmd{servers: c.servers}).archive(ctx)
	if err != nil {
		return err
	}
	var gateway demo.Gateway
	server := httptest.NewServer(&gateway)
	defer server.Close()
	behave := func(i int, behaviours []string) error {
		return gateway.Set(marketLanes[i].device, sim.Config{
			Model: marketModel, Seed: c.Seed, Behaviours: behaviours,
			Upstream: "http://recorded.invalid", UpstreamModel: "360m", CheapModel: "135m", UpstreamTransport: a.recorder(c.Seed + uint64(i)),
		})
	}
	service, err := c.serve(ctx, a, server.URL)
	if err != nil {
		return err
	}
	defer service.Kill()
	var ids []string
	for i, l := range marketLanes {
		if err := behave(i, nil); err != nil {
			return err
		}
		lane, err := markettest.Call[market.Lane](ctx, service.Client, "POST /v1/lanes", market.Offer{Owner: l.device, Device: l.device, Provider: "ollama", Model: marketModel})
		if err != nil {
			return err
		}
		ids = append(ids, lane.ID)
	}
	turned := make([]bool, len(ids))
	for over := false; !over; time.Sleep(time.Second) {
		over = true
		for i, id := range ids {
			l, err := markettest.Call[market.Lane](ctx, service.Client, "GET /v1/lanes/"+id, nil)
			if err == nil && l.State.OnMarket() && !turned[i] {
				turned[i], err = true, behave(i, marketLanes[i].behaviours)
			}
			if l.State == market.Unverified || l.State == market.Withdrawn && marketLanes[i].ends != l.State {
				err = errors.Join(fmt.Errorf("%s is %s: %s", l.Device, l.State, l.Reason), marketTable(ctx, service, ids))
			}
			if err != nil {
				return err
			}
			over = over && l.State == marketLanes[i].ends
		}
	}
	return marketTable(ctx, service, ids)
}

// serve starts the built command with a reference of the 360M. Samples come
// minutes apart, and the year's alpha is raised to leave each the default's share.
func (c *marketCmd) serve(ctx context.Context, a *archive, gateway string) (*markettest.Process, error) {
	cfg, err := before(a.recorder(c.Seed), "360m", nil)
	if err != nil {
		return nil, err
	}
	cfg.Depth = probes.Balanced
	f, err := llmverify.Enrol(ctx, cfg, llmverify.Enrolment{})
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "llm-verify-market")
	if err != nil {
		return nil, err
	}
	fmt.Printf("The reference holds %s. The log and the reports are in %s.\n", f.Contents(nil), dir)
	binary, err := markettest.Build(ctx, dir)
	if err != nil {
		return nil, err
	}
	service, err := markettest.Start(ctx, binary, dir, nil,
		"--gateway", gateway+"/v1", "--longest-gap", "20m", "--spread", "30s", "--alpha-per-year", "0.034", "--request-timeout", "20m")
	if err != nil {
		return nil, err
	}
	_, err = service.Do(ctx, "PUT /v1/models/"+marketModel+"/reference", f, nil)
	return service, err
}

func marketTable(ctx context.Context, service *markettest.Process, ids []string) error {
	header("Lane", "Run", "Requests", "Verdict", "e-value", "Replays", "State now")
	for _, id := range ids {
		l, unread := markettest.Call[market.Lane](ctx, service.Client, "GET /v1/lanes/"+id, nil)
		runs, err := markettest.List[market.Run](ctx, service.Client, "/v1/runs?lane="+id)
		if err := errors.Join(unread, err); err != nil {
			return err
		}
		for _, r := range slices.Backward(runs) {
			if r.Finished.IsZero() {
				continue
			}
			e := "none"
			if r.Evidence != nil {
				e = fmt.Sprintf("%.3g", r.Evidence.E)
			}
			row(l.Device, r.Kind, r.Done, r.Outcome, e, service.Replay(ctx, r.ID) == nil, l.State)
		}
	}
	return nil
}
