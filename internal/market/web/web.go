// Package web serves the marketplace service over HTTP: the API under /v1, the
// console, health and metrics.
package web

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/llmverify/llm-verify/internal/market"
)

// A Server is the service's HTTP handler.
type Server struct {
	service *market.Service
	mux     *http.ServeMux
	seconds *prometheus.HistogramVec
	// Notice, if set, is shown at the top of every page of the console.
	Notice string
}

// New returns a service's handler. Call it once for each service.
func New(s *market.Service) *Server {
	w := &Server{service: s, mux: http.NewServeMux()}
	w.seconds = promauto.With(s.Metrics()).NewHistogramVec(prometheus.HistogramOpts{
		Name: "llm_verify_http_request_seconds", Help: "Time to answer a request.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 8),
	}, []string{"route", "status"})
	w.addAPI()
	w.addConsole()
	return w
}

// ServeHTTP implements [http.Handler].
func (w *Server) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	began, seen := time.Now(), &observed{ResponseWriter: rw, status: http.StatusOK}
	rw.Header().Set("Cache-Control", "no-store")
	rw.Header().Set("X-Content-Type-Options", "nosniff")
	rw.Header().Set("X-Frame-Options", "DENY")
	// PostgreSQL refuses such text, and nothing that the service stores has any.
	if query, _ := url.QueryUnescape(r.URL.RawQuery); !plain(r.URL.Path) || !plain(query) {
		http.Error(seen, "The address holds a control character, or is not UTF-8.", http.StatusBadRequest)
	} else {
		w.mux.ServeHTTP(seen, r)
	}
	took := time.Since(began)
	w.seconds.WithLabelValues(r.Pattern, strconv.Itoa(seen.status)).Observe(took.Seconds())
	w.service.Log().LogAttrs(r.Context(), slog.LevelDebug, "request",
		slog.String("method", r.Method), slog.String("path", r.URL.Path), slog.Int("status", seen.status), slog.Duration("took", took))
}

func plain(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

type observed struct {
	http.ResponseWriter
	status int
}

func (o *observed) WriteHeader(status int) {
	o.status = status
	o.ResponseWriter.WriteHeader(status)
}

func (o *observed) Unwrap() http.ResponseWriter { return o.ResponseWriter }

// refusal returns what a caller is told of an error. The service's own go to the log alone.
func (w *Server) refusal(ctx context.Context, err error) *market.Refusal {
	if r, ok := errors.AsType[*market.Refusal](err); ok {
		return r
	}
	if ctx.Err() == nil {
		w.service.Log().ErrorContext(ctx, "a request failed", "error", err)
	}
	return market.Refuse(http.StatusServiceUnavailable, "the service could not do that just now, and has logged why; try again")
}
