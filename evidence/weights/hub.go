package weights

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/llmverify/llm-verify/evidence"
)

const (
	maxPages = 100 // of 1,000 entries each
	// Git holds files of up to 10 MB itself, and the Hub lists no SHA-256 for them.
	maxSmallFile  = 16 << 20
	maxSmallFiles = 12
)

// A Hub is Hugging Face, or a mirror with its API.
type Hub struct {
	Fetch evidence.Fetch
	Base  string
	// Token is optional, and is sent to Base's host alone.
	Token string
}

// A listing is the files of a repository, each with its digest if the Hub gives one.
type listing struct {
	hub    *Hub
	source Source
	files  []hubFile
	// cut says why the list is not whole, if it is not.
	cut error
}

type hubFile struct {
	File
	lfs bool
}

func (h *Hub) get(ctx context.Context, address string, limit int64) (*evidence.Response, error) {
	req := evidence.Request{URL: address, Limit: limit}
	if h.Token != "" {
		req.Header = http.Header{"Authorization": {"Bearer " + h.Token}}
	}
	return h.Fetch.Get(ctx, req)
}

func (l *listing) address(before, route string) string {
	return fmt.Sprintf("%s/%s%s/%s/%s", strings.TrimRight(l.hub.Base, "/"), before, l.source.Repo, route, url.PathEscape(cmp.Or(l.source.Revision, "main")))
}

func (h *Hub) list(ctx context.Context, source Source) *listing {
	l := &listing{hub: h, source: source}
	next := l.address("api/models/", "tree") + "?recursive=true&expand=false"
	for page := 0; next != "" && l.cut == nil; page++ {
		if page == maxPages {
			l.cut = fmt.Errorf("the listing has more than %d pages", maxPages)
			break
		}
		next, l.cut = l.readPage(ctx, next)
	}
	return l
}

func (l *listing) readPage(ctx context.Context, address string) (next string, err error) {
	resp, err := l.hub.get(ctx, address, 0)
	if err != nil {
		return "", err
	}
	var entries []struct {
		Type, Path string
		Size       int64
		LFS        *struct{ OID string }
	}
	if err := json.Unmarshal(resp.Body, &entries); err != nil {
		return "", fmt.Errorf("read the listing: %w", err)
	}
	for _, e := range entries {
		if e.Type != "file" {
			continue
		}
		f := hubFile{File{Path: e.Path, Size: e.Size}, e.LFS != nil}
		if f.lfs {
			// A gated repository masks the hash, which then stays unknown.
			f.Digest, _ = ParseDigest(digestPrefix + e.LFS.OID)
		}
		l.files = append(l.files, f)
	}
	return nextPage(address, resp)
}

// nextPage follows only the query of a next link. A mirror passes on links to
// the Hub itself, and the token must not go wherever a header points.
func nextPage(address string, resp *evidence.Response) (string, error) {
	for _, link := range strings.Split(strings.Join(resp.Header.Values("Link"), ","), "<")[1:] {
		target, params, _ := strings.Cut(link, ">")
		if !strings.Contains(strings.ReplaceAll(params, `"`, ""), "rel=next") {
			continue
		}
		to, err := url.Parse(target)
		if err != nil {
			return "", fmt.Errorf("the listing's next page: %w", err)
		}
		path, _, _ := strings.Cut(address, "?")
		return path + "?" + to.RawQuery, nil
	}
	return "", nil
}

// download hashes the wanted files that git holds itself, as far as the limits
// allow, and returns the first thing that went wrong.
func (l *listing) download(ctx context.Context, wanted func(File) bool) (err error) {
	fetched := 0
	for i := range l.files {
		f := &l.files[i]
		if f.lfs || f.Digest != "" || !wanted(f.File) {
			continue
		}
		if fetched++; fetched > maxSmallFiles {
			return fmt.Errorf("more than %d files would have to be downloaded", maxSmallFiles)
		}
		resp, failed := l.hub.get(ctx, l.address("", "resolve")+(&url.URL{Path: "/" + f.Path}).EscapedPath(), maxSmallFile)
		if err = cmp.Or(err, failed); failed == nil {
			f.Digest = DigestOf(resp.Body)
		}
	}
	return err
}
