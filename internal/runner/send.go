package runner

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/wire"
)

const (
	// A body may hold baseBytes and then bytesPerToken for each token of its
	// limit: a streamed token takes about 300 bytes, and four times the
	// allowance covers twenty alternatives with their log probabilities.
	baseBytes     = 512 << 10
	bytesPerToken = 1 << 10
	maxBytes      = 16 << 20
	// listBytes is for bodies that are not completions. The longest model list seen is under 1 MiB.
	listBytes = 4 << 20
	// keptBytes is how much of an oversize body is kept as evidence.
	keptBytes = 16 << 10
	// Reads closer together than arrivalGrain are recorded as one, and at most maxArrivals are.
	arrivalGrain = 500 * time.Microsecond
	maxArrivals  = 4096
)

// send makes one HTTP request and records it, credentials and all.
func (r *Runner) send(ctx context.Context, c *call) probes.Attempt {
	start := time.Now()
	a := probes.Attempt{
		Started: start.UTC(), Method: c.method, URL: c.url, RequestHeader: c.header, RequestBody: c.body,
		Limit: c.request.MaxTokens, Adapted: c.adapted,
	}
	timed, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()

	err := r.roundTrip(timed, c, &a, start)
	a.Micros = time.Since(start).Microseconds()
	switch {
	case err == nil:
	case ctx.Err() != nil:
		a.Failure = probes.Cancelled
	case timed.Err() != nil:
		a.Failure = probes.TimedOut
	default:
		a.Failure = probes.Broken
		if a.Status == 0 {
			a.Failure = probes.Unreachable
		}
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = urlErr.Err
		}
		a.Detail = err.Error()
	}
	return a
}

func (r *Runner) roundTrip(ctx context.Context, c *call, a *probes.Attempt, start time.Time) error {
	request, err := http.NewRequestWithContext(ctx, c.method, c.url, bytes.NewReader(c.body))
	if err != nil {
		return err
	}
	request.Header = c.header.Clone()
	request.Host = c.header.Get("Host")
	response, err := r.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	a.Status, a.Header = response.StatusCode, response.Header
	if tls := response.TLS; c.handshake && tls != nil && len(tls.PeerCertificates) > 0 {
		a.Certificate = tls.PeerCertificates[0].Raw
	}
	err = read(response.Body, c, a, start)
	if len(response.Trailer) > 0 {
		a.Trailer = response.Trailer
	}
	return err
}

// read records a body as it arrives, and stops at one that ignores its limit.
func read(body io.Reader, c *call, a *probes.Attempt, start time.Time) error {
	most, nextCheck := c.mostBytes(), 4<<10
	if c.request.Logprobs {
		nextCheck *= 8 // the lists of rivals are most of such a body
	}
	for {
		a.Body = slices.Grow(a.Body, 2<<10)
		n, err := body.Read(a.Body[len(a.Body):cap(a.Body)])
		if n > 0 {
			a.Body = a.Body[:len(a.Body)+n]
			noteArrival(a, time.Since(start))
		}
		switch {
		case len(a.Body) > most:
			a.Failure, a.Body, a.Arrivals = probes.Oversize, bytes.Clone(a.Body[:keptBytes]), nil
			return nil
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		case len(a.Body) >= nextCheck:
			// Checking at growing sizes keeps the parsing linear overall.
			nextCheck = len(a.Body) * 3 / 2
			if c.overrun(a) {
				a.Failure = probes.Overrun
				return nil
			}
		}
	}
}

func noteArrival(a *probes.Attempt, since time.Duration) {
	arrival := probes.Arrival{End: len(a.Body), Micros: since.Microseconds()}
	n := len(a.Arrivals)
	switch {
	case n == maxArrivals:
		a.Arrivals[n-1] = arrival
	case n > 0 && arrival.Micros-a.Arrivals[n-1].Micros < arrivalGrain.Microseconds():
		a.Arrivals[n-1].End = arrival.End
	default:
		a.Arrivals = append(a.Arrivals, arrival)
	}
}

func (c *call) mostBytes() int {
	if c.request.MaxTokens == 0 {
		return listBytes
	}
	perToken := bytesPerToken
	if c.request.Logprobs {
		perToken *= 4
	}
	return min(baseBytes+perToken*c.request.MaxTokens, maxBytes)
}

// overrun reports whether the text so far is longer than any tokenizer could
// fit in the limit. Runs of one character can pack many to a token, so it takes
// words as well as length.
func (c *call) overrun(a *probes.Attempt) bool {
	limit := int64(c.request.MaxTokens)
	// A streamed token never takes under 16 bytes, so a shorter body needs no parsing.
	if limit == 0 || int64(len(a.Body)) < 16*limit {
		return false
	}
	text := wire.ParseReply(c.dialect, a.Status, a.Body).Text
	return meter.EstimateText(text) > 2*limit+64 && (int64(probes.Words(text)) > limit+32 || int64(len(text)) > 64*limit)
}
