package tensorseed

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
)

// Weights is a local copy of a revision that matches its signed manifest.
// Claims and reference sets are made from one.
type Weights struct {
	Catalog    catalog.Pin
	Manifest   *catalog.Manifest
	Entrypoint Entrypoint
	Files      []catalog.File // those that were found and hashed
}

// VerifyWeights hashes the files in dir against a revision's manifest; an empty
// commit means the catalog's latest. File names the GGUF file to load, and may
// be empty if dir holds only one, or a safetensors checkpoint.
func VerifyWeights(dir fs.FS, cat *catalog.Catalog, repo catalog.Repo, commit, file string) (w *Weights, err error) {
	if commit == "" {
		if commit, err = cat.Latest(repo); err != nil {
			return nil, err
		}
	}
	if tombstone, err := cat.Takedown(repo, commit); err != nil {
		return nil, err
	} else if tombstone != nil {
		return nil, fmt.Errorf("%s@%s is taken down (%q): %q", repo.ID, commit, tombstone.Reason, tombstone.Detail)
	}
	w = &Weights{Catalog: cat.Pin, Entrypoint: Entrypoint{Kind: "directory"}}
	if w.Manifest, err = cat.Manifest(repo, commit); err != nil {
		return nil, err
	}
	var models []string // the first shard of each GGUF model
	for _, f := range w.Manifest.Files {
		if _, err := fs.Stat(dir, f.Path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		w.Files = append(w.Files, f)
		if model := ggufModel(f.Path); model != "" && !slices.ContainsFunc(models, func(m string) bool { return ggufModel(m) == model }) {
			models = append(models, f.Path)
		}
	}
	switch {
	case file != "" && ggufModel(file) == "":
		return nil, fmt.Errorf("%s is not a GGUF file", file)
	case file == "" && len(models) > 1:
		return nil, fmt.Errorf("name the file to load: one of %s", strings.Join(models, ", "))
	case file == "" && len(models) == 1:
		file = models[0]
	case file == "" && !slices.ContainsFunc(w.Files, func(f catalog.File) bool { return strings.EqualFold(path.Ext(f.Path), ".safetensors") }):
		return nil, fmt.Errorf("the directory holds none of the weights of %s@%s", repo.ID, commit)
	}
	if file != "" {
		w.Entrypoint = Entrypoint{Kind: "gguf", Path: file}
		// Other quantisations are not served, and can be many gigabytes.
		w.Files = slices.DeleteFunc(w.Files, func(f catalog.File) bool {
			return ggufModel(f.Path) != "" && ggufModel(f.Path) != ggufModel(file)
		})
	}
	if err := matchFiles(w.Manifest, w.Entrypoint, w.Files); err != nil {
		return nil, err
	}

	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, f := range w.Files {
		group.Go(func() error { return verifyFile(dir, f) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return w, nil
}

// ggufModel returns what the shards of one GGUF model have in common, or "" for another kind of file.
func ggufModel(name string) string {
	if !strings.EqualFold(path.Ext(name), ".gguf") {
		return ""
	}
	const shard = "-?????-of-?????.????"
	if cut := len(name) - len(shard); cut > 0 {
		if ok, _ := path.Match(shard, name[cut:]); ok {
			return name[:cut]
		}
	}
	return name
}

func verifyFile(dir fs.FS, want catalog.File) error {
	f, err := dir.Open(want.Path)
	if err != nil {
		return err
	}
	defer f.Close()
	h := sha256.New()
	size, err := io.Copy(h, f)
	if err != nil {
		return err
	}
	if sum := hex.EncodeToString(h.Sum(nil)); sum != want.SHA256 || uint64(size) != want.Size {
		return fmt.Errorf("%s has %d bytes with hash %s; the signed manifest says %d with %s", want.Path, size, sum, want.Size, want.SHA256)
	}
	return nil
}
