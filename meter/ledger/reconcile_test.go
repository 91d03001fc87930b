package ledger

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/meter"
)

// reconcile gives each entry as "standing cause charged/due".
func reconcile(t testing.TB, rows Rows, o Options) (string, *Summary) {
	t.Helper()
	var entries []string
	text := func(d *decimal.Decimal) string {
		if d == nil {
			return ""
		}
		return d.String()
	}
	o.Each = func(e *Entry) error {
		if want, _ := json.Marshal(e); string(e.AppendJSON(nil)) != string(want) {
			t.Errorf("AppendJSON:\n got %s\nwant %s", e.AppendJSON(nil), want)
		}
		entries = append(entries, strings.Join(strings.Fields(fmt.Sprintf("%s %s %s/%s", e.Standing, e.Cause, text(e.Charged), text(e.Due))), " "))
		return nil
	}
	s, err := Reconcile(t.Context(), rows, o)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(entries, "; "), s
}

func table(text string) Rows { return Read("f", strings.NewReader(text), Layout{}) }

func contract(t testing.TB, terms string) Options {
	t.Helper()
	prices, err := meter.ReadPrices(strings.NewReader(terms + `
models:
  - {name: writer, input: 3, cache_read: 0.3, cache_write: 3.75, output: 15, multipliers: {priority: 2}}
  - {name: viewer, input: 1.5, cache_read: 0.15, output: 9}
  - {name: long, input: 3, cache_read: 0.3, output: 15, long: [{above: 200000, input: 6, cache_read: 0.6, output: 22.5}]}
`))
	if err != nil {
		t.Fatal(err)
	}
	return Options{Prices: prices, Agreed: true}
}

// The amounts here were worked out by hand from the contract above.
func TestCauses(t *testing.T) {
	const head = "model,prompt,cache_read,cache_write,output,reasoning,images,tool_prompt,tier,cost\n"
	for row, want := range map[string]string{
		"writer,12307,0,12304,550,0,0,0,,0.091311":        "overcharge cache_twice 0.091311/0.054399",
		"writer,12307,0,12304,550,0,0,0,,0.054399":        "agrees 0.054399/0.054399",
		"viewer,24643,24503,0,3110,0,22000,0,,0.06487545": "overcharge image_twice 0.06487545/0.03187545",
		"viewer,24643,24503,0,3110,0,0,0,,0.06487545":     "overcharge image_twice 0.06487545/0.03187545",
		"viewer,151,0,0,2209,1120,0,18329,,0.1850685":     "overcharge wrong_bucket 0.1850685/0.047601",
		"viewer,1000,0,0,300,200,0,0,,0.006":              "overcharge reasoning_twice 0.006/0.0042",
		"viewer,1000,0,0,300,200,0,0,,0.0024":             "undercharge reasoning_omitted 0.0024/0.0042",
		"viewer,1000,900,0,300,0,0,0,,0.0042":             "overcharge cache_as_input 0.0042/0.002985",
		"writer,1001,0,0,100,0,0,0,,0.0049533":            "overcharge wrong_rate 0.0049533/0.004503",
		"writer,1001,0,0,100,0,0,0,,0.0045034503":         "overcharge wrong_rate 0.0045034503/0.004503",
		"writer,1001,0,0,100,0,0,0,,0.01":                 "overcharge rounded_up 0.01/0.004503",
		"writer,1001,0,0,100,0,0,0,,0.0045":               "agrees rounding 0.0045/0.004503",
		"writer,1001,0,0,100,0,0,0,,0.004504":             "agrees rounding 0.004504/0.004503",
		"writer,1001,0,0,100,0,0,0,,0.0051717":            "overcharge off_price 0.0051717/0.004503",
		"writer,1001,0,0,100,0,0,0,priority,0.009006":     "agrees 0.009006/0.009006",
		"viewer,1000,0,0,100,0,0,0,scale,0.0036":          "unexplained wrong_rate 0.0036/0.0024",
		"writer,1001,0,0,0,0,0,0,,0.003003":               "disputable no_output 0.003003/0",
		"stranger,1001,0,0,100,0,0,0,,0.5":                "unchecked no_price 0.5/",
		"long,199999,0,0,1000,0,0,0,,0.614997":            "agrees 0.614997/0.614997",
		"long,200000,0,0,1000,0,0,0,,0.615":               "agrees 0.615/0.615",
		"long,200000,0,0,1000,0,0,0,,1.2225":              "overcharge long_on_short 1.2225/0.615",
		"long,200001,0,0,1000,0,0,0,,1.222506":            "agrees 1.222506/1.222506",
		"long,200001,0,0,1000,0,0,0,,0.615003":            "undercharge long_omitted 0.615003/1.222506",
		"long,200001,100000,0,1000,0,0,0,,0.345003":       "undercharge long_threshold 0.345003/0.682506",
		"long,200001,100000,0,1000,0,0,0,,0.652506":       "undercharge long_partial 0.652506/0.682506",
		"long,200001,0,0,1000,0,0,0,,0.615006":            "undercharge long_excess 0.615006/1.222506",
		"long,200001,0,0,1000,0,0,0,,2.445012":            "overcharge long_priority 2.445012/1.222506",
		"long,200001,0,0,1000,0,0,0,priority,2.445012":    "overcharge long_priority 2.445012/1.222506",
		"long,300000,50000,0,1000,0,0,0,,1.5375":          "undercharge long_partial 1.5375/1.5525",
		"long,300000,50000,0,1000,0,0,0,,1.53":            "undercharge long_excess 1.53/1.5525",
	} {
		if got, _ := reconcile(t, table(head+row), contract(t, "")); got != want {
			t.Errorf("%s:\n got %s\nwant %s", row, got, want)
		}
	}
}

