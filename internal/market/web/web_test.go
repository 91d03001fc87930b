package web

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/llmverify/llm-verify/internal/market"
	"github.com/llmverify/llm-verify/internal/market/demo"
	"github.com/llmverify/llm-verify/internal/market/markettest"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/internal/testenv"
)

// A site is a running service with a token of each scope. The seller owns nothing at first.
type site struct {
	*market.Service
	t       testing.TB
	url     string
	gateway demo.Gateway
	as      map[market.Scope]markettest.Client
}

func newSite(t testing.TB, settings ...func(*market.Config)) *site {
	s := &site{t: t, as: map[market.Scope]markettest.Client{}}
	markettest.Check(t, s.gateway.Set(demo.AnyDevice, sim.Config{}))
	cfg := market.Config{
		Database: filepath.Join(t.TempDir(), "market.db"), Secret: "a secret that only tests use", Policy: market.DefaultPolicy(), Seed: markettest.Seed(t),
		Gateway: market.Endpoint{URL: "http://gateway.invalid/v1"}, Transport: sim.Transport(&s.gateway),
	}
	for _, set := range settings {
		set(&cfg)
	}
	s.Service = markettest.Get(market.Open(t.Context(), cfg))(t)
	markettest.Check(t, s.Start(t.Context()))
	server := httptest.NewServer(New(s.Service))
	t.Cleanup(func() { server.Close(); markettest.Check(t, s.Close()) })
	s.url = server.URL
	for _, g := range []market.Grant{{Name: "on call", Scope: market.Operator}, {Name: "edge", Scope: market.Gateway}, {Name: "shop", Scope: market.Seller, Owner: "shop"}} {
		s.as[g.Scope] = markettest.Client{URL: s.url, Token: markettest.Get(s.NewToken(t.Context(), g))(t).Secret}
	}
	return s
}

// reach waits for a lane to be in a state.
func (s *site) reach(id string, state market.State) (l market.Lane) {
	s.t.Helper()
	markettest.Await(s.t, func() string {
		var err error
		if l, err = markettest.Call[market.Lane](s.t.Context(), s.as[market.Operator], "GET /v1/lanes/"+id, nil); l.State != state {
			return fmt.Sprintf("the lane is not %s: %+v, %v", state, l, err)
		}
		return ""
	})
	return l
}

func (s *site) register(o market.Offer) string {
	return markettest.Get(markettest.Call[market.Lane](s.t.Context(), s.as[market.Gateway], "POST /v1/lanes", o))(s.t).ID
}

func (s *site) status(c markettest.Client, route string, in any) int {
	status, _ := c.Do(s.t.Context(), route, in, nil)
	return status
}

// beyondOperators is written apart from the routes. Any route that it leaves out is for operators alone.
var beyondOperators = map[market.Scope]string{
	market.Seller: "list-lanes get-lane gate-lane retire-lane list-runs get-run get-report appeal-run get-openapi",
	market.Gateway: "list-lanes get-lane gate-lane retire-lane list-runs get-run get-report appeal-run get-openapi " +
		"register-lane get-listing report-traffic settle get-settlement list-models get-model list-holds list-events get-metrics",
}

var parameter = regexp.MustCompile(`\{\w+(\.\.\.)?\}`)

