package trust

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2/maybe"
	"github.com/pelletier/go-toml/v2"
)

// Add subscribes to a catalog. [Config.Save] writes the change.
func (c *Config) Add(s Subscription) error {
	if pin, err := c.Pin(s.Name); err == nil && s.Name != "" {
		return fmt.Errorf("catalog %s is already pinned, to key %s", pin.Name, pin.Key.ID())
	}
	c.Subscriptions = append(c.Subscriptions, s)
	return c.validate()
}

// Remove drops a subscription. [Config.Save] writes the change.
func (c *Config) Remove(name string) error {
	i := slices.IndexFunc(c.Subscriptions, func(s Subscription) bool { return s.Name == name })
	if i < 0 {
		return fmt.Errorf("there is no [[catalogs]] entry named %q", name)
	}
	c.Subscriptions = slices.Delete(c.Subscriptions, i, i+1)
	return nil
}

// Save writes changed subscriptions and follow lists. Every other line of the
// file stays as it is. The state of a catalog whose key is no longer pinned is deleted.
func (c *Config) Save(ctx context.Context) error {
	lock, err := c.lock(ctx, filepath.Join(c.StateDir, "config"))
	if err != nil {
		return err
	}
	defer lock.Close()
	if now, _ := os.ReadFile(c.Path); !bytes.Equal(now, c.text) {
		return fmt.Errorf("%s has changed since it was read; try again", c.Path)
	}
	before, err := parse(c.Path, c.text)
	if err != nil {
		return err
	}
	text := rewrite(string(c.text), "catalogs", c.Subscriptions, func(s Subscription) string { return s.Name })
	text = rewrite(text, "follow_lists", c.FollowLists, func(l FollowedList) string { return l.Name })
	after, err := parse(c.Path, []byte(text))
	if err != nil || !slices.Equal(after.Subscriptions, c.Subscriptions) || !slices.Equal(after.FollowLists, c.FollowLists) {
		return errors.Join(fmt.Errorf("%s is not laid out in [[catalogs]] blocks; edit it by hand", c.Path), err)
	}
	path := c.Path
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), maybe.WriteFile(path, []byte(text), 0o644)); err != nil {
		return err
	}
	c.text = after.text
	for _, old := range before.Pins() {
		if pin, _ := c.Pin(old.Name); pin.Key != old.Key {
			if err := os.Remove(c.statePath(old.Name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

// rewrite makes the [[table]] blocks of text say what wanted does. TOML
// libraries drop comments, so only the blocks that change pass through one.
func rewrite[T comparable](text, table string, wanted []T, name func(T) string) string {
	encode := func(entry T) string {
		data, _ := toml.Marshal(entry) // flat strings and integers always encode
		return "[[" + table + "]]\n" + string(data)
	}
	wanted = slices.Clone(wanted)
	var out strings.Builder
	for _, block := range blocks(text) {
		var doc map[string][]T
		if toml.Unmarshal([]byte(strings.TrimPrefix(block, "\uFEFF")), &doc) != nil || len(doc[table]) != 1 {
			out.WriteString(block)
			continue
		}
		old := doc[table][0]
		i := slices.IndexFunc(wanted, func(entry T) bool { return name(entry) == name(old) })
		if i < 0 {
			continue
		}
		if wanted[i] != old {
			block = encode(wanted[i])
		}
		out.WriteString(block)
		wanted = slices.Delete(wanted, i, i+1)
	}
	text = out.String()
	for _, entry := range wanted {
		if text != "" {
			text = strings.TrimRight(text, "\r\n") + "\n\n"
		}
		text += encode(entry)
	}
	return text
}

// blocks cuts text before each table header, and before the comments and blank
// lines that lead up to one.
func blocks(text string) []string {
	var cut []string
	start, content, at := 0, 0, 0
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		if strings.HasPrefix(trimmed, "[") {
			cut, start = append(cut, text[start:content], text[content:at]), at
		}
		if at += len(line); trimmed != "" && trimmed[0] != '#' {
			content = at
		}
	}
	return append(cut, text[start:content], text[content:])
}
