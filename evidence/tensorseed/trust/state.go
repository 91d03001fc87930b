package trust

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"

	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
)

// ErrNeverSynced means that no copy of a catalog is stored.
var ErrNeverSynced = errors.New("it has never been synced")

func (c *Config) statePath(name string) string { return filepath.Join(c.StateDir, name, "state.json") }

// Stored returns the last accepted revision of a catalog, verified again, without the network.
func (c *Config) Stored(name string) (*catalog.Catalog, error) {
	pin, err := c.Pin(name)
	if err != nil {
		return nil, err
	}
	path := c.statePath(pin.Name)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNeverSynced
	} else if err != nil {
		return nil, err
	}
	stored, err := catalog.LoadState(pin, data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; delete it to start afresh, without its guard against a rollback", path, err)
	}
	return stored, nil
}

// Sync brings a catalog up to date and stores it. Syncs of one catalog take
// turns, across processes, so that a slow one cannot store an older revision.
func (c *Config) Sync(ctx context.Context, name string, now time.Time) (*catalog.Catalog, error) {
	pin, err := c.Pin(name)
	if err != nil {
		return nil, err
	}
	path := c.statePath(pin.Name)
	lock, err := c.lock(ctx, path)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	last, err := c.Stored(name)
	if err != nil && !errors.Is(err, ErrNeverSynced) {
		return nil, err
	}
	current, err := c.Client.Sync(ctx, pin, last, now)
	if err != nil || last != nil && last.Root == current.Root {
		return current, err
	}
	data, err := current.MarshalState()
	if err != nil {
		return nil, err
	}
	return current, maybe.WriteFile(path, data, 0o644)
}

func (c *Config) lock(ctx context.Context, path string) (*flock.Flock, error) {
	if c.Path == "" {
		return nil, errors.New("there is no config directory to keep state in; name a config file")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(path + ".lock")
	_, err := lock.TryLockContext(ctx, 20*time.Millisecond)
	return lock, err
}
