package seal

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// maxDepth is the deepest nesting that is read. Tool schemas reach about twenty.
const maxDepth = 128

// Canonical returns the bytes that a SEAL signer signs for a JSON value.
//
// The specification calls this RFC 8785, but the signer goes through a
// JavaScript object, and so differs in two ways: keys that are array indices
// come first, in numeric order, and a lone surrogate is kept, as an escape.
func Canonical(data []byte) ([]byte, error) { return canonicalWithout(data) }

func canonicalWithout(data []byte, omit ...string) ([]byte, error) {
	if !json.Valid(data) {
		return nil, errors.New("not valid JSON")
	}
	return appendCanonical(make([]byte, 0, len(data)), gjson.ParseBytes(data), 0, omit)
}

func appendCanonical(out []byte, value gjson.Result, depth int, omit []string) (_ []byte, err error) {
	switch {
	case depth > maxDepth:
		return nil, fmt.Errorf("JSON nested more than %d deep", maxDepth)
	case value.IsObject():
		out = append(out, '{')
		for i, m := range members(value, omit) {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = appendCanonical(append(appendString(out, m.key), ':'), m.value, depth+1, nil); err != nil {
				return nil, err
			}
		}
		return append(out, '}'), nil
	case value.IsArray():
		out = append(out, '[')
		for i, item := range value.Array() {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = appendCanonical(out, item, depth+1, nil); err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	case value.Type == gjson.String:
		return appendString(out, appendUnits(nil, value.Raw)), nil
	case value.Type != gjson.Number:
		return append(out, value.Raw...), nil
	case math.IsInf(value.Num, 0):
		return append(out, "null"...), nil
	case value.Num == 0:
		return append(out, '0'), nil
	}
	number, err := json.Marshal(value.Num) // prints as ECMAScript does
	return append(out, number...), err
}

type member struct {
	key   []uint16
	index uint64 // the key as an array index, or notIndex
	value gjson.Result
}

const notIndex = math.MaxUint32

// members returns an object's members in the signer's order. Of repeated keys the last counts.
func members(object gjson.Result, omit []string) (list []member) {
	object.ForEach(func(key, value gjson.Result) bool {
		index, err := strconv.ParseUint(key.Str, 10, 32)
		if err != nil || strconv.FormatUint(index, 10) != key.Str {
			index = notIndex
		}
		if !slices.Contains(omit, key.Str) {
			list = append(list, member{appendUnits(nil, key.Raw), index, value})
		}
		return true
	})
	slices.Reverse(list)
	slices.SortStableFunc(list, func(a, b member) int { return cmp.Or(cmp.Compare(a.index, b.index), slices.Compare(a.key, b.key)) })
	return slices.CompactFunc(list, func(a, b member) bool { return slices.Equal(a.key, b.key) })
}

// The two-character escapes of JSON, and what they stand for.
const (
	escapes = `"\bfnrt/`
	escaped = "\"\\\b\f\n\r\t/"
)

// appendUnits decodes a valid JSON string to UTF-16, which, unlike a Go
// string, can hold half of a surrogate pair.
func appendUnits(units []uint16, quoted string) []uint16 {
	units = slices.Grow(units, len(quoted))
	for s := quoted[1 : len(quoted)-1]; s != ""; {
		switch {
		case s[0] != '\\':
			r, size := utf8.DecodeRuneInString(s)
			units, s = utf16.AppendRune(units, r), s[size:]
		case s[1] == 'u':
			unit, _ := strconv.ParseUint(s[2:6], 16, 16)
			units, s = append(units, uint16(unit)), s[6:]
		default:
			units, s = append(units, uint16(escaped[strings.IndexByte(escapes, s[1])])), s[2:]
		}
	}
	return units
}

func appendString(out []byte, units []uint16) []byte {
	out = append(out, '"')
	for i := 0; i < len(units); i++ {
		r := rune(units[i])
		if utf16.IsSurrogate(r) && i+1 < len(units) {
			if pair := utf16.DecodeRune(r, rune(units[i+1])); pair != utf8.RuneError {
				r = pair
				i++
			}
		}
		if r >= ' ' && r != '"' && r != '\\' && !utf16.IsSurrogate(r) {
			out = utf8.AppendRune(out, r)
		} else if at := strings.IndexRune(escaped, r); at >= 0 {
			out = append(out, '\\', escapes[at])
		} else {
			out = fmt.Appendf(out, `\u%04x`, r)
		}
	}
	return append(out, '"')
}

// decodeCanonical reads a signed value from its canonical form, so that what
// is believed is what was signed, whatever keys the sender repeated.
func decodeCanonical(data []byte, into any) (canonical []byte, err error) {
	if canonical, err = Canonical(data); err != nil {
		return nil, err
	}
	return canonical, json.Unmarshal(canonical, into)
}

// Digest returns "sha256:" and the hash of data in hex, as receipts write it.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// unwrap removes the "data" member in which a router wraps its answers.
func unwrap(body []byte) []byte {
	if data := gjson.GetBytes(body, "data"); data.IsObject() || data.IsArray() {
		return []byte(data.Raw)
	}
	return body
}
