package seller

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed"
)

// A Proxy stands before an engine, signs its JSON responses and event streams,
// and publishes the claim and its revocations.
type Proxy struct {
	// Claim is the claim that responses name.
	Claim *tensorseed.Claim

	claimPath string
	key       ed25519.PrivateKey
	now       func() time.Time
	forward   *httputil.ReverseProxy
}

// RevocationsPath returns where the revocations of the claim at claimPath are kept.
func RevocationsPath(claimPath string) string {
	return filepath.Join(filepath.Dir(claimPath), "revocations.json")
}

// NewProxy returns a proxy for the engine at upstream, an address without /v1.
// It refuses a claim that is invalid, expired, revoked or for another key.
func NewProxy(upstream, claimPath string, key Key, now func() time.Time) (*Proxy, error) {
	engine, err := evidence.ParseURL(upstream)
	if err != nil {
		return nil, fmt.Errorf("upstream: %w", err)
	}
	if strings.HasSuffix(strings.TrimRight(engine.Path, "/"), "/v1") {
		return nil, errors.New("upstream: leave out /v1, which buyers' paths already have")
	}
	p := &Proxy{claimPath: claimPath, key: ed25519.PrivateKey(key), now: now}
	if _, p.Claim, err = p.readClaim(); err != nil {
		return nil, err
	}
	var known tensorseed.Revocations
	if _, list, err := p.readRevocations(); err == nil {
		known.Lists = append(known.Lists, list)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	switch status := known.Status(p.Claim, now()); {
	case p.Claim.ResponseKey != key.Public():
		return nil, errors.New("the claim names another response key")
	case p.Claim.Expired(now()):
		return nil, fmt.Errorf("the claim expired at %s", p.Claim.ExpiresAt)
	case status.Status == tensorseed.Revoked:
		return nil, fmt.Errorf("the claim was %s", status.Detail)
	}
	p.forward = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(engine)
			r.Out.Header.Set(tensorseed.HeaderRequestID, r.In.Context().Value(requestID{}).(string))
			for _, name := range []string{"Accept-Encoding", "Connection", "Upgrade"} {
				r.Out.Header.Del(name)
			}
		},
		Transport: &http.Transport{
			DialContext:           (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			ResponseHeaderTimeout: 10 * time.Minute,
			IdleConnTimeout:       time.Minute,
			MaxIdleConnsPerHost:   256,
			DisableCompression:    true,
		},
		ModifyResponse: p.sign,
		ErrorHandler:   forwardingFailed,
	}
	return p, nil
}

// requestID is the context key of a request's id.
type requestID struct{}

func (p *Proxy) readClaim() ([]byte, *tensorseed.Claim, error) {
	data, err := os.ReadFile(p.claimPath)
	if err != nil {
		return nil, nil, err
	}
	claim, err := tensorseed.ParseClaim(data)
	return data, claim, err
}

func (p *Proxy) readRevocations() ([]byte, *tensorseed.RevocationList, error) {
	path := RevocationsPath(p.claimPath)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	list, err := tensorseed.ParseRevocations(path, data)
	return data, list, err
}

