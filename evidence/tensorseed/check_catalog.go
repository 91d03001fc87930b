package tensorseed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
)

// catalog ties the claim to real files: without it a claim is only consistent with itself.
func (c checker) catalog(ctx context.Context) {
	stated := c.claim.Catalog
	cat, err := (*catalog.Catalog)(nil), evidence.Reason("no catalog was given")
	switch {
	case stated.Name == "":
		err = ErrNotPinned
	case c.Catalog != nil:
		cat, err = c.Catalog(ctx, stated.Name)
	}
	repo := catalog.Repo{Type: c.claim.Type, ID: c.claim.Repo}
	var manifest *catalog.Manifest
	var tombstone *catalog.Tombstone
	if err == nil && cat.Pin.Name != stated.Name {
		c.Checks.Fail("catalog", "the claim names catalog %q, not %s", stated.Name, cat.Pin.Name)
		return
	}
	if err == nil {
		c.CatalogName, c.Freshness = cat.Pin.Name, freshnessOf(cat, c.now)
		manifest, err = cat.Manifest(repo, c.claim.Revision)
	}
	if err == nil {
		tombstone, err = cat.Takedown(repo, c.claim.Revision)
	}
	switch {
	case errors.Is(err, ErrNotPinned):
		c.Checks.Fail("catalog", "catalog %q is not one you trust", stated.Name)
		return
	case errors.Is(err, catalog.ErrNotListed):
		c.Checks.Fail("manifest", "%s@%s is not in catalog %s at revision %d", repo.ID, c.claim.Revision, stated.Name, cat.Revision)
		return
	case err != nil:
		c.Checks.Skip("catalog", "catalog %q could not be read: %v", stated.Name, err)
		c.undecided = true
		return
	}
	c.Checks.Pass("catalog", "catalog %s is one you trust", stated.Name)

	switch id := cat.Pin.Key.ID(); {
	case stated.PublisherKeyID == nil:
		c.Checks.Warn("publisher_key", "the claim names no publisher key; %s is pinned", id)
	case !strings.EqualFold(*stated.PublisherKeyID, id):
		c.Checks.Fail("publisher_key", "the claim names publisher key %s, but %s is pinned", *stated.PublisherKeyID, id)
	default:
		c.Checks.Pass("publisher_key", "publisher key %s is the key pinned for %s", id, stated.Name)
	}

	if stated.ManifestKey != manifest.Key || stated.ManifestSHA256 != manifest.SHA256 {
		c.Checks.Fail("manifest", "the claim names %s with hash %s; the catalog has %s with hash %s",
			stated.ManifestKey, stated.ManifestSHA256, manifest.Key, manifest.SHA256)
	} else {
		c.Checks.Pass("manifest", "%s@%s is in %s with manifest hash %s", repo.ID, manifest.Commit, stated.Name, manifest.SHA256)
	}

	if err := matchFiles(manifest, c.claim.Entrypoint, c.claim.Files); err != nil {
		c.Checks.Fail("files", "%v", err)
	} else {
		c.Checks.Pass("files", "%d file(s) match the manifest by path, size and hash", len(c.claim.Files))
	}

	if tombstone != nil {
		c.Checks.Fail("takedown", "taken down (%s): %s", tombstone.Reason, tombstone.Detail)
	} else {
		c.Checks.Pass("takedown", "no takedown covers this revision")
	}
	c.freshness(cat)
	c.license(manifest.License)
}

// matchFiles requires that every file is in the manifest, and that the files
// include what the entrypoint loads.
func matchFiles(m *catalog.Manifest, entrypoint Entrypoint, files []catalog.File) error {
	if len(files) == 0 {
		return evidence.Reason("no file of the manifest is listed")
	}
	signed, listed := map[catalog.File]bool{}, map[string]bool{}
	for _, f := range m.Files {
		signed[f] = true
	}
	for _, f := range files {
		if !signed[f] {
			return fmt.Errorf("%s is not in the signed manifest with that size and hash", f.Path)
		}
		listed[f.Path] = true
	}
	needed := []string{entrypoint.Path}
	if entrypoint.Kind == "directory" {
		needed = nil
		for _, f := range m.Files {
			if lower := strings.ToLower(f.Path); lower == "config.json" || strings.HasSuffix(lower, ".safetensors") {
				needed = append(needed, f.Path)
			}
		}
	}
	if i := slices.IndexFunc(needed, func(path string) bool { return !listed[path] }); i >= 0 {
		return evidence.Reason("the engine loads %s, which is not among the files", needed[i])
	}
	return nil
}

func (c checker) freshness(cat *catalog.Catalog) {
	const name = "freshness"
	switch {
	case !cat.Synced():
		c.require(c.RequireFresh, name, "the local copy at revision %d was not synced for this check", cat.Revision)
	case !c.now.Before(cat.Expires):
		c.require(c.RequireFresh, name, "the head of revision %d has expired since it was synced", cat.Revision)
	case cat.ChainErr != nil:
		c.Checks.Warn(name, "synced at revision %d, but the chain check failed: %v", cat.Revision, cat.ChainErr)
	case cat.Anchor == nil:
		c.Checks.Pass(name, "synced at revision %d; the chain check is off", cat.Revision)
	case cat.Anchor.Coin.Spent:
		c.Checks.Warn(name, "synced at revision %d, whose coin is %s: a newer revision exists", cat.Revision, cat.Anchor.Coin)
	default:
		c.Checks.Pass(name, "synced at revision %d, which the chain anchors with its current coin", cat.Revision)
	}
}

// LicenseOf returns a manifest's licence as a claim must state it.
func LicenseOf(l catalog.License) ClaimLicense {
	stated := ClaimLicense{Class: l.Class, CommercialServing: l.Mark()}
	if id := l.ID(); id != "" {
		stated.ID = &id
	}
	return stated
}

func (l ClaimLicense) String() string {
	id := "no licence id"
	if l.ID != nil {
		id = strconv.Quote(*l.ID)
	}
	return fmt.Sprintf("%s (%s): %s", id, l.Class, l.CommercialServing)
}

func (c checker) license(signed catalog.License) {
	stated, want := c.claim.License, LicenseOf(signed)
	mark := want.CommercialServing
	c.License = &RecomputedLicense{want.ID, want.Class, mark, mark.Note(), stated.CommercialServing, stated.RightsAsserted}
	switch {
	case stated.String() != want.String():
		c.Checks.Fail("license", "the claim says %s; the catalog gives %s", stated, want)
	case mark == catalog.MarkAllowed:
		c.Checks.Pass("license", "%s, recomputed from the catalog", want)
	case stated.RightsAsserted:
		c.Checks.Warn("license", "%s; %s; the seller says it holds a separate licence", want, mark.Note())
	default:
		c.Checks.Warn("license", "%s; %s", want, mark.Note())
	}
}
