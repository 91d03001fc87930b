package weights

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/llmverify/llm-verify/evidence"
	ct "github.com/llmverify/llm-verify/evidence/internal/checktest"
)

// newHub serves the repository o/m, two entries a page. Each file holds its own name.
func newHub(t *testing.T, paths ...string) *Hub {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path, ok := strings.CutPrefix(r.URL.Path, "/o/m/resolve/main/"); ok {
			fmt.Fprint(w, path)
			return
		}
		at, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
		page := paths[at:min(at+2, len(paths))]
		if r.URL.Path != "/api/models/o/m/tree/main" || r.Header.Get("Authorization") != "Bearer token" || page[0] == "error" {
			http.Error(w, "", http.StatusUnauthorized)
			return
		}
		if at+2 < len(paths) {
			w.Header().Set("Link", fmt.Sprintf(`<https://elsewhere.invalid%s?cursor=%d>; rel="next"`, r.URL.Path, at+2))
		}
		fmt.Fprint(w, `[{"type":"directory","path":"Q4"}`)
		for _, path := range page {
			lfs := fmt.Sprintf(`,"lfs":{"oid":%q}`, DigestOf([]byte(path))[len(digestPrefix):])
			if strings.HasSuffix(path, ".json") {
				lfs = ""
			} else if path == "gated" {
				lfs = `,"lfs":{"oid":"` + strings.Repeat("*", 64) + `"}`
			}
			fmt.Fprintf(w, `,{"type":"file","path":%q,"size":%d%s}`, path, len(path), lfs)
		}
		fmt.Fprint(w, "]")
	}))
	t.Cleanup(server.Close)
	return &Hub{Fetch: evidence.Over(nil), Base: server.URL, Token: "token"}
}

func TestMatch(t *testing.T) {
	const (
		q4a, q4b = "Q4/m-00001-of-00002.gguf ", "Q4/m-00002-of-00002.gguf "
		q8a, q8b = "Q8/m-00001-of-00002.gguf ", "Q8/m-00002-of-00002.gguf "
		gguf     = q4a + q4b + q8a + q8b + "mmproj.gguf m-f16.gguf "
		tensors  = "model-00001-of-00002.safetensors model-00002-of-00002.safetensors config.json tokenizer.json "
		short    = "m-00001-of-00003.gguf m-00002-of-00003.gguf "
	)
	for _, c := range []struct {
		name, published, held string
		files, digest         Match
		path                  string
	}{
		{"one file, on the last page", gguf, "m-f16.gguf", Matched, Matched, "m-f16.gguf"},
		{"a repack", gguf, "repack", Mismatch, Mismatch, ""},
		{"a whole group", gguf, q4a + q4b, Matched, Matched, ""},
		{"with a projection", gguf, q8a + q8b + "mmproj.gguf", Matched, Matched, ""},
		{"two whole groups", gguf, q4a + q4b + q8a + q8b, Matched, Matched, ""},
		{"two quantizations mixed", gguf, q4a + q8b, Mismatch, Mismatch, ""},
		{"part of a group", gguf, q4a + "mmproj.gguf", Mismatch, Mismatch, ""},
		{"a whole group and a stranger", gguf, q4a + q4b + "other", Mismatch, Mismatch, ""},
		{"a group published short", short, short, Unchecked, Unchecked, ""},
		{"files outside LFS", tensors + "generation_config.json", tensors, Matched, Matched, ""},
		{"gated", "gated", "repack", Unchecked, Unchecked, ""},
		{"no access", "error", "repack", Unchecked, Unchecked, ""},
		{"a page is lost", gguf + "error", "repack", Unchecked, Unchecked, ""},
		{"found before the lost page", gguf + "error", "mmproj.gguf", Matched, Matched, "mmproj.gguf"},
		{"too large to rule out", strings.Repeat("a.json ", 2*maxPages+1), "other repack", Unchecked, Unchecked, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			hub := newHub(t, strings.Fields(c.published)...)
			var files []File
			for content := range strings.FieldsSeq(c.held) {
				files = append(files, File{Path: "renamed", Size: int64(len(content)), Digest: DigestOf([]byte(content))})
			}
			if got := hub.MatchFiles(t.Context(), Source{Repo: "o/m"}, files); got.Match != c.files || got.Path != c.path {
				t.Errorf("the files: %+v", got)
			}
			if got := hub.MatchDigest(t.Context(), Source{Repo: "o/m"}, ct.Must(Fold(Digests(files)...))); got.Match != c.digest || got.Path != c.path {
				t.Errorf("the digest: %+v", got)
			}
		})
	}
}

