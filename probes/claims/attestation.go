package claims

import (
	"context"
	"slices"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/antseed"
	"github.com/llmverify/llm-verify/evidence/tdx"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// Attestation runs one of the curated verifiers on the lane, under the policy of AntSeed's AIP-3.
var Attestation = probes.Probe{
	ID: "attestation", Version: 1, Group: probes.Identity, Neutral: true, Turbo: true, Basis: probes.Proof,
	Title: "The lane attests to its hardware",
	About: "Asks a SEAL node or an AntSeed seller for an Intel TDX quote over a fresh nonce, and verifies it. " +
		"A failure is advice unless `--require-verifier` is given. A quote shows what hardware and software answered, not which model.",
	Remedy: "Run outside development mode on patched TDX hardware, and try it with `llm-verify attest`.",
	Bound:  ask.Bound(ask.Fixed("attestation", 1, 4, 0, 0)),
	Examine: func(c *probes.Case) probes.Finding {
		quotes := quotes(c)
		v := attest(c, quotes)
		var f probes.Finding
		switch {
		case c.Pins.Verifiers.Off:
			f = c.Skip("Verifiers are turned off.")
		case v.Absent:
			f = c.Skip("The lane offers no verifier that is both curated and wanted.")
		case v.Verifier == "":
			f = c.Skip("No attestation could be read: %s.", probes.Excerpt(v.Reason))
		case v.Verifier == antseed.TEEID && c.Pins.PeerID == "":
			f = c.Skip("The lane serves AntSeed's attestation route. Give the seller's --peer-id to verify it.")
		case v.Reason != "":
			f = c.Unclear("Could not test: %s.", probes.Excerpt(v.Reason))
		case ownCollateralFailed(quotes, v.Claims):
			f = c.Unclear("Could not test: %s.", firstFailure(c, v.Claims))
		case v.Outcome == evidence.Failed && !v.Route:
			f = c.Prove(probes.Altered, "The required verifier %s refuses the lane: %s.", v.Verifier, firstFailure(c, v.Claims))
		case v.Outcome == evidence.Failed:
			f = c.Defect("The verifier %s refuses the lane's attestation: %s.", v.Verifier, firstFailure(c, v.Claims))
		case v.Outcome == evidence.Passed:
			f = c.Pass("The verifier %s finds a fresh quote from patched TDX hardware. That does not show which model answers.", v.Verifier)
		default:
			f = c.Unclear("The lane's attestation is not verified, since these checks could not be made: %s.", checkNames(c, v.Claims.With(evidence.NotChecked)))
		}
		return f.Adding(reservations(c, v.Claims)...).Listing(v.Claims)
	},
}

func attest(c *probes.Case, quotes tdx.Verifier) antseed.Verdict {
	pins, ctx := c.Pins, context.Background()
	buyer, err := antseed.NewBuyer(pins.Verifiers, antseed.Curated(quotes))
	if err != nil {
		return antseed.Verdict{Reason: err.Error()}
	}
	peer := antseed.Peer{ID: pins.PeerID, Fetch: laneFetch(c), Nonce: nonce(c, "attestation")}
	if peer.Capabilities, err = antseed.Discover(ctx, peer.Fetch, likelyVerifiers(c)...); err != nil {
		return antseed.Verdict{Reason: err.Error()}
	}
	return buyer.Attest(ctx, peer)
}

// likelyVerifiers keeps a lane without evidence to one GET: a SEAL node shows itself in its replies.
func likelyVerifiers(c *probes.Case) []string {
	policy := c.Pins.Verifiers
	switch {
	case policy.Off:
		return nil
	case policy.Require || len(policy.Verifiers) > 0 || c.Pins.PeerID != "" || slices.ContainsFunc(c.Exchanges(), fromNode):
		return policy.Candidates(c.Pins.PeerID)
	}
	return []string{antseed.TEEID}
}
