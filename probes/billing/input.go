// Package billing checks the tokens that a lane reports against tokens that it
// cannot dispute.
//
// It needs no vendor tokenizer and never uses the lane's counting route. Adding
// k common words to a prompt adds a whole multiple of k tokens under any real
// tokenizer, whatever template or hidden prompt surrounds it, and a multiplier
// breaks that. Once the input count is known to be true, it can measure the
// output too: a reply is sent back as input.
package billing

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// A Point is one count that the lane reported, beside the true one.
type Point struct {
	Exchange string `json:"exchange"`
	True     int64  `json:"true"`
	Billed   int64  `json:"billed"`
}

func (p Point) excess() float64 { return float64(p.Billed - p.True) }

// A slope is how the input count follows the prompt.
type slope int

const (
	unread   slope = iota // no usable counts
	whole                 // as a real tokenizer's does
	inflated              // as a real tokenizer's does, times a multiplier
	uneven                // as a real tokenizer's does, times a multiplier that varies
	rounded               // in whole blocks
	byLength              // as the length in characters does
	deflated              // below any tokenizer's
	erratic               // none of these
)

// An input is what the input counts show.
type input struct {
	slope slope
	// trouble is the exchange to blame for an unread slope.
	trouble *probes.Exchange
	// base is the count for the bare frame, low the lowest for any repeat of it, and spread how far they differed.
	base, low, spread int64
	// block is what a rounded count is a multiple of.
	block int64
	// points holds the added tokens, true and billed.
	points []Point
	// multiplier is billed tokens for each true one; perChar, for each character.
	multiplier, perChar float64
}

const (
	// edgeTokens allows for the join between the frame and what is added to it.
	edgeTokens = 2
	// fitTokens is how far a count may lie from a fitted line: rounding moves
	// the count and the base by up to one token each.
	fitTokens = 1.6
	// provenExcess is the least excess on the longest run that is a proof. Two
	// hosts' templates can differ by some tokens, but not in step with the prompt.
	provenExcess = 12
	// erraticExcess is the same for an excess that keeps to no line.
	erraticExcess = 100
	// The confirming runs repeat their units about this many times.
	shortRun, middleRun, longRun, pairRun = 450, 900, 1800, 300
	bases                                 = 3
	// leastBlock divides six honest counts once in 15,000 runs.
	leastBlock = 5
)

var (
	runs       = ask.Fixed("run", 0, 4, longRun+160, ask.FrameLimit)
	bareFrames = ask.Fixed("base", 0, 3*bases, 60, ask.FrameLimit)
)

// inputBound is the allowance for readInput.
var inputBound = []func(*probes.Plan) probes.Allowance{ask.Pings, ask.Paddeds, runs, bareFrames, ladders}

// readInput measures the slope with mixed common words and, unless that is
// exactly one token a word, again with repeated units.
func readInput(c *probes.Case) input {
	ping := c.Ask(ask.Ping(c.Plan))
	base, ok := ask.Prompt(ping)
	if !ok {
		return input{trouble: ping}
	}
	in := input{slope: whole, base: base, low: base, multiplier: 1}
	count := ask.PaddedCount(c.Plan)
	for _, batch := range [][2]int{{0, count}, {count, count + 1}} {
		var sizes []int
		steps := ask.Steps(batch[0], batch[1], func(n int) probes.Step {
			step, words := ask.Padded(c.Plan, n)
			sizes = append(sizes, words)
			return step
		})
		for i, x := range c.AskAll(steps...) {
			if grew, ok := ask.Growth(ping, x); ok {
				in.points = append(in.points, Point{x.Step, int64(sizes[i]), grew})
			} else {
				in.trouble = x
			}
		}
		if len(in.points) > 0 {
			break
		}
	}
	if len(in.points) == 0 {
		return input{trouble: in.trouble}
	}
	off := func(p Point) bool { return math.Abs(p.excess()) > edgeTokens }
	someOff, someOn := slices.ContainsFunc(in.points, off), slices.ContainsFunc(in.points, func(p Point) bool { return !off(p) })
	if someOff {
		in = confirmInput(c, in)
	}
	unsteady := in.spread > edgeTokens || (someOff && someOn) || repeatsDiffer(c)
	if in.slope == erratic || (in.slope == whole && unsteady && !rotatesHosts(c, ping)) {
		in.climb(c)
	}
	return in
}

// rotatesHosts reports whether the lane declared another host for a repeat of the bare frame.
func rotatesHosts(c *probes.Case, ping *probes.Exchange) bool {
	return slices.ContainsFunc(bareSteps(c, bases), func(step probes.Step) bool {
		x := c.Find(step.ID)
		return x.Completed() && x.Reply().Provider != ping.Reply().Provider
	})
}

// measures reports whether the input count can tell the size of a text.
func (in *input) measures() bool {
	return in.slope == whole || in.slope == inflated || in.slope == erratic
}

// A run is a unit repeated so many times, and what that added to the count.
type run struct {
	exchange string
	unit     string
	repeats  float64
	billed   float64
}

func (r run) rate() float64 { return r.billed / r.repeats }

// bareSteps returns fresh copies of the bare frame.
func bareSteps(c *probes.Case, n int) []probes.Step {
	return ask.Steps(0, n, func(n int) probes.Step {
		return ask.Framed(c.Plan, ask.ID("base", n), "The short question again: is its count steady?", "")
	})
}

