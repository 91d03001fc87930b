package ledger

import (
	"strings"

	"github.com/tidwall/gjson"
)

// A namedColumn is a JSON key as it is spelled, with its meaning.
type namedColumn struct {
	key string
	column
}

// members puts an object's values in d.cells, and reports whether the object is well formed at its own
// level. It is three times as fast as validating and then walking with gjson, which set the speed of JSON ledgers.
func (d *decoder) members(object string, depth int) bool {
	s := skipSpace(object)
	if !strings.HasPrefix(s, "{") {
		return false
	}
	s = skipSpace(s[1:])
	for i := 0; !strings.HasPrefix(s, "}"); i++ {
		if i > 0 {
			if !strings.HasPrefix(s, ",") {
				return false
			}
			s = skipSpace(s[1:])
		}
		n, _ := stringLength(s)
		if n == 0 {
			return false
		}
		c := d.columnOf(s[:n], depth, i)
		if s = skipSpace(s[n:]); !strings.HasPrefix(s, ":") {
			return false
		}
		s = skipSpace(s[1:])
		if n = d.member(c, s, depth); n == 0 {
			return false
		}
		s = skipSpace(s[n:])
	}
	return skipSpace(s[1:]) == ""
}

// member takes the value that s starts with, and returns its length, or 0 if there is none.
func (d *decoder) member(c column, s string, depth int) int {
	if n, escaped := stringLength(s); n > 0 {
		if text := s[1 : n-1]; !escaped {
			d.set(c, text, depth)
		} else if c.field != fNone {
			d.set(c, unescape(s[:n]), depth)
		}
		return n
	}
	if strings.HasPrefix(s, "{") || strings.HasPrefix(s, "[") {
		n := nestedLength(s)
		d.set(c, s[:n], depth)
		return n
	}
	n := 0
	for n < len(s) && s[n] > '"' && s[n] != ',' && s[n] != '}' {
		n++
	}
	if text := s[:n]; c.field != fNone && n > 4 && text[n-4] == '.' && pointOf(text) == 0 {
		d.set(c, text+"0", depth) // JSON's 1.234 has one reading
	} else {
		d.set(c, text, depth)
	}
	return n
}

// columnOf looks up a quoted key. Most rows have the keys of the one before, in the same order.
func (d *decoder) columnOf(key string, depth, place int) column {
	last := &d.lastKeys[depth][place%len(d.lastKeys[depth])]
	if last.key != key {
		c, ok := d.keys[key]
		if !ok {
			c, _ = d.schema.lookUp(unescape(key))
			d.keys[key] = c
		}
		*last = namedColumn{key, c}
	}
	return last.column
}

func skipSpace(s string) string {
	for len(s) > 0 && s[0] <= ' ' {
		s = s[1:]
	}
	return s
}

// stringLength returns the length of the JSON string that s starts with, or 0 if there is none.
func stringLength(s string) (n int, escaped bool) {
	if !strings.HasPrefix(s, `"`) {
		return 0, false
	}
	for n = 1; n < len(s); n++ {
		switch s[n] {
		case '"':
			return n + 1, escaped
		case '\\':
			n, escaped = n+1, true
		}
	}
	return 0, false
}

// nestedLength returns the length of the object or list that s starts with, or 0 if it is not closed.
func nestedLength(s string) int {
	for n, depth := 0, 0; n < len(s); n++ {
		switch s[n] {
		case '"':
			length, _ := stringLength(s[n:])
			if length == 0 {
				return 0
			}
			n += length - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return n + 1
			}
		}
	}
	return 0
}

// unescape returns a JSON string's text. JSON within a string seldom escapes more than its quotation marks.
func unescape(quoted string) string {
	text := make([]byte, 0, 256)
	for i := 1; i < len(quoted)-1; i++ {
		if quoted[i] == '\\' {
			if i++; quoted[i] != '"' {
				return gjson.Parse(quoted).Str
			}
		}
		text = append(text, quoted[i])
	}
	return string(text)
}