func TestEveryRouteChecksItsCaller(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	revoked := markettest.Get(s.NewToken(t.Context(), market.Grant{Name: "gone", Scope: market.Operator}))(t)
	markettest.Get(s.Authenticate(t.Context(), revoked.Secret))(t)
	ended := s.NewSession(revoked.Secret)
	markettest.Check(t, s.RevokeToken(t.Context(), revoked.ID))
	session := s.NewSession(s.as[market.Operator].Token)

	type description struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	walked := 0
	for path, methods := range markettest.Get(markettest.Call[description](t.Context(), s.as[market.Seller], "GET /v1/openapi.json", nil))(t).Paths {
		for method, op := range methods {
			route := strings.ToUpper(method) + " " + parameter.ReplaceAllString(path, "x")
			for _, token := range []string{"", "lv_guessed", revoked.Secret, session} {
				if got := s.status(markettest.Client{URL: s.url, Token: token}, route, nil); got != map[bool]int{true: 200, false: 401}[path == "/healthz"] {
					t.Errorf("%s with the token %q: HTTP %d", route, token, got)
				}
			}
			for scope, client := range s.as {
				may := scope == market.Operator || path == "/healthz" || slices.Contains(strings.Fields(beyondOperators[scope]), op.OperationID)
				if got := s.status(client, route, nil); (got == 403) == may || got == 401 || got >= 500 {
					t.Errorf("%s as %s: HTTP %d", route, scope, got)
				}
			}
			walked++
		}
	}
	for pattern := range consoleRoutes() {
		route := strings.TrimSuffix(parameter.ReplaceAllString(pattern, "x"), "{$}")
		for _, cookie := range []string{"", "made-up", ended, s.as[market.Operator].Token} {
			if got := s.browse(route, cookie, nil, nil); got.StatusCode != http.StatusUnauthorized {
				t.Errorf("%s with the cookie %q: HTTP %d", route, cookie, got.StatusCode)
			}
		}
		walked++
	}
	for scope, client := range s.as {
		got := s.browse("POST /sign-in", "", url.Values{"token": {client.Token}}, nil)
		if (len(got.Cookies()) > 0) != (scope == market.Operator) {
			t.Errorf("signing in as %s: HTTP %d", scope, got.StatusCode)
		}
	}
	if got := s.browse("GET /v1/lanes", session, nil, nil); got.StatusCode != http.StatusUnauthorized {
		t.Errorf("the API took a cookie: HTTP %d", got.StatusCode)
	}
	for _, path := range []string{"/docs", "/openapi.json", "/schemas/Lane.json", "/debug/pprof/"} {
		if got := s.status(markettest.Client{URL: s.url}, "GET "+path, nil); got != http.StatusNotFound {
			t.Errorf("%s: HTTP %d", path, got)
		}
	}
	t.Logf("walked %d routes", walked)
}

// A head is a response whose body has been closed.
type head struct{ *http.Response }

// browse makes a request as a browser would, and follows no redirect.
func (s *site) browse(route, session string, form url.Values, header http.Header) head {
	method, path, _ := strings.Cut(route, " ")
	r := markettest.Get(http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(form.Encode())))(s.t)
	if header != nil {
		r.Header = header
	}
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	r.AddCookie(&http.Cookie{Name: cookieName, Value: session})
	response, err := http.DefaultTransport.RoundTrip(r)
	markettest.Check(s.t, err)
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return head{response}
}

func TestFormsResistOtherSites(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.reach(s.register(market.Offer{Owner: "shop", Device: "rig", Provider: "openai", Model: sim.DefaultModel}), market.Listed).ID
	session := s.NewSession(s.as[market.Operator].Token)
	form := url.Values{"act": {"withdraw"}, "reason": {"a test"}, "token": {s.as[market.Operator].Token}, "back": {"//elsewhere.invalid"}}
	for _, route := range []string{"POST /lanes/" + id, "POST /release", "POST /sign-in", "POST /sign-out"} {
		for _, header := range []http.Header{{"Sec-Fetch-Site": {"cross-site"}}, {"Sec-Fetch-Site": {"same-site"}}, {"Origin": {"https://elsewhere.invalid"}}, {"Origin": {"null"}}} {
			if got := s.browse(route, session, form, header); got.StatusCode != http.StatusForbidden {
				t.Errorf("%s with %v: HTTP %d", route, header, got.StatusCode)
			}
		}
	}
	s.reach(id, market.Listed)
	if got := s.browse("POST /lanes/"+id, session, form, http.Header{"Origin": {s.url}}); got.Header.Get("Location") != "/" {
		t.Errorf("the form led to %q", got.Header.Get("Location"))
	}
	s.reach(id, market.Withdrawn)
}

func TestASellerSeesOnlyTheirOwn(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	seller := s.as[market.Seller]
	var lanes []market.Lane
	for _, owner := range []string{"shop", "rival"} {
		lanes = append(lanes, s.reach(s.register(market.Offer{Owner: owner, Device: owner, Provider: "openai", Model: sim.DefaultModel}), market.Listed))
	}
	own, other := lanes[0], lanes[1]
	for path, want := range map[string]int{
		"/v1/lanes": 1, "/v1/lanes?owner=rival": 0, "/v1/lanes?q=rival": 0, "/v1/runs": 1, "/v1/runs?lane=" + other.ID: 0,
	} {
		if got := markettest.Get(markettest.List[json.RawMessage](ctx, seller, path))(t); len(got) != want {
			t.Errorf("%s lists %d, want %d", path, len(got), want)
		}
	}
	for route, want := range map[string]int{
		"GET /v1/lanes/" + own.ID: 200, "GET /v1/runs/" + own.Gate + "/report?format=html": 200, "GET /v1/runs/" + own.Gate + "/report?reveal=true": 403,
		"GET /v1/lanes/" + other.ID: 404, "POST /v1/lanes/" + other.ID + "/gate": 404, "DELETE /v1/lanes/" + other.ID: 404,
		"GET /v1/runs/" + other.Gate: 404, "GET /v1/runs/" + other.Gate + "/report": 404, "POST /v1/runs/" + other.Gate + "/appeal": 404,
	} {
		if got := s.status(seller, route, Reason{"a test"}); got != want {
			t.Errorf("%s: HTTP %d, want %d", route, got, want)
		}
	}
	if body := markettest.Get(markettest.Call[[]byte](ctx, seller, "GET /v1/lanes/"+own.ID, nil))(t); regexp.MustCompile(`"(due|pending|seed|sampled)"`).Match(body) {
		t.Errorf("a seller reads %s", body)
	}
}

