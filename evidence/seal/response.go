package seal

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"unicode/utf16"

	"github.com/tidwall/gjson"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/wire"
)

// How a node delivers a receipt.
const (
	ReceiptHeader   = "X-Anyroute-Receipt"
	ReceiptIDHeader = "X-Anyroute-Receipt-Id"
	ReceiptEvent    = "anyroute.receipt"
)

// attestationHeader is where a node marks itself as simulated.
const attestationHeader = "X-Anyroute-Attestation"

// linkPrefix begins the comment that follows each chained event.
const linkPrefix = "anyroute-chain "

// A Chain is the running hash over the events of a stream.
type Chain struct {
	head   [sha256.Size]byte
	events int
}

// NewChain begins the chain of the receipt with this id.
func NewChain(rid string) *Chain { return &Chain{head: sha256.Sum256([]byte(rid))} }

// Add takes the data of the next event.
func (c *Chain) Add(data []byte) {
	c.head = sha256.Sum256(append(c.head[:], data...))
	c.events++
}

// Head returns the chain's present value, as resp.chain writes it.
func (c *Chain) Head() string { return "sha256:" + hex.EncodeToString(c.head[:]) }

// Comment returns the text of the comment that follows the last event added.
func (c *Chain) Comment() string { return fmt.Sprintf("%s%d %x", linkPrefix, c.events, c.head) }

// A Response is what a client received, read for what receipts say about it.
type Response struct {
	header  http.Header
	receipt []byte
	covered []byte // the bytes that a node hashes
	id      string
	stream  bool
	usage   *Usage // as the response reports it, unsigned

	// openAI says that it has the format that a router hashes, and foreign
	// that it has a member that marks another dialect.
	openAI, foreign bool
	text            []uint16 // a pair of surrogates may be split between events
	events          [][]byte
	links           []link
}

// A link is a chain comment, and how many events had arrived before it.
type link struct {
	after   int
	comment string
}

// ReadResponse reads a whole body, JSON or an event stream. The header may be nil.
func ReadResponse(header http.Header, body []byte) *Response {
	r := &Response{header: header, receipt: []byte(header.Get(ReceiptHeader)), covered: body}
	if json.Valid(body) {
		r.read(body, "message.content")
		return r
	}
	ended := false
	for e := range wire.Events(body) {
		r.stream = true
		switch {
		case e.Comment:
			if bytes.HasPrefix(e.Data, []byte(linkPrefix)) && e.Complete {
				r.links = append(r.links, link{len(r.events), string(e.Data)})
			}
		case e.Name == ReceiptEvent:
			// A client goes on reading, so nothing may follow that is not hashed.
			if r.receipt = e.Data; len(bytes.TrimSpace(body[e.End:])) == 0 {
				r.covered = body[:e.Start]
			}
		case string(e.Data) == "[DONE]":
		default:
			length := len(r.text)
			carries := json.Valid(e.Data) && r.read(e.Data, "delta.content")
			// The receipt's own event is not chained, unless it smuggles in a choice.
			if !carries || ended || len(r.text) > length || gjson.GetBytes(e.Data, "choices.#").Int() > 0 {
				r.events = append(r.events, e.Data)
			}
			ended = ended || carries
		}
	}
	return r
}

// read takes one JSON document, and reports whether it carries a receipt.
func (r *Response) read(data []byte, content string) (carries bool) {
	gjson.ParseBytes(data).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "id":
			r.id = cmp.Or(r.id, value.Str)
		case "type", "output", "candidates":
			r.foreign = true
		case "receipt":
			// Other APIs have members of this name.
			if carries = value.Get("sig").Exists() && value.Get("payload").Exists() || value.Get("v2.cose").Exists(); carries {
				r.receipt = []byte(value.Raw)
			}
		case "usage":
			if in, out := value.Get("prompt_tokens"), value.Get("completion_tokens"); in.Exists() && out.Exists() {
				r.usage = &Usage{in.Int(), out.Int()}
			}
		case "choices":
			r.openAI = true
			for _, choice := range value.Array() {
				for _, path := range []string{content, "text"} {
					if text := choice.Get(path); text.Type == gjson.String {
						r.text = appendUnits(r.text, text.Raw)
					}
				}
			}
		}
		return true
	})
	return carries
}

// Receipt returns the receipt that came with the response, or nil.
func (r *Response) Receipt() (*Receipt, error) {
	if len(r.receipt) == 0 {
		return nil, nil
	}
	return ParseReceipt(r.receipt)
}

// IsResponse reports whether the body looks like a model's reply, or an error in its place.
func (r *Response) IsResponse() bool {
	return len(r.events) > 0 || r.openAI || r.foreign || len(r.receipt) > 0 || gjson.GetBytes(r.covered, "error").Exists()
}

// Promised returns the id of the receipt that the response shows is due, by a
// node's header or a router's chain, whether or not it arrived.
func (r *Response) Promised() (id string, fromNode bool) {
	if id := r.header.Get(ReceiptIDHeader); id != "" {
		return id, true
	}
	if len(r.links) > 0 {
		return r.id, false
	}
	return "", false
}

// Chained reports whether the stream's first chain comment holds for the receipt
// with this id. It does not behind a relay that writes every event again.
func (r *Response) Chained(rid string) bool {
	if len(r.links) == 0 {
		return false
	}
	chain := NewChain(rid)
	for _, event := range r.events[:r.links[0].after] {
		chain.Add(event)
	}
	return chain.Comment() == r.links[0].comment
}

// TextHash returns the digest of the output text, as a router computes it.
func (r *Response) TextHash() string { return Digest([]byte(string(utf16.Decode(r.text)))) }

// Usage returns the counts that the response reports, which are not signed, or nil.
func (r *Response) Usage() *Usage { return r.usage }

// RequestHash returns the digest of a request body, as a router computes it.
func RequestHash(body []byte) (string, error) {
	canonical, err := canonicalWithout(body, "stream", "stream_options")
	return Digest(canonical), err
}

// breach compares the stream with the chain that a receipt signs, and says
// where they first part. It returns "" if they agree.
func (r *Response) breach(rid, head string) error {
	chain := NewChain(rid)
	for _, l := range r.links {
		first := chain.events + 1
		for chain.events < l.after {
			chain.Add(r.events[chain.events])
		}
		if l.comment == chain.Comment() {
			continue
		}
		number, _, _ := bytes.Cut([]byte(l.comment[len(linkPrefix):]), []byte(" "))
		switch sent, _ := strconv.Atoi(string(number)); {
		case sent > l.after:
			return evidence.Reason("event %d is missing", first)
		case first < l.after:
			return evidence.Reason("one of events %d to %d was altered or added", first, l.after)
		}
		return evidence.Reason("event %d was altered", l.after)
	}
	linked := chain.events
	for ; chain.events < len(r.events); chain.Add(r.events[chain.events]) {
		if chain.Head() == head {
			return evidence.Reason("event %d was added after the signed end", chain.events+1)
		}
	}
	switch {
	case chain.Head() == head:
		return nil
	case linked > 0:
		return evidence.Reason("the stream was cut after event %d, or rewritten together with its chain comments", linked)
	}
	return evidence.Reason("the stream was cut or altered, and has no chain comments to show where")
}
