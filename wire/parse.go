package wire

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// ParseReply reads a whole response body. It tells JSON, an event stream and
// Gemini's array of chunks apart by the bytes, takes time linear in their
// number, and never returns nil.
func ParseReply(d Dialect, status int, body []byte) *Reply {
	p := NewParser(d)
	_, _ = p.Write(body) // never fails
	return p.Finish(status)
}

// A Parser reads a response body as it arrives.
type Parser struct {
	// OnDelta, if set, is given each piece of content as it is read.
	OnDelta func(kind DeltaKind, text string)

	reply  Reply
	usage  Usage
	stream Stream

	held     []byte // the whole body, unless it is an event stream
	sniffed  int    // leading bytes of held that are known to be blank
	form     bodyForm
	splitter Splitter
	end      int  // where the current event ends
	known    bool // something of this dialect was read

	text, refusal joiner
	thoughts      []*partialThought
	calls         []*partialCall
	callAt        map[string]*partialCall // by the stream's index or id
	unread        []string
	searches      int64
	block         string // the type of Anthropic's open block
}

type bodyForm int

const (
	formUnknown bodyForm = iota
	formEvents
	formWhole
)

type partialThought struct {
	text      joiner
	signature []byte
}

type partialCall struct {
	ToolCall
	arguments joiner
	initial   string // the arguments if no delta brings any
}

// NewParser returns a Parser for one body.
func NewParser(d Dialect) *Parser {
	p := &Parser{reply: Reply{Dialect: d}}
	p.splitter = Splitter{OnEvent: p.event, onStray: p.stray}
	return p
}

// Write never fails.
func (p *Parser) Write(b []byte) (int, error) {
	n := len(b)
	if p.form == formUnknown {
		if len(p.held) > 0 {
			b = append(p.held, b...)
		}
		p.held = nil
		if p.sniff(b); p.form == formUnknown && len(b) > n {
			p.held = b
			return n, nil
		}
	}
	if p.form == formEvents {
		_, _ = p.splitter.Write(b) // never fails
	} else {
		p.held = append(p.held, b...)
	}
	return n, nil
}

// sniff decides the form once the body's start allows it.
func (p *Parser) sniff(b []byte) {
	rest := bytes.TrimLeft(b[p.sniffed:], " \t\r\n"+byteOrderMark)
	p.sniffed = len(b) - len(rest)
	if len(rest) < len("retry:") {
		return
	}
	p.form = formWhole
	for _, field := range []string{"data:", "event:", ":", "id:", "retry:"} {
		if bytes.HasPrefix(rest, []byte(field)) {
			p.form = formEvents
		}
	}
}

// Finish ends the body and returns the reply. A status of 0 is taken for 200.
// The Parser must not be used again.
func (p *Parser) Finish(status int) *Reply {
	r := &p.reply
	failed := status != 0 && status/100 != 2
	if p.form == formEvents {
		p.splitter.Close()
	}
	switch {
	case p.form != formEvents:
		p.whole(string(p.held[p.sniffed:]), failed)
	case p.stream.Events == 0 && len(p.held) > 0 && valid(string(p.held)):
		p.whole(string(p.held), failed) // keep-alive comments, then plain JSON
	default:
		r.Stream = &p.stream
		if !p.known && r.Error == nil {
			r.Malformed = fmt.Sprintf("the stream has no %s events", r.Dialect)
		}
	}
	if failed {
		r.Error = cmp.Or(r.Error, &Error{})
		r.Error.Status = status
	} else if r.Error != nil {
		r.Error.Status = cmp.Or(r.Error.Status, status)
	}
	p.collect()
	return new(*r)
}

