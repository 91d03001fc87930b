package stats

import (
	"math"
	"math/rand/v2"
	"testing"
)

// draw returns a score whose worth has the given mean, as bits or on the lower rungs too.
func draw(r *rand.Rand, mean float64, graded bool) Score {
	s := Alarm
	if graded && r.IntN(2) == 0 {
		s = Marked
	}
	if r.Float64() < mean/worth[s] {
		return s
	}
	return Quiet
}

// An honest lane at the very edge of its null, looked at after every request,
// is accused no more often than alpha.
func TestFalseAlarmsAtTheEdgeOfTheNull(t *testing.T) {
	const runs, alpha = 600, 0.05
	for name, tc := range map[string]struct {
		null        Null
		trusted     float64
		calibration int
		graded      bool
	}{
		"tolerance alone":   {null: Null{Tolerance: 0.01}},
		"a floor":           {null: Null{Tolerance: 0.3}},
		"graded scores":     {null: Null{Tolerance: 0.05}, graded: true},
		"small calibration": {null: Null{Tolerance: 0.01}, trusted: 0.1, calibration: 30},
		"slack":             {null: Null{Slack: 0.25, Tolerance: 0.01}, trusted: 0.1, calibration: 200, graded: true},
	} {
		t.Run(name, func(t *testing.T) {
			r, accused := rand.New(rand.NewPCG(1, 2)), 0
			for range runs {
				null := tc.null
				for range tc.calibration {
					null.Calibration.Add(draw(r, tc.trusted, tc.graded))
				}
				var lane Tally
				for range 100 {
					s := draw(r, tc.trusted*(1+null.Slack)+null.Tolerance, tc.graded)
					if lane.Add(s); s != Quiet && null.E(lane) >= 1/alpha {
						accused++
						break
					}
				}
			}
			t.Logf("%d of %d accused", accused, runs)
			if float64(accused) > alpha*runs {
				t.Errorf("%d of %d honest runs were accused at alpha %g", accused, runs, alpha)
			}
		})
	}
}

func TestAnHonestPastDoesNotHideAChange(t *testing.T) {
	null, past, recent := Null{Tolerance: 0.01}, Bits(2000, 0), Bits(10, 8)
	if e := null.E(past.Plus(recent)); e > 1 {
		t.Fatalf("pooled evidence is %g; the past should have drowned it", e)
	}
	if e, alone := null.E(past, recent), null.E(recent); e < alone || e < 1e6 {
		t.Errorf("evidence with the past is %g, and without it %g", e, alone)
	}
}

func TestLeastSumIsALowerBoundAndTight(t *testing.T) {
	rising, falling := func(m float64) float64 { return 40 * m }, func(m float64) float64 { return -8 * math.Log(m+0.01) }
	want := rising(0.19) + falling(0.19)
	if got := leastSum(rising, falling); got > want || got < want-0.3 {
		t.Errorf("got %g, want just under %g", got, want)
	}
}

func TestUpperCoversTheMean(t *testing.T) {
	r, missed := rand.New(rand.NewPCG(3, 4)), 0
	for range 400 {
		var lane Tally
		for range 60 {
			if lane.Add(draw(r, 0.2, false)); lane.Upper(0.05) < 0.2 {
				missed++
				break
			}
		}
	}
	if missed > 20 {
		t.Errorf("the bound fell below the mean in %d of 400 runs", missed)
	}
	if u := Bits(40, 0).Upper(0.05); u > 0.12 {
		t.Errorf("40 quiet requests bound the mean only by %g", u)
	}
}

func TestInterval(t *testing.T) {
	// The figures are those of R's binom.test(3, 10).
	if low, high := Bits(10, 3).Interval(); math.Abs(low-0.0667) > 1e-4 || math.Abs(high-0.6525) > 1e-4 {
		t.Errorf("got %g to %g", low, high)
	}
}

func BenchmarkE(b *testing.B) {
	null := Null{Calibration: Bits(200, 12), Tolerance: 0.01}
	for b.Loop() {
		null.E(Bits(40, 11))
	}
}
