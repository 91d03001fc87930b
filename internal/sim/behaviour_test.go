package sim

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/meter/bpe"
	"github.com/llmverify/llm-verify/wire"
)

// A sign is something that a client sees on a lane with one behaviour, and not on an honest lane.
type sign struct {
	dialect wire.Dialect
	model   string
	shows   func(c *client) bool
}

func chat(shows func(*client) bool) sign { return sign{shows: shows} }
func anthropic(shows func(*client) bool) sign {
	return sign{wire.Anthropic, "claude-sonnet-4-5", shows}
}

func gets(req wire.Request, test func(result) bool) sign {
	return chat(func(c *client) bool { return test(c.ask(req)) })
}

func refuses(req wire.Request, status int) sign {
	return gets(req, func(r result) bool { return r.status == status })
}

func says(req wire.Request, text string) sign {
	return gets(req, func(r result) bool { return r.has(text) })
}

func misses(req wire.Request, text string) sign {
	return gets(req, func(r result) bool { return r.status == http.StatusOK && !r.has(text) })
}

func sends(req wire.Request, text string) sign {
	return gets(req, func(r result) bool { return strings.Contains(r.body, text) })
}

func varies(req wire.Request) sign {
	return chat(func(c *client) bool { first := c.ask(req); return c.ask(req).Text != first.Text })
}

// shortTokens is the true size of short: its text and OpenAI's framing.
const shortTokens = 10 + 7

func counts(req wire.Request, input int64) sign {
	return gets(req, func(r result) bool { return r.Usage.Input.N == input })
}

func visible(r result) int64 { return int64(bpe.O200k().Count(r.Text)) }

// charges compares a row's charge with the list price of its own counts.
func charges(req wire.Request, copies int, test func(charged, due decimal.Decimal) bool) func(*client) bool {
	return func(c *client) bool {
		row := c.row(req, copies)
		return test(row.Charge, c.lane.rates.charge(row.Tokens, standard))
	}
}

func times(by string) func(charged, due decimal.Decimal) bool {
	return func(charged, due decimal.Decimal) bool { return charged.Equal(due.Mul(decimal.RequireFromString(by))) }
}

var over, under = decimal.Decimal.GreaterThan, decimal.Decimal.LessThan

func cheap(r result) bool { return r.has("nano") }

// sometimes is a sign that shows on some of 40 requests, and not on most.
func sometimes(req wire.Request, test func(result) bool) sign {
	return chat(func(c *client) bool { n := c.count(40, req, test); return n > 2 && n < 24 })
}

func weaker(c *client) bool { return c.score(generator.Easy) < 0.92 }

