package antseed

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/llmverify/llm-verify/evidence"
)

// Timeout bounds one verification, as in AIP-3's reference.
const Timeout = 30 * time.Second

// AIP-3 leaves the cache's lifetime open. Ten minutes is a judgement: far
// inside the seller's rate limit, and short against a redeployment.
const (
	verdictLifetime = 10 * time.Minute
	maxVerdicts     = 4096
)

// ErrUnsupported is a verifier's error for a seller that does not have its scheme.
var ErrUnsupported = errors.New("the seller does not offer this verifier")

// A Peer is a seller as the buyer knows it.
type Peer struct {
	ID           string
	Capabilities []string
	// Fetch sends over the connection to the seller. A request's URL is a path.
	Fetch evidence.Fetch
	// Nonce replaces the random one, so that a recording can be judged again.
	Nonce [32]byte
}

// OverHTTP returns a Peer's Fetch for a seller that is reached at the address base.
func OverHTTP(fetch evidence.Fetch, base string) evidence.Fetch {
	return func(ctx context.Context, req evidence.Request) (*evidence.Response, error) {
		req.URL = strings.TrimRight(base, "/") + req.URL
		return fetch(ctx, req)
	}
}

// A Verdict is the buyer's conclusion about a seller.
type Verdict struct {
	// Verifier and Version name the code that ran, if any did.
	Verifier string `json:"verifier,omitempty"`
	Version  string `json:"version,omitempty"`
	Result
	// Reason says why there is no result.
	Reason string `json:"reason,omitempty"`
	// Absent says that the seller has no verifier that the buyer would run.
	Absent bool `json:"absent,omitempty"`
	// Route says whether the policy lets requests go to the seller.
	Route  bool `json:"route"`
	Cached bool `json:"cached,omitempty"`
}

// A Buyer applies a policy to sellers. It is safe for concurrent use.
type Buyer struct {
	policy Policy
	trust  TrustSet

	mu       sync.Mutex
	verdicts map[[2]string]remembered // by peer and support fingerprint
}

type remembered struct {
	verdict Verdict
	until   time.Time
}

// NewBuyer returns a buyer, or an error for a policy that it cannot follow.
func NewBuyer(policy Policy, trust TrustSet) (*Buyer, error) {
	if err := policy.Validate(); err != nil {
		return nil, err
	}
	for _, id := range policy.Verifiers {
		if _, err := trust.load(id); err != nil {
			return nil, fmt.Errorf("verifier %s cannot be run: %w", id, err)
		}
	}
	return &Buyer{policy: policy, trust: trust, verdicts: map[[2]string]remembered{}}, nil
}

// Attest selects one verifier for the peer and runs it, unless it has a recent verdict.
func (b *Buyer) Attest(ctx context.Context, peer Peer) Verdict {
	if b.policy.Off {
		return Verdict{Reason: "verification is off", Absent: true, Route: true}
	}
	support := ParseCapabilities(peer.Capabilities)
	key := [2]string{peer.ID, support.fingerprint()}
	if verdict, ok := b.recall(key); ok {
		return verdict
	}
	verdict := b.run(ctx, b.policy.choose(support, b.trust), peer)
	verdict.Route = !b.policy.Require || verdict.Outcome == evidence.Passed
	// What could not be checked now may be checked next time.
	if verdict.Outcome != evidence.NotChecked && peer.ID != "" {
		b.remember(key, verdict)
	}
	return verdict
}

func (b *Buyer) run(ctx context.Context, id string, peer Peer) Verdict {
	if id == "" {
		return Verdict{Reason: "the seller advertises no verifier that is both curated and wanted", Absent: true}
	}
	verifier, err := b.trust.load(id)
	if err != nil {
		return Verdict{Reason: fmt.Sprintf("verifier %s cannot be run: %v", id, err)}
	}
	target := Target{PeerID: peer.ID, VerifierID: id, AttestPath: AttestPath + "/" + id, Nonce: peer.Nonce, Fetch: confine(peer.Fetch)}
	if target.Nonce == [32]byte{} {
		rand.Read(target.Nonce[:])
	}
	verdict := Verdict{Verifier: id, Version: verifier.Info().Version}
	if verdict.Result, err = verifyWithin(ctx, verifier, target); err != nil {
		verdict.Result, verdict.Reason, verdict.Absent = Result{}, err.Error(), errors.Is(err, ErrUnsupported)
	}
	return verdict
}

// verifyWithin returns at the timeout even if the verifier ignores its context.
func verifyWithin(ctx context.Context, v Verifier, target Target) (Result, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, fmt.Errorf("no verdict within %v", Timeout))
	defer cancel()
	var result Result
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("the verifier crashed: %v", cause)
			}
			done <- err
		}()
		result, err = v.Verify(ctx, target)
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return Result{}, context.Cause(ctx)
	}
}

// confine refuses any request that names more than a path on the seller.
func confine(fetch evidence.Fetch) evidence.Fetch {
	return func(ctx context.Context, req evidence.Request) (*evidence.Response, error) {
		if u, err := url.Parse(req.URL); err != nil || u.Host != "" || !strings.HasPrefix(req.URL, "/") {
			return nil, errors.New("a verifier may ask only for a path on the seller")
		}
		if req.Timeout == 0 {
			req.Timeout = Timeout
		}
		return fetch(ctx, req)
	}
}

func (b *Buyer) recall(key [2]string) (Verdict, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := b.verdicts[key]
	r.verdict.Cached, r.verdict.Claims = true, slices.Clone(r.verdict.Claims)
	return r.verdict, time.Now().Before(r.until)
}

func (b *Buyer) remember(key [2]string, verdict Verdict) {
	b.mu.Lock()
	defer b.mu.Unlock()
	makeRoom(b.verdicts, maxVerdicts, func(r remembered) time.Time { return r.until })
	verdict.Claims = slices.Clone(verdict.Claims)
	b.verdicts[key] = remembered{verdict, time.Now().Add(verdictLifetime)}
}

// makeRoom drops the entry that expires first from a table that is full.
func makeRoom[K comparable, V any](table map[K]V, limit int, until func(V) time.Time) {
	if len(table) < limit {
		return
	}
	var (
		first K
		when  time.Time
	)
	for key, value := range table {
		if when.IsZero() || until(value).Before(when) {
			first, when = key, until(value)
		}
	}
	delete(table, first)
}
