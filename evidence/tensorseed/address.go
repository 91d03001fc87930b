package tensorseed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"strings"

	"github.com/llmverify/llm-verify/evidence"
)

// Where a seller publishes, below its base URL less any /v1.
const (
	ClaimPath       = "/.well-known/tensorseed/served-weights.json"
	RevocationsPath = "/.well-known/tensorseed/revocations.json"
)

// ClaimURL returns where the endpoint at baseURL publishes its claim.
func ClaimURL(baseURL string) string { return site(baseURL) + ClaimPath }

// RevocationsURL returns where the endpoint at baseURL publishes its revocations.
func RevocationsURL(baseURL string) string { return site(baseURL) + RevocationsPath }

func site(baseURL string) string {
	return strings.TrimSuffix(strings.TrimRight(baseURL, "/"), "/v1")
}

// An Origin is where a document was read.
type Origin struct {
	Kind     string `json:"kind"`     // url or file
	Location string `json:"location"` // after any redirects
}

// A Document is a claim as it was read, not yet checked.
type Document struct {
	Origin Origin
	Body   []byte
}

// FetchClaim gets the claim at a URL that ends in .json, or else the one that
// the endpoint at that base URL publishes. [evidence.IsNotFound] tells an
// endpoint that has none.
func FetchClaim(ctx context.Context, fetch evidence.Fetch, source string) (Document, error) {
	if !strings.HasSuffix(source, ".json") {
		source = ClaimURL(source)
	}
	resp, err := fetch.Get(ctx, evidence.Request{URL: source, Limit: MaxDocument})
	if err != nil {
		return Document{}, err
	}
	return Document{Origin{"url", resp.URL}, resp.Body}, nil
}

// RevocationsURL returns the seller's list beside a claim that was read from
// its well-known path, and otherwise "".
func (o Origin) RevocationsURL() string {
	if base, ok := strings.CutSuffix(o.Location, ClaimPath); ok && o.Kind == "url" {
		return base + RevocationsPath
	}
	return ""
}

// An address is the part of a URL that Tensorseed compares.
type address struct{ origin, path string }

func parseAddress(raw string) (address, error) {
	u, err := evidence.ParseURL(raw)
	if err != nil {
		return address{}, err
	}
	return address{originOf(u), strings.TrimSuffix(path.Clean("/"+u.Path), "/")}, nil
}

func originOf(u *url.URL) string {
	port := "443"
	if u.Scheme == "http" {
		port = "80"
	}
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
}

func (c *Claim) publicAddress() (address, error) {
	if c.PublicBaseURL == "" {
		return address{}, errors.New("the claim has no public_base_url, so any host could serve it as its own")
	}
	public, err := parseAddress(c.PublicBaseURL)
	if err != nil {
		return address{}, fmt.Errorf("public_base_url: %w", err)
	}
	return public, nil
}

// CheckOrigin applies the URL rule: a fetched claim must come from the
// well-known path of its own public_base_url. A file passes, and so does a copy
// elsewhere on the same origin, for which exact is false.
func (c *Claim) CheckOrigin(o Origin) (exact bool, err error) {
	if o.Kind != "url" {
		return false, nil
	}
	public, err := c.publicAddress()
	if err != nil {
		return false, err
	}
	got, err := parseAddress(o.Location)
	switch {
	case err != nil:
		return false, err
	case got == address{public.origin, site(public.path) + ClaimPath}:
		return true, nil
	case got.origin == public.origin && !strings.HasSuffix(got.path, ClaimPath):
		return false, nil
	}
	return false, fmt.Errorf("the claim is for %s, but was served from %s", c.PublicBaseURL, o.Location)
}

// covers requires a request's URL to lie under the claim's public base URL.
func (c *Claim) covers(raw string) error {
	public, err := c.publicAddress()
	if err != nil {
		return err
	}
	got, err := parseAddress(raw)
	if err != nil {
		return err
	}
	if got.origin != public.origin || !strings.HasPrefix(got.path+"/", public.path+"/") {
		return fmt.Errorf("%s%s is not under the claim's public_base_url %s", got.origin, got.path, c.PublicBaseURL)
	}
	return nil
}
