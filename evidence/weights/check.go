package weights

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tdx"
)

// The names of the checks, in their order. A confidential node has those of package tdx too.
const (
	CheckSource        = "source"
	CheckCoordinates   = "coordinates" // listed only if the node states its size
	CheckDigest        = "digest"
	CheckDeclaration   = "declaration"
	CheckRegistry      = "registry_match"
	CheckConsensus     = "consensus"
	CheckBinding       = "model_binding"
	CheckCorroboration = "tier_and_match"
)

// ErrNotServed is the error for a model that a node's details do not list.
var ErrNotServed = errors.New("the node does not list this model")

// A Registry says whether a source publishes a digest. A [Hub] is one, and so
// is a [Lookup] that was made earlier.
type Registry interface {
	MatchDigest(ctx context.Context, source Source, digest Digest) Lookup
}

// MatchDigest returns l itself.
func (l Lookup) MatchDigest(context.Context, Source, Digest) Lookup { return l }

// A Checker examines what nodes advertise. Only Fetch is required.
type Checker struct {
	Fetch evidence.Fetch
	Hub   Registry
	// Cards is [Hub.Card].
	Cards func(context.Context, Source) (Card, error)
	// Peers are the addresses of other nodes that may serve the same model, and
	// Offers what is already known of others.
	Peers  []string
	Offers []Offer
	TDX    tdx.Verifier
	// Nonce replaces the random one, so that a recording can be judged again.
	Nonce [32]byte
}

// A Report is what was found about one model on one node. All of it is advice.
type Report struct {
	Offer    Offer    `json:"offer"`
	Standing Standing `json:"standing"`
	// Outcome is Failed if anything contradicts the digest. It is Passed only
	// for a digest that allowed software measured on verified hardware, and that
	// the source publishes: a self-reported digest clears nobody.
	Outcome evidence.Outcome `json:"outcome"`
	Checks  evidence.Checks  `json:"checks"`
}

// Check examines one model of the node at base. The checks are independent, so all are made.
func (k *Checker) Check(ctx context.Context, base, model string) (*Report, error) {
	details, offer, err := fetchOffer(ctx, k.Fetch, base, model)
	if err != nil {
		return nil, err
	}
	r := &Report{Offer: offer}
	c, m := &r.Checks, offer.Model
	gate(c, m)
	k.card(ctx, c, m)
	digest := digest(c, m)
	declaration(c, m)
	match := k.registry(ctx, c, m, m.Repository(), digest)
	r.Standing = k.consensus(ctx, c, offer)
	attested, measured := k.attest(ctx, base, details, m)
	*c = append(*c, attested...)

	corroborates, meaning := corroboration(m.Tier, match, measured)
	verdict := c.Skip
	if corroborates {
		verdict = c.Pass
	}
	verdict(CheckCorroboration, "%.40s + %s: %v", cmp.Or(m.Tier, "no tier"), match, meaning)
	if r.Outcome = c.Require(CheckRegistry, CheckCorroboration); r.Outcome == evidence.Passed && (!measured || m.Tier == OperatorDeclared) {
		r.Outcome = evidence.NotChecked
	}
	return r, nil
}

// FetchOffers returns what the nodes at these addresses offer under a model id.
// One that does not answer, or does not list the model, is left out.
func FetchOffers(ctx context.Context, fetch evidence.Fetch, bases []string, model string) (offers []Offer) {
	for _, base := range bases {
		if _, offer, err := fetchOffer(ctx, fetch, base, model); err == nil {
			offers = append(offers, offer)
		}
	}
	return offers
}

func fetchOffer(ctx context.Context, fetch evidence.Fetch, base, model string) (*Details, Offer, error) {
	details, err := FetchDetails(ctx, fetch, base, model)
	if err != nil {
		return nil, Offer{}, err
	}
	offer, ok := details.Offer(model)
	if !ok {
		return nil, Offer{}, ErrNotServed
	}
	return details, offer, nil
}

func (m Model) identity() (Identity, error) {
	return Gate(Naming{ID: m.ID, Declared: m.Source, Image: m.Reason == "image_model"})
}

// Repository returns where the model's files should be published, if anywhere.
func (m Model) Repository() Source {
	if m.Source == "" && m.CanonicalID != "" {
		return Source{}
	}
	identity, _ := m.identity()
	source, _ := ParseSource(identity.Source)
	return source
}

