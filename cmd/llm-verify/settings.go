package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	defaultEnvFile = ".env"
	maxEnvSize     = 1 << 20
)

// settings are the variables of a .env file, which beat the process's own.
type settings map[string]string

// readSettings passes over a missing file, as the Rust llm-verify does.
func readSettings(path string) (settings, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.IsDir() && path == defaultEnvFile {
		return nil, nil // a Python environment
	}
	s, err := parseSettings(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

// parseSettings reads NAME=value lines. Nothing is expanded, so a key may hold
// "$", and the first of two lines wins, as in the Rust llm-verify. Other programs
// share the file, so a line that cannot be read is an error only if it is ours.
func parseSettings(r io.Reader) (settings, error) {
	data, err := io.ReadAll(io.LimitReader(text(r), maxEnvSize+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxEnvSize:
		return nil, errors.New("a file of variables is at most 1 MiB")
	}
	s := settings{}
	for n, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), "\n") {
		name, value, found := strings.Cut(line, "=")
		words := strings.Fields(strings.ToUpper(name))
		if len(words) > 1 && (words[0] == "EXPORT" || words[0] == "SET") {
			words = words[1:]
		}
		if len(words) == 0 || words[0][0] == '#' {
			continue
		}
		name = strings.TrimPrefix(words[0], "$ENV:")
		value, closed := unquote(value)
		// The line is not quoted, since it may hold a key.
		switch ours, assigns := strings.Contains(name, "LLM_VERIFY_"), found && len(words) == 1 && !strings.ContainsAny(name, `:"'`); {
		case ours && !assigns && (len(words) > 1 || strings.ContainsAny(name, `:"'`)):
			return nil, fmt.Errorf("line %d should be NAME=value", n+1)
		case ours && !closed:
			return nil, fmt.Errorf("line %d has a quote that is curly or is not closed", n+1)
		case assigns:
			if _, seen := s[name]; !seen {
				s[name] = value
			}
		}
	}
	return s, nil
}

// text decodes a file that may begin with a byte-order mark.
func text(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

// unquote removes a value's quotes and the comment after it, and reports whether its quotes were in order.
func unquote(written string) (value string, closed bool) {
	written = strings.ReplaceAll(written, "\t#", " #")
	value = strings.TrimSpace(written)
	if value != "" && (value[0] == '"' || value[0] == '\'') {
		for end := 1; end < len(value); end++ {
			if value[end] != value[0] {
				continue
			}
			if rest := strings.TrimSpace(value[end+1:]); rest == "" || rest[0] == '#' && value[end+1] == ' ' {
				return value[1:end], true
			}
		}
	}
	value, _, _ = strings.Cut(written, " #")
	value = strings.TrimSpace(value)
	return value, strings.IndexAny(value, `"'“‘`) != 0
}

// A setting is a variable's value, and where it was found.
type setting struct {
	name, value string
	inFile      bool
}

// first returns the first of the variables that is not blank.
func (s settings) first(names ...string) setting {
	for _, name := range names {
		if value := s[strings.ToUpper(name)]; value != "" {
			return setting{name, value, true}
		}
		if value := strings.TrimSpace(os.Getenv(name)); value != "" {
			return setting{name, value, false}
		}
	}
	return setting{}
}

// beside returns a variable's value in the place where another was found.
func (s settings) beside(other setting, name string) string {
	if other.inFile {
		return s[name]
	}
	return strings.TrimSpace(os.Getenv(name))
}
