package stats

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// A Score says how alarming one reply was. Each step up is worth four times the one below.
type Score uint8

// The scores, worth 0, 1/64, 1/16, 1/4 and 1.
const (
	Quiet Score = iota
	Trace
	Faint
	Marked
	Alarm
)

var worth = [Alarm + 1]float64{0, 1. / 64, 1. / 16, 1. / 4, 1}

// Nearest returns the score whose worth is nearest to exp(logWorth), by ratio.
func Nearest(logWorth float64) Score {
	return Score(min(max(float64(Alarm)+math.Round(logWorth/math.Log(4)), 0), float64(Alarm)))
}

// Bit returns Alarm or Quiet.
func Bit(alarm bool) Score {
	if alarm {
		return Alarm
	}
	return Quiet
}

// A Tally counts requests by their score.
type Tally [Alarm + 1]int

// Bits returns the tally of n requests, of which some alarmed and the rest were quiet.
func Bits(n, alarms int) Tally { return Tally{Quiet: n - alarms, Alarm: alarms} }

// Add counts one request.
func (t *Tally) Add(s Score) { t[min(s, Alarm)]++ }

// Plus returns the sum of two tallies.
func (t Tally) Plus(o Tally) Tally {
	for s := range t {
		t[s] += o[s]
	}
	return t
}

// N returns the number of requests.
func (t Tally) N() (n int) {
	for _, count := range t {
		n += count
	}
	return n
}

// Mean returns the mean worth, or 0 for no requests.
func (t Tally) Mean() (mean float64) {
	for s, count := range t {
		mean += worth[s] * float64(count)
	}
	return mean / float64(max(t.N(), 1))
}

// Interval returns the Clopper-Pearson 95% interval for the mean. It is for
// showing, not for deciding: it assumes that the tally is read once.
func (t Tally) Interval() (low, high float64) {
	n := float64(t.N())
	k := t.Mean() * n
	low, high = 0, 1
	if k > 1e-9 {
		low = distuv.Beta{Alpha: k, Beta: n - k + 1}.Quantile(0.025)
	}
	if k < n-1e-9 {
		high = distuv.Beta{Alpha: k + 1, Beta: n - k}.Quantile(0.975)
	}
	return low, high
}
