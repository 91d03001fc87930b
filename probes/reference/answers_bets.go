package reference

import (
	"fmt"
	"math"
	"slices"

	"github.com/llmverify/llm-verify/internal/stats"
	"github.com/llmverify/llm-verify/probes"
)

// answerBets puts short items to a lane.
//
// Nobody knows beforehand which answers a substitute prefers. So after a few
// replies, and again after more, a new stream bets on what the lane has said so
// far, and counts only later replies. Each has its weight from the start.
type answerBets struct {
	*trial
	bank    *Answers
	sizes   []float64
	stages  []stage
	replies []Sample
	asked   int
}

type stage struct {
	after  int
	stream *Stream
	rule   *rule
}

const (
	// Honest hosts cut the tail of a distribution in different ways, which lifts the rest.
	answerSlack, answerTolerance = 0.1, 0.01
	// The mean score that a substitute is taken to add, when a run says what it ruled out.
	singleGap, packGap = 0.15, 0.5
	// The first stream is blind to a substitute whose answers are common ones of
	// the reference's too. So no lane is cleared before the later streams have had this many replies.
	singleFewest, packFewest = 24, 8
)

func newAnswerBets(t *trial, bank *Answers) *answerBets {
	b := &answerBets{trial: t, bank: bank, sizes: bank.sizes()}
	for _, s := range []struct {
		after  int
		weight float64
	}{{0, 1}, {1, 0.5}, {3, 0.7}, {7, 0.7}, {14, 0.7}, {26, 0.4}, {80, 0.2}} {
		name := Usual
		if s.after > 0 {
			name = fmt.Sprintf("%s/%d", Usual, s.after)
		}
		b.stages = append(b.stages, stage{after: s.after, stream: t.stream(name, s.weight, stats.Null{Slack: answerSlack, Tolerance: answerTolerance})})
	}
	first := b.stages[0].stream
	if first.Gap, first.Fewest = singleGap, singleFewest; len(bank.Tuning[0].Words) >= packSize/2 {
		first.Gap, first.Fewest = packGap, packFewest
	}
	return b
}

func (b *answerBets) usable() bool { return true }

func (b *answerBets) next(id string) request {
	items, input := b.bank.draw(b.Rand(id)), int64(0)
	if b.sizes != nil {
		input = int64(math.Round(sumOf(b.sizes, items)))
	}
	// The first requests repeat enrolment's own, whose size is always known.
	if b.asked < min(2, len(b.bank.Tuning)) {
		items, input = b.bank.Tuning[b.asked].Items, b.bank.Tuning[b.asked].Input
	}
	b.asked++
	r := request{step: b.bank.step(id, items), private: !b.live}
	if b.live {
		r.twins = []probes.Step{b.bank.step(id+"/twin", items)}
	}
	r.observe = func(x *probes.Exchange, twins []*probes.Exchange) {
		for _, twin := range twins {
			if s, ok := b.bank.read(items, twin); ok {
				b.bank.Calibration, input = append(b.bank.Calibration, s), s.Input
			}
		}
		s, answered := b.bank.read(items, x)
		// Recorded answers do not say whether their model reasoned.
		b.observe(s, answered, b.excuseFor(x, input, b.bank.Pack > 0 && !b.bank.Reasoned))
	}
	return r
}

func (b *answerBets) observe(s Sample, answered bool, excuse Excuse) {
	for i := range b.stages {
		st := &b.stages[i]
		if st.rule == nil && len(b.replies) >= st.after {
			st.rule = newRule(b.bank.Tuning, slices.Concat(b.bank.Substitute, b.replies))
		}
		if st.rule == nil {
			break
		}
		null := &st.stream.Null
		null.Calibration = null.Calibration.Plus(st.rule.tally(b.bank.Calibration[null.Calibration.N():]))
		switch {
		case null.Calibration.N() == 0:
		case answered:
			b.bet(st.stream, Bet{Score: st.rule.score(&s), Excuse: excuse})
		default:
			b.bet(st.stream, Bet{Unanswered: true})
		}
	}
	if answered {
		b.replies = append(b.replies, s)
	}
}
