package wire

import (
	"bytes"
	"strings"

	"github.com/tidwall/gjson"
)

// SniffReply tells a response body's dialect from its shape, for a record that
// does not name it. It returns false if the body shows none.
func SniffReply(body []byte) (Dialect, bool) {
	body = bytes.TrimLeft(body, " \t\r\n["+byteOrderMark)
	if bytes.HasPrefix(body, []byte("{")) {
		return sniffDocument(string(body))
	}
	for e := range Events(body) {
		if d, ok := sniffDocument(string(e.Data)); ok {
			return d, true
		}
	}
	return "", false
}

func sniffDocument(text string) (Dialect, bool) {
	var usage gjson.Result
	for key, v := range gjson.Parse(text).ForEach {
		switch name := key.Str; {
		case name == "choices":
			return Chat, true
		case name == "candidates", name == "usageMetadata", name == "promptFeedback":
			return Gemini, true
		case name == "object" && v.Str == "response", name == "type" && strings.HasPrefix(v.Str, "response."), name == "output" && v.IsArray():
			return Responses, true
		case name == "type" && (strings.HasPrefix(v.Str, "message") || strings.HasPrefix(v.Str, "content_block")):
			return Anthropic, true
		case name == "usage", name == "meta" && v.Get("billed_units").Exists():
			usage = v
		}
	}
	switch {
	case !usage.IsObject():
		return "", false
	case usage.Get("prompt_tokens").Exists():
		return Chat, true
	case usage.Get("input_tokens_details").Exists(), usage.Get("total_tokens").Exists():
		return Responses, true
	}
	return Anthropic, true
}

// SniffRequest tells a request body's dialect from its shape. Chat and Anthropic
// share the simplest one, which is taken for Anthropic's if it names a Claude model.
func SniffRequest(body []byte) (Dialect, bool) {
	doc := gjson.ParseBytes(bytes.TrimPrefix(body, []byte(byteOrderMark)))
	f := fieldsOf(doc)
	has := func(paths ...string) bool {
		for _, path := range paths {
			if doc.Get(path).Exists() {
				return true
			}
		}
		return false
	}
	switch {
	case f["contents"].Exists(), f["generateContentRequest"].Exists():
		return Gemini, true
	case !f["messages"].IsArray():
		return Responses, f["input"].Exists()
	case has(`messages.#(role=="system")`, `messages.#(role=="tool")`, "tools.0.function", "response_format", "max_completion_tokens", "stream_options") || hasImageURL(f["messages"]):
		return Chat, true
	case has("system", "anthropic_version", "stop_sequences", "tools.0.input_schema"), strings.Contains(strings.ToLower(f["model"].Str), "claude"):
		return Anthropic, true
	}
	return Chat, true
}

func hasImageURL(messages gjson.Result) bool {
	for m := range each(messages) {
		if m.Get(`content.#(type=="image_url")`).Exists() {
			return true
		}
	}
	return false
}
