package meter

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/llmverify/llm-verify/wire"
)

// Framing is what a model's API adds to the text of a request, in tokens.
type Framing struct {
	// Style is how tools and schemas are written out: openai, claude or gemini.
	// With none, the chat template is unknown and the count's interval is wide.
	Style string `json:"style,omitempty"`

	Request   int64 `json:"request,omitempty"`   // once
	Message   int64 `json:"message,omitempty"`   // each message
	Assistant int64 `json:"assistant,omitempty"` // more for each earlier answer

	Tools       int64 `json:"tools,omitempty"`        // the hidden prompt for tools
	ForcedTools int64 `json:"forced_tools,omitempty"` // in its place when a call is required
	ChatTools   int64 `json:"chat_tools,omitempty"`   // more on OpenAI Chat
	Tool        int64 `json:"tool,omitempty"`         // each tool
	Field       int64 `json:"field,omitempty"`        // each of Gemini's parameters, or Claude's arguments
	Call        int64 `json:"call,omitempty"`         // each call with its result
	Parallel    int64 `json:"parallel,omitempty"`     // more for each further call of a turn
	// SharedSystem says that tools go into the system prompt's message.
	SharedSystem bool `json:"shared_system,omitempty"`

	Format     int64 `json:"format,omitempty"`      // around an output schema
	ChatFormat int64 `json:"chat_format,omitempty"` // more on OpenAI Chat

	Thinking int64 `json:"thinking,omitempty"` // with a thinking budget
	Adaptive int64 `json:"adaptive,omitempty"` // with adaptive thinking
	// KeepsThoughts says that the thinking of earlier turns is billed as input.
	KeepsThoughts bool `json:"keeps_thoughts,omitempty"`

	Image ImageRule `json:"image,omitzero"`
	Page  int64     `json:"page,omitempty"` // each page of a PDF, beside its text
}

const (
	openAIStyle = "openai"
	claudeStyle = "claude"
	geminiStyle = "gemini"
)

// templateTokens is the most that the chat templates of open models were seen
// to add, and toolPrompt the most that one adds for tools.
const (
	templateTokens = 100
	toolPrompt     = 400
)

func (t *tally) request(r *wire.Request) {
	t.unseen, t.resolution = slices.Clone(r.Unseen), r.MediaResolution
	t.add(t.Framing.Request)
	switch {
	case t.Style == "":
		t.guess(0, -float64(t.Framing.Request+t.Message), float64(max(templateTokens, t.Model.Overhead)))
	case t.Style != openAIStyle || !t.Model.Known || t.Tokenizer != nil:
		t.guess(0, -1, 2)
	}
	t.preamble(r)
	turn := -1 // the last message in which the user speaks
	for i, m := range r.Messages {
		if m.Role == wire.User && !slices.ContainsFunc(m.Parts, func(p wire.Part) bool { return p.ToolResult != nil }) {
			turn = i
		}
	}
	for i, m := range r.Messages {
		t.message(m, i > turn)
	}
}

// preamble adds the system prompt and what the API puts beside it.
func (t *tally) preamble(r *wire.Request) {
	if r.System != "" {
		if t.Style != claudeStyle {
			t.add(t.Message)
		}
		if len(r.SystemParts) > 0 {
			t.parts(r.SystemParts, false)
		} else {
			t.text(r.System)
		}
	}
	if len(r.Tools) > 0 {
		t.tools(r)
	}
	if r.Format != nil && len(r.Format.Schema) > 0 {
		t.format(r)
	}
	if r.Effort != "" && r.Effort != wire.EffortNone {
		t.loosely(0.1, func() {
			if r.EffortBudget {
				t.add(t.Thinking)
			} else {
				t.add(t.Adaptive)
			}
		})
	}
}

// message adds one message. It is current if no user has spoken since.
func (t *tally) message(m wire.Message, current bool) {
	var calls, spoken int64
	for _, p := range m.Parts {
		switch {
		case p.ToolCall != nil:
			calls++
		case p.ToolResult == nil && p.Thought == nil && (p.Text != "" || !p.IsText()):
			spoken++
		}
	}
	// OpenAI's calls and results are messages of their own, which Call covers.
	if t.Style != openAIStyle || spoken > 0 || calls == 0 && !slices.ContainsFunc(m.Parts, func(p wire.Part) bool { return !p.IsText() }) {
		t.add(t.Message)
		if m.Role == wire.Assistant {
			t.add(t.Assistant)
		}
	}
	if m.Name != "" {
		t.text(m.Name)
		t.add(1)
	}
	t.loosely(1, func() { t.add(t.Parallel * max(0, calls-1)) })
	t.parts(m.Parts, current)
}

func (t *tally) parts(parts []wire.Part, current bool) {
	for _, p := range parts {
		switch {
		case p.Image != nil:
			t.image(p.Image)
		case p.Document != nil:
			t.document(p.Document)
		case p.Thought != nil:
			t.thought(p.Thought, current)
		case p.ToolCall != nil:
			t.call(p.ToolCall)
			t.thought(&wire.Thought{Signature: p.ToolCall.Signature}, current)
		case p.ToolResult != nil:
			t.result(p.ToolResult)
		default:
			t.text(p.Text)
		}
	}
}

func (t *tally) call(c *wire.ToolCall) {
	t.loosely(0.25, func() {
		t.add(t.Call)
		if t.Dialect == wire.Chat && t.ChatTools > 0 {
			t.add(2)
		}
	})
	t.text(c.Name)
	switch t.Style {
	case geminiStyle:
		t.loosely(0.5, func() { t.leaves(c.Arguments) })
	case claudeStyle:
		for range gjson.Parse(c.Arguments).ForEach {
			t.loosely(0.25, func() { t.add(t.Field) })
		}
		fallthrough
	default:
		t.text(c.Arguments)
	}
}

func (t *tally) result(r *wire.ToolResult) {
	if t.Style != claudeStyle {
		t.text(r.Name)
	}
	for i, p := range r.Parts {
		if t.Style == geminiStyle && p.IsText() {
			t.loosely(0.3, func() { t.leaves(p.Text) })
		} else {
			t.parts(r.Parts[i:i+1], false)
		}
	}
}

// thought adds reasoning that is sent back. What is billed is the full
// reasoning, which the signature holds in about five characters a token; the
// text may be only a summary.
func (t *tally) thought(th *wire.Thought, current bool) {
	sealed := float64(len(th.Signature))
	switch {
	case t.Style == openAIStyle || !current && !t.KeepsThoughts && t.Style != geminiStyle:
	case t.Style != geminiStyle:
		t.loosely(0.2, func() { t.text(th.Text) })
		t.guess(0, 0, sealed/4)
	case current && (!t.Vertex || t.Image.Kind != "flat"): // Vertex does not bill them from Gemini 3 on
		t.guess(sealed/7, 0, sealed/4)
	default:
		t.guess(0, 0, sealed/4)
	}
}