func TestBadInput(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const key, lane = "sk-never-shown-0123456789", `"owner":"o","device":"d","provider":"p","model":"gpt-4.1"`
	id := s.register(market.Offer{Owner: "shop", Device: "rig", Provider: "openai", Model: sim.DefaultModel})
	for _, c := range []struct{ route, body, says string }{
		{"POST /v1/lanes", `{"owner":"o","endpoint":{"url":"https://a.invalid","key":"` + key + `"}}`, "device"},
		{"POST /v1/lanes", `{` + lane + `,"endpoint":{"key":"` + key + `"`, "JSON"},
		{"POST /v1/lanes", `{` + lane + `,"endpoint":{"url":"https://me:` + key + `@a.invalid"}}`, "credentials"},
		{"POST /v1/lanes", `{` + lane + `,"endpoint":{"url":"https://a.invalid","key":"a\n` + key + `"}}`, "line break"},
		{"POST /v1/lanes", `{` + lane + `,"claim_url":"file:///claim.json"}`, "http or https"},
		{"POST /v1/lanes", `{` + lane + `,"weights_digest":"md5:00"}`, "weights_digest"},
		{"POST /v1/lanes", `{` + lane + `,"source":"somewhere"}`, "hf:org/model"},
		{"POST /v1/lanes", `{"owner":"o","device":"a\r\nX-Verify-Settle: zero","provider":"p","model":"m"}`, "control character"},
		{"POST /v1/lanes", strings.Repeat(" ", 1<<20+1), "too large"},
		{"GET /v1/lanes?limit=501", "", "500"},
		{"GET /v1/lanes?q=%00", "", "control character"},
		{"GET /v1/listing?after=nonsense", "", "after"},
		{"POST /v1/tokens", `{"name":"n","scope":"seller"}`, "needs an owner"},
		{"PUT /v1/holds/nobody", `{"reason":"r"}`, "no such owner"},
		{"PUT /v1/models/org%2Fname/reference", `{}`, "not a reference"},
		{"PUT /v1/models/org/name", `{}`, "%2F"},
		{"POST /v1/settlements", `{"id":"1","lane":"` + id + `","request":null,"response_body":7}`, "no usage"},
		{"POST /v1/settlements", `{"id":"1","lane":"` + id + `","request":"text","response_body":{"object":"chat.completion","choices":[],"usage":{"prompt_tokens":1}}}`, "request"},
		{"POST /v1/traffic", `{"lanes":[{"lane":"` + id + `","requests":-1}]}`, ">= 0"},
	} {
		status, err := s.as[market.Operator].Do(t.Context(), c.route, []byte(c.body), nil)
		if said := fmt.Sprint(err); status/100 != 4 || !strings.Contains(said, c.says) || strings.Contains(said, key) {
			t.Errorf("%s %.200s: want a refusal that says %q and quotes no key, got %.500s", c.route, c.body, c.says, said)
		}
	}
}

func TestTheOpenAPIFileIsCurrent(t *testing.T) {
	t.Parallel()
	served := markettest.Get(markettest.Call[[]byte](t.Context(), newSite(t).as[market.Operator], "GET /v1/openapi.json", nil))(t)
	testenv.Golden(t, filepath.Join(testenv.Root(t), "docs", "openapi.json"), string(served))
}

func BenchmarkSettlement(b *testing.B) {
	s := newSite(b)
	id := s.reach(s.register(market.Offer{Owner: "shop", Device: "rig", Provider: "openai", Model: sim.DefaultModel}), market.Listed).ID
	b.SetParallelism(32)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if _, err := s.as[market.Gateway].Do(b.Context(), "POST /v1/settlements", markettest.Sale(fmt.Sprint(rand.Uint64()), id), nil); err != nil {
				b.Error(err)
			}
		}
	})
}
