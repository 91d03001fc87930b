package runner

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/wire"
)

// secrets holds each credential in the spellings that a lane might echo it in.
type secrets struct{ spellings []string }

const redacted = "[redacted]"

func (s *secrets) addTarget(t Target) {
	s.add(t.Key)
	for _, secret := range t.Endpoint.Secrets() {
		s.add(secret)
	}
	for name, values := range t.Header {
		for _, value := range values {
			if words := strings.Fields(value); secretHeader(name) && len(words) > 0 {
				s.add(words[len(words)-1]) // after any scheme, such as Bearer
			}
		}
	}
}

// add ignores placeholders such as "x" or "ollama", which servers that check no
// key are given: masking those would garble honest replies.
func (s *secrets) add(secret string) {
	if len(secret) < 6 || (len(secret) < 12 && !strings.ContainsAny(secret, "0123456789")) {
		return
	}
	for _, spelling := range []string{
		secret, url.QueryEscape(secret), strings.ReplaceAll(secret, "/", `\/`), hex.EncodeToString([]byte(secret)),
		base64.RawStdEncoding.EncodeToString([]byte(secret)), base64.RawStdEncoding.EncodeToString([]byte("Bearer " + secret)),
	} {
		if !slices.Contains(s.spellings, spelling) {
			s.spellings = append(s.spellings, spelling)
		}
	}
}

// secretHeader reports whether a header of this name is likely to hold a credential.
func secretHeader(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"auth", "key", "token", "secret", "cookie", "password", "credential", "session"},
		func(word string) bool { return strings.Contains(name, word) })
}

// partialKey matches the way some vendors quote a wrong key: its two ends around asterisks.
var partialKey = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\w-]*\*{3,}[\w-]+`) })

// hide removes credentials from an attempt, and returns its parsed reply.
// Masks are as long as what they hide, so arrival offsets stay true.
func (s *secrets) hide(a *probes.Attempt, d wire.Dialect) *wire.Reply {
	a.URL, a.Detail = s.mask(a.URL), probes.Excerpt(s.mask(a.Detail))
	a.RequestBody = probes.Bytes(s.mask(string(a.RequestBody)))
	for name := range a.RequestHeader {
		if secretHeader(name) {
			a.RequestHeader[name] = []string{redacted}
		}
	}
	a.Header.Del("Set-Cookie")
	a.Echoed = s.maskHeader(a.Header)
	a.Echoed = s.maskHeader(a.Trailer) || a.Echoed

	body := []byte(s.mask(string(a.Body)))
	a.Echoed = a.Echoed || !bytes.Equal(body, a.Body)
	if a.Status >= 400 {
		body = partialKey().ReplaceAllFunc(body, func(b []byte) []byte { return bytes.Repeat([]byte("*"), len(b)) })
	}
	a.Masked, a.Body = !bytes.Equal(body, a.Body), body
	if a.Status == 0 {
		return &wire.Reply{}
	}
	reply := wire.ParseReply(d, a.Status, a.Body)
	if s.within(reply) {
		// It came in pieces or in escapes, where no mask can reach it.
		a.Echoed, a.Masked, a.Failure, a.Body, a.Arrivals = true, true, probes.Withheld, nil, nil
		return &wire.Reply{}
	}
	return reply
}

func (s *secrets) mask(text string) string {
	for _, spelling := range s.spellings {
		if strings.Contains(text, spelling) {
			text = strings.ReplaceAll(text, spelling, strings.Repeat("*", len(spelling)))
		}
	}
	return text
}

func (s *secrets) maskHeader(h http.Header) (changed bool) {
	for name, values := range h {
		if slices.ContainsFunc(s.spellings, func(secret string) bool {
			return strings.Contains(strings.ToLower(name), strings.ToLower(secret))
		}) {
			delete(h, name)
			changed = true
		}
		for i, value := range values {
			values[i] = s.mask(value)
			changed = changed || values[i] != value
		}
	}
	return changed
}

// within reports whether a credential can be read in the decoded reply.
func (s *secrets) within(r *wire.Reply) bool {
	texts := []string{r.Text, r.Refusal, r.ID, r.Model, r.Object, r.Role, r.RawStop, r.Fingerprint, r.Provider, r.ServiceTier, r.Malformed}
	for _, t := range r.Thoughts {
		texts = append(texts, t.Text, t.Signature)
	}
	for _, call := range r.ToolCalls {
		texts = append(texts, call.ID, call.Name, call.Arguments)
	}
	if e := r.Error; e != nil {
		texts = append(texts, e.Message, e.Type, e.Code, e.Param)
	}
	return slices.ContainsFunc(texts, func(text string) bool { return s.mask(text) != text })
}
