package tensorseed_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	ts "github.com/llmverify/llm-verify/evidence/tensorseed"
	tt "github.com/llmverify/llm-verify/evidence/tensorseed/tensorseedtest"
)

// signed returns a response to request id as the seller would sign it.
func signed(s *tt.Seller, id string, body []byte, stream bool, at time.Time) (http.Header, []byte) {
	h, sum := http.Header{}, sha256.Sum256(body)
	sig := ts.Signature{ClaimSHA256: s.Claim.SHA256, RequestID: id, ServedModelID: tt.ModelID}
	if stream {
		sig.SetHeaders(h)
	}
	sig.Sign(ed25519.PrivateKey(s.Key), sum[:], at)
	if stream {
		return h, slices.Concat(body, []byte(sig.Trailer()))
	}
	sig.SetHeaders(h)
	return h, body
}

func label(_ *ts.Signature, err error) ts.Label { return ts.LabelOf(err) }

func TestPackageResponse(t *testing.T) {
	var v struct {
		Claim, Revocations string
		Response           struct {
			Body    string
			Headers [][2]string
			Now     int64 `json:"now_unix"`
		}
	}
	if err := json.Unmarshal(vector(t, "upstream/npm-vectors.json"), &v); err != nil {
		t.Fatal(err)
	}
	header, now := http.Header{}, time.Unix(v.Response.Now, 0)
	for _, h := range v.Response.Headers {
		header.Add(h[0], h[1])
	}
	claim, list := must(ts.ParseClaim([]byte(v.Claim))), must(ts.ParseRevocations("list", []byte(v.Revocations)))
	must(ts.NewVerifier(claim, list).Verify(header, []byte(v.Response.Body), ts.Expect{RequestID: "req-1", Model: "org/tiny", At: now}))
	if s := (ts.Revocations{Lists: []*ts.RevocationList{list}}).Status(claim, now); s.Status != ts.Pending || s.RevokedBy != "response_key" {
		t.Errorf("%+v", s)
	}
}

// The guide publishes neither body, so its signature is checked on our own message.
func TestGuideResponses(t *testing.T) {
	claim, header := must(ts.ParseClaim(vector(t, "guide/claim.json"))), http.Header{}
	for line := range strings.Lines(string(vector(t, "guide/mkt-test-1.headers.txt"))) {
		name, value, _ := strings.Cut(line, ":")
		header.Add(name, strings.TrimSpace(value))
	}
	v, want := ts.NewVerifier(claim), ts.Expect{RequestID: "mkt-test-1", At: must(time.Parse(time.RFC3339, header.Get(ts.HeaderTimestamp)))}
	if got := label(v.Verify(header, []byte("{}"), want)); got != ts.BodyHashMismatch {
		t.Errorf("another body: %s", got)
	}
	message, err := ts.VerifyHash(v, header, must(hex.DecodeString(header.Get(ts.HeaderBodySHA256))), want)
	if err != nil || !bytes.Equal(message, vector(t, "guide/mkt-test-1.message.txt")) {
		t.Errorf("%s: %v", message, err)
	}
	header.Set(ts.HeaderSignatureMode, "sse-trailer")
	if got := label(v.Verify(header, vector(t, "guide/sse-trailer.txt"), want)); got != ts.BodyHashMismatch {
		t.Errorf("the trailer alone: %s", got)
	}
}

func TestAnyChangeHasItsLabel(t *testing.T) {
	s, random, now := newSeller(t), rand.New(rand.NewPCG(7, 7)), time.Now()
	v, want := ts.NewVerifier(s.Claim), ts.Expect{RequestID: "0123", Model: tt.ModelID, At: now, URL: s.URL + "/chat/completions"}
	// redigit changes one decimal digit among the last n characters, which keeps every format.
	redigit := func(text string, n int) string {
		for b := []byte(text); ; {
			if at := len(b) - 1 - random.IntN(min(n, len(b))); b[at]-'0' < 10 {
				b[at] ^= 1
				return string(b)
			}
		}
	}
	for round := range 200 {
		stream, size := round%2 == 1, 1+random.IntN(5000)
		header, body := signed(s, "0123", append(bytes.Repeat([]byte("x"), size), '\n'), stream, now)
		expect := func(what string, l ts.Label, h http.Header, b []byte) {
			if got := label(v.Verify(h, b, want)); got != l {
				t.Fatalf("%s (stream %v): %q, want %q", what, stream, got, l)
			}
		}
		expect("nothing", "", header, body)
		bad := bytes.Clone(body)
		bad[random.IntN(size)] ^= 1 << random.IntN(8)
		expect("a body byte", ts.BodyHashMismatch, header, bad)
		expect("no headers", ts.Absent, nil, body)
		for name, l := range map[string]ts.Label{
			ts.HeaderClaimSHA256: ts.ClaimMismatch, ts.HeaderRequestID: ts.RequestIDMismatch, ts.HeaderServedModel: ts.ModelMismatch,
			ts.HeaderBodySHA256: ts.BodyHashMismatch, ts.HeaderSignature: ts.BadSignature, ts.HeaderTimestamp: ts.BadSignature,
		} {
			h, value := header.Clone(), header.Get(name)
			switch {
			case value == "":
				continue
			case name == ts.HeaderServedModel:
				h.Set(name, "large")
			case name == ts.HeaderTimestamp:
				h.Set(name, redigit(value, 2))
			default:
				h.Set(name, redigit(value, 128))
			}
			expect(name, l, h, body)
			h.Set(name, "a b")
			expect(name+" malformed", ts.MalformedHeader, h, body)
			h.Del(name)
			expect(name+" missing", ts.MissingHeader, h, body)
		}
		if stream {
			expect("the trailer's signature", ts.BadSignature, header, []byte(redigit(string(body), 128)))
			expect("cut short", ts.MissingHeader, header, body[:size])
			expect("an event after the trailer", ts.MissingHeader, header, slices.Concat(body, []byte("data: more\n\n")))
		}
	}
}

