package sim

import (
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/llmverify/llm-verify/evidence/seal/sealtest"
)

// An output is a response body. It gathers what is written until the lane next
// waits, so a lane with no delays makes few writes.
type output struct {
	ctx context.Context
	w   http.ResponseWriter
	// signer is w, if replies get receipts.
	signer *sealtest.Writer

	bytewise, compress bool
	burst              time.Duration // the least time between flushes

	opened  bool
	failed  bool // the client has gone
	pending []byte
	zip     *gzip.Writer
	flushed time.Time
}

// mostPending is how much an output gathers.
const mostPending = 32 << 10

func (o *output) header() http.Header { return o.w.Header() }

func (o *output) open(status int, contentType string) {
	if o.opened {
		return
	}
	o.opened, o.flushed = true, time.Now()
	o.header().Set("Content-Type", contentType)
	if o.compress {
		o.header().Set("Content-Encoding", "gzip")
		o.zip = gzip.NewWriter(o.w)
	}
	o.w.WriteHeader(status)
}

func (o *output) gone() bool { return o.failed || o.ctx.Err() != nil }

func (o *output) write(b []byte) {
	if o.pending = append(o.pending, b...); len(o.pending) >= mostPending && o.burst == 0 {
		o.flush()
	}
}

func (o *output) flush() {
	size := len(o.pending)
	if o.bytewise {
		size = 1
	}
	for rest := o.pending; len(rest) > 0 && !o.failed; rest = rest[size:] {
		o.failed = o.send(rest[:size]) != nil
	}
	o.pending, o.flushed = o.pending[:0], time.Now()
}

func (o *output) send(b []byte) error {
	var w io.Writer = o.w
	if o.zip != nil {
		w = o.zip
	}
	_, err := w.Write(b)
	if err == nil && o.zip != nil {
		err = o.zip.Flush()
	}
	if flusher, ok := o.w.(http.Flusher); ok {
		flusher.Flush()
	}
	return err
}

// release sends what is gathered, unless it must wait for the next burst.
func (o *output) release() {
	if o.burst == 0 || time.Since(o.flushed) >= o.burst {
		o.flush()
	}
}

// wait releases what is gathered and sleeps, until the client goes.
func (o *output) wait(d time.Duration) {
	if d <= 0 {
		return
	}
	o.release()
	select {
	case <-time.After(d):
	case <-o.ctx.Done():
	}
}

func (o *output) close() {
	o.flush()
	if o.zip != nil {
		_ = o.zip.Close() // it fails only if the client has gone
	}
	if o.signer != nil {
		o.signer.Close()
	}
}
