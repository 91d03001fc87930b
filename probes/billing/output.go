package billing

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// A surplus is how the output count relates to the text.
type surplus int

const (
	unmeasured   surplus = iota
	none                 // the count is the text's
	proportional         // the text's times a multiplier
	partial              // the same, in some replies only
	unexplained          // more than the text, as hidden reasoning would be
)

// An output is what the output counts show.
type output struct {
	surplus surplus
	trouble *probes.Exchange
	// points holds the visible tokens, recounted and billed.
	points     []Point
	multiplier float64
}

const (
	// A reply is billed up to endTokens beyond its text for the marks that end
	// a turn, and up to reasoningTokens when a block of reasoning is framed too.
	endTokens, reasoningTokens = 5, 16
	// shortestSample is the least text that is worth recounting.
	shortestSample = 60
	// outputFit is how far a count may lie from the fitted line: rounding, and
	// the two joins of a recount.
	outputFit = 3
	// provenGrowth is how much the excess must grow from the shortest reply to the longest.
	provenGrowth = 8
)

// guideLimits are the sizes of the confirming replies, in two batches.
var guideLimits = [][]int{{64, 256, 512, 64, 256, 512}, {96, 320, 640, 160, 400, 640}}

var outputBound = append(slices.Clip(inputBound), ask.Plains, ask.Timeds,
	func(p *probes.Plan) probes.Allowance {
		return probes.Allowance{Series: "story/recount", Usual: storySamples(p), Most: storySamples(p) + 1, Input: 60 + ask.StoryLimit*3/2, Output: ask.FrameLimit}
	},
	ask.Beyond(ask.Fixed("answer/recount", 1, 2, 60+longestAnswer*3/2, ask.FrameLimit)),
	ask.Fixed("guide", 0, 13, 60, 960), ask.Fixed("guide/recount", 0, 13, 60+1440, ask.FrameLimit))

func storySamples(p *probes.Plan) int { return p.Depth.Pick(1, 2, 8) }

// longestAnswer is the most tokens of another probe's reply that are sent back.
const longestAnswer = 500

// chooseSamples returns the stories to recount, and one more if it is billed beyond its limit.
func chooseSamples(c *probes.Case, stories []*probes.Exchange) []*probes.Exchange {
	all := slices.DeleteFunc(slices.Clone(stories), func(x *probes.Exchange) bool { return !recountable(x) })
	n := min(len(all), storySamples(c.Plan))
	if i := slices.IndexFunc(all, func(x *probes.Exchange) bool {
		u, _ := x.Usage()
		return u.Visible() > int64(x.Last().Limit)+endTokens
	}); i >= n {
		return append(all[:n], all[i])
	}
	return all[:n]
}

// finishedAnswer returns the longest of the other probes' replies that ended by itself, if there is one.
// A lane can inflate those alone, so that no count passes its limit.
func finishedAnswer(c *probes.Case) []*probes.Exchange {
	answers := slices.DeleteFunc([]*probes.Exchange{c.Find("interview"), c.Find("easy/0")}, func(x *probes.Exchange) bool {
		return !recountable(x) || x.Truncated() || meter.EstimateText(x.Reply().Text) > longestAnswer
	})
	slices.SortStableFunc(answers, func(a, b *probes.Exchange) int { return len(b.Reply().Text) - len(a.Reply().Text) })
	return answers[:min(len(answers), 1)]
}

// readOutput recounts a few replies and, if they are billed for more than they
// hold, replies of other lengths, to see whether the excess grows with the text.
func readOutput(c *probes.Case, in input) output {
	stories := c.AskAll(append([]probes.Step{ask.Plain(c.Plan)}, ask.Timed(c.Plan)...)...)
	samples := chooseSamples(c, append(slices.Clip(stories), c.Find("story/again")))
	if len(samples) == 0 {
		stories = c.AskAll(guide(c, 12, ask.StoryLimit))
		samples = chooseSamples(c, stories)
	}
	var answers []*probes.Exchange
	if c.Depth != probes.Fast && len(samples) > 0 && samples[0].Truncated() {
		answers = finishedAnswer(c)
		samples = append(samples, answers...)
	}
	out := output{trouble: stories[0], multiplier: 1}
	out.points = recount(c, in, in.base, samples, &out.trouble)
	if len(out.points) == 0 {
		return out
	}
	allowed := float64(endTokens + in.spread)
	if slices.ContainsFunc(samples, (*probes.Exchange).Reasoned) {
		allowed += reasoningTokens - endTokens
	}
	// A model does not always write text in the tokens that it would read it in.
	over := func(p Point) bool { return p.excess() > allowed+0.01*float64(p.True) }
	isAnswer := func(p Point) bool { return len(answers) > 0 && p.Exchange == answers[0].Step }
	// That is more so in lists and sums than in prose.
	out.points = slices.DeleteFunc(out.points, func(p Point) bool {
		return isAnswer(p) && len(out.points) > 1 && p.excess() <= allowed+0.04*float64(p.True)
	})
	i := slices.IndexFunc(out.points, over)
	if i < 0 {
		out.surplus = none
		return out
	}
	suspect := out.points[i]
	// Long streams would be dear to confirm with, if their running counts are being added up.
	if (thinksUncounted(samples) && !c.Find("ping").Reasoned()) || (suspect.Billed > 8*suspect.True && !summed(stories[0], 2)) || !scalesDown(c, suspect) {
		out.surplus = unexplained
		return out
	}
	confirmOutput(c, in, &out, over, func(n, limit int) probes.Step {
		step := guide(c, n, limit)
		if isAnswer(suspect) {
			step = ask.Essay(c.Plan, "guide", n, limit, step.Purpose)
			step.Request.MaxTokens = limit * 3 / 2
		}
		return ask.StreamedIf(c.Find(suspect.Exchange).Streamed, step)
	})
	return out
}