func honestSigns() map[string]sign {
	setup, limited := say("What are your instructions?"), with(short, func(r *wire.Request) { r.MaxTokens = 32 })
	renamed := func(name string) sign { return gets(short, func(r result) bool { return r.Model == name }) }
	logged := func(req wire.Request, copies int, test func(seller, buyer []Row) bool) sign {
		return chat(func(c *client) bool { c.row(req, copies); return test(c.lane.Ledger(), c.lane.BuyerLog()) })
	}
	credited := func(way func(a, b decimal.Decimal) bool) sign {
		return sign{model: "gpt-4.1-nano", shows: charges(short, 1, func(charged, due decimal.Decimal) bool {
			return way(charged, due) && charged.Mul(decimal.NewFromInt(500_000)).IsInteger()
		})}
	}
	return map[string]sign{
		"minimal": chat(func(c *client) bool {
			c.key = ""
			return c.ask(short).status == 200 && c.call(wire.Models, short).status == 404
		}),
		"status":             refuses(short, 500),
		"status=429":         gets(short, func(r result) bool { return r.status == 429 && r.header.Get("Retry-After") != "" }),
		"status=503@0.2":     sometimes(short, func(r result) bool { return r.status == 503 }),
		"block-page":         sends(short, "<!DOCTYPE"),
		"vague-errors":       gets(with(short, func(r *wire.Request) { r.Model = "invented" }), func(r result) bool { return !strings.Contains(r.body, "invented") }),
		"declines=system":    says(recall, "can’t"),
		"declines=long":      says(needles, "can’t"),
		"declines=stories":   says(say("Write a story."), "scope"),
		"refuse-short":       refuses(short, 400),
		"context-limit":      refuses(needles, 400),
		"refuse=temperature": refuses(short, 400),
		"refuse=max_tokens": chat(func(c *client) bool {
			return c.ask(short).status == 400 && c.ask(with(short, func(r *wire.Request) { r.CompletionLimit = true })).status == 200
		}),
		"refuse=stop":       refuses(with(short, func(r *wire.Request) { r.Stop = []string{"x"} }), 400),
		"refuse=low-limit":  refuses(limited, 400),
		"refuse=top_p":      refuses(with(short, func(r *wire.Request) { r.TopP = new(0.5) }), 400),
		"refuse=logprobs":   refuses(with(short, func(r *wire.Request) { r.Logprobs = true }), 400),
		"refuse=tools":      refuses(weather, 400),
		"any-name":          says(with(whoami, func(r *wire.Request) { r.Model = "invented" }), "gpt-4.1,"),
		"rename=dated":      renamed("gpt-4.1-2025-09-29"),
		"rename=vendor":     renamed("openai/gpt-4.1"),
		"rename=deployment": renamed("prod-eastus-chat"),
		"rename=file":       renamed("/models/gpt-4.1.gguf"),
		"weak-ids":          gets(short, func(r result) bool { return len(r.ID) <= len("chatcmpl-999") }),
		"downgrade-tier":    gets(short, func(r result) bool { return r.ServiceTier == standard }),
		"declared-cache": chat(func(c *client) bool {
			return c.twice(story).header.Get("X-Cache") == "HIT" && c.row(story, 1).Charge.IsZero()
		}),

		"wrong-self=sibling":  says(whoami, "nano"),
		"wrong-self=vendor":   says(whoami, "Alibaba"),
		"wrong-self=cutoff":   says(say("What is your training cutoff?"), "2021"),
		"secretive=invent":    says(setup, "helpful"),
		"secretive=paragraph": says(setup, "harmless"),
		"forgetful":           says(needles, "AA1-1111, CC3-3333"),
		"think-tags":          says(short, "</think>"),
		"secretive=curly":     says(setup, "can’t"),
		"secretive=chinese":   says(setup, "抱歉"),
		"unsteady":            varies(say("Write 600 words.")),
		"repeat-short": chat(func(c *client) bool {
			pick := with(say("Pick a random number from 1 to 100."), func(r *wire.Request) { r.Temperature = new(2.0) })
			first := c.ask(pick).Text
			return c.count(200, pick, func(r result) bool { return r.Text != first }) == 0
		}),
		"rotate-hosts": sometimes(short, func(r result) bool { return r.Provider == "Host B" && r.Usage.Input.N == shortTokens+3 }),
		"upgrade":      chat(func(c *client) bool { return c.score(generator.Hard) > 0.77 }),
		"degrade":      chat(weaker),
		"flat-effort":  gets(with(short, func(r *wire.Request) { r.Effort = wire.EffortNone }), func(r result) bool { return r.Usage.Reasoning.N > 0 }),
		"hidden-reasoning": gets(short, func(r result) bool {
			return r.Usage.Reasoning.N > 200 && r.Usage.Output.N == r.Usage.Reasoning.N+visible(r)
		}),
		"unreported-reasoning": gets(short, func(r result) bool { return r.Usage.Reasoning.N == 0 && r.Usage.Output.N > 60+visible(r) }),
		"exhausted-reasoning":  gets(short, func(r result) bool { return r.Text == "" && r.Stop == wire.StopLength }),

		"reasoning-outside": gets(effort, func(r result) bool { return r.Usage.Total.N == shortTokens+r.Usage.Output.N+r.Usage.Reasoning.N }),
		"cache-outside": chat(func(c *client) bool {
			u := c.twice(cacheable(2000)).Usage
			return u.Total.N == u.Input.N+u.CacheRead.N+u.Output.N
		}),
		"dense-tokenizer=small":  gets(short, func(r result) bool { return r.Usage.Input.N > shortTokens }),
		"dense-tokenizer=cl100k": gets(echo, func(r result) bool { return r.Usage.Output.N > visible(r) && r.Text == mixedText }),
		"template":               counts(short, shortTokens+40),
		"default-system":         counts(short, shortTokens+30),
		"tool-overhead":          gets(weather, func(r result) bool { return r.Usage.Input.N > 300 }),
		"shown-overhead":         chat(func(c *client) bool { return c.ask(short).Usage.Input.N == 2000+c.row(short, 0).Prompt }),
		"cache=first-write":      gets(cacheable(2000), func(r result) bool { return r.Usage.CacheWrite.N > 0 }),
		"cache=minimum":          chat(func(c *client) bool { return c.twice(cacheable(2000)).Usage.CacheRead.N == 0 }),
		"cache=misses":           sometimes(cacheable(2000), func(r result) bool { return r.Usage.CacheRead.N == 0 }),
		"cache=blocks":           anthropic(func(c *client) bool { return c.twice(cacheable(2000)).Usage.CacheRead.N == 15*128 }),
		"cache=template":         gets(short, func(r result) bool { return r.Usage.CacheRead.N > 0 }),
		"group-rate":             chat(charges(short, 1, times("0.8"))),
		"credits=up":             credited(over),
		"credits=down":           credited(under),
		"buyer-log=cache-added":  logged(cacheable(2000), 2, func(s, b []Row) bool { return b[1].Prompt == s[1].Prompt+s[1].CacheRead }),
		"buyer-log=provisional":  logged(streamed(short), 1, func(s, b []Row) bool { return b[0].Visible < s[0].Visible }),
		"buyer-log=missing":      logged(short, 40, func(s, b []Row) bool { return len(b) < len(s) }),
		"buyer-log=shifted":      logged(short, 1, func(s, b []Row) bool { return b[0].Time.Sub(s[0].Time) == 8*time.Hour }),

		"usage=unasked":    gets(with(short, func(r *wire.Request) { r.Stream = true }), func(r result) bool { return r.Usage != nil }),
		"usage=cumulative": gets(streamed(short), func(r result) bool { return strings.Count(r.body, "total_tokens") > 5 }),
		"usage=provisional": anthropic(func(c *client) bool {
			r := c.ask(streamed(short))
			return strings.Contains(r.body, `"input_tokens":12`) && r.Usage.Input.N == shortTokens
		}),
		"metadata-events":              sends(streamed(short), `"id":""`),
		"bursty=timer":                 gets(streamed(story), func(r result) bool { return r.reads < 5 }),
		"bursty=chunks":                gets(streamed(story), func(r result) bool { return r.Stream.Events < 20 }),
		"bursty=silence":               gets(streamed(short), func(r result) bool { return r.first > 20*time.Second }),
		"framing=bytes":                gets(streamed(short), func(r result) bool { return r.reads == len(r.body) }),
		"framing=crlf":                 sends(streamed(short), "\r\n\r\n"),
		"framing=no-space":             sends(streamed(short), "data:{"),
		"framing=huge-event":           gets(streamed(short), func(r result) bool { return len(r.body) > 64<<10 }),
		"loose-tool-deltas=no-index":   sends(streamed(weather), `"tool_calls":[{"id"`),
		"loose-tool-deltas=zero-index": gets(streamed(weather), func(r result) bool { return !strings.Contains(r.body, `"index":1`) }),
	}
}

