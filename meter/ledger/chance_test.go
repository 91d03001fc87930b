package ledger

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/shopspring/decimal"
)

// Each ledger is honest, and charges for something that it has no column for. Round counts make chance fits common.
func TestWhatALedgerLeavesOutAccusesNobody(t *testing.T) {
	for name, c := range map[string]struct {
		model string
		// Rates in thousandths of a dollar a million, and the hidden charge in the same unit.
		input, read, output int64
		hidden              func(r *rand.Rand, shown int64) int64
	}{
		"Claude's cache":    {"claude-haiku-4-5", 1000, 0, 5000, func(r *rand.Rand, _ int64) int64 { return 100 * 128 * r.Int64N(300) }},
		"Gemini's thoughts": {"gemini-2.5-pro", 1250, 125, 10000, func(r *rand.Rand, _ int64) int64 { return 10000 * 64 * r.Int64N(60) }},
		"searches":          {"gpt-4o", 2500, 1250, 10000, func(r *rand.Rand, _ int64) int64 { return 10_000_000 * r.Int64N(3) }},
		"priority":          {"gpt-5", 1250, 125, 10000, func(r *rand.Rand, shown int64) int64 { return shown * r.Int64N(2) }},
	} {
		for seed := range uint64(6) {
			r := rand.New(rand.NewPCG(seed, 9))
			var text strings.Builder
			text.WriteString("model,uncached,output,cost," + map[bool]string{true: "cache_read", false: "other"}[c.read > 0] + "\n")
			for range []int{40, 300, 4200}[seed%3] {
				in, out, read := 1+r.Int64N(1<<r.IntN(13)), 1+r.Int64N(1500), 128*r.Int64N(2)*r.Int64N(300)
				shown := in*c.input + out*c.output + read*c.read
				fmt.Fprintf(&text, "%s,%d,%d,%s,%d\n", c.model, in, out, decimal.New(shown+c.hidden(r, shown), -9), read)
			}
			if s, err := Reconcile(t.Context(), table(text.String()), Options{Agreed: seed >= 3}); err != nil {
				t.Fatal(err)
			} else if s.Outcome != "watch" {
				t.Errorf("%s, seed %d: %s, with %d rows of %s", name, seed, s.Outcome, s.Causes[0].Entries, s.Causes[0].Cause)
			}
		}
	}
}

func TestListPrices(t *testing.T) {
	const doubled = "gpt-5,1000,100,0.0045,%[1]s\ngpt-5,2000,100,0.007,%[1]s\n"
	for text, want := range map[string]string{
		"model,prompt,output,cost,tier\n" + fmt.Sprintf(doubled, "default") + "gpt-5,1000,100,0.00225,default":      "overcharge wrong_tier 0.0045/0.00225",
		"model,prompt,output,cost,tier\n" + fmt.Sprintf(doubled, ""):                                                "unexplained not_itemised 0.0045/0.00225",
		"model,prompt,output,cost,tier\n" + fmt.Sprintf(doubled, "") + "gpt-4o,1000,100,0.007,\n":                   "overcharge wrong_rate 0.0045/0.00225",
		"model,prompt,output,cost\n" + strings.Repeat("gpt-4o,1003,100,0.0041\n", 5):                                "unexplained off_price 0.0041/0.0035075",
		"type,model_name,prompt_tokens,completion_tokens,quota,content\n2,gpt-4o,1000,100,2625,模型倍率 1.25，分组倍率 1.50": "agrees 0.00525/0.00525",
		"type,model_name,prompt_tokens,completion_tokens,quota,content\n2,gpt-4o,1000,100,2625,倍率：1.25 × 1.50 × 4":  "agrees 0.00525/0.00525",
		// One model's prompt leaves out the cache, and the other's holds it.
		"model,prompt,cached,output,cost\ngpt-4o,2000,1000,100,0.00475\nclaude-haiku-4-5,10,1000,100,0.00061": "agrees 0.00475/0.00475",
	} {
		if got, _ := reconcile(t, table(text), Options{}); !strings.HasPrefix(got, want) {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestALostCountIsNoOvercharge(t *testing.T) {
	for _, lost := range []string{"", "0", "many"} {
		text := strings.Replace(fixture(t, "openai-costs.csv"), "1000000.0", lost, 1)
		if got, s := reconcile(t, table(text), Options{}); s.Outcome == "fail" || s.Outcome == "pass" {
			t.Errorf("%q: %s", lost, got)
		}
	}
}

func TestUncountedCacheWritesBreakNoContract(t *testing.T) {
	got, _ := reconcile(t, table("model,uncached,cache_read,output,cost\nclaude-haiku-4-5,10,1000,100,0.00686125"), Options{Agreed: true})
	if want := "unexplained not_itemised 0.00686125/0.00061"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
