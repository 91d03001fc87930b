package wire

import "bytes"

// A StreamEncoder writes a reply as server-sent events, in its vendor's order.
// Call Start, then any content, then Finish or Error. Each method returns the
// bytes to send, which may be several events or none.
type StreamEncoder struct {
	dialect Dialect
	out     streamer
}

// A streamer is one dialect's part of a StreamEncoder.
type streamer interface {
	start() []byte
	text(s string, logprobs []TokenLogprob) []byte
	thought(t Thought) []byte
	toolCall(index int, c ToolCall) []byte
	usage(u *Usage) []byte
	finish(end *Reply) []byte
}

// NewStreamEncoder returns an encoder for one reply. It takes from head the
// ID, Model, Created, Fingerprint, Provider and ServiceTier, and the
// provisional Usage that Anthropic and Gemini send from the start. An unknown
// dialect is written as Chat.
func NewStreamEncoder(d Dialect, head *Reply) *StreamEncoder {
	h := Reply{ID: head.ID, Model: head.Model, Created: head.Created, Fingerprint: head.Fingerprint,
		Provider: head.Provider, ServiceTier: head.ServiceTier, Usage: head.Usage}
	e := &StreamEncoder{dialect: d}
	switch d {
	case Responses:
		e.out = &responsesStreamer{head: h}
	case Anthropic:
		e.out = &anthropicStreamer{head: h}
	case Gemini:
		e.out = &geminiStreamer{head: h}
	default:
		e.out = &chatStreamer{head: h}
	}
	return e
}

// Start opens the stream.
func (e *StreamEncoder) Start() []byte { return e.out.start() }

// Text adds whole characters of text.
func (e *StreamEncoder) Text(s string, logprobs ...TokenLogprob) []byte {
	return e.out.text(s, logprobs)
}

// Thought adds reasoning, its signature, or both.
func (e *StreamEncoder) Thought(t Thought) []byte { return e.out.thought(t) }

// ToolCall adds to the call at index. The first piece carries the ID and Name,
// and each a fragment of Arguments. Gemini sends calls whole, when they end.
func (e *StreamEncoder) ToolCall(index int, piece ToolCall) []byte {
	return e.out.toolCall(index, piece)
}

// Usage sends running totals before the end. Responses has no event for that.
func (e *StreamEncoder) Usage(u *Usage) []byte { return e.out.usage(u) }

// Finish ends the stream with end's Stop, RawStop, ServiceTier and Usage, which may be nil.
func (e *StreamEncoder) Finish(end *Reply) []byte { return e.out.finish(end) }

// Error ends the stream with a failure.
func (e *StreamEncoder) Error(failure *Error) []byte {
	if s, ok := e.out.(*responsesStreamer); ok {
		return s.emit(responsesEvent{Type: "error", Code: failure.Code, Message: failure.Message, Param: failure.Param})
	}
	name := ""
	if e.dialect == Anthropic {
		name = "error"
	}
	return frame(name, EncodeError(e.dialect, failure))
}

// EncodeStream returns a whole reply as events, with its text in one delta.
func EncodeStream(d Dialect, r *Reply) []byte {
	e := NewStreamEncoder(d, r)
	events := [][]byte{e.Start()}
	for _, t := range r.Thoughts {
		events = append(events, e.Thought(t))
	}
	if text := r.Text + r.Refusal; text != "" {
		events = append(events, e.Text(text, r.Logprobs...))
	}
	for i, c := range r.ToolCalls {
		events = append(events, e.ToolCall(i, c))
	}
	if r.Error != nil {
		return bytes.Join(append(events, e.Error(r.Error)), nil)
	}
	return bytes.Join(append(events, e.Finish(r)), nil)
}

func frame(name string, data []byte) []byte {
	var out []byte
	if name != "" {
		out = append(out, "event: "+name+"\n"...)
	}
	return append(append(append(out, "data: "...), data...), "\n\n"...)
}

// event frames a value. Only a logprob that is not finite fails to encode, and then the event is empty.
func event(name string, v any) []byte {
	data, _ := marshal(v)
	return frame(name, data)
}

// endedBy returns a stream's head with what its last event adds.
func (r Reply) endedBy(end *Reply) *Reply {
	r.Stop, r.RawStop, r.Usage = end.Stop, end.RawStop, end.Usage
	setLast(&r.ServiceTier, end.ServiceTier)
	return &r
}
