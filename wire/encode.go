package wire

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
)

// EncodeRequest returns r as a JSON body. What d cannot express is left out:
// [Request.Params] says what is sent.
func EncodeRequest(d Dialect, r *Request) ([]byte, error) {
	var body any
	switch d {
	case Chat:
		body = newChatRequest(r)
	case Responses:
		body = newResponsesRequest(r)
	case Anthropic:
		body = newAnthropicRequest(r)
	case Gemini:
		body = newGeminiRequest(r)
	default:
		return nil, unknownDialect(d)
	}
	data, err := marshal(body)
	if err != nil {
		return nil, fmt.Errorf("encode %s request: %w", d, err)
	}
	return data, nil
}

// marshal leaves <, > and & as they are, as the vendors' own clients do.
func marshal(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}

// address returns the media's own URL, or else a data URL.
func (m *Media) address() string {
	if m.URL != "" {
		return m.URL
	}
	return "data:" + m.Type + ";base64," + base64.StdEncoding.EncodeToString(m.Data)
}

// schema returns the tool's parameters, which several APIs require.
func (t Tool) schema() json.RawMessage {
	if len(t.Parameters) == 0 {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return t.Parameters
}

// object returns the arguments for a dialect that carries them as JSON and not
// as text. Broken ones go as a string.
func (c *ToolCall) object() any {
	switch {
	case c.Arguments == "":
		return struct{}{}
	case valid(c.Arguments):
		return json.RawMessage(c.Arguments)
	}
	return c.Arguments
}

// IsText reports whether the part is plain text.
func (p Part) IsText() bool {
	return p.Image == nil && p.Document == nil && p.Thought == nil && p.ToolCall == nil && p.ToolResult == nil
}

// JoinText returns the text of the text parts, with a newline between them.
func JoinText(parts []Part) string {
	var texts []string
	for _, p := range parts {
		if p.IsText() {
			texts = append(texts, p.Text)
		}
	}
	return strings.Join(texts, "\n")
}

func isOneText(parts []Part) bool { return len(parts) == 1 && parts[0].IsText() }

// budget returns the thinking tokens for an effort. 1,024 is the least that
// Anthropic takes, and 24,576 the most that Gemini Flash does.
func (e Effort) budget() int {
	switch e {
	case EffortNone:
		return 0
	case EffortLow:
		return 1024
	case EffortMedium:
		return 4096
	}
	return 16384
}
