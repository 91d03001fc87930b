// Package trust keeps Tensorseed pins and catalog state on disk. It reads the
// verifier's part of a Tensorseed TOML file, and leaves the rest as it is.
//
// Call [Load], then [Config.Sync] or [Config.Stored].
package trust

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
)

// A Config is the catalogs that a verifier trusts, and how it checks them.
type Config struct {
	Path string
	// Default is the [catalog] block, or the official catalog if there is none.
	Default       catalog.Pin
	Subscriptions []Subscription
	FollowLists   []FollowedList

	Client   catalog.Client
	StateDir string
	MaxSkew  time.Duration

	text []byte // as it was read
}

// A Subscription is another publisher's catalog: one [[catalogs]] block.
type Subscription struct {
	Name       string             `toml:"name"`
	Label      string             `toml:"label,omitempty"`
	Key        catalog.Key        `toml:"publisher_pubkey"`
	StoreID    string             `toml:"store_id,omitempty"`
	BaseURL    string             `toml:"base_url"`
	ChainCheck catalog.ChainCheck `toml:"chain_check,omitempty"`
	Priority   int                `toml:"priority,omitempty"`
	// FollowList names the list that added the catalog, and may change or drop it.
	FollowList string `toml:"follow_list,omitempty"`
}

// Pin returns the subscription's pin. Unless it says otherwise, a catalog with a store must be anchored.
func (s Subscription) Pin() catalog.Pin {
	mode := catalog.ChainStrict
	if s.StoreID == "" {
		mode = catalog.ChainOff
	}
	return catalog.Pin{
		Name: s.Name, Key: s.Key, StoreID: strings.TrimPrefix(strings.ToLower(s.StoreID), "0x"), Sources: []string{s.BaseURL},
		ChainCheck: cmp.Or(catalog.ChainCheck(strings.ToLower(string(s.ChainCheck))), mode),
	}
}

type file struct {
	Catalog struct {
		Subscription
		Backend string `toml:"backend"`
	} `toml:"catalog"`
	File struct {
		BaseURL  string   `toml:"base_url"`
		Mirrors  []string `toml:"mirrors"`
		StateDir string   `toml:"state_dir"`
	} `toml:"file"`
	Chia struct {
		StoreID  string   `toml:"catalog_store_id"`
		CoinAPIs []string `toml:"coin_api_urls"`
		Grace    *uint32  `toml:"chain_grace_blocks"`
	} `toml:"chia"`
	Verify struct {
		MaxSkew *int `toml:"max_skew_secs"`
	} `toml:"verify"`
	Catalogs    []Subscription `toml:"catalogs"`
	FollowLists []FollowedList `toml:"follow_lists"`
}

