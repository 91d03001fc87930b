package reference

import (
	"math"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/internal/stats"
)

// Evidence is what a comparison found, without any item. A report carries it,
// and a replay works the verdict out from it again.
type Evidence struct {
	// Fixed and History are the run's Options.Requests and Options.History.
	Fixed   int     `json:"fixed,omitempty"`
	History History `json:"history,omitempty"`
	// Asked lists the requests that were bet on, in order.
	Asked []Asked `json:"asked"`
	// Openings counts the openings among them.
	Openings int `json:"openings,omitempty"`
	// Looks holds how many had been asked each time that the evidence was weighed.
	Looks []int `json:"looks"`
	// Controls counts further requests to the lane, made before accusing it.
	Controls int       `json:"controls,omitempty"`
	Streams  []*Stream `json:"streams"`

	// Distances holds the distance of each reply that had log probabilities,
	// and Noise the reference's own.
	Distances []float64 `json:"distances,omitempty"`
	Noise     float64   `json:"noise,omitempty"`
	// Offsets holds how many more input tokens the lane reported than the
	// reference, and Uncounted the replies for which it reported none.
	Offsets   []int64 `json:"offsets,omitempty"`
	Uncounted int     `json:"uncounted,omitempty"`
	// OtherVocabulary says that the output limit cut the lane's replies where
	// the reference's vocabulary would not, which no added prompt explains.
	OtherVocabulary bool `json:"other_vocabulary,omitempty"`
	// Sampled says that the lane does not keep to temperature 0, and Better
	// that it beat the reference on graded questions.
	Sampled bool `json:"sampled,omitempty"`
	Better  bool `json:"better,omitempty"`
	// Obstacle says why nothing could be compared.
	Obstacle string `json:"obstacle,omitempty"`
}

// Asked is one request to the lane.
type Asked struct {
	Step  string `json:"step"`
	Shape Shape  `json:"shape,omitempty"`
}

// The names of the streams. Those that learn from the lane are Usual, a slash and a number.
const (
	Text     = "text"
	Logprobs = "logprobs"
	Usual    = "answers"
	Fresh    = "questions"
)

// A Stream is one series of bets. The evidence is the streams' mean, by weights fixed before the first request.
type Stream struct {
	Name   string     `json:"name"`
	Weight float64    `json:"weight"`
	Null   stats.Null `json:"null"`
	// Gap is how much higher a substitute's mean score is taken to be. A stream with none cannot clear a lane.
	Gap float64 `json:"gap,omitempty"`
	// Fewest is how many bets it needs before it does.
	Fewest int   `json:"fewest,omitempty"`
	Bets   []Bet `json:"bets,omitempty"`
	// Earlier holds the tallies of earlier runs, oldest first.
	Earlier []stats.Tally `json:"earlier,omitempty"`

	known knownValues
}

// knownValues keeps a run's e-values, since each round goes through all the earlier looks again.
type knownValues map[weighing]float64

type weighing struct {
	stream  string
	earlier int
	Past
}

// A Bet is one reply's score.
type Bet struct {
	// At is the request's place in Evidence.Asked.
	At    int         `json:"at"`
	Score stats.Score `json:"score,omitempty"`
	// An Unanswered request counts against clearing and never toward accusing.
	Unanswered bool `json:"unanswered,omitempty"`
	// An Announced request could be told for a test, and does not count toward clearing.
	Announced bool `json:"announced,omitempty"`
	// A reply with an Excuse shows that the lane differs, but not that its model does.
	Excuse Excuse `json:"excuse,omitempty"`
}

func (s *Stream) tally() (t stats.Tally) {
	for _, b := range s.Bets {
		t.Add(b.Score)
	}
	return t
}

func (s *Stream) e(t stats.Tally) float64 {
	if t.N() == 0 && len(s.Earlier) == 0 {
		return 1
	}
	key := weighing{s.Name, len(s.Earlier), Past{s.Null, t}}
	e, ok := s.known[key]
	if !ok {
		if e = s.Null.E(append(slices.Clip(s.Earlier), t)...); s.known != nil {
			s.known[key] = e
		}
	}
	return e
}

// E returns the stream's e-value.
func (s *Stream) E() float64 { return s.e(s.tally()) }

// missChance is how often a run may clear a share that it should have caught.
const missChance = 0.05

