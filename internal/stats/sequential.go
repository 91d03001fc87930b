// Package stats holds the one sequential test that every statistical probe uses.
//
// Each request is one bet on one [Score]. A [Null] bounds an honest lane's mean
// score, and [Null.E] turns the tally into an e-value, which an honest lane ever
// lifts to x with a chance of at most 1/x, however often it is read (Ville's
// inequality). So a run may stop whenever it likes, and a later run may carry
// on from the tally.
package stats

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A Null bounds the mean score of an honest lane.
type Null struct {
	// Calibration is how a trusted endpoint did on requests drawn in the same
	// way, and held out from whatever chose them. It may be empty.
	Calibration Tally `json:"calibration,omitzero"`
	// An honest lane's mean may exceed that endpoint's by the share Slack, and
	// then by Tolerance. With no calibration, Tolerance is the whole bound.
	Slack     float64 `json:"slack,omitempty"`
	Tolerance float64 `json:"tolerance"`
}

// Stakes are mixed, so that both a rare alarm and a constant one pay well.
var (
	stakes            = []float64{.05, .1, .2, .4, .7, .95}
	calibrationStakes = []float64{.25, .5, .75, .95}
)

// E returns the evidence that the lane scores higher than an honest one.
//
// Given several tallies, oldest first, it adds up the evidence since the start of
// each, so that a long honest past cannot hide a late change. An honest lane
// lifts a sum over at most N starts to x with a chance of at most N/x.
func (n Null) E(tallies ...Tally) float64 {
	logs := make([]float64, len(tallies))
	wealth := func(m float64) float64 {
		bets := newBets(stakes, func(f, x float64) float64 { return 1 - f + f*x/min(1, m*(1+n.Slack)+n.Tolerance) })
		var since Tally
		for i, t := range slices.Backward(tallies) {
			since = since.Plus(t)
			logs[i] = bets.logWealth(since)
		}
		return floats.LogSumExp(logs)
	}
	if n.Calibration.N() == 0 {
		return math.Exp(min(wealth(0), maxLog))
	}
	against := func(m float64) float64 { return math.Log(0.5 + 0.5*math.Exp(min(logBelow(n.Calibration, m), maxLog))) }
	return math.Exp(min(leastSum(against, wealth), maxLog))
}

// maxLog keeps an e-value finite.
const maxLog = 300.0

// leastSum returns a lower bound on rising(m) + falling(m) over m in [0, 1].
//
// The trusted endpoint's true mean m is unknown. At its true value, the lane's
// wealth times the calibration's evidence against so high a mean has an
// expectation of at most 1, and so has the least over all m. Each cell takes
// the lower end of both functions, and the lowest cell is split again and again.
func leastSum(rising, falling func(float64) float64) float64 {
	type cell struct{ from, to, rise, fall float64 }
	byBound := func(a, b cell) int { return cmp.Compare(a.rise+a.fall, b.rise+b.fall) }
	cells := append(make([]cell, 0, 64), cell{0, 1, rising(0), falling(1)})
	for range 48 {
		c := slices.MinFunc(cells, byBound)
		middle := math.Sqrt(max(c.from, c.to/16) * c.to)
		cells[slices.Index(cells, c)] = cell{c.from, middle, c.rise, falling(middle)}
		cells = append(cells, cell{middle, c.to, rising(middle), c.fall})
	}
	c := slices.MinFunc(cells, byBound)
	return c.rise + c.fall
}

// logBelow is the log of what a bettor against alarms has made, if the mean is at least m.
func logBelow(t Tally, m float64) float64 {
	m = min(m, 1-1e-9)
	bets := newBets(calibrationStakes, func(g, x float64) float64 { return 1 + g*(m-x)/(1-m) })
	return bets.logWealth(t)
}

// bets holds the log of what each stake pays on each score.
type bets struct {
	stakes int
	logPay [8][Alarm + 1]float64
}

func newBets(stakes []float64, pays func(stake, worth float64) float64) (b bets) {
	b.stakes = len(stakes)
	for i, stake := range stakes {
		for s, x := range worth {
			b.logPay[i][s] = math.Log(pays(stake, x))
		}
	}
	return b
}

func (b *bets) logWealth(t Tally) float64 {
	var logs [8]float64
	for i := range b.stakes {
		for s, count := range t {
			logs[i] += float64(count) * b.logPay[i][s]
		}
	}
	return floats.LogSumExp(logs[:b.stakes]) - math.Log(float64(b.stakes))
}

// Upper returns a bound on the mean that is wrong with a chance of at most
// beta, however often it is read.
func (t Tally) Upper(beta float64) float64 {
	low, high := 0.0, 1.0
	for range 16 {
		if m := (low + high) / 2; logBelow(t, m) >= -math.Log(beta) {
			high = m
		} else {
			low = m
		}
	}
	return high
}
