package seller_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/evidence/tensorseed/seller"
	tt "github.com/llmverify/llm-verify/evidence/tensorseed/tensorseedtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestProxy(t *testing.T) {
	s := tt.NewSeller(t, tt.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		q := r.URL.Query()
		w.Header().Set("Content-Type", q.Get("type"))
		w.Header().Set(tensorseed.HeaderSignatureMode, "the engine's own")
		if q.Has("short") {
			w.Header().Set("Content-Length", "999")
		}
		if _, err := io.Copy(io.Discard, r.Body); err != nil || q.Has("error") {
			w.WriteHeader(http.StatusTeapot)
		}
		fmt.Fprint(w, r.Header.Get("Authorization"), r.Header.Get("Accept-Encoding"))
	}))
	fetch := evidence.Over(nil)
	for _, c := range []struct {
		query, id string
		size      int
		status    int
		label     tensorseed.Label
	}{
		{query: "type=application/json", id: "a:1", status: 200},
		{query: "type=application/json&error", status: 418},
		{query: "type=text/event-stream", id: "ends-mid-line", status: 200},
		{query: "type=text/plain", id: "b", status: 200, label: tensorseed.Absent},
		{query: "type=application/json&short", status: 502, label: tensorseed.Absent},
		{id: "not valid", status: 400, label: tensorseed.Absent},
		{size: tensorseed.MaxBody + 1, status: 413, label: tensorseed.Absent},
	} {
		header := http.Header{"Authorization": {"Bearer k"}, "Expect": {"100-continue"}}
		if c.id != "" {
			header.Set(tensorseed.HeaderRequestID, c.id)
		}
		resp := must(fetch(t.Context(), evidence.Request{Method: http.MethodPost, URL: s.URL + "/x?" + c.query, Header: header, Body: make([]byte, c.size)}))
		_, err := tensorseed.NewVerifier(s.Claim).Verify(resp.Header, resp.Body, tensorseed.Expect{RequestID: c.id, At: time.Now()})
		own, forwarded := strings.Contains(string(resp.Body), "tensorseed_proxy"), strings.Split(string(resp.Body), "\n")[0] == "Bearer k"
		if resp.Status != c.status || tensorseed.LabelOf(err) != c.label || own == forwarded {
			t.Errorf("%+v: HTTP %d, %v, %s", c, resp.Status, err, resp.Body)
		}
	}
	if resp, err := fetch(t.Context(), evidence.Request{URL: s.URL + "/x?type=text/event-stream&short"}); err == nil {
		t.Errorf("a broken stream ended cleanly: %s", resp.Body)
	}

	for name, url := range map[string]string{"served-weights.json": tensorseed.ClaimURL(s.URL), "revocations.json": tensorseed.RevocationsURL(s.URL)} {
		s.Write(name, []byte("{}"))
		if status := must(fetch(t.Context(), evidence.Request{URL: url})).Status; status != http.StatusServiceUnavailable {
			t.Errorf("a broken %s: HTTP %d", name, status)
		}
	}
}

func TestProxyRefusesToStart(t *testing.T) {
	engine := tt.Engine(t, "")
	s := tt.NewSeller(t, engine)
	s.Revoke(s.Revocation(time.Now().Add(time.Hour), "stopped"))
	for _, c := range []struct {
		want, upstream string
		key            seller.Key
		later          time.Duration
	}{
		{"leave out /v1", engine + "/v1/", s.Key, 0},
		{"another response key", engine, must(seller.CreateKey(filepath.Join(s.Dir, "other.key"), time.Now())), 0},
		{"revoked", engine, s.Key, 2 * time.Hour},
		{"expired", engine, s.Key, 25 * time.Hour},
	} {
		_, err := seller.NewProxy(c.upstream, filepath.Join(s.Dir, "served-weights.json"), c.key, func() time.Time { return time.Now().Add(c.later) })
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestKeyFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	key := must(seller.CreateKey(path, time.Now()))
	if _, err := seller.CreateKey(path, time.Now()); err == nil || must(seller.LoadKey(path)).Public() != key.Public() {
		t.Error("the key was replaced")
	}
	if err := os.Chmod(path, 0o640); err != nil {
		t.Fatal(err)
	}
	if _, err := seller.LoadKey(path); err == nil {
		t.Error("loaded a key that the group can read")
	}
}
