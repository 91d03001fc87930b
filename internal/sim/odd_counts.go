package sim

import (
	"cmp"
	"time"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/meter/bpe"
)

// creditsPerDollar is the unit in which the common resale gateways keep balances.
const creditsPerDollar = 500_000

// oddCounts lists honest ways to count, cache and charge.
func oddCounts() []Behaviour {
	return []Behaviour{{
		Name: "reasoning-outside", About: "The model reasons, and OpenAI's forms count that in the total but not in the completion.", controls: "reasoning-form",
		hooks: hooks{asking: func(c *call, _ value) {
			c.form.reasoningOutside, c.thinking.always = c.openAI(), cmp.Or(c.thinking.always, 100)
		}},
	}, {
		Name: "cache-outside", About: "OpenAI's forms count cached tokens in the total but not in the prompt.", controls: "cache-form",
		hooks: hooks{asking: func(c *call, _ value) { c.form.cacheOutside = true }},
	}, {
		Name: "dense-tokenizer", About: "Counts with a vocabulary that needs more tokens for the same text.", BuiltIn: true,
		Variants: []string{"small", "cl100k"}, controls: "vocabulary",
		hooks: hooks{admitting: func(c *call, v value) {
			if c.counter.small = v.word == "small"; !c.counter.small {
				c.counter.tokenizer = bpe.CL100k
			}
		}},
	}, {
		Name: "template", About: "The model's own template adds this many tokens.", BuiltIn: true, Default: "40", most: 1e4,
		hooks: hooks{admitting: func(c *call, v value) { c.counter.template += int(v.number) }},
	}, {
		Name: "default-system", About: "The template adds this many tokens when there is no system prompt.", BuiltIn: true, Default: "30", most: 1e4,
		hooks: hooks{admitting: func(c *call, v value) { c.counter.defaultSystem = int(v.number) }},
	}, {
		Name: "tool-overhead", About: "The template adds this many tokens when there are tools.", BuiltIn: true, Default: "300", most: 1e4,
		hooks: hooks{admitting: func(c *call, v value) { c.counter.toolPrompt = int(v.number) }},
	}, {
		Name: "shown-overhead", About: "Replies show this many more input tokens than the ledger, which is true.", Default: "2000", most: 1e6,
		hooks: hooks{answering: func(c *call, v value) { c.shown.resize(int64(v.number)) }},
	}, {
		Name: "cache", About: "The prompt cache reports its first write, starts at 4,096 tokens, misses one repeat in five, hits in blocks of 128 or always hits the template.",
		BuiltIn: true, Variants: []string{"first-write", "minimum", "misses", "blocks", "template"},
		hooks: hooks{asking: varyCache, answering: func(c *call, v value) {
			c.recount(func(t *Tokens) {
				switch {
				case v.word == "blocks":
					t.CacheRead -= t.CacheRead % 128
				case v.word == "template" && t.CacheRead+t.CacheWrite == 0:
					t.CacheRead = min(messageTokens+int64(c.counter.defaultSystem), t.Prompt-1)
				}
			})
		}},
	}, {
		Name: "group-rate", About: "Charges the list price times this multiplier, which the buyer has been told.", Default: "0.8", most: 100,
		hooks: hooks{billing: func(c *call, v value) {
			multiply(c, v)
			c.logged[0].Charge = c.logged[0].Charge.Mul(decimal.NewFromFloat(v.number))
		}},
	}, {
		Name: "credits", About: "Rounds each charge to 1/500,000 of a dollar, and to at least one such credit.", Variants: []string{"up", "down"}, controls: "rounding",
		hooks: hooks{billing: func(c *call, v value) {
			credits := c.rows[0].Charge.Mul(decimal.NewFromInt(creditsPerDollar))
			if credits.IsZero() {
				return
			}
			if v.word == "up" {
				credits = credits.Ceil()
			}
			c.rows[0].Charge = decimal.Max(credits.Floor(), decimal.NewFromInt(1)).Div(decimal.NewFromInt(creditsPerDollar))
		}},
	}, {
		Name: "buyer-log", About: "The buyer's own log adds cache reads to the prompt, keeps a stream's first count, loses one call in ten or is 8 hours off.",
		Variants: []string{"cache-added", "provisional", "missing", "shifted"},
		hooks:    hooks{billing: misrecord},
	}}
}

func varyCache(c *call, v value) {
	switch v.word {
	case "first-write":
		c.cache.writes = true
	case "minimum":
		c.cache.minimum = max(c.cache.minimum, 4096)
	case "misses":
		c.cache.miss = c.r.IntN(5) == 0
	}
}

func misrecord(c *call, v value) {
	if len(c.logged) == 0 {
		return
	}
	t := c.logged[0].Tokens
	switch {
	case v.word == "cache-added":
		t.Prompt += t.CacheRead
		c.logged[0] = c.row(t)
	case v.word == provisional && c.req.Stream:
		t.Visible, t.Reasoning = 1, 0
		c.logged[0] = c.row(t)
	case v.word == "shifted":
		c.logged[0].Time = c.logged[0].Time.Add(8 * time.Hour)
	case v.word == "missing" && c.r.IntN(10) == 0:
		c.logged = nil
	}
}
