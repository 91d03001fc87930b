package wire

import (
	"fmt"
	"strings"
	"time"
)

// A Reply is what a lane answered, in no particular dialect. Of several
// choices it holds the first.
type Reply struct {
	Dialect Dialect `json:"dialect"`
	ID      string  `json:"id,omitempty"`
	Model   string  `json:"model,omitempty"`
	Object  string  `json:"object,omitempty"` // OpenAI's object, Anthropic's type
	Role    string  `json:"role,omitempty"`

	// Text is valid UTF-8, and holds U+FFFD only if the lane sent it. Characters
	// split between events are joined; bytes that still form none are dropped.
	Text      string     `json:"text,omitempty"`
	Thoughts  []Thought  `json:"thoughts,omitempty"`
	ToolCalls []ToolCall `json:"tool_calls,omitempty"`
	Refusal   string     `json:"refusal,omitempty"`
	// Unread names the kinds of output that were billed but are in no field
	// here: audio, images, server tools, further choices.
	Unread []string `json:"unread,omitempty"`

	Stop    Stop   `json:"stop,omitempty"`
	RawStop string `json:"raw_stop,omitempty"`

	Logprobs []TokenLogprob `json:"logprobs,omitempty"`
	Usage    *Usage         `json:"usage,omitempty"` // nil when the reply has no counts

	ServiceTier string `json:"service_tier,omitempty"` // the last one stated
	Fingerprint string `json:"fingerprint,omitempty"`
	Provider    string `json:"provider,omitempty"` // the upstream host that a router declares
	Created     int64  `json:"created,omitempty"`  // Unix seconds

	Error  *Error  `json:"error,omitempty"`  // from an error status, a 200 body or mid-stream
	Stream *Stream `json:"stream,omitempty"` // nil unless the body was an event stream

	// Malformed says why the body is neither a reply nor an error in JSON. The
	// other fields keep what could be read.
	Malformed string `json:"malformed,omitempty"`
}

// A Stop says why generation ended. It is empty when the reply does not say.
type Stop string

// The reasons to stop.
const (
	StopEnd      Stop = "end"
	StopLength   Stop = "length"
	StopSequence Stop = "sequence" // only Anthropic tells this from StopEnd
	StopTools    Stop = "tools"
	StopFiltered Stop = "filtered"
	StopOther    Stop = "other"   // known to the dialect, but none of the above
	StopUnknown  Stop = "unknown" // not a word of this dialect
)

// A TokenLogprob is one generated token, or one alternative to it.
type TokenLogprob struct {
	Token   string         `json:"token"`
	Bytes   []byte         `json:"bytes,omitempty"`
	Logprob float64        `json:"logprob"`
	Top     []TokenLogprob `json:"top,omitempty"`
}

// A Stream describes how a streamed reply was framed.
type Stream struct {
	Events int `json:"events"` // those with data; comments do not count

	// Started and Finished say that the dialect's opening and terminal events
	// were seen. On Chat either a finish reason or [DONE] finishes, since honest
	// lanes leave out one or the other; Done says that [DONE] came.
	Started  bool `json:"started"`
	Finished bool `json:"finished"`
	Done     bool `json:"done,omitempty"`

	Deltas []Delta `json:"deltas,omitempty"`
	// Problems holds each kind of framing or order fault once, in our words.
	Problems []string `json:"problems,omitempty"`
	// LooseToolDeltas says that calls were recovered although their index was missing or repeated.
	LooseToolDeltas bool `json:"loose_tool_deltas,omitempty"`
}

// A Delta is one piece of streamed content.
type Delta struct {
	Kind DeltaKind `json:"kind"`
	Size int       `json:"size"` // bytes of content
	End  int       `json:"end"`  // offset in the body where its event ends
}

// A DeltaKind says what a delta adds to.
type DeltaKind string

// The kinds of delta. A refusal streams as text.
const (
	DeltaText    DeltaKind = "text"
	DeltaThought DeltaKind = "thought"
	DeltaTool    DeltaKind = "tool"
)

// An Error is a failure that a lane reported. Its strings are the lane's own.
type Error struct {
	Status  int    `json:"status,omitempty"` // the HTTP status, or after a 200 the one that the error names
	Type    string `json:"type,omitempty"`
	Code    string `json:"code,omitempty"`
	Param   string `json:"param,omitempty"`
	Message string `json:"message,omitempty"`
	// Shaped says that it came in the dialect's own envelope.
	Shaped bool `json:"shaped,omitempty"`
	// RetryAfter is the wait that the body names, if any.
	RetryAfter time.Duration `json:"retry_after,omitempty"`
}

func (e *Error) Error() string { return fmt.Sprintf("status %d: %s", e.Status, e.Message) }

// Answer returns the text without the reasoning that some servers put before
// it in think tags, and whether there was any.
func (r *Reply) Answer() (text string, thought bool) {
	rest, thought := strings.CutPrefix(strings.TrimSpace(r.Text), "<think>")
	if !thought {
		return r.Text, false
	}
	reasoning, text, _ := strings.Cut(rest, "</think>")
	return strings.TrimLeft(text, " \r\n"), strings.TrimSpace(reasoning) != ""
}