// traffic writes a ledger of the contract's model "writer". charge turns each exact cost into the row's.
func traffic(n int, charge func(exact decimal.Decimal, r *rand.Rand) decimal.Decimal) string {
	r := rand.New(rand.NewPCG(1, uint64(n)))
	var b strings.Builder
	b.WriteString("id,time,model,uncached,cache_read,cache_write,output,reasoning,cost\n")
	for i := range n {
		in, read, out := 1+r.Int64N(1<<r.IntN(15)), r.Int64N(2)*r.Int64N(9000), 1+r.Int64N(1<<r.IntN(11))
		at := time.Unix(1773446400+2*int64(i), 0).UTC().Format(time.RFC3339)
		fmt.Fprintf(&b, "msg_%020d,%s,writer,%d,%d,0,%d,%d,%s\n", i, at, in, read, out, r.Int64N(2)*out/2, charge(decimal.New(30*in+3*read+150*out, -7), r))
	}
	return b.String()
}

func TestHabits(t *testing.T) {
	type charge = func(decimal.Decimal, *rand.Rand) decimal.Decimal
	number := decimal.RequireFromString
	up := func(by, unit string) charge {
		return func(d decimal.Decimal, _ *rand.Rand) decimal.Decimal {
			return d.Mul(number(by)).Div(number(unit)).Ceil().Mul(number(unit))
		}
	}
	roundedFirst := func(d decimal.Decimal, r *rand.Rand) decimal.Decimal {
		return up("1", "0.000002")(d, r).Mul(number("1.37"))
	}
	for name, c := range map[string]struct {
		charge  charge
		terms   string
		outcome string
		cause   Cause
	}{
		"credits":           {up("1", "0.000002"), "", "pass", ""},
		"declared ratio":    {up("1.5", "0.000002"), "multiplier: 1.5", "pass", ""},
		"ratio on credits":  {roundedFirst, "multiplier: 1.37", "pass", ""},
		"markup on credits": {roundedFirst, "", "fail", WrongRate},
		"declared cents":    {up("1", "0.01"), "places: 2", "pass", ""},
		"four places":       {func(d decimal.Decimal, _ *rand.Rand) decimal.Decimal { return d.Round(4) }, "", "pass", ""},
		"floating point": {func(d decimal.Decimal, _ *rand.Rand) decimal.Decimal {
			return decimal.NewFromFloat(d.InexactFloat64() / 3 * 3)
		}, "", "pass", ""},
		"discount":     {up("0.85", "0.000002"), "", "pass", WrongRate},
		"markup":       {up("1.1", "0.000002"), "", "fail", WrongRate},
		"small markup": {up("1.002", "0.000002"), "", "fail", WrongRate},
		"cents":        {up("1", "0.01"), "", "fail", RoundedUp},
		"odd unit":     {up("1", "0.0025"), "", "fail", RoundedUp},
		"fine unit":    {up("1", "0.00001"), "", "fail", RoundedUp},
		"markup on a part": {func(d decimal.Decimal, r *rand.Rand) decimal.Decimal {
			return d.Mul(decimal.New(100+7*int64(r.IntN(10)/9), -2))
		}, "", "fail", WrongRate},
	} {
		_, s := reconcile(t, table(traffic(600, c.charge)), contract(t, c.terms))
		named, others := 0, 0
		for _, cause := range s.Causes {
			if cause.Standing != Agrees && cause.Cause == c.cause {
				named += cause.Entries
			} else if cause.Standing != Agrees {
				others += cause.Entries
			}
		}
		if s.Outcome != c.outcome || others > 0 || c.cause != "" && named < 30 {
			t.Errorf("%s: %s, with %d rows of cause %q and %d of others", name, s.Outcome, named, c.cause, others)
		}
	}
}

