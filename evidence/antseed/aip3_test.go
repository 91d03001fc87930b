package antseed

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/llmverify/llm-verify/evidence"
	ct "github.com/llmverify/llm-verify/evidence/internal/checktest"
)

// The tests in this file follow the list under "Test Cases" in AIP-3.

type named struct{ name, version string }

func (n named) Info() Info { return Info{Name: n.name, Version: n.version} }

type fakeProver struct{ named }

func (fakeProver) Prove(_ context.Context, req evidence.Request) (*evidence.Response, error) {
	switch string(req.Body) {
	case "error":
		return nil, errors.New("secret cause")
	case "panic":
		panic("secret cause")
	case "nothing":
		return nil, nil
	}
	return &evidence.Response{Status: http.StatusCreated, Header: http.Header{"X-Proof": {"1"}}, Body: []byte("proof for " + req.URL)}, nil
}

type fakeVerifier struct {
	named
	runs   int
	verify func(context.Context, Target) (Result, error)
}

func (v *fakeVerifier) Verify(ctx context.Context, t Target) (Result, error) {
	if v.runs++; v.verify != nil {
		return v.verify(ctx, t)
	}
	return Result{Outcome: evidence.Passed}, nil
}

func newSeller() *Seller {
	paywall := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusPaymentRequired) })
	return ct.Must(NewSeller(paywall, fakeProver{named{"a", "1"}}, fakeProver{named{"b.c", "1"}}))
}

func send(s *Seller, peer, target, body string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	r.RequestURI, r.RemoteAddr = target, peer
	s.ServeHTTP(w, r)
	return w
}

func TestDispatch(t *testing.T) {
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.DiscardHandler))
	for _, c := range []struct {
		target, body string
		status       int
		answer       string
	}{
		{"/_antseed/attest/a?x=%", "", 201, "proof for /_antseed/attest/a?x=%"},
		{"/_antseed/attest/b%2Ec", "", 201, "proof"},
		{"/_antseed/%61ttest/a", "", 201, "proof"},
		{"/v1/chat/completions", "", 402, ""},
		{"/_antseed/attestation", "", 402, ""},
		{"/_antseed/attest/%zz", "", 400, "invalid_path"},
		{"/_antseed/attest", "", 404, "prover_not_found"},
		{"/_antseed/attest/", "", 404, "prover_not_found"},
		{"/_antseed/attest/unknown", "", 404, "prover_not_found"},
		{"/_antseed/attest/a/more", "", 404, "prover_not_found"},
		{"/_antseed/attest/a", "error", 500, `"type":"verifier_error"`},
		{"/_antseed/attest/a", "panic", 500, `"type":"verifier_error"`},
		{"/_antseed/attest/a", "nothing", 500, `"type":"verifier_error"`},
		{"/_antseed/attest/a", strings.Repeat("x", maxBody+1), 413, ""},
	} {
		w := send(newSeller(), "p", c.target, c.body)
		if got := w.Body.String(); w.Code != c.status || !strings.Contains(got, c.answer) || strings.Contains(got, "secret") ||
			(w.Header().Get("X-Proof") != "") != (c.status == 201) {
			t.Errorf("%s %.9s: %d %s", c.target, c.body, w.Code, got)
		}
	}
}

func TestRateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSeller()
		want := func(peer, path string, status int) {
			t.Helper()
			if w := send(s, peer, AttestPath+path, ""); w.Code != status {
				t.Fatalf("%s %s: %d, want %d", peer, path, w.Code, status)
			}
		}
		for i := range 10 {
			want("p:1", "/%", 400)
			want("p:1", "/unknown", 404)
			want(fmt.Sprint("p:", i), "/a", 201)
		}
		want("p:1", "/b.c", 429)
		want("q:1", "/a", 201)
		time.Sleep(59 * time.Second)
		if w := send(s, "p:1", AttestPath+"/a", ""); w.Header().Get("Retry-After") != "1" {
			t.Errorf("%d, %v", w.Code, w.Header())
		}
		time.Sleep(time.Second)
		want("p:1", "/a", 201)
		for i := range 2 * maxPeers {
			want(fmt.Sprint(i), "/a", 201)
		}
		if len(s.windows) != maxPeers {
			t.Errorf("%d peers are tracked", len(s.windows))
		}
	})
}

