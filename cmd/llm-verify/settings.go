package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const defaultEnvFile = ".env"

// settings are the variables of a .env file, which beat the process's own.
type settings map[string]string

// readSettings reads KEY=value lines. Nothing is expanded, so a key may hold
// "$", and the first of two lines wins, as in the Rust llm-verify.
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
	s := settings{}
	lines := bufio.NewScanner(text(f))
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		name, value, found := strings.Cut(strings.TrimPrefix(strings.TrimSpace(lines.Text()), "export "), "=")
		name = strings.ToUpper(strings.TrimSpace(name))
		if _, seen := s[name]; found && !seen && !strings.HasPrefix(name, "#") {
			s[name] = unquote(strings.TrimSpace(value))
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return s, nil
}

// text decodes a file that may begin with a byte-order mark.
func text(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

func unquote(value string) string {
	if value != "" && (value[0] == '"' || value[0] == '\'') {
		if end := strings.LastIndexByte(value, value[0]); end > 0 {
			return value[1:end]
		}
	}
	value, _, _ = strings.Cut(" "+value, " #")
	return strings.TrimSpace(value)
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
