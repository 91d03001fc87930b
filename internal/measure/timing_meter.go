package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/generator"
)

var meterTimings = []timed{
	{"`meter usage`", "exchanges", 10, 100_000, metering("usage")},
	{"`meter price`", "exchanges", 10, 100_000, metering("price")},
	{"`meter count`", "exchanges", 10, 100_000, metering("count")},
	{"`meter settle`", "exchanges", 10, 100_000, metering("settle")},
	{"`meter count --text`", "words", 100, 10_000_000, func(b *bench, n int) (work, error) {
		return b.command(0, "meter", "count", "--text", "--model", "gpt-4o", "text"), b.write("text", []byte(prose(generator.Rand(timingSeed, "text"), n)))
	}},
	{"`meter reconcile`, CSV", "rows", 100, 1_000_000, reconciling(tableRow)},
	{"`meter reconcile`, new-api JSON", "rows", 100, 1_000_000, reconciling(gatewayRow)},
	{"`meter reconcile --records -o --csv`", "rows", 100, 1_000_000, reconciling(tableRow, "--records", "records", "-o", "bill.html", "--csv", "disputed.csv")},
}

// prose returns n words, of which a few are common and most are made up.
func prose(r *rand.Rand, n int) string {
	common := strings.Fields("the of and to in that it was for with as report invoice between measured, although number. 2026 账单 données")
	syllables := strings.Fields("con ter pre ing al ment re tion sub er de ly")
	var text strings.Builder
	for range n {
		if r.IntN(3) > 0 {
			text.WriteString(common[r.IntN(len(common))])
		} else {
			for range 1 + r.IntN(4) {
				text.WriteString(syllables[r.IntN(len(syllables))])
			}
		}
		text.WriteByte(' ')
	}
	return text.String()
}

// metering times a command on a log of three kinds of exchange: plain, streamed and with a tool.
func metering(command string) func(*bench, int) (work, error) {
	const (
		plain = `{"id":%d,"request":{"model":"gpt-4o","messages":[{"role":"user","content":%q}]},"response_body":{"model":"gpt-4o-2024-08-06",` +
			`"choices":[{"message":{"content":%q},"finish_reason":"stop"}],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}}` + "\n"
		streamed = `{"id":%d,"request":{"model":"claude-sonnet-4-5","max_tokens":999,"messages":[{"role":"user","content":%q}]},"response_body":%q}` + "\n"
		withTool = `{"id":%d,"model":"gemini-2.5-pro","request":{"contents":[{"parts":[{"text":%q}]}],"tools":[{"functionDeclarations":[{"name":"find",` +
			`"parameters":{"type":"object","properties":{"query":{"type":"string"}}}}]}]},"response_body":{"candidates":[{"content":{"parts":[{"text":%q}]}}],` +
			`"usageMetadata":{"promptTokenCount":%d,"candidatesTokenCount":%d}}}` + "\n"
	)
	return func(b *bench, n int) (work, error) {
		var log bytes.Buffer
		r := generator.Rand(timingSeed, "exchanges")
		for i := range n {
			in, out := 5+r.IntN(400), 1+r.IntN(60)
			if i%3 > 0 {
				fmt.Fprintf(&log, []string{plain, withTool}[i%3-1], i, prose(r, in), prose(r, out), in*3/2, out*3/2)
				continue
			}
			events := fmt.Appendf(nil, `data: {"type":"message_start","message":{"model":"claude-sonnet-4-5","usage":{"input_tokens":%d}}}`+"\n\n", in*3/2)
			for range out/3 + 1 {
				events = fmt.Appendf(events, `data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":%q}}`+"\n\n", prose(r, 3))
			}
			fmt.Fprintf(&log, streamed, i, prose(r, in), fmt.Appendf(events, `data: {"type":"message_delta","usage":{"output_tokens":%d}}`+"\n\n", out*3/2))
		}
		return b.command(0, "meter", command, "log"), b.write("log", log.Bytes())
	}
}

// A sale is one request to gpt-4.1, with its charge in ten-millionths of a dollar.
type sale struct {
	id                     uint64
	at                     time.Time
	prompt, cached, output int64
	charge                 int64
}

func tableRow(out []byte, s sale) []byte {
	if len(out) == 0 {
		out = []byte("request_id,created_at,model,prompt_tokens,cached_tokens,completion_tokens,cost\n")
	}
	return fmt.Appendf(out, "req_%016x,%s,gpt-4.1,%d,%d,%d,%s\n", s.id, s.at.Format(time.DateTime), s.prompt, s.cached, s.output, decimal.New(s.charge, -7))
}

func gatewayRow(out []byte, s sale) []byte {
	other := fmt.Sprintf(`{"model_ratio":1,"group_ratio":1,"completion_ratio":4,"cache_ratio":0.25,"cache_tokens":%d}`, s.cached)
	return fmt.Appendf(out, `{"request_id":"%016x","created_at":%d,"type":2,"model_name":"gpt-4.1","quota":%d,"prompt_tokens":%d,"completion_tokens":%d,"other":%q}`+"\n",
		s.id, s.at.Unix(), s.charge/20, s.prompt, s.output, other)
}

// reconciling times a month's ledger in which one row in fifty has its cache charged twice.
func reconciling(row func([]byte, sale) []byte, flags ...string) func(*bench, int) (work, error) {
	return func(b *bench, n int) (work, error) {
		var ledger []byte
		r, start := generator.Rand(timingSeed, "ledger"), time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
		for i := range n {
			s := sale{id: r.Uint64(), at: start.Add(30 * 24 * time.Hour / time.Duration(n) * time.Duration(i)), cached: 128 * (1 + r.Int64N(90)), output: 1 + r.Int64N(2000)}
			s.prompt = s.cached + 1 + r.Int64N(5000)
			if s.charge = 20*(s.prompt-s.cached) + 5*s.cached + 80*s.output; i%50 == 0 {
				s.charge += 20 * s.cached
			}
			ledger = row(ledger, s)
		}
		if len(flags) > 0 {
			if err := b.write("records", ledger); err != nil {
				return nil, err
			}
		}
		return b.command(2, append([]string{"meter", "reconcile", "ledger"}, flags...)...), b.write("ledger", ledger)
	}
}
