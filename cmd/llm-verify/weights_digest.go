package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/evidence/seal"
	"github.com/llmverify/llm-verify/evidence/weights"
)

type weightsDigestCmd struct {
	Paths  []string    `arg:"" name:"path" help:"The model's files, or a folder of them."`
	Source string      `placeholder:"hf:ORG/MODEL" help:"Also ask this repository whether it publishes them. @REVISION may follow."`
	Hub    hubFlag     `embed:""`
	SEAL   bool        `name:"seal" help:"Print a SEAL node's model digest, which covers the names in one folder too."`
	Output adviceFlags `embed:""`
}

func (c *weightsDigestCmd) Run(ctx context.Context, con *console) error {
	if c.SEAL && len(c.Paths) > 1 {
		return errors.New("--seal takes one folder or one file")
	}
	hub, source, err := c.repository()
	if err != nil {
		return err
	}
	paths, size, err := modelFiles(c.Paths)
	if err != nil {
		return err
	}
	out := struct {
		Schema   int             `json:"schema_version"`
		Digest   weights.Digest  `json:"digest"`
		Files    []weights.File  `json:"files"`
		Registry *weights.Lookup `json:"registry,omitempty"`
	}{Schema: evidenceSchema}
	if out.Files, err = hashWithProgress(ctx, con.err, paths, size); err != nil {
		return err
	}
	if out.Digest, err = c.fold(out.Files); err != nil {
		return err
	}
	if hub != nil {
		out.Registry = new(hub.MatchFiles(ctx, source, out.Files))
	}
	if !c.Output.JSON {
		printLine(con.out, "%s", out.Digest)
		if out.Registry != nil {
			printLine(con.out, "%s: %s", out.Registry.Match, out.Registry.Why)
		}
	} else if err := printJSON(con.out, out); err != nil {
		return err
	}
	if out.Registry != nil && out.Registry.Match == weights.Unchecked {
		return &exitError{code: exitInconclusive}
	}
	return c.Output.exit(out.Registry != nil && out.Registry.Match == weights.Mismatch)
}

func (c *weightsDigestCmd) repository() (hub *weights.Hub, source weights.Source, err error) {
	if c.Source == "" {
		return nil, source, nil
	}
	if source, err = weights.ParseSource("hf:" + strings.TrimPrefix(strings.TrimSpace(c.Source), "hf:")); err != nil {
		return nil, source, err
	}
	hub, err = hubAt(c.Hub.Hub)
	return hub, source, err
}

func (c *weightsDigestCmd) fold(files []weights.File) (weights.Digest, error) {
	if !c.SEAL {
		return weights.Fold(weights.Digests(files)...)
	}
	hashes := map[string]string{}
	for _, f := range files {
		name, err := filepath.Rel(c.Paths[0], f.Path)
		if err != nil || name == "." {
			name = filepath.Base(f.Path)
		}
		hashes[filepath.ToSlash(name)] = string(f.Digest)
	}
	return weights.Digest(seal.ModelDigest(hashes)), nil
}

// modelFiles expands folders, and leaves out what a SEAL node does. It follows
// links to files, of which a Hugging Face cache is made.
func modelFiles(roots []string) (paths []string, size int64, err error) {
	for _, root := range roots {
		info, err := os.Stat(root)
		if err != nil {
			return nil, 0, err
		}
		if !info.IsDir() {
			paths, size = append(paths, root), size+info.Size()
			continue
		}
		before := len(paths)
		err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
			skipped := err == nil && slices.Contains([]string{".git", ".cache", ".DS_Store"}, entry.Name()) && name != "."
			switch {
			case skipped && entry.IsDir():
				return fs.SkipDir
			case err != nil || skipped || entry.IsDir():
				return err
			}
			path := filepath.Join(root, name)
			info, err := os.Stat(path)
			if err != nil {
				return err
			}
			if !info.Mode().IsRegular() {
				return fmt.Errorf("%s is not a file: name the files to hash", path)
			}
			paths, size = append(paths, path), size+info.Size()
			return nil
		})
		if err != nil {
			return nil, 0, err
		}
		if len(paths) == before {
			return nil, 0, fmt.Errorf("%s holds no files", root)
		}
	}
	return paths, size, nil
}

func hashWithProgress(ctx context.Context, w io.Writer, paths []string, size int64) ([]weights.File, error) {
	if !isTerminal(w) {
		return weights.HashFiles(ctx, paths, nil)
	}
	p := newProgress(w, false)
	p.bytes(size)
	defer p.close()
	return weights.HashFiles(ctx, paths, p.bar.IncrBy)
}
