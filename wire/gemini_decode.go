package wire

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// protoFields keys an object's members in lower case and without underscores,
// since Google takes both inlineData and inline_data.
func protoFields(object gjson.Result) fields {
	f := fields{}
	for key, v := range fieldsOf(object) {
		f[strings.ToLower(strings.ReplaceAll(key, "_", ""))] = v
	}
	return f
}

// firstObject returns the first of the values that is an object, or nothing.
func firstObject(values ...gjson.Result) gjson.Result {
	if i := slices.IndexFunc(values, gjson.Result.IsObject); i >= 0 {
		return values[i]
	}
	return gjson.Result{}
}

// Google also takes one object where a list is due, so lists are read with Array.
func (r *Request) decodeGemini(doc gjson.Result) error {
	f := protoFields(doc)
	if inner := f["generatecontentrequest"]; inner.IsObject() { // the counting route's wrapper
		f = protoFields(inner)
	}
	if f["contents"].Type != gjson.JSON {
		return errors.New("the request has no contents list")
	}
	r.Model = strings.TrimPrefix(f["model"].Str, "models/")
	if f["cachedcontent"].Str != "" {
		r.unseen("cachedContent")
	}
	if system := r.decodeGeminiParts(f["systeminstruction"].Get("parts"), false); JoinText(system) != "" {
		r.addMessage(Message{Role: System, Parts: system}, false)
	}
	for _, v := range f["contents"].Array() {
		m := fieldsOf(v)
		r.Messages = append(r.Messages, Message{Role: decodeRole(m["role"].Str), Parts: r.decodeGeminiParts(m["parts"], false)})
	}
	for _, v := range f["tools"].Array() {
		tool := protoFields(v)
		for _, declaration := range tool["functiondeclarations"].Array() {
			t := protoFields(declaration)
			r.Tools = append(r.Tools, Tool{Name: t["name"].Str, Description: t["description"].Str, Parameters: rawObject(firstObject(t["parametersjsonschema"], t["parameters"]))})
			r.ProtoSchemas = r.ProtoSchemas || t["parameters"].IsObject()
		}
		delete(tool, "functiondeclarations")
		for _, name := range slices.Sorted(maps.Keys(tool)) {
			r.unseen(name)
		}
	}
	calling := protoFields(protoFields(f["toolconfig"])["functioncallingconfig"])
	switch mode := strings.ToLower(calling["mode"].Str); mode {
	case "any":
		r.ToolChoice.Mode = ToolsRequired
		if allowed := stringList(calling["allowedfunctionnames"]); len(allowed) == 1 {
			r.ToolChoice.Name = allowed[0]
		}
	case "auto", "none":
		r.ToolChoice.Mode = ToolMode(mode)
	}
	r.decodeGeminiConfig(protoFields(f["generationconfig"]))
	return nil
}

func (r *Request) decodeGeminiConfig(f fields) {
	r.MaxTokens, r.Stop = int(f["maxoutputtokens"].Int()), stringList(f["stopsequences"])
	r.Temperature, r.TopP = number(f["temperature"]), number(f["topp"])
	r.Logprobs, r.TopLogprobs = f["responselogprobs"].Bool(), int(f["logprobs"].Int())
	r.Choices = int(f["candidatecount"].Int())
	r.MediaResolution = strings.TrimPrefix(strings.ToLower(f["mediaresolution"].Str), "media_resolution_")
	if f["responsemimetype"].Str == "application/json" {
		r.Format = &Format{Schema: rawObject(firstObject(f["responsejsonschema"], f["responseschema"]))}
	}
	thinking := protoFields(f["thinkingconfig"])
	r.Effort = Effort(strings.ToLower(thinking["thinkinglevel"].Str))
	if r.Effort == "minimal" {
		r.Effort = EffortNone
	}
	if budget := thinking["thinkingbudget"]; budget.Exists() {
		r.Effort, r.EffortBudget = effortOf(budget.Int()), true
	}
}

func (r *Request) decodeGeminiParts(list gjson.Result, inResult bool) []Part {
	var parts []Part
	for _, v := range list.Array() {
		f := protoFields(v)
		signature := f["thoughtsignature"].Str
		switch {
		case f["text"].Exists() && f["thought"].Bool():
			parts = append(parts, Part{Thought: &Thought{Text: f["text"].Str, Signature: signature}})
		case f["text"].Exists():
			parts = append(parts, Part{Text: f["text"].Str})
		case f["inlinedata"].Exists():
			m := protoFields(f["inlinedata"])
			parts = append(parts, mediaPart(r.inlineMedia(m["mimetype"].Str, m["data"].Str)))
		case f["filedata"].Exists():
			m := protoFields(f["filedata"])
			media := r.media(m["fileuri"].Str)
			media.Type = m["mimetype"].Str
			parts = append(parts, mediaPart(media))
		case f["functioncall"].Exists():
			c := fieldsOf(f["functioncall"])
			parts = append(parts, Part{ToolCall: &ToolCall{ID: c["id"].Str, Name: c["name"].Str, Arguments: jsonText(c["args"]), Signature: signature}})
		case f["functionresponse"].Exists() && !inResult:
			c := fieldsOf(f["functionresponse"])
			inner := append([]Part{{Text: c["response"].Raw}}, r.decodeGeminiParts(c["parts"], true)...)
			parts = append(parts, Part{ToolResult: &ToolResult{CallID: c["id"].Str, Name: c["name"].Str, Parts: inner}})
		case signature == "" || len(f) > 1:
			r.unseen("server tool parts")
		}
	}
	return parts
}

func mediaPart(m *Media) Part {
	if strings.HasPrefix(m.Type, "image/") {
		return Part{Image: m}
	}
	return Part{Document: m}
}
