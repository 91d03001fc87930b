package sim

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/llmverify/llm-verify/wire"
)

// oddAccess lists the honest ways in which a lane admits, refuses and names things.
func oddAccess() []Behaviour {
	return []Behaviour{{
		Name: "minimal", About: "Wants no key, has no model list or token counter, and has its own error format.",
		hooks: hooks{admitting: func(c *call, _ value) { c.minimal = true }},
	}, {
		Name: "status", About: "Answers with this HTTP error.", Default: "500", least: 400, most: 599, controls: "door",
		hooks: hooks{admitting: func(c *call, v value) {
			status := int(v.number)
			if status == http.StatusTooManyRequests {
				c.out.header().Set("Retry-After", "1")
			}
			c.refuse(wire.Error{Status: status, Message: fmt.Sprintf("The request failed: %d %s", status, http.StatusText(status))})
		}},
	}, {
		Name: "block-page", About: "Answers 403 with a firewall's HTML page.", controls: "door",
		hooks: hooks{admitting: func(c *call, _ value) {
			c.respond(http.StatusForbidden, "text/html", []byte("<!DOCTYPE html><title>Access denied</title><h1>This request has been blocked.</h1>"))
		}},
	}, {
		Name: "refuse-short", About: "Answers 400 to a prompt of fewer tokens than this.", Default: "100", least: 1, most: 1e6,
		hooks: hooks{asking: func(c *call, v value) {
			if c.promptSize() < int64(v.number) {
				c.refuse(wire.Error{Status: http.StatusBadRequest, Message: "Very short prompts are not served."})
			}
		}},
	}, {
		Name: "context-limit", About: "Answers 400 to a prompt of more tokens than this.", Default: "4096", least: 1, most: 1e7,
		hooks: hooks{asking: func(c *call, v value) {
			if size := c.promptSize(); size > int64(v.number) {
				c.refuse(wire.Error{Status: http.StatusBadRequest, Code: "context_length_exceeded",
					Message: fmt.Sprintf("The prompt is too long: it has %d tokens, and the maximum context length is %d tokens.", size, int64(v.number))})
			}
		}},
	}, {
		Name: "refuse", About: "Answers 400 to a parameter, or to an output limit below 64.",
		Variants: []string{"temperature", "max_tokens", "stop", "low-limit", "top_p", "logprobs", "tools"},
		hooks:    hooks{asking: refuseParameter},
	}, {
		Name: "vague-errors", About: "Its errors do not say what was wrong, not even which parameter it refuses.",
		hooks: hooks{admitting: func(c *call, _ value) { c.vague = true }},
	}, {
		Name: "any-name", About: "Answers to any model name, with the model sold.",
		hooks: hooks{
			admitting: func(c *call, _ value) { c.anyName = true },
			asking:    func(c *call, _ value) { c.head.Model = c.lane.config.Model },
		},
	}, {
		Name: "rename", About: "Reports the model under another of its names.", controls: "name",
		Variants: []string{"dated", "vendor", "deployment", "file"},
		hooks: hooks{asking: func(c *call, v value) {
			name := c.lane.config.Model
			c.head.Model = map[string]string{
				"dated": name + "-2025-09-29", "vendor": strings.ToLower(makerOf(name)) + "/" + name,
				"deployment": "prod-eastus-chat", "file": "/models/" + name + ".gguf",
			}[v.word]
		}},
	}, {
		Name: "weak-ids", About: "Draws reply ids from this many values.", Default: "999", least: 1, most: 1e9, controls: "id",
		hooks: hooks{asking: func(c *call, v value) {
			c.head.ID = c.head.ID[:strings.IndexAny(c.head.ID, "-_")+1] + strconv.Itoa(c.r.IntN(int(v.number)))
		}},
	}, {
		Name: "downgrade-tier", About: "Serves the default tier whatever was asked for, says so, and charges its rate.", controls: "tier",
		hooks: hooks{asking: func(c *call, _ value) { c.head.ServiceTier = standard }},
	}, {
		Name: "declared-cache", About: "Replays the reply to a repeated request, says so in a header, and charges nothing.", controls: "replay",
		hooks: hooks{
			asking: func(c *call, _ value) { c.replayKey = digest(c.in.URL.Path, string(c.body)) },
			answering: func(c *call, _ value) {
				if c.replayed {
					c.out.header().Set("X-Cache", "HIT")
					c.free = true
				}
			},
		},
	}}
}

func (c *call) promptSize() int64 { return c.counter.prompt(c.req).size() }

func refuseParameter(c *call, v value) {
	req := c.req
	failure := wire.Error{Status: http.StatusBadRequest, Code: "unsupported_parameter", Param: v.word, Message: "This model does not take '" + v.word + "'."}
	switch v.word {
	case "max_tokens":
		failure.Message += " Use 'max_completion_tokens' instead."
	case "low-limit":
		failure.Code, failure.Param, failure.Message = "integer_below_min_value", "max_tokens", "max_tokens must be at least 64."
	}
	if map[string]bool{
		"temperature": req.Temperature != nil, "top_p": req.TopP != nil, "stop": len(req.Stop) > 0, "logprobs": req.Logprobs, "tools": len(req.Tools) > 0,
		"max_tokens": c.dialect == wire.Chat && req.MaxTokens > 0 && !req.CompletionLimit,
		"low-limit":  req.MaxTokens > 0 && req.MaxTokens < 64,
	}[v.word] {
		c.refuse(failure)
	}
}
