package tensorseed

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/llmverify/llm-verify/evidence"
)

// A Listing is what a seller told the marketplace, which its claim must bear
// out. The claim must also use https, and its model must be on /models.
type Listing struct {
	// BaseURL is the listed endpoint. APIKey goes there and nowhere else: never
	// to an address that the claim names.
	BaseURL string
	APIKey  string

	ModelID     string // compared if set
	ClaimSHA256 string // the claim that was accepted before, compared if set
	SpotChecked bool   // the claim must promise logprobs
	AllowHTTP   bool
}

func (c checker) listing(ctx context.Context) {
	listing, claim := c.Listing, c.claim
	switch {
	case listing.ModelID == "":
	case listing.ModelID != claim.ServedModelID:
		c.Checks.Fail("model_id", "the claim serves %q, and the listing sells %q", claim.ServedModelID, listing.ModelID)
	default:
		c.Checks.Pass("model_id", "%s is the listed model", claim.ServedModelID)
	}
	c.models(ctx)
	switch {
	case !listing.SpotChecked:
	case claim.Logprobs != "required":
		c.Checks.Fail("logprobs", "the claim promises no logprobs, so the endpoint cannot be spot checked")
	default:
		c.Checks.Pass("logprobs", "the claim promises logprobs")
	}
	switch {
	case listing.ClaimSHA256 == "":
	case !strings.EqualFold(listing.ClaimSHA256, claim.SHA256):
		c.Checks.Fail("unchanged", "the claim is no longer %s; check it as a new listing", listing.ClaimSHA256)
	default:
		c.Checks.Pass("unchanged", "it is the claim that was accepted before")
	}
}

func (c checker) models(ctx context.Context) {
	const name = "models"
	if c.Listing.BaseURL == "" {
		c.Checks.Skip(name, "no listed base URL was given")
		return
	}
	req := evidence.Request{URL: strings.TrimRight(c.Listing.BaseURL, "/") + "/models", Header: http.Header{}}
	if c.Listing.APIKey != "" {
		req.Header.Set("Authorization", "Bearer "+c.Listing.APIKey)
	}
	var list struct {
		Data []struct {
			ID string `json:"id"`
		} `json:"data"`
	}
	resp, err := c.Fetch.Get(ctx, req)
	if err == nil && (json.Unmarshal(resp.Body, &list) != nil || list.Data == nil) {
		err = errors.New("the answer is not a list of models")
	}
	if err != nil {
		// The seller has seen the key, and could put it in a redirect.
		why := strings.ReplaceAll(err.Error(), cmp.Or(c.Listing.APIKey, "[key]"), "[key]")
		c.Checks.Unsure(name, "the endpoint's models could not be read: %s", why)
		c.undecided = true
		return
	}
	for _, model := range list.Data {
		// Ollama lists a model under its default tag, and serves it without.
		if id := c.claim.ServedModelID; model.ID == id || model.ID == id+":latest" {
			c.Checks.Pass(name, "%s lists %s", req.URL, model.ID)
			return
		}
	}
	c.Checks.Fail(name, "%s does not list %s", req.URL, c.claim.ServedModelID)
}
