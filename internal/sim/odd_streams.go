package sim

import (
	"strings"
	"time"
)

// oddStreams lists honest ways to frame and pace a stream.
func oddStreams() []Behaviour {
	return []Behaviour{{
		Name: "usage", About: "A stream's usage comes unasked, on every chunk, first as a low guess, or only when asked.",
		Variants: []string{unasked, cumulative, provisional, "asked"}, controls: "stream-usage",
		hooks: hooks{asking: func(c *call, v value) { c.delivery.usage = v.word }},
	}, {
		Name: "metadata-events", About: "Sends comments, blank lines and empty events before and after the content.",
		hooks: hooks{asking: func(c *call, _ value) { c.delivery.metadata = true }},
	}, {
		Name: "bursty", About: "Releases events every 2 s, puts 12 tokens in each, or is silent for the first 20 s.",
		Variants: []string{"timer", "chunks", "silence"}, controls: "pace",
		hooks: hooks{asking: func(c *call, v value) {
			switch v.word {
			case "timer":
				c.out.burst = 2 * time.Second
			case "chunks":
				c.delivery.chunk = 12
			default:
				c.delivery.silence = 20 * time.Second
			}
		}},
	}, {
		Name: "framing", About: "Flushes single bytes, ends lines in CRLF, writes data: with no space, compresses, or sends an event of 70 KiB.",
		Variants: []string{"bytes", "crlf", "no-space", "gzip", "huge-event"}, controls: "framing",
		hooks: hooks{asking: func(c *call, v value) {
			switch v.word {
			case "bytes":
				c.out.bytewise = true
			case "crlf":
				c.delivery.respell = strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
			case "no-space":
				// Inside a JSON string the quotation mark would be escaped.
				c.delivery.respell = strings.NewReplacer(`data: {"`, `data:{"`)
			case "gzip":
				c.out.compress = strings.Contains(c.in.Header.Get("Accept-Encoding"), "gzip")
			default:
				c.delivery.huge = true
			}
		}},
	}, {
		Name: "loose-tool-deltas", About: "Chat streams send each tool call whole, with its index missing or always 0.",
		Variants: []string{noIndex, zeroIndex}, controls: "tool-deltas",
		hooks: hooks{asking: func(c *call, v value) { c.delivery.toolDeltas = v.word }},
	}}
}
