package sealtest

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/llmverify/llm-verify/evidence/seal"
	"github.com/llmverify/llm-verify/wire"
)

// A Writer adds a receipt to the response that is written to it. An error, or
// the answer to anything but a completion, passes through without one.
type Writer struct {
	http.ResponseWriter
	Fault Fault
	// Cost, if set, gives the charge that a router signs once the response is whole.
	Cost func() decimal.Decimal

	issuer  *Issuer
	path    string
	request []byte
	id      string

	begun, signing, stream, chat, altered bool

	body           []byte // as the signer saw it
	events         wire.Splitter
	chain          *seal.Chain
	count, written int
	held           *wire.Event // the last event of another dialect, which carries the receipt
}

// Sign returns a Writer for the response to a request. Close it at the end.
func (i *Issuer) Sign(w http.ResponseWriter, path string, request []byte) *Writer {
	dialect, route, _, _, _ := wire.Detect(path)
	s := &Writer{ResponseWriter: w, issuer: i, path: path, request: request, signing: route == wire.Generate, chat: dialect == wire.Chat}
	s.events.OnEvent = s.event
	if i.Node || !s.chat {
		s.id = "rcpt_" + rand.Text()
	}
	return s
}

// Unwrap serves [http.ResponseController].
func (w *Writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Flush flushes all but a JSON response, whose receipt is still to come.
func (w *Writer) Flush() {
	if w.WriteHeader(http.StatusOK); !w.signing || w.stream {
		_ = http.NewResponseController(w.ResponseWriter).Flush() // the next write fails too
	}
}

// largestResponse bounds what is held for signing.
const largestResponse = 32 << 20

// WriteHeader implements [http.ResponseWriter].
func (w *Writer) WriteHeader(status int) {
	if w.begun {
		return
	}
	w.begun, w.signing = true, w.signing && status == http.StatusOK && w.Header().Get("Content-Encoding") == ""
	w.stream = strings.HasPrefix(w.Header().Get("Content-Type"), "text/event-stream")
	if w.signing {
		if w.Header().Del("Content-Length"); w.issuer.Node {
			w.Header().Set(seal.ReceiptIDHeader, w.id)
		}
	}
	if !w.signing || w.stream {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *Writer) Write(b []byte) (int, error) {
	switch w.WriteHeader(http.StatusOK); {
	case !w.signing:
		return w.ResponseWriter.Write(b)
	case w.written > largestResponse:
		return 0, errors.New("the response is too large to sign")
	}
	if w.written += len(b); w.stream {
		return w.events.Write(b)
	}
	w.body = append(w.body, b...)
	return len(b), nil
}

func (w *Writer) cut() bool { return w.Fault == CutStream && w.count > 2 }

func (w *Writer) event(e wire.Event) {
	done := string(e.Data) == "[DONE]"
	if done && !w.issuer.Node {
		return // it follows the receipt
	}
	if w.body = append(w.body, frame(e)...); !e.Comment {
		w.count++
	}
	comment := ""
	switch {
	case e.Comment || w.issuer.Node:
	case w.chat:
		if w.chain == nil {
			w.id = cmp.Or(gjson.GetBytes(e.Data, "id").Str, "gen-"+rand.Text())
			w.chain = seal.NewChain(w.id)
		}
		w.chain.Add(e.Data)
		comment = ": " + w.chain.Comment() + "\n\n"
	default:
		e.Data = bytes.Clone(e.Data)
		previous := w.held
		if w.held = new(e); previous == nil {
			return
		}
		e = *previous
	}
	if e.Data = w.tamper(e.Data, "delta"); !w.cut() || done {
		_, _ = w.ResponseWriter.Write(append(frame(e), comment...))
	}
}

func frame(e wire.Event) []byte {
	switch {
	case e.Comment:
		return fmt.Appendf(nil, ": %s\n\n", e.Data)
	case e.Name != "":
		return fmt.Appendf(nil, "event: %s\ndata: %s\n\n", e.Name, lines(e.Data))
	}
	return fmt.Appendf(nil, "data: %s\n\n", lines(e.Data))
}

func lines(data []byte) []byte { return bytes.ReplaceAll(data, []byte("\n"), []byte("\ndata: ")) }

// tamper changes a document that has been signed.
func (w *Writer) tamper(data []byte, part string) []byte {
	content := "choices.0." + part + ".content"
	if text := gjson.GetBytes(data, content).Str; w.Fault == AlterChunk && !w.altered && text != "" {
		w.altered = true
		return must(sjson.SetBytes(data, content, " "+text))
	}
	if n := gjson.GetBytes(data, "usage.prompt_tokens").Int(); w.Fault == PadUsage && n > 0 {
		data = must(sjson.SetBytes(data, "usage.total_tokens", gjson.GetBytes(data, "usage.total_tokens").Int()+2*n))
		return must(sjson.SetBytes(data, "usage.prompt_tokens", 3*n))
	}
	return data
}

// Close signs the response and delivers the receipt.
func (w *Writer) Close() {
	if !w.begun || !w.signing {
		return
	}
	w.events.Close()
	if w.id == "" {
		w.id = cmp.Or(gjson.GetBytes(w.body, "id").Str, "gen-"+rand.Text())
	}
	receipt := w.issuer.keep(w.id, must(json.Marshal(w.receipt())), w.Fault == Replay)
	out, node := w.ResponseWriter, w.issuer.Node
	attach := func(data []byte) []byte {
		if !gjson.ValidBytes(data) {
			return data
		}
		return must(sjson.SetRawBytes(data, "receipt", receipt))
	}
	switch {
	case !w.stream && node:
		w.Header().Set(seal.ReceiptHeader, base64.RawURLEncoding.EncodeToString(receipt))
		_, _ = out.Write(w.tamper(w.body, "message"))
	case !w.stream:
		_, _ = out.Write(attach(w.tamper(w.body, "message")))
	case w.cut():
	case node:
		_, _ = out.Write(frame(wire.Event{Name: seal.ReceiptEvent, Data: receipt}))
	case w.held != nil:
		_, _ = out.Write(frame(wire.Event{Name: w.held.Name, Data: attach(w.held.Data)}))
	default:
		_, _ = out.Write(frame(wire.Event{Data: attach(fmt.Appendf(nil, `{"id":%q,"object":"chat.completion.chunk","choices":[]}`, w.id))}))
	}
	if w.stream && w.chat && !node {
		_, _ = out.Write(frame(wire.Event{Data: []byte("[DONE]")}))
	}
}

func (w *Writer) receipt() *seal.Envelope {
	i, key, now := w.issuer, w.issuer.Key, time.Now()
	if w.Fault == WrongKey || w.Fault == UnlistedKey {
		key = keyFrom("another key")
	}
	response := seal.ReadResponse(nil, w.body)
	var e *seal.Envelope
	if i.Node {
		e = must(seal.SignV1(key, seal.Payload{
			V: 1, Type: seal.NodeReceiptType, ID: w.id, TS: now.UnixMilli(), Path: w.path, Status: http.StatusOK,
			Stream: w.stream, Complete: new(true), ReqHash: seal.Digest(w.request), RespHash: seal.Digest(w.body),
			ModelDigest: i.Bindings.ModelDigest, AttestationRef: i.Ref(), Usage: response.Usage(), Dev: new(i.Quote == nil),
		}))
	} else {
		e = w.routerReceipt(key, response, now)
	}
	if w.Fault == WrongKey {
		// The COSE header holds the signer's true id, so only v1 can bear another's.
		e.KeyID, e.V2 = i.Public().ID(), nil
	}
	return e
}

func (w *Writer) routerReceipt(key ed25519.PrivateKey, response *seal.Response, now time.Time) *seal.Envelope {
	claims := seal.Claims{V: 2, RID: w.id, IssuedAt: now.Unix(), Issuer: "https://router.invalid"}
	claims.Model.ID = gjson.GetBytes(w.request, "model").Str
	claims.Request.Hash, _ = seal.RequestHash(w.request)
	claims.Response.Hash, claims.Response.Stream, claims.Response.Complete = response.TextHash(), w.stream, true
	if w.stream {
		claims.Response.Chain = cmp.Or(w.chain, seal.NewChain(w.id)).Head()
	}
	if u := response.Usage(); u != nil {
		claims.Request.Bucket, claims.Response.Bucket = seal.BucketOf(u.Prompt).Claim(), seal.BucketOf(u.Completion).Claim()
	}
	payload := seal.Payload{
		V: 1, ID: w.id, Issued: now.UTC(), Model: claims.Model.ID,
		RequestSHA256: strings.TrimPrefix(claims.Request.Hash, "sha256:"), ResponseSHA256: strings.TrimPrefix(claims.Response.Hash, "sha256:"),
	}
	if w.Cost != nil {
		cost := w.Cost()
		payload.Cost, claims.Credit.Mode, claims.Credit.CostUnits = cost.String(), "prepaid", new(cost.Shift(6).Ceil().IntPart())
	}
	e := must(seal.SignV1(key, payload))
	e.ID, e.V2 = w.id, must(seal.SignV2(key, claims))
	return e
}
