package probes

import (
	"encoding/json"
	"net/http"
	"sort"
	"time"
	"unicode/utf8"

	"github.com/llmverify/llm-verify/wire"
)

// An Attempt is one HTTP request as it was sent, and what came back.
type Attempt struct {
	Started       time.Time   `json:"started"`
	Method        string      `json:"method"`
	URL           string      `json:"url"`
	RequestHeader http.Header `json:"request_headers,omitempty"`
	RequestBody   Bytes       `json:"request_body,omitempty"`
	// Limit is the output limit that was sent, and Adapted how the request
	// was changed to suit the lane.
	Limit   int     `json:"limit,omitempty"`
	Adapted Manners `json:"adapted,omitzero"`

	Status   int         `json:"status,omitempty"`
	Header   http.Header `json:"response_headers,omitempty"`
	Trailer  http.Header `json:"response_trailers,omitempty"`
	Body     Bytes       `json:"response_body,omitempty"`
	Arrivals []Arrival   `json:"arrivals,omitempty"`
	Micros   int64       `json:"duration_us"`

	// Certificate is the lane's own, in DER, if the step asked for the Handshake.
	Certificate []byte `json:"certificate,omitempty"`

	// Failure says why the body is not all that the lane sent, and Detail quotes the cause.
	Failure Failure `json:"failure,omitempty"`
	Detail  string  `json:"detail,omitempty"`
	// Echoed says that the lane sent a credential back. Masked says that
	// Body was changed to hide all or part of one.
	Echoed bool `json:"echoed_credential,omitempty"`
	Masked bool `json:"masked,omitempty"`

	// Spent is what the lane reported using or, if it did not say, an estimate.
	Spent Spend `json:"spent"`
}

// Manners is what a run has learnt about the requests that a lane accepts.
type Manners struct {
	// Dropped lists the parameters that the lane refused.
	Dropped []wire.Param `json:"dropped,omitempty"`
	// CompletionLimit and EffortBudget select the other spelling of those parameters.
	CompletionLimit bool `json:"completion_limit,omitempty"`
	EffortBudget    bool `json:"effort_budget,omitempty"`
	// Room is added to each output limit for hidden reasoning. Floor and
	// Ceiling bound the limits that the lane takes.
	Room    int `json:"room,omitempty"`
	Floor   int `json:"floor,omitempty"`
	Ceiling int `json:"ceiling,omitempty"`
}

// A Failure is the stable name of a way in which a request can end early.
type Failure string

// The failures.
const (
	NotSent     Failure = "not_sent"    // the run ended first
	Unreachable Failure = "unreachable" // no response arrived
	Broken      Failure = "broken"      // the connection broke inside the body
	TimedOut    Failure = "timed_out"
	Cancelled   Failure = "cancelled"
	Overrun     Failure = "overrun"  // we cut a reply that ran far past its output limit
	Oversize    Failure = "oversize" // we cut a body larger than any reply to that request could be
	Withheld    Failure = "withheld" // the body spelt out a credential in pieces, and was discarded
)

// An Arrival says that the body's first End bytes had arrived Micros after the request began.
type Arrival struct {
	End    int   `json:"end"`
	Micros int64 `json:"us"`
}

// Duration returns how long the attempt took.
func (a *Attempt) Duration() time.Duration { return time.Duration(a.Micros) * time.Microsecond }

// ArrivalOf returns when the body's first end bytes had arrived.
func (a *Attempt) ArrivalOf(end int) time.Duration {
	i := sort.Search(len(a.Arrivals), func(i int) bool { return a.Arrivals[i].End >= end })
	if i == len(a.Arrivals) {
		return a.Duration()
	}
	return time.Duration(a.Arrivals[i].Micros) * time.Microsecond
}

// Bytes is a body. In JSON it is a string or, if it is not UTF-8, {"base64": "..."}.
type Bytes []byte

type binaryBody struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON implements [json.Marshaler].
func (b Bytes) MarshalJSON() ([]byte, error) {
	if utf8.Valid(b) {
		return json.Marshal(string(b))
	}
	return json.Marshal(binaryBody{b})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (b *Bytes) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		var binary binaryBody
		err := json.Unmarshal(data, &binary)
		*b = binary.Base64
		return err
	}
	var text string
	err := json.Unmarshal(data, &text)
	*b = Bytes(text)
	return err
}