// Load reads the file at path. An empty path means llm-verify/tensorseed.toml
// in the user's config directory, which need not exist.
func Load(path string) (*Config, error) {
	optional := path == ""
	if optional {
		dir, err := os.UserConfigDir()
		if err != nil {
			return parse("", nil) // enough for the commands that keep no state
		}
		path = filepath.Join(dir, "llm-verify", "tensorseed.toml")
	}
	text, err := os.ReadFile(path)
	if err != nil && (!optional || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	c, err := parse(path, text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// parse reads the text of the file at path.
func parse(path string, text []byte) (*Config, error) {
	f, err := decode(text)
	if err != nil {
		return nil, err
	}
	c := &Config{
		Path: path, text: text, Default: f.pin(), Subscriptions: f.Catalogs, FollowLists: f.FollowLists,
		Client: catalog.Client{Fetch: evidence.Over(nil), CoinAPIs: f.Chia.CoinAPIs, GraceBlocks: *cmp.Or(f.Chia.Grace, new(uint32(catalog.DefaultGraceBlocks)))},
	}
	if c.Client.CoinAPIs == nil {
		c.Client.CoinAPIs = []string{"https://api.coinset.org"}
	}
	if c.StateDir, err = beside(path, cmp.Or(f.File.StateDir, "tensorseed-state")); err != nil {
		return nil, err
	}
	if c.MaxSkew, err = (&Config{MaxSkew: tensorseed.DefaultMaxSkew}).Skew(f.Verify.MaxSkew); err != nil {
		return nil, fmt.Errorf("max_skew_secs: %w", err)
	}
	if backend := cmp.Or(f.Catalog.Backend, "file"); !strings.EqualFold(backend, "file") {
		return nil, fmt.Errorf("backend is %q; only file catalogs can be read", backend)
	}
	return c, c.validate()
}

func decode(text []byte) (f file, err error) {
	if !utf8.Valid(text) {
		return f, errors.New("the file is not UTF-8: save it as that")
	}
	err = toml.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\uFEFF")))).DisallowUnknownFields().Decode(&f)
	// Tensorseed has keys that we do not read, even in our tables. But one of ours with a hyphen would quietly get its default.
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		for _, e := range unknown.Errors {
			key := strings.ToLower(strings.Join(e.Key(), "."))
			table, _, _ := strings.Cut(strings.ReplaceAll(key, "-", "_"), ".")
			if strings.Contains(key, "-") && slices.Contains([]string{"catalog", "file", "chia", "verify", "catalogs", "follow_lists"}, table) {
				line, _ := e.Position()
				return f, fmt.Errorf("line %d: write %s with _ in place of -", line, key)
			}
		}
		return f, nil
	}
	if at, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := at.Position()
		// The rest of this message spells out a Go type.
		if kind, _, found := strings.Cut(strings.TrimPrefix(at.Error(), "toml: cannot decode TOML "), " into struct field"); found {
			return f, fmt.Errorf("line %d: this key does not take a value of type %s", line, kind)
		}
		return f, fmt.Errorf("line %d: %w", line, err)
	}
	return f, err
}

// pin fills in the official catalog's values, but only for the official key:
// its store and hosts say nothing about any other catalog.
func (f *file) pin() catalog.Pin {
	s, official := f.Catalog.Subscription, catalog.Official()
	s.Name, s.StoreID, s.BaseURL = cmp.Or(s.Name, official.Name), cmp.Or(f.Chia.StoreID, s.StoreID), cmp.Or(f.File.BaseURL, s.BaseURL)
	if s.Name == official.Name && (s.Key == catalog.Key{} || s.Key == official.Key) {
		s.Key, s.StoreID = official.Key, cmp.Or(s.StoreID, official.StoreID)
	}
	pin := s.Pin()
	if s.BaseURL == "" && s.Key == official.Key {
		pin.Sources = official.Sources
	}
	pin.Sources = append(pin.Sources, f.File.Mirrors...)
	return pin
}

// beside resolves dir against the config file's directory, or ~ against the user's.
func beside(path, dir string) (string, error) {
	if rest, ok := strings.CutPrefix(dir, "~/"); ok {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	if filepath.IsAbs(dir) {
		return dir, nil
	}
	return filepath.Join(filepath.Dir(path), dir), nil
}

func (c *Config) validate() error {
	keys := map[string]catalog.Key{}
	for _, pin := range c.Pins() {
		if err := pin.Validate(); err != nil {
			return fmt.Errorf("catalog %q: %w", pin.Name, err)
		}
		if key, ok := keys[pin.Name]; ok && key != pin.Key {
			return fmt.Errorf("catalog %s is pinned to two keys, %s and %s", pin.Name, key.ID(), pin.Key.ID())
		}
		keys[pin.Name] = pin.Key
	}
	return nil
}

// Skew returns a window of that many seconds, or the configured one for nil.
func (c *Config) Skew(seconds *int) (time.Duration, error) {
	if seconds == nil {
		return c.MaxSkew, nil
	}
	if longest := int(tensorseed.LongestMaxSkew.Seconds()); *seconds < 1 || *seconds > longest {
		return 0, fmt.Errorf("the skew window is 1 to %d seconds", longest)
	}
	return time.Duration(*seconds) * time.Second, nil
}

// Pins lists the default catalog, and then the subscriptions.
func (c *Config) Pins() []catalog.Pin {
	pins := []catalog.Pin{c.Default}
	for _, s := range c.Subscriptions {
		pins = append(pins, s.Pin())
	}
	return pins
}

// Pin returns the named catalog's pin, or the default one's for "".
func (c *Config) Pin(name string) (catalog.Pin, error) {
	pins := c.Pins()
	if i := slices.IndexFunc(pins, func(p catalog.Pin) bool { return name == "" || p.Name == name }); i >= 0 {
		return pins[i], nil
	}
	return catalog.Pin{}, fmt.Errorf("%.80q is %w", name, tensorseed.ErrNotPinned)
}
