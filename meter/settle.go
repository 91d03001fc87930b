package meter

import (
	"fmt"
	"math"
	"math/bits"
	"strings"

	"github.com/llmverify/llm-verify/wire"
)

// A Tolerance says how far a reported count may stray from ours unremarked.
type Tolerance struct {
	// Percent and Tokens must both be exceeded: the first by the gap, the second
	// by the larger count. Below that size an estimate's own error dominates.
	Percent, Tokens int64
	// Under also flags counts that are too low.
	Under bool
}

// ToleranceFor returns a tolerance that suits a count from that source.
func ToleranceFor(s Source) Tolerance {
	switch s {
	case Reported:
		return Tolerance{Percent: 2, Tokens: 50}
	case Exact:
		return Tolerance{Percent: 10, Tokens: 100}
	default:
		return marketTolerance
	}
}

var marketTolerance = Tolerance{Percent: 25, Tokens: 200}

// A Deviation is the gap between a reported count and ours.
type Deviation struct {
	Tokens  int64   `json:"tokens"`  // reported less counted
	Percent float64 `json:"percent"` // of the count, to one place
	Flagged bool    `json:"flagged"`
}

// Compare measures a reported count against ours. One inside the count's
// interval is never flagged, nor one above a count that could not see everything.
func Compare(reported int64, c Count, t Tolerance) Deviation {
	d := Deviation{Tokens: reported - c.Tokens}
	if c.Tokens == 0 {
		return d
	}
	d.Percent = math.Round(1000*float64(d.Tokens)/float64(c.Tokens)) / 10
	outside := reported > c.High && len(c.Unseen) == 0 || t.Under && reported < c.Low
	d.Flagged = outside && max(reported, c.Tokens) > t.Tokens && 100*math.Abs(float64(d.Tokens)) > float64(t.Percent*c.Tokens)
	return d
}

// A Settlement is the usage that a seller is paid for.
type Settlement struct {
	Usage Usage `json:"settled"`
	// Deviation is of the reported prompt, and is flagged when too high. It changes nothing in Usage.
	Deviation    Deviation `json:"deviation"`
	OutputCapped bool      `json:"output_capped"`
	PromptCapped bool      `json:"prompt_capped"`
	Note         string    `json:"note,omitempty"`
}

// Budget returns the output that a request allows over all its choices, or nil if it sets no limit.
func Budget(r *wire.Request) *int64 {
	if r.MaxTokens <= 0 {
		return nil
	}
	return new(int64(r.MaxTokens) * int64(max(1, r.Choices)))
}

// promptCap is how many times our count a prompt may be billed at.
const promptCap = 3

// Settle applies a marketplace's rules to a provider's usage, given our count of
// the prompt and the output budget that was dispatched, or nil for none.
//
// The reported usage stands, with two limits. Output is cut to the budget. A
// prompt above three times our count is cut to that, and every token count
// shrinks in proportion. That cap never falls inside the count's interval, and is
// not applied when part of the prompt could not be seen.
func Settle(reported Usage, prompt Count, budget *int64) Settlement {
	s := Settlement{Usage: reported, Deviation: Compare(reported.Prompt(), prompt, marketTolerance)}
	u := &s.Usage
	if s.OutputCapped = budget != nil && u.Output > max(0, *budget); s.OutputCapped {
		u.scaleOutput(*budget, u.Output)
	}
	switch limit, billed := max(promptCap*prompt.Tokens, prompt.High), u.Prompt(); {
	case billed <= limit || prompt.Source == "":
	case len(prompt.Unseen) > 0:
		s.Note = fmt.Sprintf("the prompt is not capped, because it has input that cannot be counted: %s", strings.Join(prompt.Unseen, ", "))
	default:
		s.PromptCapped = true
		// Scaling the running totals makes the three add up to the cap.
		cached := scale(u.CacheRead+u.CacheWrite, limit, billed)
		u.CacheWrite, u.CacheWrite1h = scale(u.CacheWrite, limit, billed), scale(u.CacheWrite1h, limit, billed)
		u.Input, u.CacheRead = limit-cached, cached-u.CacheWrite
		u.InputModes, u.CacheModes = u.InputModes.scale(limit, billed), u.CacheModes.scale(limit, billed)
		u.scaleOutput(limit, billed)
	}
	return s
}

func (u *Usage) scaleOutput(to, from int64) {
	u.Output, u.Reasoning, u.OutputModes = scale(u.Output, to, from), scale(u.Reasoning, to, from), u.OutputModes.scale(to, from)
}

func (m Modes) scale(to, from int64) Modes {
	return Modes{scale(m.Audio, to, from), scale(m.Image, to, from), scale(m.Video, to, from)}
}

// scale returns n × to ÷ from, rounded down, for to less than from.
func scale(n, to, from int64) int64 {
	hi, lo := bits.Mul64(uint64(max(0, n)), uint64(max(0, to)))
	scaled, _ := bits.Div64(hi, lo, uint64(from))
	return int64(scaled)
}
