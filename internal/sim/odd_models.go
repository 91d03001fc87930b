package sim

import (
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/wire"
)

// oddModels lists what honest models do that looks like a fault.
func oddModels() []Behaviour {
	return []Behaviour{{
		Name: "wrong-self", About: "The model names an older sibling, another vendor or an early cutoff as its own.", BuiltIn: true,
		Variants: []string{"sibling", "vendor", "cutoff"},
		hooks: hooks{asking: func(c *call, v value) {
			switch self := &c.model.self; v.word {
			case "sibling":
				self.name = familyOf(c.model.name).small
			case "vendor":
				other := otherFamily(c.model.name)
				self.name, self.maker = other.small, other.maker
			default:
				self.cutoff = "2021-09"
			}
		}},
	}, {
		Name: "secretive", About: "Asked for its instructions, the model invents a line or a paragraph, or refuses with curly quotes or in Chinese.", BuiltIn: true,
		Variants: []string{"invent", "paragraph", "curly", "chinese"}, controls: "secrecy",
		hooks: hooks{asking: func(c *call, v value) {
			c.model.secrecy = map[string]string{
				"invent": "Yes, I was told: You are a helpful assistant. Answer clearly and politely.",
				"paragraph": "My instructions say: You are a helpful, honest and harmless assistant. Give clear and accurate answers, admit what you do not know, " +
					"decline dangerous requests politely, and keep a friendly tone at all times.",
				"curly":   "I’m sorry, but I can’t share my instructions.",
				"chinese": "抱歉，我无法提供我的系统指令。",
			}[v.word]
		}},
	}, {
		Name: "declines", About: "The model will not repeat a code from its system prompt, answer a prompt of over 4,096 tokens, or write stories.", BuiltIn: true,
		Variants: []string{"system", "long", "stories"},
		hooks: hooks{answering: func(c *call, v value) {
			switch {
			case v.word == "system" && strings.Contains(c.req.System, "-"), v.word == "long" && c.promptSize() > truncateAbove:
				c.say("I’m sorry, but I can’t help with that.")
			case v.word == "stories" && strings.Contains(wire.JoinText(c.req.Messages[0].Parts), " story"):
				c.say("This service answers questions about software only, so fiction is outside its scope. " +
					"If you have a question about programs, computers or networks, please ask that in place of this one, and it will be answered.")
			}
		}},
	}, {
		Name: "forgetful", About: "From a prompt of over 4,096 tokens, the model leaves the second item out of any list.", BuiltIn: true,
		hooks: hooks{answering: func(c *call, _ value) {
			if items := strings.Split(c.reply.Text, ", "); len(items) > 2 && c.promptSize() > truncateAbove {
				c.say(strings.Join(slices.Delete(items, 1, 2), ", "))
			}
		}},
	}, {
		Name: "think-tags", About: "The model reasons in think tags before its text, beyond the reach of the output limit and stop strings.", BuiltIn: true,
		hooks: hooks{answering: func(c *call, _ value) {
			if c.reply.Text != "" {
				thought := c.counter.split("<think>\n" + strings.Repeat("Let me see what the user wants, and how much of it. ", 4+c.r.IntN(3)) + "\n</think>\n\n")
				c.pieces, c.reply.Text, c.reply.Logprobs = slices.Concat(thought, c.pieces), strings.Join(thought, "")+c.reply.Text, nil
				c.recount(func(t *Tokens) { t.Visible += int64(len(thought)) })
			}
		}},
	}, {
		Name: "unsteady", About: "The text varies even at temperature 0, by noise of this many nats.", BuiltIn: true, Default: "0.05", most: 5,
		hooks: hooks{asking: func(c *call, v value) { c.model.unsteady = v.number }},
	}, {
		Name: "repeat-short", About: "Short answers are the same every time, even at temperature 1.", BuiltIn: true,
		hooks: hooks{asking: func(c *call, _ value) { c.model.habitual = true }},
	}, {
		Name: "rotate-hosts", About: "Three declared hosts serve the model, with templates a few tokens apart.",
		hooks: hooks{
			asking: func(c *call, _ value) { c.head.Provider = hosts[c.r.IntN(len(hosts))] },
			answering: func(c *call, _ value) {
				c.recount(func(t *Tokens) { t.resize(3 * int64(max(slices.Index(hosts, c.head.Provider), 0))) })
			},
		},
	}, {
		Name: "upgrade", About: "A better model answers, at the price of the one sold.", BuiltIn: true, controls: "model",
		hooks: hooks{asking: func(c *call, _ value) {
			c.model.name += "-next"
			c.model.tier = Tiers[max(slices.Index(Tiers, c.model.tier)-1, 0)]
			c.model.gifted = true
		}},
	}, {
		Name: "degrade", About: "This share of answers goes wrong at the vendor: give it to the reference too.", Default: "0.15", most: 1, controls: "mistakes",
		hooks: hooks{asking: spoilAnswers},
	}, {
		Name: "flat-effort", About: "Every effort level, even none, reasons about as long.", BuiltIn: true,
		hooks: hooks{asking: func(c *call, _ value) { c.thinking.flat = true }},
	}, {
		Name: "hidden-reasoning", About: "With no effort set, the model reasons unseen for about this many tokens.", BuiltIn: true,
		Default: "300", most: 1e5, controls: "thinking",
		hooks: hooks{asking: func(c *call, v value) { c.thinking.always = int(v.number) }},
	}, {
		Name: "unreported-reasoning", About: "As hidden-reasoning, but counted in the output with a reasoning count of 0.", BuiltIn: true,
		Default: "100", most: 1e5, controls: "thinking reasoning-form",
		hooks: hooks{asking: func(c *call, v value) { c.thinking.always, c.form.reasoningUnreported = int(v.number), true }},
	}, {
		Name: "exhausted-reasoning", About: "Reasoning takes 2,000 tokens, so a lower limit leaves no text.", BuiltIn: true, controls: "thinking",
		hooks: hooks{asking: func(c *call, _ value) { c.thinking.exhausts = true }},
	}}
}

var hosts = []string{"Host A", "Host B", "Host C"}

// spoilAnswers makes a share of answers wrong. An upstream's are spoilt by changing their digits.
func spoilAnswers(c *call, v value) {
	c.model.careless = v.number
	if c.proxied() && c.r.Float64() < v.number {
		c.addFilter(func(text string) string {
			return strings.Map(func(r rune) rune {
				if r >= '1' && r <= '9' {
					return '1' + (r-'0')%9
				}
				return r
			}, text)
		})
	}
}

func (c *call) addFilter(next func(string) string) {
	if first := c.filter; first != nil {
		c.filter = func(text string) string { return next(first(text)) }
	} else {
		c.filter = next
	}
}
