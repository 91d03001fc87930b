package challenge

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
)

// A Step is one position of an answer: the chosen token and its alternatives, likeliest first.
type Step struct {
	Token   string  `json:"token"`
	Logprob Float   `json:"logprob"`
	Top     []Token `json:"top_logprobs"`
}

// UnmarshalJSON allows unknown fields, and reads no alternatives as an empty list.
func (s *Step) UnmarshalJSON(data []byte) error {
	type plain Step
	s.Top = []Token{}
	return json.Unmarshal(data, (*plain)(s))
}

// A Token is one alternative.
type Token struct {
	Token   string `json:"token"`
	Logprob Float  `json:"logprob"`
}

// tokens lists the chosen token and then the alternatives, each text once.
func (s Step) tokens() (list []Token, logprobs map[string]Float) {
	logprobs = make(map[string]Float, len(s.Top))
	for _, t := range append([]Token{{s.Token, s.Logprob}}, s.Top...) {
		if _, seen := logprobs[t.Token]; !seen {
			list, logprobs[t.Token] = append(list, t), t.Logprob
		}
	}
	return list, logprobs
}

// A Comparison says how far an answer lies from the expected one, in nats.
type Comparison struct {
	Compared        int   `json:"compared"`
	Positions       int   `json:"positions"`
	Mean            Float `json:"mean_abs_dev"`
	Max             Float `json:"max_abs_dev"`
	Missing         int   `json:"missing"`
	FirstTokenMatch bool  `json:"first_token_match"`
	DivergedAt      *int  `json:"diverged_at,omitempty"`
}

// Compare looks each expected token up in the answer, up to and including the
// first position at which another token was chosen. A token that the answer
// does not list can be no likelier than the last one it does, and costs that much.
func Compare(expected, answer []Step) Comparison {
	var c Comparison
	var sum Float
	for i := range min(len(expected), len(answer)) {
		wanted, _ := expected[i].tokens()
		_, given := answer[i].tokens()
		floor := answer[i].Logprob
		for _, logprob := range given {
			floor = min(floor, logprob)
		}
		for _, t := range wanted {
			deviation := max(0, t.Logprob-floor)
			if logprob, ok := given[t.Token]; ok {
				deviation = max(t.Logprob-logprob, logprob-t.Logprob)
			} else {
				c.Missing++
			}
			deviation = min(deviation, largest)
			c.Compared, sum, c.Max = c.Compared+1, sum+deviation, max(c.Max, deviation)
		}
		c.Positions++
		if expected[i].Token != answer[i].Token {
			c.DivergedAt = &i
			break
		}
		c.FirstTokenMatch = true
	}
	c.Mean, c.Max = round6(sum/Float(max(1, c.Compared))), round6(c.Max)
	return c
}

// largest keeps sums finite, and so fit for JSON, whatever an endpoint sends.
const largest = 1e100

func round6(v Float) Float {
	if rounded := math.Round(float64(v)*1e6) / 1e6; rounded != 0 {
		return Float(rounded)
	}
	return 0 // never -0
}

// median returns the middle value, or the mean of the middle two.
func median(values []Float) Float {
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	return (sorted[(n-1)/2] + sorted[n/2]) / 2
}

// A Tolerance bounds the deviation of one challenge (Mean, Token) and of a run.
type Tolerance struct {
	Mean         Float `json:"max_mean_abs"`
	Token        Float `json:"max_token_abs"`
	FailFraction Float `json:"max_fail_fraction"`
	Median       Float `json:"max_median_mean_abs"`
}

// DefaultTolerance returns Tensorseed's limits for a set that is not calibrated.
func DefaultTolerance() Tolerance {
	return Tolerance{Mean: 0.5, Token: 2, FailFraction: 0.25, Median: 0.35}
}

// UnmarshalJSON allows unknown fields, and gives missing ones their defaults.
func (t *Tolerance) UnmarshalJSON(data []byte) error {
	type plain Tolerance
	*t = DefaultTolerance()
	return json.Unmarshal(data, (*plain)(t))
}

// Validate reports limits that mean nothing.
func (t Tolerance) Validate() error {
	if min(t.Mean, t.Token, t.FailFraction, t.Median) >= 0 && max(t.Mean, t.Token, t.Median) <= math.MaxFloat64 && t.FailFraction <= 1 {
		return nil
	}
	return errors.New("tolerances are finite and not negative, and the failing fraction is at most 1")
}

// admits reports whether one challenge's answer is within tolerance.
func (t Tolerance) admits(c Comparison) bool {
	return c.Compared > 0 && c.Mean <= t.Mean && c.Max <= t.Token
}

// Tolerance returns the set's calibrated limits, or else the defaults.
func (s *Set) Tolerance() Tolerance {
	if s.Calibration != nil {
		return s.Calibration.Tolerance
	}
	return DefaultTolerance()
}