func gate(c *evidence.Checks, m Model) {
	identity, err := m.identity()
	switch {
	case err != nil:
		c.Fail(CheckSource, "%v", err)
	case m.Source == "" && m.CanonicalID != "":
		c.Pass(CheckSource, "sold as the vendor-hosted %.80q, on the operator's word", m.CanonicalID)
	case identity.Ground == "":
		c.Fail(CheckSource, "the model has no source, is not named for a repository and is not vendor-hosted")
	case identity.Ground == ImageModel:
		c.Skip(CheckSource, "an image model needs no source")
	default:
		c.Pass(CheckSource, "sold as %.120q, on the operator's word", cmp.Or(identity.Source, identity.CanonicalID))
	}
}

func digest(c *evidence.Checks, m Model) Digest {
	d, err := ParseDigest(string(m.Digest))
	switch {
	case m.Unverifiable && m.Digest == "":
		c.Skip(CheckDigest, "the node says that it has no usable digest (%.40s)", cmp.Or(m.Reason, "no reason given"))
	case m.Digest == "":
		c.Skip(CheckDigest, "the node publishes no digest")
	case err != nil:
		c.Fail(CheckDigest, "%v", err)
	default:
		c.Pass(CheckDigest, "the node reports %s", d)
	}
	return d
}

func declaration(c *evidence.Checks, m Model) {
	switch {
	case m.Conflict:
		c.Fail(CheckDeclaration, "the operator declared one digest, and the runtime reports loading another")
	case m.Tier == RuntimeAttested:
		c.Pass(CheckDeclaration, "the node reports no conflict between its runtime and its operator")
	default:
		c.Skip(CheckDeclaration, "no runtime gives a second opinion")
	}
}

// registry returns our own verdict. The node's is believed only against itself.
func (k *Checker) registry(ctx context.Context, c *evidence.Checks, m Model, source Source, digest Digest) Match {
	lookup, why := Lookup{Match: Unchecked}, evidence.Reason("the repository was not asked")
	switch {
	case digest == "" || source.Repo == "":
		c.Skip(CheckRegistry, "needs a digest and a source")
		return Unchecked
	case k.Hub != nil:
		lookup = k.Hub.MatchDigest(ctx, source, digest)
		why = errors.New(lookup.Why)
	}
	switch {
	case lookup.Match == Matched:
		c.Pass(CheckRegistry, "the repository confirms the digest: %v", why)
	case m.Match == Mismatch:
		c.Fail(CheckRegistry, "the node itself says that %s does not publish its digest; a requantized copy or a re-upload would explain it", source)
		return Mismatch
	case lookup.Match == Mismatch && m.Match == Matched && m.Path == "":
		// The node knows which files it folded, and we can only guess.
		c.Unsure(CheckRegistry, "%v, although the node says that its set of files matched", why)
		return Unchecked
	case lookup.Match == Mismatch:
		c.Fail(CheckRegistry, "%v; a requantized copy or a re-upload would explain it", why)
	default:
		c.Skip(CheckRegistry, "%v; the node's own verdict is %.20q", why, cmp.Or(m.Match, Unchecked))
	}
	return lookup.Match
}

func (k *Checker) consensus(ctx context.Context, c *evidence.Checks, own Offer) Standing {
	fetched, silent := FetchOffers(ctx, k.Fetch, k.Peers, own.ID), any("")
	if n := len(k.Peers) - len(fetched); n > 0 {
		silent = evidence.Reason(" (%d of %d peers gave no offer)", n, len(k.Peers))
	}
	s := Consensus(slices.Concat([]Offer{own}, fetched, k.Offers))[0]
	switch {
	case s.Demoted:
		c.Fail(CheckConsensus, "%d distinct owners advertise %s, and %d this digest, so the node is demoted%s", s.Opposing, s.Rival, s.Agreeing, silent)
	case own.Disputed:
		c.Fail(CheckConsensus, "the proxy says that its operators advertise different digests")
	case s.Agreeing >= 2 && s.Agreeing > s.Opposing:
		c.Pass(CheckConsensus, "%d distinct owners advertise this digest, which any of them could have copied%s", s.Agreeing, silent)
	case s.Opposing > 0:
		c.Unsure(CheckConsensus, "owners are split, %d to %d, so nobody is demoted%s", s.Agreeing, s.Opposing, silent)
	default:
		c.Skip(CheckConsensus, "no other owner's digest for this model is known%s", silent)
	}
	return s
}
