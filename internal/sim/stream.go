package sim

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/llmverify/llm-verify/wire"
)

// A delivery holds the ways in which a stream departs from its vendor's.
type delivery struct {
	failure    string // emptyBody, cutShort or plainJSON
	buffer     string // burst or drip: the whole reply is made before any is sent
	usage      string // unasked, cumulative or provisional
	toolDeltas string // see sendCalls
	metadata   bool
	huge       bool // one event is over 64 KiB
	chunk      int  // tokens in an event
	silence    time.Duration
	respell    *strings.Replacer // changes the framing of each event
}

const (
	emptyBody, cutShort, plainJSON   = "empty", "cut", "json"
	burst, drip                      = "burst", "drip"
	unasked, cumulative, provisional = "unasked", "cumulative", "provisional"

	// A dripped stream has pieces of so many characters, so far apart.
	dripSize, dripTime = 16, 10 * time.Millisecond
)

// A stream sends a call's reply as events.
type stream struct {
	*call
	events *wire.StreamEncoder // nil until the stream starts
	live   bool                // an upstream's text has been passed on as it came
	held   []string            // pieces of it that wait to fill an event
	sent   int64               // tokens of text
}

func (s *stream) send(events []byte) {
	if s.delivery.respell != nil {
		events = []byte(s.delivery.respell.Replace(string(events)))
	}
	s.out.write(events)
}

// start sends the opening events, once.
func (s *stream) start() {
	if s.events != nil {
		return
	}
	head := s.head
	switch {
	case s.dialect == wire.Anthropic && s.delivery.usage == provisional:
		head.Usage = s.usage(Tokens{Prompt: s.shown.Prompt * 3 / 4, Visible: 1})
	case s.dialect == wire.Anthropic:
		head.Usage = s.running(min(s.shown.Visible, 1))
	case s.dialect == wire.Gemini && !s.live:
		head.Usage = s.running(0)
	}
	s.events = wire.NewStreamEncoder(s.dialect, &head)
	s.out.header().Set("Cache-Control", "no-cache")
	s.out.open(http.StatusOK, "text/event-stream")
	s.sendMetadata()
	s.send(s.events.Start())
	if s.delivery.huge {
		s.sendPadding(strings.Repeat("x", 70<<10))
	}
	s.out.wait(s.delivery.silence)
}

// running returns the usage after so many tokens of text.
func (s *stream) running(visible int64) *wire.Usage {
	t := s.shown
	t.Visible, t.Reasoning = visible, 0
	return s.usage(t)
}

func (s *stream) sendMetadata() {
	if s.delivery.metadata {
		s.send([]byte(": processing\n\n\n"))
		s.sendPadding("")
	}
}

// sendPadding sends an event that says nothing, as Azure's first chunk and Anthropic's ping do.
func (s *stream) sendPadding(padding string) {
	field := `"obfuscation":"` + padding + `"}` + "\n\n"
	switch s.dialect {
	case wire.Chat:
		s.send([]byte(`data: {"id":"","object":"","created":0,"model":"","choices":[],` + field))
	case wire.Anthropic:
		s.send([]byte("event: ping\n" + `data: {"type":"ping",` + field))
	case wire.Responses:
		s.send([]byte("event: keepalive\n" + `data: {"type":"keepalive",` + field))
	case wire.Gemini:
		s.send([]byte(`data: {"candidates":[],` + field))
	}
}

// relay passes on a piece of an upstream's stream.
func (s *stream) relay(kind wire.DeltaKind, text string) {
	if kind == wire.DeltaTool {
		return // calls go when they are whole
	}
	s.live = true
	s.start()
	if kind == wire.DeltaThought {
		s.send(s.events.Thought(wire.Thought{Text: text}))
	} else if s.held = append(s.held, text); len(s.held) >= s.delivery.chunk {
		s.sendHeld(nil)
	}
	s.out.release()
}

func (s *stream) sendHeld(logprobs []wire.TokenLogprob) {
	s.sendText(strings.Join(s.held, ""), len(s.held), logprobs)
	s.held = s.held[:0]
}

func (s *stream) sendText(text string, tokens int, logprobs []wire.TokenLogprob) {
	s.send(s.events.Text(s.filtered(text), logprobs...))
	s.sent += int64(tokens)
	switch {
	case s.delivery.usage != cumulative || s.dialect != wire.Chat && s.dialect != wire.Gemini:
	case s.live: // the prompt's size is not known yet
		s.send(s.events.Usage(&wire.Usage{Output: wire.Reported(s.sent)}))
	default:
		s.send(s.events.Usage(s.running(min(s.sent, s.shown.Visible))))
	}
}

