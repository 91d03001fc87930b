package meter_test

import (
	"cmp"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"

	"github.com/llmverify/llm-verify/internal/testenv"
	"github.com/llmverify/llm-verify/meter"
)

func readFeed(t testing.TB) *meter.Prices {
	t.Helper()
	f, err := os.Open(testenv.Data(t, "prices", "genai-prices", "data.json"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	prices, err := meter.ReadPrices(f)
	if err != nil {
		t.Fatal(err)
	}
	return prices
}

// A block is one of genai-prices' real usage blocks with that library's readings of it.
type block struct {
	Body      json.RawMessage
	Extracted []struct {
		Usage struct {
			Input      int64 `json:"input_tokens"`
			CacheRead  int64 `json:"cache_read_tokens"`
			CacheWrite int64 `json:"cache_write_tokens"`
			Output     int64 `json:"output_tokens"`
			Reasoning  int64 `json:"output_reasoning_tokens"`
			Searches   int64 `json:"web_searches"`
		}
		Extractors []struct {
			Provider string           `json:"provider_id"`
			Flavor   string           `json:"api_flavor"`
			Input    *decimal.Decimal `json:"input_price"`
			Output   decimal.Decimal  `json:"output_price"`
			Total    *decimal.Decimal `json:"total_price"`
		}
	}
}

// fits reports whether an extractor is meant for a block's shape. The oracle
// also lists those that merely did not fail on it.
func fits(body gjson.Result, provider, flavor string) bool {
	has := func(path string) bool { return body.Get(path).Exists() }
	switch name := provider + "/" + flavor; {
	case has("usageMetadata"), has("usage.inputTokens"), has("meta"):
		return true
	case has("usage.billed_units"):
		return name == "cohere/default"
	case has("usage.prompt_tokens") && !has("usage.completion_tokens"):
		return name == "openai/embeddings"
	case has("usage.prompt_tokens"):
		for _, own := range []string{"openrouter", "groq", "mistral", "deepseek", "cerebras", "zai"} {
			if strings.Contains(body.Get("file").Str, own) && strings.HasPrefix(name, own) {
				return true
			}
		}
		return name == "openai/chat"
	case has("usage.total_tokens"):
		return name == "openai/responses"
	default:
		return name == "anthropic/default"
	}
}

func TestOracle(t *testing.T) {
	data, err := os.ReadFile(testenv.Data(t, "prices", "genai-prices", "usages.json"))
	if err != nil {
		t.Fatal(err)
	}
	var blocks []block
	if err := json.Unmarshal(data, &blocks); err != nil {
		t.Fatal(err)
	}
	feed, at := readFeed(t), time.Date(2025, 11, 6, 12, 0, 0, 0, time.UTC)
	tally := map[string]int{}
	for i, b := range blocks {
		record, err := meter.ReadRecord(b.Body)
		reply := record.Reply()
		got, ok := meter.ReadUsage(reply)
		if err != nil || !ok {
			t.Errorf("block %d: no usage (%v) in %s", i, err, b.Body)
			continue
		}
		body, outcome, priced := gjson.ParseBytes(b.Body), "", ""
		// The oracle does not read Mistral's spelling of a cache read.
		if cached := body.Get("usage.num_cached_tokens").Int(); cached > 0 && !body.Get("usage.prompt_tokens_details").Exists() {
			if tally["with num_cached_tokens"]++; got.CacheRead != cached {
				t.Errorf("block %d: read %+v", i, got)
			}
			got = got.Uncached()
		}
		// Nor does it see the thoughts that Gemini's Chat route has only in the total.
		if gap := body.Get("usage.total_tokens").Int() - body.Get("usage.prompt_tokens").Int() - body.Get("usage.completion_tokens").Int(); gap > 0 && strings.HasPrefix(reply.Model, "gemini") {
			if tally["with thoughts only in the total"]++; got.Reasoning != gap {
				t.Errorf("block %d: read %+v", i, got)
			}
			got.Output, got.Reasoning = got.Visible(), 0
		}
		if len(meter.ReadPasses(reply)) > 0 {
			tally["with passes, which the oracle leaves out"]++
		}
		for _, x := range b.Extracted {
			for _, e := range x.Extractors {
				want := x.Usage
				same := want.Input == got.Prompt() && want.CacheRead == got.CacheRead && want.CacheWrite == got.CacheWrite && want.Output == got.Output && want.Reasoning == got.Reasoning && want.Searches == got.WebSearches
				if fits(body, e.Provider, e.Flavor) {
					if outcome = cmp.Or(outcome, "read"); !same {
						t.Errorf("block %d by %s: got %+v, want %+v from %s", i, e.Provider, got, want, body.Get("@ugly"))
					}
				}
				if e.Input == nil || !same {
					continue
				}
				priced = " and priced"
				cost := cmp.Or(e.Total, new(e.Input.Add(e.Output)))
				if rates, err := feed.From(e.Provider).Rates(reply.Model, at); err != nil {
					t.Errorf("block %d by %s: %v", i, e.Provider, err)
				} else if !rates.Cost(got).Equal(*cost) {
					t.Errorf("block %d by %s: got %+v, want %s", i, e.Provider, rates.Itemise(got), cost)
				}
			}
		}
		if tally[outcome+priced]++; outcome == "" {
			t.Errorf("block %d: no extractor fits", i)
		}
	}
	t.Log(tally)
}

// TestBuiltinAgreesWithFeed checks our table against one kept by others.
func TestBuiltinAgreesWithFeed(t *testing.T) {
	table, err := os.ReadFile("models.json")
	if err != nil {
		t.Fatal(err)
	}
	feed, at := readFeed(t), time.Date(2026, 8, 21, 12, 0, 0, 0, time.UTC)
	// The feed prices this snapshot as later ones; models.dev agrees with us.
	differ := map[string]bool{"gpt-4o-2024-05-13": true}
	usage, compared := meter.Usage{Input: 1000, CacheRead: 100, Output: 10}, 0
	for _, name := range gjson.GetBytes(table, "models.#.name").Array() {
		ours, err := meter.Builtin().Rates(name.Str, at)
		theirs, missing := feed.Rates(name.Str, at)
		if err != nil || missing != nil {
			continue
		}
		if compared++; ours.Cost(usage).Equal(theirs.Cost(usage)) == differ[name.Str] {
			t.Errorf("%s: ours %v, the feed's %v", name, ours.Base, theirs.Base)
		}
	}
	if compared < 60 {
		t.Errorf("only %d models were compared", compared)
	}
}

func TestFeedDoesNotPriceUnknownModels(t *testing.T) {
	feed, at := readFeed(t), time.Date(2026, 10, 1, 0, 0, 0, 0, time.UTC)
	for _, name := range []string{"claude-opus-5-1", "claude-sonnet-4-9", "gpt-5.9", "gemini-3.9-flash", "acme-1"} {
		if rates, err := feed.Rates(name, at); err == nil {
			t.Errorf("%s is priced at %v", name, rates.Base)
		}
	}
	if rates, err := feed.Rates("claude-sonnet-5", at); err != nil || rates.Base[meter.Input].String() != "2" {
		t.Errorf("the cancelled rise was applied: %v, %v", rates, err)
	}
}
