package report

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/templates"
)

// An exchange is a step's requests and responses as the page shows them.
type exchange struct {
	Anchor, Step, Purpose, Seal string
	Result                      templates.Badge
	// Cost gives the time and the tokens, and Text what the model wrote.
	Cost, Text string
	Attempts   []attempt
}

type attempt struct{ Request, Response, Note string }

// The page shows each body's two ends, and its data holds the whole. A body
// gets its part of pageBytes, within these bounds, so that a long run opens at once.
const pageBytes, fewestBytes, mostBytes = 2 << 20, 1 << 10, 16 << 10

func (p *page) readExchanges() {
	all := p.Transcript.Exchanges
	room := min(max(pageBytes/(2*len(all)+1), fewestBytes), mostBytes)
	p.byStep = make(map[string]*exchange, len(all))
	for i, x := range all {
		e := &exchange{Anchor: fmt.Sprint("x", i+1), Step: oneLine(x.Step), Purpose: oneLine(p.say(x.Purpose)), Seal: x.Seal, Result: p.result(x.Last())}
		e.Cost = p.say("%d ms", x.Last().Duration().Milliseconds())
		if x.To != probes.Lane {
			e.Purpose = strings.TrimSpace(e.Purpose + " " + p.say("Sent to the reference, not to the lane."))
		}
		if u, ok := x.Usage(); ok {
			e.Cost = p.say("%d in, %d out", u.Prompt(), u.Output) + " · " + e.Cost
		}
		if x.Seal == "" {
			if x.Streamed {
				e.Text = p.clip([]byte(x.Reply().Text), room)
			}
			for j := range x.Attempts {
				e.Attempts = append(e.Attempts, p.attempt(&x.Attempts[j], room))
			}
		}
		p.Exchanges, p.byStep[x.Step] = append(p.Exchanges, e), e
	}
}

// result is never a judgement: some requests are meant to be refused.
func (p *page) result(a *probes.Attempt) templates.Badge {
	if a.Failure != "" {
		return templates.Badge{Tone: templates.Unsure, Word: p.failure(a.Failure)}
	}
	return templates.Badge{Tone: templates.Quiet, Word: fmt.Sprint("HTTP ", a.Status)}
}

func (p *page) failure(f probes.Failure) string {
	return cmp.Or(map[probes.Failure]string{
		probes.NotSent: p.say("not sent"), probes.Unreachable: p.say("unreachable"), probes.Broken: p.say("broken"), probes.TimedOut: p.say("timed out"),
		probes.Cancelled: p.say("cancelled"), probes.Overrun: p.say("overrun"), probes.Oversize: p.say("oversize"), probes.Withheld: p.say("withheld"),
	}[f], oneLine(string(f)))
}

func (p *page) attempt(a *probes.Attempt, room int) attempt {
	out := attempt{Request: oneLine(a.Method+" "+a.URL) + "\n" + p.message(a.RequestHeader, a.RequestBody, room), Note: oneLine(a.Detail)}
	if a.Status != 0 {
		out.Response = fmt.Sprintf("HTTP %d %s\n", a.Status, http.StatusText(a.Status)) + p.message(a.Header, a.Body, room)
	}
	if len(a.Trailer) > 0 {
		out.Response += "\n\n" + p.message(a.Trailer, nil, room)
	}
	if a.Masked {
		out.Note = strings.TrimSpace(out.Note + " " + p.say("The response held a credential, which has been masked."))
	}
	return out
}

func (p *page) message(header http.Header, body []byte, room int) string {
	var lines []byte
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			lines = fmt.Appendf(lines, "%s: %s\n", name, value)
		}
	}
	return strings.TrimRight(p.clip(lines, room)+"\n"+p.clip(body, room), "\n")
}

// clip keeps both ends of a text, since a stream's usage comes last.
func (p *page) clip(text []byte, room int) string {
	show := func(b []byte) string { return visible(strings.ReplaceAll(string(b), "\r\n", "\n")) }
	if len(text) <= room {
		return show(text)
	}
	start := func(i int) int {
		for back := 1; back < utf8.UTFMax && !utf8.RuneStart(text[i]); back++ {
			i--
		}
		return i
	}
	head, tail := start(room/2), start(len(text)-room/2)
	return show(text[:head]) + "\n\n" + p.say("[… %d bytes are left out here, and kept in this file's data …]", tail-head) + "\n\n" + show(text[tail:])
}
