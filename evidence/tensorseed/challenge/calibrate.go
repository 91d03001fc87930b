package challenge

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"
)

// A Calibration is how far honest answers drifted, and the limits that follow.
type Calibration struct {
	Method        string    `json:"method"`
	Runs          int       `json:"runs"`
	Challenges    int       `json:"challenges"`
	EngineVersion string    `json:"engine_version"`
	NoPromptCache bool      `json:"no_prompt_cache"`
	Margin        Float     `json:"margin"`
	Observed      Observed  `json:"observed"`
	Tolerance     Tolerance `json:"tolerance"`
	CreatedAt     string    `json:"created_at"`
}

// Observed sums up the deviations of every challenge in every run.
type Observed struct {
	Scored          int   `json:"scored"`
	P50             Float `json:"mean_abs_p50"`
	P90             Float `json:"mean_abs_p90"`
	P99             Float `json:"mean_abs_p99"`
	MeanMax         Float `json:"mean_abs_max"`
	TokenMax        Float `json:"token_abs_max"`
	RunMedianMax    Float `json:"run_median_max"`
	FirstTokenMatch Float `json:"first_token_match_rate"`
}

// A Trial says how to calibrate. Tensorseed uses 10 runs and a margin of 1.5.
type Trial struct {
	Target
	Runs          int
	Margin        Float
	EngineVersion string
}

// Calibrate sends the whole set repeatedly to an honest server, and returns a
// calibrated copy, which has a new hash.
func (s *Set) Calibrate(send Send, t Trial, now time.Time) (*Set, error) {
	if t.Runs < 2 || t.Runs > 100 || t.Margin != min(max(t.Margin, 1), 10) {
		return nil, errors.New("a calibration has 2 to 100 runs, and a margin from 1 to 10")
	}
	passes, err := s.passes(send, t.Target, t.Runs)
	if err != nil {
		return nil, err
	}
	runs := make([][]Comparison, t.Runs)
	for run, pass := range passes {
		for i, steps := range pass {
			runs[run] = append(runs[run], Compare(s.Prompts[i].Expected, steps))
		}
	}
	observed, calibrated := observe(runs), *s
	calibrated.Calibration = &Calibration{
		Method: "ts.calibrate/1", Runs: t.Runs, Challenges: len(s.Prompts), EngineVersion: cmp.Or(t.EngineVersion, "unknown"),
		NoPromptCache: t.NoPromptCache, Margin: t.Margin, Observed: observed,
		Tolerance: observed.tolerance(t.Margin, s.Tolerance().FailFraction), CreatedAt: stamp(now),
	}
	return &calibrated, calibrated.seal()
}

func observe(runs [][]Comparison) Observed {
	var o Observed
	var means []Float
	for _, run := range runs {
		for _, c := range run {
			means, o.TokenMax = append(means, c.Mean), max(o.TokenMax, c.Max)
			if c.FirstTokenMatch {
				o.FirstTokenMatch++
			}
		}
		o.RunMedianMax = max(o.RunMedianMax, round6(median(means[len(means)-len(run):])))
	}
	slices.Sort(means)
	quantile := func(q float64) Float { return means[int(math.Round(float64(len(means)-1)*q))] }
	o.Scored, o.FirstTokenMatch = len(means), round6(o.FirstTokenMatch/Float(len(means)))
	o.P50, o.P90, o.P99, o.MeanMax = quantile(0.5), quantile(0.9), quantile(0.99), quantile(1)
	return o
}

// tolerance is ts.calibrate/1. Its float arithmetic is part of the format:
// 0.2 + 0.1 is a little over 0.3, and so rounds up to 0.35.
func (o Observed) tolerance(margin, failFraction Float) Tolerance {
	up := func(v Float) Float { return round6(Float(math.Ceil(float64(v)/0.05) * 0.05)) }
	return Tolerance{
		Mean:         up(max(o.P99+0.1, o.P90*margin)),
		Token:        up(max(o.TokenMax+0.25, 0.5)),
		FailFraction: failFraction,
		Median:       up(max(o.RunMedianMax*margin, o.RunMedianMax+0.15)),
	}
}