func TestCapabilitiesRoundTrip(t *testing.T) {
	got := newSeller().Capabilities()
	if !slices.Equal(got, []string{"verifier.a", "verifier.b.c", "verifier-default.a"}) {
		t.Fatal(got)
	}
	if s := ParseCapabilities(append(got, "verifier.Bad", "verifier.a", "other")); s.Default != "a" || !slices.Equal(s.IDs, []string{"a", "b.c"}) {
		t.Error(s)
	}
	if s := ParseCapabilities([]string{"verifier-default.a"}); s.Default != "" {
		t.Error("a default that is not supported was kept")
	}
	for _, id := range []string{"", "A", "@a/b", "a b", "a..b", "-a", "a.", "a_b", "aéa"} {
		if _, err := NewSeller(nil, fakeProver{named{id, "1"}}); err == nil {
			t.Errorf("%q is accepted", id)
		}
	}
}

// trusting curates a and b, and has c prepared without curating it.
func trusting() (TrustSet, map[string]*fakeVerifier) {
	trust, verifiers := TrustSet{map[string]string{"a": "1", "b": "1"}, map[string]Package{}}, map[string]*fakeVerifier{}
	for _, id := range []string{"a", "b", "c"} {
		verifiers[id] = &fakeVerifier{named: named{id, "1"}}
		trust.Prepared[id] = Package{"1", []any{verifiers[id]}}
	}
	return trust, verifiers
}

func offering(ids ...string) Peer { return Peer{ID: "p", Capabilities: ct.Must(Capabilities(ids...))} }

func TestPolicyAndSelection(t *testing.T) {
	trust, verifiers := trusting()
	for _, bad := range []Policy{{Off: true, Require: true}, {Off: true, Verifiers: []string{"a"}}, {Verifiers: []string{"A"}}, {Verifiers: []string{"c"}}} {
		if _, err := NewBuyer(bad, trust); err == nil {
			t.Errorf("%+v is accepted", bad)
		}
	}
	verifiers["b"].verify = func(context.Context, Target) (Result, error) { return Result{Outcome: evidence.Failed}, nil }
	for _, c := range []struct {
		policy Policy
		peer   Peer
		ran    string
		route  bool
	}{
		{Policy{}, offering("b", "a"), "b", true},
		{Policy{}, offering("c", "a"), "a", true},
		{Policy{}, offering("c"), "", true},
		{Policy{}, offering(), "", true},
		{Policy{Off: true}, offering("a"), "", true},
		{Policy{Verifiers: []string{"a", "b"}}, offering("b", "a"), "a", true},
		{Policy{Verifiers: []string{"a", "b"}}, offering("b"), "b", true},
		{Policy{Verifiers: []string{"a"}}, offering("b"), "", true},
		{Policy{Require: true}, offering("a"), "a", true},
		{Policy{Require: true}, offering("b", "a"), "b", false},
		{Policy{Require: true}, offering("c"), "", false},
	} {
		if v := ct.Must(NewBuyer(c.policy, trust)).Attest(t.Context(), c.peer); v.Verifier != c.ran || v.Route != c.route {
			t.Errorf("%+v with %v: %+v", c.policy, c.peer.Capabilities, v)
		}
	}
	if verifiers["c"].runs > 0 {
		t.Error("a verifier that is not curated was run")
	}
}