func TestSummaryKeepsUnderchargesApart(t *testing.T) {
	_, s := reconcile(t, table("model,prompt,output,reasoning,cost\nviewer,1000,300,200,0.006\nviewer,1000,300,200,0.0024\nviewer,x,1,0,1\nviewer,0,0,0,-0.001\n"), contract(t, ""))
	if got := fmt.Sprint(s.Outcome, s.Rows, s.Charged, s.Due, s.Overcharged, s.Undercharged, s.Refunded); got != "fail4 0.0084 0.0084 0.0018 0.0018 0.001" {
		t.Error(got)
	}
}

func TestDuplicates(t *testing.T) {
	const head, ok, rest = "id,time,model,prompt,output,cost\n", "agrees 0.0024/0.0024; ", ",viewer,1000,100,0.0024\n"
	for rows, want := range map[string]string{
		"chatcmpl-0123456789,2026-03-14 08:00:00" + rest + "chatcmpl-0123456789,2026-03-14 08:00:01" + rest:    ok + "overcharge duplicate 0.0024/0",
		"chatcmpl-0123456789,2026-03-14 08:00:00" + rest + "chatcmpl-0123456789,2026-03-14 11:00:00" + rest:    ok + "unexplained duplicate 0.0024/0",
		",2026-03-14 08:00:00" + rest + ",2026-03-14 08:00:00" + rest:                                          ok + "unexplained duplicate 0.0024/0",
		",2026-03-14 08:00:00" + rest + ",2026-03-14 08:00:01" + rest:                                          ok + "agrees 0.0024/0.0024",
		"c-7,2026-03-14 08:00:00" + rest + "c-7,2026-03-14 08:00:30" + rest + "c-7,2026-03-14 08:05:00" + rest: ok + ok + "agrees 0.0024/0.0024",
		// An id that different requests share proves nothing.
		"c-7,2026-03-14 08:00:00,viewer,2,1,0.000012\nc-7,2026-03-14 08:00:00" + rest + "c-7,2026-03-14 08:00:01" + rest: "agrees 0.000012/0.000012; " + ok + "agrees 0.0024/0.0024",
	} {
		if got, _ := reconcile(t, table(head+rows), contract(t, "")); got != want {
			t.Errorf("%s got %s\nwant %s", rows, got, want)
		}
	}
	overlapping := func(yield func(*Row, error) bool) {
		for _, name := range []string{"march", "spring"} {
			for r, err := range Read(name, strings.NewReader(head+"chatcmpl-0123456789,2026-03-14 08:00:00"+rest), Layout{}) {
				yield(r, err)
			}
		}
	}
	if got, _ := reconcile(t, overlapping, contract(t, "")); got != ok+"skipped overlap /" {
		t.Error(got)
	}
}

