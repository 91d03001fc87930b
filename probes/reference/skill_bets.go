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

// betterTries bounds the packs that better asks.
const betterTries = 10

// better reports whether the lane gets more graded questions right than its
// reference. It stops asking as soon as the lane is not ahead.
func (t *trial) better(s *Skill) bool {
	if s == nil {
		return false
	}
	own, pack := s.band(generator.Easy), func(n int) ask.Pack { return ask.Easy(t.Case, n) }
	if t.fresh != nil {
		// If it is streams that differ, plain requests would grade some other model.
		streamed := t.differsInStreams()
		own, pack = t.fresh.skill.Held, func(n int) ask.Pack {
			p := s.pack(t.Case, ask.ID("reference/better", n))
			p.Step = ask.StreamedIf(streamed, p.Step)
			return p
		}
	}
	if own.Asked == 0 || own.Right == own.Asked {
		return false
	}
	var lane Accuracy
	for n := 0; n < betterTries && !t.Waiting(); n++ {
		lane = lane.plus(accuracy(ask.Packs(t.Case, pack(n))...))
		if n > 0 || t.fresh != nil { // every run asks the first easy pack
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
