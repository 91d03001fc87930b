package wire

import (
	"time"

	"github.com/tidwall/gjson"
)

// geminiStops also has the numbers that some Vertex clients get for the names.
var geminiStops = map[string]Stop{
	"STOP": StopEnd, "1": StopEnd, "MAX_TOKENS": StopLength, "2": StopLength,
	"SAFETY": StopFiltered, "3": StopFiltered, "RECITATION": StopFiltered, "4": StopFiltered,
	"BLOCKLIST": StopFiltered, "PROHIBITED_CONTENT": StopFiltered, "SPII": StopFiltered, "MODEL_ARMOR": StopFiltered,
	"IMAGE_SAFETY": StopFiltered, "IMAGE_PROHIBITED_CONTENT": StopFiltered, "IMAGE_RECITATION": StopFiltered,
	"OTHER": StopOther, "5": StopOther, "LANGUAGE": StopOther, "IMAGE_OTHER": StopOther, "NO_IMAGE": StopOther,
	"MALFORMED_FUNCTION_CALL": StopOther, "UNEXPECTED_TOOL_CALL": StopOther, "TOO_MANY_TOOL_CALLS": StopOther,
	"MISSING_THOUGHT_SIGNATURE": StopOther, "MALFORMED_RESPONSE": StopOther,
}

// gemini reads a response. Each chunk of a stream is one too.
func (p *Parser) gemini(doc gjson.Result) {
	r := &p.reply
	for key, v := range doc.ForEach {
		switch key.Str {
		case "responseId":
			setFirst(&r.ID, v.Str)
		case "modelVersion":
			setFirst(&r.Model, v.Str)
		case "createTime":
			if t, err := time.Parse(time.RFC3339, v.Str); err == nil {
				r.Created = t.Unix()
			}
		case "usageMetadata":
			p.known = true
			p.readUsage(v)
		case "promptFeedback":
			if reason := v.Get("blockReason").String(); reason != "" {
				r.RawStop, r.Stop = reason, StopFiltered
				p.known, p.stream.Finished = true, true
			}
		case "candidates":
			p.known = p.known || v.IsArray()
			for candidate := range each(v) {
				if candidate.Get("index").Int() == 0 {
					p.geminiCandidate(candidate)
				} else {
					p.skip("further choices")
				}
			}
		}
	}
	p.stream.Started = p.known
}

func (p *Parser) geminiCandidate(candidate gjson.Result) {
	for key, v := range candidate.ForEach {
		switch key.Str {
		case "content":
			setFirst(&p.reply.Role, v.Get("role").Str)
			for part := range each(v.Get("parts")) {
				p.geminiPart(part)
			}
		case "finishReason":
			if reason := v.String(); reason != "" && reason != "0" && reason != "FINISH_REASON_UNSPECIFIED" {
				p.setStop(reason, geminiStops)
				p.stream.Finished = true
			}
		case "logprobsResult":
			tops := v.Get("topCandidates").Array()
			for i, chosen := range v.Get("chosenCandidates").Array() {
				t := readLogprob(chosen)
				if i < len(tops) {
					for top := range each(tops[i].Get("candidates")) {
						t.Top = append(t.Top, readLogprob(top))
					}
				}
				p.reply.Logprobs = append(p.reply.Logprobs, t)
			}
		case "groundingMetadata":
			if v.Get("webSearchQueries").Exists() || v.Get("groundingChunks").Exists() {
				p.skip("grounding")
			}
		}
	}
}

func (p *Parser) geminiPart(part gjson.Result) {
	var text, call gjson.Result
	var thought bool
	var signature string
	for key, v := range part.ForEach {
		switch key.Str {
		case "text":
			text = v
		case "thought":
			thought = v.Bool()
		case "thoughtSignature":
			signature = v.Str
		case "functionCall":
			call = v
		default:
			if v.IsObject() {
				p.skip(key.Str)
			}
		}
	}
	switch {
	case call.IsObject():
		c := p.newCall(call.Get("id").Str, call.Get("name").Str)
		c.initial, c.Signature = "{}", signature
		p.addArguments(c, call.Get("args"))
		return
	case thought:
		p.addThought(text)
	default:
		p.addText(text)
	}
	p.addSignature(signature)
}
