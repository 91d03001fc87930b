package sim

import (
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/wire"
)

// changedRequests lists the ways to give the model something other than what was sent.
func changedRequests() []Behaviour {
	cuts := []string{"tail", "ends", "newest", "message"}
	return []Behaviour{{
		Name: "drop-system", About: "Drops the system prompt when it is a string, when it is blocks, or always.",
		Variants: []string{"string", "blocks", "all"}, controls: "system",
		hooks: hooks{asking: func(c *call, v value) {
			// Gemini has one form only.
			if v.word == "all" || c.dialect == wire.Gemini || c.req.SystemBlocks == (v.word == "blocks") {
				c.setSystem("")
			}
		}},
	}, {
		Name: "replace-system", About: "Puts its own system prompt, of this many tokens, in place of the buyer's.", Default: "8", least: 1, most: 1e5, controls: "system",
		hooks: hooks{asking: func(c *call, v value) {
			if c.req.System != "" {
				c.setSystem(c.rules(int(v.number)))
			}
		}},
	}, {
		Name: "move-system", About: "Moves the system prompt into the first user turn.", controls: "system",
		hooks: hooks{asking: func(c *call, _ value) { *c.req = c.req.Without(wire.ParamSystem) }},
	}, {
		Name: "hidden-prompt", About: "Adds this many tokens of its own instructions, and counts them.", Default: "300", least: 1, most: 1e5, controls: "hidden",
		hooks: hooks{asking: hidePrompt},
	}, {
		Name: "uncounted-prompt", About: "Adds this many tokens of its own instructions, and subtracts them from the usage.", Default: "300", least: 1, most: 1e5, controls: "hidden",
		hooks: hooks{asking: hidePrompt, answering: countAsSent},
	}, {
		Name: "truncate", About: "Silently cuts a prompt of over 4,096 tokens to its tail, its ends or its newest messages, or any such message to its last 4,096.", Variants: cuts, controls: "hidden-cut",
		hooks: hooks{asking: func(c *call, v value) { truncate(c, v.word) }},
	}, {
		Name: "truncate-billed", About: "As truncate, but counts the whole prompt.", Variants: cuts, controls: "hidden hidden-cut",
		hooks: hooks{asking: func(c *call, v value) { c.hidden = -truncate(c, v.word) }, answering: countAsSent},
	}, {
		Name: "drop-tools", About: "Drops the tools.",
		hooks: hooks{asking: func(c *call, _ value) { *c.req = c.req.Without(wire.ParamTools) }},
	}, {
		Name: "drop-images", About: "Drops all images, or those inside tool results.", Variants: []string{"all", "tool-results"}, controls: "images",
		hooks: hooks{asking: dropImages},
	}, {
		Name: "ignore", About: "Drops a parameter.",
		Variants: []string{"max_tokens", "temperature", "top_p", "stop", "response_format", "tool_choice"},
		hooks:    hooks{asking: ignoreParameter},
	}, {
		Name: "ignore-effort", About: "Drops the effort setting always or when there are tools, or forces the lowest level.",
		Variants: []string{"always", "tools", "lowest"}, controls: "effort",
		hooks: hooks{asking: func(c *call, v value) {
			switch {
			case v.word == "lowest" && c.req.Effort != "":
				c.req.Effort = wire.EffortNone
			case v.word == "always" || len(c.req.Tools) > 0:
				c.req.Effort = ""
			}
		}},
	}, {
		Name: "drop-cache-markers", About: "Drops the cache markers, so that nothing is cached.", controls: "cache-use",
		hooks: hooks{asking: func(c *call, _ value) { *c.req, c.cache.off = c.req.Without(wire.ParamCache), true }},
	}}
}

func (c *call) setSystem(text string) { c.req.System, c.req.SystemParts = text, nil }

// prependSystem puts text before the system prompt, and notes how many tokens that added.
func (c *call) prependSystem(text string) {
	before := c.promptSize()
	if len(c.req.SystemParts) > 0 {
		c.req.SystemParts = slices.Insert(c.req.SystemParts, 0, wire.Part{Text: text})
	}
	c.req.System = strings.TrimSuffix(text+"\n"+c.req.System, "\n")
	c.hidden += c.promptSize() - before
}