func TestTimesAndAddresses(t *testing.T) {
	s := newSeller(t)
	expires := must(time.Parse(time.RFC3339, s.Claim.ExpiresAt))
	start := expires.Add(-time.Hour)
	list := func(reason string) []*ts.RevocationList {
		return []*ts.RevocationList{{Revocations: []ts.Revocation{s.Revocation(start, reason)}}}
	}
	for name, c := range map[string]struct {
		signed time.Time
		late   time.Duration
		url    string
		lists  []*ts.RevocationList
		want   ts.Label
	}{
		"at the edge of the window": {signed: start, late: 300 * time.Second},
		"late":                      {signed: start, late: 301 * time.Second, want: ts.TimestampSkew},
		"early":                     {signed: start, late: -301 * time.Second, want: ts.TimestampSkew},
		"at expiry":                 {signed: expires, late: time.Minute},
		"after expiry":              {signed: expires.Add(time.Second), want: ts.ClaimExpired},
		"before revocation":         {signed: start.Add(-time.Second), late: time.Minute, lists: list("stopped")},
		"at revocation":             {signed: start, lists: list("stopped"), want: ts.ClaimRevoked},
		"before a compromise":       {signed: start.Add(-time.Hour), lists: list(ts.KeyCompromised), want: ts.ClaimRevoked},
		"beside the base path":      {signed: start, url: s.URL + "0/chat", want: ts.URLMismatch},
		"out of the base path":      {signed: start, url: s.URL + "/../chat", want: ts.URLMismatch},
	} {
		header, body := signed(s, "id", []byte("{}"), false, c.signed)
		if got := label(ts.NewVerifier(s.Claim, c.lists...).Verify(header, body, ts.Expect{At: c.signed.Add(c.late), URL: c.url})); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func FuzzStream(f *testing.F) {
	s, now := newSeller(f), time.Now()
	const events = "data: {}\n\ndata: [DONE]\n\n"
	header, good := signed(s, "id", []byte(events), true, now)
	f.Add(good, uint8(3))
	f.Fuzz(func(t *testing.T, body []byte, chunk uint8) {
		_, whole := ts.NewVerifier(s.Claim).Verify(header, body, ts.Expect{At: now})
		_, streamed := readThrough(&ts.Transport{Verifier: ts.NewVerifier(s.Claim), Now: func() time.Time { return now }}, "id", header, body, 1+int(chunk))
		if (whole == nil) != (streamed == nil) || whole == nil && !bytes.HasPrefix(body, []byte(events+":")) {
			t.Fatalf("whole: %v; streamed: %v", whole, streamed)
		}
	})
}

// BenchmarkVerify4KB times verification against its floor, one SHA-256 and one
// Ed25519 check. The two alternate and the fastest of each counts, so that a
// busy machine does not move the ratio.
func BenchmarkVerify4KB(b *testing.B) {
	s, now := newSeller(b), time.Now()
	header, body := signed(s, ts.NewRequestID(), make([]byte, 4096), false, now)
	v, want := ts.NewVerifier(s.Claim), ts.Expect{RequestID: header.Get(ts.HeaderRequestID), Model: tt.ModelID, At: now}
	key, sum := ed25519.PrivateKey(s.Key), sha256.Sum256(body)
	public, sig := key.Public().(ed25519.PublicKey), ed25519.Sign(key, sum[:])
	ours, bare := time.Hour, time.Hour
	for b.Loop() {
		start := time.Now()
		must(v.Verify(header, body, want))
		middle := time.Now()
		if sum := sha256.Sum256(body); !ed25519.Verify(public, sum[:], sig) {
			b.Fatal("bad signature")
		}
		ours, bare = min(ours, middle.Sub(start)), min(bare, time.Since(middle))
	}
	b.ReportMetric(float64(ours), "ns/verify")
	b.ReportMetric(float64(ours)/float64(bare), "x-bare")
}
