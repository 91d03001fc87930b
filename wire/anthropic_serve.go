package wire

import (
	"cmp"
	"slices"
)

type anthropicReply struct {
	ID       string           `json:"id,omitempty"`
	Type     string           `json:"type"`
	Role     Role             `json:"role"`
	Model    string           `json:"model,omitempty"`
	Provider string           `json:"provider,omitempty"`
	Content  []anthropicBlock `json:"content"`
	anthropicStop
	Usage *anthropicUsage `json:"usage,omitempty"`
}

type anthropicStop struct {
	Reason   *string `json:"stop_reason"`
	Sequence *string `json:"stop_sequence"`
}

type anthropicUsage struct {
	Input      figure `json:"input_tokens,omitzero"`
	CacheWrite figure `json:"cache_creation_input_tokens,omitzero"`
	CacheRead  figure `json:"cache_read_input_tokens,omitzero"`
	Creation   struct {
		Minutes figure `json:"ephemeral_5m_input_tokens,omitzero"`
		Hour    figure `json:"ephemeral_1h_input_tokens,omitzero"`
	} `json:"cache_creation,omitzero"`
	Output      figure       `json:"output_tokens,omitzero"`
	Details     tokenDetails `json:"output_tokens_details,omitzero"`
	ServiceTier string       `json:"service_tier,omitempty"`
}

func newAnthropicUsage(u *Usage, tier string) *anthropicUsage {
	if u == nil {
		return nil
	}
	out := &anthropicUsage{Input: figure(u.Input), CacheWrite: figure(u.CacheWrite), CacheRead: figure(u.CacheRead), Output: figure(u.Output),
		Details: tokenDetails{Thinking: figure(u.Reasoning)}, ServiceTier: tier}
	out.Creation.Minutes, out.Creation.Hour = figure(u.CacheWrite5m), figure(u.CacheWrite1h)
	return out
}

func newAnthropicReply(r *Reply) *anthropicReply {
	return &anthropicReply{ID: r.ID, Type: "message", Role: Assistant, Model: r.Model, Provider: r.Provider, Content: anthropicBlocks(r.parts()),
		anthropicStop: anthropicStop{Reason: orNull(r.stopWord(Anthropic))}, Usage: newAnthropicUsage(r.Usage, r.ServiceTier)}
}

type anthropicEvent struct {
	Type    string          `json:"type"`
	Index   *int            `json:"index,omitempty"`
	Message *anthropicReply `json:"message,omitempty"`
	Block   *anthropicBlock `json:"content_block,omitempty"`
	Delta   any             `json:"delta,omitempty"`
	Usage   *anthropicUsage `json:"usage,omitempty"`
}

func (e anthropicEvent) bytes() []byte { return event(e.Type, e) }

type anthropicStreamer struct {
	head   Reply
	blocks int
	open   string // the open block's type
	index  int    // of the open tool call
}

func (s *anthropicStreamer) start() []byte {
	return anthropicEvent{Type: "message_start", Message: newAnthropicReply(&s.head)}.bytes()
}

// begin opens a block for p, unless one of its kind is open.
func (s *anthropicStreamer) begin(p Part) []byte {
	block := anthropicBlocks([]Part{p})[0]
	if block.Type == s.open {
		return nil
	}
	out := s.end()
	s.open = block.Type
	out = append(out, anthropicEvent{Type: "content_block_start", Index: &s.blocks, Block: &block}.bytes()...)
	if s.blocks == 0 {
		out = append(out, anthropicEvent{Type: "ping"}.bytes()...)
	}
	return out
}

func (s *anthropicStreamer) end() []byte {
	if s.open == "" {
		return nil
	}
	out := anthropicEvent{Type: "content_block_stop", Index: &s.blocks}.bytes()
	s.open = ""
	s.blocks++
	return out
}

func (s *anthropicStreamer) delta(d anthropicBlock) []byte {
	return anthropicEvent{Type: "content_block_delta", Index: &s.blocks, Delta: d}.bytes()
}

func (s *anthropicStreamer) text(text string, _ []TokenLogprob) []byte {
	return slices.Concat(s.begin(Part{}), s.delta(anthropicBlock{Type: "text_delta", Text: &text}))
}

func (s *anthropicStreamer) thought(t Thought) []byte {
	out := s.begin(Part{Thought: &Thought{}})
	if t.Text != "" {
		out = append(out, s.delta(anthropicBlock{Type: "thinking_delta", Thinking: &t.Text})...)
	}
	if t.Signature != "" {
		out = slices.Concat(out, s.delta(anthropicBlock{Type: "signature_delta", Signature: &t.Signature}), s.end())
	}
	return out
}

func (s *anthropicStreamer) toolCall(index int, c ToolCall) []byte {
	var out []byte
	if index != s.index {
		out, s.index = s.end(), index
	}
	return slices.Concat(out, s.begin(Part{ToolCall: &ToolCall{ID: c.ID, Name: c.Name}}), s.delta(anthropicBlock{Type: "input_json_delta", Partial: &c.Arguments}))
}

func (s *anthropicStreamer) usage(u *Usage) []byte {
	return anthropicEvent{Type: "message_delta", Delta: anthropicStop{}, Usage: newAnthropicUsage(u, "")}.bytes()
}

func (s *anthropicStreamer) finish(end *Reply) []byte {
	last := anthropicEvent{Type: "message_delta", Delta: anthropicStop{Reason: orNull(end.stopWord(Anthropic))},
		Usage: newAnthropicUsage(end.Usage, cmp.Or(end.ServiceTier, s.head.ServiceTier))}
	return slices.Concat(s.end(), last.bytes(), anthropicEvent{Type: "message_stop"}.bytes())
}
