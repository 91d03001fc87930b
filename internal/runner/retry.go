package runner

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/wire"
)

const (
	// maxAttempts bounds one step, negotiation included.
	maxAttempts = 8
	// maxRetries and maxWait bound the tries after passing errors, and the
	// time that one step spends waiting for them. The vendors' own clients
	// stop at two tries and a minute.
	maxRetries = 3
	maxWait    = 90 * time.Second
	firstWait  = 500 * time.Millisecond
)

// retries is one step's account of passing errors.
type retries struct {
	count  int
	waited time.Duration
}

// next reports whether to try again, and after how long.
func (r *retries) next(step *probes.Step, a *probes.Attempt, reply *wire.Reply) (time.Duration, bool) {
	if r.count == maxRetries || !passing(step, a, reply) {
		return 0, false
	}
	wait, told := retryAfter(a, reply)
	if !told {
		wait = firstWait << r.count
		wait -= rand.N(wait / 4)
	}
	if wait > maxWait-r.waited {
		return 0, false
	}
	r.count++
	r.waited += wait
	return wait, true
}

// passing reports whether the same request might succeed later. A timeout is
// not tried again, because the lane may well have billed it.
func passing(step *probes.Step, a *probes.Attempt, reply *wire.Reply) bool {
	switch {
	case a.Header.Get("X-Should-Retry") == "false", reply.Error != nil && reply.Error.Code == "insufficient_quota":
		return false
	case a.Status == http.StatusTooManyRequests:
		return true
	case step.Refusable, reply.Error.Unsupported():
		return false
	case a.Failure == probes.Unreachable, a.Failure == probes.Broken:
		return true
	case a.Status/100 == 2:
		return reply.Error != nil
	}
	return a.Status == http.StatusRequestTimeout || (a.Status >= 500 && a.Status != http.StatusNotImplemented)
}

// retryAfter reads the wait that the lane asked for.
func retryAfter(a *probes.Attempt, reply *wire.Reply) (time.Duration, bool) {
	value := a.Header.Get("Retry-After")
	if ms, err := strconv.ParseFloat(a.Header.Get("Retry-After-Ms"), 64); err == nil && ms >= 0 {
		return seconds(ms / 1000), true
	}
	if s, err := strconv.ParseFloat(value, 64); err == nil && s >= 0 {
		return seconds(s), true
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(at)), true
	}
	if reply.Error != nil && reply.Error.RetryAfter > 0 {
		return reply.Error.RetryAfter, true
	}
	return 0, false
}

func seconds(s float64) time.Duration {
	return time.Duration(min(s, 2*maxWait.Seconds()) * float64(time.Second))
}
