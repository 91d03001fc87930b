// Package demo fills a marketplace service with simulated lanes, on a fast clock.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/llmverify/llm-verify/internal/market"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/probes"
)

// Notice says what the console of a demo shows.
func Notice(p probes.Phrases) string {
	return p.Say("This is a demo. Every lane is simulated, and a day passes in 12 seconds. Reload to see what has happened since.")
}

// speed is how many times faster than the real one a demo's clock runs.
const speed = 7200

type fastClock struct{ origin time.Time }

func (c fastClock) Now() time.Time                   { return c.origin.Add(speed * time.Since(c.origin)) }
func (fastClock) Real(d time.Duration) time.Duration { return d / speed }

// A Demo is the simulated side of a market.
type Demo struct{ gateway Gateway }

// New sets up a service's configuration, all but its database, for a demo. It then opens no connection to anything.
func New(cfg *market.Config) *Demo {
	d := &Demo{}
	cfg.Secret, cfg.Gateway, cfg.Catalogs = rand.Text(), market.Endpoint{URL: "http://gateway.invalid/v1"}, nil
	cfg.Clock, cfg.Transport = fastClock{time.Now()}, sim.Transport(&d.gateway)
	return d
}

const (
	// referenced has a trusted endpoint. The others have their peers, or only a floor.
	referenced, peered, alone, open = "gpt-4.1", "claude-sonnet-4-5", "gemini-2.5-flash", "Qwen/Qwen3-8B"
)

// A seller is one simulated lane. Once it has passed its gate, it turns to what later holds.
type seller struct {
	device, model string
	first, later  []string
	digest        string
}

func sellers() []seller {
	usual, odd := "sha256:"+strings.Repeat("5e", 32), "sha256:"+strings.Repeat("a1", 32)
	all := []seller{
		{device: "switches-after-gate", model: referenced, later: []string{"swap=disguised"}},
		{device: "diverts-a-third", model: referenced, later: []string{"dilute=0.3"}},
		{device: "pads-its-bill", model: peered, later: []string{"pad-output=2"}},
		{device: "goes-offline", model: peered, later: []string{"status=401"}},
		{device: "cheap-from-the-start", model: referenced, first: []string{"swap=smaller"}},
		{device: "out-of-quota", model: alone, first: []string{"status=402"}},
		{device: "unknown-source", model: "house-blend-7b"},
		{device: "other-weights", model: open, digest: odd},
	}
	counts := map[string]int{referenced: 10, peered: 9, alone: 2, open: 3}
	for _, model := range slices.Sorted(maps.Keys(counts)) {
		for i := range counts[model] {
			s := seller{device: fmt.Sprintf("honest-%s-%02d", strings.ToLower(model[:3]), i+1), model: model}
			if model == open {
				s.digest = usual
			}
			all = append(all, s)
		}
	}
	return all
}

func (d *Demo) set(s seller, seed int, behaviours []string) error {
	return d.gateway.Set(s.device, sim.Config{Model: s.model, Seed: uint64(seed), Behaviours: behaviours})
}

// Run registers the lanes, turns some of them bad and reports their traffic, until the context ends.
func (d *Demo) Run(ctx context.Context, service *market.Service) error {
	by := &market.Token{Grant: market.Grant{Name: "demo", Scope: market.Gateway}}
	if err := d.set(seller{device: Vendor, model: referenced}, 0, nil); err != nil {
		return err
	}
	_, err := service.SetModel(ctx, referenced, market.ModelSettings{Trusted: &market.Endpoint{URL: "http://vendor.invalid/v1"}, EnrolRequests: 600})
	all, ids := sellers(), []string{}
	for i, s := range all {
		offer := market.Offer{Owner: fmt.Sprintf("account-%03d", 101+i), Device: s.device, Provider: "simulated", Model: s.model, Digest: s.digest}
		if err == nil {
			err = d.set(s, i+1, s.first)
		}
		if err == nil {
			_, _, err = service.Register(ctx, by, market.Registration{Offer: offer})
		}
		ids = append(ids, market.LaneID(offer.Device, offer.Provider, offer.Model))
	}
	for tick := time.Tick(time.Second); err == nil && ctx.Err() == nil; {
		for i, s := range all {
			if s.later == nil {
				continue
			}
			l, unread := service.Lane(ctx, by, ids[i])
			switch {
			case unread != nil:
			case l.State.OnMarket():
				unread, all[i].later = d.set(s, i+1, s.later), nil
			case l.State == market.Unverified: // it is still honest, so that was chance
				_, unread = service.Regate(ctx, by, l.ID)
			}
			err = errors.Join(err, unread)
		}
		// Buyers like the first three, which brings their samples forward.
		err = errors.Join(err, service.ReportTraffic(ctx, []market.Traffic{{Lane: ids[0], Requests: 500}, {Lane: ids[1], Requests: 500}, {Lane: ids[2], Requests: 500}}))
		select {
		case <-tick:
		case <-ctx.Done():
		}
	}
	if ctx.Err() != nil {
		err = nil
	}
	return err
}
