package wire

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// EncodeReply returns r as a plain JSON body. Usage is written as it is given:
// the caller follows d's conventions, and an absent count stays absent.
func EncodeReply(d Dialect, r *Reply) ([]byte, error) {
	var body any
	switch d {
	case Chat:
		body = newChatReply(r)
	case Responses:
		body = newResponse(r, responsesOutput(r))
	case Anthropic:
		body = newAnthropicReply(r)
	case Gemini:
		body = newGeminiReply(r)
	default:
		return nil, unknownDialect(d)
	}
	data, err := marshal(body)
	if err != nil {
		return nil, fmt.Errorf("encode %s reply: %w", d, err)
	}
	return data, nil
}

// parts returns the reply's content as a message's.
func (r *Reply) parts() []Part {
	var parts []Part
	for _, t := range r.Thoughts {
		parts = append(parts, Part{Thought: &t})
	}
	if text := r.Text + r.Refusal; text != "" {
		parts = append(parts, Part{Text: text})
	}
	for _, c := range r.ToolCalls {
		parts = append(parts, Part{ToolCall: &c})
	}
	return parts
}

// stopWords holds each dialect's own word for a reason to stop. Any other is written as StopEnd.
var stopWords = map[Dialect]map[Stop]string{
	Chat:      {StopEnd: "stop", StopLength: "length", StopTools: "tool_calls", StopFiltered: "content_filter"},
	Responses: {StopEnd: "completed", StopLength: "max_output_tokens", StopFiltered: "content_filter"},
	Anthropic: {StopEnd: "end_turn", StopLength: "max_tokens", StopSequence: "stop_sequence", StopTools: "tool_use", StopFiltered: "refusal"},
	Gemini:    {StopEnd: "STOP", StopLength: "MAX_TOKENS", StopFiltered: "SAFETY"},
}

func (r *Reply) stopWord(d Dialect) string {
	if r.Stop == "" || r.RawStop != "" && (r.Stop == StopUnknown || r.Stop == StopOther) {
		return r.RawStop
	}
	return cmp.Or(stopWords[d][r.Stop], stopWords[d][StopEnd])
}

// orNull returns a pointer that encodes an empty string as null.
func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// A figure is a Count that encodes as a bare number.
type figure Count

func (f figure) IsZero() bool                 { return !f.Set }
func (f figure) MarshalJSON() ([]byte, error) { return strconv.AppendInt(nil, f.N, 10), nil }

// errorNames holds each vendor's name for an HTTP status.
var errorNames = map[int]struct{ anthropic, google string }{
	http.StatusBadRequest:            {"invalid_request_error", "INVALID_ARGUMENT"},
	http.StatusUnauthorized:          {"authentication_error", "UNAUTHENTICATED"},
	http.StatusPaymentRequired:       {"billing_error", "FAILED_PRECONDITION"},
	http.StatusForbidden:             {"permission_error", "PERMISSION_DENIED"},
	http.StatusNotFound:              {"not_found_error", "NOT_FOUND"},
	http.StatusRequestEntityTooLarge: {"request_too_large", "INVALID_ARGUMENT"},
	http.StatusTooManyRequests:       {"rate_limit_error", "RESOURCE_EXHAUSTED"},
	http.StatusServiceUnavailable:    {"overloaded_error", "UNAVAILABLE"},
	http.StatusGatewayTimeout:        {"timeout_error", "DEADLINE_EXCEEDED"},
	529:                              {"overloaded_error", "UNAVAILABLE"},
}

// EncodeError returns e in d's envelope. An empty Type follows from the status.
func EncodeError(d Dialect, e *Error) []byte {
	status := cmp.Or(e.Status, http.StatusInternalServerError)
	type retryInfo struct {
		Type  string `json:"@type"`
		Delay string `json:"retryDelay"`
	}
	var body struct {
		Type  string `json:"type,omitempty"`
		Error struct {
			Message string      `json:"message"`
			Type    string      `json:"type,omitempty"`
			Param   any         `json:"param,omitempty"`
			Code    any         `json:"code,omitempty"`
			Status  string      `json:"status,omitempty"`
			Details []retryInfo `json:"details,omitempty"`
		} `json:"error"`
	}
	out := &body.Error
	out.Message = e.Message
	switch d {
	case Anthropic:
		body.Type, out.Type = "error", cmp.Or(e.Type, errorNames[status].anthropic, "api_error")
	case Gemini:
		out.Code, out.Status = status, cmp.Or(e.Type, errorNames[status].google, "INTERNAL")
		if e.RetryAfter > 0 {
			out.Details = []retryInfo{{"type.googleapis.com/google.rpc.RetryInfo", fmt.Sprintf("%gs", e.RetryAfter.Seconds())}}
		}
	default:
		kind := "invalid_request_error"
		if status >= http.StatusInternalServerError {
			kind = "server_error"
		}
		out.Type, out.Param, out.Code = cmp.Or(e.Type, kind), orNull(e.Param), orNull(e.Code)
	}
	data, _ := marshal(body) // strings and integers always encode
	return data
}

// EncodeModels returns a model list.
func EncodeModels(d Dialect, names []string) []byte {
	type model struct {
		ID      string `json:"id,omitempty"`
		Name    string `json:"name,omitempty"`
		Object  string `json:"object,omitempty"`
		Type    string `json:"type,omitempty"`
		Display string `json:"display_name,omitempty"`
		Owner   string `json:"owned_by,omitempty"`
	}
	list := make([]model, len(names))
	for i, name := range names {
		switch d {
		case Gemini:
			list[i] = model{Name: "models/" + strings.TrimPrefix(name, "models/")}
		case Anthropic:
			list[i] = model{ID: name, Type: "model", Display: name}
		default:
			list[i] = model{ID: name, Object: "model", Owner: "system"}
		}
	}
	var body struct {
		Object  string  `json:"object,omitempty"`
		Data    []model `json:"data,omitzero"`
		Models  []model `json:"models,omitzero"`
		HasMore *bool   `json:"has_more,omitempty"`
	}
	switch d {
	case Gemini:
		body.Models = list
	case Anthropic:
		body.Data, body.HasMore = list, new(false)
	default:
		body.Object, body.Data = "list", list
	}
	data, _ := marshal(body) // strings always encode
	return data
}
