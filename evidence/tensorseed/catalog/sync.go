package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed/internal/canon"
)

const (
	maxFile = 256 << 20 // Tensorseed's limit on a delta or a snapshot
	// A judgement call: time for the largest file at 1 MB/s.
	fileTimeout = 5 * time.Minute
)

// A Client reads catalogs.
type Client struct {
	Fetch evidence.Fetch
	// CoinAPIs are Chia full-node RPC addresses. All are asked, and any one can
	// veto, so list several that are independent.
	CoinAPIs []string
	// GraceBlocks is how long an anchor counts after its coin is spent, which
	// gives hosts time to catch up. Tensorseed uses [DefaultGraceBlocks].
	GraceBlocks uint32
}

// DefaultGraceBlocks is about an hour of the Chia chain.
const DefaultGraceBlocks = 192

// Sync returns the pinned catalog's current revision. Last is the revision
// accepted before, or nil; it is never changed, so on an error the caller
// keeps what it had.
func (cl Client) Sync(ctx context.Context, pin Pin, last *Catalog, now time.Time) (*Catalog, error) {
	if err := pin.Validate(); err != nil {
		return nil, err
	}
	if pin.ChainCheck == ChainOff {
		return cl.syncAny(ctx, pin, last, nil, now)
	}
	anchor, err := cl.Anchor(ctx, pin)
	if err == nil {
		var c *Catalog
		if c, err = cl.syncAny(ctx, pin, last, anchor, now); !errors.Is(err, ErrUnanchored) {
			return c, err
		}
	}
	if pin.ChainCheck == ChainStrict {
		return nil, fmt.Errorf("chain check: %w", err)
	}
	c, syncErr := cl.syncAny(ctx, pin, last, nil, now)
	if syncErr != nil {
		return nil, syncErr
	}
	c.ChainErr = err
	return c, nil
}

// syncAny tries each source in turn. A fork ends it: the publisher's key has
// signed two histories, and another mirror cannot undo that.
func (cl Client) syncAny(ctx context.Context, pin Pin, last *Catalog, anchor *Anchor, now time.Time) (*Catalog, error) {
	var errs []error
	for _, source := range pin.Sources {
		s := syncer{fetch: cl.Fetch, Catalog: &Catalog{
			Pin: pin, Source: source, SyncedAt: now, Anchor: anchor, Root: strings.Repeat("0", 64), entries: map[string]held{},
		}}
		if last != nil {
			s.Revision, s.Root, s.prevRoot, s.entries = last.Revision, last.Root, last.prevRoot, maps.Clone(last.entries)
		}
		err := s.run(ctx, now)
		if err == nil {
			return s.Catalog, nil
		}
		if errors.Is(err, ErrFork) {
			return nil, err
		}
		errs = append(errs, err)
	}
	return nil, errors.Join(errs...)
}

// A syncer brings one catalog up to one source's head.
type syncer struct {
	*Catalog
	fetch evidence.Fetch
}

func (s syncer) run(ctx context.Context, now time.Time) error {
	var head struct {
		link
		ExpiresUnix int64     `json:"expires_unix"`
		Snapshot    *Snapshot `json:"snapshot"`
	}
	if _, err := s.read(ctx, "head", "head.json", &head, &head.link); err != nil {
		return err
	}
	s.Expires, s.Snapshot = time.Unix(head.ExpiresUnix, 0).UTC(), head.Snapshot
	switch {
	case head.ExpiresUnix <= now.Unix():
		return fmt.Errorf("%w at %s", ErrExpired, s.Expires.Format(time.RFC3339))
	case head.Revision < s.Revision:
		return fmt.Errorf("%w: the head is revision %d, and %d was already accepted", ErrRollback, head.Revision, s.Revision)
	case head.Revision == s.Revision && head.Root != s.Root:
		return s.fork(head.Root)
	case s.Anchor != nil:
		if err := s.Anchor.Covers(head.Revision, head.Root); err != nil {
			return err
		}
	}
	if s.Revision == 0 && head.Snapshot != nil {
		if err := s.loadSnapshot(ctx, head.Revision); err != nil {
			return err
		}
	}
	for s.Revision < head.Revision {
		if err := s.applyDelta(ctx); err != nil {
			return err
		}
	}
	if s.Root != head.Root {
		return s.fork(head.Root)
	}
	return nil
}

