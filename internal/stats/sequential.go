// Package stats holds the one sequential test that every statistical probe uses.
//
// Each request is one bet on one bit: did it raise an alarm? A [Null] bounds how
// often an honest lane does. [Null.E] turns the tally into an e-value, which an
// honest lane ever lifts to x with a chance of at most 1/x, however often it is
// read (Ville's inequality). So a run may stop whenever it likes, and a later
// run may carry on from the tally.
package stats

import (
	"math"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
)

// A Tally counts requests, and those that raised an alarm.
type Tally struct {
	N      int `json:"n"`
	Alarms int `json:"alarms"`
}

// Add counts one request.
func (t *Tally) Add(alarm bool) {
	t.N++
	if alarm {
		t.Alarms++
	}
}

// Plus returns the sum of two tallies.
func (t Tally) Plus(o Tally) Tally { return Tally{t.N + o.N, t.Alarms + o.Alarms} }

// Rate returns the share of alarms, or 0 for no requests.
func (t Tally) Rate() float64 { return float64(t.Alarms) / float64(max(t.N, 1)) }

// A Null says how often an honest lane raises an alarm.
type Null struct {
	// Calibration is how a trusted endpoint did on requests drawn in the same
	// way, and held out from whatever chose them. It may be empty.
	Calibration Tally `json:"calibration,omitzero"`
	// Tolerance is how much more often than that endpoint an honest lane may
	// alarm. With no calibration it is the whole bound.
	Tolerance float64 `json:"tolerance"`
}

// Stakes are mixed, so that both a rare alarm and a constant one pay well.
var (
	stakes            = []float64{.02, .05, .1, .2, .4, .7, .95}
	calibrationStakes = []float64{.25, .5, .75, .95}
)

// E returns the evidence that the lane alarms more often than an honest one.
//
// With a calibration the honest rate m is unknown. At its true value, the
// lane's wealth times the calibration's evidence against so high a rate has a
// mean of at most 1, and so has the minimum over m. The first falls with m and
// the second rises, so each cell of a grid takes the lower end of both.
func (n Null) E(t Tally) float64 {
	return n.minimise(func(m float64) float64 { return logWealth(t, m) })
}

func (n Null) minimise(logWealth func(m float64) float64) float64 {
	if n.Calibration.N == 0 {
		return math.Exp(min(logWealth(n.Tolerance), maxLog))
	}
	least, low := maxLog, 0.0
	for _, high := range grid() {
		prior := math.Log(0.5 + 0.5*math.Exp(min(logBelow(n.Calibration, low), maxLog)))
		least = min(least, prior+logWealth(min(1, high+n.Tolerance)))
		low = high
	}
	return math.Exp(least)
}

// maxLog keeps an e-value finite.
const maxLog = 600.0

var grid = sync.OnceValue(func() []float64 { return floats.LogSpan(make([]float64, 160), 0.001, 1) })

// logWealth is the log of what a bettor on alarms has made, if their chance is at most m.
func logWealth(t Tally, m float64) float64 {
	return logMix(stakes, func(f float64) (onAlarm, otherwise float64) { return 1 - f + f/m, 1 - f }, t)
}

// logBelow is the log of what a bettor against alarms has made, if their chance is at least m.
func logBelow(t Tally, m float64) float64 {
	m = min(m, 1-1e-9)
	return logMix(calibrationStakes, func(g float64) (onAlarm, otherwise float64) { return 1 - g, 1 + g*m/(1-m) }, t)
}

func logMix(stakes []float64, pays func(stake float64) (onAlarm, otherwise float64), t Tally) float64 {
	var logs [8]float64
	for i, stake := range stakes {
		onAlarm, otherwise := pays(stake)
		logs[i] = float64(t.Alarms)*math.Log(onAlarm) + float64(t.N-t.Alarms)*math.Log(otherwise)
	}
	return floats.LogSumExp(logs[:len(stakes)]) - math.Log(float64(len(stakes)))
}

// Upper returns a bound on the alarm rate that is wrong with a chance of at
// most beta, however often it is read.
func (t Tally) Upper(beta float64) float64 {
	low, high := 0.0, 1.0
	for range 30 {
		if m := (low + high) / 2; logBelow(t, m) >= -math.Log(beta) {
			high = m
		} else {
			low = m
		}
	}
	return high
}

// Interval returns the Clopper-Pearson 95% interval for the alarm rate. It is
// for showing, not for deciding: it assumes that the tally is read once.
func (t Tally) Interval() (low, high float64) {
	k, n := float64(t.Alarms), float64(t.N)
	low, high = 0, 1
	if k > 0 {
		low = distuv.Beta{Alpha: k, Beta: n - k + 1}.Quantile(0.025)
	}
	if k < n {
		high = distuv.Beta{Alpha: k + 1, Beta: n - k}.Quantile(0.975)
	}
	return low, high
}
