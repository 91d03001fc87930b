package tensorseed

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/llmverify/llm-verify/evidence"
)

// ErrAbandoned is what [Transport.Observe] gets for a stream that the caller
// closed before its end. Such a stream is not checked, and is no fault of the seller's.
var ErrAbandoned = errors.New("the stream was closed before its signature")

// A Transport is an [http.RoundTripper] for a gateway: it gives each request an
// id and verifies the seller's exact bytes before anything else can change them.
//
// A whole response that does not verify is a [Refusal] from RoundTrip. A stream
// passes through untouched as it arrives, and its body ends in a Refusal in
// place of io.EOF. Its "data: [DONE]" is kept back until the trailer has
// verified, because most clients read no further. An unsigned response with a
// status of 400 or above passes through, since the seller's proxies do not
// sign their own errors.
//
// Use one Transport for each claim. Goroutines may share it.
type Transport struct {
	Verifier *Verifier
	Base     http.RoundTripper // http.DefaultTransport if nil

	// Model, if set, is the model that the listing sells.
	Model   string
	MaxSkew time.Duration    // DefaultMaxSkew if zero
	Now     func() time.Time // time.Now if nil

	// Remember bounds the request ids kept against replays, at about 40 bytes
	// each; 262,144 if zero. When a caller chooses its own id, a response as
	// old as an id already forgotten is refused.
	Remember int

	// Observe, if set, is called once for each response, with its verified
	// signature or with the reason why there is none.
	Observe func(*http.Request, *Signature, error)

	replays replayGuard
}

// RoundTrip implements [http.RoundTripper]. It keeps a request id that the caller has set.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	x := &exchange{Transport: t, req: req.Clone(req.Context())}
	x.id = req.Header.Get(HeaderRequestID)
	if x.minted = x.id == ""; x.minted {
		x.id = NewRequestID()
		x.req.Header.Set(HeaderRequestID, x.id)
	}
	// Left to itself net/http undoes any compression, and signatures cover the plain bytes.
	x.req.Header.Del("Accept-Encoding")

	resp, err := cmp.Or(t.Base, http.DefaultTransport).RoundTrip(x.req)
	if err != nil {
		return nil, err
	}
	s, stream, err := readHeaders(resp.Header)
	switch {
	case LabelOf(err) == Absent && resp.StatusCode >= http.StatusBadRequest:
		_ = x.settle(nil, err)
		return resp, nil
	case err == nil:
		err = t.Verifier.bind(&s, x.expect())
	}
	if err == nil && stream {
		resp.Body = &verifiedStream{exchange: x, body: resp.Body, signature: s, digest: newStreamDigest()}
		return resp, nil
	}
	defer resp.Body.Close()
	var body []byte
	if err == nil {
		body, err = evidence.ReadAtMost(resp.Body, MaxBody, resp.ContentLength)
	}
	if err != nil {
		return nil, x.settle(nil, err)
	}
	if err := x.settle(t.Verifier.Verify(resp.Header, body, x.expect())); err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

// An exchange is one request on its way through a Transport.
type exchange struct {
	*Transport
	req      *http.Request
	id       string
	minted   bool
	observed sync.Once // a body may be closed while it is read
}

func (x *exchange) expect() Expect {
	now := time.Now
	if x.Now != nil {
		now = x.Now
	}
	return Expect{RequestID: x.id, Model: x.Model, At: now(), MaxSkew: x.MaxSkew}
}

// settle applies the replay rule to a verified response, and reports the outcome.
func (x *exchange) settle(s *Signature, err error) error {
	if err == nil {
		if err = x.replays.admit(s, x.minted, cmp.Or(x.Remember, defaultRemember)); err != nil {
			s = nil
		}
	}
	if x.Observe != nil {
		x.observed.Do(func() { x.Observe(x.req, s, err) })
	}
	return err
}

// A verifiedStream is the body of a stream that is signed in its trailer.
type verifiedStream struct {
	*exchange
	body      io.ReadCloser
	signature Signature
	digest    *streamDigest
	held      []byte // the verified end of the stream, not yet read
	end       error  // io.EOF once the stream has verified
}

// maxAfterDone bounds what is kept back after [DONE]. Only the trailer belongs
// there, but some gateways add an event of usage or cost.
const maxAfterDone = 64 << 10

func (v *verifiedStream) Read(p []byte) (int, error) {
	if v.end != nil {
		n := copy(p, v.held)
		if v.held = v.held[n:]; len(v.held) > 0 {
			return n, nil
		}
		return n, v.end
	}
	n, err := v.body.Read(p)
	done := doneAt(v.digest.tail, p[:n])
	v.digest.write(p[:n])
	if done >= 0 {
		v.held, n = bytes.Clone(p[done:n]), done
		if err == nil {
			err = v.drain()
		}
	}
	if err == nil {
		return n, nil
	}
	var s *Signature
	if errors.Is(err, io.EOF) {
		s, err = v.Verifier.verifyStream(&v.signature, v.digest, v.expect())
	}
	if v.end = cmp.Or(v.settle(s, err), io.EOF); !errors.Is(v.end, io.EOF) {
		v.held = nil
	}
	if n > 0 {
		return n, nil
	}
	return v.Read(p)
}

// drain reads the stream to its end, into held.
func (v *verifiedStream) drain() error {
	rest, err := io.ReadAll(io.LimitReader(v.body, maxAfterDone+1))
	if len(rest) > maxAfterDone {
		return refuse(MissingHeader, "the stream goes on after [DONE] without ending in a signature")
	}
	v.digest.write(rest)
	v.held = append(v.held, rest...)
	return cmp.Or(err, io.EOF)
}

// doneAt returns where in chunk the line "data: [DONE]" starts, 0 if it started
// in the bytes before and ends here, and otherwise -1.
func doneAt(before, chunk []byte) int {
	const word, longest = "[DONE]", len("\ndata: [DONE]")
	find := func(b []byte) int {
		for at := 0; ; at += len(word) {
			i := bytes.Index(b[at:], []byte(word))
			if i < 0 {
				return -1
			}
			at += i
			if line, ok := bytes.CutSuffix(bytes.TrimSuffix(b[:at], []byte(" ")), []byte("\ndata:")); ok {
				return len(line) + 1
			}
		}
	}
	var buf [2*longest + 1]byte
	seam := buf[:0]
	if len(before) < longest {
		seam = append(seam, '\n') // the stream starts with a line
	}
	seam = append(seam, before[max(0, len(before)-longest):]...)
	start := len(seam)
	if i := find(append(seam, chunk[:min(len(chunk), longest)]...)); i >= 0 {
		return max(0, i-start)
	}
	return find(chunk)
}

func (v *verifiedStream) Close() error {
	_ = v.settle(nil, ErrAbandoned) // ignored if the stream has been settled
	return v.body.Close()
}
