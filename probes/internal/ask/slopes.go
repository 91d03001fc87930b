package ask

import (
	"math"
	"strings"

	"github.com/llmverify/llm-verify/probes"
)

// Units are texts that vocabularies cut in different ways. Each starts with a
// space, so that repeats add up, and none has punctuation, which honest servers split differently.
var Units = []string{" 73049158260", " 今天下午的会议改到三楼", " благодарственное", " 🦉🧭", " getMaxRetryBackoffMillis", " ქართული"}

// Vocabularies holds the tokens in each of Units, so that a run need not load a vocabulary.
var Vocabularies = map[string][]int64{
	"o200k_base":  {5, 8, 2, 6, 6, 1},
	"cl100k_base": {5, 13, 7, 6, 5, 15},
}

// UnitRepeats is how often a unit is repeated to measure it alone.
const UnitRepeats = 12

// Slopes returns the tokens that a target counts for each of Units, or nil unless all are whole numbers.
func Slopes(c *probes.Case, to probes.Target, series string) []int64 {
	x := c.AskAll(Steps(0, len(Units)+1, func(n int) probes.Step {
		extra := ""
		if n > 0 {
			extra = strings.Repeat(Units[n-1], UnitRepeats)
		}
		step := Framed(c.Plan, ID(series, n), "The short question with one unit repeated, to see which vocabulary counts it.", extra)
		step.To = to
		return step
	})...)
	var slopes []int64
	for _, repeated := range x[1:] {
		grew, ok := Growth(x[0], repeated)
		slope := math.Round(float64(grew) / UnitRepeats)
		if !ok || slope < 1 || math.Abs(float64(grew)-slope*UnitRepeats) > 2 {
			return nil
		}
		slopes = append(slopes, int64(slope))
	}
	return slopes
}

// SlopeRequests is the allowance for so many usual and further requests of Slopes. A byte can take a token.
func SlopeRequests(series string, usual, most int) probes.Allowance {
	return probes.Allowance{Series: series, Usual: usual, Most: most, Input: 60 + 40*UnitRepeats, Output: FrameLimit}
}
