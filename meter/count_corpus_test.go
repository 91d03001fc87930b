package meter_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/llmverify/llm-verify/internal/corpus"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/wire"
)

// heldOut picks the third of the conversations that the framing was not fitted to.
func heldOut(e corpus.Exchange) bool { return sha256.Sum256([]byte(e.Source))[0]%3 == 0 }

type accuracy struct {
	errors                 []float64
	exact, close, captured int
}

func (a *accuracy) share(n int) float64 { return float64(n) / float64(len(a.errors)) }
func (a *accuracy) median() float64     { return slices.Sorted(slices.Values(a.errors))[len(a.errors)/2] }

// group names the class of a first-party request, or returns "".
func group(e corpus.Exchange, r *wire.Request) string {
	switch e.Provider {
	case "anthropic":
		return "claude"
	case "google", "vertex":
		return map[string]string{"gemini": "gemini", "anthropic": "claude"}[e.Dialect]
	case "openai":
		kind := "openai text"
		for _, m := range r.Messages {
			for _, p := range m.Parts {
				if p.Document != nil {
					return "openai documents"
				} else if !p.IsText() {
					kind = "openai tools, schemas, images"
				}
			}
		}
		if len(r.Tools) > 0 || r.Format != nil && r.Format.Schema != nil {
			kind = "openai tools, schemas, images"
		}
		return kind
	}
	return ""
}

// TestCountsAgainstRecordings prints the table in docs/meter.md with -v.
func TestCountsAgainstRecordings(t *testing.T) {
	results := map[string]*accuracy{}
	for _, e := range corpus.Load(t) {
		record, err := meter.ReadRecord(line(t, e))
		if err != nil {
			t.Fatal(err)
		}
		r, err := wire.DecodeRequest(record.Dialect, record.Request)
		if err != nil || e.Status != 200 || e.Fidelity != "raw" || group(e, r) == "" {
			continue
		}
		reply := record.Reply()
		usage, _ := meter.ReadUsage(reply)
		billed := max(usage.Prompt(), gjson.Get(e.Body, "input_tokens").Int(), gjson.Get(e.Body, "totalTokens").Int())
		c := record.Counter(meter.Builtin(), reply).Request(r)
		if billed == 0 || len(c.Unseen) > 0 {
			continue
		}
		key := fmt.Sprintf("%s, held out: %t", group(e, r), heldOut(e))
		if results[key] == nil {
			results[key] = &accuracy{}
		}
		a, miss := results[key], math.Abs(float64(c.Tokens-billed))/float64(billed)
		a.errors = append(a.errors, miss)
		if miss == 0 {
			a.exact++
		}
		if miss <= 0.02 {
			a.close++
		}
		if c.Low <= billed && billed <= c.High {
			a.captured++
		}
	}
	for _, key := range slices.Sorted(maps.Keys(results)) {
		a := results[key]
		t.Logf("%-48s n %3d  exact %3d  within 2%% %3d  median error %4.1f%%  in interval %3d", key, len(a.errors), a.exact, a.close, 100*a.median(), a.captured)
		switch {
		case a.share(a.captured) < 0.95,
			strings.HasPrefix(key, "openai text") && a.share(a.exact) < 0.98,
			strings.HasPrefix(key, "openai tools") && a.share(a.close) < 0.9,
			!strings.HasPrefix(key, "openai") && a.median() >= 0.05:
			t.Errorf("%s is short of its target", key)
		}
	}
}

func line(t testing.TB, e corpus.Exchange) []byte {
	t.Helper()
	data, err := json.Marshal(e)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// TestHonestTrafficIsSettledInFull runs every provider's recordings through the marketplace rules.
func TestHonestTrafficIsSettledInFull(t *testing.T) {
	var settled, flagged int
	for _, e := range corpus.Load(t) {
		record, _ := meter.ReadRecord(line(t, e))
		r, err := wire.DecodeRequest(record.Dialect, record.Request)
		reply := record.Reply()
		usage, ok := meter.ReadUsage(reply)
		if err != nil || !ok || e.Fidelity != "raw" {
			continue
		}
		c := record.Counter(meter.Builtin(), reply).Request(r)
		s := meter.Settle(usage, c, nil)
		if settled++; s.PromptCapped || s.Deviation.Flagged {
			flagged++
			t.Logf("%s %s %s: %d against %+v, capped %t", e.ID, e.Provider, record.Model, usage.Prompt(), c, s.PromptCapped)
		}
	}
	if t.Logf("%d of %d flagged", flagged, settled); flagged*100 > settled {
		t.Error("more than 1% were flagged")
	}
}
