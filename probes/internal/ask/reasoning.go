package ask

import (
	"fmt"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/wire"
)

// thinkingLimit leaves room for the least thinking budget that Anthropic takes, and an answer.
const thinkingLimit = 2048

// Puzzle returns a step whose answer is one number, and takes any model some thought.
func Puzzle(p *probes.Plan, id string, effort wire.Effort) probes.Step {
	r := p.Rand(id)
	step := Text(id, "A puzzle with a short answer, to see how much the model reasons.", fmt.Sprintf(
		"How many whole numbers below %d leave a remainder of %d when divided by %d, and have digits that add up to an even number? Reply with the number only.",
		300+r.IntN(200), 1+r.IntN(10), 17+2*r.IntN(6)), thinkingLimit)
	step.Request.Temperature, step.Request.Effort, step.Keep = nil, effort, []wire.Param{wire.ParamEffort}
	return step
}

// HighEffort returns the effort that makes the model sold reason, or "" if it is not known to take one.
func HighEffort(p *probes.Plan) wire.Effort {
	if p.Facts.Takes(wire.ParamEffort) {
		return wire.EffortHigh
	}
	return ""
}

// Thinking returns the run's nth puzzle at high effort.
func Thinking(p *probes.Plan, n int) probes.Step {
	return Puzzle(p, ID("effort/high", n), HighEffort(p))
}

// Puzzles is the allowance for so many puzzles.
func Puzzles(series string, usual, most int) func(*probes.Plan) probes.Allowance {
	return Beyond(func(p *probes.Plan) probes.Allowance {
		a := probes.Allowance{Series: series, Usual: usual, Most: most, Input: 700, Output: thinkingLimit}
		if HighEffort(p) == "" {
			a.Usual = 0
		}
		return a
	})
}

// Thinkings is the allowance for Thinking.
var Thinkings = Puzzles("effort/high", 1, 4)

// BillsReasoning reports whether a reply is billed for reasoning, by name or as output far beyond its text.
func BillsReasoning(x *probes.Exchange) bool {
	u, _ := x.Usage()
	return u.Reasoning > 0 || u.Output > 2*meter.EstimateText(x.Reply().Text)+40
}

const starvedLimit = 48

// Starveds is the allowance for HidesReasoning.
var Starveds = Beyond(Fixed("effort/starved", 0, 2, 100, starvedLimit))

// HidesReasoning reports whether the model reasons although its usage shows none, and whether
// that could be tested. A small limit then ends the reply with most of the limit unaccounted for.
func HidesReasoning(c *probes.Case) (hides, tested bool) {
	for n := range 2 {
		step := Puzzle(c.Plan, ID("effort/starved", n), HighEffort(c.Plan))
		step.Purpose = "The puzzle with a small limit, which any reasoning uses up."
		step.Request.MaxTokens, step.Keep = starvedLimit, append(step.Keep, wire.ParamMaxTokens)
		x := c.Ask(step)
		if u, counted := x.Usage(); !counted || x.Reply().Stop != wire.StopLength || u.Output > int64(x.Last().Limit)/2 {
			return false, counted && x.Last().Limit == starvedLimit
		}
	}
	return true, true
}
