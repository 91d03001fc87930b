package wire

import (
	"fmt"
	"slices"
	"strings"
)

type response struct {
	ID         string  `json:"id,omitempty"`
	Object     string  `json:"object"`
	Created    int64   `json:"created_at"`
	Status     string  `json:"status,omitempty"`
	Error      *string `json:"error"`
	Incomplete *struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Model       string          `json:"model,omitempty"`
	Provider    string          `json:"provider,omitempty"`
	Output      []responsesItem `json:"output"`
	ServiceTier string          `json:"service_tier,omitempty"`
	Usage       *openAIUsage    `json:"usage"`
}

func newResponse(r *Reply, output []responsesItem) *response {
	out := &response{ID: r.ID, Object: "response", Created: r.Created, Status: r.stopWord(Responses), Model: r.Model, Provider: r.Provider,
		Output: append([]responsesItem{}, output...), ServiceTier: r.ServiceTier, Usage: newOpenAIUsage(Responses, r.Usage)}
	if r.Stop == StopLength || r.Stop == StopFiltered {
		out.Incomplete = new(struct {
			Reason string `json:"reason"`
		}{out.Status})
		out.Status = "incomplete"
	}
	return out
}

func responsesOutput(r *Reply) []responsesItem {
	var items []responsesItem
	for i, p := range r.parts() {
		item := responsesOutputItem(r.ID, i, p, r.Logprobs)
		if p.IsText() && r.Text == "" {
			item.Content = []responsesPart{{Type: "refusal", Refusal: r.Refusal}}
		}
		items = append(items, item)
	}
	return items
}

func responsesOutputItem(replyID string, index int, p Part, logprobs []TokenLogprob) responsesItem {
	var item responsesItem
	switch {
	case p.Thought != nil:
		item = responsesReasoning(*p.Thought)
		item.ID = "rs"
	case p.ToolCall != nil:
		item = responsesItem{ID: "fc", Type: "function_call", Status: "completed", CallID: p.ToolCall.ID, Name: p.ToolCall.Name, Arguments: &p.ToolCall.Arguments}
	default:
		item = responsesItem{ID: "msg", Type: "message", Status: "completed", Role: Assistant, Content: []responsesPart{outputText(p.Text, logprobs)}}
	}
	item.ID = fmt.Sprintf("%s_%s%02x", item.ID, strings.TrimPrefix(replyID, "resp_"), index)
	return item
}

func outputText(text string, logprobs []TokenLogprob) responsesPart {
	return responsesPart{Type: "output_text", Text: &text, Annotations: []struct{}{}, Logprobs: openAILogprobs(logprobs)}
}

type responsesEvent struct {
	Type         string          `json:"type"`
	Sequence     int             `json:"sequence_number"`
	Response     *response       `json:"response,omitempty"`
	ItemID       string          `json:"item_id,omitempty"`
	OutputIndex  *int            `json:"output_index,omitempty"`
	ContentIndex *int            `json:"content_index,omitempty"`
	SummaryIndex *int            `json:"summary_index,omitempty"`
	Item         *responsesItem  `json:"item,omitempty"`
	Part         *responsesPart  `json:"part,omitempty"`
	Delta        *string         `json:"delta,omitempty"`
	Text         *string         `json:"text,omitempty"`
	Arguments    *string         `json:"arguments,omitempty"`
	Logprobs     []openAILogprob `json:"logprobs,omitzero"`
	Code         string          `json:"code,omitempty"`
	Message      string          `json:"message,omitempty"`
	Param        string          `json:"param,omitempty"`
}

// responsesStreamer keeps every item, because closing events repeat them whole.
type responsesStreamer struct {
	head     Reply
	sequence int
	done     []responsesItem

	open     *responsesItem
	part     Part // what the open item holds, but for its text
	index    int  // of the open tool call
	content  []byte
	logprobs []TokenLogprob
}

func (s *responsesStreamer) emit(e responsesEvent) []byte {
	e.Sequence = s.sequence
	s.sequence++
	return event(e.Type, e)
}

// inItem emits an event that belongs to the open item.
func (s *responsesStreamer) inItem(kind string, e responsesEvent) []byte {
	e.Type, e.OutputIndex = "response."+kind, new(len(s.done))
	switch {
	case e.Item != nil:
		return s.emit(e)
	case s.part.Thought != nil:
		e.SummaryIndex = new(0)
	case s.part.IsText():
		e.ContentIndex = new(0)
	}
	e.ItemID = s.open.ID
	return s.emit(e)
}

