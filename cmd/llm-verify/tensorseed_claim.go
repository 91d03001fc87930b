package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
	"github.com/llmverify/llm-verify/evidence/tensorseed/trust"
)

type tsCheckClaimCmd struct {
	Source           string `arg:"" help:"The endpoint's base URL, a claim's URL or a file."`
	ExpectURL        string `help:"The base URL that the claim must name."`
	ExpectWallet     string `placeholder:"0x..." help:"The wallet that the claim must name."`
	RequireWalletSig bool   `help:"Fail a claim that no wallet has signed."`
	RequireExpiry    bool   `help:"Fail a claim that never expires."`
	RequireFresh     bool   `help:"Fail if the catalog was not synced for this check."`
	NoWait           bool   `help:"Use the stored catalog without syncing."`
	JSON             bool   `help:"Print ts.claim-check/1."`
	tsCatalogFlags
	tsRevocationFlags

	Listing     bool   `group:"Listing" help:"Also require https, and the model on /models. The flags below imply it."`
	ModelID     string `group:"Listing" help:"The model id in the listing."`
	SpotChecked bool   `group:"Listing" help:"Require a promise of logprobs."`
	ExpectClaim string `group:"Listing" placeholder:"SHA256" help:"The claim that you accepted before."`
	AllowHTTP   bool   `group:"Listing" help:"Only warn about http."`
	tsKeyFlag   `group:"Listing"`
}

func (c *tsCheckClaimCmd) policy(ctx context.Context, cfg *trust.Config) (p tensorseed.ClaimCheck, err error) {
	p = tensorseed.ClaimCheck{
		Fetch: cfg.Client.Fetch, NoRevocations: c.NoRevocations, ExpectURL: c.ExpectURL, ExpectWallet: c.ExpectWallet,
		RequireWalletSig: c.RequireWalletSig, RequireExpiry: c.RequireExpiry, RequireFresh: c.RequireFresh,
		Catalog: func(ctx context.Context, name string) (*catalog.Catalog, error) {
			if c.NoWait {
				return cfg.Stored(cmp.Or(c.Catalog, name))
			}
			return cfg.Sync(ctx, cmp.Or(c.Catalog, name), c.now())
		},
	}
	// A mistake in one of our own flags must not read as the seller's failure.
	if _, err := cfg.Pin(c.Catalog); err != nil {
		return p, fmt.Errorf("--catalog: %w", err)
	}
	if _, err := tensorseed.NormalWallet(c.ExpectWallet); err != nil && c.ExpectWallet != "" {
		return p, fmt.Errorf("--expect-wallet: %w", err)
	}
	if _, err := evidence.ParseURL(c.ExpectURL); err != nil && c.ExpectURL != "" {
		return p, fmt.Errorf("--expect-url: %w", err)
	}
	if c.Listing || c.SpotChecked || c.AllowHTTP || c.ModelID+c.ExpectClaim+c.APIKeyEnv != "" {
		if isURL(c.Source) && !strings.HasSuffix(c.Source, ".json") {
			p.ExpectURL = cmp.Or(c.ExpectURL, c.Source)
		}
		p.Listing = &tensorseed.Listing{BaseURL: p.ExpectURL, ModelID: c.ModelID, ClaimSHA256: c.ExpectClaim, SpotChecked: c.SpotChecked, AllowHTTP: c.AllowHTTP}
		if p.Listing.APIKey, err = c.key(); err != nil {
			return p, err
		}
	}
	p.Revocations, err = c.own(ctx)
	return p, err
}

func (c *tsCheckClaimCmd) Run(ctx context.Context, con *console, cfg *trust.Config) error {
	if u, err := url.Parse(c.Source); isURL(c.Source) && (err != nil || u.User != nil) {
		_, err = evidence.ParseURL(c.Source) // the report would repeat the credentials
		return err
	}
	policy, err := c.policy(ctx, cfg)
	if err != nil {
		return err
	}
	var report *tensorseed.ClaimReport
	if doc, err := tsReadClaim(ctx, c.Source); err != nil {
		report = tensorseed.UnreadClaim(c.Source, err)
	} else {
		report = tensorseed.CheckClaim(ctx, doc, policy, c.now())
		report.Source = c.Source
	}
	if !c.JSON {
		tsPrintClaim(con.out, report)
	} else if err := printJSON(con.out, report); err != nil {
		return err
	}
	return tsExit(report.Verdict())
}

func tsPrintClaim(w io.Writer, r *tensorseed.ClaimReport) {
	printLine(w, "claim      %s", r.Source)
	if c := r.Stated; c != nil {
		wallet := cmp.Or(c.SellerWallet, "none")
		if r.WalletVerified() {
			wallet += " (verified)"
		}
		printLine(w, "  sha256   %s", c.SHA256)
		printLine(w, "  weights  %s@%s", c.Repo, c.Revision)
		printLine(w, "  file     %s", c.Entrypoint)
		printLine(w, "  model id %s", c.ServedModelID)
		printLine(w, "  endpoint %s", cmp.Or(c.PublicBaseURL, "none"))
		printLine(w, "  wallet   %s", wallet)
		printLine(w, "  catalog  %s", c.Catalog.Name)
	}
	if l := r.License; l != nil {
		printLine(w, "  license  %s -> %s (from the catalog; the claim says %s)", *cmp.Or(l.ID, new("none")), l.CommercialServing, l.Claimed)
	}
	printLine(w, "")
	for _, check := range r.Checks {
		status := strings.NewReplacer("pass", "ok", "fail", "FAIL").Replace(tensorseed.Status(check))
		printLine(w, "  %-4s %-16s %s", status, check.Name, check.Why)
	}
	n := r.Counts()
	printLine(w, "")
	printLine(w, "verdict: %s (%d pass, %d fail, %d warn, %d skip)", r.Verdict(), n.Pass, n.Fail, n.Warn, n.Skip)
	if r.Verdict() == tensorseed.Pass {
		printLine(w, "note: a claim is the seller's word; check-endpoint tests whether the endpoint behaves like that file")
	}
}