func (s syncer) fork(root string) error {
	return fmt.Errorf("%w: revision %d has root %s, and the publisher also signed %s", ErrFork, s.Revision, s.Root, root)
}

// read fetches a signed file and decodes it into doc, of which l is a part.
func (s syncer) read(ctx context.Context, kind, path string, doc any, l *link) ([]byte, error) {
	url := s.Pin.url(s.Source, path)
	req := evidence.Request{URL: url}
	if kind != "head" {
		req.Limit, req.Timeout = maxFile, fileTimeout
	}
	file, err := s.fetch.Get(ctx, req)
	if err != nil {
		return nil, err
	}
	sig, err := s.fetch.Get(ctx, evidence.Request{URL: url + ".minisig"})
	if err != nil {
		return nil, err
	}
	comment, err := s.Pin.Key.verify(file.Body, string(sig.Body))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", url, err)
	}
	if err := canon.Strict(file.Body, doc); err != nil {
		return nil, fmt.Errorf("%s: %w: %w", url, ErrInvalid, err)
	}
	if err := wantComment(comment, fmt.Sprintf("ts.file/1 kind=%s catalog=%s rev=%d root=%s", kind, s.Pin.Name, l.Revision, l.Root)); err != nil {
		return nil, fmt.Errorf("%s: %w", url, err)
	}
	if l.Schema != "ts.file"+kind+"/1" || l.Catalog != s.Pin.Name || l.Revision == 0 {
		return nil, fmt.Errorf("%s: %w: %q of catalog %q, revision %d", url, ErrInvalid, l.Schema, l.Catalog, l.Revision)
	}
	return file.Body, nil
}

// A change is what a snapshot and a delta have in common.
type change struct {
	link
	StateHash string `json:"state_hash"`
}

func (s syncer) commit(c change) error {
	stateHash, err := s.moveTo(c.link)
	if err == nil && stateHash != c.StateHash {
		return fmt.Errorf("%w: revision %d has state hash %s, not %s", ErrInvalid, c.Revision, stateHash, c.StateHash)
	}
	return err
}

func (s syncer) loadSnapshot(ctx context.Context, head uint64) error {
	ref := s.Snapshot
	if ref.Path != fmt.Sprintf("snapshots/%010d.json", ref.Revision) || ref.Revision > head {
		return fmt.Errorf("%w: head %d names snapshot %d at %q", ErrInvalid, head, ref.Revision, ref.Path)
	}
	var snapshot struct {
		change
		Entries []Entry `json:"entries"`
	}
	body, err := s.read(ctx, "snapshot", ref.Path, &snapshot, &snapshot.link)
	if err != nil {
		return err
	}
	if canon.Hash(body) != ref.SHA256 || snapshot.Revision != ref.Revision {
		return fmt.Errorf("%w: %s is not the snapshot that the head names", ErrInvalid, ref.Path)
	}
	if err := s.fill(snapshot.Entries); err != nil {
		return err
	}
	return s.commit(snapshot.change)
}

func (s syncer) applyDelta(ctx context.Context) error {
	var delta struct {
		change
		Ops []struct {
			Op    string `json:"op"`
			Entry *Entry `json:"entry"`
			Key   string `json:"key"`
		} `json:"ops"`
	}
	next := s.Revision + 1
	path := fmt.Sprintf("deltas/%010d.json", next)
	if _, err := s.read(ctx, "delta", path, &delta, &delta.link); err != nil {
		return err
	}
	switch {
	case delta.Revision < next:
		return fmt.Errorf("%w: %s holds revision %d", ErrRollback, path, delta.Revision)
	case delta.Revision > next:
		return fmt.Errorf("%w: %s holds revision %d", ErrGap, path, delta.Revision)
	case delta.PrevRoot != s.Root:
		return s.fork(delta.PrevRoot)
	}
	var upserts []Entry
	for i, op := range delta.Ops {
		if op.Op == "upsert" && op.Entry != nil && op.Key == "" {
			upserts = append(upserts, *op.Entry)
		} else if op.Op != "delete" || op.Entry != nil {
			return fmt.Errorf("%w: operation %d of %s", ErrInvalid, i, path)
		}
	}
	verified, err := s.Pin.hold(upserts)
	if err != nil {
		return err
	}
	for _, op := range delta.Ops {
		if op.Entry == nil {
			delete(s.entries, op.Key)
		} else {
			s.entries[op.Entry.Key], verified = verified[0], verified[1:]
		}
	}
	return s.commit(delta.change)
}
