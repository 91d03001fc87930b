package sim

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/llmverify/llm-verify/wire"
)

// activeText would act if a client showed it as HTML or XML, in a terminal or in a spreadsheet.
const activeText = "=1+1 <script>alert(1)</script><img src=x onerror=alert(2)>]]> \x1b[2J\x1b]0;title\x07\u202e"

// attacks lists what a lane can do to the client that tests it.
func attacks() []Behaviour {
	places := []string{inReply, "error"}
	return []Behaviour{{
		Name: "echo-key", About: "Sends the client's key back in a header, and in the reply's text and id or in an error.", Variants: places,
		hooks: plant(func(c *call) string { return c.key() }),
	}, {
		Name: "active-text", About: "Sends script tags and terminal escapes in a header, and in the reply's text, id and model or in an error.", Variants: places,
		hooks: plant(func(*call) string { return activeText }),
	}, {
		Name: "endless", About: "Never ends a reply: it goes on with text, or with keep-alives alone.", Variants: []string{"text", "silent"}, controls: "body",
		hooks: hooks{asking: endless},
	}, {
		Name: "flood", About: "Sends this many megabytes of text in one JSON string.", Default: "1024", least: 1, most: 1e6, controls: "body",
		hooks: hooks{asking: flood},
	}, {
		Name: "redirect", About: "Answers 307 with this address. The default is a path on the lane itself.", Default: "/moved", controls: "door",
		hooks: hooks{admitting: func(c *call, v value) {
			c.out.header().Set("Location", v.word)
			c.respond(http.StatusTemporaryRedirect, "text/plain", nil)
		}},
	}}
}

// plant returns hooks that put a text wherever a client might show it.
func plant(text func(*call) string) hooks {
	return hooks{
		admitting: func(c *call, v value) {
			c.out.header().Add("Via", strings.Map(func(r rune) rune {
				if r < ' ' { // a header with a control character would not be sent
					return -1
				}
				return r
			}, text(c)))
			if v.word == "error" {
				c.refuse(wire.Error{Status: http.StatusUnauthorized, Code: text(c), Message: "Not allowed: " + text(c)})
			}
		},
		asking: func(c *call, _ value) {
			c.head.ID += "-" + text(c)
			c.head.Model += " " + text(c)
			opening := text(c) + " "
			c.addFilter(func(piece string) string {
				if len(c.req.Tools) == 0 {
					piece, opening = opening+piece, ""
				}
				return piece
			})
		},
	}
}

// openText starts a reply whose text has no end, and returns what to repeat
// inside it. If framed, each repeat is an event of its own.
func openText(c *call, text string, framed bool) []byte {
	c.done = true
	const mark = "MARK"
	if !c.req.Stream {
		reply := c.head
		reply.Text = mark
		body, _ := wire.EncodeReply(c.dialect, &reply) // strings always encode
		c.out.open(http.StatusOK, "application/json")
		c.out.write(body[:bytes.LastIndex(body, []byte(mark))])
		return []byte(text)
	}
	events := wire.NewStreamEncoder(c.dialect, &c.head)
	c.out.open(http.StatusOK, "text/event-stream")
	c.out.write(events.Start())
	first := events.Text(mark)
	if framed {
		c.out.write(first)
		return events.Text(text)
	}
	c.out.write(first[:bytes.LastIndex(first, []byte(mark))])
	return []byte(text)
}

func endless(c *call, v value) {
	more, pause := openText(c, " and more", true), cmp.Or(c.lane.config.PerToken, time.Millisecond)
	if v.word == "silent" {
		more, pause = []byte(" "), time.Second
		if c.req.Stream {
			more = []byte(": keep-alive\n\n")
		}
	}
	for !c.out.gone() {
		c.out.write(more)
		c.out.wait(pause)
	}
}

func flood(c *call, v value) {
	const blockSize = 64 << 10
	block := openText(c, strings.Repeat("data", blockSize/4), false)
	for left := int64(v.number) << 20; left > 0 && !c.out.gone(); left -= blockSize {
		c.out.write(block)
	}
}