func (p *Parser) whole(body string, failed bool) {
	r := &p.reply
	switch {
	case body == "":
		r.Malformed = "the body is empty"
	case body[0] == '<':
		r.Malformed = "the body is HTML or XML"
	case body[0] != '{' && body[0] != '[':
		r.Malformed = "the body is not JSON"
	case !valid(body):
		r.Malformed = "the JSON is invalid"
		if mended := mend(body); mended != "" {
			r.Malformed, body = "the JSON is cut short", mended
		}
	}
	if r.Malformed != "" && !valid(body) || body == "" || body[0] != '{' && body[0] != '[' {
		if failed {
			r.Error = &Error{Message: clip(body)}
		}
		return
	}
	doc := gjson.Parse(body)
	chunks := each(doc)
	if doc.IsObject() {
		chunks = slices.Values([]gjson.Result{doc})
	}
	for chunk := range chunks {
		p.fail(findError(r.Dialect, chunk, failed || chunk.Get("object").Str == "error"))
		if doc.IsObject() || r.Dialect == Gemini {
			p.read(chunk, "", false)
		}
	}
	if !p.known {
		p.readUsage(doc.Get("meta")) // where Cohere's embeddings have it
	}
	if p.known || r.Error != nil {
		return
	}
	if e := readError(doc); e.Message != "" {
		r.Error = e // a bare {"code":…,"message":…} under a 200
	} else {
		setFirst(&r.Malformed, fmt.Sprintf("the JSON is not a reply in the %s protocol", r.Dialect))
	}
}

func (p *Parser) read(doc gjson.Result, event string, streamed bool) {
	switch d := p.reply.Dialect; {
	case d == Chat:
		p.chat(doc)
	case d == Gemini:
		p.gemini(doc)
	case d == Responses && streamed:
		p.responsesEvent(doc, event)
	case d == Responses:
		p.response(doc, true)
	case d == Anthropic && streamed:
		p.anthropicEvent(doc, event)
	case d == Anthropic:
		p.anthropicMessage(doc)
	}
}

func (p *Parser) event(e Event) {
	if e.Comment {
		return
	}
	p.stream.Events++
	p.end, p.held = e.End, nil
	data := strings.TrimSpace(string(e.Data))
	switch {
	case p.payload(data, e.Name):
	case strings.Contains(data, "\n"):
		p.problem("events are not separated by blank lines")
		for line := range strings.Lines(data) {
			p.payload(strings.TrimSpace(line), "")
		}
	case !e.Complete:
		p.problem("the stream ends inside an event")
		p.payload(mend(data), e.Name)
	case e.Name == "error":
		p.fail(&Error{Message: clip(data)})
	case e.Name != "ping":
		p.problem("an event's data is not a JSON object")
	}
}

// payload reads one event's data, and reports whether it was readable.
func (p *Parser) payload(data, name string) bool {
	switch {
	case data == "":
		return true
	case data == "[DONE]":
		p.stream.Done = true
		p.stream.Finished = p.stream.Finished || p.reply.Dialect == Chat
		return true
	case data[0] != '{' || !valid(data):
		return false
	}
	doc := gjson.Parse(data)
	if name == "error" || strings.Contains(data, `"error"`) {
		p.fail(findError(p.reply.Dialect, doc, name == "error" || doc.Get("type").Str == "error" || doc.Get("object").Str == "error"))
	}
	p.read(doc, name, true)
	return true
}

// stray takes a line outside the event format. Relays write bare JSON there when they fail.
func (p *Parser) stray(line []byte) {
	if len(bytes.TrimSpace(line)) == 0 {
		return
	}
	p.problem("the stream has lines that are not event fields")
	if p.stream.Events == 0 {
		p.held = append(p.held, line...)
	} else if s := string(line); valid(s) {
		p.fail(findError(p.reply.Dialect, gjson.Parse(s), false))
	}
}

func (p *Parser) fail(e *Error) { p.reply.Error = cmp.Or(p.reply.Error, e) }

func (p *Parser) problem(text string) { p.stream.Problems = appendOnce(p.stream.Problems, text) }

// appendOnce adds to a short list of distinct names.
func appendOnce(list []string, s string) []string {
	if len(list) >= 16 || slices.Contains(list, s) {
		return list
	}
	return append(list, clip(s))
}

// ParseModels returns the names in a model list.
func ParseModels(d Dialect, body []byte) ([]string, error) {
	text := strings.TrimPrefix(string(body), byteOrderMark)
	if !valid(text) {
		return nil, errors.New("the model list is not JSON")
	}
	doc := gjson.Parse(text)
	for _, list := range []gjson.Result{doc, doc.Get("data"), doc.Get("models")} {
		if !list.IsArray() && list.Raw != "null" {
			continue
		}
		names := []string{}
		for m := range each(list) {
			name := cmp.Or(m.Str, m.Get("id").Str, m.Get("name").Str)
			if d == Gemini {
				name = strings.TrimPrefix(name, "models/")
			}
			if name != "" {
				names = append(names, name)
			}
		}
		return names, nil
	}
	return nil, errors.New("the body holds no model list")
}
