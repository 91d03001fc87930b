package probes

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"sync"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/wire"
)

// An Exchange is everything that was sent and received for one step. Its
// methods read the last attempt.
type Exchange struct {
	Step    string       `json:"id"`
	Purpose string       `json:"purpose,omitempty"`
	Digest  string       `json:"digest,omitempty"`
	To      Target       `json:"to,omitempty"`
	Dialect wire.Dialect `json:"protocol"`
	// Ordinary marks a well-formed request for a completion from the model
	// on sale, and Streamed one that asked for a stream.
	Ordinary bool `json:"ordinary,omitempty"`
	Streamed bool `json:"streamed,omitempty"`
	// Private exchanges appear in a report without their bodies, under a salted hash: the Seal.
	Private bool   `json:"private,omitempty"`
	Seal    string `json:"seal,omitempty"`

	Attempts []Attempt `json:"attempts"`

	parse   sync.Once
	reply   *wire.Reply
	derived sync.Map
}

// Derived returns what work makes of an exchange, and keeps it under a name,
// since a probe reads every exchange again after each round.
func Derived[T any](x *Exchange, name string, work func() T) T {
	value, ok := x.derived.Load(name)
	if !ok {
		value, _ = x.derived.LoadOrStore(name, work())
	}
	return value.(T)
}

// Last returns the attempt that counts.
func (x *Exchange) Last() *Attempt {
	if len(x.Attempts) == 0 {
		return &Attempt{Failure: NotSent}
	}
	return &x.Attempts[len(x.Attempts)-1]
}

// Sent reports whether anything was sent for the step.
func (x *Exchange) Sent() bool { return len(x.Attempts) > 0 }

// Accepted reports whether the status was a success, whatever the body held.
func (x *Exchange) Accepted() bool { return x.Last().Status/100 == 2 }

// Reply returns the parsed body. It is never nil.
func (x *Exchange) Reply() *wire.Reply {
	x.parse.Do(func() {
		x.reply = &wire.Reply{}
		if last := x.Last(); last.Status != 0 && x.Seal == "" {
			x.reply = wire.ParseReply(x.Dialect, last.Status, last.Body)
		}
	})
	return x.reply
}

// Completed reports whether a whole reply arrived with no error in it. Nothing
// else may count toward accusing or clearing a lane.
func (x *Exchange) Completed() bool {
	r := x.Reply()
	if !x.Accepted() || x.Last().Failure != "" || x.Seal != "" || r.Error != nil || r.Malformed != "" {
		return false
	}
	return r.Stream == nil || r.Stream.Finished || r.RawStop != ""
}

// Text returns the text of a completed reply, without any reasoning in think
// tags, unless it is blank or a declared refusal.
func (x *Exchange) Text() (string, bool) {
	r := x.Reply()
	text, _ := r.Answer()
	if !x.Completed() || r.Refusal != "" || r.Stop == wire.StopFiltered || strings.TrimSpace(text) == "" {
		return "", false
	}
	return text, true
}

// Usage returns the usage of a completed reply, if it reports any tokens.
func (x *Exchange) Usage() (meter.Usage, bool) {
	if !x.Completed() {
		return meter.Usage{}, false
	}
	u, ok := meter.ReadUsage(x.Reply())
	return u, ok && u.Prompt()+u.Output > 0
}

// Truncated reports whether the output limit ended the reply. Some servers do
// not say so, and then the count shows it.
func (x *Exchange) Truncated() bool {
	if x.Reply().Stop == wire.StopLength {
		return true
	}
	u, ok := x.Usage()
	return ok && x.Last().Limit > 0 && u.Output == int64(x.Last().Limit)
}

// Reasoned reports whether the reply shows or bills any reasoning.
func (x *Exchange) Reasoned() bool {
	u, _ := x.Usage()
	_, inline := x.Reply().Answer()
	return u.Reasoning > 0 || len(x.Reply().Thoughts) > 0 || inline
}

// Dropped reports whether a parameter was left out because the lane refuses it.
func (x *Exchange) Dropped(p wire.Param) bool {
	return slices.Contains(x.Last().Adapted.Dropped, p)
}

// Unsupported reports whether the lane plainly rejected the request as it was
// written, which is no fault.
func (x *Exchange) Unsupported() bool {
	switch x.Last().Status {
	case 400, 413, 415, 422, 501:
		return true
	}
	return x.Reply().Error.Unsupported()
}

// sealed returns a copy that keeps the exchange's outcome and spend, and none of its text.
func (x *Exchange) sealed(salt string) *Exchange {
	hash := hmac.New(sha256.New, []byte(salt))
	hash.Write(x.Last().RequestBody)
	hash.Write(x.Last().Body)
	s := &Exchange{
		Step: x.Step, Purpose: x.Purpose, To: x.To, Dialect: x.Dialect, Ordinary: x.Ordinary, Streamed: x.Streamed,
		Private: true, Seal: hex.EncodeToString(hash.Sum(nil)),
	}
	for _, a := range x.Attempts {
		s.Attempts = append(s.Attempts, Attempt{
			Started: a.Started, Method: a.Method, URL: a.URL, Adapted: a.Adapted,
			Status: a.Status, Micros: a.Micros, Failure: a.Failure, Spent: a.Spent,
		})
	}
	return s
}
