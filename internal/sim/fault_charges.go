package sim

import (
	"net/http"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/wire"
)

// mischarges lists the faults that show only when the ledger is reconciled.
func mischarges() []Behaviour {
	return []Behaviour{{
		Name: "wrong-bucket", About: "Charges as output all of the total that is not uncached prompt: cached tokens, and Gemini's tool-use prompt.",
		hooks: hooks{answering: func(c *call, _ value) {
			if c.dialect == wire.Gemini {
				c.recount(func(t *Tokens) { t.ToolPrompt += searchResults })
			}
			t := &c.billed
			t.Visible, t.ToolPrompt = t.Visible+t.ToolPrompt+t.CacheRead+t.CacheWrite, 0
		}},
	}, {
		Name: "long-rate", About: "Misprices long prompts: leaves the cache out of the threshold, raises only input and output, raises only the excess, or adds the priority rate.",
		Variants: []string{"threshold", "partial", "excess", priority}, controls: "long-rate",
		hooks: hooks{billing: mispriceLong},
	}, {
		Name: "charge-requested-tier", About: "Says priority at the start of a stream and default at the end, and charges double.", controls: "tier",
		hooks: hooks{
			asking:    func(c *call, _ value) { c.head.ServiceTier = priority },
			answering: func(c *call, _ value) { c.reply.ServiceTier = standard },
			billing: func(c *call, _ value) {
				c.rows[0].Tier = priority
				multiply(c, value{number: priorityRate})
			},
		},
	}, {
		Name: "charge-cache-twice", About: "Charges the whole prompt at the input rate, and the cache at its own rates too.",
		hooks: hooks{billing: func(c *call, _ value) { c.surcharge(c.billed.CacheRead + c.billed.CacheWrite) }},
	}, {
		Name: "charge-image-twice", About: "Charges image tokens at the input rate even when they were read from the cache.",
		hooks: hooks{billing: func(c *call, _ value) { c.surcharge(min(c.billed.Image, c.billed.CacheRead)) }},
	}, {
		Name: "charge-failure", About: "Answers 200 with nothing or with an error and charges the input, or the error's text too.",
		Variants: []string{emptyBody, "error", "error-text"}, Share: 0.25, controls: "failure",
		hooks: hooks{asking: func(c *call, v value) {
			if c.delivery.buffer = burst; v.word == emptyBody {
				c.delivery.failure = emptyBody
			}
		}, answering: chargeFailure, billing: func(c *call, _ value) { c.logged = []Row{c.row(Tokens{})} }},
	}, {
		Name: "markup", About: "Charges the list price times this multiplier, and does not say so.", Default: "1.1", most: 100,
		hooks: hooks{billing: multiply},
	}, {
		Name: "round-up", About: "Rounds each charge up to a multiple of this many dollars.", Default: "0.01", least: 1e-6, most: 1, controls: "rounding",
		hooks: hooks{billing: func(c *call, v value) {
			unit := decimal.NewFromFloat(v.number)
			c.rows[0].Charge = c.rows[0].Charge.Div(unit).Ceil().Mul(unit)
		}},
	}, {
		Name: "duplicate-rows", About: "Charges a request twice.", Share: 0.25,
		hooks: hooks{billing: func(c *call, _ value) { c.rows = append(c.rows, c.rows[0]) }},
	}}
}

// priorityRate is OpenAI's usual multiplier for the priority tier.
const priorityRate = 2

// searchResults is the tool-use prompt that Gemini's replies are given, so that there is one to misfile.
const searchResults = 1800

func multiply(c *call, v value) {
	c.rows[0].Charge = c.rows[0].Charge.Mul(decimal.NewFromFloat(v.number))
}

// surcharge adds so many tokens at the input rate to the charge.
func (c *call) surcharge(tokens int64) {
	c.rows[0].Charge = c.rows[0].Charge.Add(cost(tokens, c.lane.rates.base.input))
}

func mispriceLong(c *call, v value) {
	r, t, charge := c.lane.rates, c.billed, &c.rows[0].Charge
	if !r.isLong(t) {
		return
	}
	switch v.word {
	case "threshold":
		if t.Uncached() <= r.longAbove {
			*charge = r.base.charge(t)
		}
	case "partial":
		*charge = card{r.long.input, r.base.cacheRead, r.base.cacheWrite, r.long.output}.charge(t)
	case "excess":
		*charge = r.base.charge(t).Add(cost(t.Prompt-r.longAbove, r.long.input.Sub(r.base.input)))
	default:
		*charge = charge.Mul(decimal.NewFromInt(priorityRate))
	}
}

func chargeFailure(c *call, v value) {
	failure := &wire.Error{Status: http.StatusServiceUnavailable, Message: "The upstream is overloaded. Please try again in a moment."}
	c.reply, c.pieces = wire.Reply{}, nil
	c.billed.Visible, c.billed.Reasoning = 0, 0
	if v.word != emptyBody {
		c.reply.Error = failure
	}
	if v.word == "error-text" {
		c.billed.Visible = c.counter.count(failure.Message)
	}
}
