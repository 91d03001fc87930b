package meter_test

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/meter/bpe"
	"github.com/llmverify/llm-verify/wire"
)

func counter(model string, d wire.Dialect) *meter.Counter {
	return &meter.Counter{Model: meter.Lookup(model), Dialect: d}
}

// The figures are the worked examples in the vendors' guides, or recorded bills.
func TestImageTokens(t *testing.T) {
	for _, c := range []struct {
		model  string
		w, h   int
		detail string
		want   int64
	}{
		{"claude-sonnet-4-5", 1000, 1000, "", 1296 + 3},
		{"claude-sonnet-4-5", 1920, 1080, "", 1560 + 3},
		{"claude-sonnet-4-5", 3840, 2160, "", 1560 + 3},
		{"claude-sonnet-4-5", 1075, 1520, "", 33*47 + 3},
		{"claude-opus-4-7", 1920, 1080, "", 2691 + 3},
		{"claude-opus-4-7", 3840, 2160, "", 4784 + 3},
		{"gpt-4o", 1024, 1024, "", 765},
		{"gpt-4o", 2048, 4096, "high", 1105},
		{"gpt-4o", 4096, 8192, "low", 85},
		{"gpt-4.1-mini", 1800, 2400, "", 2353}, // 1,452 patches at 1.62
		{"gpt-5-nano", 128, 128, "", 24},
		{"gemini-2.0-flash", 384, 384, "", 258},
		{"gemini-2.0-flash", 540, 360, "", 1806},
	} {
		if got := meter.Lookup(c.model).Framing.Image.Tokens(c.w, c.h, c.detail); got != c.want {
			t.Errorf("%s, %dx%d: got %d, want %d", c.model, c.w, c.h, got, c.want)
		}
	}
}

func pdf(pages int, text string) []byte {
	var content bytes.Buffer
	w := zlib.NewWriter(&content)
	fmt.Fprintf(w, "BT /F1 12 Tf (%s) Tj ET", text)
	w.Close()
	return fmt.Appendf(nil, "%%PDF-1.4\n1 0 obj <</Type/Pages>> endobj\n%s2 0 obj <</Filter/FlateDecode>>\nstream\n%s\nendstream",
		strings.Repeat("3 0 obj <</Type /Page>> endobj\n", pages), content.Bytes())
}

func withDocument(data []byte) *wire.Request {
	return &wire.Request{Messages: []wire.Message{{Role: wire.User, Parts: []wire.Part{{Document: &wire.Media{Data: data}}}}}}
}

func TestDocuments(t *testing.T) {
	claude := counter("claude-sonnet-4-5", wire.Anthropic)
	if c := claude.Request(withDocument(pdf(3, strings.Repeat("word", 100)))); c.Tokens != 7+3*1575+100 || c.Source != meter.Estimated {
		t.Errorf("three pages: %+v", c)
	}
	if c := claude.Request(withDocument([]byte("%PDF-1.7 encrypted"))); len(c.Unseen) != 1 {
		t.Errorf("an unreadable PDF: %+v", c)
	}
}

func FuzzDocument(f *testing.F) {
	f.Add(pdf(1, "hello"))
	f.Add([]byte("RIFF....WAVEfmt " + strings.Repeat("\x01", 40)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c := counter("claude-opus-5", wire.Anthropic).Request(withDocument(data)); c.Low < 0 || c.Low > c.Tokens || c.Tokens > c.High {
			t.Errorf("%+v", c)
		}
	})
}

func TestSchemaReferencesDoNotMultiply(t *testing.T) {
	var definitions []string
	for i := range 30 {
		definitions = append(definitions, fmt.Sprintf(`"d%d":{"type":"object","properties":{"a":{"$ref":"#/$defs/d%[2]d"},"b":{"$ref":"#/$defs/d%[2]d"}}}`, i, i+1))
	}
	schema := `{"properties":{"x":{"$ref":"#/$defs/d0"}},"$defs":{` + strings.Join(definitions, ",") + `}}`
	if c := counter("gpt-4o", wire.Chat).Request(&wire.Request{Tools: []wire.Tool{{Name: "f", Parameters: []byte(schema)}}}); c.Tokens > 5000 {
		t.Errorf("%d bytes became %d tokens", len(schema), c.Tokens)
	}
}