func TestARepositoryOutOfReachIsUnchecked(t *testing.T) {
	for name, fetch := range map[string]evidence.Fetch{
		"missing": func(context.Context, evidence.Request) (*evidence.Response, error) {
			return &evidence.Response{Status: http.StatusNotFound}, nil
		},
		"a network failure": func(context.Context, evidence.Request) (*evidence.Response, error) { return nil, io.ErrUnexpectedEOF },
	} {
		hub := Hub{Base: "https://hub.invalid", Fetch: fetch}
		if got := hub.MatchDigest(t.Context(), Source{Repo: "o/m"}, digestA); got.Match != Unchecked {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func answering(body []byte, asked *string) evidence.Fetch {
	return func(_ context.Context, r evidence.Request) (*evidence.Response, error) {
		*asked = r.URL
		return &evidence.Response{Status: http.StatusOK, Body: body}, nil
	}
}

func TestRecordedListing(t *testing.T) {
	var asked string
	hub := Hub{Base: "https://hub.invalid/", Fetch: answering(ct.Vector(t, "hf/tree-bert-base-uncased.json"), &asked)}
	for digest, want := range map[Digest]Lookup{
		"sha256:097417381d6c7230bd9e3557456d726de6e83245ec8b24f529f60198a67b203a": {Match: Matched, Path: "pytorch_model.bin"},
		"sha256:a7a17d6d844b5de815ccab5f42cad6d24496db3850a2a43d8258221018ce87d2": {Match: Matched, Path: "tf_model.h5"},
		"sha256:2d8408d3a894d02517d04956e2f7546ff08362594072f3527ce144b5212a3296": {Match: Mismatch}, // its xetHash
	} {
		if got := hub.MatchDigest(t.Context(), Source{"google-bert/bert-base-uncased", "refs/pr/1"}, digest); got.Match != want.Match || got.Path != want.Path {
			t.Errorf("%s: %+v", digest, got)
		}
	}
	if asked != "https://hub.invalid/api/models/google-bert/bert-base-uncased/tree/refs%2Fpr%2F1?recursive=true&expand=false" {
		t.Errorf("asked for %s", asked)
	}
}

func FuzzDocuments(f *testing.F) {
	f.Add([]byte(`[{"type":"file","path":"m-00001-of-00001.safetensors","lfs":{"oid":"` + digestA[len(digestPrefix):] + `"}},{"type":"file","path":"config.json"}]`))
	f.Add([]byte(`{"operator_id":1,"tee":{"mode":"x"},"models":[{"id":"m","source":"hf:o/m","weights_digest":"` + digestA + `"}],"cpu_report":"","app_models":[]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		fetch := answering(data, new(string))
		k := Checker{Fetch: fetch, Hub: &Hub{Fetch: fetch, Base: "https://hub.invalid"}, Peers: []string{"https://peer.invalid"}}
		if r, err := k.Check(t.Context(), "https://node.invalid", "m"); err == nil && r.Outcome == evidence.Passed {
			t.Fatal("a node cleared itself")
		}
		k.Hub.MatchDigest(t.Context(), Source{Repo: "o/m"}, digestB)
		k.Hub.(*Hub).MatchFiles(t.Context(), Source{Repo: "o/m"}, []File{{Digest: digestA}, {Digest: digestB}})
		_, _ = ParseSource(string(data))
	})
}