// ServeHTTP reads both published files afresh, so that a wallet signature or a
// revocation appears without a restart.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id := r.Header.Get(tensorseed.HeaderRequestID)
	if len(r.Header[tensorseed.HeaderRequestID]) == 0 {
		id = tensorseed.NewRequestID()
	}
	switch {
	case r.URL.Path == tensorseed.ClaimPath:
		if data, claim, err := p.readClaim(); err != nil || claim.SHA256 != p.Claim.SHA256 {
			refuse(w, http.StatusServiceUnavailable, "the claim file is no longer the claim that responses are signed under")
		} else {
			reply(w, http.StatusOK, data)
		}
	case r.URL.Path == tensorseed.RevocationsPath:
		switch data, _, err := p.readRevocations(); {
		case errors.Is(err, fs.ErrNotExist):
			refuse(w, http.StatusNotFound, "no revocation list is published")
		case err != nil:
			refuse(w, http.StatusServiceUnavailable, "the revocation list cannot be read")
		default:
			reply(w, http.StatusOK, data)
		}
	case !tensorseed.ValidRequestID(id):
		refuse(w, http.StatusBadRequest, "a request id is 1 to 128 of A-Z a-z 0-9 . _ ~ : -")
	case r.ContentLength > tensorseed.MaxBody:
		forwardingFailed(w, r, &http.MaxBytesError{Limit: tensorseed.MaxBody})
	default:
		r = r.WithContext(context.WithValue(r.Context(), requestID{}, id))
		r.Body = http.MaxBytesReader(w, r.Body, tensorseed.MaxBody)
		// An engine may start its answer before the transport has seen the request's end.
		_ = http.NewResponseController(w).EnableFullDuplex()
		p.forward.ServeHTTP(w, r)
	}
}

func forwardingFailed(w http.ResponseWriter, r *http.Request, err error) {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		refuse(w, http.StatusRequestEntityTooLarge, "the request is larger than 64 MiB")
		return
	}
	if r.Context().Err() == nil {
		slog.Warn("the engine gave no answer", "error", err)
	}
	refuse(w, http.StatusBadGateway, "the engine is down, or its answer could not be read")
}

// refuse sends one of the proxy's own errors, which are never signed.
func refuse(w http.ResponseWriter, status int, message string) {
	quoted, _ := json.Marshal(message)
	reply(w, status, fmt.Appendf(nil, `{"error":{"message":%s,"type":"tensorseed_proxy"}}`, quoted))
}

func reply(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body) // the buyer has gone
}

func (p *Proxy) sign(resp *http.Response) error {
	for name := range resp.Header {
		if strings.HasPrefix(name, "X-Tensorseed-") {
			delete(resp.Header, name)
		}
	}
	s := &tensorseed.Signature{
		ClaimSHA256: p.Claim.SHA256, ServedModelID: p.Claim.ServedModelID,
		RequestID: resp.Request.Header.Get(tensorseed.HeaderRequestID),
	}
	switch kind := strings.ToLower(resp.Header.Get("Content-Type")); {
	case strings.HasPrefix(kind, "text/event-stream"):
		resp.Header.Del("Content-Length")
		resp.ContentLength = -1
		resp.Body = &signedStream{ReadCloser: resp.Body, proxy: p, signature: s, hash: sha256.New()}
	case strings.Contains(kind, "json"):
		body, err := evidence.ReadAtMost(resp.Body, tensorseed.MaxBody, resp.ContentLength)
		if err := errors.Join(err, resp.Body.Close()); err != nil {
			return err
		}
		sum := sha256.Sum256(body)
		s.Sign(p.key, sum[:], p.now())
		resp.Body = io.NopCloser(bytes.NewReader(body))
	default:
		resp.Header.Set(tensorseed.HeaderRequestID, s.RequestID)
		return nil
	}
	s.SetHeaders(resp.Header)
	return nil
}

// A signedStream adds the trailer to a stream that ends cleanly. One that
// breaks stays unsigned.
type signedStream struct {
	io.ReadCloser
	proxy     *Proxy
	signature *tensorseed.Signature
	hash      hash.Hash
	midLine   bool
	trailer   io.Reader
}

func (s *signedStream) Read(p []byte) (int, error) {
	if s.trailer != nil {
		return s.trailer.Read(p)
	}
	n, err := s.ReadCloser.Read(p)
	if n > 0 {
		s.hash.Write(p[:n])
		s.midLine = p[n-1] != '\n'
	}
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	end := ""
	if s.midLine { // a trailer counts only at the start of a line
		end = "\n"
	}
	s.hash.Write([]byte(end))
	s.signature.Sign(s.proxy.key, s.hash.Sum(nil), s.proxy.now())
	s.trailer = strings.NewReader(end + s.signature.Trailer())
	return n, nil
}
