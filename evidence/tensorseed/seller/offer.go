package seller

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
)

// Tensorseed's limits on a claim's lifetime.
const (
	shortestLifetime = time.Hour
	longestLifetime  = 400 * 24 * time.Hour
)

// An Offer is what a seller says about an endpoint, beyond its weights.
type Offer struct {
	Runtime       string // llama-cpp or vllm; by default whichever loads the weights
	EngineVersion string
	ModelID       string // the repository's id if empty
	BaseURL       string // of the signing proxy
	PublicBaseURL string // that buyers call
	Wallet        string
	NoLogprobs    bool
	// RightsAsserted says that the seller holds a separate licence to serve
	// weights whose own licence forbids it.
	RightsAsserted bool
	Lifetime       time.Duration // unlimited if zero
}

// Claim returns the sealed claim that w is served as offered, with no wallet signature yet.
func (o Offer) Claim(w *tensorseed.Weights, key Key, now time.Time) (*tensorseed.Claim, error) {
	m := w.Manifest
	c := &tensorseed.Claim{
		Catalog: tensorseed.ClaimCatalog{Name: w.Catalog.Name, PublisherKeyID: new(w.Catalog.Key.ID()), ManifestKey: m.Key, ManifestSHA256: m.SHA256},
		Type:    m.Repo.Type, Repo: m.Repo.ID, Revision: m.Commit, License: tensorseed.LicenseOf(m.License),
		Runtime: cmp.Or(o.Runtime, w.Entrypoint.Runtime()), EngineVersion: cmp.Or(o.EngineVersion, "unknown"),
		Entrypoint: w.Entrypoint, Files: w.Files, ServedModelID: cmp.Or(o.ModelID, m.Repo.ID),
		BaseURL: o.BaseURL, PublicBaseURL: strings.TrimRight(o.PublicBaseURL, "/"),
		ResponseKey: key.Public(), Logprobs: "required", StartedAt: stamp(now), CreatedAt: stamp(now),
	}
	if c.License.CommercialServing == catalog.MarkForbidden {
		if !o.RightsAsserted {
			return nil, fmt.Errorf("the licence is %s, and no separate licence is asserted", c.License)
		}
		c.License.RightsAsserted = true
	}
	if o.NoLogprobs {
		c.Logprobs = "none"
	}
	if o.Lifetime != 0 {
		if o.Lifetime < shortestLifetime || o.Lifetime > longestLifetime {
			return nil, errors.New("a claim lasts from 1 hour to 400 days")
		}
		c.ExpiresAt = stamp(now.Add(o.Lifetime))
	}
	var err error
	if _, err = evidence.ParseURL(c.PublicBaseURL); err != nil {
		return nil, fmt.Errorf("the public base URL: %w", err)
	}
	if o.Wallet != "" {
		if c.SellerWallet, err = tensorseed.NormalWallet(o.Wallet); err != nil {
			return nil, err
		}
	}
	if _, err := c.Seal(); err != nil {
		return nil, err
	}
	return c, nil
}

// Restates reports whether c says what old does, apart from when. A seller who
// keeps the old claim keeps its hash, its wallet signature and its listings.
// A claim that expires is a renewal, and restates nothing.
func Restates(c, old *tensorseed.Claim) bool {
	dated := *c
	dated.StartedAt, dated.CreatedAt = old.StartedAt, old.CreatedAt
	_, err := dated.Seal()
	return err == nil && dated.SHA256 == old.SHA256
}
