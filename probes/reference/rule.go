package reference

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/llmverify/llm-verify/internal/stats"
)

// A table counts answers: for each slot, and over all slots.
type table struct {
	bySlot map[int]*counts
	pooled counts
}

type counts struct {
	of       map[string]float64
	n, loose float64 // loose counts the answers seen once
	flat     float64 // see flatTotal
}

func (c *counts) add(word string) {
	if c.of == nil {
		c.of = map[string]float64{}
	}
	c.n++
	switch c.of[word]++; c.of[word] {
	case 1:
		c.loose++
	case 2:
		c.loose--
	}
}

func newTable(samples []Sample) *table {
	t := &table{bySlot: map[int]*counts{}}
	for _, s := range samples {
		for i, word := range s.Words {
			if t.bySlot[s.slot(i)] == nil {
				t.bySlot[s.slot(i)] = &counts{}
			}
			if word != "" {
				t.bySlot[s.slot(i)].add(word)
				t.pooled.add(word)
			}
		}
	}
	return t
}

func (t *table) slot(slot int) *counts { return cmp.Or(t.bySlot[slot], &counts{}) }

// agreement is the chance that two answers to a slot are the same.
func (t *table) agreement(slot int) (chance float64) {
	c := t.slot(slot)
	for _, k := range c.of {
		chance += k * (k - 1)
	}
	return chance / max(1, c.n*(c.n-1))
}

// otherWords is how many answers are taken to share the chance of one that was never seen.
const otherWords = 60

// chance estimates how often the table's model gives an answer, leaving out
// own copies of it. Answers that came once stand for those that never came
// (Good and Turing), and a word that opens other items' answers is likelier here too.
func (t *table) chance(slot int, word string, own float64) float64 {
	unseen := func(c *counts) float64 { return c.loose + 0.5 }
	base, c := 1.0/otherWords, t.slot(slot)
	if others := t.pooled.n - c.n; others > 0 {
		base = (t.pooled.of[word] - c.of[word] + unseen(&t.pooled)*base) / (others + unseen(&t.pooled))
	}
	base /= 1 + float64(len(c.of))/otherWords
	return (c.of[word] - own + unseen(c)*base) / (c.n - own + unseen(c))
}

// A rule scores a sample by how much likelier a substitute is to give it than
// the reference. It is only a ranking: the calibration says what it is worth.
type rule struct {
	reference, substitute *table
	// top is the log of the ratio that scores an Alarm.
	top float64
}

// These were chosen on two splits of recorded answers, and the published figures use five others.
const (
	// flattening is the power to which an unknown substitute raises the reference's chances.
	flattening = 0.2
	// priorAnswers is how many answers that guess counts for, beside the substitute's own.
	priorAnswers = 1
	// mostRatio clips the log ratio of one answer, and honestMean is the score that the reference itself is given.
	mostRatio  = 3
	honestMean = 0.12
	// sharpening spreads the log ratios, which the smoothing draws together.
	sharpening = 1.5
)

// newRule bets on what the substitute's samples show or, with none, on answers that the reference rarely gives.
func newRule(tuning, substitute []Sample) *rule {
	r := &rule{reference: newTable(tuning), substitute: newTable(substitute)}
	ratios := make([]float64, len(tuning))
	for i := range tuning {
		ratios[i] = r.logRatio(&tuning[i], 1)
	}
	// The top is set where the reference scores honestMean, but within what a substitute can reach.
	reach := mostRatio * math.Sqrt(float64(len(tuning[0].Words)))
	if len(substitute) > 0 {
		theirs := make([]float64, len(substitute))
		for i := range substitute {
			theirs[i] = r.logRatio(&substitute[i], 0)
		}
		slices.Sort(theirs)
		reach = min(reach, stat.Quantile(0.9, stat.Empirical, theirs, nil))
	} else {
		reach = min(reach, max(slices.Max(ratios), r.logRatio(&Sample{Items: tuning[0].Items, Words: slices.Repeat([]string{"\x00"}, len(tuning[0].Words))}, 0)))
	}
	for r.top = slices.Min(ratios); r.top < reach; r.top += 0.1 {
		var own stats.Tally
		for _, ratio := range ratios {
			own.Add(stats.Nearest(ratio - r.top))
		}
		if own.Mean() <= honestMean && r.top >= slices.Min(ratios)+mostRatio {
			break
		}
	}
	return r
}

// logRatio leaves out own copies of the sample from the reference.
func (r *rule) logRatio(s *Sample, own float64) (sum float64) {
	for i, word := range s.Words {
		if word == "" {
			continue
		}
		slot := s.slot(i)
		p := r.reference.chance(slot, word, own)
		c, pooled := r.substitute.slot(slot), &r.substitute.pooled
		guess := math.Pow(p, flattening) / r.reference.flatTotal(slot)
		if others := pooled.n - c.n; others > 0 {
			weight := priorAnswers + pooled.loose + others/2
			guess = (pooled.of[word] - c.of[word] + weight*guess) / (others + weight)
		}
		q := (c.of[word] + (priorAnswers+c.loose)*guess) / (c.n + priorAnswers + c.loose)
		sum += min(max(math.Log(q/p), -mostRatio), mostRatio)
	}
	return sharpening * sum
}

// flatTotal is the sum of a slot's flattened chances.
func (t *table) flatTotal(slot int) float64 {
	c := t.slot(slot)
	if c.flat == 0 {
		c.flat = otherWords * math.Pow(t.chance(slot, "\x00", 0), flattening)
		for _, word := range slices.Sorted(maps.Keys(c.of)) {
			c.flat += math.Pow(t.chance(slot, word, 0), flattening)
		}
	}
	return c.flat
}

func (r *rule) score(s *Sample) stats.Score { return stats.Nearest(r.logRatio(s, 0) - r.top) }

func (r *rule) tally(samples []Sample) (t stats.Tally) {
	for i := range samples {
		t.Add(r.score(&samples[i]))
	}
	return t
}
