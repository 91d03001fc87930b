package ledger

import (
	"cmp"
	"net/http"
	"time"

	"github.com/tidwall/gjson"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/wire"
)

// Witness returns the record of a reply to a request for a model. The caller
// sets its Time and Span, and marks it [Cut] if it stopped reading.
func Witness(model string, status int, header http.Header, reply *wire.Reply) Row {
	r := Row{ID: reply.ID, Model: cmp.Or(model, reply.Model), Shows: Witnessed}
	// Gateways log their own id for a request, and not the reply's.
	for _, name := range []string{"X-Oneapi-Request-Id", "X-Litellm-Call-Id", "X-Generation-Id", "X-Request-Id", "Request-Id"} {
		if id := header.Get(name); id != "" {
			r.OtherIDs = append(r.OtherIDs, id)
		}
	}
	var counted bool
	if r.Usage, counted = meter.ReadUsage(reply); counted {
		r.Images, r.ToolPrompt = r.Usage.InputModes.Image+r.Usage.CacheModes.Image, reply.Usage.ToolPrompt.N
	}
	empty := reply.Text == "" && reply.Refusal == "" && len(reply.ToolCalls)+len(reply.Thoughts)+len(reply.Unread) == 0 && reply.RawStop == ""
	switch unfinished := reply.Stream != nil && !reply.Stream.Finished && reply.RawStop == ""; {
	case status >= 400 || reply.Error != nil || empty:
		r.Shows |= Failed
	case !counted || unfinished || len(meter.ReadPasses(reply)) > 0:
		r.Shows |= Cut
	}
	r.note(Streamed, reply.Stream != nil)
	r.note(Refused, status >= 400)
	r.note(ShowsTier, reply.ServiceTier != "")
	return r
}

// readExchange reads a line that holds a request and its reply.
func readExchange(line string) (Row, error) {
	record, err := meter.ReadRecord([]byte(line))
	if err != nil {
		return Row{}, err
	}
	reply := record.Reply()
	if reply == nil {
		reply = &wire.Reply{}
	}
	r := Witness(record.Model, record.Status, nil, reply)
	if len(record.Response) == 0 && record.Status == 0 {
		r.Shows = r.Shows&^Failed | Cut // the log kept no reply
	}
	if id := gjson.ParseBytes(record.ID).String(); id != "" && id != r.ID {
		r.OtherIDs = []string{id}
	}
	r.Time, err = record.When(reply, time.Time{})
	return r, err
}
