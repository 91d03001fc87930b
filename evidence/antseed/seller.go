package antseed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/llmverify/llm-verify/evidence"
)

// The rate limit of AIP-3's reference, and the SDK's cap on either body.
const (
	proofsPerWindow = 10
	rateWindow      = time.Minute
	maxPeers        = 1024
	maxBody         = 512 << 10
)

const proverNotFound = "prover_not_found"

// A Seller serves the reserved route. Put it outermost: attestation comes
// before provider matching, payment and metering.
type Seller struct {
	// Next gets every other request.
	Next http.Handler
	// PeerOf names the buyer behind a request, for the rate limit. It must rest
	// on what the connection has proved. The default is the remote address.
	PeerOf func(*http.Request) string

	provers      map[string]Prover
	capabilities []string

	mu      sync.Mutex
	windows map[string]window
}

type window struct {
	until  time.Time
	proofs int
}

// NewSeller loads provers, of which the first is the default.
func NewSeller(next http.Handler, provers ...Prover) (_ *Seller, err error) {
	s := &Seller{Next: next, PeerOf: remoteHost, provers: map[string]Prover{}, windows: map[string]window{}}
	var ids []string
	for _, p := range provers {
		id := p.Info().Name
		if s.provers[id] != nil {
			return nil, fmt.Errorf("two provers are named %q", id)
		}
		s.provers[id], ids = p, append(ids, id)
	}
	if s.capabilities, err = Capabilities(ids...); err != nil {
		return nil, err
	}
	return s, nil
}

// Capabilities returns what the seller may advertise: its loaded provers, and no more.
func (s *Seller) Capabilities() []string { return s.capabilities }

func remoteHost(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return cmp.Or(host, r.RemoteAddr)
}

// ServeHTTP implements [http.Handler]. A peer transport that makes its own
// requests should put the path, as it was sent, in RequestURI.
func (s *Seller) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	target := r.RequestURI
	if !strings.HasPrefix(target, "/") {
		target = r.URL.RequestURI()
	}
	path, _, _ := strings.Cut(target, "?")
	decoded, err := url.PathUnescape(path)
	id, reserved := strings.CutPrefix(cmp.Or(decoded, path)+"/", AttestPath+"/")
	prover := s.provers[strings.TrimSuffix(id, "/")]
	switch {
	case !reserved && s.Next != nil:
		s.Next.ServeHTTP(w, r)
	case !reserved:
		http.NotFound(w, r)
	case err != nil:
		refuse(w, http.StatusBadRequest, "invalid_request_error", "invalid_path", "The path cannot be decoded.")
	case prover == nil:
		refuse(w, http.StatusNotFound, "invalid_request_error", proverNotFound, "No prover has that id.")
	default:
		s.serve(w, r, prover, target)
	}
}

func (s *Seller) serve(w http.ResponseWriter, r *http.Request, prover Prover, target string) {
	body, err := io.ReadAll(http.MaxBytesReader(w, cmp.Or(r.Body, io.ReadCloser(http.NoBody)), maxBody))
	if err != nil {
		refuse(w, http.StatusRequestEntityTooLarge, "invalid_request_error", "body_too_large", "The body is cut short, or over 512 KiB.")
		return
	}
	if wait := s.admit(s.PeerOf(r)); wait > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
		refuse(w, http.StatusTooManyRequests, "rate_limit_error", "attestation_rate_limited", "Too many attestations.")
		return
	}
	resp, err := prove(r.Context(), prover, evidence.Request{Method: r.Method, URL: target, Header: r.Header, Body: body})
	if err != nil {
		// The cause is the operator's business, and the route is open to anyone.
		slog.ErrorContext(r.Context(), "prover failed", "prover", prover.Info().Name, "error", err)
		refuse(w, http.StatusInternalServerError, "verifier_error", "verifier_error", "The prover failed.")
		return
	}
	maps.Copy(w.Header(), resp.Header)
	w.WriteHeader(resp.Status)
	_, _ = w.Write(resp.Body)
}

func prove(ctx context.Context, p Prover, req evidence.Request) (resp *evidence.Response, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	if resp, err = p.Prove(ctx, req); err == nil && (resp == nil || resp.Status < 200 || resp.Status > 599) {
		err = errors.New("no valid response")
	}
	return resp, err
}

// admit counts one proof against the peer, or returns how long it must wait.
func (s *Seller) admit(peer string) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	w, known := s.windows[peer]
	if !known {
		// Refusing newcomers instead would let a crowd of made-up peers lock everyone out.
		makeRoom(s.windows, maxPeers, func(w window) time.Time { return w.until })
	}
	if !now.Before(w.until) {
		w = window{until: now.Add(rateWindow)}
	}
	if w.proofs == proofsPerWindow {
		return w.until.Sub(now)
	}
	w.proofs++
	s.windows[peer] = w
	return 0
}

func refuse(w http.ResponseWriter, status int, kind, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error":{"type":%q,"code":%q,"message":%q}}`, kind, code, message)
}