func (s *responsesStreamer) start() []byte {
	r := newResponse(&s.head, nil)
	r.Status, r.Usage = "in_progress", nil
	return slices.Concat(s.emit(responsesEvent{Type: "response.created", Response: r}), s.emit(responsesEvent{Type: "response.in_progress", Response: r}))
}

func (s *responsesStreamer) begin(p Part) []byte {
	out := s.end()
	item := responsesOutputItem(s.head.ID, len(s.done), p, nil)
	if item.Status != "" {
		item.Status = "in_progress"
	}
	if p.IsText() {
		item.Content = []responsesPart{}
	}
	s.open, s.part = &item, p
	return append(out, s.inItem("output_item.added", responsesEvent{Item: &item})...)
}

func (s *responsesStreamer) end() []byte {
	if s.open == nil {
		return nil
	}
	var out []byte
	text := string(s.content)
	switch p := &s.part; {
	case p.ToolCall != nil:
		p.ToolCall.Arguments = text
		out = s.inItem("function_call_arguments.done", responsesEvent{Arguments: &text})
	case p.IsText():
		p.Text = text
		out = slices.Concat(s.inItem("output_text.done", responsesEvent{Text: &text, Logprobs: openAILogprobs(s.logprobs)}),
			s.inItem("content_part.done", responsesEvent{Part: new(outputText(text, s.logprobs))}))
	case text != "":
		p.Thought.Text = text
		out = slices.Concat(s.inItem("reasoning_summary_text.done", responsesEvent{Text: &text}),
			s.inItem("reasoning_summary_part.done", responsesEvent{Part: &responsesPart{Type: "summary_text", Text: &text}}))
	}
	item := responsesOutputItem(s.head.ID, len(s.done), s.part, s.logprobs)
	out = append(out, s.inItem("output_item.done", responsesEvent{Item: &item})...)
	s.done, s.open, s.content, s.logprobs = append(s.done, item), nil, nil, nil
	return out
}

func (s *responsesStreamer) add(kind string, e responsesEvent) []byte {
	s.content = append(s.content, *e.Delta...)
	return s.inItem(kind, e)
}

func (s *responsesStreamer) text(text string, logprobs []TokenLogprob) []byte {
	var out []byte
	if s.open == nil || !s.part.IsText() {
		out = slices.Concat(s.begin(Part{}), s.inItem("content_part.added", responsesEvent{Part: new(outputText("", nil))}))
	}
	s.logprobs = append(s.logprobs, logprobs...)
	return append(out, s.add("output_text.delta", responsesEvent{Delta: &text, Logprobs: openAILogprobs(logprobs)})...)
}

func (s *responsesStreamer) thought(t Thought) []byte {
	var out []byte
	if s.open == nil || s.part.Thought == nil || s.part.Thought.Signature != "" {
		out = s.begin(Part{Thought: &Thought{}})
	}
	s.part.Thought.Signature = t.Signature
	if t.Text == "" {
		return out
	}
	if len(s.content) == 0 {
		out = append(out, s.inItem("reasoning_summary_part.added", responsesEvent{Part: &responsesPart{Type: "summary_text", Text: new("")}})...)
	}
	return append(out, s.add("reasoning_summary_text.delta", responsesEvent{Delta: &t.Text})...)
}

func (s *responsesStreamer) toolCall(index int, c ToolCall) []byte {
	var out []byte
	if s.open == nil || s.part.ToolCall == nil || index != s.index {
		out, s.index = s.begin(Part{ToolCall: &ToolCall{ID: c.ID, Name: c.Name}}), index
	}
	if c.Arguments == "" {
		return out
	}
	return append(out, s.add("function_call_arguments.delta", responsesEvent{Delta: &c.Arguments})...)
}

func (s *responsesStreamer) usage(*Usage) []byte { return nil }

func (s *responsesStreamer) finish(end *Reply) []byte {
	out := s.end()
	r := newResponse(s.head.endedBy(end), s.done)
	kind := "response.completed"
	if r.Incomplete != nil {
		kind = "response.incomplete"
	}
	return append(out, s.emit(responsesEvent{Type: kind, Response: r})...)
}
