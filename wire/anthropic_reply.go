package wire

import (
	"cmp"

	"github.com/tidwall/gjson"
)

var anthropicStops = map[string]Stop{
	"end_turn": StopEnd, "max_tokens": StopLength, "stop_sequence": StopSequence, "tool_use": StopTools, "refusal": StopFiltered,
	"model_context_window_exceeded": StopLength, "pause_turn": StopOther, "compaction": StopOther,
}

// anthropicMessage reads a whole message, or the empty one that opens a stream.
func (p *Parser) anthropicMessage(doc gjson.Result) {
	r := &p.reply
	for key, v := range doc.ForEach {
		switch key.Str {
		case "id":
			setFirst(&r.ID, v.Str)
		case "model":
			setFirst(&r.Model, v.Str)
		case "type":
			setFirst(&r.Object, v.Str)
			p.known = p.known || v.Str == "message"
		case "role":
			setFirst(&r.Role, v.Str)
		case "provider":
			setFirst(&r.Provider, v.Str)
		case "stop_reason":
			p.setStop(v.Str, anthropicStops)
		case "usage":
			p.readUsage(v)
		case "content":
			p.known = p.known || v.IsArray()
			for block := range each(v) {
				p.anthropicBlock(block, "")
			}
		}
	}
}

// anthropicBlock reads a whole block, or the start of the streamed one at index.
func (p *Parser) anthropicBlock(block gjson.Result, index string) {
	switch p.block = block.Get("type").Str; p.block {
	case "text":
		p.addText(block.Get("text"))
	case "thinking", "redacted_thinking":
		p.newThought()
		p.addThought(block.Get("thinking"))
		p.addSignature(cmp.Or(block.Get("signature").Str, block.Get("data").Str))
	case "tool_use":
		c := p.newCall(block.Get("id").Str, block.Get("name").Str, index)
		if input := block.Get("input"); index == "" {
			p.addArguments(c, input)
		} else {
			c.initial = cmp.Or(jsonText(input), "{}")
		}
	default:
		p.skip(p.block)
		delete(p.callAt, index)
	}
}

func (p *Parser) anthropicEvent(doc gjson.Result, name string) {
	switch cmp.Or(doc.Get("type").Str, name) {
	case "message_start":
		if p.stream.Started {
			p.problem("message_start comes twice")
		}
		p.stream.Started = true
		p.anthropicMessage(doc.Get("message"))
	case "content_block_start":
		p.anthropicBlock(doc.Get("content_block"), cmp.Or(doc.Get("index").Raw, "0"))
	case "content_block_delta":
		p.anthropicDelta(doc)
	case "message_delta":
		p.setStop(doc.Get("delta.stop_reason").Str, anthropicStops)
		p.readUsage(doc.Get("usage"))
	case "message_stop":
		p.stream.Finished = true
	default:
		return // pings, and events that the API may add at any time
	}
	if p.known = true; !p.stream.Started {
		p.problem("events come before message_start")
	}
}

func (p *Parser) anthropicDelta(doc gjson.Result) {
	if p.block == "" {
		p.problem("a delta comes before any content_block_start")
	}
	switch delta := doc.Get("delta"); delta.Get("type").Str {
	case "text_delta":
		p.addText(delta.Get("text"))
	case "thinking_delta":
		p.addThought(delta.Get("thinking"))
	case "signature_delta":
		p.addSignature(delta.Get("signature").Str)
	case "input_json_delta":
		if c := p.callAt[cmp.Or(doc.Get("index").Raw, "0")]; c != nil {
			p.addArguments(c, delta.Get("partial_json"))
		} else if len(p.unread) == 0 { // else it is a server tool's
			p.problem("arguments come for a block that is no tool call")
		}
	}
}
