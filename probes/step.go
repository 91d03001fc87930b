package probes

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/llmverify/llm-verify/wire"
)

// A Step is one request that a probe wants sent.
type Step struct {
	// ID is unique in a run, such as "story/2".
	ID string `json:"id"`
	// Purpose tells a reader of the report why the request was sent.
	Purpose string `json:"-"`
	To      Target `json:"to,omitempty"`

	// Request asks for a completion. An empty Model means the target's own.
	Request *wire.Request `json:"request,omitempty"`
	// Without a Request, the step sends Body, or a GET if there is none, to
	// one of the dialect's routes or else to Path on the target's host.
	// With a Request as well, Body goes to Path as it is, and the Request only says what it may cost.
	Route wire.Route `json:"route,omitempty"`
	Path  string     `json:"path,omitempty"`
	Body  string     `json:"body,omitempty"`

	// Anonymous leaves out the credentials, and Unversioned the API version header.
	Anonymous   bool `json:"anonymous,omitempty"`
	Unversioned bool `json:"unversioned,omitempty"`
	// Identified adds a fresh Tensorseed request id. Every step gets one once the lane has signed a reply.
	Identified bool `json:"identified,omitempty"`
	// Handshake records the lane's TLS certificate, for evidence that binds its key.
	Handshake bool `json:"handshake,omitempty"`
	// Refusable marks a step that a lane may rightly refuse. The refusal is
	// the result: nothing is negotiated, and only a 429 is tried again.
	Refusable bool `json:"refusable,omitempty"`
	// Keep lists parameters that may not be negotiated away. Keeping the
	// output limit means that it gets no extra room for hidden reasoning.
	Keep []wire.Param `json:"keep,omitempty"`

	// After names a step that must finish first.
	After string `json:"after,omitempty"`
	// Delay is a wait before the step is sent.
	Delay time.Duration `json:"delay,omitempty"`
	// Alone marks a timed step: nothing else is in flight beside it.
	Alone bool `json:"alone,omitempty"`
	// Private marks a step whose text must not reach the seller through a report.
	Private bool `json:"private,omitempty"`
}

// A Target is where a step goes.
type Target string

// The targets.
const (
	Lane      Target = ""
	Reference Target = "reference"
)

// Digest identifies what the step asks. An exchange answers a step only if
// their digests agree, so a later version of a probe can never grade an old
// reply against a new question.
func (s *Step) Digest() string {
	h := sha256.New()
	_ = json.NewEncoder(h).Encode(s) // fails only on a broken schema, which also fails to send
	return hex.EncodeToString(h.Sum(nil)[:8])
}
