package reference

import (
	"strings"

	"github.com/llmverify/llm-verify/internal/stats"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// An Excuse is a sign that the model was not asked what the reference was, which
// changes any model's words. Each reply has its own, since a lane's upstreams can differ.
type Excuse string

// The excuses.
const (
	// OtherInput is an input count that is missing or is not the reference's. A lower
	// one excuses too: a template can be shorter, and a gateway can count for itself and leave its prompt out.
	OtherInput Excuse = "input"
	// Reasoning is thought before the reply, where the reference had none.
	Reasoning Excuse = "reasoning"
)

// excuseFor sets a reply beside the reference's. An input of 0 is unknown, and
// then the lane's other replies stand in. Direct says that the reference did not reason.
func (t *trial) excuseFor(x *probes.Exchange, input int64, direct bool) (excuse Excuse) {
	switch n, counted := ask.Prompt(x); {
	case !x.Completed():
	case input == 0:
		if t.Uncounted > 0 || t.unlike() > 0 {
			excuse = OtherInput
		}
	case !counted:
		t.Uncounted, excuse = t.Uncounted+1, OtherInput
	default:
		if t.Offsets = append(t.Offsets, n-input); n != input {
			excuse = OtherInput
		}
	}
	if direct && reasoned(x) && (t.Facts.Reasons || !t.Facts.Known) {
		return Reasoning
	}
	return excuse
}

// reasoned also knows the thought that some servers leave in the text.
func reasoned(x *probes.Exchange) bool {
	return x.Reasoned() || strings.HasPrefix(strings.TrimSpace(x.Reply().Text), "<think")
}

// unlike counts the replies whose input count was not the reference's.
func (ev *Evidence) unlike() (n int) {
	for _, offset := range ev.Offsets {
		if offset != 0 {
			n++
		}
	}
	return n
}

// excuseOf lets another vocabulary lift an excuse for other words. Other tokens
// alone move log probabilities, which would count the vocabulary twice.
func (ev *Evidence) excuseOf(s *Stream, b Bet) Excuse {
	if b.Excuse == OtherInput && ev.OtherVocabulary && s.Name != Logprobs {
		return ""
	}
	return b.Excuse
}

// excuses counts the differing replies by their excuse.
func (ev *Evidence) excuses() map[Excuse]int {
	counts := map[Excuse]int{}
	for _, s := range ev.Streams {
		for _, b := range s.Bets {
			if s.Name != Fresh && b.Score >= stats.Faint {
				counts[ev.excuseOf(s, b)]++
			}
		}
	}
	return counts
}

// excuse returns the one that the most differing replies have, or "" if as many have none.
func (ev *Evidence) excuse() (most Excuse) {
	counts := ev.excuses()
	for _, e := range []Excuse{OtherInput, Reasoning} {
		if counts[e] > counts[most] {
			most = e
		}
	}
	return most
}
