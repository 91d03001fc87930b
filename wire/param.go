package wire

import (
	"net/http"
	"slices"
	"strings"
)

// A Param is an optional part of a request, which a lane may refuse.
type Param string

// The parameters.
const (
	ParamMaxTokens   Param = "max_tokens"
	ParamTemperature Param = "temperature"
	ParamTopP        Param = "top_p"
	ParamStop        Param = "stop"
	ParamSystem      Param = "system"
	ParamStream      Param = "stream"
	ParamStreamUsage Param = "stream_usage"
	ParamLogprobs    Param = "logprobs"
	ParamTools       Param = "tools"
	ParamToolChoice  Param = "tool_choice"
	ParamFormat      Param = "format"
	ParamEffort      Param = "effort"
	ParamImages      Param = "images"
	ParamCache       Param = "cache"
)

// Params returns the parameters that r uses and d puts on the wire.
func (r *Request) Params(d Dialect) []Param {
	cached := r.SystemCache && r.System != "" || r.hasPart(func(p Part) bool { return p.Cache }) ||
		slices.ContainsFunc(r.Tools, func(t Tool) bool { return t.Cache })
	var params []Param
	add := func(p Param, used bool) {
		if used {
			params = append(params, p)
		}
	}
	add(ParamMaxTokens, r.MaxTokens != 0)
	add(ParamTemperature, r.Temperature != nil)
	add(ParamTopP, r.TopP != nil)
	add(ParamStop, len(r.Stop) > 0 && d != Responses)
	add(ParamSystem, r.System != "")
	add(ParamStream, r.Stream)
	add(ParamStreamUsage, r.Stream && r.StreamUsage && d == Chat)
	add(ParamLogprobs, r.Logprobs && d != Anthropic)
	add(ParamTools, len(r.Tools) > 0)
	add(ParamToolChoice, r.ToolChoice != ToolChoice{})
	add(ParamFormat, r.Format != nil && (d != Anthropic || len(r.Format.Schema) > 0))
	add(ParamEffort, r.Effort != "")
	add(ParamImages, r.hasPart(func(p Part) bool { return p.Image != nil }))
	add(ParamCache, cached && d == Anthropic)
	return params
}

func (r *Request) hasPart(is func(Part) bool) bool {
	return slices.ContainsFunc(r.Messages, func(m Message) bool {
		return slices.ContainsFunc(m.Parts, func(p Part) bool {
			return is(p) || p.ToolResult != nil && slices.ContainsFunc(p.ToolResult.Parts, is)
		})
	})
}

// Without returns a copy of r without p and what depends on p. The system
// prompt is not lost: it opens the first user message.
func (r Request) Without(p Param) Request {
	switch p {
	case ParamMaxTokens:
		r.MaxTokens, r.CompletionLimit = 0, false
	case ParamTemperature:
		r.Temperature = nil
	case ParamTopP:
		r.TopP = nil
	case ParamStop:
		r.Stop = nil
	case ParamSystem:
		if r.System != "" {
			r.Messages = prependText(r.Messages, r.System, r.SystemCache)
		}
		r.System, r.SystemBlocks, r.SystemCache, r.SystemParts = "", false, false, nil
	case ParamStream:
		r.Stream, r.StreamUsage = false, false
	case ParamStreamUsage:
		r.StreamUsage = false
	case ParamLogprobs:
		r.Logprobs, r.TopLogprobs = false, 0
	case ParamTools:
		r.Tools, r.ToolChoice = nil, ToolChoice{}
	case ParamToolChoice:
		r.ToolChoice = ToolChoice{}
	case ParamFormat:
		r.Format = nil
	case ParamEffort:
		r.Effort, r.EffortBudget = "", false
	case ParamImages, ParamCache:
		r.Messages, r.Tools = slices.Clone(r.Messages), slices.Clone(r.Tools)
		for i := range r.Messages {
			r.Messages[i].Parts = partsWithout(r.Messages[i].Parts, p)
		}
		for i := range r.Tools {
			r.Tools[i].Cache = r.Tools[i].Cache && p != ParamCache
		}
		r.SystemCache = r.SystemCache && p != ParamCache
	}
	return r
}

func partsWithout(parts []Part, param Param) []Part {
	var out []Part
	for _, p := range parts {
		if param == ParamImages && p.Image != nil {
			continue
		}
		p.Cache = p.Cache && param != ParamCache
		if p.ToolResult != nil {
			p.ToolResult = new(*p.ToolResult)
			p.ToolResult.Parts = partsWithout(p.ToolResult.Parts, param)
		}
		out = append(out, p)
	}
	return out
}

