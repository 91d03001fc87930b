package reference

import (
	"slices"

	"github.com/llmverify/llm-verify/internal/stats"
	"github.com/llmverify/llm-verify/probes"
)

// A Summary is a comparison as a report shows it.
type Summary struct {
	// Hash is the salted hash of a stored reference. For a live one it is "live".
	Hash string `json:"hash,omitempty"`
	// Asked counts the requests that were bet on. Differed counts those outside
	// the reference's range, and Unanswered those with nothing to compare.
	Asked      int `json:"asked"`
	Differed   int `json:"differed"`
	Unanswered int `json:"unanswered"`
	// Trail is the e-value each time that it was weighed. The lane is watched from WatchAt, and fails at FailAt.
	Trail   []Point `json:"trail"`
	WatchAt float64 `json:"watch_at"`
	FailAt  float64 `json:"fail_at"`
	// Tolerance is how much higher than the reference's an honest host's mean score may be. The error rate holds only within it.
	Tolerance float64 `json:"tolerance"`
	// Missed is the largest diverted share that the run could have missed. It is nil if that is all of it.
	Missed *float64 `json:"largest_share_missed,omitempty"`
	// Diverted estimates the share of requests that went elsewhere, if any differed.
	Diverted *Share `json:"diverted,omitempty"`
}

// A Point is the evidence after so many requests.
type Point struct {
	Requests int     `json:"requests"`
	E        float64 `json:"e_value"`
}

// A Share is an estimate with its 95% interval.
type Share struct {
	Share float64 `json:"share"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

// Recorded returns the evidence that a transcript holds, or nil.
func Recorded(t *probes.Transcript) *Evidence {
	ev, ok := probes.Note[*Evidence](new(probes.NewCase(&probes.Plan{}, t, nil)), note, nil)
	if !ok || ev == nil || slices.Contains(ev.Streams, nil) {
		return nil
	}
	return ev
}

// Summarise sums up evidence, at the Level of the probe's case.
func Summarise(c *probes.Case, ev *Evidence) *Summary {
	s := summarise(c, ev)
	s.Trail = []Point{{0, 1}}
	for _, n := range ev.Looks {
		s.Trail = append(s.Trail, Point{n, max(round(min(ev.e(n, ev.accuses), 1e15)), 1e-4)})
	}
	return s
}

func summarise(c *probes.Case, ev *Evidence) *Summary {
	s := &Summary{Hash: c.Reference, Asked: len(ev.Asked), WatchAt: watchAt, FailAt: round(1 / c.Level)}
	for _, score := range ev.alarmed() {
		if score == stats.Alarm {
			s.Differed++
		}
	}
	var strongest *Stream
	for _, st := range ev.Streams {
		s.Tolerance = max(s.Tolerance, st.Null.Tolerance)
		if st.Gap <= 0 {
			continue
		}
		if strongest == nil || st.E() > strongest.E() {
			strongest = st
		}
		for _, b := range st.Bets {
			if b.Unanswered {
				s.Unanswered++
			}
		}
	}
	if missed := ev.missed(); missed < 1 {
		s.Missed = new(round(missed))
	}
	if s.Differed > 0 && strongest != nil {
		s.Diverted = strongest.diverted()
	}
	return s
}

// diverted estimates the share from the mean score. A substitute's own mean is
// only known to lie between the stream's gap and 1, which widens the interval.
func (s *Stream) diverted() *Share {
	t, own := s.tally(), s.Null.Calibration.Mean()
	low, high := t.Interval()
	share := func(mean, gap float64) float64 { return round(min(max((mean-own)/max(gap, 1e-9), 0), 1)) }
	return &Share{Share: share(t.Mean(), (s.Gap+1-own)/2), Low: share(low, 1-own), High: share(high, s.Gap)}
}

// alarmed returns, for each request, Alarm if it scored highly and Quiet if not.
// A stream that learns from the lane is read only if it found something.
func (ev *Evidence) alarmed() []stats.Score {
	scores := make([]stats.Score, len(ev.Asked))
	for _, s := range ev.Streams {
		if s.Gap <= 0 && s.Name != Logprobs && s.E() < watchAt {
			continue
		}
		for _, b := range s.Bets {
			if b.Score >= stats.Marked && b.At >= 0 && b.At < len(scores) {
				scores[b.At] = stats.Alarm
			}
		}
	}
	return scores
}