func TestRecords(t *testing.T) {
	const head, id = "id,time,model,prompt,cache_read,output,reasoning,tool_prompt,tier,cost\n", "chatcmpl-0123456789"
	for _, c := range []struct{ row, record, want string }{
		{"151,0,20538,1120,0,,0.1850685", "151,0,2209,1120,18329,,", "overcharge wrong_bucket 0.1850685/0.047601"},
		{"2000,0,100,0,0,,0.0039", "1000,0,100,0,0,,", "overcharge stream_summed 0.0039/0.0024"},
		{"1000,0,5050,0,0,,0.04695", "1000,0,100,0,0,,", "overcharge stream_summed 0.04695/0.0024"},
		{"1000,0,500,200,0,,0.006", "1000,0,300,200,0,,", "overcharge reasoning_twice 0.006/0.0042"},
		{"1000,0,100,0,0,,0.0024", "1000,0,300,200,0,,", "undercharge reasoning_omitted 0.0024/0.0042"},
		{"1900,900,300,0,0,,0.004335", "1000,900,300,0,0,,", "overcharge cache_twice 0.004335/0.002985"},
		{"1000,0,300,0,0,,0.0042", "1000,900,300,0,0,,", "overcharge cache_as_input 0.0042/0.002985"},
		{"1000,900,300,0,0,,0.002985", "1900,900,300,0,0,,", "misrecorded record_adds_cache 0.002985/0.002985"},
		{"1000,0,100,0,0,,0.0024", "1000,0,1,0,0,,", "misrecorded record_provisional 0.0024/0.0024"},
		{"2000,1000,100,0,0,,0.00255", "1000,0,100,0,0,,", "unexplained record_omits 0.00255/0.0024"},
		// The ledger's output leaves out reasoning, and its charge is right.
		{"1000,0,200,100,0,,0.0042", "1000,0,300,100,0,,", "agrees 0.0042/0.0042"},
	} {
		// With no ids, the time joins the two.
		for _, id := range []string{id, ""} {
			o := contract(t, "")
			o.Records = table(head + id + ",2026-03-14 08:00:00,viewer," + c.record)
			if got, _ := reconcile(t, table(head+id+",2026-03-14 08:00:03,viewer,"+c.row), o); got != c.want {
				t.Errorf("%q, %s against %s:\n got %s\nwant %s", id, c.row, c.record, got, c.want)
			}
		}
	}
	// A difference with no known cause is proven only by the reply's own bytes.
	const padded = head + id + ",,viewer,1100,0,100,0,0,,0.00255\nchatcmpl-9876543210,,viewer,1000,0,100,0,0,,0.0024\n"
	for records, want := range map[string]string{
		head + id + ",,viewer,1000,0,100,0,0,,": "unexplained",
		`{"response_body":{"id":"` + id + `","model":"viewer","choices":[{"message":{"content":"Hi"},"finish_reason":"stop"}],"usage":{"prompt_tokens":1000,"completion_tokens":100}}}`: "overcharge",
	} {
		o := contract(t, "")
		o.Records = table(records)
		if got, _ := reconcile(t, table(padded), o); got != want+" more_tokens 0.00255/0.0024; unexplained no_record 0.0024/" {
			t.Error(got)
		}
	}
}

func TestDailyTotalsInAnotherZone(t *testing.T) {
	const days = "date,model,prompt,output,cost\n2026-03-14,viewer,1000,100,0.0024\n2026-03-15,viewer,5000,500,0.012\n"
	for records, shift := range map[string]int{
		"time,model,prompt,output\n2026-03-14 20:00,viewer,1000,100\n2026-03-15 08:00,viewer,2000,200\n2026-03-16 07:30,viewer,3000,300\n": 480,
		"date,model,prompt,output\n2026-03-14,viewer,3000,300\n2026-03-15,viewer,3000,300\n":                                               0,
	} {
		o := contract(t, "")
		o.Records = table(records)
		if got, s := reconcile(t, table(days), o); !strings.Contains(got, "misrecorded record_clock") || s.Outcome != "pass" || s.ClockShift != shift {
			t.Errorf("%s, shifted by %d minutes: %s", s.Outcome, s.ClockShift, got)
		}
	}
}

func BenchmarkReconcile(b *testing.B) {
	const rows = 100_000
	for name, by := range map[string]int64{"honest": 10, "markup": 11} {
		text := traffic(rows, func(d decimal.Decimal, _ *rand.Rand) decimal.Decimal { return d.Mul(decimal.New(by, -1)) })
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if _, err := Reconcile(b.Context(), table(text), contract(b, "")); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
		})
	}
}
