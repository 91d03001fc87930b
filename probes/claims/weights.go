package claims

import (
	"context"
	"errors"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tdx"
	"github.com/llmverify/llm-verify/evidence/weights"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// WeightsDigest examines the digest that a ZeroSignal node publishes for its model.
var WeightsDigest = probes.Probe{
	ID: "weights_digest", Step: "weights", Version: 1, Group: probes.Identity, Neutral: true, Turbo: true,
	Title: "Nothing contradicts the weights digest",
	About: "Reads the lane's weights digest, and compares it with what its runtime, its source repository, other owners and its own " +
		"hardware quote say. A contradiction has innocent causes, such as a requantized copy, so the lane is only watched. " +
		"A digest passes only if allowed software measured it on verified hardware: a self-reported one clears nobody.",
	Remedy: "Serve the source's own files, or name the repository of the copy that you serve. Drop a declared digest that the runtime contradicts.",
	Bound:  ask.Bound(ask.Fixed("weights", 1, 2, 0, 0)),
	Examine: func(c *probes.Case) probes.Finding {
		quotes := quotes(c)
		r, err := checkWeights(c, quotes)
		switch {
		case errors.Is(err, weights.ErrNotServed):
			return c.Skip("The node's details do not list this model.")
		case err != nil:
			return c.Skip("The lane publishes no weights digest that can be read.")
		}
		digest := probes.Excerpt(string(r.Offer.Digest))
		var f probes.Finding
		switch {
		case ownCollateralFailed(quotes, r.Checks):
			f = c.Unclear("Could not test: %s.", firstFailure(c, r.Checks))
		case r.Outcome == evidence.Failed:
			f = c.Defect("What the lane publishes about its weights is contradicted: %s.", firstFailure(c, r.Checks))
		case r.Outcome == evidence.Passed:
			f = c.Pass("Allowed software on verified hardware reports the digest %s, which the source repository publishes.", digest)
		case digest == "":
			f = c.Skip("The node lists this model without a weights digest.")
		default:
			f = c.Skip("The lane reports the weights digest %s. Nothing contradicts it, but it is the seller's own word and clears nobody.", digest)
		}
		return f.Adding(reservations(c, r.Checks)...).Listing(r.Checks)
	},
}

func checkWeights(c *probes.Case, quotes tdx.Verifier) (*weights.Report, error) {
	k := weights.Checker{Fetch: laneFetch(c), TDX: quotes, Nonce: nonce(c, "weights")}
	if lookup, ok := probes.Note[weights.Lookup](c, registryNote, nil); ok {
		k.Hub = lookup
	}
	for _, note := range []string{peersNote, lanesNote} {
		offers, _ := probes.Note[[]weights.Offer](c, note, nil)
		k.Offers = append(k.Offers, offers...)
	}
	return k.Check(context.Background(), laneRoot, c.Model)
}

// AmongOffers sets the lane's digest among these other lanes' offers, for [WeightsDigest] to judge.
func AmongOffers(c *probes.Case, offers []weights.Offer) {
	if len(offers) > 0 {
		probes.Note(c, lanesNote, func() []weights.Offer { return offers })
	}
}

// PublishedOffer returns what the lane said about its model's weights, or nil. It asks for nothing.
func PublishedOffer(c *probes.Case) *weights.Offer {
	x := c.Find(evidenceStep(c, weights.DetailsPath).ID)
	details, err := weights.ParseDetails(x.Last().Body)
	if err != nil || !x.Accepted() {
		return nil
	}
	if offer, ok := details.Offer(c.Model); ok {
		return &offer
	}
	return nil
}
