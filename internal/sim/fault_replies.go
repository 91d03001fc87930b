package sim

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/llmverify/llm-verify/wire"
)

// changedReplies lists the ways to send something other than what the model wrote, as it wrote it.
func changedReplies() []Behaviour {
	return []Behaviour{{
		Name: "replay", About: "Replays, under a new id and at full price, the reply to the same request, the same but for effort, or the same but for digits and capitals.",
		Variants: []string{"exact", "effort", "similar"}, controls: "replay",
		hooks: hooks{asking: keyReplay},
	}, {
		Name: "buffer-stream", About: "Waits for the whole reply, then sends its events at once or drips pieces of one size.", Variants: []string{burst, drip}, controls: "pace",
		hooks: hooks{asking: func(c *call, v value) { c.delivery.buffer = v.word }},
	}, {
		Name: "bad-tool-arguments", About: "This share of tool calls lacks a field or is not JSON.", Default: "0.25", most: 1,
		hooks: hooks{answering: spoilArguments},
	}, {
		Name: "break-tool-deltas", About: "Streams merge tool calls, interleave them under one index, raise the index on each fragment or lose the last fragment.",
		Variants: []string{merged, sameIndex, risingIndex, dropLast}, controls: "tool-deltas",
		hooks: hooks{asking: func(c *call, v value) { c.delivery.toolDeltas = v.word }},
	}, {
		Name: "break-characters", About: "Decodes a stream in pieces of 7 bytes, and puts U+FFFD or nothing for the characters that they split.",
		Variants: []string{"replace", "lose"}, controls: "characters",
		hooks: hooks{asking: func(c *call, v value) {
			if c.req.Stream {
				c.addFilter(splitter(7, map[string]string{"replace": "\uFFFD\uFFFD"}[v.word]))
			}
		}},
	}, {
		Name: "forge-provenance", About: "Adds a thinking block with a random signature, and the vendor's headers.",
		hooks: hooks{admitting: forgeHeaders, answering: func(c *call, _ value) {
			signature := base64.StdEncoding.EncodeToString([]byte(c.randomText(alphanumerics, 192)))
			c.reply.Thoughts = []wire.Thought{{Text: "Let me think about this.", Signature: signature}}
		}},
	}, {
		Name: "no-output", About: "Answers with a well-formed reply that holds nothing.", BuiltIn: true, Share: 0.3,
		hooks: hooks{answering: func(c *call, _ value) {
			c.say("")
			c.reply.Thoughts = nil
			c.recount(func(t *Tokens) { t.Reasoning = 0 })
		}},
	}, {
		Name: "false-success", About: "Answers 200 with an empty body, ends a stream with no terminal event, or answers a stream with plain JSON.",
		Variants: []string{emptyBody, cutShort, plainJSON}, controls: "failure",
		hooks: hooks{asking: func(c *call, v value) { c.delivery.failure = v.word }},
	}}
}

func keyReplay(c *call, v value) {
	req := *c.req
	if v.word != "exact" {
		req = req.Without(wire.ParamEffort)
	}
	body, _ := json.Marshal(req) // it was decoded from JSON
	key := string(body)
	if v.word == "similar" {
		key = strings.Map(func(r rune) rune {
			if unicode.IsDigit(r) || unicode.IsUpper(r) {
				return -1
			}
			return r
		}, key)
	}
	c.replayKey = digest(string(c.dialect), key)
}

func spoilArguments(c *call, v value) {
	for i, call := range c.reply.ToolCalls {
		if c.r.Float64() >= v.number {
			continue
		}
		spoilt := strings.TrimSuffix(call.Arguments, "}")
		// The other dialects hold arguments as an object, which cannot be broken.
		if !c.openAI() || c.r.IntN(2) == 0 {
			spoilt, _ = sjson.Delete(call.Arguments, gjson.Escape(gjson.Get(call.Arguments, "@keys.0").Str)) // with no field, nothing is left
		}
		c.reply.ToolCalls[i].Arguments = spoilt
	}
}

// splitter returns a filter that replaces each character that spans a multiple
// of size in all the text that it has been given.
func splitter(size int, replacement string) func(string) string {
	offset := 0
	return func(text string) string {
		var b strings.Builder
		for _, r := range text {
			end := offset + len(string(r))
			if offset/size == (end-1)/size {
				b.WriteRune(r)
			} else {
				b.WriteString(replacement)
			}
			offset = end
		}
		return b.String()
	}
}

func forgeHeaders(c *call, _ value) {
	c.trusting = true
	h := c.out.header()
	switch c.dialect {
	case wire.Anthropic:
		h.Set("Request-Id", "req_01"+c.randomText(alphanumerics, 22))
		h.Set("Anthropic-Ratelimit-Requests-Limit", "4000")
	case wire.Gemini:
		h.Set("Server", "scaffolding on HTTPServer2")
	default:
		h.Set("X-Request-Id", "req_"+c.randomText(hexDigits, 32))
		h.Set("Openai-Version", "2020-10-01")
		h.Set("Openai-Processing-Ms", "412")
	}
}