// missed returns the largest diverted share that the stream could have missed. Above 1, it rules out nothing.
func (s *Stream) missed() float64 {
	var t stats.Tally
	for _, b := range s.Bets {
		switch {
		case b.Unanswered:
			t.Add(stats.Alarm)
		case !b.Announced:
			t.Add(b.Score)
		}
	}
	if s.Gap <= 0 || t.N() < max(1, s.Fewest) {
		return math.Inf(1)
	}
	own := s.Null.Calibration.Mean()
	least := 0.0
	if own > 0 {
		// A lane that scores less than the reference's own is no more honest for it.
		least, _ = s.Null.Calibration.Interval()
		least = min(least, t.Mean())
	}
	return max(t.Upper(missChance)-least, s.Null.Tolerance) / (own + s.Gap - least)
}

// dodged reports whether the lane left nearly all of a kind of item unanswered. The other kinds cannot clear it then.
func (s *Stream) dodged() bool {
	unanswered := 0
	for _, b := range s.Bets {
		if b.Unanswered {
			unanswered++
		}
	}
	return s.Gap > 0 && unanswered >= 3 && 4*unanswered >= 3*len(s.Bets)
}

// mean combines the streams' e-values.
func (ev *Evidence) mean(e func(*Stream) float64) float64 {
	var sum, weights float64
	for _, s := range ev.Streams {
		sum, weights = sum+s.Weight*e(s), weights+s.Weight
	}
	return sum / max(weights, 1e-9)
}

// differs returns the evidence that the lane is outside the honest range of replies.
func (ev *Evidence) differs() float64 { return ev.mean((*Stream).E) }

// e returns the evidence of a substitution after n requests. A stream that does not count is given nothing.
func (ev *Evidence) e(n int, counts func(*Stream) bool) float64 {
	return ev.mean(func(s *Stream) float64 {
		if !counts(s) {
			return 0
		}
		return s.e(ev.against(s, n))
	})
}

// accuses reports whether a stream can show a substitution. Sampling changes
// any model's text, and only measuring below the claim counts.
func (ev *Evidence) accuses(s *Stream) bool {
	return s.Name == Fresh || (!ev.Better && (s.Name != Text || !ev.Sampled))
}

// against counts a stream's first n requests, with the excused ones as quiet.
func (ev *Evidence) against(s *Stream, n int) (t stats.Tally) {
	for _, b := range s.Bets {
		if ev.excuseOf(s, b) != "" {
			b.Score = stats.Quiet
		}
		if b.At < n {
			t.Add(b.Score)
		}
	}
	return t
}

// missed returns the largest diverted share that the run could have missed.
func (ev *Evidence) missed() float64 {
	share := math.Inf(1)
	for _, s := range ev.Streams {
		share = min(share, s.missed())
	}
	return share
}

// A History is the evidence of a lane's earlier runs, oldest first. It is small
// enough to store with the lane.
type History []map[string]Past

// Past is one stream's part in one earlier run.
type Past struct {
	Null  stats.Null  `json:"null"`
	Tally stats.Tally `json:"tally"`
}

// longestHistory is how many runs are remembered. Forgetting one only lowers the evidence.
const longestHistory = 24

// With returns the history with one more run. A run in which the lane differed for some
// other reason than its model adds nothing but its graded questions. Nil evidence, from a run that never reached the reference, adds nothing.
func (h History) With(ev *Evidence) History {
	if ev == nil {
		return h
	}
	run := map[string]Past{}
	for _, s := range ev.Streams {
		if t := ev.against(s, len(ev.Asked)); t.N() > 0 && !strings.Contains(s.Name, "/") && ev.accuses(s) {
			run[s.Name] = Past{s.Null, t}
		}
	}
	for name, found := range map[string]bool{sampled: ev.Sampled, better: ev.Better} {
		if found && ev.differs() >= watchAt {
			run[name] = Past{}
		}
	}
	return append(slices.Clone(h[max(0, len(h)+1-longestHistory):]), run)
}

// The excuses that a history keeps. Each rests on a few requests and is sometimes
// missed, so a lane that had to earn it again in every run would be accused in the end.
const sampled, better = "sampled", "better"

func (h History) has(name string) bool {
	return slices.ContainsFunc(h, func(run map[string]Past) bool { _, ok := run[name]; return ok })
}

// earlier returns a stream's tallies since its null last changed.
func (h History) earlier(name string, null stats.Null) (tallies []stats.Tally) {
	for _, run := range h {
		if past, ok := run[name]; ok && past.Null == null {
			tallies = append(tallies, past.Tally)
		} else if ok {
			tallies = nil
		}
	}
	return tallies
}

func round(x float64) float64 { return math.Round(x*1e4) / 1e4 }
