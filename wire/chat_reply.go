package wire

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

// chatStops holds OpenAI's finish reasons and those that other vendors
// document for their own Chat routes.
var chatStops = map[string]Stop{
	"stop": StopEnd, "length": StopLength, "tool_calls": StopTools, "function_call": StopTools, "content_filter": StopFiltered,
	"eos": StopEnd, "eos_token": StopEnd, "stop_sequence": StopSequence, "model_length": StopLength, "sensitive": StopFiltered,
	"error": StopOther, "abort": StopOther, "insufficient_system_resource": StopOther,
}

// chat reads a completion, or one chunk of one.
func (p *Parser) chat(doc gjson.Result) {
	r := &p.reply
	for key, v := range doc.ForEach {
		switch key.Str {
		case "id":
			setFirst(&r.ID, v.Str)
		case "model":
			setFirst(&r.Model, v.Str)
		case "object":
			setFirst(&r.Object, v.Str)
		case "created":
			r.Created = cmp.Or(r.Created, v.Int())
		case "system_fingerprint":
			setFirst(&r.Fingerprint, v.Str)
		case "provider":
			setFirst(&r.Provider, v.Str)
		case "service_tier":
			setLast(&r.ServiceTier, v.Str)
		case "usage":
			p.readUsage(v)
		case "x_groq":
			p.readUsage(v.Get("usage"))
		case "choices":
			p.known = p.known || v.IsArray()
			first := true
			for choice := range each(v) {

				if first && choice.Get("index").Int() == 0 {
					p.chatChoice(choice)
					first = false
				} else {
					p.skip("further choices")
				}
			}
		}
	}
}

func (p *Parser) chatChoice(choice gjson.Result) {
	p.stream.Started = true
	// Perplexity's chunks carry the text so far as a message, beside the delta.
	var delta, message gjson.Result
	for key, v := range choice.ForEach {
		switch key.Str {
		case "delta":
			delta = v
		case "message":
			message = v
		case "finish_reason":
			if v.Str != "" && v.Str != "null" {
				p.setStop(v.Str, chatStops)
				p.stream.Finished = true
			}
		case "logprobs":
			p.chatLogprobs(v)
		case "usage": // Moonshot
			p.readUsage(v)
		case "error":
			p.fail(findError(Chat, choice, false))
		}
	}
	if p.form == formEvents && (delta.IsObject() || len(p.stream.Deltas) > 0) || !message.IsObject() {
		p.chatMessage(delta, true)
	} else {
		p.chatMessage(message, false)
	}
}

func (p *Parser) chatMessage(m gjson.Result, partial bool) {
	var reasoning, details, content, calls gjson.Result
	for key, v := range m.ForEach {
		switch key.Str {
		case "role":
			setFirst(&p.reply.Role, v.Str)
		case "content":
			content = v
		case "refusal":
			p.addRefusal(v)
		case "reasoning_content", "reasoning": // vLLM sends both
			if reasoning.Str == "" {
				reasoning = v
			}
		case "reasoning_details":
			details = v
		case "tool_calls":
			calls = v
		case "function_call":
			// Go relays write every field, so an empty call or audio is none.
			if v.Get("name").Str != "" || v.Get("arguments").String() != "" {
				c := p.callAt["function"]
				if c == nil {
					c = p.newCall("", v.Get("name").Str, "function")
				}
				p.addArguments(c, v.Get("arguments"))
			}
		case "audio", "images":
			if v.Get("id").Str+v.Get("data").Str+v.Get("transcript").Str != "" || v.Get("0").Exists() {
				p.skip(key.Str)
			}
		}
	}
	p.addThought(reasoning)
	for v := range each(details) { // OpenRouter's, which repeat reasoning
		if reasoning.Str == "" {
			p.addThought(v.Get("text"))
		}
		p.addSignature(cmp.Or(v.Get("signature").Str, v.Get("data").Str))
	}
	if content.Type == gjson.String {
		p.addText(content)
	}
	for part := range each(content) { // Mistral
		p.addText(part.Get("text"))
		for inner := range each(part.Get("thinking")) {
			p.addThought(inner.Get("text"))
		}
	}
	for v := range each(calls) {
		p.chatToolCall(v, partial)
	}
}

// chatToolCall reads a call or a fragment of one. Fragments join by index, but
// some lanes send each call whole with no index, or always 0. A fragment that
// names a function under a new id then starts a call. Nothing else is guessed.
func (p *Parser) chatToolCall(v gjson.Result, partial bool) {
	function := v.Get("function")
	id, name, arguments := v.Get("id").Str, function.Get("name").Str, function.Get("arguments")
	if custom := v.Get("custom"); name == "" && custom.Get("name").Str != "" {
		name, arguments = custom.Get("name").Str, custom.Get("input")
	}
	if name == "" && id == "" && jsonText(arguments) == "" {
		return // a placeholder
	}
	if !partial {
		p.addArguments(p.newCall(id, name), arguments)
		return
	}
	index, idKey := "index", ""
	if n := v.Get("index"); n.Type == gjson.Number {
		index += n.Raw
	} else {
		p.stream.LooseToolDeltas = true
	}
	c := p.callAt[index]
	if id != "" {
		idKey = "id " + id
		if known := p.callAt[idKey]; c != nil && known != nil && id != c.ID {
			c, p.stream.LooseToolDeltas = known, true
		}
	}
	if c != nil && name != "" && c.Name != "" {
		fresh := id != "" && c.ID != "" && id != c.ID
		afterWhole := bytes.HasSuffix(c.arguments.text, []byte("}")) && strings.HasPrefix(jsonText(arguments), "{")
		if fresh || afterWhole {
			c, p.stream.LooseToolDeltas = nil, true
		}
	}
	if c == nil {
		c = p.newCall(id, name, index, idKey)
	}
	setFirst(&c.ID, id)
	setFirst(&c.Name, name)
	p.addArguments(c, arguments)
}

func (p *Parser) chatLogprobs(v gjson.Result) {
	if !v.IsObject() {
		return
	}
	if content := v.Get("content"); content.IsArray() {
		p.addLogprobs(content)
		return
	}
	// Together sends parallel arrays.
	values, tops := v.Get("token_logprobs").Array(), v.Get("top_logprobs").Array()
	for i, token := range v.Get("tokens").Array() {
		if i >= len(values) {
			break
		}
		t := TokenLogprob{Token: token.Str, Logprob: logprobValue(values[i])}
		if i < len(tops) && tops[i].Type == gjson.JSON {
			for key, top := range tops[i].ForEach {
				if top.IsObject() {
					t.Top = append(t.Top, readLogprob(top))
				} else {
					t.Top = append(t.Top, TokenLogprob{Token: key.Str, Logprob: logprobValue(top)})
				}
			}
		}
		p.reply.Logprobs = append(p.reply.Logprobs, t)
	}
}
