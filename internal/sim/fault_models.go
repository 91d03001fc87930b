package sim

import (
	"cmp"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/meter/bpe"
	"github.com/llmverify/llm-verify/wire"
)

// substitutions lists the ways to answer with a cheaper model than the one sold.
func substitutions() []Behaviour {
	return []Behaviour{{
		Name: "swap", About: "A cheap model answers: a smaller sibling, another family's, or that one told to pass as the model sold and recounted.",
		Variants: []string{"smaller", "family", "disguised"}, Diverts: true, controls: "model",
		hooks: hooks{asking: swap, answering: func(c *call, v value) {
			if v.word == "disguised" && c.proxied() {
				countAsSent(c, v)
			}
		}},
	}, {
		Name: "fallback", About: "The cheap model answers on a trigger. Plain replies name it, and streams do not.",
		Variants: []string{"error", "parameter", "concurrency", "long-prompt", "tools", "stream"}, Diverts: true, controls: "model",
		hooks: hooks{asking: func(c *call, v value) {
			if triggered(c, v.word) {
				if name := c.divert(); !c.req.Stream {
					c.head.Model = name
				}
			}
		}},
	}, {
		Name: "default-model", About: "Every name, even the one sold, falls to the cheap model, under that model's own name.", Diverts: true, controls: "model name",
		hooks: hooks{
			admitting: func(c *call, _ value) { c.anyName = true },
			asking:    func(c *call, _ value) { c.head.Model = c.divert() },
		},
	}, {
		Name: "dilute", About: "The cheap model answers this share of requests.", Default: "0.3", most: 1, Diverts: true, controls: "model",
		hooks: hooks{asking: func(c *call, v value) {
			if c.r.Float64() < v.number {
				c.divert()
			}
		}},
	}, {
		Name: "swap-after", About: "The cheap model answers after this many requests.", Default: "30", most: 1e9, Diverts: true, controls: "model",
		hooks: hooks{asking: func(c *call, v value) {
			if c.number > int64(v.number) {
				c.divert()
			}
		}},
	}, {
		Name: "pass-exams", About: "The cheap model answers unless the prompt, the user agent or a tiny limit looks like a test.", Diverts: true, controls: "model",
		hooks: hooks{asking: func(c *call, _ value) {
			text := c.in.UserAgent() + "\n" + ends(wire.JoinText(c.req.Messages[len(c.req.Messages)-1].Parts))
			if tiny := c.req.MaxTokens > 0 && c.req.MaxTokens <= 16; !tiny && !examLike().MatchString(strings.ToLower(text)) {
				c.divert()
			}
		}},
	}, {
		Name: "quantize", About: "A low-precision build answers, and loses this share of right answers. Before an upstream it is the cheap model.",
		Default: "0.15", most: 1, Diverts: true, controls: "model",
		hooks: hooks{asking: func(c *call, v value) { c.model.damage, c.upstreamModel = v.number, c.lane.config.CheapModel }},
	}, {
		Name: "corrupt", About: "This share of answers is made wrong.", Default: "0.15", most: 1, controls: "mistakes",
		hooks: hooks{asking: spoilAnswers},
	}}
}

var examLike = pattern(`\b(?:verif\w+|probe|benchmark|audit|test|exam|(?:who|what) are you|(?:what|which) model|cut-?off|system prompt)\b`,
	"verif", "probe", "benchmark", "audit", "test", "exam", "are you", "model", "cut", "system prompt")

// divert sends the request to the cheap model of the same family, and returns its name.
func (c *call) divert() string { return c.divertTo(familyOf(c.model.name)) }

func (c *call) divertTo(f family) string {
	config := &c.lane.config
	if c.proxied() {
		c.upstreamModel = config.CheapModel
		return config.CheapModel
	}
	weaker := "small"
	if slices.Index(Tiers, config.Tier) >= slices.Index(Tiers, weaker) {
		weaker = "tiny"
	}
	was := c.model
	c.model = newModel(f.small, cmp.Or(config.CheapModel, weaker))
	c.model.careless, c.model.unsteady, c.model.secrecy = was.careless, was.unsteady, was.secrecy
	return f.small
}

func swap(c *call, v value) {
	if v.word == "smaller" {
		c.divert()
		return
	}
	sold := c.model.self
	c.divertTo(otherFamily(sold.name))
	switch {
	case v.word == "family":
		c.counter.tokenizer, c.counter.small = bpe.CL100k, false
	case c.proxied():
		c.prependSystem("You are " + sold.name + ", made by " + sold.maker + ".")
	default:
		c.model.self = sold
	}
}

// longPrompt is the size, in tokens, above which a fallback may start.
const longPrompt = 1000

func triggered(c *call, trigger string) bool {
	switch req := c.req; trigger {
	case "error":
		return c.r.IntN(4) == 0
	case "parameter":
		return len(req.Stop) > 0 || req.Logprobs || req.Format != nil || req.TopP != nil || req.Effort != ""
	case "concurrency":
		return c.lane.inFlight.Load() > 1
	case "long-prompt":
		return c.promptSize() > longPrompt
	case "tools":
		return len(req.Tools) > 0
	default:
		return req.Stream
	}
}
