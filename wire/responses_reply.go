package wire

import (
	"cmp"

	"github.com/tidwall/gjson"
)

// responsesStops holds each status, and each reason for being incomplete.
var responsesStops = map[string]Stop{
	"completed": StopEnd, "max_output_tokens": StopLength, "max_tokens": StopLength, "length": StopLength, "content_filter": StopFiltered,
	"incomplete": StopOther, "failed": StopOther, "cancelled": StopOther, "queued": StopOther, "in_progress": StopOther,
}

// response reads a response object. Until it is final, its tier is only the
// one asked for and its counts are placeholders.
func (p *Parser) response(doc gjson.Result, final bool) {
	r := &p.reply
	var status, reason string
	var output gjson.Result
	for key, v := range doc.ForEach {
		switch key.Str {
		case "id":
			setFirst(&r.ID, v.Str)
		case "model":
			setLast(&r.Model, v.Str)
		case "object":
			setFirst(&r.Object, v.Str)
		case "created_at":
			r.Created = cmp.Or(r.Created, v.Int())
		case "provider":
			setFirst(&r.Provider, v.Str)
		case "status":
			status = v.Str
		case "incomplete_details":
			reason = v.Get("reason").Str
		case "output":
			output = v
		case "service_tier":
			if final {
				setLast(&r.ServiceTier, v.Str)
			}
		case "usage":
			if final {
				p.readUsage(v)
			}
		}
	}
	p.known = p.known || output.IsArray() || r.Object == "response"
	if !final {
		return
	}
	p.setStop(cmp.Or(reason, status), responsesStops)
	had := p.gathered()
	for item := range each(output) {
		p.responsesItem(item, had)
	}
}

// gathered says which kinds of content events have already brought, so that
// the summaries which repeat them add only what is missing.
type gathered struct{ text, logprobs, thoughts, calls, searches bool }

func (p *Parser) gathered() gathered {
	return gathered{len(p.text.text)+len(p.refusal.text) > 0, len(p.reply.Logprobs) > 0, len(p.thoughts) > 0, len(p.calls) > 0, p.searches > 0}
}

func (p *Parser) responsesItem(item gjson.Result, had gathered) {
	switch kind := item.Get("type").Str; kind {
	case "message":
		setFirst(&p.reply.Role, item.Get("role").Str)
		for part := range each(item.Get("content")) {
			if !had.text {
				p.addText(part.Get("text"))
				p.addRefusal(part.Get("refusal"))
			}
			if !had.logprobs {
				p.addLogprobs(part.Get("logprobs"))
			}
		}
	case "reasoning":
		if !had.thoughts {
			p.newThought()
			p.responsesThought(item)
		}
	case "function_call", "custom_tool_call":
		if !had.calls {
			p.addArguments(p.newCall(item.Get("call_id").Str, item.Get("name").Str), responsesArguments(item))
		}
	default:
		if p.skip(kind); kind == "web_search_call" && !had.searches {
			p.searches++
		}
	}
}

func responsesArguments(item gjson.Result) gjson.Result {
	if v := item.Get("arguments"); v.Exists() {
		return v
	}
	return item.Get("input")
}

// responsesThought completes the current thought from its finished item.
func (p *Parser) responsesThought(item gjson.Result) {
	for _, field := range []string{"content", "summary"} {
		if len(p.thought().text.text) == 0 {
			for part := range each(item.Get(field)) {
				p.addThought(part.Get("text"))
			}
		}
	}
	p.addSignature(item.Get("encrypted_content").Str)
}

func (p *Parser) responsesEvent(doc gjson.Result, name string) {
	switch kind := cmp.Or(doc.Get("type").Str, name); kind {
	case "response.created", "response.in_progress", "response.queued":
		p.stream.Started = true
		p.response(doc.Get("response"), false)
	case "response.completed", "response.incomplete", "response.failed", "response.done":
		response := doc.Get("response")
		p.fail(findError(Responses, response, kind == "response.failed"))
		p.response(response, true)
		p.stream.Finished = true
	case "response.output_text.delta":
		p.addText(doc.Get("delta"))
		p.addLogprobs(doc.Get("logprobs"))
	case "response.refusal.delta":
		p.addRefusal(doc.Get("delta"))
	case "response.reasoning_text.delta", "response.reasoning_summary_text.delta", "response.reasoning.delta":
		p.addThought(doc.Get("delta"))
	case "response.output_item.added":
		switch item := doc.Get("item"); item.Get("type").Str {
		case "message":
			setFirst(&p.reply.Role, item.Get("role").Str)
		case "reasoning":
			p.newThought()
		case "function_call", "custom_tool_call":
			c := p.newCall(item.Get("call_id").Str, item.Get("name").Str, item.Get("id").Str, doc.Get("output_index").Raw)
			c.initial = jsonText(responsesArguments(item))
		}
	case "response.function_call_arguments.delta", "response.custom_tool_call_input.delta":
		c := p.responsesCall(doc, doc.Get("item_id").Str)
		if c == nil {
			p.problem("arguments come for a call that was never added")
			c = p.newCall("", "", doc.Get("item_id").Str, doc.Get("output_index").Raw)
		}
		p.addArguments(c, doc.Get("delta"))
	case "response.output_item.done":
		p.responsesItemDone(doc)
	default:
		return
	}
	p.known = true
}

// responsesCall finds the call that an event belongs to.
func (p *Parser) responsesCall(event gjson.Result, itemID string) *partialCall {
	return cmp.Or(p.callAt[itemID], p.callAt[event.Get("output_index").Raw])
}

func (p *Parser) responsesItemDone(event gjson.Result) {
	switch item := event.Get("item"); item.Get("type").Str {
	case "reasoning":
		p.responsesThought(item)
	case "function_call", "custom_tool_call":
		c := p.responsesCall(event, item.Get("id").Str)
		if c == nil {
			c = p.newCall("", item.Get("name").Str)
		}
		setFirst(&c.ID, item.Get("call_id").Str)
		setFirst(&c.Name, item.Get("name").Str)
		if len(c.arguments.text) == 0 {
			p.addArguments(c, responsesArguments(item))
		}
	default:
		had := p.gathered()
		had.searches = false
		p.responsesItem(item, had)
	}
}
