package claims

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/antseed"
	"github.com/llmverify/llm-verify/evidence/tdx"
	"github.com/llmverify/llm-verify/evidence/weights"
	"github.com/llmverify/llm-verify/probes"
)

// CheckPins returns an error for pins that a run could not follow.
func CheckPins(p probes.Pins) error {
	_, err := antseed.NewBuyer(p.Verifiers, antseed.Curated(tdx.Verifier{}))
	if err == nil && p.PeerID != "" {
		_, err = antseed.ParsePeerID(p.PeerID)
	}
	return cmp.Or(err, p.TDX.Validate())
}

// Sources are the parties other than the lane that its evidence is compared
// with. Each is optional, and is asked only if the lane has evidence for it.
type Sources struct {
	// Collateral gives Intel's word on a quote's platform. Without it, the seller's copy is used if there is one.
	Collateral tdx.Source
	// Hub says whether a model's repository publishes the lane's digest.
	Hub weights.Registry
	// Peers returns what other operators offer under a model id.
	Peers func(ctx context.Context, model string) []weights.Offer
}

// Lacking names the sources that a recorded run consulted, and that s does not have.
func (s Sources) Lacking(t *probes.Transcript) (names []string) {
	for _, source := range []struct {
		name, note string
		given      bool
	}{{"collateral", collateralNote, s.Collateral != nil}, {"hub", registryNote, s.Hub != nil}, {"weights-peer", peersNote, s.Peers != nil}} {
		if t.Notes[source.note] != nil && !source.given {
			names = append(names, source.name)
		}
	}
	return names
}

const (
	collateralNote = "tdx/collateral"
	registryNote   = "weights/registry"
	peersNote      = "weights/peers"
	lanesNote      = "weights/lanes"
)

// maxPlatforms bounds the collateral that one lane can make a run fetch.
const maxPlatforms = 4

// A fetchedCollateral is a Source's answer for one platform.
type fetchedCollateral struct {
	Collateral *tdx.Collateral `json:"collateral,omitempty"`
	Error      string          `json:"error,omitempty"`
}

// Consult asks the sources about the evidence in x, if it holds any, and notes
// their answers. A run calls it as exchanges arrive, since a probe cannot fetch.
func (s Sources) Consult(ctx context.Context, c *probes.Case, x *probes.Exchange) {
	if !strings.HasPrefix(x.Step, evidenceSteps) || !x.Accepted() {
		return
	}
	if s.Collateral != nil {
		s.noteCollateral(ctx, c)
	}
	offer := PublishedOffer(c)
	if x.Step != evidenceStep(c, weights.DetailsPath).ID || offer == nil {
		return
	}
	digest, err := weights.ParseDigest(string(offer.Digest))
	if err != nil {
		return
	}
	if source := offer.Repository(); s.Hub != nil && source.Repo != "" {
		probes.Note(c, registryNote, func() weights.Lookup { return s.Hub.MatchDigest(ctx, source, digest) })
	}
	if s.Peers != nil {
		probes.Note(c, peersNote, func() []weights.Offer { return s.Peers(ctx, offer.ID) })
	}
}

// noteCollateral makes the checks once to learn which platforms they ask about.
// Only an authentic quote gets that far.
func (s Sources) noteCollateral(ctx context.Context, c *probes.Case) {
	known, _ := probes.Note[map[string]fetchedCollateral](c, collateralNote, nil)
	if known == nil {
		known = map[string]fetchedCollateral{}
	}
	var wanted []string
	listen := tdx.Verifier{Policy: c.Pins.TDX, Now: c.Started, Collateral: func(_ context.Context, fmspc string) (*tdx.Collateral, error) {
		wanted = append(wanted, fmspc)
		return nil, errors.ErrUnsupported
	}}
	attest(new(*c), listen)
	_, _ = checkWeights(new(*c), listen)
	for _, fmspc := range wanted {
		if _, asked := known[fmspc]; !asked && len(known) < maxPlatforms {
			collateral, err := s.Collateral(ctx, fmspc)
			if known[fmspc] = (fetchedCollateral{Collateral: collateral}); err != nil {
				known[fmspc] = fetchedCollateral{Error: err.Error()}
			}
		}
	}
	if len(known) > 0 {
		probes.Note(c, collateralNote, func() map[string]fetchedCollateral { return known })
	}
}

// quotes returns the verifier that judges by the run's pins, time and noted collateral.
func quotes(c *probes.Case) tdx.Verifier {
	v := tdx.Verifier{Policy: c.Pins.TDX, Now: c.Started}
	if known, ok := probes.Note[map[string]fetchedCollateral](c, collateralNote, nil); ok {
		v.Collateral = func(_ context.Context, fmspc string) (*tdx.Collateral, error) {
			if k := known[fmspc]; k.Collateral == nil {
				return nil, errors.New(cmp.Or(k.Error, "no collateral was fetched for this platform"))
			}
			return known[fmspc].Collateral, nil
		}
	}
	return v
}

// ownCollateralFailed reports whether the first thing wrong is the collateral that the buyer supplied.
func ownCollateralFailed(quotes tdx.Verifier, checks evidence.Checks) bool {
	failure, _ := checks.Failure()
	return quotes.Collateral != nil && failure.Name == tdx.CheckCollateral
}

// firstFailure is the reason of the first check that failed, fit for a sentence.
func firstFailure(c *probes.Case, checks evidence.Checks) string {
	failure, _ := checks.In(c.Phrases).Failure()
	return probes.Excerpt(failure.Why)
}
