package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/llmverify/llm-verify/evidence/tensorseed/internal/canon"
)

// ErrNotListed means that the catalog has no such repository or revision.
var ErrNotListed = errors.New("not in the catalog")

// A Repo names a Hugging Face repository.
type Repo struct {
	Type string `json:"type"` // model or dataset
	ID   string `json:"id"`   // org/name
}

func (r Repo) key(rest string) string { return "ts/v1/repo/" + r.Type + "/" + r.ID + "/" + rest }

// A File is one file of a revision.
type File struct {
	Path   string `json:"path"`
	Size   uint64 `json:"size"`
	SHA256 string `json:"sha256"`
}

// A Manifest lists the files of one revision.
type Manifest struct {
	Key     string // of its entry
	SHA256  string // of its entry's value, which leaves out any pages
	Repo    Repo
	Commit  string
	License License
	Files   []File // with every page merged
}

// A Tombstone takes a repository down, or some of its revisions.
type Tombstone struct {
	Reason    string   `json:"reason"`
	Detail    string   `json:"detail"`
	Revisions []string `json:"revisions"` // all, if empty
}

// A Publisher is who a catalog says it is from.
type Publisher struct {
	Name      string `json:"display_name"`
	Contact   string `json:"contact"`
	PolicyURL string `json:"policy_url"`
}

// decode reads an entry's value, which may hold fields that we do not know.
func decode(e Entry, schema string, v any) error {
	var head struct {
		Schema string `json:"schema"`
	}
	if err := errors.Join(json.Unmarshal([]byte(e.Value), &head), json.Unmarshal([]byte(e.Value), v)); err != nil {
		return fmt.Errorf("%w: entry %s: %w", ErrInvalid, e.Key, err)
	}
	if head.Schema != schema {
		return fmt.Errorf("%w: entry %s is %q, not %s", ErrInvalid, e.Key, head.Schema, schema)
	}
	return nil
}

func (c *Catalog) get(key, schema string, v any) error {
	e, ok := c.entries[key]
	if !ok {
		return fmt.Errorf("%s is %w", key, ErrNotListed)
	}
	return decode(e.Entry, schema, v)
}

// Publisher returns the catalog's own description of its publisher.
func (c *Catalog) Publisher() (Publisher, error) {
	var doc struct {
		Publisher Publisher `json:"publisher"`
	}
	err := c.get("ts/v1/catalog", "ts.catalog/1", &doc)
	return doc.Publisher, err
}

// Latest returns the newest commit that the catalog lists for repo.
func (c *Catalog) Latest(repo Repo) (string, error) {
	var doc struct {
		Commit string `json:"commit"`
	}
	err := c.get(repo.key("latest"), "ts.latest/1", &doc)
	return doc.Commit, err
}

// Takedown returns the tombstone that covers a revision, or nil.
func (c *Catalog) Takedown(repo Repo, commit string) (*Tombstone, error) {
	var t Tombstone
	err := c.get(repo.key("tombstone"), "ts.tombstone/1", &t)
	switch {
	case errors.Is(err, ErrNotListed):
		return nil, nil
	case err != nil:
		return nil, err
	case len(t.Revisions) > 0 && !slices.Contains(t.Revisions, commit):
		return nil, nil
	}
	return &t, nil
}

type listedFile struct {
	File
	LFS *string `json:"hf_lfs_oid"`
}

// Manifest returns a revision's manifest, whether or not it is taken down.
func (c *Catalog) Manifest(repo Repo, commit string) (*Manifest, error) {
	key := repo.key("rev/" + commit)
	if !canon.IsHex(commit, 40) {
		return nil, fmt.Errorf("%s is %w", key, ErrNotListed)
	}
	var doc struct {
		Repo    Repo         `json:"repo"`
		Commit  string       `json:"hf_commit"`
		License License      `json:"license"`
		Files   []listedFile `json:"files"`
		Pages   int          `json:"file_pages"`
		Totals  struct {
			Files int    `json:"files"`
			Bytes uint64 `json:"bytes"`
		} `json:"totals"`
	}
	if err := c.get(key, "ts.manifest/1", &doc); err != nil {
		return nil, err
	}
	invalid := func(format string, args ...any) (*Manifest, error) {
		return nil, fmt.Errorf("%w: manifest %s: %s", ErrInvalid, key, fmt.Sprintf(format, args...))
	}
	if doc.Repo != repo || doc.Commit != commit {
		return invalid("it describes %s@%s", doc.Repo.ID, doc.Commit)
	}
	if doc.Pages > 0 && len(doc.Files) > 0 {
		return invalid("it has both files and pages")
	}
	for n := range doc.Pages {
		var page struct {
			Page  int          `json:"page"`
			Files []listedFile `json:"files"`
		}
		if err := c.get(fmt.Sprintf("%s/files/%06d", key, n), "ts.filepage/1", &page); err != nil || page.Page != n {
			return invalid("page %d is missing or misnumbered", n)
		}
		doc.Files = append(doc.Files, page.Files...)
	}

	m := &Manifest{Key: key, SHA256: canon.Hash([]byte(c.entries[key].Value)), Repo: repo, Commit: commit, License: doc.License}
	var bytes uint64
	for _, f := range doc.Files {
		if !fs.ValidPath(f.Path) || f.Path == "." || !canon.IsHex(f.SHA256, 64) || f.LFS != nil && *f.LFS != f.SHA256 {
			return invalid("file %q has a bad path or hash", f.Path)
		}
		m.Files, bytes = append(m.Files, f.File), bytes+f.Size
	}
	if len(m.Files) != doc.Totals.Files || bytes != doc.Totals.Bytes {
		return invalid("its totals are not those of its %d files of %d bytes", len(m.Files), bytes)
	}
	return m, nil
}
