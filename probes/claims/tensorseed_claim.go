package claims

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// TensorseedClaim checks a lane's statement of the files that it serves.
var TensorseedClaim = probes.Probe{
	ID: "tensorseed_claim", Step: "tensorseed", Version: 1, Group: probes.Identity, Neutral: true, Turbo: true,
	Title: "The served-weights claim holds",
	About: "Reads the lane's Tensorseed claim and checks its hash, wallet signature, expiry, revocations and address, " +
		"and that its files are in a catalog that you pin. A claim is the seller's word, and shows nothing of what runs.",
	Remedy: "Write a new claim with `llm-verify tensorseed claim-serving`, and try it with `check-claim`.",
	Bound:  claimBound,
	Examine: func(c *probes.Case) probes.Finding {
		p := readClaim(c)
		if p.ClaimReport == nil {
			return p.absent
		}
		details := reservations(c, p.Checks)
		switch p.Checks.Outcome() {
		case evidence.Failed:
			return c.Defect("The lane's claim fails these checks: %s.", checkNames(c, p.Checks.With(evidence.Failed))).Adding(details...).Listing(p.Checks)
		case evidence.NotChecked:
			return c.Unclear("The lane's claim is intact, but these checks could not be made: %s.", checkNames(c, p.Checks.With(evidence.NotChecked))).Adding(details...).Listing(p.Checks)
		}
		if !p.sameModel {
			return c.Warn("The lane's claim is for the model %s, and %s was asked for.", probes.Quote(p.Claim.ServedModelID), probes.Quote(c.Model)).Adding(details...).Listing(p.Checks)
		}
		return c.Pass("The lane claims to serve %s of %s, which the catalog %s lists with that hash.",
			probes.Quote(p.Claim.Entrypoint.String()), probes.Quote(p.Claim.Repo), probes.Quote(p.Claim.Catalog.Name)).Adding(details...).Listing(p.Checks)
	},
}

func checkNames(c *probes.Case, checks evidence.Checks) string {
	var names []string
	for _, check := range checks {
		names = append(names, check.Title(c.Phrases))
	}
	return strings.Join(names, ", ")
}

const (
	claimStep   = "tensorseed/claim"
	catalogNote = "tensorseed/catalog"
)

var claimBound = ask.Bound(ask.Fixed("tensorseed", 1, 2, 0, 0), ask.Fixed("models", 0, 1, 0, 0))

// A publishedClaim is what a lane publishes, checked as of when it was read.
// With no claim for the model on sale it has no report, and absent says so.
type publishedClaim struct {
	*tensorseed.ClaimReport
	absent    probes.Finding
	sameModel bool
	read      *probes.Attempt
}

func readClaim(c *probes.Case) publishedClaim {
	x := c.Ask(probes.Step{
		ID: claimStep, Purpose: "The lane's Tensorseed claim, if it publishes one.",
		Path: pathOf(tensorseed.ClaimURL(baseOf(c))), Anonymous: true, Refusable: true,
	})
	signs := slices.ContainsFunc(c.Completions(), func(x *probes.Exchange) bool { return tensorseed.IsSigned(x.Last().Header) })
	doc, ok := claimIn(x)
	switch {
	case !ok && signs:
		return publishedClaim{absent: c.Unclear("Replies carry Tensorseed signatures, but no claim could be read to check them against.")}
	case !ok && (x.Last().Failure != "" || x.Last().Status >= 500):
		return publishedClaim{absent: c.Skip("No reply is signed, and no Tensorseed claim could be read: %s.", c.Trouble(x))}
	case !ok:
		return publishedClaim{absent: c.Skip("The lane publishes no Tensorseed claim.")}
	}
	policy := tensorseed.ClaimCheck{Fetch: claimFetch(c), Listing: &tensorseed.Listing{BaseURL: baseOf(c), AllowHTTP: true}}
	p := publishedClaim{ClaimReport: tensorseed.CheckClaim(context.Background(), doc, policy, x.Last().Started), read: x.Last()}
	p.sameModel = p.Stated == nil || p.Stated.ServedModelID == c.Model || meter.SameModel(c.Model, p.Stated.ServedModelID)
	if !p.sameModel && !signs {
		return publishedClaim{absent: c.Skip("The host's Tensorseed claim is for another of its models.")}
	}
	if matched, ok := probes.Note[evidence.Checks](c, catalogNote, nil); ok {
		if i := catalogChecks(p.Checks); i >= 0 {
			p.Checks = slices.Replace(p.Checks, i, i+1, matched...)
		}
	}
	return p
}

func claimIn(x *probes.Exchange) (tensorseed.Document, bool) {
	last := x.Last()
	return tensorseed.Document{Origin: tensorseed.Origin{Kind: "url", Location: last.URL}, Body: last.Body},
		x.Accepted() && last.Failure == "" && !last.Masked && tensorseed.IsClaim(last.Body)
}

// catalogChecks returns where the checks against a catalog begin, or -1.
func catalogChecks(checks evidence.Checks) int {
	return slices.IndexFunc(checks, func(check evidence.Check) bool { return check.Name == "catalog" || check.Name == "manifest" })
}

// claimFetch answers the two requests that a claim check makes with steps to the lane.
func claimFetch(c *probes.Case) evidence.Fetch {
	return func(_ context.Context, req evidence.Request) (*evidence.Response, error) {
		step := probes.Step{ID: "models", Purpose: "The lane's list of models.", Route: wire.Models, Refusable: true}
		if strings.HasSuffix(req.URL, tensorseed.RevocationsPath) {
			step = probes.Step{ID: "tensorseed/revocations", Purpose: "The seller's list of revoked claims.", Path: pathOf(req.URL), Anonymous: true, Refusable: true}
		}
		return fetchStep(c, step)
	}
}

// A Catalogs returns your own verified, current copy of the named Tensorseed catalog.
type Catalogs func(ctx context.Context, name string) (*catalog.Catalog, error)

// Match compares the claim in x, if x holds one, with its catalog, and notes the
// result for [TensorseedClaim]. A run calls it as exchanges arrive: a catalog is
// too large for a report, and a probe cannot fetch one.
func (catalogs Catalogs) Match(ctx context.Context, c *probes.Case, x *probes.Exchange) {
	if catalogs == nil || x.Step != claimStep {
		return
	}
	doc, ok := claimIn(x)
	if !ok {
		return
	}
	policy := tensorseed.ClaimCheck{NoRevocations: true, Catalog: func(ctx context.Context, name string) (*catalog.Catalog, error) {
		cat, err := catalogs(ctx, name)
		if errors.Is(err, tensorseed.ErrNotPinned) {
			return nil, errors.New("it is not pinned here") // the buyer's gap, not the seller's fault
		}
		return cat, err
	}}
	checks := tensorseed.CheckClaim(ctx, doc, policy, x.Last().Started).Checks
	if i := catalogChecks(checks); i >= 0 {
		probes.Note(c, catalogNote, func() evidence.Checks { return checks[i:].In(c.Phrases) })
	}
}

func baseOf(c *probes.Case) string {
	base, _, _ := strings.Cut(c.Address, "?")
	return base
}

func pathOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "/"
	}
	return u.EscapedPath()
}
