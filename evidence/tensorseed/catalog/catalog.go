package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sync/errgroup"

	"github.com/llmverify/llm-verify/evidence/tensorseed/internal/canon"
)

// An Entry is one signed document of a catalog (ts.signed/1).
type Entry struct {
	Key    string `json:"key"`
	Schema string `json:"schema"`
	Sig    string `json:"sig"`
	Value  string `json:"value"`
}

func (p Pin) verifyEntry(e Entry) error {
	odd := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	if e.Schema != "ts.signed/1" || !strings.HasPrefix(e.Key, "ts/") || strings.ContainsFunc(e.Key, odd) {
		return fmt.Errorf("%w: entry %q with schema %q", ErrInvalid, e.Key, e.Schema)
	}
	value := []byte(e.Value)
	comment, err := p.Key.verify(value, e.Sig)
	if err == nil {
		err = wantComment(comment, fmt.Sprintf("ts.entry/1 catalog=%s key=%s sha256=%s", p.Name, e.Key, canon.Hash(value)))
	}
	if err != nil {
		return fmt.Errorf("entry %s: %w", e.Key, err)
	}
	if canonical, err := canon.Rewrite(value); err != nil || string(canonical) != e.Value {
		return fmt.Errorf("%w: entry %s is not canonical JSON", ErrInvalid, e.Key)
	}
	return nil
}

// A held entry has been verified, and carries its part of the state hash.
type held struct {
	Entry
	leaf []byte
}

// hold verifies entries on every core: their signatures are most of a sync's work.
func (p Pin) hold(entries []Entry) ([]held, error) {
	out := make([]held, len(entries))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, e := range entries {
		group.Go(func() error {
			if err := p.verifyEntry(e); err != nil {
				return err
			}
			envelope, err := canon.Marshal(e)
			if err == nil {
				out[i].Entry = e
				out[i].leaf, err = canon.Marshal([]string{e.Key, canon.Hash(envelope)})
			}
			return err
		})
	}
	return out, group.Wait()
}

// A Catalog is one verified revision. It does not change, so goroutines may share it.
type Catalog struct {
	Pin      Pin
	Revision uint64
	Root     string
	Snapshot *Snapshot // the one that the head names, if any

	// Source is the base URL that served the head, and Expires the head's end.
	// They are unset in a catalog that was loaded and not synced.
	Source            string
	SyncedAt, Expires time.Time
	// Anchor is set when the chain vouched for this revision. ChainErr says why
	// it did not, under [ChainWarn].
	Anchor   *Anchor
	ChainErr error

	prevRoot string
	entries  map[string]held
}

// A Snapshot points at a file that holds every entry of one revision.
type Snapshot struct {
	Path     string `json:"path"`
	Revision uint64 `json:"revision"`
	SHA256   string `json:"sha256"`
}

// Synced reports whether the catalog comes from a sync rather than from stored state.
func (c *Catalog) Synced() bool { return c.Source != "" }

// Entries returns every entry, sorted by key.
func (c *Catalog) Entries() []Entry {
	entries := make([]Entry, 0, len(c.entries))
	for _, key := range slices.Sorted(maps.Keys(c.entries)) {
		entries = append(entries, c.entries[key].Entry)
	}
	return entries
}

// A link is a revision's place in the hash chain.
type link struct {
	Schema   string `json:"schema"`
	Catalog  string `json:"catalog"`
	Revision uint64 `json:"revision"`
	PrevRoot string `json:"prev_root"`
	Root     string `json:"root"`
}

// moveTo makes c the revision that l names, if c's entries hash to its root.
// It returns the state hash.
func (c *Catalog) moveTo(l link) (string, error) {
	h := sha256.New()
	h.Write([]byte{'['})
	for i, key := range slices.Sorted(maps.Keys(c.entries)) {
		if i > 0 {
			h.Write([]byte{','})
		}
		h.Write(c.entries[key].leaf)
	}
	h.Write([]byte{']'})
	stateHash := hex.EncodeToString(h.Sum(nil))

	preimage, err := canon.Marshal(struct {
		link
		StateHash string `json:"state_hash"`
	}{link{Schema: "ts.fileroot/1", Catalog: c.Pin.Name, Revision: l.Revision, PrevRoot: l.PrevRoot}, stateHash}, "root")
	if err != nil {
		return "", err
	}
	if root := canon.Hash(preimage); root != l.Root {
		return "", fmt.Errorf("%w: revision %d hashes to root %s, not %s", ErrInvalid, l.Revision, root, l.Root)
	}
	c.Revision, c.Root, c.prevRoot = l.Revision, l.Root, l.PrevRoot
	return stateHash, nil
}

// fill gives an empty catalog all its entries.
func (c *Catalog) fill(entries []Entry) error {
	verified, err := c.Pin.hold(entries)
	if err != nil {
		return err
	}
	c.entries = make(map[string]held, len(entries))
	for _, e := range verified {
		if _, repeated := c.entries[e.Key]; repeated {
			return fmt.Errorf("%w: entry %s appears twice", ErrInvalid, e.Key)
		}
		c.entries[e.Key] = e
	}
	return nil
}

const stateSchema = "ts.filestate/1"

type state struct {
	link
	Snapshot *Snapshot `json:"snapshot"`
	Entries  []Entry   `json:"entries"`
}

// MarshalState returns what to store between runs (ts.filestate/1).
func (c *Catalog) MarshalState() ([]byte, error) {
	return canon.Marshal(state{link{stateSchema, c.Pin.Name, c.Revision, c.prevRoot, c.Root}, c.Snapshot, c.Entries()})
}

// LoadState reads stored state, and verifies every entry and the root again.
func LoadState(pin Pin, data []byte) (*Catalog, error) {
	var s state
	if err := canon.Strict(data, &s); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if s.Schema != stateSchema || s.Catalog != pin.Name {
		return nil, fmt.Errorf("%w: %q of catalog %q, not %s of %s", ErrInvalid, s.Schema, s.Catalog, stateSchema, pin.Name)
	}
	c := &Catalog{Pin: pin, Snapshot: s.Snapshot}
	if err := c.fill(s.Entries); err != nil {
		return nil, err
	}
	if _, err := c.moveTo(s.link); err != nil {
		return nil, err
	}
	return c, nil
}

// Export returns every entry as one ts.export/1 bundle. The bundle has no
// revision or expiry, so it shows neither freshness nor that nothing was dropped.
func (c *Catalog) Export() ([]byte, error) {
	return canon.Indent(struct {
		Schema     string  `json:"schema"`
		Catalog    string  `json:"catalog"`
		Key        Key     `json:"publisher_pubkey"`
		SourceKind string  `json:"source_kind"`
		SourceID   string  `json:"source_id"`
		Entries    []Entry `json:"entries"`
	}{"ts.export/1", c.Pin.Name, c.Pin.Key, "file", c.Source, c.Entries()})
}
