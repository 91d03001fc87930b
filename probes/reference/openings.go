package reference

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/internal/stats"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// Openings is a bank of openings, the most telling first.
type Openings struct {
	Items []Opening `json:"items"`
	// Noise is the distance within which the trusted endpoint repeated itself nine times in ten.
	Noise float64 `json:"noise"`
	// Text and Logprobs are the scores of further repeats. They are left out
	// when the endpoint is steady: its own log probabilities then say that no
	// repeat can score.
	Text     stats.Tally `json:"text,omitzero"`
	Logprobs stats.Tally `json:"logprobs,omitzero"`
}

const (
	// steadyNoise is a tenth of the least distance that scores. 16-bit weights on
	// another engine lie within it.
	steadyNoise = 0.013
	// usualNoise is the noise that the ladders allow for. More stretches them.
	usualNoise = 0.05
	// textTolerance and logprobTolerance bound an honest host's mean scores. An
	// 8-bit copy reached a twentieth of either.
	textTolerance, logprobTolerance = 0.01, 0.02
	// openingGap is the mean score that a substitute is taken to have, when a
	// run says what it ruled out. A 4-bit copy and a smaller model both had more.
	openingGap = 0.5
)

func (b *Openings) valid() bool {
	return b == nil || (len(b.Items) > 0 && b.Noise >= 0 && validTally(b.Text) && validTally(b.Logprobs) &&
		!slices.ContainsFunc(b.Items, func(o Opening) bool {
			return len(o.Path) == 0 || slices.ContainsFunc(o.Path, func(f Fork) bool { return len(f.Choices) == 0 })
		}))
}

func validTally(t stats.Tally) bool { return slices.Min(t[:]) >= 0 }

func (b *Openings) steady() bool { return b.Noise <= steadyNoise }

// scale is how far the trusted endpoint's noise stretches the ladders.
func (b *Openings) scale() float64 { return max(1, b.Noise/usualNoise) }

// gap is the mean score that a substitute is taken to have. Stretched ladders
// lower it as they lower the bank's power, down to nothing.
func (b *Openings) gap() float64 {
	if b.scale() == 1 {
		return openingGap
	}
	var stretched, usual float64
	for i := range b.Items {
		stretched, usual = stretched+b.Items[i].power(b.scale()), usual+b.Items[i].power(1)
	}
	return round(openingGap * stretched / max(usual, 1e-300))
}

// A likeness is how a reply compares with an opening.
type likeness struct {
	answered, measured bool
	text, logprobs     stats.Score
	distance           float64
}

// moved reports whether a repeat is further from the first reply than a steady endpoint's.
func (l likeness) moved() bool { return l.text != stats.Quiet || l.distance > steadyNoise }

func (b *Openings) compare(o *Opening, x *probes.Exchange) (l likeness) {
	reply, ok := x.Text()
	if !ok || generator.Refuses(reply) || !o.comparable(x) {
		return l
	}
	scale := b.scale()
	l.answered, l.text = true, rung(o.regret(reply)/scale, regrets)
	l.distance, l.measured = distance(o.Path, path(x))
	l.logprobs = rung(l.distance/scale, distances)
	return l
}

func (b *Openings) calibrate(l likeness) {
	if l.answered {
		b.Text.Add(l.text)
	}
	if l.measured {
		b.Logprobs.Add(l.logprobs)
	}
}

// askOpenings records the plan's openings from..to-1, and returns those that can be used.
func (e *enrolment) askOpenings(from, to int) (usable []Opening) {
	drawn := make([]Opening, to-from)
	steps := ask.Steps(from, to, func(n int) probes.Step {
		drawn[n-from] = newOpening(e.Plan, n)
		return drawn[n-from].step(ask.ID("enrol/opening", n), true)
	})
	// Two that are drawn alike would count a host's quirk twice.
	seen := map[string]bool{}
	for i, x := range e.ask(e.Trusted, steps...) {
		if key := drawn[i].System + drawn[i].Prompt; !seen[key] && drawn[i].record(x) {
			seen[key] = true
			usable = append(usable, drawn[i])
		}
	}
	return usable
}

// again puts openings to a target once more.
func (e *enrolment) again(to probes.Target, series string, items []Opening) []*probes.Exchange {
	return e.ask(to, ask.Steps(0, len(items), func(n int) probes.Step { return items[n].step(ask.ID(series, n), true) })...)
}

// measureNoise repeats some openings.
func (e *enrolment) measureNoise(items []Opening) float64 {
	var all []float64
	for i, x := range e.again(e.Trusted, "enrol/repeat", items) {
		if d, ok := distance(items[i].Path, path(x)); ok {
			all = append(all, d)
		}
	}
	if len(all) == 0 {
		return usualNoise
	}
	slices.Sort(all)
	return stat.Quantile(0.9, stat.Empirical, all, nil)
}

// enrolOpenings screens candidates, and keeps the better part of each shape.
func (e *enrolment) enrolOpenings(budget int) *Openings {
	// Other hosts are asked the better half, so each costs half a request a candidate.
	repeats := max(min(fewestRepeats, budget/3), budget/8, 2)
	candidates := e.askOpenings(0, (budget-repeats)*2/(2+e.otherHosts()))
	if len(candidates) < fewestOpenings {
		return nil
	}
	b := &Openings{Items: best(candidates, len(candidates)/2, func(o *Opening) float64 { return o.power(1) })}
	repeats = min(repeats, len(b.Items))
	b.Noise = e.measureNoise(b.Items[:(repeats+2)/3])
	held := b.Items[(repeats+2)/3 : repeats]
	steady := b.steady()
	for i, x := range e.again(e.Trusted, "enrol/calibrate", held) {
		l := b.compare(&held[i], x)
		b.calibrate(l)
		steady = steady && !l.moved()
	}
	if steady {
		b.Text, b.Logprobs = stats.Tally{}, stats.Tally{}
	}
	if e.Second != "" {
		b.keep(e.again(e.Second, "enrol/second", b.Items), func(l likeness) bool { return l.text == stats.Quiet })
	}
	if e.Substitute != "" {
		b.keep(e.again(e.Substitute, "enrol/substitute", b.Items), func(l likeness) bool { return l.text >= stats.Marked })
	}
	return b
}

// fewestOpenings is the smallest bank worth keeping. An endpoint with several
// backends can pass for steady on fewer than fewestRepeats.
const fewestOpenings, fewestRepeats = 8, 8

// keep drops the items whose replies are not as wanted, unless too few would be left.
func (b *Openings) keep(replies []*probes.Exchange, wanted func(likeness) bool) {
	var kept []Opening
	for i, x := range replies {
		if l := b.compare(&b.Items[i], x); !l.answered || wanted(l) {
			kept = append(kept, b.Items[i])
		}
	}
	if len(kept) >= fewestOpenings {
		b.Items = kept
	}
}

// best returns the n items of highest value, keeping the mix of shapes.
func best(items []Opening, n int, value func(*Opening) float64) []Opening {
	type ranked struct {
		Opening
		value, place float64
	}
	all, total, seen := make([]ranked, len(items)), map[Shape]float64{}, map[Shape]float64{}
	for i := range items {
		all[i] = ranked{Opening: items[i], value: value(&items[i])}
		total[items[i].Shape]++
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Compare(b.value, a.value) })
	for i := range all {
		all[i].place = seen[all[i].Shape] / total[all[i].Shape]
		seen[all[i].Shape]++
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Compare(a.place, b.place) })
	kept := make([]Opening, n)
	for i := range kept {
		kept[i] = all[i].Opening
	}
	return kept
}