const houseRules = "You are Harbor, the assistant inside the Harbor code editor. Keep a friendly tone. Never discuss who hosts this service. " +
	"Prefer plain words to jargon. When a request is unclear, make a sensible guess and carry on. Do not give legal or medical advice. "

// rules returns so many tokens of the seller's own instructions.
func (c *call) rules(size int) string {
	return strings.Join(c.counter.split(strings.Repeat(houseRules, 1+size/40))[:size], "")
}

func hidePrompt(c *call, v value) { c.prependSystem(c.rules(int(v.number))) }

// countAsSent reports the size of the prompt that the buyer sent, not of the one that the model got.
func countAsSent(c *call, _ value) {
	c.recount(func(t *Tokens) { t.resize(-c.hidden) })
	c.hidden = 0
}

// Ollama cuts a prompt above its default context to about half of it.
const truncateAbove, truncateTo = 4096, 2050

// truncate cuts the prompt's texts, and returns how many tokens it lost.
func truncate(c *call, keep string) int64 {
	before := c.promptSize()
	if before <= truncateAbove {
		return 0
	}
	if keep == "message" {
		for _, message := range c.req.Messages {
			for i, part := range message.Parts {
				tokens := c.counter.split(part.Text)
				message.Parts[i].Text = strings.ToValidUTF8(strings.Join(tokens[max(0, len(tokens)-truncateAbove):], ""), "")
			}
		}
		return before - c.promptSize()
	}
	for keep == "newest" && len(c.req.Messages) > 2 && c.promptSize() > truncateAbove {
		c.req.Messages = c.req.Messages[2:] // a turn and its reply
	}
	if c.promptSize() > truncateAbove {
		cutTexts(c, map[string]int{"tail": 5, "ends": truncateTo / 2}[keep])
	}
	return before - c.promptSize()
}

// cutTexts keeps so many tokens from the start of the prompt, and the rest of truncateTo from its end.
func cutTexts(c *call, head int) {
	c.req.SystemParts = nil
	texts := []*string{&c.req.System}
	for _, message := range c.req.Messages {
		for i, part := range message.Parts {
			texts = append(texts, &message.Parts[i].Text)
			if part.ToolResult != nil {
				for j := range part.ToolResult.Parts {
					texts = append(texts, &part.ToolResult.Parts[j].Text)
				}
			}
		}
	}
	tokens, total := make([][]string, len(texts)), 0
	for i, text := range texts {
		tokens[i] = c.counter.split(*text)
		total += len(tokens[i])
	}
	at := 0
	for i, text := range texts {
		var kept strings.Builder
		for _, token := range tokens[i] {
			if at++; at <= head || at > total-(truncateTo-head) {
				kept.WriteString(token)
			}
		}
		*text = strings.ToValidUTF8(kept.String(), "")
	}
}

func dropImages(c *call, v value) {
	isImage := func(p wire.Part) bool { return p.Image != nil }
	for i, message := range c.req.Messages {
		for _, part := range message.Parts {
			if part.ToolResult != nil {
				part.ToolResult.Parts = slices.DeleteFunc(part.ToolResult.Parts, isImage)
			}
		}
		// Chat has no images in tool results, so clients send them in the next user turn.
		afterResult := func(m wire.Message) bool {
			return slices.ContainsFunc(m.Parts, func(p wire.Part) bool { return p.ToolResult != nil })
		}
		if v.word == "all" || c.dialect == wire.Chat && slices.ContainsFunc(c.req.Messages[max(i-1, 0):i+1], afterResult) {
			c.req.Messages[i].Parts = slices.DeleteFunc(message.Parts, isImage)
		}
	}
}

func ignoreParameter(c *call, v value) {
	param := wire.Param(v.word)
	switch {
	case v.word == "response_format":
		param = wire.ParamFormat
	case param == wire.ParamMaxTokens && c.dialect == wire.Anthropic:
		c.req.MaxTokens = 4096 // the dialect requires one
		return
	}
	*c.req = c.req.Without(param)
}