func prependText(messages []Message, text string, cache bool) []Message {
	first := Part{Text: text, Cache: cache}
	i := slices.IndexFunc(messages, func(m Message) bool { return m.Role == User })
	if i < 0 {
		return append([]Message{{Role: User, Parts: []Part{first}}}, messages...)
	}
	messages = slices.Clone(messages)
	rest := messages[i].Parts
	if len(rest) > 0 && rest[0].IsText() && !cache {
		first, rest = Part{Text: text + "\n\n" + rest[0].Text, Cache: rest[0].Cache}, rest[1:]
	}
	messages[i].Parts = append([]Part{first}, rest...)
	return messages
}

// spellings holds what errors call each parameter, in the form that words gives.
var spellings = map[Param][]string{
	ParamMaxTokens:   {"maxtokens", "maxcompletiontokens", "maxoutputtokens", "maxnewtokens", "max tokens", "numpredict"},
	ParamTemperature: {"temperature"},
	ParamTopP:        {"topp", "top-p"},
	ParamStop:        {"stop", "stopsequences"},
	ParamSystem:      {"system", "systeminstruction", "developer", "instructions"},
	ParamStream:      {"stream", "streaming", "streamgeneratecontent"},
	ParamStreamUsage: {"streamoptions", "includeusage", "stream options"},
	ParamLogprobs:    {"logprobs", "toplogprobs", "responselogprobs", "logprob", "log probabilities"},
	ParamTools:       {"tools", "tool calling", "tool use", "tool calls", "function calling", "function call", "functions", "functiondeclarations"},
	ParamToolChoice:  {"toolchoice", "tool choice", "toolconfig", "functioncallingconfig"},
	ParamFormat: {"responseformat", "response format", "jsonschema", "jsonobject", "json mode", "structured output", "structured outputs",
		"text format", "outputconfig format", "outputformat", "output format", "responseschema", "responsejsonschema", "responsemimetype"},
	ParamEffort: {"reasoningeffort", "effort", "reasoning", "thinking", "think", "thinkingconfig", "thinkingbudget", "thinkinglevel", "budgettokens", "budget"},
	ParamImages: {"image", "images", "imageurl", "inputimage", "vision", "multimodal", "multi-modal", "inlinedata", "content must be a string"},
	ParamCache:  {"cachecontrol", "cache control", "prompt caching"},
}

// Unsupported reports whether a 404 or a 500 says that a feature is missing, as llama.cpp's and OpenRouter's do. A nil Error does not.
func (e *Error) Unsupported() bool {
	return e != nil && (e.Status == http.StatusNotFound || e.Status == http.StatusInternalServerError) &&
		firstOf(words(e.Message), "not supported", "unsupported", "not support", "that support") >= 0
}

// Refuses returns the parameter among sent that e complains of: the one in its
// Param field, or else the first that its message names.
func (e *Error) Refuses(sent []Param) (Param, bool) {
	if e == nil || e.Code == "model_not_found" || e.Code == "tool_use_failed" {
		return "", false
	}
	message := words(e.Message)
	switch e.Status {
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
	case 0, http.StatusOK, http.StatusNotFound, http.StatusInternalServerError, http.StatusNotImplemented:
		// llama.cpp refuses with 500 and OpenRouter with 404, but there a name
		// alone means nothing: "system busy", "stream closed".
		if firstOf(message, "support", "supported", "unsupported", "requires", "cannot use", "invalid") < 0 || strings.Contains(message, " not found for ") {
			return "", false
		}
	default:
		return "", false
	}
	for _, text := range []string{words(e.Param), strings.ReplaceAll(message, " reasoning model", " model")} {
		best, at := Param(""), len(text)
		for _, p := range sent {
			// "stream options" starts where "stream" does, and is the closer match.
			if i := firstOf(text, spellings[p]...); i >= 0 && (i < at || i == at && p == ParamStreamUsage) {
				best, at = p, i
			}
		}
		if best != "" {
			return best, true
		}
	}
	return "", false
}

// words returns the lower-case words of s, without underscores, each between
// spaces. A hyphen joins, so that a model named kimi-k2-thinking is one word.
func words(s string) string {
	fields := strings.FieldsFunc(strings.ReplaceAll(strings.ToLower(s), "_", ""), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-'
	})
	return " " + strings.Join(fields, " ") + " "
}

// firstOf returns where in text the earliest of the phrases starts, or -1.
func firstOf(text string, phrases ...string) int {
	first := -1
	for _, p := range phrases {
		if i := strings.Index(text, " "+p+" "); i >= 0 && (first < 0 || i < first) {
			first = i
		}
	}
	return first
}
