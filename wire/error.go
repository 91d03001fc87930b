package wire

import (
	"cmp"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// maxMessage bounds an error's message. The longest honest ones, which list
// validation failures, say what matters well inside it.
const maxMessage = 2000

// findError returns the error that a body or event holds, or nil. With failed
// set, the status or event name has already said that there is one.
func findError(d Dialect, doc gjson.Result, failed bool) *Error {
	inner := doc.Get("error")
	var e *Error
	switch {
	case inner.IsObject():
		e = readError(inner)
		if !failed && e.Message == "" && e.Type == "" && (e.Code == "" || e.Code == "0") {
			return nil // some relays send an empty error beside every reply
		}
		e.Shaped = inner.Get("message").Type == gjson.String
		switch d {
		case Anthropic:
			e.Shaped = e.Shaped && e.Type != "" && doc.Get("type").Str == "error"
		case Gemini:
			e.Shaped = e.Shaped && inner.Get("code").Type == gjson.Number
		}
	case inner.Str != "":
		e = readError(doc)
		e.Message = clip(inner.Str)
	case failed:
		e = readError(doc)
		e.Shaped = d == Responses && e.Type == "error" && e.Message != ""
	}
	return e
}

func readError(v gjson.Result) *Error {
	e := &Error{
		Type:  clip(cmp.Or(v.Get("type").Str, v.Get("status").Str)),
		Code:  clip(jsonText(v.Get("code"))),
		Param: clip(v.Get("param").Str),
	}
	message := cmp.Or(jsonText(v.Get("message")), v.Get("msg").Str, errorDetail(v.Get("detail")))
	if upstream := v.Get("metadata.raw").Str; upstream != "" { // OpenRouter
		message += ": " + upstream
	}
	e.Message = clip(message)
	for _, field := range []string{"code", "status_code"} {
		if n := v.Get(field).Int(); 400 <= n && n < 600 {
			e.Status = int(n)
		}
	}
	for detail := range each(v.Get("details")) { // Google
		if reason := detail.Get("reason").Str; reason != "" {
			e.Code = clip(reason)
		}
		if wait, err := time.ParseDuration(detail.Get("retryDelay").Str); err == nil {
			e.RetryAfter = max(wait, 0)
		}
	}
	if _, rest, ok := strings.Cut(e.Message, "try again in "); ok && e.RetryAfter == 0 { // OpenAI, Groq
		word, _, _ := strings.Cut(rest, " ")
		if wait, err := time.ParseDuration(strings.TrimRight(word, ".,")); err == nil {
			e.RetryAfter = max(wait, 0)
		}
	}
	return e
}

// errorDetail reads FastAPI's detail: a string, an object, or a list of faults with their places.
func errorDetail(detail gjson.Result) string {
	if !detail.IsArray() {
		return cmp.Or(detail.Get("message").Str, jsonText(detail))
	}
	var faults []string
	for v := range each(detail) {
		var place []string
		for step := range each(v.Get("loc")) {
			place = append(place, step.String())
		}
		faults = append(faults, strings.Join(place, ".")+": "+v.Get("msg").Str)
	}
	return strings.Join(faults, "; ")
}

// clip bounds a lane's text. It cuts between words where it can, so that an
// echoed key is not left half there, where redaction would miss it.
func clip(s string) string {
	if s = strings.TrimSpace(s); len(s) > maxMessage {
		s = s[:maxMessage]
		s = s[:strings.LastIndexAny(s, " \n\"<>,")+1] + "…"
	}
	return strings.Clone(strings.ToValidUTF8(s, ""))
}
