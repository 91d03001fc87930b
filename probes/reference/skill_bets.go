package reference

import (
	"math"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/internal/stats"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// skillBets puts fresh questions to a lane.
type skillBets struct {
	*trial
	skill  Skill
	misses *Stream
}

func newSkillBets(t *trial, s *Skill) *skillBets {
	b := &skillBets{trial: t, skill: *s, misses: t.stream(Fresh, 2, stats.Null{Calibration: s.Calibration, Tolerance: skillTolerance})}
	b.misses.Gap = s.gap()
	return b
}

func (b *skillBets) usable() bool { return true }

func (b *skillBets) next(id string) request {
	p := b.skill.pack(b.Case, id)
	r := request{step: p.Step}
	if b.live {
		twin := p.Step
		twin.ID += "/twin"
		r.twins = []probes.Step{twin}
	}
	r.observe = func(x *probes.Exchange, twins []*probes.Exchange) {
		for _, twin := range twins {
			b.skill.calibrate(p.Graded(twin))
			b.misses.Null.Calibration = b.skill.Calibration
		}
		// A pack with one question left out may still clear a lane: honest models run out of room too.
		if a := accuracy(p.Graded(x)); b.skill.Calibration.N() > 0 {
			b.bet(b.misses, Bet{Score: b.skill.score(a.Wrong), Unanswered: a.Right+a.Wrong < questionsInPack-1})
		}
	}
	return r
}

// The most packs that better asks: easy ones, or those at the edge of the reference's ability.
const easyTries, betterTries = 10, 24

// better reports whether the lane gets more graded questions right than its reference.
func (t *trial) better(s *Skill) bool {
	switch {
	case s == nil:
		return false
	case t.fresh != nil:
		return t.missesFewer(s)
	}
	// A reference that cannot do easy questions is beaten by far or not at all, so this stops once the lane is not ahead.
	own := s.band(generator.Easy)
	if own.Asked == 0 || own.Right == own.Asked {
		return false
	}
	var lane Accuracy
	for n := 0; n < easyTries && !t.Waiting(); n++ {
		lane = lane.plus(accuracy(ask.Packs(t.Case, ask.Easy(t.Case, n))...))
		if n > 0 { // every run asks the first easy pack
			t.Controls++
		}
		pooled := float64(lane.Right+own.Right) / float64(lane.Asked+own.Asked)
		lead := float64(lane.Right)/float64(max(lane.Asked, 1)) - float64(own.Right)/float64(own.Asked)
		errors := lead / math.Sqrt(max(pooled*(1-pooled), 1e-9)*(1/float64(max(lane.Asked, 1))+1/float64(own.Asked)))
		switch {
		case errors >= 2 && n >= 2:
			return true
		case errors < 0.2*float64(n+1):
			return false
		}
	}
	return true
}

// missesFewer is Wald's test of the reference's own rate of misses against half of it.
// Its bounds are log likelihood ratios: it misjudges about one better lane in twenty, and one equal lane in fifty.
func (t *trial) missesFewer(s *Skill) bool {
	const fewer, notBetter, better, likelyBetter = 2, 3, -3.5, -1.5
	own := t.fresh.skill.Held
	if own.Wrong == 0 {
		return false
	}
	// If it is streams that differ, plain requests would grade some other model.
	streamed, misses := t.differsInStreams(), float64(own.Wrong)/float64(own.Right+own.Wrong)
	var ratio float64
	for n := 0; n < betterTries && !t.Waiting() && ratio > better && ratio < notBetter; n++ {
		pack := s.pack(t.Case, ask.ID("reference/better", n))
		pack.Step = ask.StreamedIf(streamed, pack.Step)
		lane := accuracy(ask.Packs(t.Case, pack)...)
		if t.Controls++; lane.Right+lane.Wrong == 0 {
			break
		}
		ratio += float64(lane.Wrong)*math.Log(fewer) + float64(lane.Right)*math.Log(max(1-misses, 0.01)/(1-misses/fewer))
	}
	return ratio <= likelyBetter
}

// differsInStreams reports whether most of the replies that differed were streamed.
func (ev *Evidence) differsInStreams() bool {
	streamed := map[bool]int{}
	for i, score := range ev.alarmed() {
		if score == stats.Alarm {
			streamed[ev.Asked[i].Shape == Streamed]++
		}
	}
	return streamed[true] > streamed[false]
}
