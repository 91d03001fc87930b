// Package canon writes and reads Tensorseed's canonical JSON: keys sorted by
// byte, no white space, and strings and floats as Rust's serde_json writes
// them. Neither encoding/json nor RFC 8785 gives those bytes.
package canon

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxDepth is serde_json's limit on nesting.
const maxDepth = 128

// Marshal returns the canonical JSON of v, less the top-level members named in omit.
func Marshal(v any, omit ...string) ([]byte, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return Rewrite(data, omit...)
}

// Rewrite returns the canonical form of a JSON text, less the top-level members
// named in omit. It refuses a repeated key and bytes that are not UTF-8, which
// different parsers read differently.
func Rewrite(data []byte, omit ...string) ([]byte, error) {
	if !json.Valid(data) {
		return nil, json.Unmarshal(data, new(json.RawMessage))
	}
	if !utf8.Valid(data) {
		return nil, errors.New("the JSON is not UTF-8")
	}
	r := rewriter{rest: data, out: make([]byte, 0, len(data)), omit: omit}
	err := r.value(0)
	return r.out, err
}

// Hash returns the SHA-256 of data in lowercase hex.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// IsHex reports whether s is exactly n lowercase hex digits.
func IsHex(s string, n int) bool {
	for i := range len(s) {
		if c := s[i]; c-'0' > 9 && c-'a' > 5 {
			return false
		}
	}
	return len(s) == n
}

// A rewriter consumes text that json.Valid has accepted.
type rewriter struct {
	rest, out []byte
	omit      []string
}

// peek skips white space and separators, and returns the byte after them.
func (r *rewriter) peek() byte {
	for strings.IndexByte(" \t\r\n,:", r.rest[0]) >= 0 {
		r.rest = r.rest[1:]
	}
	return r.rest[0]
}

func (r *rewriter) take(n int) []byte {
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *rewriter) value(depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("the JSON is nested more than %d deep", maxDepth)
	}
	switch r.peek() {
	case '{':
		return r.object(depth)
	case '[':
		r.out = append(r.out, r.take(1)...)
		for first := true; r.peek() != ']'; first = false {
			if !first {
				r.out = append(r.out, ',')
			}
			if err := r.value(depth + 1); err != nil {
				return err
			}
		}
		r.out = append(r.out, r.take(1)...)
		return nil
	case '"':
		r.out = appendString(r.out, r.text())
		return nil
	}
	return r.literal()
}

func (r *rewriter) object(depth int) error {
	type member struct {
		key        string
		start, end int // in the object's own text
	}
	var members []member
	start := len(r.out)
	for r.take(1); r.peek() != '}'; {
		m := member{key: r.text(), start: len(r.out) - start}
		r.out = append(appendString(r.out, m.key), ':')
		if err := r.value(depth + 1); err != nil {
			return err
		}
		m.end = len(r.out) - start
		members = append(members, m)
	}
	r.take(1)

	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.key, b.key) })
	text := bytes.Clone(r.out[start:])
	r.out = append(r.out[:start], '{')
	for i, m := range members {
		if i > 0 && m.key == members[i-1].key {
			return fmt.Errorf("duplicate field %q", m.key)
		}
		if depth == 0 && slices.Contains(r.omit, m.key) {
			continue
		}
		if len(r.out) > start+1 {
			r.out = append(r.out, ',')
		}
		r.out = append(r.out, text[m.start:m.end]...)
	}
	r.out = append(r.out, '}')
	return nil
}

func (r *rewriter) text() (s string) {
	end, escaped := 1, false
	for ; r.rest[end] != '"'; end++ {
		if r.rest[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	quoted := r.take(end + 1)
	if !escaped {
		return string(quoted[1:end])
	}
	_ = json.Unmarshal(quoted, &s) // json.Valid has accepted it
	return s
}

// literal copies true, false, null or a 64-bit integer, and rewrites any other number.
func (r *rewriter) literal() error {
	end := bytes.IndexAny(r.rest, " \t\r\n,]}")
	if end < 0 {
		end = len(r.rest)
	}
	s := string(r.take(end))
	_, notUnsigned := strconv.ParseUint(s, 10, 64)
	if n, err := strconv.ParseInt(s, 10, 64); s[0] > '9' || notUnsigned == nil || err == nil && n < 0 {
		r.out = append(r.out, s...)
		return nil
	}
	f, err := strconv.ParseFloat(s, 64)
	if err != nil {
		return fmt.Errorf("the number %.40s is out of range", s)
	}
	r.out = AppendFloat(r.out, f)
	return nil
}

func appendString(out []byte, s string) []byte {
	out = append(out, '"')
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			out = append(out, c)
		} else if j := strings.IndexByte("\"\\\b\f\n\r\t", c); j >= 0 {
			out = append(out, '\\', `"\bfnrt`[j])
		} else {
			out = fmt.Appendf(out, `\u%04x`, c)
		}
	}
	return append(out, '"')
}

// AppendFloat appends the shortest digits that read back as f: plain, with a
// point, from 1e-5 up to 1e16, and with an unpadded exponent outside that.
func AppendFloat(out []byte, f float64) []byte {
	if abs := math.Abs(f); abs != 0 && (abs < 1e-5 || abs >= 1e16) {
		return append(out, strings.Replace(strconv.FormatFloat(f, 'e', -1, 64), "e-0", "e-", 1)...)
	}
	out = strconv.AppendFloat(out, f, 'f', -1, 64)
	if f == math.Trunc(f) {
		out = append(out, ".0"...)
	}
	return out
}
