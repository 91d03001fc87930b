package evidence

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/llmverify/llm-verify/wire"
)

// A Fetch makes one HTTP exchange. It follows no redirect, and any status is a
// Response; an error means that there is no whole response within the
// request's limits.
//
// Sellers choose some of the addresses. A service should hand out a Fetch that
// refuses its own private networks.
type Fetch func(context.Context, Request) (*Response, error)

// The limits of a Request that sets none. They suit a small signed document.
const (
	DefaultLimit   = 4 << 20
	DefaultTimeout = 10 * time.Second
)

const maxRedirects = 3

// A Request asks for one document.
type Request struct {
	Method string // GET if empty
	URL    string
	Header http.Header
	Body   []byte

	Limit   int64         // the largest body to accept, in bytes
	Timeout time.Duration // for the whole exchange
}

// A Response is a whole answer.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
	// Certificate is the server's own TLS certificate, in DER, if there was one.
	Certificate []byte

	// URL is where the answer came from. [Fetch.Get] sets it.
	URL string
}

// A StatusError is an answer whose status is not 2xx.
type StatusError struct {
	URL    string
	Status int
}

func (e *StatusError) Error() string { return fmt.Sprintf("%s: HTTP %d", e.URL, e.Status) }

// IsNotFound reports whether err is a 404, which for published evidence
// usually means that there is none.
func IsNotFound(err error) bool {
	status, ok := errors.AsType[*StatusError](err)
	return ok && status.Status == http.StatusNotFound
}

// ParseURL accepts an absolute http or https URL that holds no credentials.
// Its errors never repeat the URL.
func ParseURL(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return nil, errors.New("not an http or https URL")
	case u.User != nil:
		return nil, errors.New("a URL must not hold credentials")
	}
	return u, nil
}

// Root returns the address below which a lane publishes evidence: its API's
// base, as people paste that, without the version or any credential.
func Root(address string) (string, error) {
	endpoint, err := wire.ParseEndpoint(address, wire.Chat)
	if err != nil {
		return "", err
	}
	base, _, _ := strings.Cut(endpoint.String(), "?")
	for _, version := range []string{"/api/v1", "/v1", "/v1beta"} {
		if root, ok := strings.CutSuffix(base, version); ok && !strings.HasSuffix(root, "/") {
			return root, nil
		}
	}
	return base, nil
}

// Get fetches a document through at most three redirects, none of which
// carries the request's headers or leaves https. A final status other than
// 2xx is a [StatusError].
func (f Fetch) Get(ctx context.Context, req Request) (*Response, error) {
	first := req.URL
	for range maxRedirects + 1 {
		from, err := ParseURL(req.URL)
		if err != nil {
			return nil, err
		}
		resp, err := f(ctx, req)
		if err != nil {
			return nil, err
		}
		if resp.Status/100 == 2 {
			resp.URL = req.URL
			return resp, nil
		}
		location := resp.Header.Get("Location")
		to, err := from.Parse(location)
		if resp.Status/100 != 3 || location == "" || err != nil {
			return nil, &StatusError{URL: req.URL, Status: resp.Status}
		}
		if from.Scheme == "https" && to.Scheme != "https" {
			return nil, fmt.Errorf("%s: redirected away from https", req.URL)
		}
		req.URL, req.Header = to.String(), nil
	}
	return nil, fmt.Errorf("%s: more than %d redirects", first, maxRedirects)
}

// PostJSON sends in as JSON and returns the answer, whatever its status: RPC
// servers explain themselves in the body.
func (f Fetch) PostJSON(ctx context.Context, address string, in any) (*Response, error) {
	if _, err := ParseURL(address); err != nil {
		return nil, err
	}
	body, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	header := http.Header{"Content-Type": {"application/json"}}
	return f(ctx, Request{Method: http.MethodPost, URL: address, Header: header, Body: body})
}

// ReadAtMost reads all of r, and refuses more than limit bytes. Length is what r declares, or -1.
func ReadAtMost(r io.Reader, limit, length int64) ([]byte, error) {
	// A declared length costs the sender nothing, so it reserves little.
	body := bytes.NewBuffer(make([]byte, 0, min(max(length, 0), 1<<20)+bytes.MinRead))
	if _, err := body.ReadFrom(io.LimitReader(r, limit+1)); err != nil {
		return nil, err
	}
	if int64(body.Len()) > limit {
		return nil, fmt.Errorf("larger than the limit of %d bytes", limit)
	}
	return body.Bytes(), nil
}

// Over returns a Fetch that sends through transport, or through
// [http.DefaultTransport] if that is nil.
func Over(transport http.RoundTripper) Fetch {
	client := &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return func(ctx context.Context, r Request) (*Response, error) {
		ctx, cancel := context.WithTimeout(ctx, cmp.Or(r.Timeout, DefaultTimeout))
		defer cancel()
		req, err := http.NewRequestWithContext(ctx, r.Method, r.URL, bytes.NewReader(r.Body))
		if err != nil {
			return nil, err
		}
		if r.Header != nil {
			req.Header = r.Header.Clone()
		}
		resp, err := client.Do(req)
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		body, err := ReadAtMost(resp.Body, cmp.Or(r.Limit, DefaultLimit), resp.ContentLength)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.URL, err)
		}
		answer := &Response{Status: resp.StatusCode, Header: resp.Header, Body: body}
		if resp.TLS != nil && len(resp.TLS.PeerCertificates) > 0 {
			answer.Certificate = resp.TLS.PeerCertificates[0].Raw
		}
		return answer, nil
	}
}
