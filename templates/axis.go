package templates

import (
	"math"
	"strconv"

	"github.com/llmverify/llm-verify/probes"
)

// An Axis is a chart's scale. It always covers Min and Max, so a linear one
// starts at zero unless they say otherwise, and it widens to hold the data.
type Axis struct {
	Title    string
	Min, Max float64
	// Log makes the scale logarithmic, and Whole keeps its ticks on whole numbers.
	Log, Whole bool
	// Unit follows each tick's number, as in "%".
	Unit string
}

// A scale is an axis fitted to its data. A logarithmic one counts in powers of ten.
type scale struct {
	Axis
	low, high, step float64
}

// mostTicks keeps the labels apart on a phone.
const mostTicks = 5

func (a Axis) fit(values []float64) scale {
	s := scale{Axis: a, low: math.Inf(1), high: math.Inf(-1)}
	for _, v := range append(values, a.Min, a.Max) {
		if v = s.transform(v); math.Abs(v) < 1e18 {
			s.low, s.high = min(s.low, v), max(s.high, v)
		}
	}
	if s.low > s.high {
		s.low, s.high = 0, 0
	}
	span := s.high - s.low
	if span < 1e-12*max(1, math.Abs(s.high)) {
		span = max(1, math.Abs(s.high))
		s.high += span
	}
	power := math.Pow10(int(math.Floor(math.Log10(span / mostTicks))))
	for _, m := range []float64{1, 2, 5, 10} {
		if s.step = m * power; span/s.step <= mostTicks {
			break
		}
	}
	if a.Log || a.Whole {
		s.step = max(s.step, 1)
	}
	s.low, s.high = math.Floor(s.low/s.step)*s.step, math.Ceil(s.high/s.step)*s.step
	return s
}

func (s *scale) transform(v float64) float64 {
	if s.Log {
		return math.Log10(v)
	}
	return v
}

// at returns a value's place along the axis, from 0 to 100.
func (s *scale) at(v float64) float64 {
	place := 100 * (s.transform(v) - s.low) / (s.high - s.low)
	if math.IsNaN(place) {
		return 0
	}
	return min(max(place, 0), 100)
}

// ticks yields the place and label of each tick.
func (s *scale) ticks(yield func(float64, string) bool) {
	n := int(math.Round((s.high - s.low) / s.step))
	for i := range n + 1 {
		v := s.low + float64(i)*s.step
		if s.Log {
			v = math.Pow(10, v)
		}
		if !yield(100*float64(i)/float64(n), tickLabel(v)+s.Unit) {
			return
		}
	}
}

func tickLabel(v float64) string {
	switch size := math.Abs(v); {
	case size < 1e-12:
		return "0"
	case size >= 1e6:
		return strconv.FormatFloat(v, 'g', 3, 64)
	case size >= 1000:
		return probes.Phrases(nil).Say("%.0f", v)
	}
	return strconv.FormatFloat(v, 'g', 4, 64)
}
