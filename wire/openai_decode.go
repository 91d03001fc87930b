package wire

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tidwall/gjson"
)

var errNoMessages = errors.New("the request has no messages list")

func (r *Request) decodeChat(f fields) error {
	if !f["messages"].IsArray() {
		return errNoMessages
	}
	r.decodeShared(f)
	r.CompletionLimit = f["max_completion_tokens"].Exists()
	r.MaxTokens = int(cmp.Or(f["max_completion_tokens"].Int(), f["max_tokens"].Int()))
	r.Stop, r.Choices = stringList(f["stop"]), int(f["n"].Int())
	r.StreamUsage = f["stream_options"].Get("include_usage").Bool()
	r.Logprobs = f["logprobs"].Bool()
	r.Effort = Effort(cmp.Or(f["reasoning_effort"].Str, f["reasoning"].Get("effort").Str))
	r.Format = decodeFormat(f["response_format"].Get("type").Str, f["response_format"].Get("json_schema"))
	r.unseenFields(f, "web_search_options", "preset", "plugins", "data_sources")
	for v := range each(f["messages"]) {
		r.decodeChatMessage(fieldsOf(v))
	}
	for v := range each(f["tools"]) {
		r.decodeOpenAITool(v.Get("type").Str, v.Get("function"), r.cacheMark(fieldsOf(v)))
	}
	for v := range each(f["functions"]) {
		r.decodeOpenAITool("function", v, false)
	}
	r.decodeOpenAIChoice(f["function_call"])
	r.decodeOpenAIChoice(f["tool_choice"])
	return nil
}

func (r *Request) decodeChatMessage(f fields) {
	role, parts := f["role"].Str, r.decodeOpenAIParts(f["content"])
	if role == "tool" || role == "function" {
		r.addItem(User, Part{ToolResult: &ToolResult{CallID: f["tool_call_id"].Str, Name: f["name"].Str, Parts: parts}, Cache: r.cacheMark(f)})
		return
	}
	if thought := cmp.Or(f["reasoning_content"].Str, f["reasoning"].Str); thought != "" {
		parts = slices.Insert(parts, 0, Part{Thought: &Thought{Text: thought}})
	}
	call := func(id string, function gjson.Result) {
		parts = append(parts, Part{ToolCall: &ToolCall{ID: id, Name: function.Get("name").Str, Arguments: jsonText(function.Get("arguments"))}})
	}
	for v := range each(f["tool_calls"]) {
		call(v.Get("id").Str, v.Get("function"))
	}
	if v := f["function_call"]; v.IsObject() {
		call("", v)
	}
	if r.cacheMark(f) && len(parts) > 0 {
		parts[len(parts)-1].Cache = true
	}
	r.unseenFields(f, "audio")
	r.addMessage(Message{Role: decodeRole(role), Name: f["name"].Str, Parts: parts}, f["content"].IsArray())
}

// decodeOpenAIParts reads the content of a Chat or Responses message.
func (r *Request) decodeOpenAIParts(content gjson.Result) []Part {
	if content.Type == gjson.String {
		return []Part{{Text: content.Str}}
	}
	var parts []Part
	for v := range each(content) {
		f := fieldsOf(v)
		p := Part{Cache: r.cacheMark(f)}
		switch kind := f["type"].Str; kind {
		case "text", "input_text", "output_text", "refusal":
			p.Text = cmp.Or(f["text"].Str, f["refusal"].Str)
		case "image_url", "input_image":
			image := f["image_url"]
			if image.IsObject() {
				f = fieldsOf(image)
				image = f["url"]
			}
			p.Image = r.media(image.Str)
			p.Image.Detail = f["detail"].Str
		case "file", "input_file":
			if kind == "file" {
				f = fieldsOf(f["file"])
			}
			p.Document = r.media(cmp.Or(f["file_data"].Str, f["file_url"].Str))
		case "input_audio":
			audio := fieldsOf(f["input_audio"])
			p.Document = r.inlineMedia("audio/"+audio["format"].Str, cmp.Or(audio["data"].Str, f["input_audio"].Str)) // Mistral takes a bare string
		default:
			r.unseen(kind)
			continue
		}
		parts = append(parts, p)
	}
	return parts
}

func (r *Request) decodeOpenAITool(kind string, function gjson.Result, cache bool) {
	if kind != "function" && kind != "" {
		r.unseen(kind)
		return
	}
	f := fieldsOf(function)
	if f["defer_loading"].Bool() {
		r.unseen("deferred tools")
		return
	}
	r.Tools = append(r.Tools, Tool{Name: f["name"].Str, Description: f["description"].Str, Parameters: rawObject(f["parameters"]), Strict: f["strict"].Bool(), Cache: cache})
}

func (r *Request) decodeOpenAIChoice(v gjson.Result) {
	if v.Type == gjson.String {
		r.ToolChoice.Mode = ToolMode(v.Str)
	} else if v.IsObject() {
		r.ToolChoice = ToolChoice{Mode: ToolMode(cmp.Or(v.Get("mode").Str, "required")), Name: cmp.Or(v.Get("function.name").Str, v.Get("name").Str)}
	}
}

func decodeFormat(kind string, v gjson.Result) *Format {
	switch kind {
	case "json_object":
		return &Format{}
	case "json_schema":
		return &Format{Name: v.Get("name").Str, Description: v.Get("description").Str, Schema: rawObject(v.Get("schema")), Loose: !v.Get("strict").Bool()}
	}
	return nil
}

func (r *Request) decodeResponses(f fields) error {
	r.decodeShared(f)
	r.System, r.MaxTokens = f["instructions"].Str, int(f["max_output_tokens"].Int())
	r.Logprobs = slices.Contains(stringList(f["include"]), includeLogprobs) || r.TopLogprobs > 0
	r.Effort = Effort(f["reasoning"].Get("effort").Str)
	r.Format = decodeFormat(f["text"].Get("format.type").Str, f["text"].Get("format"))
	r.unseenFields(f, "previous_response_id", "conversation", "prompt", "context_management")
	switch input := f["input"]; {
	case input.Type == gjson.String:
		r.Messages = UserText(input.Str)
	case input.IsArray():
		for v := range each(input) {
			r.decodeResponsesItem(fieldsOf(v))
		}
	case len(r.Unseen) == 0:
		return errors.New("the request has no input")
	}
	for v := range each(f["tools"]) {
		r.decodeOpenAITool(v.Get("type").Str, v, false)
	}
	r.decodeOpenAIChoice(f["tool_choice"])
	return nil
}

func (r *Request) decodeResponsesItem(f fields) {
	switch kind := f["type"].Str; kind {
	case "", "message":
		r.addMessage(Message{Role: decodeRole(f["role"].Str), Parts: r.decodeOpenAIParts(f["content"])}, f["content"].IsArray())
	case "function_call":
		r.addItem(Assistant, Part{ToolCall: &ToolCall{ID: f["call_id"].Str, Name: f["name"].Str, Arguments: jsonText(f["arguments"])}})
	case "function_call_output":
		r.addItem(User, Part{ToolResult: &ToolResult{CallID: f["call_id"].Str, Parts: r.decodeOpenAIParts(f["output"])}})
	case "reasoning":
		// What is billed is the hidden reasoning, not its summary.
		r.unseen("earlier reasoning")
		r.addItem(Assistant, Part{Thought: &Thought{Text: f["summary"].Get("0.text").Str, Signature: f["encrypted_content"].Str}})
	default:
		r.unseen(kind)
	}
}
