package wire

import (
	"cmp"

	"github.com/tidwall/gjson"
)

func (r *Request) decodeAnthropic(f fields) error {
	if !f["messages"].IsArray() {
		return errNoMessages
	}
	r.decodeShared(f)
	r.MaxTokens, r.Stop = int(f["max_tokens"].Int()), stringList(f["stop_sequences"])
	r.unseenFields(f, "mcp_servers", "container", "context_management")
	if system := r.decodeAnthropicBlocks(f["system"], false); JoinText(system) != "" {
		r.addMessage(Message{Role: System, Parts: system}, f["system"].IsArray())
	}
	for v := range each(f["messages"]) {
		m := fieldsOf(v)
		r.Messages = append(r.Messages, Message{Role: decodeRole(m["role"].Str), Parts: r.decodeAnthropicBlocks(m["content"], false)})
	}
	// A marker on the request itself stands on its last block.
	if n := len(r.Messages); r.cacheMark(f) && n > 0 && len(r.Messages[n-1].Parts) > 0 {
		parts := r.Messages[n-1].Parts
		parts[len(parts)-1].Cache = true
	}
	for v := range each(f["tools"]) {
		switch t := fieldsOf(v); {
		case t["type"].Str != "" && t["type"].Str != "custom":
			r.unseen(t["type"].Str)
		case t["defer_loading"].Bool():
			r.unseen("deferred tools")
		default:
			r.Tools = append(r.Tools, Tool{t["name"].Str, t["description"].Str, rawObject(t["input_schema"]), t["strict"].Bool(), r.cacheMark(t)})
		}
	}
	choice := fieldsOf(f["tool_choice"])
	r.ToolChoice, r.SerialTools = ToolChoice{ToolMode(choice["type"].Str), choice["name"].Str}, choice["disable_parallel_tool_use"].Bool()
	if r.ToolChoice.Mode == "any" || r.ToolChoice.Mode == "tool" {
		r.ToolChoice.Mode = ToolsRequired
	}
	output := fieldsOf(f["output_config"])
	r.unseenFields(output, "task_budget")
	for _, format := range []gjson.Result{f["output_format"], output["format"]} {
		if format.IsObject() {
			r.Format = &Format{Schema: rawObject(format.Get("schema"))}
		}
	}
	switch f["thinking"].Get("type").Str {
	case "disabled":
		r.Effort = EffortNone
	case "enabled":
		r.Effort, r.EffortBudget = effortOf(f["thinking"].Get("budget_tokens").Int()), true
	case "adaptive":
		r.Effort = cmp.Or(Effort(output["effort"].Str), EffortHigh)
	}
	return nil
}

func (r *Request) decodeAnthropicBlocks(content gjson.Result, inResult bool) []Part {
	if content.Type == gjson.String {
		return []Part{{Text: content.Str}}
	}
	var parts []Part
	for v := range each(content) {
		f := fieldsOf(v)
		p := Part{Cache: r.cacheMark(f)}
		switch kind := f["type"].Str; {
		case kind == "text":
			p.Text = f["text"].Str
		case kind == "image":
			p.Image = r.decodeAnthropicSource(fieldsOf(f["source"]))
		case kind == "document":
			p.Document = r.decodeAnthropicSource(fieldsOf(f["source"]))
			if f["citations"].Get("enabled").Bool() {
				r.unseen("citations")
			}
		case kind == "thinking":
			p.Thought = &Thought{Text: f["thinking"].Str, Signature: f["signature"].Str}
		case kind == "tool_use":
			p.ToolCall = &ToolCall{ID: f["id"].Str, Name: f["name"].Str, Arguments: jsonText(f["input"])}
		case kind == "tool_result" && !inResult:
			p.ToolResult = &ToolResult{CallID: f["tool_use_id"].Str, Parts: r.decodeAnthropicBlocks(f["content"], true)}
		default:
			r.unseen(kind)
			continue
		}
		parts = append(parts, p)
	}
	return parts
}

func (r *Request) decodeAnthropicSource(f fields) *Media {
	switch f["type"].Str {
	case "base64":
		return r.inlineMedia(f["media_type"].Str, f["data"].Str)
	case "text":
		return &Media{Type: "text/plain", Data: []byte(f["data"].Str)}
	}
	return r.media(f["url"].Str)
}
