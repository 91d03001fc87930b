package meter_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/meter"
)

const contract = `
version: 1
currency: eur
models:
  - name: acme
    input: 1.5
    cache_read: 0.15
    output: 9
    requests: 0
  - name: exact
    input: 0.1234567890123456789012345
    output: 0
  - name: nightly
    prices:
      - {from: 2026-02-01, start: "16:30", end: "00:30", input: 1, output: 1}
      - {from: 2026-02-01, input: 2, output: 2}
      - {from: 2026-01-01, input: 3, output: 3}
  - name: acme-opus
    like: claude-opus-4-5
    input: 4
    output: 20
`

func mustRead(t testing.TB, file string) *meter.Prices {
	t.Helper()
	p, err := meter.ReadPrices(strings.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestCost(t *testing.T) {
	list, own := meter.Builtin(), mustRead(t, contract)
	credits := mustRead(t, `{"list_prices":true,"multiplier":"0.7","credits":500000,"rounding":"up"}`)
	cents := mustRead(t, `{"list_prices":true,"places":2,"rounding":"half-even"}`)
	million := meter.Usage{Input: 1e6}
	for _, c := range []struct {
		name   string
		prices *meter.Prices
		model  string
		at     string
		usage  meter.Usage
		want   string
	}{
		{"cache write", list, "claude-sonnet-4-5", "", meter.Usage{Input: 3, CacheWrite: 12304, Output: 550}, "0.054399"},
		{"one-hour write", list, "claude-haiku-4-5", "", meter.Usage{CacheWrite: 3000, CacheWrite1h: 1000}, "0.0045"},
		{"images inside the cache", own, "acme", "", meter.Usage{Input: 140, CacheRead: 24503, CacheModes: meter.Modes{Image: 22000}, Output: 3110}, "0.03187545"},
		{"at the threshold", list, "gpt-5.4", "", meter.Usage{Input: 2000, CacheRead: 270000, Output: 1000}, "0.0875"},
		{"past the threshold", list, "gpt-5.4", "", meter.Usage{Input: 2001, CacheRead: 270000, Output: 1000}, "0.167505"},
		{"a day's sum is not one long prompt", list, "gpt-5.4", "", meter.Usage{Input: 1e6, Requests: 100}, "2.5"},
		{"priority", list, "gpt-5.5", "", meter.Usage{Input: 1000, ServiceTier: "priority"}, "0.0125"},
		{"multipliers stack, but not on searches", list, "claude-opus-5", "", meter.Usage{Input: 1000, WebSearches: 1, ServiceTier: "batch", Region: "us"}, "0.01275"},
		{"before a change", list, "o3", "2025-06-09T23:59:59Z", million, "10"},
		{"after a change", list, "o3", "2025-06-10", million, "2"},
		{"more digits than a float has", own, "exact", "", million, "0.1234567890123456789012345"},
		{"older period", own, "nightly", "2026-01-31 20:00", million, "3"},
		{"by day", own, "nightly", "2026-03-01T09:00:00+08:00", million, "2"},
		{"past midnight", own, "nightly", "2026-03-01 00:29", million, "1"},
		{"like", own, "acme-opus", "", meter.Usage{Input: 1e6, ServiceTier: "batch"}, "2"},
		{"at least one credit", credits, "gpt-4o-mini", "", meter.Usage{Input: 1}, "0.000002"},
		{"whole credits", credits, "gpt-4o", "", meter.Usage{Input: 101}, "0.000178"},
		{"nothing used", credits, "gpt-4o", "", meter.Usage{}, "0"},
		{"half to even", cents, "gpt-4o", "", meter.Usage{Input: 10000}, "0.02"},
	} {
		at := time.Date(2026, 8, 1, 0, 0, 0, 0, time.UTC)
		if c.at != "" {
			at, _ = meter.ParseTime(c.at)
		}
		rates, err := c.prices.Rates(c.model, at)
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
			continue
		}
		// Reports store rates, so they must survive JSON.
		var stored meter.Rates
		if data, err := json.Marshal(rates); err != nil || json.Unmarshal(data, &stored) != nil {
			t.Fatal(err)
		}
		if got := stored.Cost(c.usage).String(); got != c.want || rates.Itemise(c.usage).Cost.String() != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
	for _, model := range []string{"gpt-4o", "nightly"} {
		if _, err := own.Rates(model, time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)); err == nil {
			t.Errorf("%s has a price that the contract does not give", model)
		}
	}
	if m := own.Lookup("acme-opus"); m.Tier != meter.Large || m.Name != "acme-opus" || own.Lookup("acme").Known || !own.Lookup("gpt-4o").Known {
		t.Errorf("the contract's facts are wrong: %+v", m)
	}
}

func TestBadPriceFiles(t *testing.T) {
	for file, want := range map[string]string{
		"":                                    "neither a contract",
		"model,input,output\nm,1,2":           "neither a contract",
		"[]":                                  "genai-prices",
		"version: 2":                          "version 2",
		"models: [":                           "not JSON or YAML",
		"models: 3":                           "models must be a list",
		"a: &a [1]\nb: *a":                    "aliases",
		strings.Repeat("[", 99):               "nested",
		"list_prices: true\nrounding: upward": "half-up",
		"list_prices: true\ncurrency: CNY":    "multiplier",
		"list_prices: true\nmultiplier: 1e99": "digits",

		"models: [{name: m, input: 1}]":                              "no output rate",
		"models: [{name: m, input: 1, output: 1, cahce_read: 1}]":    "cahce_read",
		`models: [{name: m, input: "1,5", output: 1}]`:               "not an amount",
		"models: [{name: m, input: -1, output: 1}]":                  "negative",
		"models: [{name: m, input: 1e9999, output: 1}]":              "digits",
		"models: [{name: m, from: 01/02/2026, input: 1, output: 1}]": "not a date",
		"models: [{name: m}, {name: M}]":                             "twice",
		"models: [{name: m, like: nothing}]":                         "neither built in",
		`{"models":[{"name":"m","input":1,"Input":2,"output":1}]}`:   "twice",
	} {
		if _, err := meter.ReadPrices(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func FuzzReadPrices(f *testing.F) {
	f.Add(contract)
	f.Add(`[{"id":"p","model_match":{"contains":"a"},"models":[{"id":"acme","match":{"or":[{"regex":"^a"}]},"prices":[{"constraint":{"start_date":"2020-01-01"},"prices":{"input_mtok":{"base":1,"tiers":[{"start":5,"price":2}]}}}]}]}]`)
	f.Fuzz(func(t *testing.T, file string) {
		prices, err := meter.ReadPrices(strings.NewReader(file))
		if err != nil {
			return
		}
		if rates, err := prices.Rates("acme", time.Unix(2e9, 0)); err == nil && rates.Cost(meter.Usage{Input: 9, Output: 9}).IsNegative() {
			t.Errorf("a negative cost from %+v", rates)
		}
	})
}

func TestSettle(t *testing.T) {
	exact := meter.Count{Tokens: 1000, Low: 1000, High: 1000, Source: meter.Exact}
	for name, c := range map[string]struct {
		reported, want meter.Usage
		count          meter.Count
		budget         *int64
		flagged        bool
	}{
		"25% is allowed":      {reported: meter.Usage{Input: 1250}, count: exact},
		"more is recorded":    {reported: meter.Usage{Input: 1251}, count: exact, flagged: true},
		"less is no fault":    {reported: meter.Usage{Input: 700}, count: exact},
		"small requests":      {reported: meter.Usage{Input: 200}, count: meter.Count{Tokens: 100, Low: 100, High: 100, Source: meter.Exact}},
		"a dense tokenizer":   {reported: meter.Usage{Input: 1500}, count: meter.Count{Tokens: 1000, Low: 850, High: 1550, Source: meter.Estimated}},
		"input we cannot see": {reported: meter.Usage{Input: 9000}, count: meter.Count{Tokens: 10, High: 10, Source: meter.Estimated, Unseen: []string{"file"}}},
		"three times stands":  {reported: meter.Usage{Input: 3000}, count: exact, flagged: true},
		"output cap":          {reported: meter.Usage{Input: 1000, Output: 400, Reasoning: 100}, count: exact, budget: new(int64(100)), want: meter.Usage{Input: 1000, Output: 100, Reasoning: 25}},
		"a budget of nothing": {reported: meter.Usage{Input: 1000, Output: 400}, count: exact, budget: new(int64(0)), want: meter.Usage{Input: 1000}},
		"prompt cap": {
			reported: meter.Usage{Input: 1001, CacheRead: 4000, CacheWrite: 999, Output: 501, Reasoning: 100}, count: exact, flagged: true,
			want: meter.Usage{Input: 501, CacheRead: 2000, CacheWrite: 499, Output: 250, Reasoning: 50},
		},
	} {
		s := meter.Settle(c.reported, c.count, c.budget)
		if changed := c.want != (meter.Usage{}); !changed && s.Usage != c.reported || changed && s.Usage != c.want ||
			s.Deviation.Flagged != c.flagged || changed != (s.OutputCapped || s.PromptCapped) {
			t.Errorf("%s: got %+v", name, s)
		}
	}
}

func TestCheckCache(t *testing.T) {
	rates, err := meter.Builtin().Rates("claude-sonnet-4-5", time.Unix(2e9, 0))
	if err != nil {
		t.Fatal(err)
	}
	model, prefix := meter.Lookup("claude-sonnet-4-5"), meter.Prefix{Count: meter.Count{Tokens: 10000}}
	cold, warm := meter.PredictCache(model, rates, 10100, prefix, false), meter.PredictCache(model, rates, 10100, prefix, true)
	if c := meter.CheckCache(cold, warm, rates, decimal.New(1, -2)); !c.Flagged || c.ExcessWrites != 10000 || c.ExcessCost.String() != "0.0375" || c.Gap.String() != "0.0345" {
		t.Errorf("rewriting a warm prefix: %+v", c)
	}
	if c := meter.CheckCache(warm, cold, rates, decimal.Zero); c.Flagged {
		t.Errorf("an unexpected hit: %+v", c)
	}
	gpt := meter.Lookup("gpt-4o")
	if cold, warm := meter.PredictCache(gpt, nil, 10100, prefix, false), meter.PredictCache(gpt, nil, 10100, prefix, true); cold.Input != 10100 || warm.CacheRead != 9984 {
		t.Errorf("GPT-4o: cold %+v, warm %+v", cold, warm)
	}
}

func TestToleranceFollowsTheSource(t *testing.T) {
	ours := meter.Count{Tokens: 1000, Low: 1000, High: 1000}
	for source, want := range map[meter.Source]bool{meter.Reported: true, meter.Exact: false} {
		if got := meter.Compare(1050, ours, meter.ToleranceFor(source)); got.Flagged != want {
			t.Errorf("5%% above a count that is %s: %+v", source, got)
		}
	}
}
