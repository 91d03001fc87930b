package main

import (
	"context"
	"fmt"
	"time"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
	"github.com/llmverify/llm-verify/evidence/tensorseed/trust"
	"github.com/llmverify/llm-verify/probes/claims"
)

// Tensorseed's exit codes, which its commands keep here.
const (
	tsExitFail  = 1
	tsExitError = 2
)

type tensorseedCmd struct {
	Config string `env:"LLM_VERIFY_TENSORSEED_CONFIG" type:"path" placeholder:"FILE" help:"Tensorseed config (default: llm-verify/tensorseed.toml in your config directory)."`

	Catalog            tsCatalogCmd        `cmd:"" help:"Sync, check and pin catalogs."`
	CheckClaim         tsCheckClaimCmd     `cmd:"" help:"Check a seller's served-weights claim."`
	VerifyResponse     tsVerifyResponseCmd `cmd:"" help:"Verify a saved response or stream."`
	ReferenceLogprobs  tsReferenceCmd      `cmd:"" help:"Make a secret challenge set from your own verified copy."`
	CalibrateReference tsCalibrateCmd      `cmd:"" help:"Measure how far honest answers drift, and tighten a set's limits."`
	CheckEndpoint      tsCheckEndpointCmd  `cmd:"" help:"Send spot challenges to an endpoint."`
	ClaimServing       tsClaimServingCmd   `cmd:"" help:"For sellers: write a claim, or attach its wallet signature."`
	SignResponses      tsSignResponsesCmd  `cmd:"" help:"For sellers: run the signing proxy."`
	RevokeClaim        tsRevokeClaimCmd    `cmd:"" help:"For sellers: revoke a claim."`
}

func (*tensorseedCmd) usageCode() int { return tsExitError }

// ProvideConfig gives the config to the commands that ask for it.
func (c *tensorseedCmd) ProvideConfig() (*trust.Config, error) { return trust.Load(c.Config) }

// A catalogFlag is for the commands that audit a lane.
type catalogFlag struct {
	TensorseedConfig string `placeholder:"FILE" env:"LLM_VERIFY_TENSORSEED_CONFIG" help:"The catalogs to match a Tensorseed claim with (default: as for the tensorseed commands)."`
}

// tsCatalogs gives an audit the pinned catalogs. The default config is read,
// and a catalog synced, only if the lane turns out to publish a claim.
func tsCatalogs(path string) (claims.Catalogs, error) {
	if path != "" {
		if _, err := trust.Load(path); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context, name string) (*catalog.Catalog, error) {
		cfg, err := trust.Load(path)
		if err != nil {
			return nil, err
		}
		return cfg.Sync(ctx, name, time.Now())
	}, nil
}

// tsExit turns a verdict into its exit code.
func tsExit(v tensorseed.Verdict) error {
	switch v {
	case tensorseed.Pass:
		return nil
	case tensorseed.Fail:
		return &exitError{code: tsExitFail}
	}
	return &exitError{code: tsExitError}
}

type tsRevocationFlags struct {
	Revocations   []string `sep:"none" placeholder:"FILE|URL" help:"A revocation list that you keep. Repeatable."`
	NoRevocations bool     `help:"Do not fetch the seller's revocation list."`
}

func (f tsRevocationFlags) own(ctx context.Context) ([]*tensorseed.RevocationList, error) {
	var lists []*tensorseed.RevocationList
	for _, source := range f.Revocations {
		data, err := readSource(ctx, source, tensorseed.MaxDocument)
		if err != nil {
			return nil, fmt.Errorf("--revocations: %w", err)
		}
		list, err := tensorseed.ParseRevocations(source, data)
		if err != nil {
			return nil, err
		}
		lists = append(lists, list)
	}
	return lists, nil
}

// gather reads one's own lists, and the seller's at url.
func (f tsRevocationFlags) gather(ctx context.Context, url string) (tensorseed.Revocations, error) {
	own, err := f.own(ctx)
	if f.NoRevocations || err != nil {
		url = ""
	}
	return tensorseed.GatherRevocations(ctx, evidence.Over(nil), url, own...), err
}

// tsReadClaim reads a claim from a file, a claim's URL or an endpoint's base URL.
func tsReadClaim(ctx context.Context, source string) (tensorseed.Document, error) {
	if isURL(source) {
		return tensorseed.FetchClaim(ctx, evidence.Over(nil), source)
	}
	body, err := readSource(ctx, source, tensorseed.MaxDocument)
	return tensorseed.Document{Origin: tensorseed.Origin{Kind: "file", Location: source}, Body: body}, err
}

// tsLoadClaim is tsReadClaim for a claim that must verify.
func tsLoadClaim(ctx context.Context, source string) (*tensorseed.Claim, tensorseed.Origin, error) {
	doc, err := tsReadClaim(ctx, source)
	if err != nil {
		return nil, doc.Origin, err
	}
	claim, err := tensorseed.ParseClaim(doc.Body)
	if err != nil {
		return nil, doc.Origin, fmt.Errorf("%s: %w", doc.Origin.Location, err)
	}
	return claim, doc.Origin, nil
}

type tsKeyFlag struct {
	APIKeyEnv string `name:"api-key-env" placeholder:"NAME" help:"The variable that holds the endpoint's API key."`
}

// key is given no address, so it never falls back on a vendor's variable.
func (f tsKeyFlag) key() (string, error) { return settings{}.key(f.APIKeyEnv, "") }
