// Package antseed implements AIP-3, AntSeed's pluggable verifiers.
//
// A buyer makes a [Buyer] and calls [Buyer.Attest] before routing to a seller.
// A seller serves its provers through a [Seller]. AntSeed's encrypted peer
// connection is not here: the embedder supplies it, as the [evidence.Fetch] of
// a [Peer] on one side and in front of the [Seller] on the other.
package antseed

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tdx"
)

// AttestPath is the reserved route. A verifier's id follows it, after a slash.
const AttestPath = "/_antseed/attest"

// Info describes a verifier or a prover. Name is the id that both halves share.
type Info struct {
	Name, DisplayName, Version, Description string
}

// A Verifier is the buyer's half of a scheme.
type Verifier interface {
	Info() Info
	// Verify returns an error only if it reached no verdict, as when the seller
	// cannot be reached. It must reach the seller through target.Fetch alone.
	Verify(ctx context.Context, target Target) (Result, error)
}

// A Prover is the seller's half of a scheme. A request's URL is its path and query.
type Prover interface {
	Info() Info
	Prove(ctx context.Context, req evidence.Request) (*evidence.Response, error)
}

// A Target is the seller that a verifier is to check.
type Target struct {
	PeerID, VerifierID, AttestPath string
	// Nonce is fresh for each verification.
	Nonce [32]byte
	// Fetch takes a path on the seller in place of a URL, and can reach nothing else.
	Fetch evidence.Fetch
}

// A Result is a verifier's verdict. Passed is AIP-3's "ok"; NotChecked, which
// AIP-3 lacks, is never ok.
type Result struct {
	Outcome evidence.Outcome `json:"outcome"`
	Claims  evidence.Checks  `json:"checks"`
}

// A Package is one release of a scheme. It may export a verifier, a prover or both.
type Package struct {
	Version string
	Exports []any
}

// Load returns the package's one export of the kind T, a [Verifier] or a [Prover].
func Load[T interface{ Info() Info }](p Package) (export T, err error) {
	var found []T
	for _, candidate := range p.Exports {
		t, ok := candidate.(T)
		// One value may be exported under two names.
		if ok && !slices.ContainsFunc(found, func(other T) bool { return reflect.ValueOf(t).Comparable() && any(t) == any(other) }) {
			found = append(found, t)
		}
	}
	if len(found) != 1 {
		return export, fmt.Errorf("the package exports %d of kind %s, not one", len(found), reflect.TypeFor[T]().Name())
	}
	return found[0], nil
}

// A TrustSet is the verifier code that a buyer will run.
type TrustSet struct {
	// Pins maps each curated id to its exact version.
	Pins map[string]string
	// Prepared holds the packages, by id. Nothing is added while a request waits.
	Prepared map[string]Package
}

// Curated returns the built-in trust set, whose verifiers judge quotes by quotes.
func Curated(quotes tdx.Verifier) TrustSet {
	return TrustSet{
		Pins: map[string]string{TEEID: "1.0.0", SEALID: "1.0.0"},
		Prepared: map[string]Package{
			TEEID:  {teeVersion, []any{&teeVerifier{TDX: quotes}}},
			SEALID: {sealVersion, []any{&sealVerifier{TDX: quotes}}},
		},
	}
}

func (t TrustSet) load(id string) (Verifier, error) {
	pin, curated := t.Pins[id]
	p, prepared := t.Prepared[id]
	switch {
	case !curated:
		return nil, errors.New("it is not in the curated set")
	case !prepared:
		return nil, errors.New("it has not been prepared")
	}
	v, err := Load[Verifier](p)
	if err != nil {
		return nil, err
	}
	switch info := v.Info(); {
	case p.Version != pin || info.Version != pin:
		return nil, fmt.Errorf("version %s is pinned, and the package is %s with a verifier of %s", pin, p.Version, info.Version)
	case info.Name != id:
		return nil, fmt.Errorf("the package's verifier is named %q", info.Name)
	}
	return v, nil
}
