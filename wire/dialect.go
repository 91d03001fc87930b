// Package wire translates between four LLM API dialects and one neutral
// [Request] and [Reply]. It does no I/O.
//
// A client calls [ParseEndpoint], [EncodeRequest] and [ParseReply]. A server
// calls [Detect], [DecodeRequest], and [EncodeReply] or [NewStreamEncoder].
//
// Replies are read leniently, because they are evidence: a field of the wrong
// type is absent, and does not cost the rest of the reply.
package wire

import (
	"fmt"
	"net/url"
	"strings"
)

// A Dialect is an API's wire format.
type Dialect string

// The dialects.
const (
	Chat      Dialect = "openai"
	Responses Dialect = "responses"
	Anthropic Dialect = "anthropic"
	Gemini    Dialect = "gemini"
)

// AnthropicVersion is the value of the anthropic-version header, which that dialect requires.
const AnthropicVersion = "2023-06-01"

// ParseDialect reads a dialect's name or alias, in any case.
func ParseDialect(s string) (Dialect, error) {
	switch strings.ReplaceAll(strings.ToLower(strings.TrimSpace(s)), "_", "-") {
	case "openai", "oai", "chat", "chat-completions", "openai-chat":
		return Chat, nil
	case "responses", "openai-responses":
		return Responses, nil
	case "anthropic", "claude", "messages":
		return Anthropic, nil
	case "gemini", "google":
		return Gemini, nil
	}
	return "", unknownDialect(Dialect(s))
}

func unknownDialect(d Dialect) error {
	return fmt.Errorf("unknown protocol %q: use openai, responses, anthropic or gemini", string(d))
}

// InferDialect guesses the dialect from a pasted route, then from the rest of
// the address, then from the model's name. The default is Chat.
func InferDialect(address, model string) Dialect {
	var host, path string
	if u, err := parseAddress(address); err == nil {
		host, path = strings.ToLower(u.Host), strings.ToLower(strings.TrimRight(u.Path, "/"))
	}
	if d, route, _, _, ok := Detect(path); ok && route != Models {
		return d
	}
	switch where := host + path; {
	case strings.Contains(where, "anthropic"):
		return Anthropic
	case strings.Contains(where, "openai.com"), strings.Contains(where, "openrouter"), strings.HasSuffix(path, "/v1beta/openai"):
		return Chat
	case host == geminiHost, strings.HasSuffix(path, "/v1beta"), strings.Contains(path, "/v1beta/models"), strings.Contains(path, "/publishers/google"):
		return Gemini
	case strings.Contains(strings.ToLower(model), "claude"):
		return Anthropic
	}
	return Chat
}

// A Route is something that an API can be asked to do.
type Route string

// The routes.
const (
	Generate    Route = "generate"
	Models      Route = "models"
	CountTokens Route = "count_tokens"
)

// routes lists how a path ends for each route. Gemini's follow the model's name.
var routes = []struct {
	suffix  string
	dialect Dialect
	route   Route
	stream  bool
}{
	{"/chat/completions", Chat, Generate, false},
	{"/responses", Responses, Generate, false},
	{"/responses/input_tokens", Responses, CountTokens, false},
	{"/messages", Anthropic, Generate, false},
	{"/messages/count_tokens", Anthropic, CountTokens, false},
	{":generateContent", Gemini, Generate, false},
	{":streamGenerateContent", Gemini, Generate, true},
	{":countTokens", Gemini, CountTokens, false},
	{"/v1beta/models", Gemini, Models, false},
	{"/models", Chat, Models, false},
}

// Detect tells a server what a request path asks for. Only Gemini names the
// model and streaming in the path. A model list is taken for Chat's unless it
// is under /v1beta: Anthropic's has the same path, and differs by its headers.
func Detect(path string) (d Dialect, r Route, model string, stream, ok bool) {
	path = strings.TrimRight(path, "/")
	for _, e := range routes {
		rest, found := cutSuffixFold(path, e.suffix)
		if !found {
			continue
		}
		if e.suffix[0] == ':' {
			if _, model, found = strings.Cut(rest, "/models/"); !found {
				continue
			}
			if plain, err := url.PathUnescape(model); err == nil {
				model = plain
			}
		}
		return e.dialect, e.route, model, e.stream, true
	}
	return "", "", "", false, false
}

func cutSuffixFold(s, suffix string) (string, bool) {
	if n := len(s) - len(suffix); n >= 0 && strings.EqualFold(s[n:], suffix) {
		return s[:n], true
	}
	return s, false
}