// countRange returns the lowest of base and the bare frames' counts, and how far the highest is above it.
func countRange(base int64, bare []*probes.Exchange) (low, spread int64) {
	low, high := base, base
	for _, x := range bare {
		if n, ok := ask.Prompt(x); ok {
			low, high = min(low, n), max(high, n)
		}
	}
	return low, high - low
}

func confirmInput(c *probes.Case, in input) input {
	r := c.Rand("run")
	// Units of unlike length tell a count from an estimate. The last is two
	// tokens: a tokenizer that keeps the space apart makes it three, not four.
	all := []run{
		{unit: ask.OneOf(r, " that", " with", " this", " from"), repeats: float64(shortRun + r.IntN(50))},
		{unit: ask.OneOf(r, " of", " to", " in", " is"), repeats: float64(middleRun + r.IntN(50))},
		{unit: ask.OneOf(r, " the", " and"), repeats: float64(longRun + r.IntN(50))},
		{unit: " and,", repeats: float64(pairRun + r.IntN(50))},
	}
	steps := ask.Steps(0, len(all), func(n int) probes.Step {
		return ask.Framed(c.Plan, ask.ID("run", n), "The short question with one unit repeated: any real tokenizer counts a whole number for each.",
			strings.Repeat(all[n].unit, int(all[n].repeats)))
	})
	x := c.AskAll(append(steps, bareSteps(c, bases)...)...)
	in.low, in.spread = countRange(in.base, x[len(all):])
	for i := range all {
		n, ok := ask.Prompt(x[i])
		if !ok {
			in.slope, in.trouble = unread, x[i]
			return in
		}
		all[i].exchange, all[i].billed = x[i].Step, float64(n-in.base)
	}
	in.classify(all, exactSizes(c, all))
	return in
}

// exactSizes returns each unit's tokens under the model's own tokenizer, if the user named it.
func exactSizes(c *probes.Case, all []run) []float64 {
	var sizes []float64
	for _, r := range all {
		n, ok := ask.Exact(c, r.exchange, strings.Repeat(r.unit, int(r.repeats)))
		if !ok {
			return nil
		}
		sizes = append(sizes, float64(n)/r.repeats)
	}
	return sizes
}

// classify finds the slope that explains the runs.
func (in *input) classify(all []run, exact []float64) {
	words, longest := all[:3], all[2]
	// fits reports whether every run bills scale for each of its unit's size.
	fits := func(runs []run, scale, slack float64, size func(run) float64) bool {
		return !slices.ContainsFunc(runs, func(r run) bool { return math.Abs(r.billed-scale*size(r)*r.repeats) > slack })
	}
	wholeAt := func(scale float64) func(run) float64 {
		return func(r run) float64 { return max(1, math.Round(r.rate()/scale)) }
	}
	length := func(r run) float64 { return float64(len(r.unit)) }
	record := func(s slope, multiplier float64, size func(run) float64) {
		in.slope, in.multiplier = s, multiplier
		if s == whole && in.spread == 0 {
			in.points = nil // this tokenizer cuts some of the mixed words, so their true count is unknown
		}
		for _, r := range all {
			in.points = append(in.points, Point{r.exchange, int64(size(r) * r.repeats), int64(r.billed)})
		}
	}

	// The smallest rate is the multiplier, if one common word in three is a single token.
	least := slices.MinFunc(words, func(a, b run) int { return cmp.Compare(a.rate(), b.rate()) }).rate()
	multiplier := longest.rate() / wholeAt(max(least, 0.5))(longest)
	if exact != nil {
		multiplier = longest.rate() / exact[2]
	}
	slack := fitTokens + float64(in.spread)
	in.perChar = longest.rate() / length(longest)
	in.block = blockSize(in.base, all, in.points)
	switch excess := (multiplier - 1) * longest.repeats; {
	case excess >= provenExcess+4*float64(in.spread) && fits(all, multiplier, slack, wholeAt(multiplier)):
		record(inflated, multiplier, wholeAt(multiplier))
	case least > 0.9 && fits(words, 1, edgeTokens+float64(in.spread), wholeAt(1)):
		record(whole, 1, wholeAt(1))
	case in.block >= leastBlock && math.Abs(longest.billed-longest.repeats) < float64(in.block):
		record(rounded, 1, wholeAt(1))
	case in.perChar > 0.05 && in.spread <= edgeTokens && fits(all, in.perChar, slack+0.01*longest.billed, length):
		record(byLength, float64(in.points[0].Billed)/float64(in.points[0].True), fewest)
	case !slices.ContainsFunc(words, func(r run) bool { return r.rate() > 0.99 }):
		record(deflated, max(0, longest.rate()), fewest)
	default:
		record(erratic, 1, wholeAt(1))
	}
}

// fewest is a unit's size under nearly every tokenizer: a token for the word, and one for a comma.
func fewest(r run) float64 { return 1 + float64(strings.Count(r.unit, ",")) }

// untested explains an unread slope. A lane that reports no usage at all has
// its own finding, and is not also an error here.
func (in *input) untested(c *probes.Case) probes.Finding {
	if _, reported := in.trouble.Usage(); in.trouble.Completed() && !reported {
		return c.Skip("The lane reports no usage to check.")
	}
	if in.trouble.Completed() {
		return c.Unclear("Could not test: the usage block has no input count, or can be read in two ways.")
	}
	return c.Untested(in.trouble)
}

func mostOver(points []Point) Point {
	return slices.MaxFunc(points, func(a, b Point) int { return cmp.Compare(a.excess(), b.excess()) })
}

func largest(points []Point) Point {
	return slices.MaxFunc(points, func(a, b Point) int { return cmp.Compare(a.True, b.True) })
}
