package reference

import (
	"slices"

	"github.com/llmverify/llm-verify/internal/stats"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// A trial compares a lane with a reference.
type trial struct {
	*probes.Case
	*Evidence
	live  bool
	known knownValues

	openings *openingBets
	fresh    *skillBets
	// turns is the order in which the kinds of item take their turn.
	turns []bettor
	// at is the request being observed.
	at int
	// excused says that the lane differs in a way that cannot accuse it.
	excused bool
	// cut says that the lane's vocabulary has been looked at.
	cut bool
}

// A bettor puts one kind of item to a lane.
type bettor interface {
	usable() bool
	next(id string) request
}

// A request is a step for the lane, its twins for a live reference, and what to do with the replies.
type request struct {
	step    probes.Step
	twins   []probes.Step
	shape   Shape
	private bool
	observe func(x *probes.Exchange, twins []*probes.Exchange)
}

func (t *trial) stream(name string, weight float64, null stats.Null) *Stream {
	s := &Stream{Name: name, Weight: weight, Null: null, known: t.known}
	t.Streams = append(t.Streams, s)
	return s
}

func (t *trial) bet(s *Stream, b Bet) {
	if b.At = t.at; len(s.Bets) == 0 && !t.live {
		s.Earlier = t.History.earlier(s.Name, s.Null)
	}
	s.Bets = append(s.Bets, b)
}

// gather asks until the lane can be accused or cleared, or the depth's requests are used up.
func gather(c *probes.Case, o Options, known knownValues) *Evidence {
	t := &trial{Case: c, Evidence: &Evidence{Fixed: o.Requests, History: o.History}, live: o.File == nil, known: known}
	t.Sampled, t.Better = o.History.has(sampled), o.History.has(better)
	f := o.File
	if t.live {
		var first *probes.Exchange
		if f, first = survey(c); f == nil {
			t.Obstacle = c.Say("the reference endpoint did not answer: %s", c.Trouble(first))
			return t.Evidence
		}
	}
	t.seat(f)
	for most := o.most(c.Depth); len(t.Asked) < most && !c.Waiting(); {
		if !t.round(min(t.batch(), most-len(t.Asked))) || c.Waiting() {
			break
		}
		t.Looks = append(t.Looks, len(t.Asked))
		if t.settled(f) {
			break
		}
	}
	return t.Evidence
}

// seat gives each kind of item its streams and its turns. The cheap kinds go more often.
func (t *trial) seat(f *File) {
	if f.Openings != nil {
		t.openings, t.Noise = newOpeningBets(t, f.Openings), f.Openings.Noise
		t.turns = append(t.turns, t.openings, t.openings, t.openings, t.openings)
	}
	if f.Answers != nil {
		b := newAnswerBets(t, f.Answers)
		if t.turns = append(t.turns, b); f.Openings == nil {
			t.turns = append(t.turns, b)
		}
	}
	// A replay has no families, and reads its questions from the transcript.
	if f.Skill.testable() && !slices.ContainsFunc(f.Skill.Cells, func(c Cell) bool { return c.Chosen && t.Families != nil && c.family(t.Families) < 0 }) {
		t.fresh = newSkillBets(t, f.Skill)
		t.turns = append(t.turns, t.fresh)
	}
}

// batch returns how many requests to send before the next look: few while a
// verdict is near, and a quarter more each time after that.
func (t *trial) batch() int {
	n := len(t.Asked)
	switch {
	case t.Fixed > 0:
		return t.Fixed // a sample of fixed size is sent at its caller's pace
	case n > 0 && t.e(n, t.accuses) >= 2:
		return 1 + n/40
	}
	return min(max(2, n/4), 16)
}

// round sends n requests, and reports whether there was anything to send.
func (t *trial) round(n int) bool {
	var requests []request
	var steps []probes.Step
	for at := len(t.Asked); at < len(t.Asked)+n; at++ {
		b := t.turn(at)
		if b == nil {
			break
		}
		r := b.next(ask.ID("reference", at))
		// Streaming changes no answer, and a lane may route by it.
		if _, opening := b.(*openingBets); !opening && at%4 == 3 {
			r.step, r.shape = ask.Streamed(r.step), Streamed
		}
		r.step.Private = r.private
		requests, steps = append(requests, r), append(steps, r.step)
		for _, twin := range r.twins {
			twin.To = probes.Reference
			steps = append(steps, twin)
		}
	}
	exchanges := t.AskAll(steps...)
	for _, r := range requests {
		if x := exchanges[0]; x.Sent() && x.Last().Failure != probes.Cancelled {
			t.at = len(t.Asked)
			t.Asked = append(t.Asked, Asked{r.step.ID, r.shape})
			r.observe(x, exchanges[1:1+len(r.twins)])
		}
		exchanges = exchanges[1+len(r.twins):]
	}
	return len(requests) > 0
}

// turn returns the kind of item for a request. Once the lane is known to differ
// in a way that cannot accuse it, only graded questions are worth asking.
func (t *trial) turn(at int) bettor {
	if t.excused {
		return t.fresh
	}
	for i := range t.turns {
		if b := t.turns[(at+i)%len(t.turns)]; b.usable() {
			return b
		}
	}
	return nil
}

// settled reports whether the lane can be accused or cleared.
func (t *trial) settled(f *File) bool {
	n, threshold := len(t.Asked), 1/t.Level
	graded := func() bool { return t.e(n, func(s *Stream) bool { return s.Name == Fresh }) >= threshold }
	if !t.cut && !t.Better && t.differs() >= watchAt && t.e(n, t.accuses) < threshold && t.excuses()[OtherInput] > 0 {
		t.cut, t.OtherVocabulary = true, t.otherVocabulary(f.Slopes)
	}
	if t.live && t.openings != nil && t.e(n, t.accuses) >= threshold && !graded() {
		t.openings.recheck()
	}
	if t.e(n, t.accuses) >= threshold && !graded() {
		if t.openings != nil && !t.Sampled && t.e(n, func(s *Stream) bool { return t.accuses(s) && s.Name != Text }) < threshold {
			t.Sampled = !t.openings.greedy()
			t.openings.off = t.Sampled && t.openings.noLogprobs
		}
		t.Better = t.e(n, t.accuses) >= threshold && t.better(f.Skill)
	}
	switch {
	case t.e(n, t.accuses) >= threshold:
		return true
	case t.differs() >= threshold && (t.excuse() != "" && !t.OtherVocabulary || t.Better || t.Sampled && f.Answers == nil):
		t.excused = true
		return t.fresh == nil || t.Better || t.fresh.misses.missed() < 1
	default:
		return t.missed() <= wanted(t.Depth) && t.differs() < 2
	}
}

// wanted is the diverted share that a pass at a depth rules out.
func wanted(d probes.Depth) float64 { return float64(d.Pick(99, 30, 10)) / 100 }
