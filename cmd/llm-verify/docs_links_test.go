package main

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/llmverify/llm-verify/internal/testenv"
)

func TestLinksInTheDocs(t *testing.T) {
	pages := docPages(t)
	for name, page := range pages {
		for _, link := range page.links {
			to, err := url.Parse(link)
			check(t, err)
			if to.IsAbs() {
				continue
			}
			target := name
			if to.Path != "" {
				target = filepath.ToSlash(filepath.Join(filepath.Dir(name), to.Path))
			}
			if _, err := os.Stat(filepath.Join(testenv.Root(t), target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, link)
			} else if to.Fragment != "" && !slices.Contains(pages[target].anchors, to.Fragment) {
				t.Errorf("%s links to %s, and there is no such heading", name, link)
			}
		}
	}
}
