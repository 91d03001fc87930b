package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"
	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	llmverify "github.com/llmverify/llm-verify"
)

const (
	lanesVersion  = 1
	maxLanesSize  = 4 << 20
	maxLanesDepth = 64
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
	root, err := parseYAML(data)
	if err != nil {
		return nil, err
	}
	var f lanesFile
	switch root := root.(type) {
	case *ast.SequenceNode:
		err = yaml.NodeToValue(root, &f.Lanes)
	case *ast.MappingNode:
		for _, pair := range root.Values {
			if key, ok := pair.Key.(*ast.StringNode); ok {
				key.Value = strings.ToLower(key.Value)
			}
		}
		err = yaml.NodeToValue(root, &f, yaml.DisallowUnknownField())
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

// parseYAML returns a file's one document, or nil. Its errors do not quote the source, since a line may hold a key.
func parseYAML(data []byte) (root ast.Node, err error) {
	if !utf8.Valid(data) {
		return nil, errors.New("the file is not UTF-8: save it as that")
	}
	tokens := lexer.Tokenize(string(data))
	// The parser's memory grows with the square of the depth.
	depth := 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			depth++
		case token.SequenceEndType, token.MappingEndType:
			depth--
		}
		if depth > maxLanesDepth || (t.Type == token.SequenceEntryType || t.Type == token.MappingKeyType) && t.Position.Column > 2*maxLanesDepth {
			return nil, fmt.Errorf("line %d is nested more than %d deep", t.Position.Line, maxLanesDepth)
		}
	}
	file, err := parser.Parse(tokens, 0)
	if err != nil {
		message := yaml.FormatError(err, false, false)
		if before, _, found := strings.Cut(string(data), "\u00a0"); found {
			message += fmt.Sprintf("; line %d has a no-break space, which YAML does not take for a space", 1+strings.Count(before, "\n"))
		}
		return nil, errors.New(message)
	}
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if root != nil {
			return nil, fmt.Errorf("a second document begins at line %d: put all the lanes in one list", doc.Body.GetToken().Position.Line)
		}
		root = doc.Body
	}
	return root, nil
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
		var items []ast.Node
		switch node := bare(node).(type) {
		case nil, *ast.NullNode:
		case *ast.SequenceNode:
			items = node.Values
		case *ast.MappingNode:
			if name == "body" {
				body, err := yaml.YAMLToJSON(raw)
				if flags[name] = []string{string(body)}; err != nil {
					return nil, fmt.Errorf("%s: %s", key, yaml.FormatError(err, false, false))
				}
				continue
			}
			for _, pair := range node.Values {
				items = append(items, pair)
			}
		default:
			items = []ast.Node{node}
		}
		flags[name] = nil
		for _, item := range items {
			value, ok := scalar(item, name == "header")
			if !ok {
				return nil, fmt.Errorf("%s has a list or a mapping where a value should be; put a value that holds [, { or a colon in quotes", key)
			}
			if variable, ok := strings.CutPrefix(value, "${"); ok && strings.HasSuffix(variable, "}") {
				return nil, fmt.Errorf("%s: variables are not expanded; write the value, or name a key's variable with api_key_env", key)
			}
			flags[name] = append(flags[name], value)
		}
	}
	return flags, nil
}

// bare returns a value without its anchor or tag.
func bare(node ast.Node) ast.Node {
	switch node := node.(type) {
	case *ast.AnchorNode:
		return bare(node.Value)
	case *ast.TagNode:
		return bare(node.Value)
	}
	return node
}

// scalar returns a single value's text. A header written without quotes is a pair.
func scalar(node ast.Node, pair bool) (text string, ok bool) {
	switch node := bare(node).(type) {
	case *ast.NullNode:
		return "", true
	case *ast.LiteralNode:
		return strings.TrimSpace(node.Value.Value), true
	case *ast.MappingNode:
		if len(node.Values) == 1 {
			return scalar(node.Values[0], pair)
		}
	case *ast.MappingValueNode:
		name, _ := scalar(node.Key, false)
		value, ok := scalar(node.Value, false)
		return name + ": " + value, ok && pair
	case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		return node.GetToken().Value, true
	}
	return "", false
}

// parseFlags fills a struct of flags.
func parseFlags(flags map[string][]string, into any) error {
	parser := kong.Must(into, kong.NoDefaultHelp())
	var args []string
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		i := slices.IndexFunc(parser.Model.Flags, func(f *kong.Flag) bool { return f.Name == name })
		if i < 0 || slices.Contains([]string{"seed", "dry-run", "env-file"}, name) {
			return fmt.Errorf("there is no setting %q here; docs/compare.md lists them", name)
		}
		flag := parser.Model.Flags[i]
		if len(flags[name]) > 1 && !flag.IsSlice() {
			return fmt.Errorf("%s takes one value, not a list", name)
		}
		kind := flag.Target.Type()
		if kind.Kind() == reflect.Pointer {
			kind = kind.Elem()
		}
		for _, value := range flags[name] {
			if digits := strings.TrimLeft(value, "0"); reflect.Zero(kind).CanInt() && digits != "" && strings.Trim(digits, "0123456789") == "" {
				value = digits // kong would read 010 as octal
			}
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
	Signed        evidenceFlags  `embed:""`
	Sending       sendingFlags   `embed:""`
}

// comparison resolves the settings. The files that they name are found from dir.
func (f *lanesFile) comparison(ctx context.Context, s settings, dir string) (c llmverify.Comparison, err error) {
	c.Accounts = map[string]llmverify.Limits{}
	for name, account := range f.Accounts {
		var limits limitFlags
		flags, err := account.flags()
		if err = cmp.Or(err, parseFlags(flags, &limits)); err == nil {
			c.Accounts[name], err = limits.limits()
		}
		if err != nil {
			return c, fmt.Errorf("the account %q: %w", name, err)
		}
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
	for name, path := range map[string]*string{
		"ca-file": &l.Lane.CAFile, "tokenizer": &l.Test.Tokenizer, "tensorseed-config": &l.Test.Catalogs.TensorseedConfig,
		"reference": &l.Against.Reference, "prices": &l.Sending.Prices,
		"tdx-policy": &l.Signed.TDX.TDXPolicy, "collateral": &l.Signed.Sources.Collateral.Collateral,
	} {
		if len(flags[name]) > 0 && *path != "" && !filepath.IsAbs(*path) {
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
	if err := l.Signed.apply(ctx, &e.Config); err != nil {
		return e, err
	}
	err = l.Against.apply(ctx, s, &e.Config)
	return e, err
}
