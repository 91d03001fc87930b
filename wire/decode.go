package wire

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// DecodeRequest reads a request body. What the neutral form cannot hold is
// dropped, and named in Unseen if it is billed. Audio and video become
// documents. Gemini's Model and Stream are in the path: see [Detect].
func DecodeRequest(d Dialect, body []byte) (*Request, error) {
	text := strings.TrimPrefix(string(body), byteOrderMark)
	if !valid(text) {
		return nil, fmt.Errorf("the request is not JSON: %w", cmp.Or(json.Unmarshal([]byte(text), new(struct{})), errors.New("invalid value")))
	}
	doc := gjson.Parse(text)
	if !doc.IsObject() {
		return nil, errors.New("the request is not a JSON object")
	}
	r := &Request{}
	var err error
	switch f := fieldsOf(doc); d {
	case Chat:
		err = r.decodeChat(f)
	case Responses:
		err = r.decodeResponses(f)
	case Anthropic:
		err = r.decodeAnthropic(f)
	case Gemini:
		err = r.decodeGemini(doc)
	default:
		err = unknownDialect(d)
	}
	if err != nil {
		return nil, err
	}
	r.nameResults()
	return r, nil
}

// fields is an object's members, found in one pass. Nulls are left out.
type fields map[string]gjson.Result

func fieldsOf(object gjson.Result) fields {
	f := fields{}
	for key, v := range object.ForEach {
		if v.Type != gjson.Null {
			f[key.Str] = v
		}
	}
	return f
}

// decodeShared reads the settings that all but Gemini spell alike.
func (r *Request) decodeShared(f fields) {
	r.Model, r.Stream = f["model"].Str, f["stream"].Bool()
	r.Temperature, r.TopP = number(f["temperature"]), number(f["top_p"])
	r.TopLogprobs = int(f["top_logprobs"].Int())
	r.SerialTools = f["parallel_tool_calls"].Raw == "false"
}

func number(v gjson.Result) *float64 {
	if v.Type != gjson.Number {
		return nil
	}
	return new(v.Num)
}

// stringList reads a list of strings, or one string.
func stringList(v gjson.Result) []string {
	var list []string
	for _, s := range v.Array() {
		list = append(list, s.Str)
	}
	return list
}

func rawObject(v gjson.Result) json.RawMessage {
	if !v.IsObject() {
		return nil
	}
	return json.RawMessage(v.Raw)
}

func (r *Request) unseen(what string) { r.Unseen = appendOnce(r.Unseen, cmp.Or(what, "untyped")) }

// unseenFields notes each of the named fields that the request sets.
func (r *Request) unseenFields(f fields, names ...string) {
	for _, name := range names {
		if v := f[name]; v.Exists() && v.Raw != "[]" && v.Raw != `""` {
			r.unseen(name)
		}
	}
}

// cacheMark reports whether a block carries a cache marker.
func (r *Request) cacheMark(f fields) bool {
	r.CacheHour = r.CacheHour || f["cache_control"].Get("ttl").Str == "1h"
	return f["cache_control"].IsObject() || f["prompt_cache_breakpoint"].IsObject()
}

// addMessage takes the first instructions for the system prompt.
func (r *Request) addMessage(m Message, blocks bool) {
	if m.Role != System || len(r.Messages) > 0 || r.System != "" || JoinText(m.Parts) == "" {
		r.Messages = append(r.Messages, m)
		return
	}
	r.System, r.SystemBlocks = JoinText(m.Parts), blocks
	r.SystemCache = m.Parts[len(m.Parts)-1].Cache
	if len(m.Parts) > 1 {
		r.SystemParts = m.Parts
	}
}

// addItem takes a part that the OpenAI dialects send as a message of its own:
// it joins the assistant's turn, or the tool results before it.
func (r *Request) addItem(role Role, p Part) {
	if n := len(r.Messages); n > 0 {
		last := &r.Messages[n-1]
		if k := len(last.Parts); last.Role == role && k > 0 && (role == Assistant || last.Parts[k-1].ToolResult != nil) {
			last.Parts = append(last.Parts, p)
			return
		}
	}
	r.Messages = append(r.Messages, Message{Role: role, Parts: []Part{p}})
}

func decodeRole(role string) Role {
	switch role {
	case "assistant", "model":
		return Assistant
	case "system", "developer":
		return System
	}
	return User
}

// nameResults gives each tool result the name of its call, which Gemini needs.
func (r *Request) nameResults() {
	names := map[string]string{}
	for _, m := range r.Messages {
		for _, p := range m.Parts {
			if p.ToolCall != nil {
				names[p.ToolCall.ID] = p.ToolCall.Name
			} else if p.ToolResult != nil {
				setFirst(&p.ToolResult.Name, names[p.ToolResult.CallID])
			}
		}
	}
}

// media reads a data URL, or notes that the content is elsewhere.
func (r *Request) media(address string) *Media {
	header, data, _ := strings.Cut(address, ",")
	if mime, ok := strings.CutPrefix(header, "data:"); ok {
		mime, _, _ = strings.Cut(mime, ";")
		return r.inlineMedia(mime, data)
	}
	r.unseen(MediaByReference)
	return &Media{URL: address}
}

// inlineMedia decodes base64 in either alphabet, since Google's clients send the URL-safe one.
func (r *Request) inlineMedia(mime, encoded string) *Media {
	encoding := base64.RawStdEncoding
	if strings.ContainsAny(encoded, "-_") {
		encoding = base64.RawURLEncoding
	}
	data, err := encoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	if err != nil {
		r.unseen("media that is not base64")
	}
	return &Media{Type: mime, Data: data}
}

// effortOf returns the level nearest to a budget of thinking tokens.
func effortOf(budget int64) Effort {
	switch {
	case budget == 0:
		return EffortNone
	case budget > 0 && budget < int64(EffortMedium.budget()):
		return EffortLow
	case budget <= 2*int64(EffortMedium.budget()): // Gemini's -1 lets the model choose
		return EffortMedium
	}
	return EffortHigh
}
