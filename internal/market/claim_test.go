package market_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
	signing "github.com/llmverify/llm-verify/evidence/tensorseed/seller"
	"github.com/llmverify/llm-verify/evidence/tensorseed/tensorseedtest"
	"github.com/llmverify/llm-verify/internal/market"
	"github.com/llmverify/llm-verify/internal/market/markettest"
	"github.com/llmverify/llm-verify/internal/sim"
)

// A claimant is a Tensorseed seller on loopback, which the service reaches directly.
type claimant struct {
	*world
	*tensorseedtest.Seller
	// published, if set, is served in place of the seller's claim. Empty means that the claim cannot be read.
	published atomic.Pointer[[]byte]
}

func newClaimant(t *testing.T, database string) *claimant {
	c := &claimant{}
	engine := httptest.NewServer(markettest.Get(sim.New(sim.Config{Model: tensorseedtest.ModelID}))(t))
	t.Cleanup(engine.Close)
	c.Seller = tensorseedtest.NewSeller(t, engine.URL, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch body := c.published.Load(); {
			case r.Header.Get(market.HeaderSettle) != "":
				t.Error("a seller was told what a request is for")
			case body == nil || !strings.HasSuffix(r.URL.Path, tensorseed.ClaimPath):
				next.ServeHTTP(w, r)
			case len(*body) == 0:
				w.WriteHeader(http.StatusBadGateway)
			default:
				_, _ = w.Write(*body)
			}
		})
	})
	c.world = newWorld(t, database, func(cfg *market.Config) {
		cfg.Transport, cfg.Private = nil, []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
		cfg.Catalogs = func(ctx context.Context, _ string) (*catalog.Catalog, error) {
			return c.Publisher.Client().Sync(ctx, c.Publisher.Pin, nil, time.Now())
		}
	})
	c.clock.TidyEvery = time.Hour
	c.clock.Set(time.Now()) // by which the seller signs
	return c
}

func (c *claimant) offer() string {
	r := offer("rig")
	r.Model, r.ClaimURL, r.Endpoint = tensorseedtest.ModelID, c.URL, &market.Endpoint{URL: c.URL}
	return c.register(r)
}

// publish serves a new claim, of the weights as the catalog now lists them.
func (c *claimant) publish(t *testing.T, lifetime time.Duration) {
	weights := markettest.Get(tensorseed.VerifyWeights(os.DirFS(c.Dir), c.Publisher.Catalog(), catalog.Repo{Type: "model", ID: tensorseedtest.Repo}, "", ""))(t)
	terms := signing.Offer{ModelID: tensorseedtest.ModelID, BaseURL: c.URL, PublicBaseURL: c.URL, Lifetime: lifetime, RightsAsserted: true}
	c.published.Store(new(markettest.Get(markettest.Get(terms.Claim(weights, c.Key, c.Now()))(t).Seal())(t)))
}

func testClaims(t *testing.T, database string) {
	c := newClaimant(t, database)
	id := c.offer()
	l := c.reach(id, time.Minute, market.Listed)
	if l.Tier != market.WalletBound || l.Claim.SHA256 != c.Claim.SHA256 {
		t.Fatalf("the tier is %s, on the claim %+v", l.Tier, l.Claim)
	}

	c.published.Store(new([]byte))
	if c.wait(4 * time.Hour); !c.lane(id).State.OnMarket() || c.lane(id).Tier != market.NoClaim {
		t.Errorf("a claim that cannot be read should decay and not delist: %+v", c.lane(id))
	}
	c.publish(t, 3*time.Hour)
	c.reach(id, 2*time.Hour, market.Gating)
	if changed := c.reach(id, time.Minute, market.Listed); changed.Gate == l.Gate || changed.Tier != market.Claimed {
		t.Errorf("under a changed claim, which its replies do not name, the lane is %+v", changed)
	}
	if expired := c.reach(id, 3*time.Hour, market.Delisted); !strings.Contains(expired.Reason, "expired") || c.Now().Sub(expired.Claim.Expires) > time.Minute {
		t.Errorf("delisted at %s: %+v", c.Now(), expired)
	}

	c.published.Store(nil)
	c.reach(id, 2*time.Hour, market.Listed)
	c.Revoke(c.Revocation(time.Now(), "retired"))
	c.reach(id, 2*time.Hour, market.Delisted)
	markettest.Check(t, os.Remove(c.Dir+"/revocations.json"))
	markettest.Get(c.Regate(t.Context(), operator, id))(t)
	if c.wait(2 * time.Hour); c.lane(id).State != market.Delisted {
		t.Errorf("taking down the revocation left the lane %s", c.lane(id).State)
	}
}

func testClaimsResume(t *testing.T, database string) {
	c, ctx := newClaimant(t, database), t.Context()
	id := c.offer()
	c.open(id)
	markettest.Get(c.Withdraw(ctx, operator, id, "Complaints."))(t)
	markettest.Get(c.Retire(ctx, operator, id))(t)
	c.offer()
	markettest.Get(c.Reinstate(ctx, operator, id, "They were about another lane."))(t)
	c.open(id)
	c.Revoke(c.Revocation(time.Now(), "retired"))
	c.reach(id, 2*time.Hour, market.Delisted)
}

func testLicences(t *testing.T, database string) {
	c := newClaimant(t, database)
	var id string
	for _, licence := range []string{"cc-by-nc-4.0", "a-custom-one"} {
		c.Publisher.Publish(tensorseedtest.Model(tensorseedtest.Repo, licence, map[string]string{tensorseedtest.File: "weights"}))
		c.publish(t, day)
		id = c.offer()
		if l := c.reach(id, 2*time.Hour, market.InReview); !strings.Contains(l.Review, licence) || len(c.listing()) > 0 {
			t.Fatalf("the review says %q", l.Review)
		}
		markettest.Get(c.Reinstate(t.Context(), operator, id, "The seller showed a separate licence."))(t)
		c.reach(id, time.Minute, market.Listed)
	}
	if c.wait(3 * time.Hour); !c.lane(id).State.OnMarket() {
		t.Errorf("an approved lane is %s", c.lane(id).State)
	}
}
