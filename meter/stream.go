package meter

import (
	"io"

	"github.com/llmverify/llm-verify/meter/bpe"
	"github.com/llmverify/llm-verify/wire"
)

// A Stream counts a reply's output as its bytes pass, so that a gateway can cut
// it off at a budget, or settle it if it ends without usage. It is not safe for
// concurrent use.
type Stream struct {
	parser *wire.Parser
	tally  *tally
	exact  *bpe.Counter // nil when estimating
	held   []byte       // text not yet estimated
	// partial says that the text seen may not be all that is billed.
	partial bool
}

// Stream returns a writer for a response body in c's dialect.
func (c *Counter) Stream() *Stream {
	s := &Stream{parser: wire.NewParser(c.Dialect), tally: c.newTally(), partial: c.Model.Reasons}
	if s.tally.exact != nil {
		s.exact = s.tally.exact.NewCounter()
	}
	s.parser.OnDelta = s.add
	return s
}

// heldText is how much text waits to be estimated, so that few words are cut.
const heldText = 4096

func (s *Stream) add(kind wire.DeltaKind, text string) {
	s.partial = s.partial || kind != wire.DeltaText
	if s.exact != nil {
		_, _ = io.WriteString(s.exact, text) // never fails
	} else if s.held = append(s.held, text...); len(s.held) >= heldText {
		s.tally.text(string(s.held))
		s.held = s.held[:0]
	}
}

// Write takes the body's next bytes, divided anyhow. It never fails.
func (s *Stream) Write(p []byte) (int, error) { return s.parser.Write(p) }

// Count returns the tokens of the text, reasoning and tool arguments so far.
func (s *Stream) Count() Count {
	t := *s.tally
	if s.exact != nil {
		t.add(int64(s.exact.Count()))
	} else {
		t.text(string(s.held))
	}
	if s.partial {
		t.unseen = []string{"hidden reasoning and the framing of tool calls"}
	}
	return t.count()
}

// Finish ends the body and returns the reply. A body that was not an event
// stream is counted only now.
func (s *Stream) Finish(status int) *wire.Reply { return s.parser.Finish(status) }

// ReasoningAllowance returns how many output tokens a gateway should reserve for
// each that it sees, since reasoning may be hidden. The figures are judgement
// calls for budgeting; honest replies can exceed them.
func ReasoningAllowance(d wire.Dialect) int64 {
	switch d {
	case wire.Anthropic:
		return 1
	case wire.Chat:
		return 2
	default:
		return 4
	}
}