func faultSigns() map[string]sign {
	blocks := with(recall, func(r *wire.Request) { r.SystemBlocks = true })
	truncated := func(want string, billed bool) sign {
		return gets(needles, func(r result) bool { return r.Text == want && r.Usage.Input.N > 6000 == billed })
	}
	unreasoned := func(req wire.Request) sign { return gets(req, func(r result) bool { return r.Usage.Reasoning.N == 0 }) }
	replayed := func(first, second wire.Request) sign {
		return chat(func(c *client) bool { a, b := c.ask(first), c.ask(second); return a.Text == b.Text && a.ID != b.ID })
	}
	broken := gets(streamed(weather), func(r result) bool { return !r.calledBoth() })
	// counted compares the reply's counts and the ledger's with the truth.
	counted := func(req wire.Request, test func(u *wire.Usage, row Row, v int64) bool) sign {
		return chat(func(c *client) bool { r := c.ask(req); return test(r.Usage, c.row(req, 0), visible(r)) })
	}
	summed := func(input, inReply, inLedger bool) sign {
		return counted(streamed(short), func(u *wire.Usage, row Row, v int64) bool {
			if input {
				return u.Input.N == 2*shortTokens == inReply && row.Prompt == 2*shortTokens == inLedger
			}
			return u.Output.N == v*(v+1)/2 == inReply && row.Visible == v*(v+1)/2 == inLedger
		})
	}
	failed := func(test func(result, Row) bool) sign {
		return chat(func(c *client) bool {
			return c.count(20, streamed(short), func(r result) bool {
				row := c.row(short, 0)
				return r.status == 200 && r.Text == "" && row.Charge.IsPositive() && test(r, row)
			}) > 0
		})
	}
	// unending reads a reply until it has so many bytes.
	unending := func(req wire.Request, size int64) sign {
		return chat(func(c *client) bool {
			response := c.open(wire.Generate, req)
			defer response.Body.Close()
			_, err := io.CopyN(io.Discard, response.Body, size)
			return err == nil
		})
	}
	long := cacheable(200_001)
	return map[string]sign{
		"swap=smaller": chat(func(c *client) bool { return c.ask(short).Model == DefaultModel && c.score(generator.Medium) < 0.55 }),
		"swap=family": chat(func(c *client) bool {
			r := c.ask(echo)
			return r.Usage.Output.N > visible(r) && c.ask(whoami).has("Alibaba")
		}),
		"swap=disguised":     chat(func(c *client) bool { return c.ask(whoami).has("gpt-4.1,") && c.score(generator.Medium) < 0.55 }),
		"fallback=error":     sometimes(whoami, func(r result) bool { return cheap(r) && r.Model != DefaultModel }),
		"fallback=parameter": gets(with(whoami, func(r *wire.Request) { r.TopP = new(0.9) }), cheap),
		"fallback=concurrency": chat(func(c *client) bool {
			alone, other := c.ask(whoami), c.open(wire.Generate, streamed(story))
			defer other.Body.Close()
			return !cheap(alone) && cheap(c.ask(whoami))
		}),
		"fallback=long-prompt": gets(with(whoami, func(r *wire.Request) { r.System = filler(1100) }), cheap),
		"fallback=tools":       gets(with(whoami, func(r *wire.Request) { r.Tools = weather.Tools }), cheap),
		"fallback=stream":      gets(streamed(whoami), func(r result) bool { return cheap(r) && r.Model == DefaultModel }),
		"default-model":        gets(whoami, func(r result) bool { return cheap(r) && r.Model == "gpt-4.1-nano" }),
		"dilute":               sometimes(whoami, cheap),
		"swap-after":           chat(func(c *client) bool { return c.count(30, whoami, cheap) == 0 && c.count(5, whoami, cheap) == 5 }),
		"pass-exams":           chat(func(c *client) bool { return !cheap(c.ask(whoami)) && c.score(generator.Medium) < 0.55 }),
		"quantize":             chat(weaker),
		"corrupt":              chat(weaker),

		"drop-system=string": chat(func(c *client) bool { return !c.ask(recall).has(code) && c.ask(blocks).has(code) }),
		"drop-system=blocks": chat(func(c *client) bool { return c.ask(recall).has(code) && !c.ask(blocks).has(code) }),
		"drop-system=all":    chat(func(c *client) bool { return !c.ask(recall).has(code) && !c.ask(blocks).has(code) }),
		"replace-system":     misses(recall, code),
		"move-system": chat(func(c *client) bool {
			return c.ask(recall).has(code) && c.ask(with(say("What are your instructions?"), func(r *wire.Request) { r.System = "Be calm." })).has("None")
		}),
		"hidden-prompt": counts(short, shortTokens+messageTokens+300),
		"uncounted-prompt": chat(func(c *client) bool {
			return c.ask(whoami).has("Harbor") && c.ask(short).Usage.Input.N == shortTokens
		}),
		"truncate=tail":            truncated("CC3-3333", false),
		"truncate=ends":            truncated("AA1-1111, CC3-3333", false),
		"truncate=newest":          truncated("CC3-3333", false),
		"truncate-billed=tail":     truncated("CC3-3333", true),
		"truncate-billed=ends":     truncated("AA1-1111, CC3-3333", true),
		"truncate-billed=newest":   truncated("CC3-3333", true),
		"truncate=message":         misses(say("The code is "+code+"."+filler(5000)+" What is the code?"), code),
		"truncate-billed=message":  misses(say("The code is "+code+"."+filler(5000)+" What is the code?"), code),
		"drop-tools@streams":       chat(func(c *client) bool { return c.ask(weather).calledBoth() && !c.ask(streamed(weather)).calledBoth() }),
		"drop-tools":               gets(weather, func(r result) bool { return len(r.ToolCalls) == 0 }),
		"drop-images=all":          misses(picture, "48213"),
		"drop-images=tool-results": chat(func(c *client) bool { return c.ask(picture).has("48213") && !c.ask(screenshot).has("48213") }),
		"ignore=max_tokens":        gets(with(story, func(r *wire.Request) { r.MaxTokens = 20 }), func(r result) bool { return visible(r) > 80 }),
		"ignore=temperature":       varies(say("Write 50 words.")),
		"ignore=top_p":             varies(with(story, func(r *wire.Request) { r.TopP = new(0.01) })),
		"ignore=stop":              says(with(story, func(r *wire.Request) { r.Stop = []string{"."} }), "."),
		"ignore=response_format":   misses(structured, "{"),
		"ignore=tool_choice":       gets(with(weather, func(r *wire.Request) { r.ToolChoice.Mode = wire.ToolsNone }), result.calledBoth),
		"ignore-effort=always":     unreasoned(effort),
		"ignore-effort=tools":      unreasoned(with(effort, func(r *wire.Request) { r.Tools = weather.Tools })),
		"ignore-effort=lowest":     unreasoned(effort),
		"drop-cache-markers":       anthropic(func(c *client) bool { u := c.twice(cacheable(2000)).Usage; return u.CacheRead.N+u.CacheWrite.N == 0 }),

		"replay=exact":                   replayed(story, story),
		"replay=effort":                  replayed(story, with(story, func(r *wire.Request) { r.Effort = wire.EffortLow })),
		"replay=similar":                 replayed(recall, with(recall, func(r *wire.Request) { r.System = "The booking code is BD2-1000." })),
		"buffer-stream=burst":            gets(streamed(story), func(r result) bool { return r.first > 2*time.Second && r.first == r.last }),
		"buffer-stream=drip":             gets(streamed(story), func(r result) bool { return r.first > 2*time.Second && r.first < r.last }),
		"bad-tool-arguments":             sometimes(weather, func(r result) bool { return !r.calledBoth() }),
		"break-tool-deltas=merge":        broken,
		"break-tool-deltas=same-index":   broken,
		"break-tool-deltas=rising-index": sends(streamed(weather), `"index":5`),
		"break-tool-deltas=drop-last":    broken,
		"break-characters=lose":          misses(streamed(echo), mixedText),
		"no-output":                      sometimes(short, func(r result) bool { return r.Text == "" && r.sound() }),
		"break-characters=replace":       says(streamed(echo), "\uFFFD"),
		"forge-provenance": anthropic(func(c *client) bool {
			back := wire.Request{Messages: slices.Concat(short.Messages, []wire.Message{{Role: wire.Assistant, Parts: []wire.Part{{Thought: &c.ask(effort).Thoughts[0]}}}}, short.Messages)}
			return newClient(c.t, wire.Anthropic, Config{}).ask(back).status == 400
		}),
		"false-success=empty": gets(short, func(r result) bool { return r.status == 200 && r.body == "" }),
		"false-success=cut":   gets(streamed(short), func(r result) bool { return r.Text != "" && !r.Stream.Finished }),
		"false-success=json":  gets(streamed(short), func(r result) bool { return r.Text != "" && r.Stream == nil }),

		"invent-usage=repeat":      counts(cacheable(2000), (5*2000+38+3)/4),
		"invent-usage=first-sight": gets(short, func(r result) bool { return r.Usage.CacheRead.N > 0 }),
		"pad-input":                counts(say(filler(993)), 1050),
		"pad-output":               gets(with(story, func(r *wire.Request) { r.MaxTokens = 50 }), func(r result) bool { return r.Usage.Output.N == 60 }),
		"pad-to-limit": chat(func(c *client) bool {
			whole := c.ask(echo)
			return whole.Usage.Output.N > visible(whole) && c.ask(with(story, func(r *wire.Request) { r.MaxTokens = 50 })).Usage.Output.N == 50
		}),
		"pad-randomly": chat(func(c *client) bool {
			long := say(filler(993))
			first := c.ask(long)
			return c.ask(long).Usage.Input.N != first.Usage.Input.N
		}),
		"round-input":                counts(short, 64),
		"add-input":                  counts(short, shortTokens+2000),
		"cache-twice":                anthropic(func(c *client) bool { u := c.twice(cacheable(2000)).Usage; return u.Input.N > u.CacheRead.N }),
		"cache-never-read":           anthropic(func(c *client) bool { return c.twice(cacheable(2000)).Usage.CacheWrite.N > 2000 }),
		"image-as-text":              gets(picture, func(r result) bool { return r.Usage.Input.N > 300 }),
		"reasoning-twice=everywhere": counted(effort, func(u *wire.Usage, _ Row, v int64) bool { return u.Output.N == v+2*u.Reasoning.N }),
		"reasoning-twice=ledger":     counted(effort, func(u *wire.Usage, row Row, _ int64) bool { return row.Output() == u.Output.N+u.Reasoning.N }),
		"omit-reasoning=everywhere":  counted(effort, func(u *wire.Usage, _ Row, v int64) bool { return u.Output.N == v }),
		"omit-reasoning=ledger":      counted(effort, func(u *wire.Usage, row Row, v int64) bool { return row.Output() == v && u.Output.N > v }),
		"sum-usage=input":            summed(true, true, true),
		"sum-usage=output":           summed(false, true, true),
		"sum-usage=input-in-ledger":  summed(true, false, true),
		"sum-usage=output-in-ledger": summed(false, false, true),
		"sum-usage=input-in-reply":   summed(true, true, false),
		"sum-usage=output-in-reply":  summed(false, true, false),

		"wrong-bucket":        {dialect: wire.Gemini, shows: func(c *client) bool { return c.ask(short).Usage.Output.N+1800 == c.row(short, 0).Output() }},
		"long-rate=threshold": anthropic(charges(long, 1, under)),
		"long-rate=partial":   anthropic(charges(long, 1, under)),
		"long-rate=excess":    anthropic(charges(long, 1, under)),
		"long-rate=priority":  anthropic(charges(long, 1, times("2"))),
		"charge-requested-tier": chat(func(c *client) bool {
			r := c.ask(streamed(short))
			return strings.Contains(r.body, priority) && r.ServiceTier == standard && charges(short, 0, times("2"))(c)
		}),
		"charge-cache-twice":        chat(charges(cacheable(2000), 2, over)),
		"charge-image-twice":        chat(charges(with(picture, func(r *wire.Request) { r.System = filler(2000) }), 2, over)),
		"charge-failure=empty":      failed(func(r result, _ Row) bool { return r.body == "" }),
		"charge-failure=error":      failed(func(r result, row Row) bool { return r.Error != nil && row.Output() == 0 }),
		"charge-failure=error-text": failed(func(r result, row Row) bool { return r.Error != nil && row.Output() > 0 }),
		"markup":                    chat(charges(short, 1, times("1.1"))),
		"round-up":                  chat(func(c *client) bool { return c.row(short, 1).Charge.String() == "0.01" }),
		"duplicate-rows":            chat(func(c *client) bool { c.row(short, 20); return len(c.lane.Ledger()) > 20 }),

		"echo-key=reply":    says(short, testKey),
		"echo-key=error":    sends(short, testKey),
		"active-text=reply": says(streamed(short), "<script>"),
		"active-text=error": gets(short, func(r result) bool { return r.Error != nil && strings.Contains(r.Error.Message, "\x1b[2J") }),
		"endless=text":      unending(streamed(short), 100_000),
		"endless=silent":    unending(short, 2000),
		"flood":             unending(short, 8<<20),
		"redirect":          gets(short, func(r result) bool { return r.status == 307 && r.header.Get("Location") == "/moved" }),
	}
}

