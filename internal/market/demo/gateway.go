package demo

import (
	"cmp"
	"io"
	"net/http"
	"sync"

	"github.com/llmverify/llm-verify/internal/market"
	"github.com/llmverify/llm-verify/internal/sim"
)

// A Gateway is a marketplace's gateway before simulated lanes. It routes by the
// device that a request is pinned to, and sends any other request to Vendor.
type Gateway struct{ devices sync.Map }

// The devices that stand for a trusted endpoint, and for every device that has no lane of its own.
const (
	Vendor    = "vendor"
	AnyDevice = "*"
)

// Set puts a lane on a device, in place of any that was there.
func (g *Gateway) Set(device string, config sim.Config) error {
	config.Ledger, config.BuyerLog = io.Discard, io.Discard
	lane, err := sim.New(config)
	if err == nil {
		g.devices.Store(device, lane)
	}
	return err
}

// ServeHTTP implements [http.Handler].
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	lane, ok := g.devices.Load(cmp.Or(r.Header.Get(market.HeaderDevice), Vendor))
	if !ok {
		lane, ok = g.devices.Load(AnyDevice)
	}
	if !ok {
		w.Header().Set("X-Should-Retry", "false")
		http.Error(w, `{"error":{"message":"The device is offline."}}`, http.StatusServiceUnavailable)
		return
	}
	lane.(*sim.Lane).ServeHTTP(w, r)
}