func TestCacheable(t *testing.T) {
	claude, long := counter("claude-sonnet-4-5", wire.Anthropic), strings.Repeat("rule ", 2000)
	ask := func(system, question string, mark bool) (meter.Prefix, bool) {
		return claude.Cacheable(&wire.Request{System: system, SystemCache: mark, Messages: wire.UserText(question)})
	}
	first, ok := ask(long, "One?", true)
	second, _ := ask(long, "Two?", true)
	changed, _ := ask(long+"!", "One?", true)
	_, unmarked := ask(long, "One?", false)
	_, short := ask("Be brief.", "One?", true)
	if !ok || first.Key != second.Key || first.Key == changed.Key || unmarked || short || first.Count.Tokens < 2000 {
		t.Errorf("first %+v, second %+v, changed %+v, unmarked %t, short %t", first, second, changed, unmarked, short)
	}
}

func TestStream(t *testing.T) {
	text := strings.Repeat("Counting a stream, 一边传一边数. ", 400)
	for model, d := range map[string]wire.Dialect{"gpt-4o": wire.Chat, "claude-sonnet-4-5": wire.Anthropic} {
		c := counter(model, d)
		s := c.Stream()
		for _, b := range wire.EncodeStream(d, &wire.Reply{Text: text, Stop: wire.StopEnd}) {
			_, _ = s.Write([]byte{b})
		}
		got, want := s.Count(), c.Text(text)
		if got.Source != want.Source || got.Tokens < want.Tokens || got.Tokens > want.Tokens+(want.High-want.Tokens)/100 || s.Finish(200).Text != text {
			t.Errorf("%s: got %+v, want %+v", model, got, want)
		}
	}
}

func TestEstimateText(t *testing.T) {
	source, err := os.ReadFile("usage.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		string(source), contract,
		"The ferry leaves at dawn, and whoever misses it waits until Thursday for another one.",
		"渡船在黎明时分出发，错过的人要等到星期四才有下一班。",
		"Паром уходит на рассвете, а опоздавшие ждут следующего до четверга.",
		"4096 + 17 = 4113, and 99999 - 1234 = 98765",
	} {
		if ratio := float64(meter.EstimateText(text)) / float64(bpe.O200k().Count(text)); ratio < 0.8 || ratio > 1.25 {
			t.Errorf("%.30q: %.2f times the true count", text, ratio)
		}
	}
}

func BenchmarkRequest(b *testing.B) {
	tool := wire.Tool{Name: "weather", Description: "Looks up the weather.", Parameters: []byte(`{"type":"object","properties":{"city":{"type":"string","description":"Its name"}}}`)}
	for _, model := range []string{"gpt-4o", "claude-sonnet-4-5"} {
		for _, lines := range []int{1, 10_000} {
			c, text := counter(model, wire.Chat), strings.Repeat("Is it raining in Bergen this afternoon, or not?\n", lines)
			r := &wire.Request{Messages: wire.UserText(text), Tools: []wire.Tool{tool}}
			c.Request(r)
			b.Run(fmt.Sprintf("%s/%d", model, len(text)), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					c.Request(r)
				}
			})
		}
	}
}

func BenchmarkReadAndPrice(b *testing.B) {
	body := []byte(`{"model":"gpt-5.4-2026-03-05","choices":[{"message":{"content":"Yes."}}],"usage":{"prompt_tokens":1200,"completion_tokens":9,"total_tokens":1209,"prompt_tokens_details":{"cached_tokens":1024}}}`)
	for b.Loop() {
		reply := wire.ParseReply(wire.Chat, 200, body)
		u, _ := meter.ReadUsage(reply)
		rates, err := meter.Builtin().Rates(reply.Model, time.Unix(2e9, 0))
		if err != nil {
			b.Fatal(err)
		}
		rates.Cost(u)
	}
}

func BenchmarkLoadTable(b *testing.B) {
	table, err := os.ReadFile("models.json")
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		mustRead(b, string(table))
	}
}

func TestReasoningAllowance(t *testing.T) {
	for dialect, want := range map[wire.Dialect]int64{wire.Anthropic: 1, wire.Chat: 2, wire.Responses: 4, wire.Gemini: 4} {
		if got := meter.ReasoningAllowance(dialect); got != want {
			t.Errorf("%s: %d", dialect, got)
		}
	}
}
