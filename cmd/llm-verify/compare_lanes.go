package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"

	llmverify "github.com/llmverify/llm-verify"
)

const (
	lanesVersion = 1
	maxLanesSize = 4 << 20
)

// A lanesFile is what compare reads. Its settings are run's flags, and are parsed as those are.
type lanesFile struct {
	Version  int                     `yaml:"version"`
	Defaults laneSettings            `yaml:"defaults"`
	Accounts map[string]laneSettings `yaml:"accounts"`
	Lanes    []laneSettings          `yaml:"lanes"`
}

func readLanes(r io.Reader) (*lanesFile, error) {
	data, err := io.ReadAll(io.LimitReader(text(r), maxLanesSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxLanesSize {
		return nil, errors.New("a file of lanes is at most 4 MiB")
	}
	var f lanesFile
	var root ast.Node
	if err = yaml.Unmarshal(data, &root); err == nil && root != nil && root.Type() == ast.SequenceType {
		err = yaml.Unmarshal(data, &f.Lanes)
	} else if err == nil {
		err = yaml.UnmarshalWithOptions(data, &f, yaml.DisallowUnknownField())
	}
	switch {
	case f.Version > lanesVersion:
		return nil, fmt.Errorf("the file has version %d, and this llm-verify reads up to %d: upgrade it", f.Version, lanesVersion)
	case err != nil:
		// The source is not quoted, since the line may hold a key.
		return nil, fmt.Errorf("%s; the file may hold version, defaults, accounts and lanes", yaml.FormatError(err, false, false))
	case len(f.Lanes) == 0 || len(f.Lanes) > llmverify.MostLanes:
		return nil, fmt.Errorf("the file needs a list of 1 to %d lanes, each with a base_url and a model", llmverify.MostLanes)
	}
	return &f, nil
}

// laneSettings maps a flag's name, in any case and with - or _, to its value.
type laneSettings map[string]yaml.RawMessage

// flags returns the values of each flag as they were written, so that no amount or name passes through a float.
func (s laneSettings) flags() (map[string][]string, error) {
	flags := map[string][]string{}
	for key, raw := range s {
		name := strings.NewReplacer("_", "-", " ", "-").Replace(strings.ToLower(key))
		name = cmp.Or(map[string]string{"url": "base-url", "headers": "header"}[name], name)
		if _, twice := flags[name]; twice {
			return nil, fmt.Errorf("%s is given twice", name)
		}
		var node ast.Node
		if err := yaml.Unmarshal(raw, &node); err != nil {
			return nil, fmt.Errorf("%s: %s", key, yaml.FormatError(err, false, false))
		}
		switch node := node.(type) {
		case nil, *ast.NullNode:
			flags[name] = nil
		case *ast.SequenceNode:
			for _, item := range node.Values {
				flags[name] = append(flags[name], scalar(item))
			}
		case *ast.MappingNode:
			if name != "header" {
				body, err := yaml.YAMLToJSON(raw)
				if flags[name] = []string{string(body)}; err != nil {
					return nil, fmt.Errorf("%s: %s", key, yaml.FormatError(err, false, false))
				}
				break
			}
			for _, pair := range node.Values {
				flags[name] = append(flags[name], scalar(pair))
			}
		default:
			flags[name] = []string{scalar(node)}
		}
	}
	return flags, nil
}

// scalar returns a value's text. A header written without quotes is a pair.
func scalar(node ast.Node) string {
	switch node := node.(type) {
	case *ast.LiteralNode:
		return strings.TrimSpace(node.Value.Value)
	case *ast.MappingValueNode:
		return scalar(node.Key) + ": " + scalar(node.Value)
	case *ast.MappingNode:
		if len(node.Values) == 1 {
			return scalar(node.Values[0])
		}
	}
	return node.GetToken().Value
}

// parseFlags fills a struct of flags.
func parseFlags(flags map[string][]string, into any) error {
	parser := kong.Must(into, kong.NoDefaultHelp())
	var args []string
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		if !slices.ContainsFunc(parser.Model.Flags, func(f *kong.Flag) bool { return f.Name == name }) || slices.Contains([]string{"seed", "dry-run", "env-file"}, name) {
			return fmt.Errorf("there is no setting %q here; docs/compare.md lists them", name)
		}
		for _, value := range flags[name] {
			args = append(args, "--"+name+"="+value)
		}
	}
	_, err := parser.Parse(args)
	return err
}

// listedLane is one lane's settings.
type listedLane struct {
	Name, Account string
	Lane          laneFlags      `embed:""`
	Test          testFlags      `embed:""`
	Against       referenceFlags `embed:""`
	Sending       sendingFlags   `embed:""`
}

// comparison resolves the settings. The files that they name are found from dir.
func (f *lanesFile) comparison(ctx context.Context, s settings, dir string) (c llmverify.Comparison, err error) {
	c.Accounts = map[string]llmverify.Limits{}
	for name, account := range f.Accounts {
		var limits limitFlags
		flags, err := account.flags()
		if err = cmp.Or(err, parseFlags(flags, &limits)); err != nil {
			return c, fmt.Errorf("the account %q: %w", name, err)
		}
		c.Accounts[name] = limits.limits()
	}
	defaults, err := f.Defaults.flags()
	if err != nil {
		return c, fmt.Errorf("defaults: %w", err)
	}
	keyedHost := ""
	for i, lane := range f.Lanes {
		own, err := lane.flags()
		if err != nil {
			return c, fmt.Errorf("lane %d: %w", i+1, err)
		}
		flags := maps.Clone(defaults)
		if len(own["api-key"])+len(own["api-key-env"]) > 0 {
			delete(flags, "api-key")
			delete(flags, "api-key-env")
		}
		sharesKey := len(flags["api-key"])+len(flags["api-key-env"]) > 0
		maps.Copy(flags, own)
		entry, err := listedEntry(ctx, s, dir, flags)
		if _, declared := c.Accounts[entry.Account]; err == nil && entry.Account != "" && !declared {
			err = fmt.Errorf("the account %q is not under accounts", entry.Account)
		}
		if host := origin(entry.Config.Lane.URL); err == nil && sharesKey {
			if keyedHost = cmp.Or(keyedHost, host); host != keyedHost {
				err = errors.New("the key under defaults would go to a second host: give each lane its own api_key_env")
			}
		}
		if err != nil {
			return c, fmt.Errorf("lane %d: %w", i+1, err)
		}
		if entry.Name == "" {
			entry.Name = fmt.Sprint("lane-", i+1)
		}
		c.Lanes = append(c.Lanes, entry)
	}
	return c, nil
}

func listedEntry(ctx context.Context, s settings, dir string, flags map[string][]string) (e llmverify.Entry, err error) {
	var l listedLane
	if err := parseFlags(flags, &l); err != nil {
		return e, err
	}
	if l.Lane.BaseURL == "" || l.Lane.Model == "" {
		return e, errors.New("it needs a base_url and a model")
	}
	for _, path := range []*string{&l.Lane.CAFile, &l.Test.Tokenizer, &l.Against.Reference, &l.Sending.Prices} {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
	l.Lane.listed = true
	e.Name, e.Account = l.Name, l.Account
	if e.Config, err = config(&l.Lane, &l.Sending, s); err != nil {
		return e, err
	}
	if err := l.Test.apply(&e.Config); err != nil {
		return e, err
	}
	err = l.Against.apply(ctx, s, &e.Config)
	return e, err
}
