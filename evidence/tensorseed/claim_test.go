package tensorseed_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/internal/eth"
	ts "github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
	"github.com/llmverify/llm-verify/evidence/tensorseed/internal/canon"
	tt "github.com/llmverify/llm-verify/evidence/tensorseed/tensorseedtest"
	"github.com/llmverify/llm-verify/internal/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func vector(t *testing.T, name string) []byte {
	return must(os.ReadFile(testenv.Data(t, "vectors/tensorseed", name)))
}

func newSeller(t testing.TB) *tt.Seller {
	return tt.NewSeller(t, tt.Engine(t, "honest"))
}

func TestGuideClaim(t *testing.T) {
	c := must(ts.ParseClaim(vector(t, "guide/claim.json")))
	if c.SHA256 != canon.Hash(vector(t, "guide/claim.canonical.json")) || c.WalletMessage() != string(vector(t, "guide/claim.eip191-message.txt")) ||
		c.VerifiedWallet() != "0x6c72521c15d87eedebe623c63e5ae10dc05da50d" {
		t.Errorf("%+v", c)
	}
	if !bytes.Equal(bytes.TrimSpace(must(c.Seal())), bytes.TrimSpace(vector(t, "guide/claim.json"))) {
		t.Error("sealing the claim again gives other bytes")
	}
	if got := must(eth.RecoverPersonal([]byte("hello"), string(vector(t, "upstream/eip191_hello_hardhat0.txt")))); got.String() != "0xf39fd6e51aad88f6f4ce6ab8827279cfffb92266" {
		t.Errorf("recovered %s", got)
	}
}

func TestAnyChangedClaimByteIsRefused(t *testing.T) {
	data := must(canon.Marshal(newSeller(t).Claim))
	for i := range data {
		bad := bytes.Clone(data)
		bad[i] ^= 1 << (i % 5)
		r := ts.CheckClaim(t.Context(), ts.Document{Origin: ts.Origin{Kind: "file"}, Body: bad}, ts.ClaimCheck{}, time.Now())
		failed := r.Checks.With(evidence.Failed)
		if _, err := ts.ParseClaim(bad); err == nil || len(failed) == 0 || !slices.Contains([]string{"claim", "claim_sha256", "wallet_signature"}, failed[0].Name) {
			t.Fatalf("byte %d: %v, %+v", i, err, failed)
		}
	}
}

func TestClaimHasOneForm(t *testing.T) {
	c := *newSeller(t).Claim
	c.Sig, c.SellerWallet, c.Catalog.PublisherKeyID = nil, "", nil
	good := string(must(canon.Rewrite(must(c.Seal()))))
	for _, edit := range [][2]string{
		{`"type"`, `"seller_wallet":null,"type"`}, {`"type"`, `"seller_wallet":"","type"`}, {`,"publisher_key_id":null`, ``},
		{`"kind"`, `"note":1,"kind"`}, {`"size":7`, `"size":7.0`}, {`"repo"`, `"Repo"`}, {`"repo"`, `"repo":"x","repo"`}, {`"signed":false`, `"signed":true`},
	} {
		if _, err := ts.ParseClaim([]byte(strings.Replace(good, edit[0], edit[1], 1))); err == nil {
			t.Errorf("accepted with %s", edit[1])
		}
	}
	must(ts.ParseClaim([]byte(strings.Replace(good, `"type"`, `"sig":null,"type"`, 1))))
	if _, err := ts.ParseClaim([]byte(`{"schema":"ts.served-weights/0"}`)); !errors.Is(err, ts.ErrPlaceholder) {
		t.Error(err)
	}
}

