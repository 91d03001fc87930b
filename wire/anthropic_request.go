package wire

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
)

type anthropicRequest struct {
	Model       string             `json:"model"`
	MaxTokens   int                `json:"max_tokens,omitempty"`
	System      any                `json:"system,omitempty"` // string or []anthropicBlock
	Messages    []anthropicMessage `json:"messages"`
	Temperature *float64           `json:"temperature,omitempty"`
	TopP        *float64           `json:"top_p,omitempty"`
	Stop        []string           `json:"stop_sequences,omitempty"`
	Stream      bool               `json:"stream,omitempty"`
	Tools       []anthropicTool    `json:"tools,omitempty"`
	ToolChoice  anthropicSetting   `json:"tool_choice,omitzero"`
	Thinking    anthropicSetting   `json:"thinking,omitzero"`
	Output      struct {
		Effort Effort           `json:"effort,omitempty"`
		Format anthropicSetting `json:"format,omitzero"`
	} `json:"output_config,omitzero"`
}

// An anthropicSetting is any of the API's small objects that a type tells apart.
type anthropicSetting struct {
	Type   string          `json:"type"`
	Name   string          `json:"name,omitempty"`
	Budget int             `json:"budget_tokens,omitempty"`
	Schema json.RawMessage `json:"schema,omitempty"`
}

type anthropicMessage struct {
	Role    Role `json:"role"`
	Content any  `json:"content"` // string or []anthropicBlock
}

type anthropicBlock struct {
	Type      string           `json:"type"`
	Text      *string          `json:"text,omitempty"`
	Thinking  *string          `json:"thinking,omitempty"`
	Signature *string          `json:"signature,omitempty"`
	Source    *anthropicSource `json:"source,omitempty"`
	ID        string           `json:"id,omitempty"`
	Name      string           `json:"name,omitempty"`
	Input     any              `json:"input,omitempty"`
	Partial   *string          `json:"partial_json,omitempty"`
	ToolUseID string           `json:"tool_use_id,omitempty"`
	Content   any              `json:"content,omitempty"`
	Cache     anthropicSetting `json:"cache_control,omitzero"`
}

type anthropicSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type,omitempty"`
	Data      string `json:"data,omitempty"`
	URL       string `json:"url,omitempty"`
}

type anthropicTool struct {
	Name        string           `json:"name"`
	Description string           `json:"description,omitempty"`
	Schema      json.RawMessage  `json:"input_schema"`
	Strict      bool             `json:"strict,omitempty"`
	Cache       anthropicSetting `json:"cache_control,omitzero"`
}

func newAnthropicRequest(r *Request) *anthropicRequest {
	out := &anthropicRequest{Model: r.Model, MaxTokens: r.MaxTokens, Temperature: r.Temperature, TopP: r.TopP, Stop: r.Stop, Stream: r.Stream}
	switch {
	case r.System == "":
	case r.SystemBlocks || r.SystemCache:
		out.System = anthropicBlocks([]Part{{Text: r.System, Cache: r.SystemCache}})
	default:
		out.System = r.System
	}
	for _, m := range r.Messages {
		out.Messages = append(out.Messages, anthropicMessage{m.Role, anthropicContent(m.Parts)})
	}
	for _, t := range r.Tools {
		out.Tools = append(out.Tools, anthropicTool{t.Name, t.Description, t.schema(), t.Strict, cacheControl(t.Cache)})
	}
	switch c := r.ToolChoice; {
	case c.Name != "":
		out.ToolChoice = anthropicSetting{Type: "tool", Name: c.Name}
	case c.Mode == ToolsRequired:
		out.ToolChoice.Type = "any"
	default:
		out.ToolChoice.Type = string(c.Mode)
	}
	if r.Format != nil && len(r.Format.Schema) > 0 {
		out.Output.Format = anthropicSetting{Type: "json_schema", Schema: r.Format.Schema}
	}
	switch {
	case r.Effort == "":
	case r.Effort == EffortNone:
		out.Thinking.Type = "disabled"
	case r.EffortBudget:
		// The budget must be under max_tokens. A quarter is left for the answer.
		budget := min(r.Effort.budget(), cmp.Or(r.MaxTokens*3/4, r.Effort.budget()))
		out.Thinking = anthropicSetting{Type: "enabled", Budget: max(budget, EffortLow.budget())}
	default:
		out.Thinking.Type, out.Output.Effort = "adaptive", r.Effort
	}
	return out
}

func cacheControl(on bool) anthropicSetting {
	if on {
		return anthropicSetting{Type: "ephemeral"}
	}
	return anthropicSetting{}
}

func anthropicContent(parts []Part) any {
	if isOneText(parts) && !parts[0].Cache {
		return parts[0].Text
	}
	return anthropicBlocks(parts)
}

func anthropicBlocks(parts []Part) []anthropicBlock {
	out := make([]anthropicBlock, len(parts))
	for i, p := range parts {
		switch {
		case p.Image != nil:
			out[i] = anthropicBlock{Type: "image", Source: newAnthropicSource(p.Image)}
		case p.Document != nil:
			out[i] = anthropicBlock{Type: "document", Source: newAnthropicSource(p.Document)}
		case p.Thought != nil:
			out[i] = anthropicBlock{Type: "thinking", Thinking: &p.Thought.Text, Signature: &p.Thought.Signature}
		case p.ToolCall != nil:
			out[i] = anthropicBlock{Type: "tool_use", ID: p.ToolCall.ID, Name: p.ToolCall.Name, Input: p.ToolCall.object()}
		case p.ToolResult != nil:
			out[i] = anthropicBlock{Type: "tool_result", ToolUseID: p.ToolResult.CallID, Content: anthropicContent(p.ToolResult.Parts)}
		default:
			out[i] = anthropicBlock{Type: "text", Text: &p.Text}
		}
		out[i].Cache = cacheControl(p.Cache)
	}
	return out
}

func newAnthropicSource(m *Media) *anthropicSource {
	switch {
	case m.URL != "":
		return &anthropicSource{Type: "url", URL: m.URL}
	case m.Type == "text/plain":
		return &anthropicSource{Type: "text", MediaType: m.Type, Data: string(m.Data)}
	}
	return &anthropicSource{Type: "base64", MediaType: m.Type, Data: base64.StdEncoding.EncodeToString(m.Data)}
}
