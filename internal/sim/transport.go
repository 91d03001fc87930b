package sim

import (
	"context"
	"fmt"
	"io"
	"net/http"
)

// Transport returns a RoundTripper that hands every request to the lane,
// whatever its host, and opens no socket. Bodies stream, and it works inside a
// testing/synctest bubble, where the lane's delays take no real time.
func (l *Lane) Transport() http.RoundTripper { return transport{l} }

// Transport is [Lane.Transport] for any handler, such as one before several lanes.
func Transport(handler http.Handler) http.RoundTripper { return transport{handler} }

type transport struct{ handler http.Handler }

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context())
	served := req.Clone(ctx)
	if served.Body == nil {
		served.Body = http.NoBody
	}
	reader, writer := io.Pipe()
	w := &pipeWriter{header: http.Header{}, body: writer, head: make(chan *http.Response, 1)}
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(context.Cause(ctx)) })
	go func() {
		defer cancel()
		defer served.Body.Close()
		t.handler.ServeHTTP(w, served)
		w.WriteHeader(http.StatusOK)
		stop()
		writer.CloseWithError(context.Cause(ctx))
	}()
	select {
	case response := <-w.head:
		if req.Context().Err() == nil {
			response.Request, response.Body = req, pipeBody{reader, cancel}
			return response, nil
		}
	case <-req.Context().Done():
	}
	return nil, context.Cause(req.Context())
}

// A pipeWriter is the server's end of an exchange. Each write waits for the client to read it.
type pipeWriter struct {
	header http.Header
	body   io.Writer
	head   chan *http.Response
	begun  bool
}

func (w *pipeWriter) Header() http.Header { return w.header }

func (w *pipeWriter) WriteHeader(status int) {
	if !w.begun {
		w.begun = true
		w.head <- &http.Response{
			StatusCode: status, Status: fmt.Sprintf("%d %s", status, http.StatusText(status)),
			Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: w.header.Clone(), ContentLength: -1,
		}
	}
}

func (w *pipeWriter) Write(b []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.body.Write(b)
}

// A pipeBody ends the server's work when it is closed.
type pipeBody struct {
	*io.PipeReader
	cancel context.CancelFunc
}

func (b pipeBody) Close() error {
	b.cancel()
	return b.PipeReader.Close()
}