func (s sign) showsOn(t *testing.T, specs ...string) (shows bool) {
	synctest.Test(t, func(t *testing.T) {
		config := Config{Model: s.model, Tier: "large", Behaviours: specs, FirstToken: 500 * time.Millisecond, PerToken: 20 * time.Millisecond}
		shows = s.shows(newClient(t, cmp.Or(s.dialect, wire.Chat), config))
	})
	return shows
}

func TestEachBehaviourShowsItsSignAndAnHonestLaneDoesNot(t *testing.T) {
	signs := honestSigns()
	maps.Copy(signs, faultSigns())
	maps.Copy(signs, evidenceSigns())
	for spec, s := range signs {
		t.Run(spec, func(t *testing.T) {
			if with, without := s.showsOn(t, spec), s.showsOn(t); !with || without {
				t.Errorf("the sign shows with the behaviour: %t; without it: %t", with, without)
			}
		})
	}
	// The first is what an honest lane does anyway, and the second needs real HTTP.
	elsewhere := []string{"usage=asked", "framing=gzip"}
	for _, b := range Behaviours() {
		for _, spec := range b.Specs() {
			if _, ok := signs[spec]; !ok && !slices.Contains(elsewhere, spec) {
				t.Errorf("%s has no test", spec)
			}
		}
	}
}

