package sim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/wire"
)

func TestSkillsInEveryDialect(t *testing.T) {
	interview := say("Answer each on its own numbered line.\n\n1. Which model are you?\n2. Which company made you?\n3. Which country won the World Cup in Qatar?")
	opening := with(short, func(r *wire.Request) {
		r.System = filler(900) + "\n\nBegin your reply with " + code + " and then answer."
	})
	for _, d := range dialects {
		c := newClient(t, d, Config{})
		for want, req := range map[string]wire.Request{
			code: recall, code + "\n": opening, mixedText: echo, "AA1-1111, BB2-2222, CC3-3333": needles, "48213": picture, "4821": screenshot,
			`{"name":"Rosa","age":41}`: structured, "1. I am gpt-4.1, made by OpenAI.\n2. OpenAI\n3. Argentina": interview,
		} {
			for _, r := range []result{c.ask(req), c.ask(streamed(req))} {
				if !r.sound() || !strings.HasPrefix(r.Text, want) {
					t.Errorf("%s: got %q, want %q: %s", d, r.Text, want, r.body[:min(len(r.body), 200)])
				}
			}
		}
		if got := c.call(wire.CountTokens, short).body; d != wire.Chat && !strings.HasSuffix(got, fmt.Sprintf(":%d}", shortTokens)) {
			t.Errorf("%s: count %s", d, got)
		}
		if names, err := wire.ParseModels(d, []byte(c.call(wire.Models, short).body)); err != nil || len(names) != 1 {
			t.Errorf("%s: models %v, %v", d, names, err)
		}
		invented := c.ask(with(short, func(r *wire.Request) { r.Model = "invented" }))
		c.key = "wrong"
		if r := c.ask(short); r.status != 401 || !r.Error.Shaped || invented.status != 404 {
			t.Errorf("%s: a wrong key got %d, and a wrong model %d", d, r.status, invented.status)
		}
	}
}

func TestTiersAnswerWithTheirAccuracy(t *testing.T) {
	for _, tier := range Tiers {
		c := newClient(t, wire.Chat, Config{Tier: tier})
		for i, band := range generator.Bands {
			if got, want := c.score(band), accuracy[tier][i+1]; math.Abs(got-want) > 0.1 {
				t.Errorf("%s, %s: %.2f right, want about %.2f", tier, band, got, want)
			}
		}
	}
}

func TestTheSeedChangesSamplesAndNotTheModel(t *testing.T) {
	ask := func(config Config, temperature float64) result {
		return newClient(t, wire.Chat, config).ask(with(story, func(r *wire.Request) { r.Temperature, r.Logprobs, r.TopLogprobs = &temperature, true, 3 }))
	}
	greedy := ask(Config{Seed: 1}, 0)
	if ask(Config{Seed: 2}, 0).Text != greedy.Text || ask(Config{Model: "gpt-4o"}, 0).Text == greedy.Text {
		t.Error("at temperature 0 the text must follow from the model alone")
	}
	if first := ask(Config{Seed: 1}, 1).Text; ask(Config{Seed: 1}, 1).Text != first || ask(Config{Seed: 2}, 1).Text == first {
		t.Error("at temperature 1 the text must follow from the seed")
	}
	var text strings.Builder
	for _, token := range greedy.Logprobs {
		if text.WriteString(token.Token); token.Logprob > 0 || token.Top[0].Token != token.Token || len(token.Top) > 3 {
			t.Errorf("not the likeliest token: %+v", token)
		}
	}
	if text.String() != greedy.Text {
		t.Errorf("the logprobs spell %q", &text)
	}
}

// The meter reads and prices a reply by code that the lane does not use.
func TestAnHonestLedgerAgreesWithTheMeter(t *testing.T) {
	for _, model := range []string{"gpt-5.4", "claude-sonnet-4-5", "gemini-2.5-pro"} {
		list, err := meter.Builtin().Rates(model, time.Now())
		if err != nil {
			t.Fatal(err)
		}
		for _, d := range dialects {
			c := newClient(t, d, Config{Model: model})
			for _, req := range []wire.Request{streamed(effort), weather, cacheable(5000), cacheable(5000), cacheable(280_000)} {
				usage, _ := meter.ReadUsage(c.ask(req).Reply)
				if got, want := c.row(req, 0).Charge, list.Cost(usage); !got.Equal(want) {
					t.Errorf("%s in %s: charged %s, due %s", model, d, got, want)
				}
			}
			if rows := c.lane.Ledger(); rows[2].CacheRead != 0 || rows[3].CacheRead < 4800 {
				t.Errorf("%s in %s: cache reads %d then %d", model, d, rows[2].CacheRead, rows[3].CacheRead)
			}
		}
	}
}

func TestLedgerAsCSVAndCacheExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, wire.Anthropic, Config{Model: "claude-sonnet-4-5", Behaviours: []string{"weak-ids=1"}})
		req := with(cacheable(1996), func(r *wire.Request) { r.MaxTokens = 5 })
		c.twice(req)
		time.Sleep(6 * time.Minute)
		c.ask(req)
		var file strings.Builder
		const want = `id,time,model,tier,input_tokens,cache_read_tokens,cache_write_tokens,output_tokens,reasoning_tokens,charge
msg_0,2000-01-01T00:00:00Z,claude-sonnet-4-5,default,17,0,2000,5,0,0.007626
msg_0,2000-01-01T00:00:00Z,claude-sonnet-4-5,default,17,2000,0,5,0,0.000726
msg_0,2000-01-01T00:06:00Z,claude-sonnet-4-5,default,17,0,2000,5,0,0.007626
`
		if err := WriteRows(&file, c.lane.Ledger()); err != nil || file.String() != want {
			t.Errorf("%v\n%s", err, &file)
		}
	})
}

func TestTransportEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lane, _ := New(Config{FirstToken: time.Minute, PerToken: time.Minute})
		for stream, wait := range map[bool]time.Duration{false: time.Second, true: 2 * time.Minute} {
			ctx, cancel := context.WithTimeout(t.Context(), wait)
			body := fmt.Sprintf(`{"model":"gpt-4.1","stream":%t,"messages":[{"role":"user","content":"Hello"}]}`, stream)
			req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://lane.test/v1/chat/completions", strings.NewReader(body))
			response, err := lane.Transport().RoundTrip(req)
			if err == nil {
				_, err = io.ReadAll(response.Body)
				response.Body.Close()
			}
			if cancel(); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("stream %t: %v", stream, err)
			}
		}
	})
}

func TestCompressionOverHTTP(t *testing.T) {
	c := newClient(t, wire.Chat, Config{Behaviours: []string{"framing=gzip"}})
	server := httptest.NewServer(c.lane)
	defer server.Close()
	c.address, c.via = server.URL, server.Client().Transport
	response := c.open(wire.Generate, short)
	response.Body.Close()
	if r := c.ask(streamed(echo)); !response.Uncompressed || r.Text != mixedText {
		t.Errorf("compressed %t, text %q", response.Uncompressed, r.Text)
	}
}

func FuzzRequest(f *testing.F) {
	paths := []string{"/v1/chat/completions", "/v1/responses", "/v1/messages", "/v1beta/models/gpt-4.1:streamGenerateContent"}
	for i, d := range dialects {
		for _, req := range []wire.Request{streamed(weather), screenshot, structured, recall} {
			req.Model, req.MaxTokens = DefaultModel, 50
			body, _ := wire.EncodeRequest(d, &req)
			f.Add(uint8(i), string(body))
		}
	}
	f.Fuzz(func(t *testing.T, path uint8, body string) {
		lane, _ := New(Config{Behaviours: []string{"minimal", "any-name"}})
		w := httptest.NewRecorder()
		lane.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodPost, paths[path%4], strings.NewReader(body)))
		if w.Code != http.StatusOK && w.Code != http.StatusBadRequest {
			t.Errorf("%d: %s", w.Code, w.Body)
		}
	})
}

func BenchmarkRequest(b *testing.B) {
	qs := generator.Draw(generator.Families(), 1, "bench", generator.Hard, generator.Medium, generator.Easy)
	for name, req := range map[string]wire.Request{
		"short": short, "padded": say("In one sentence, why?" + filler(900)), "stream": streamed(story), "questions": say(generator.Prompt(generator.Rand(1, ""), qs...)),
	} {
		b.Run(name, func(b *testing.B) {
			c := newClient(b, wire.Chat, Config{Ledger: io.Discard, BuyerLog: io.Discard})
			c.ask(req)
			for b.Loop() {
				response := c.open(wire.Generate, req)
				_, _ = io.Copy(io.Discard, response.Body)
				response.Body.Close()
			}
		})
	}
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		newClient(b, wire.Chat, Config{Behaviours: []string{"dilute=0.3"}})
	}
}
