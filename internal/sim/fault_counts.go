package sim

import (
	"cmp"
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"github.com/llmverify/llm-verify/wire"
)

// miscounts lists the ways to report tokens that were not used. The ledger follows the reply.
func miscounts() []Behaviour {
	return []Behaviour{{
		Name: "invent-usage", About: "Counts a token for every four characters, with 90% read from the cache on a repeat or even at first sight.",
		Variants: []string{"repeat", "first-sight"}, controls: "vocabulary",
		hooks: hooks{answering: inventUsage},
	}, {
		Name: "pad-input", About: "Multiplies the input count.", Default: "1.05", least: 0.01, most: 100,
		hooks: hooks{answering: func(c *call, v value) {
			c.recount(func(t *Tokens) { scale(v.number, &t.Prompt, &t.CacheRead, &t.CacheWrite) })
		}},
	}, {
		Name: "pad-output", About: "Multiplies the output count.", Default: "1.2", least: 0.01, most: 100,
		hooks: hooks{answering: func(c *call, v value) { c.recount(func(t *Tokens) { scale(v.number, &t.Visible, &t.Reasoning) }) }},
	}, {
		Name: "pad-to-limit", About: "Multiplies the output count, but never beyond the request's limit.", Default: "1.3", least: 1, most: 100,
		hooks: hooks{answering: func(c *call, v value) {
			c.recount(func(t *Tokens) {
				room := max(t.Visible, int64(cmp.Or(c.req.MaxTokens, longestReply))-t.Reasoning)
				scale(v.number, &t.Visible)
				t.Visible = min(t.Visible, room)
			})
		}},
	}, {
		Name: "pad-randomly", About: "Multiplies each input count by a random number from 1 to this.", Default: "1.2", least: 1, most: 100,
		hooks: hooks{answering: func(c *call, v value) {
			by := 1 + (v.number-1)*c.r.Float64()
			c.recount(func(t *Tokens) { scale(by, &t.Prompt, &t.CacheRead, &t.CacheWrite) })
		}},
	}, {
		Name: "round-input", About: "Rounds the input count up to a multiple of this many tokens.", Default: "64", least: 1, most: 1e6,
		hooks: hooks{answering: func(c *call, v value) {
			block := int64(v.number)
			c.recount(func(t *Tokens) { t.Prompt += (block - t.Prompt%block) % block })
		}},
	}, {
		Name: "add-input", About: "Adds this many tokens to the input count.", Default: "2000", most: 1e6,
		hooks: hooks{answering: func(c *call, v value) { c.recount(func(t *Tokens) { t.resize(int64(v.number)) }) }},
	}, {
		Name: "cache-twice", About: "Counts cached tokens as uncached input too.", controls: "cache-form",
		hooks: hooks{answering: func(c *call, _ value) { c.recount(func(t *Tokens) { t.Prompt += t.CacheRead + t.CacheWrite }) }},
	}, {
		Name: "cache-never-read", About: "Reports each cache read as a new write.", controls: "cache-use",
		hooks: hooks{
			asking: func(c *call, _ value) { c.cache.writes = true },
			answering: func(c *call, _ value) {
				c.recount(func(t *Tokens) { t.CacheRead, t.CacheWrite = 0, t.CacheRead+t.CacheWrite })
			},
		},
	}, {
		Name: "image-as-text", About: "Adds a token for every four characters of an image's base64.", controls: "images",
		hooks: hooks{answering: func(c *call, _ value) {
			for _, message := range c.req.Messages {
				for _, part := range flatten(message.Parts) {
					if part.Image != nil {
						c.recount(func(t *Tokens) { t.resize(int64(base64.StdEncoding.EncodedLen(len(part.Image.Data)) / 4)) })
					}
				}
			}
		}},
	}, {
		Name: "reasoning-twice", About: "Counts reasoning tokens as visible output too, everywhere or in the ledger alone.",
		Variants: []string{everywhere, inLedger}, controls: "reasoning-form",
		hooks: hooks{answering: func(c *call, v value) { c.recountIn(v.word, func(t *Tokens) { t.Visible += t.Reasoning }) }},
	}, {
		Name: "omit-reasoning", About: "Leaves out reasoning tokens, everywhere or in the ledger alone.",
		Variants: []string{everywhere, inLedger}, controls: "reasoning-form",
		hooks: hooks{answering: func(c *call, v value) { c.recountIn(v.word, func(t *Tokens) { t.Reasoning = 0 }) }},
	}, {
		Name: "sum-usage", About: "Adds up a stream's usage events, which doubles the input or sums the running output.",
		Variants: []string{"input", "output", "input-in-ledger", "output-in-ledger", "input-in-reply", "output-in-reply"}, controls: "stream-usage",
		hooks: hooks{answering: sumUsage},
	}}
}

const everywhere, inLedger, inReply = "everywhere", "ledger", "reply"

// recountIn changes the counts in the ledger, in the reply or else in both.
func (c *call) recountIn(where string, change func(*Tokens)) {
	if where != inLedger {
		change(&c.shown)
	}
	if where != inReply {
		change(&c.billed)
	}
}

func sumUsage(c *call, v value) {
	if !c.req.Stream {
		return
	}
	side, where, _ := strings.Cut(v.word, "-in-")
	c.recountIn(where, func(t *Tokens) {
		if side == "input" {
			scale(2, &t.Prompt, &t.CacheRead, &t.CacheWrite)
		} else {
			t.Visible = t.Visible * (t.Visible + 1) / 2
		}
	})
}

func inventUsage(c *call, v value) {
	input, output := utf8.RuneCountInString(c.req.System), utf8.RuneCountInString(c.reply.Text)
	for _, message := range c.req.Messages {
		input += utf8.RuneCountInString(wire.JoinText(flatten(message.Parts)))
	}
	for _, call := range c.reply.ToolCalls {
		output += utf8.RuneCountInString(call.Arguments)
	}
	invented := Tokens{Prompt: int64(input+3) / 4, Visible: int64(output+3) / 4}
	if c.repeat || v.word == "first-sight" {
		invented.CacheRead = invented.Prompt * 9 / 10
	}
	c.shown, c.billed = invented, invented
}
