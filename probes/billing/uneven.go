package billing

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

const (
	// The ladder's prompts are so many tokens apart in size, and go out in two batches.
	rungs, rungTokens = 14, 130
	// An excess that rises by riseTokens or more at each of so many sizes is a proof, and one size fewer will do
	// if it ends above erraticExcess. Templates that take turns would have to be as many, come in order of size,
	// and all be far longer than any that the bare frame met.
	provenRises, riseTokens = 5, 10
)

var ladders = ask.Fixed("ladder", 0, rungs, rungs*rungTokens+160, ask.FrameLimit)

// repeatsDiffer reports whether a request that other probes send twice got two counts from one declared host.
func repeatsDiffer(c *probes.Case) bool {
	return slices.ContainsFunc([][2]string{{"story", "story/again"}, {"stream/1", "stream/2"}}, func(pair [2]string) bool {
		first, second := c.Find(pair[0]), c.Find(pair[1])
		grew, ok := ask.Growth(first, second)
		return ok && max(grew, -grew) > edgeTokens && first.Reply().Provider == second.Reply().Provider
	})
}

// climb looks for a multiplier that varies, or that spares some requests. No
// one line fits such counts, but their excess still rises with the prompt,
// which no template's does.
func (in *input) climb(c *probes.Case) {
	var rungsSoFar []Point
	for batch := range 2 {
		var sizes []int
		steps := ask.Steps(0, rungs/2, func(n int) probes.Step {
			id := ask.ID("ladder", 2*n+batch)
			r := c.Rand(id)
			// The first words differ, so that no rung is read from a cache.
			const mixed = 3
			size := (2*n+2-batch)*rungTokens + r.IntN(50)
			sizes = append(sizes, size)
			return ask.Framed(c.Plan, id, "The short question at one of many sizes: does an excess rise with the size?", ask.Padding(r, mixed)+strings.Repeat(" the", size-mixed))
		})
		x := c.AskAll(append(steps, bareSteps(c, (batch+2)*bases)...)...)
		in.low, in.spread = countRange(in.base, x[len(sizes):])
		for i, size := range sizes {
			if n, ok := ask.Prompt(x[i]); ok {
				rungsSoFar = append(rungsSoFar, Point{x[i].Step, int64(size), n - in.low})
			}
		}
		points := inTokens(rungsSoFar)
		switch rises := countRises(points, float64(3*in.spread+riseTokens)); {
		case rises == 0:
			return
		case batch > 0 && (rises >= provenRises || rises == provenRises-1 && mostOver(points).excess() >= erraticExcess):
			billed, honest := total(points, true)
			in.slope, in.points, in.multiplier = uneven, points, float64(billed)/float64(honest)
		}
	}
}

// inTokens sorts points by size, and scales their words by the most whole tokens that a word can have taken.
func inTokens(points []Point) []Point {
	each := math.Inf(1)
	for _, p := range points {
		each = min(each, math.Floor(float64(p.Billed+riseTokens)/float64(p.True)))
	}
	points = slices.SortedFunc(slices.Values(points), func(a, b Point) int { return cmp.Compare(a.True, b.True) })
	for i := range points {
		points[i].True *= int64(max(each, 1))
	}
	return points
}

// countRises returns the length of the longest series of points whose excess starts at least so high and keeps rising.
func countRises(points []Point, least float64) int {
	longest := make([]int, len(points)+1)
	for i, p := range points {
		if p.excess() < least {
			continue
		}
		longest[i] = 1
		for j, earlier := range points[:i] {
			if p.excess()-earlier.excess() >= riseTokens {
				longest[i] = max(longest[i], longest[j]+1)
			}
		}
	}
	return slices.Max(longest)
}

// blockSize returns the largest number that divides every count.
func blockSize(base int64, all []run, points []Point) int64 {
	divide := func(n int64) {
		for n = max(n, -n); n != 0; {
			base, n = n, base%n
		}
	}
	for _, r := range all {
		divide(int64(r.billed))
	}
	for _, p := range points {
		divide(p.Billed)
	}
	return base
}
