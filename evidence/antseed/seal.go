package antseed

import (
	"context"
	"errors"
	"fmt"

	"github.com/llmverify/llm-verify/evidence/seal"
	"github.com/llmverify/llm-verify/evidence/tdx"
)

// SEALID is the scheme for a seller that is a SEAL node. The node's own
// /attest route is its prover.
const SEALID = "seal-node"

const sealVersion = "1.0.0"

// A sealVerifier is the buyer's half of [SEALID].
type sealVerifier struct {
	TDX tdx.Verifier
}

// Info implements [Verifier].
func (*sealVerifier) Info() Info {
	return Info{SEALID, "SEAL node", sealVersion, "A TDX quote bound to a nonce, the node's keys and its model digest."}
}

// Verify implements [Verifier].
func (v *sealVerifier) Verify(ctx context.Context, t Target) (Result, error) {
	node, err := seal.FetchNode(ctx, t.Fetch, "", t.Nonce)
	if errors.Is(err, seal.ErrNotAttestation) {
		return Result{}, fmt.Errorf("%w: the answer at %s is %w", ErrUnsupported, seal.AttestPath, err)
	}
	if err != nil {
		return Result{}, unsupported(err)
	}
	report := (&seal.Verifier{TDX: v.TDX}).Verify(ctx, seal.Evidence{Node: node})
	return Result{report.Outcome, report.Checks}, nil
}