func TestOnlyThePinnedCodeRuns(t *testing.T) {
	for why, spoil := range map[string]func(TrustSet, *fakeVerifier){
		"not been prepared": func(s TrustSet, _ *fakeVerifier) { delete(s.Prepared, "a") },
		"package is 1.1":    func(s TrustSet, v *fakeVerifier) { s.Prepared["a"] = Package{"1.1", []any{v}} },
		"verifier of 2":     func(_ TrustSet, v *fakeVerifier) { v.version = "2" },
		`named "b"`:         func(_ TrustSet, v *fakeVerifier) { v.name = "b" },
	} {
		trust, verifiers := trusting()
		spoil(trust, verifiers["a"])
		v := ct.Must(NewBuyer(Policy{Require: true}, trust)).Attest(t.Context(), offering("a"))
		if verifiers["a"].runs > 0 || v.Route || !strings.Contains(v.Reason, why) {
			t.Errorf("%s: %+v", why, v)
		}
	}
}

func TestVerdictCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		trust, verifiers := trusting()
		a, buyer := verifiers["a"], ct.Must(NewBuyer(Policy{}, trust))
		want := func(peer Peer, cached bool, outcome evidence.Outcome) {
			t.Helper()
			before := a.runs
			if v := buyer.Attest(t.Context(), peer); v.Cached != cached || (a.runs == before) != cached || v.Outcome != outcome {
				t.Errorf("%+v, after %d more runs", v, a.runs-before)
			}
		}
		want(offering("a"), false, evidence.Passed)
		want(offering("a"), true, evidence.Passed)
		want(offering("a", "b"), false, evidence.Passed)
		want(Peer{ID: "q", Capabilities: offering("a").Capabilities}, false, evidence.Passed)
		time.Sleep(verdictLifetime)
		a.verify = func(context.Context, Target) (Result, error) {
			return Result{Outcome: evidence.Failed}, errors.New("reset")
		}
		want(offering("a"), false, evidence.NotChecked)
		a.verify = func(context.Context, Target) (Result, error) { return Result{Outcome: evidence.Failed}, nil }
		want(offering("a"), false, evidence.Failed)
		want(offering("a"), true, evidence.Failed)
	})
}

func TestLoaderSelectsByKind(t *testing.T) {
	v, p := &fakeVerifier{}, fakeProver{}
	both := Package{Exports: []any{"other", v, p, v}}
	if ct.Must(Load[Verifier](both)) != v || ct.Must(Load[Prover](both)) != p {
		t.Error("the wrong export was loaded")
	}
	for _, exports := range [][]any{{v, &fakeVerifier{}}, {p}} {
		if _, err := Load[Verifier](Package{Exports: exports}); err == nil {
			t.Errorf("%v is accepted", exports)
		}
	}
}

func TestAVerifierIsConfined(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		trust, verifiers := trusting()
		a, buyer, peer := verifiers["a"], ct.Must(NewBuyer(Policy{}, trust)), offering("a")
		peer.Fetch = func(_ context.Context, r evidence.Request) (*evidence.Response, error) {
			t.Errorf("%s was sent", r.URL)
			return nil, nil
		}
		stuck := make(chan struct{})
		defer close(stuck)
		a.verify = func(ctx context.Context, target Target) (Result, error) {
			for _, address := range []string{"https://other.invalid/", "//other.invalid/", "@other.invalid/", ".invalid"} {
				_, _ = target.Fetch(ctx, evidence.Request{URL: address})
			}
			<-stuck
			return Result{}, nil
		}
		began := time.Now()
		if v := buyer.Attest(t.Context(), peer); time.Since(began) != 30*time.Second || !strings.Contains(v.Reason, "30s") {
			t.Errorf("%+v after %v", v, time.Since(began))
		}
		synctest.Wait() // orders the abandoned call before the next
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if buyer.Attest(ctx, peer); time.Since(began) != 31*time.Second {
			t.Error("the client's cancellation was not forwarded")
		}
		synctest.Wait()
		a.verify = func(context.Context, Target) (Result, error) { panic("bug") }
		if v := buyer.Attest(t.Context(), peer); !strings.Contains(v.Reason, "crashed") {
			t.Errorf("%+v", v)
		}
	})
}
