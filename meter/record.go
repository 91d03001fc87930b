package meter

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/llmverify/llm-verify/wire"
)

// A Record is one logged exchange. Either body may be missing.
type Record struct {
	ID       json.RawMessage // as it was written; nil if there is none
	Dialect  wire.Dialect    // empty if neither the record nor its bodies show it
	URL      string
	Provider string
	Model    string // as asked for
	Status   int
	Budget   *int64 // the output that was authorised, if the record says so beside the request

	Request, Response []byte

	time gjson.Result // read only when it matters
}

// ReadRecord reads a JSON object with request and response_body, each a JSON
// value or a string that holds a body. Anything else is taken for a bare body:
// a request, a reply or an event stream. With an error the ID may still be set.
func ReadRecord(data []byte) (Record, error) {
	var r Record
	if IsEventStream(data) {
		r.Response = data
		return r, r.complete("")
	}
	if !json.Valid(data) {
		return r, fmt.Errorf("not JSON: %w", json.Unmarshal(data, new(json.RawMessage)))
	}
	doc := gjson.ParseBytes(data)
	if doc.Type == gjson.Number || doc.IsBool() || doc.Type == gjson.Null {
		return r, errors.New("not a JSON object")
	}
	var dialect string
	var budget gjson.Result
	var wrapped, typed bool
	for key, v := range doc.ForEach {
		switch strings.ToLower(key.Str) {
		case "id":
			r.ID = json.RawMessage(v.Raw)
		case "dialect":
			dialect = v.Str
		case "url":
			r.URL = v.Str
		case "provider":
			r.Provider = v.Str
		case "model":
			r.Model = v.Str
		case "status":
			r.Status = int(v.Int())
		case "budget":
			budget = v
		case "time", "timestamp", "recorded":
			r.time = v
		case "request":
			r.Request, wrapped = bodyOf(v), true
		case "response_body", "response":
			r.Response, wrapped = bodyOf(v), true
		case "type":
			typed = strings.HasPrefix(v.Str, "response.") // a Responses event has a response too
		}
	}
	if budget.Type != gjson.Null {
		n, err := strconv.ParseUint(budget.String(), 10, 63)
		if err != nil {
			return r, fmt.Errorf("the budget is %.40s, not a whole number of tokens", budget.Raw)
		}
		r.Budget = new(int64(n))
	}
	if !wrapped || typed {
		body := bodyOf(doc)
		r.Request, r.Response, r.Provider = nil, body, ""
		if _, isReply := wire.SniffReply(body); !isReply {
			if _, isRequest := wire.SniffRequest(body); isRequest {
				r.Request, r.Response = body, nil
			}
		}
		if typed {
			r.Response = bodyOf(doc.Get("response"))
		}
	}
	return r, r.complete(dialect)
}

// IsEventStream reports whether text starts as server-sent events do.
func IsEventStream(text []byte) bool {
	start := strings.TrimSpace(string(text[:min(len(text), 64)]))
	return strings.HasPrefix(start, "data:") || strings.HasPrefix(start, "event:") || strings.HasPrefix(start, ":")
}

func bodyOf(v gjson.Result) []byte {
	if v.Type == gjson.Null {
		return nil
	}
	return []byte(v.String())
}

// unixTime reads seconds, or milliseconds if as seconds they would be past the year 5000.
func unixTime(n int64) time.Time {
	if n > 1e11 {
		return time.UnixMilli(n)
	}
	return time.Unix(n, 0)
}

// complete finds the dialect and the model wherever the record shows them.
func (r *Record) complete(dialect string) (err error) {
	var routed string
	if address, err := url.Parse(r.URL); err == nil {
		r.Dialect, _, routed, _, _ = wire.Detect(address.Path)
		if _, bedrock, ok := strings.Cut(address.Path, "/model/"); ok {
			routed = bedrock[:max(0, strings.LastIndexByte(bedrock, '/'))]
		} else if _, vertex, ok := strings.Cut(address.Path, "/anthropic/models/"); ok {
			routed, _, _ = strings.Cut(vertex, ":")
		}
	}
	r.Model = cmp.Or(gjson.GetBytes(r.Request, "model").Str, routed, r.Model)
	if dialect != "" {
		r.Dialect, err = wire.ParseDialect(dialect)
		return err
	}
	if r.Dialect == "" {
		r.Dialect, _ = wire.SniffReply(r.Response)
	}
	if r.Dialect != "" {
		return nil
	}
	if d, ok := wire.SniffRequest(r.Request); ok {
		r.Dialect = d
	}
	return nil
}

// Reply parses the response, or returns nil if the record has none.
func (r *Record) Reply() *wire.Reply {
	if len(r.Response) == 0 {
		return nil
	}
	return wire.ParseReply(cmp.Or(r.Dialect, wire.Chat), r.Status, r.Response)
}

// Counter returns a counter for the record's request. The reply, which may be
// nil, names the model when the request has only an alias or a deployment.
func (r *Record) Counter(models *Prices, reply *wire.Reply) *Counter {
	m := models.Lookup(r.Model)
	if !m.Known && reply != nil {
		if answered := models.Lookup(reply.Model); answered.Known || m.Family == "" && answered.Family != "" {
			m = answered
		}
	}
	return &Counter{Model: m, Dialect: r.Dialect, Vertex: r.Provider == "vertex" || strings.Contains(r.URL, "/publishers/google/")}
}

// When returns the time to price an exchange at: the record's own, or else the
// reply's, or else now.
func (r *Record) When(reply *wire.Reply, now time.Time) (time.Time, error) {
	switch {
	case r.time.Int() > 0:
		return unixTime(r.time.Int()), nil
	case r.time.Str != "":
		return ParseTime(r.time.Str)
	case reply != nil && reply.Created > 0:
		return unixTime(reply.Created), nil
	}
	return now, nil
}
