package tensorseed_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	ts "github.com/llmverify/llm-verify/evidence/tensorseed"
	tt "github.com/llmverify/llm-verify/evidence/tensorseed/tensorseedtest"
)

// canned is a transport that gives one response, in chunks of a fixed size.
type canned struct {
	header http.Header
	body   []byte
	chunk  int
}

func (c canned) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: c.header, Body: io.NopCloser(&c)}, nil
}

func (c *canned) Read(p []byte) (int, error) {
	if len(c.body) == 0 {
		return 0, io.EOF
	}
	n := copy(p, c.body[:min(c.chunk, len(c.body))])
	c.body = c.body[n:]
	return n, nil
}

func open(t *ts.Transport, id string, header http.Header, body []byte, chunk int) (io.ReadCloser, error) {
	t.Base = canned{header, body, chunk}
	resp, err := t.RoundTrip(&http.Request{Header: http.Header{ts.HeaderRequestID: {id}}})
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}

func readThrough(t *ts.Transport, id string, header http.Header, body []byte, chunk int) ([]byte, error) {
	stream, err := open(t, id, header, body, chunk)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return io.ReadAll(stream)
}

func TestTransportBeforeASeller(t *testing.T) {
	s := newSeller(t)
	var seen []error
	client := &http.Client{Transport: &ts.Transport{
		Verifier: ts.NewVerifier(s.Claim), Model: tt.ModelID,
		Observe: func(_ *http.Request, _ *ts.Signature, err error) { seen = append(seen, err) },
	}}
	for _, c := range []struct{ url, request, want string }{
		{s.URL + "/chat/completions", `{}`, "choices"},
		{s.URL + "/chat/completions", `{"stream":true}`, "[DONE]"},
		{s.URL + "/chat/completions", `{"stream":true}`, ""}, // closed unread
		{ts.RevocationsURL(s.URL), "", "tensorseed_proxy"},
	} {
		resp, err := client.Post(c.url, "application/json", strings.NewReader(c.request))
		if err != nil {
			t.Fatal(err)
		}
		if c.want != "" && !bytes.Contains(must(io.ReadAll(resp.Body)), []byte(c.want)) {
			t.Errorf("the answer lacks %q", c.want)
		}
		resp.Body.Close()
	}
	if len(seen) != 4 || seen[0] != nil || seen[1] != nil || !errors.Is(seen[2], ts.ErrAbandoned) || ts.LabelOf(seen[3]) != ts.Absent {
		t.Errorf("observed %v", seen)
	}
}

func TestStreamsInAnyChunks(t *testing.T) {
	s := newSeller(t)
	header, body := signed(s, "id", []byte(strings.Repeat("data: {\"text\":\"[DONE]\"}\n\n", 100)+"data: [DONE]\n\n"), true, time.Now())
	for chunk := 1; chunk < 4000; chunk += 1 + chunk/8 {
		got, err := readThrough(&ts.Transport{Verifier: ts.NewVerifier(s.Claim)}, "id", header, body, chunk)
		if err != nil || !bytes.Equal(got, body) {
			t.Fatalf("chunks of %d: %v", chunk, err)
		}
		got, err = readThrough(&ts.Transport{Verifier: ts.NewVerifier(s.Claim)}, "id", header, bytes.Replace(body, []byte("text"), []byte("next"), 1), chunk)
		if ts.LabelOf(err) != ts.BodyHashMismatch || bytes.Contains(got, []byte("data: [DONE]")) {
			t.Fatalf("altered, in chunks of %d: %v, ending %q", chunk, err, got[len(got)-20:])
		}
	}
}

func TestReplaysAreRefusedEvenWhenForgotten(t *testing.T) {
	s, start := newSeller(t), time.Now()
	transport := &ts.Transport{Verifier: ts.NewVerifier(s.Claim), Remember: 8}
	for _, want := range []ts.Label{"", ts.Replayed} {
		for i := range 50 {
			id := fmt.Sprint(i)
			header, body := signed(s, id, []byte("{}\n"), i%2 == 0, start.Add(time.Duration(i)*time.Second))
			if _, err := readThrough(transport, id, header, body, 100); ts.LabelOf(err) != want {
				t.Fatalf("response %d: %v, want %q", i, err, want)
			}
		}
	}
}

func longStream(s *tt.Seller) (http.Header, []byte) {
	event := "data: " + strings.Repeat("x", 248) + "\n\n"
	return signed(s, "id", bytes.Repeat([]byte(event), 64<<20/len(event)), true, time.Now())
}

func TestLongStreamTakesConstantMemory(t *testing.T) {
	s := newSeller(t)
	header, body := longStream(s)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	stream := must(open(&ts.Transport{Verifier: ts.NewVerifier(s.Claim)}, "id", header, body, 4096))
	defer stream.Close()
	must(io.Copy(io.Discard, stream))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 256<<10 {
		t.Errorf("allocated %d bytes", allocated)
	}
}

func BenchmarkStream64MB(b *testing.B) {
	s := newSeller(b)
	header, body := longStream(s)
	v, first, buf := ts.NewVerifier(s.Claim), time.Duration(0), make([]byte, 256)
	b.SetBytes(int64(len(body)))
	b.ReportAllocs()
	for b.Loop() {
		start := time.Now()
		stream := must(open(&ts.Transport{Verifier: v}, "id", header, body, 4096))
		must(stream.Read(buf))
		first += time.Since(start)
		must(io.Copy(io.Discard, stream))
		stream.Close()
	}
	b.ReportMetric(float64(first)/float64(b.N), "ns/first-chunk")
}