// play sends whatever of the reply has not been relayed, at the model's pace.
func (s *stream) play() {
	if s.delivery.failure == emptyBody {
		s.book()
		s.respond(http.StatusOK, "text/event-stream", nil)
		return
	}
	if s.delivery.buffer == "" {
		s.out.wait(s.thinkingTime())
	} else {
		s.keepAlive(s.wholeTime())
	}
	s.start()
	for _, thought := range s.reply.Thoughts {
		if s.live {
			thought.Text = ""
		}
		if thought != (wire.Thought{}) {
			s.send(s.events.Thought(thought))
		}
	}
	switch {
	case !s.live:
		s.playText()
	case len(s.held)+len(s.reply.Logprobs) > 0:
		s.sendHeld(s.reply.Logprobs)
	}
	s.sendCalls()
	s.book()
	s.finish()
}

func (s *stream) keepAlive(d time.Duration) {
	s.out.open(http.StatusOK, "text/event-stream")
	for ; d > 0 && !s.out.gone(); d -= time.Second {
		s.send([]byte(": keep-alive\n\n"))
		s.out.wait(min(d, time.Second))
	}
}

// pause waits while the model writes so many tokens.
func (s *stream) pause(tokens int) {
	switch s.delivery.buffer {
	case "":
		s.out.wait(s.tokenTime() * time.Duration(tokens))
	case drip:
		s.out.wait(dripTime)
	}
}

func (s *stream) playText() {
	pieces, logprobs := s.pieces, s.reply.Logprobs
	if pieces == nil || s.delivery.buffer == drip {
		pieces = fragments(s.reply.Text+s.reply.Refusal, dripSize)
	}
	var text string
	for from, to := 0, 1; to <= len(pieces) && !s.out.gone(); to++ {
		text += pieces[to-1]
		if to < len(pieces) && (to-from < s.delivery.chunk || !utf8.ValidString(text)) {
			continue
		}
		odds := logprobs[min(from, len(logprobs)):]
		if to < len(pieces) {
			odds = odds[:min(to-from, len(odds))]
		}
		s.sendText(strings.ToValidUTF8(text, ""), to-from, odds)
		s.pause(to - from)
		from, text = to, ""
	}
}

// fragments cuts a text into pieces of so many characters.
func fragments(text string, size int) []string {
	var pieces []string
	for piece := range slices.Chunk([]rune(text), size) {
		pieces = append(pieces, string(piece))
	}
	return pieces
}

func (s *stream) finish() {
	end := s.reply
	if s.dialect == wire.Chat && !s.req.StreamUsage && s.delivery.usage != unasked && s.delivery.usage != cumulative {
		end.Usage = nil
	}
	switch {
	case s.delivery.failure == cutShort:
	case end.Error != nil:
		s.send(s.events.Error(end.Error))
	default:
		s.sendMetadata()
		s.send(s.events.Finish(&end))
	}
}

// The ways to send tool calls, other than in fragments under each call's index.
const (
	merged, sameIndex, risingIndex, dropLast = "merge", "same-index", "rising-index", "drop-last"
	noIndex, zeroIndex                       = "no-index", "zero-index"
)

// argumentSize is how many characters of arguments go in an event: about two tokens.
const argumentSize = 8

func (s *stream) sendCalls() {
	type fragment struct {
		index, place int
		wire.ToolCall
	}
	style := s.delivery.toolDeltas
	if s.dialect != wire.Chat && (style == noIndex || style == zeroIndex) {
		style = "" // the other dialects have blocks, which need their index
	}
	var all []fragment
	for i, call := range s.reply.ToolCalls {
		pieces := append([]string{""}, fragments(call.Arguments, argumentSize)...)
		switch style {
		case noIndex, zeroIndex:
			pieces = []string{call.Arguments}
		case dropLast:
			pieces = pieces[:max(len(pieces)-1, 1)]
		}
		for place, piece := range pieces {
			f := fragment{i, place, wire.ToolCall{Arguments: piece}}
			if place == 0 && (i == 0 || style != merged) {
				f.ID, f.Name, f.Signature = call.ID, call.Name, call.Signature
			}
			switch style {
			case merged, sameIndex, noIndex, zeroIndex:
				f.index = 0
			case risingIndex:
				f.index = len(all)
			}
			all = append(all, f)
		}
	}
	if style == sameIndex {
		slices.SortStableFunc(all, func(a, b fragment) int { return a.place - b.place })
	}
	for _, f := range all {
		events := s.events.ToolCall(f.index, f.ToolCall)
		if style == noIndex {
			events = bytes.Replace(events, []byte(`"tool_calls":[{"index":0,`), []byte(`"tool_calls":[{`), 1)
		}
		s.send(events)
		s.pause(2)
	}
}
