package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/llmverify/llm-verify/evidence"
)

// A clockFlag fixes the time by which evidence is judged.
type clockFlag struct {
	At time.Time `placeholder:"RFC3339" help:"Judge as of this time, for evidence that you stored."`
}

func (c clockFlag) now() time.Time {
	if c.At.IsZero() {
		return time.Now()
	}
	return c.At
}

func isURL(source string) bool { return strings.Contains(source, "://") }

// readSource reads a URL, or a file less any byte-order mark that an editor gave it.
func readSource(ctx context.Context, source string, limit int64) ([]byte, error) {
	if isURL(source) {
		resp, err := evidence.Over(nil).Get(ctx, evidence.Request{URL: source, Limit: limit})
		if err != nil {
			return nil, err
		}
		return resp.Body, nil
	}
	f, err := os.Open(source)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := evidence.ReadAtMost(f, limit, -1)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", source, err)
	case bytes.HasPrefix(data, []byte("\xff\xfe")), bytes.HasPrefix(data, []byte("\xfe\xff")):
		return nil, fmt.Errorf("%s is UTF-16; save it as UTF-8", source)
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF")), nil
}

// maxEvidence bounds a saved document, request or response.
const maxEvidence = 64 << 20

// readEvidence parses the file or URL that a flag names, or returns zero if it names none.
func readEvidence[T any](ctx context.Context, flag, source string, parse func([]byte) (T, error)) (value T, err error) {
	if source == "" {
		return value, nil
	}
	data, err := readSource(ctx, source, maxEvidence)
	if err == nil {
		value, err = parse(data)
	}
	if err != nil {
		return value, fmt.Errorf("%s: %w", flag, err)
	}
	return value, nil
}

func verbatim(data []byte) ([]byte, error) { return data, nil }

// parseEach applies parse to the values of a repeatable flag.
func parseEach[T any](flag string, texts []string, parse func(string) (T, error)) (values []T, err error) {
	for _, text := range texts {
		value, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		values = append(values, value)
	}
	return values, nil
}

// parseHeaders reads the last response in a dump, which may also hold a
// "100 Continue", redirects, or the marks of curl -v.
func parseHeaders(dump string) http.Header {
	h := http.Header{}
	for line := range strings.Lines(dump) {
		line = strings.TrimLeft(line, "< \t")
		if name, value, ok := strings.Cut(line, ":"); strings.HasPrefix(line, "HTTP/") {
			clear(h)
		} else if ok {
			h.Add(strings.TrimSpace(name), strings.TrimSpace(value))
		}
	}
	return h
}
