package wire

import (
	"cmp"
	"encoding/json"
)

type responsesRequest struct {
	Model        string          `json:"model"`
	Instructions string          `json:"instructions,omitempty"`
	Input        []responsesItem `json:"input"`
	MaxTokens    int             `json:"max_output_tokens,omitempty"`
	Temperature  *float64        `json:"temperature,omitempty"`
	TopP         *float64        `json:"top_p,omitempty"`
	Stream       bool            `json:"stream,omitempty"`
	Include      []string        `json:"include,omitempty"`
	TopLogprobs  int             `json:"top_logprobs,omitempty"`
	Tools        []responsesTool `json:"tools,omitempty"`
	ToolChoice   any             `json:"tool_choice,omitempty"`
	Text         struct {
		Format responsesFormat `json:"format"`
	} `json:"text,omitzero"`
	Reasoning struct {
		Effort Effort `json:"effort"`
	} `json:"reasoning,omitzero"`
}

// A responsesItem is an element of a request's input or of a reply's output.
type responsesItem struct {
	ID        string          `json:"id,omitempty"`
	Type      string          `json:"type"`
	Status    string          `json:"status,omitempty"`
	Role      Role            `json:"role,omitempty"`
	Content   any             `json:"content,omitempty"` // string or []responsesPart
	CallID    string          `json:"call_id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments *string         `json:"arguments,omitempty"`
	Output    any             `json:"output,omitempty"` // as Content
	Summary   []responsesPart `json:"summary,omitzero"`
	Encrypted string          `json:"encrypted_content,omitempty"`
}

type responsesPart struct {
	Type        string     `json:"type"`
	Text        *string    `json:"text,omitempty"`
	Refusal     string     `json:"refusal,omitempty"`
	Annotations []struct{} `json:"annotations,omitzero"`
	Logprobs    any        `json:"logprobs,omitempty"`
	ImageURL    string     `json:"image_url,omitempty"`
	Detail      string     `json:"detail,omitempty"`
	FileURL     string     `json:"file_url,omitempty"`
	openAIFile
}

type responsesTool struct {
	Type        string          `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
	Strict      *bool           `json:"strict,omitempty"` // true when left out, unlike Chat's
}

type responsesFormat struct {
	Type        string          `json:"type"`
	Name        string          `json:"name,omitempty"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty"`
	Strict      bool            `json:"strict,omitempty"`
}

const includeLogprobs = "message.output_text.logprobs"

func newResponsesRequest(r *Request) *responsesRequest {
	out := &responsesRequest{Input: []responsesItem{}, Model: r.Model, MaxTokens: r.MaxTokens, Temperature: r.Temperature, TopP: r.TopP, Stream: r.Stream}
	out.Reasoning.Effort = r.Effort
	if r.SystemBlocks && r.System != "" {
		out.Input = append(out.Input, responsesItem{Type: "message", Role: System, Content: responsesParts(System, []Part{{Text: r.System}})})
	} else {
		out.Instructions = r.System
	}
	for _, m := range r.Messages {
		out.Input = appendResponsesItems(out.Input, m)
	}
	if r.Logprobs {
		out.Include, out.TopLogprobs = []string{includeLogprobs}, r.TopLogprobs
	}
	for _, t := range r.Tools {
		out.Tools = append(out.Tools, responsesTool{Type: "function", Name: t.Name, Description: t.Description, Parameters: t.schema(), Strict: &t.Strict})
	}
	switch c := r.ToolChoice; {
	case c.Name != "":
		out.ToolChoice = responsesTool{Type: "function", Name: c.Name}
	case c.Mode != "":
		out.ToolChoice = c.Mode
	}
	switch f := r.Format; {
	case f == nil:
	case len(f.Schema) == 0:
		out.Text.Format.Type = "json_object"
	default:
		out.Text.Format = responsesFormat{Type: "json_schema", Name: cmp.Or(f.Name, "reply"), Description: f.Description, Schema: f.Schema, Strict: !f.Loose}
	}
	return out
}

func appendResponsesItems(list []responsesItem, m Message) []responsesItem {
	var content []Part
	flush := func() {
		if len(content) > 0 {
			list = append(list, responsesItem{Type: "message", Role: m.Role, Content: responsesContent(m.Role, content)})
			content = nil
		}
	}
	for _, p := range m.Parts {
		switch {
		case p.ToolCall != nil:
			flush()
			list = append(list, responsesItem{Type: "function_call", CallID: p.ToolCall.ID, Name: p.ToolCall.Name, Arguments: &p.ToolCall.Arguments})
		case p.ToolResult != nil:
			flush()
			list = append(list, responsesItem{Type: "function_call_output", CallID: p.ToolResult.CallID, Output: responsesContent(User, p.ToolResult.Parts)})
		case p.Thought != nil:
			flush()
			list = append(list, responsesReasoning(*p.Thought))
		default:
			content = append(content, p)
		}
	}
	flush()
	return list
}

func responsesReasoning(t Thought) responsesItem {
	item := responsesItem{Type: "reasoning", Summary: []responsesPart{}, Encrypted: t.Signature}
	if t.Text != "" {
		item.Summary = append(item.Summary, responsesPart{Type: "summary_text", Text: &t.Text})
	}
	return item
}

func responsesContent(role Role, parts []Part) any {
	if isOneText(parts) {
		return parts[0].Text
	}
	return responsesParts(role, parts)
}

func responsesParts(role Role, parts []Part) []responsesPart {
	out := make([]responsesPart, len(parts))
	for i, p := range parts {
		switch {
		case p.Image != nil:
			out[i] = responsesPart{Type: "input_image", ImageURL: p.Image.address(), Detail: p.Image.Detail}
		case p.Document != nil && p.Document.URL != "":
			out[i] = responsesPart{Type: "input_file", FileURL: p.Document.URL}
		case p.Document != nil:
			out[i] = responsesPart{Type: "input_file", openAIFile: openAIFile{Filename: "document.pdf", FileData: p.Document.address()}}
		case role == Assistant:
			out[i] = responsesPart{Type: "output_text", Text: &p.Text}
		default:
			out[i] = responsesPart{Type: "input_text", Text: &p.Text}
		}
	}
	return out
}
