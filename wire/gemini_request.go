package wire

import (
	"encoding/json"
	"strings"
)

type geminiRequest struct {
	System     *geminiContent  `json:"systemInstruction,omitempty"`
	Contents   []geminiContent `json:"contents"`
	Tools      []geminiTool    `json:"tools,omitempty"`
	ToolConfig struct {
		Calling struct {
			Mode    string   `json:"mode"`
			Allowed []string `json:"allowedFunctionNames,omitempty"`
		} `json:"functionCallingConfig"`
	} `json:"toolConfig,omitzero"`
	Config struct {
		MaxTokens   int             `json:"maxOutputTokens,omitempty"`
		Temperature *float64        `json:"temperature,omitempty"`
		TopP        *float64        `json:"topP,omitempty"`
		Stop        []string        `json:"stopSequences,omitempty"`
		Logprobs    bool            `json:"responseLogprobs,omitempty"`
		TopLogprobs int             `json:"logprobs,omitempty"`
		MIMEType    string          `json:"responseMimeType,omitempty"`
		Schema      json.RawMessage `json:"responseJsonSchema,omitempty"`
		Thinking    struct {
			Level  string `json:"thinkingLevel,omitempty"`
			Budget *int   `json:"thinkingBudget,omitempty"`
		} `json:"thinkingConfig,omitzero"`
	} `json:"generationConfig,omitzero"`
}

type geminiContent struct {
	Role  string       `json:"role,omitempty"`
	Parts []geminiPart `json:"parts,omitempty"`
}

type geminiPart struct {
	Text      *string         `json:"text,omitempty"`
	Thought   bool            `json:"thought,omitempty"`
	Inline    *geminiMedia    `json:"inlineData,omitempty"`
	File      *geminiMedia    `json:"fileData,omitempty"`
	Call      *geminiFunction `json:"functionCall,omitempty"`
	Response  *geminiFunction `json:"functionResponse,omitempty"`
	Signature string          `json:"thoughtSignature,omitempty"`
}

type geminiMedia struct {
	MIMEType string `json:"mimeType,omitempty"`
	Data     []byte `json:"data,omitempty"`
	URI      string `json:"fileUri,omitempty"`
}

// A geminiFunction is a function's declaration, call or result.
type geminiFunction struct {
	ID          string          `json:"id,omitempty"`
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parametersJsonSchema,omitempty"`
	Args        any             `json:"args,omitempty"`
	Response    any             `json:"response,omitempty"`
}

type geminiTool struct {
	Functions []geminiFunction `json:"functionDeclarations"`
}

func newGeminiRequest(r *Request) *geminiRequest {
	out := &geminiRequest{}
	if r.System != "" {
		out.System = &geminiContent{Parts: []geminiPart{{Text: &r.System}}}
	}
	for _, m := range r.Messages {
		role := "user"
		if m.Role == Assistant {
			role = "model"
		}
		out.Contents = append(out.Contents, geminiContent{role, geminiParts(m.Parts)})
	}
	if len(r.Tools) > 0 {
		out.Tools = make([]geminiTool, 1)
	}
	for _, t := range r.Tools {
		out.Tools[0].Functions = append(out.Tools[0].Functions, geminiFunction{Name: t.Name, Description: t.Description, Parameters: t.Parameters})
	}
	switch calling, c := &out.ToolConfig.Calling, r.ToolChoice; {
	case c.Name != "":
		calling.Mode, calling.Allowed = "ANY", []string{c.Name}
	case c.Mode == ToolsRequired:
		calling.Mode = "ANY"
	default:
		calling.Mode = strings.ToUpper(string(c.Mode))
	}
	c := &out.Config
	c.MaxTokens, c.Temperature, c.TopP = r.MaxTokens, r.Temperature, r.TopP
	if len(r.Stop) > 0 {
		c.Stop = r.Stop
	}
	if r.Logprobs {
		c.Logprobs, c.TopLogprobs = true, r.TopLogprobs
	}
	if r.Format != nil {
		c.MIMEType, c.Schema = "application/json", r.Format.Schema
	}
	switch {
	case r.Effort == "":
	case r.EffortBudget:
		c.Thinking.Budget = new(r.Effort.budget())
	case r.Effort == EffortNone:
		c.Thinking.Level = "MINIMAL" // the lowest level there is
	default:
		c.Thinking.Level = strings.ToUpper(string(r.Effort))
	}
	return out
}

func geminiParts(parts []Part) []geminiPart {
	var out []geminiPart
	for _, p := range parts {
		switch {
		case p.Image != nil:
			out = append(out, geminiMediaPart(p.Image))
		case p.Document != nil:
			out = append(out, geminiMediaPart(p.Document))
		case p.Thought != nil:
			out = append(out, geminiPart{Text: &p.Thought.Text, Thought: true, Signature: p.Thought.Signature})
		case p.ToolCall != nil:
			c := p.ToolCall
			out = append(out, geminiPart{Call: &geminiFunction{ID: c.ID, Name: c.Name, Args: c.object()}, Signature: c.Signature})
		case p.ToolResult != nil:
			// A result must be an object, and only Gemini 3 takes media inside one.
			t := p.ToolResult
			text := JoinText(t.Parts)
			var response any = map[string]string{"output": text}
			if strings.HasPrefix(text, "{") && valid(text) {
				response = json.RawMessage(text)
			}
			out = append(out, geminiPart{Response: &geminiFunction{ID: t.CallID, Name: t.Name, Response: response}})
			for _, inner := range t.Parts {
				if !inner.IsText() {
					out = append(out, geminiParts([]Part{inner})...)
				}
			}
		default:
			out = append(out, geminiPart{Text: &p.Text})
		}
	}
	return out
}

func geminiMediaPart(m *Media) geminiPart {
	if m.URL != "" {
		return geminiPart{File: &geminiMedia{MIMEType: m.Type, URI: m.URL}}
	}
	return geminiPart{Inline: &geminiMedia{MIMEType: m.Type, Data: m.Data}}
}