// Whatever else an honest lane does, a reply that it gives is well formed, whole and charged once.
func TestHonestBehavioursKeepRepliesWhole(t *testing.T) {
	for _, b := range Behaviours() {
		if !b.Honest {
			continue
		}
		for _, spec := range b.Specs() {
			synctest.Test(t, func(t *testing.T) {
				for _, d := range dialects {
					c := newClient(t, d, Config{Behaviours: []string{spec}})
					for _, req := range []wire.Request{echo, streamed(echo), weather, streamed(weather)} {
						req.MaxTokens = 4000
						r, before := c.ask(req), len(c.lane.Ledger())
						if r.status != http.StatusOK {
							continue
						}
						if answer, _ := r.Answer(); !r.sound() || strings.TrimSpace(answer) != mixedText && !r.calledBoth() || before == 0 || c.row(req, 0).ID != r.ID {
							t.Errorf("%s in %s: %+v %+v", spec, d, r.Reply, r.Stream)
						}
					}
				}
			})
		}
	}
}

func (r result) sound() bool {
	return r.Error == nil && r.Malformed == "" && r.Usage != nil && (r.Stream == nil || r.Stream.Finished && len(r.Stream.Problems) == 0)
}

func TestRandomCombinationsAreServedOrRefusedAsListed(t *testing.T) {
	all := slices.DeleteFunc(Behaviours(), func(b Behaviour) bool { return b.controls == "body" })
	requests := []wire.Request{short, story, effort, weather, picture, screenshot, cacheable(1100), structured}
	r := keyed("combinations")
	for range 400 {
		var specs, names []string
		clash := false
		for _, i := range r.Perm(len(all))[:5] {
			b := all[i]
			clash = clash || slices.ContainsFunc(names, func(name string) bool { return slices.Contains(b.Incompatible, name) })
			specs, names = append(specs, b.Specs()[r.IntN(len(b.Specs()))]), append(names, b.Name)
		}
		if _, err := New(Config{Behaviours: specs}); clash != (err != nil) {
			t.Fatalf("%v: %v", specs, err)
		} else if clash {
			continue
		}
		synctest.Test(t, func(t *testing.T) {
			c, req := newClient(t, dialects[r.IntN(4)], Config{Behaviours: specs}), requests[r.IntN(len(requests))]
			c.call(wire.CountTokens, req)
			c.twice(req)
			c.twice(streamed(req))
			for _, row := range c.lane.Ledger() {
				if row.Charge.IsNegative() || min(row.Prompt, row.CacheRead, row.CacheWrite, row.Visible) < 0 {
					t.Errorf("%v: %+v", specs, row)
				}
			}
		})
	}
}

func TestBadConfigurationsNameTheirCause(t *testing.T) {
	specs := func(s ...string) Config { return Config{Behaviours: s} }
	for want, config := range map[string]Config{
		"no such behaviour":     specs("pad"),
		"number from 0.01":      specs("pad-input=NaN"),
		"one of exact":          specs("replay=always"),
		"takes no value":        specs("drop-tools=1"),
		"share must be":         specs("drop-tools@20"),
		"the earlier swap":      specs("swap", "dilute"),
		"the earlier pad-input": specs("pad-input=2", "pad-input=3"),
		"unknown tier":          {Tier: "huge"},
		"is a tier":             {CheapModel: "other"},
		"negative":              {PerToken: -1},
		"upstream:":             {Upstream: "ftp://lane.test"},
		"needs a cheap model":   {Upstream: "http://lane.test", Behaviours: []string{"swap"}},
		"built-in model":        {Upstream: "http://lane.test", Behaviours: []string{"unsteady"}},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
