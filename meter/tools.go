package meter

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/llmverify/llm-verify/wire"
)

// maxNesting bounds the walk of a schema. What lies deeper is counted as its JSON.
const maxNesting = 32

func (t *tally) tools(r *wire.Request) {
	prompt := t.Tools
	if r.ToolChoice.Mode == wire.ToolsRequired {
		prompt = cmp.Or(t.ForcedTools, prompt)
	}
	t.add(prompt + t.Tool*int64(len(r.Tools)))
	switch t.Style {
	case openAIStyle:
		t.openAITools(r)
	case geminiStyle:
		t.guess(0, -0.3*float64(t.Tool)*float64(len(r.Tools)), 0.3*float64(t.Tool)*float64(len(r.Tools)))
		t.loosely(0.25, func() {
			for _, tool := range r.Tools {
				t.text(tool.Name)
				t.text(tool.Description)
				t.geminiSchema(gjson.ParseBytes(tool.Parameters), 0)
			}
		})
	default:
		t.guess(0, -0.03*float64(prompt), 0.03*float64(prompt))
		before := t.mean - float64(prompt)
		for _, tool := range r.Tools {
			head, _ := json.Marshal([]string{tool.Description, tool.Name})
			t.text(`{"description": "name": "parameters": }`)
			t.text(string(head[1 : len(head)-1]))
			t.text(spaced(tool.Parameters))
		}
		if t.Style == "" { // an unknown template may leave the tools out, or spell them at length
			t.guess(0, before-t.mean, toolPrompt)
		}
	}
}

func (t *tally) openAITools(r *wire.Request) {
	t.loosely(0.05, func() { t.text(declarations(r.Tools)) })
	t.guess(0, -2, 2)
	if t.Dialect == wire.Chat {
		t.add(t.ChatTools)
	}
	if t.SharedSystem {
		t.joinSystem(r)
	} else if r.Tools[0].Description == "" {
		t.add(-1)
	}
	switch {
	case t.Dialect != wire.Chat || !t.SharedSystem:
	case r.ToolChoice.Name != "": // the answer is begun with the call
		t.text(r.ToolChoice.Name)
		t.add(4)
	case r.ToolChoice.Mode == wire.ToolsNone:
		t.add(1)
	}
}

// joinSystem corrects for text that follows the system prompt in its message,
// after a blank line that may merge with the prompt's last token.
func (t *tally) joinSystem(r *wire.Request) {
	if r.System == "" || t.exact == nil {
		return
	}
	end := r.System[max(0, len(r.System)-32):]
	t.add(int64(t.exact.Count(end+"\n\n")-t.exact.Count(end)) - t.Message)
}

func (t *tally) format(r *wire.Request) {
	f := r.Format
	switch t.Style {
	case openAIStyle:
		var b strings.Builder
		b.WriteString("# Response Formats\n\n## " + f.Name + "\n\n")
		comment(&b, f.Description)
		briefSchema(&b, gjson.ParseBytes(f.Schema), true, 0)
		t.loosely(0.05, func() { t.text(b.String()) })
		t.add(t.Format)
		t.guess(0, -4, 4)
		if t.Dialect == wire.Chat {
			t.add(t.ChatFormat)
			if t.SharedSystem && len(r.Tools) == 0 {
				t.joinSystem(r)
			}
		}
		if t.SharedSystem && len(r.Tools) > 0 {
			t.add(-t.Message)
		}
	case geminiStyle:
		// Only Vertex bills the schema, and only from Gemini 3 on.
		if t.Vertex && t.Format > 0 {
			t.loosely(0.4, func() { t.add(t.Format); t.text(spaced(f.Schema)) })
		} else if t.Vertex {
			t.guess(0, 0, float64(len(f.Schema))/4)
		}
	case claudeStyle:
		t.loosely(0.08, func() { t.add(t.Format); t.text(spaced(f.Schema)) })
	default: // some servers put the schema in the prompt, and most only constrain the output
		t.guess(0, 0, templateTokens+float64(len(f.Schema))/2)
	}
}

// briefSchema writes a schema as OpenAI shows it to the model: compact, and
// without the keywords that only constrain.
func briefSchema(b *strings.Builder, v gjson.Result, keywords bool, depth int) {
	if v.Type != gjson.JSON || depth > maxNesting {
		b.WriteString(scalar(v))
		return
	}
	b.WriteByte(v.Raw[0])
	separator := ""
	for key, item := range v.ForEach {
		if keywords && (key.Str == "required" || key.Str == "$schema" || key.Str == "additionalProperties" && item.IsBool()) {
			continue
		}
		b.WriteString(separator)
		if separator = ","; key.Type == gjson.String {
			b.WriteString(scalar(key) + ":")
		}
		briefSchema(b, item, !keywords || key.Str != "properties" && key.Str != "$defs", depth+1)
	}
	b.WriteByte(v.Raw[0] + 2) // ] and } are two after [ and {
}

// scalar returns a value as JSON, without the escapes that a client chose.
func scalar(v gjson.Result) string {
	if v.Type != gjson.String || !strings.Contains(v.Raw, `\u`) {
		return v.Raw
	}
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v.Str) // a string always encodes
	return strings.TrimSuffix(b.String(), "\n")
}

// spaced returns JSON with a space after each colon and comma, as Python writes it.
func spaced(raw []byte) string {
	var compact bytes.Buffer
	if json.Compact(&compact, raw) != nil {
		return string(raw)
	}
	var b strings.Builder
	var quoted, escaped bool
	for _, c := range compact.Bytes() {
		b.WriteByte(c)
		switch {
		case escaped:
			escaped = false
		case c == '\\':
			escaped = true
		case c == '"':
			quoted = !quoted
		case !quoted && (c == ':' || c == ','):
			b.WriteByte(' ')
		}
	}
	return b.String()
}

// geminiSchema adds the words of a schema, which Gemini counts without its syntax.
func (t *tally) geminiSchema(schema gjson.Result, depth int) {
	if depth > maxNesting {
		t.text(schema.Raw)
		return
	}
	for key, v := range schema.ForEach {
		switch key.Str {
		case "properties", "$defs":
			for name, property := range v.ForEach {
				t.add(t.Field)
				t.text(name.Str)
				t.geminiSchema(property, depth+1)
			}
		case "items", "anyOf", "oneOf", "allOf":
			for _, option := range v.Array() {
				t.add(t.Field / 3)
				t.geminiSchema(option, depth+1)
			}
		case "description", "title", "format", "enum", "required":
			t.leaves(v.Raw)
		}
	}
}

// leaves adds the keys and values of JSON without its syntax.
func (t *tally) leaves(raw string) {
	var words strings.Builder
	dec := json.NewDecoder(strings.NewReader(raw))
	dec.UseNumber()
	for {
		token, err := dec.Token()
		switch token := token.(type) {
		case string:
			words.WriteString(" " + token)
		case json.Number:
			t.text(token.String())
		case bool:
			t.add(1)
		}
		if err == io.EOF {
			t.text(words.String())
			return
		} else if err != nil {
			t.text(raw)
			return
		}
	}
}