func TestCheckClaim(t *testing.T) {
	s := newSeller(t)
	cat := s.Publisher.Catalog()
	tombstone := func(revisions ...string) *catalog.Catalog {
		s.Publisher.Publish(tt.Doc{"ts/v1/repo/model/org/tiny/tombstone": tt.Doc{"schema": "ts.tombstone/1", "reason": "legal", "revisions": revisions}})
		return s.Publisher.Catalog()
	}
	type scene struct {
		ts.Claim
		ts.ClaimCheck
		from string
		now  time.Time
		cat  *catalog.Catalog
		err  error
	}
	listing := func(l ts.Listing) func(*scene) {
		l.BaseURL = s.URL
		return func(x *scene) { x.Listing = &l }
	}
	for _, c := range []struct {
		check, status string
		verdict       ts.Verdict
		edit          func(*scene)
	}{
		{"files", "pass", "pass", func(*scene) {}},
		{"expiry", "pass", "pass", func(x *scene) { x.now = must(time.Parse(time.RFC3339, x.ExpiresAt)) }},
		{"expiry", "fail", "fail", func(x *scene) { x.now = x.now.Add(25 * time.Hour) }},
		{"expiry", "warn", "pass", func(x *scene) { x.ExpiresAt = "" }},
		{"expiry", "fail", "fail", func(x *scene) { x.ExpiresAt, x.RequireExpiry = "", true }},
		{"wallet_signature", "warn", "pass", func(*scene) {}},
		{"wallet_signature", "fail", "fail", func(x *scene) { x.RequireWalletSig = true }},
		{"wallet_signature", "fail", "fail", func(x *scene) { x.ExpectWallet = "0x" + strings.Repeat("1", 40) }},
		{"public_url", "fail", "fail", func(x *scene) { x.PublicBaseURL = "https://llm.example.com/v1" }},
		{"public_url", "fail", "fail", func(x *scene) { x.PublicBaseURL = "" }},
		{"public_url", "fail", "fail", func(x *scene) { x.ExpectURL = "https://llm.example.com/v1" }},
		{"public_url", "warn", "pass", func(x *scene) { x.from = s.URL + "/copy.json" }},
		{"catalog", "fail", "fail", func(x *scene) { x.err = ts.ErrNotPinned }},
		{"catalog", "skip", "inconclusive", func(x *scene) { x.err = catalog.ErrExpired }},
		{"publisher_key", "fail", "fail", func(x *scene) { x.Claim.Catalog.PublisherKeyID = new("00") }},
		{"publisher_key", "warn", "pass", func(x *scene) { x.Claim.Catalog.PublisherKeyID = nil }},
		{"manifest", "fail", "fail", func(x *scene) { x.Revision = strings.Repeat("a", 40) }},
		{"manifest", "fail", "fail", func(x *scene) { x.Claim.Catalog.ManifestSHA256 = strings.Repeat("a", 64) }},
		{"files", "fail", "fail", func(x *scene) { x.Files[0].Size++ }},
		{"files", "fail", "fail", func(x *scene) { x.Entrypoint.Path = "other.gguf" }},
		{"takedown", "fail", "fail", func(x *scene) { x.cat = tombstone() }},
		{"takedown", "fail", "fail", func(x *scene) { x.cat = tombstone(tt.Commit) }},
		{"takedown", "pass", "pass", func(x *scene) { x.cat = tombstone("another") }},
		{"freshness", "warn", "pass", func(x *scene) { x.cat = must(catalog.LoadState(cat.Pin, must(cat.MarshalState()))) }},
		{"license", "fail", "fail", func(x *scene) { x.License.CommercialServing = "restricted" }},
		{"models", "pass", "pass", listing(ts.Listing{ModelID: tt.ModelID, ClaimSHA256: s.Claim.SHA256, SpotChecked: true, AllowHTTP: true})},
		{"https", "fail", "fail", listing(ts.Listing{})},
		{"model_id", "fail", "fail", listing(ts.Listing{ModelID: "large"})},
		{"unchanged", "fail", "fail", listing(ts.Listing{ClaimSHA256: "00"})},
		{"models", "fail", "fail", func(x *scene) { x.ServedModelID, x.Listing = "large", &ts.Listing{BaseURL: s.URL} }},
		{"logprobs", "fail", "fail", func(x *scene) { x.Logprobs, x.Listing = "none", &ts.Listing{SpotChecked: true} }},
	} {
		x := &scene{Claim: *s.Claim, from: ts.ClaimURL(s.URL), now: time.Now(), cat: cat}
		x.Sig, x.Files, x.Fetch = nil, slices.Clone(x.Files), evidence.Over(nil)
		x.ClaimCheck.Catalog = func(context.Context, string) (*catalog.Catalog, error) { return x.cat, x.err }
		c.edit(x)
		r := ts.CheckClaim(t.Context(), ts.Document{Origin: ts.Origin{Kind: "url", Location: x.from}, Body: must(x.Seal())}, x.ClaimCheck, x.now)
		if got := r.Checks.Get(c.check); ts.Status(got) != c.status || r.Verdict() != c.verdict || got.Why == "" {
			t.Errorf("want %s %s and verdict %s; got %+v and %s", c.check, c.status, c.verdict, got, r.Verdict())
		}
	}
}

func TestRevocationSignatures(t *testing.T) {
	s := newSeller(t)
	good := s.Revocation(time.Now(), "stopped")
	good.WalletSig = s.WalletSign(good.Message())
	for name, c := range map[string]struct {
		edit func(*ts.Revocation)
		ok   bool
	}{
		"both":           {func(*ts.Revocation) {}, true},
		"wallet alone":   {func(r *ts.Revocation) { r.ResponseSig = "" }, true},
		"unsigned":       {func(r *ts.Revocation) { r.ResponseSig, r.WalletSig = "", nil }, false},
		"one is wrong":   {func(r *ts.Revocation) { r.WalletSig = s.WalletSign("other") }, false},
		"another time":   {func(r *ts.Revocation) { r.RevokedAt = "2020-01-01T00:00:00Z" }, false},
		"another reason": {func(r *ts.Revocation) { r.Reason = ts.KeyCompromised }, false},
	} {
		r := good
		if c.edit(&r); (r.Verify(s.Claim) == nil) != c.ok {
			t.Errorf("%s: %v", name, r.Verify(s.Claim))
		}
	}
	for _, entries := range []string{`[{"claim_sha256":"a","reason":"b"}]`, `null`, "[" + strings.Repeat("{},", 10_000) + "{}]"} {
		if _, err := ts.ParseRevocations("list", []byte(`{"schema":"ts.claim-revocations/1","revocations":`+entries+`}`)); err == nil {
			t.Errorf("accepted %.50s", entries)
		}
	}
}

func FuzzDocuments(f *testing.F) {
	s := newSeller(f)
	f.Add(must(s.Claim.Seal()))
	f.Add(must(new(ts.RevocationList).Add(s.Revocation(time.Now(), "other"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := ts.CheckClaim(t.Context(), ts.Document{Origin: ts.Origin{Kind: "file"}, Body: data}, ts.ClaimCheck{}, time.Now())
		if _, err := ts.ParseClaim(data); (err == nil) != (r.Claim != nil) || r.Verdict() == ts.Pass {
			t.Fatalf("ParseClaim says %v, and CheckClaim %s", err, must(json.Marshal(r)))
		}
		if list, err := ts.ParseRevocations("list", data); err == nil {
			ts.NewVerifier(s.Claim, list)
		}
	})
}