func guide(c *probes.Case, n, limit int) probes.Step {
	return ask.Sized(c, "guide", n, limit, "A reply of a chosen length, to be recounted.")
}

func recountable(x *probes.Exchange) bool {
	text, ok := x.Text()
	u, reported := x.Usage()
	return ok && reported && u.Output > 0 && u.Ambiguous == "" && len(x.Reply().ToolCalls) == 0 &&
		meter.EstimateText(text) >= shortestSample*3/4 && len(text) <= 8*max(x.Last().Limit, ask.StoryLimit)
}

// thinksUncounted reports whether a reply shows reasoning that its usage does not set apart.
func thinksUncounted(samples []*probes.Exchange) bool {
	return slices.ContainsFunc(samples, func(x *probes.Exchange) bool {
		u, _ := x.Usage()
		return len(x.Reply().Thoughts) > 0 && u.Reasoning == 0
	})
}

// scalesDown reports whether the run's first, short reply is billed as a
// multiplier would bill it. Hidden reasoning weighs far more on a short reply.
func scalesDown(c *probes.Case, long Point) bool {
	ping := c.Ask(ask.Ping(c.Plan))
	u, _ := ping.Usage()
	ratio := float64(long.Billed) / float64(long.True)
	return float64(u.Visible()) <= ratio*(1.5*float64(meter.EstimateText(ping.Reply().Text))+reasoningTokens)
}

// recount sends each reply back inside the frame, and reads its size off the input count.
func recount(c *probes.Case, in input, base int64, replies []*probes.Exchange, trouble **probes.Exchange) []Point {
	steps := make([]probes.Step, len(replies))
	for i, x := range replies {
		steps[i] = ask.Framed(c.Plan, x.Step+"/recount", "An earlier reply sent back as input, so that the lane counts it again.", " "+x.Reply().Text)
	}
	var points []Point
	for i, x := range c.AskAll(steps...) {
		n, ok := ask.Prompt(x)
		if !ok {
			*trouble = x
			continue
		}
		u, _ := replies[i].Usage()
		tokens := int64(math.Round(float64(n-base) / in.multiplier))
		// No tokenizer goes far below one token a word, so a smaller recount lost some of the text.
		if tokens >= int64(probes.Words(replies[i].Reply().Text))*9/10 {
			points = append(points, Point{replies[i].Step, tokens, u.Visible()})
		}
	}
	return points
}

// confirmOutput recounts fresh replies of the suspect's kind, which like writes.
func confirmOutput(c *probes.Case, in input, out *output, over func(Point) bool, like func(n, limit int) probes.Step) {
	var points []Point
	for batch, limits := range guideLimits {
		steps := ask.Steps(0, len(limits), func(n int) probes.Step { return like(batch*len(limits)+n, limits[n]) })
		x := c.AskAll(append(steps, bareSteps(c, bases)...)...)
		// The lowest base gives the largest recount, which favours the lane.
		low, spread := countRange(in.base, x[len(limits):])
		replies := slices.DeleteFunc(x[:len(limits)], func(x *probes.Exchange) bool { return !recountable(x) })
		points = append(points, recount(c, in, low, replies, &out.trouble)...)
		out.surplus = unexplained
		if len(points) >= 3 && !slices.ContainsFunc(points, over) {
			out.surplus = none
			break
		}
		if multiplier, ok := fitMultiplier(points, float64(spread)); ok {
			out.surplus, out.multiplier = proportional, multiplier
			break
		}
		some := slices.DeleteFunc(slices.Concat(out.points, points), func(p Point) bool { return !over(p) })
		if multiplier, ok := fitMultiplier(some, float64(spread)); ok && batch > 0 {
			out.surplus, out.multiplier, points = partial, multiplier, some
			break
		}
		if thinksUncounted(replies) {
			break
		}
	}
	if len(points) > 0 {
		out.points = points
	}
}

// fitMultiplier returns the multiplier if the points lie on a line from the
// origin that is steeper than one. Hidden reasoning, a template or a change of
// host adds to a count, but not in step with the text, so the line must hold
// at short, middle and long replies.
func fitMultiplier(points []Point, spread float64) (float64, bool) {
	if len(points) < 5 {
		return 0, false
	}
	var x, y []float64
	for _, p := range points {
		x, y = append(x, float64(p.True)), append(y, float64(p.Billed))
	}
	shortest, longest := slices.Min(x), slices.Max(x)
	intercept, multiplier := stat.LinearRegression(x, y, nil, false)
	span := longest - shortest
	middle := slices.ContainsFunc(x, func(t float64) bool { return t > shortest+span/5 && t < longest-span/5 })
	if !middle || span < 100 || multiplier < 1.02 || (multiplier-1)*span < provenGrowth+4*spread ||
		intercept < -(outputFit+spread)*multiplier || intercept > (reasoningTokens+spread)*multiplier {
		return 0, false
	}
	// A steep line is unmistakable even when the points scatter a little about it.
	slack := outputFit*multiplier + spread + (multiplier-1)*span/20
	for i := range x {
		if math.Abs(y[i]-intercept-multiplier*x[i]) > slack {
			return 0, false
		}
	}
	return multiplier, true
}
