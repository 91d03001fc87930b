package market_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/llmverify/llm-verify/internal/market"
	"github.com/llmverify/llm-verify/internal/market/markettest"
	"github.com/llmverify/llm-verify/internal/sim"
)

// sale has a prompt of 307 tokens and a limit of 100.
func sale(id, lane string, input, output int) market.Sale {
	return market.Sale{
		ID: id, Lane: lane,
		Request: fmt.Appendf(nil, `{"model":"gpt-4.1","max_tokens":100,"messages":[{"role":"user","content":"%s"}]}`, strings.Repeat(" word", 300)),
		Response: fmt.Appendf(nil, `{"object":"chat.completion","model":"o1-pro","choices":[{"message":{"content":"Yes."},"finish_reason":"stop"}],`+
			`"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`, input, output),
	}
}

func testSettlement(t *testing.T, database string) {
	w, ctx := newWorld(t, database), t.Context()
	_, ids := w.listed(2)
	settle := func(s market.Sale) *market.Settlement {
		t.Helper()
		settled, _, err := w.Settle(ctx, s)
		markettest.Check(t, err)
		return settled
	}
	// gpt-4.1 costs $2 and $8 a million.
	for _, c := range []struct {
		input, output int
		cost          string
		flagged       bool
	}{
		{307, 50, "0.001014", false},
		{500, 50, "0.0014", true},     // a deviation does not change the price
		{307, 900, "0.001414", false}, // output is cut to the limit
		{1842, 100, "0.002242", true}, // a prompt of six times the count is halved, with its output
	} {
		if got := settle(sale(fmt.Sprint(c), ids[0], c.input, c.output)); *got.Cost != c.cost || got.Deviation.Flagged != c.flagged {
			t.Errorf("%v settled at %s: %+v", c, *got.Cost, got)
		}
	}

	var created atomic.Int32
	var senders sync.WaitGroup
	for i := range 60 {
		senders.Go(func() {
			if _, first, err := w.Settle(ctx, sale(fmt.Sprint("padded ", i%6), ids[1], 500, 10)); err != nil {
				t.Error(err)
			} else if first {
				created.Add(1)
			}
		})
	}
	senders.Wait()
	if got := w.lane(ids[1]).Reputation; created.Load() != 6 || got != (market.Reputation{Settled: 6, Deviated: 6}) {
		t.Errorf("six sales sent ten times each made %d settlements, and the reputation %+v", created.Load(), got)
	}
	_, _, err := w.Settle(ctx, sale("padded 0", ids[1], 501, 10))
	wantStatus(t, err, http.StatusConflict)
	if w.wait(w.clock.TidyEvery); !w.lane(ids[1]).Deviant || w.listing()[1] != "device 1" {
		t.Errorf("deviations did not move the lane back: %q", w.listing())
	}

	probe := sale("gate", ids[0], 307, 50)
	if probe.Run = w.lane(ids[0]).Gate; *settle(probe).Cost != "0" {
		t.Error("a gate's request has a price")
	}
	streamed := sale("stream", ids[0], 0, 0)
	streamed.Response = markettest.Get(json.Marshal("data: " + `{"object":"chat.completion.chunk","choices":[],"usage":{"prompt_tokens":307,"completion_tokens":50}}` + "\n\ndata: [DONE]\n\n"))(t)
	if got := settle(streamed); *got.Cost != "0.001014" {
		t.Errorf("a stream settled at %s", *got.Cost)
	}
	unpriced := offer("unpriced")
	unpriced.Model = "org/unpriced"
	markettest.Check(t, w.gateway.Set("unpriced", sim.Config{Model: unpriced.Model}))
	if got := settle(sale("unpriced", w.register(unpriced), 307, 50)); got.Cost != nil || got.Note == "" {
		t.Errorf("a model with no price settled as %+v", got)
	}
	streamed.ID, streamed.Response = "error", []byte(`{"error":{"message":"Overloaded."}}`)
	_, _, err = w.Settle(ctx, streamed)
	wantStatus(t, err, http.StatusUnprocessableEntity)
}
