package wire

import (
	"cmp"

	"github.com/sashabaranov/go-openai"
)

// chatRequest hides the fields that go-openai cannot encode faithfully: it
// drops a temperature of 0 and empty content, and has no file parts.
type chatRequest struct {
	Model    string        `json:"model"`
	Messages []chatMessage `json:"messages"`
	openai.ChatCompletionRequest
	Temperature *float64 `json:"temperature,omitempty"`
	TopP        *float64 `json:"top_p,omitempty"`
	Stream      bool     `json:"stream,omitempty"`
}

type chatMessage struct {
	Role       string            `json:"role,omitempty"`
	Name       string            `json:"name,omitempty"`
	Content    any               `json:"content"` // string, []chatPart or nil
	Reasoning  string            `json:"reasoning_content,omitempty"`
	Refusal    string            `json:"refusal,omitempty"`
	ToolCalls  []openai.ToolCall `json:"tool_calls,omitempty"`
	ToolCallID string            `json:"tool_call_id,omitempty"`
}

type chatPart struct {
	openai.ChatMessagePart
	File *openAIFile `json:"file,omitempty"`
}

type openAIFile struct {
	Filename string `json:"filename,omitempty"`
	FileData string `json:"file_data,omitempty"`
}

func newChatRequest(r *Request) *chatRequest {
	out := &chatRequest{Model: r.Model, Temperature: r.Temperature, TopP: r.TopP, Stream: r.Stream}
	out.Stop, out.ReasoningEffort = r.Stop, string(r.Effort)
	if r.CompletionLimit {
		out.MaxCompletionTokens = r.MaxTokens
	} else {
		out.MaxTokens = r.MaxTokens //nolint:staticcheck // Most servers but OpenAI's know only this spelling.
	}
	if r.Stream && r.StreamUsage {
		out.StreamOptions = &openai.StreamOptions{IncludeUsage: true}
	}
	if r.Logprobs {
		out.LogProbs, out.TopLogProbs = true, r.TopLogprobs
	}
	if r.System != "" {
		system := chatMessage{Role: openai.ChatMessageRoleSystem, Content: r.System}
		if r.SystemBlocks {
			system.Content = chatParts([]Part{{Text: r.System}})
		}
		out.Messages = append(out.Messages, system)
	}
	for _, m := range r.Messages {
		out.Messages = appendChatMessages(out.Messages, m)
	}
	for _, t := range r.Tools {
		out.Tools = append(out.Tools, openai.Tool{Type: openai.ToolTypeFunction, Function: &openai.FunctionDefinition{
			Name: t.Name, Description: t.Description, Strict: t.Strict, Parameters: t.schema(),
		}})
	}
	switch c := r.ToolChoice; {
	case c.Name != "":
		out.ToolChoice = openai.ToolChoice{Type: openai.ToolTypeFunction, Function: openai.ToolFunction{Name: c.Name}}
	case c.Mode != "":
		out.ToolChoice = c.Mode
	}
	switch f := r.Format; {
	case f == nil:
	case len(f.Schema) == 0:
		out.ResponseFormat = &openai.ChatCompletionResponseFormat{Type: openai.ChatCompletionResponseFormatTypeJSONObject}
	default:
		out.ResponseFormat = &openai.ChatCompletionResponseFormat{
			Type:       openai.ChatCompletionResponseFormatTypeJSONSchema,
			JSONSchema: &openai.ChatCompletionResponseFormatJSONSchema{Name: cmp.Or(f.Name, "reply"), Description: f.Description, Schema: f.Schema, Strict: !f.Loose},
		}
	}
	return out
}

// appendChatMessages gives each tool result a message of its own. Such a
// message holds only text, so its images go in the user message that follows.
func appendChatMessages(list []chatMessage, m Message) []chatMessage {
	out := chatMessage{Role: string(m.Role), Name: m.Name}
	var content []Part
	for _, p := range m.Parts {
		switch {
		case p.ToolResult != nil:
			list = append(list, chatMessage{Role: openai.ChatMessageRoleTool, ToolCallID: p.ToolResult.CallID, Content: JoinText(p.ToolResult.Parts)})
			for _, inner := range p.ToolResult.Parts {
				if !inner.IsText() {
					content = append(content, inner)
				}
			}
		case p.ToolCall != nil:
			out.ToolCalls = append(out.ToolCalls, chatToolCall(*p.ToolCall))
		case p.Thought != nil:
			out.Reasoning += p.Thought.Text
		default:
			content = append(content, p)
		}
	}
	switch {
	case isOneText(content):
		out.Content = content[0].Text
	case len(content) > 0:
		out.Content = chatParts(content)
	case len(out.ToolCalls) == 0:
		return list
	}
	return append(list, out)
}

func chatToolCall(c ToolCall) openai.ToolCall {
	return openai.ToolCall{ID: c.ID, Type: openai.ToolTypeFunction, Function: openai.FunctionCall{Name: c.Name, Arguments: c.Arguments}}
}

func chatParts(parts []Part) []chatPart {
	out := make([]chatPart, len(parts))
	for i, p := range parts {
		switch {
		case p.Image != nil:
			out[i].Type = openai.ChatMessagePartTypeImageURL
			out[i].ImageURL = &openai.ChatMessageImageURL{URL: p.Image.address(), Detail: openai.ImageURLDetail(p.Image.Detail)}
		case p.Document != nil:
			out[i].Type, out[i].File = "file", &openAIFile{Filename: "document.pdf", FileData: p.Document.address()}
		default:
			out[i].Type, out[i].Text = openai.ChatMessagePartTypeText, p.Text
		}
	}
	return out
}
