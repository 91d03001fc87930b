package wire

import (
	"cmp"

	"github.com/tidwall/gjson"
)

// This file gathers what the dialects' readers find into a Reply.

func (p *Parser) delta(kind DeltaKind, text string) {
	if text == "" {
		return
	}
	if p.OnDelta != nil {
		p.OnDelta(kind, text)
	}
	if p.form != formEvents {
		return
	}
	if p.stream.Finished && (p.stream.Done || p.reply.Dialect == Anthropic || p.reply.Dialect == Responses) {
		p.problem("content follows the terminal event")
	}
	p.stream.Deltas = append(p.stream.Deltas, Delta{Kind: kind, Size: len(text), End: p.end})
}

func (p *Parser) addText(v gjson.Result)    { p.delta(DeltaText, p.text.add(v)) }
func (p *Parser) addRefusal(v gjson.Result) { p.delta(DeltaText, p.refusal.add(v)) }

func (p *Parser) newThought() { p.thoughts = append(p.thoughts, &partialThought{}) }

func (p *Parser) thought() *partialThought {
	if len(p.thoughts) == 0 {
		p.newThought()
	}
	return p.thoughts[len(p.thoughts)-1]
}

func (p *Parser) addThought(v gjson.Result) {
	if v.Str != "" {
		p.delta(DeltaThought, p.thought().text.add(v))
	}
}

func (p *Parser) addSignature(s string) {
	if s != "" {
		t := p.thought()
		t.signature = append(t.signature, s...)
	}
}

// newCall starts a call that later events find under the keys.
func (p *Parser) newCall(id, name string, keys ...string) *partialCall {
	c := &partialCall{ToolCall: ToolCall{ID: id, Name: name}}
	p.calls = append(p.calls, c)
	if p.callAt == nil {
		p.callAt = map[string]*partialCall{}
	}
	for _, key := range keys {
		if key != "" {
			p.callAt[key] = c
		}
	}
	p.delta(DeltaTool, name)
	return c
}

func (p *Parser) addArguments(c *partialCall, v gjson.Result) { p.delta(DeltaTool, c.arguments.add(v)) }

func (p *Parser) skip(kind string) { p.unread = appendOnce(p.unread, cmp.Or(kind, "untyped")) }

func (p *Parser) setStop(raw string, known map[string]Stop) {
	if raw != "" {
		p.reply.RawStop, p.reply.Stop = raw, cmp.Or(known[raw], StopUnknown)
	}
}

// addLogprobs reads OpenAI's list of tokens.
func (p *Parser) addLogprobs(list gjson.Result) {
	for v := range each(list) {
		t := readLogprob(v)
		for top := range each(v.Get("top_logprobs")) {
			t.Top = append(t.Top, readLogprob(top))
		}
		p.reply.Logprobs = append(p.reply.Logprobs, t)
	}
}

func readLogprob(v gjson.Result) TokenLogprob {
	var t TokenLogprob
	for key, field := range v.ForEach {
		switch key.Str {
		case "token":
			t.Token = field.Str
		case "logprob", "logProbability":
			t.Logprob = logprobValue(field)
		case "bytes":
			for b := range each(field) {
				t.Bytes = append(t.Bytes, byte(b.Int()))
			}
		}
	}
	return t
}

// logprobValue keeps a value finite. -9999 is OpenAI's word for no chance at
// all, which llama.cpp writes as null.
func logprobValue(v gjson.Result) float64 {
	const never = -9999
	if v.Type != gjson.Number {
		return never
	}
	return min(max(v.Num, never), -never)
}

func (p *Parser) collect() {
	r := &p.reply
	r.Text, r.Refusal, r.Unread = p.text.String(), p.refusal.String(), p.unread
	for _, t := range p.thoughts {
		r.Thoughts = append(r.Thoughts, Thought{Text: t.text.String(), Signature: string(t.signature)})
	}
	for _, c := range p.calls {
		c.Arguments = cmp.Or(c.arguments.String(), c.initial)
		r.ToolCalls = append(r.ToolCalls, c.ToolCall)
	}
	// These two dialects have no word for stopping to call a tool.
	if r.Stop == StopEnd && len(r.ToolCalls) > 0 && (r.Dialect == Responses || r.Dialect == Gemini) {
		r.Stop = StopTools
	}
	if !p.usage.empty() {
		if p.searches > 0 && !p.usage.WebSearches.Set {
			p.usage.WebSearches = Reported(p.searches)
		}
		r.Usage = new(p.usage)
	}
}
