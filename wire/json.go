package wire

import (
	"encoding/json"
	"iter"
	"strings"

	"github.com/tidwall/gjson"
)

const byteOrderMark = "\ufeff"

// valid reports whether s is JSON. gjson is the faster but recurses, so long
// texts go to encoding/json, which stops at a depth of 10,000.
func valid(s string) bool {
	if len(s) <= 20_000 {
		return gjson.Valid(s)
	}
	return json.Valid([]byte(s))
}

// each yields the elements of an array, and nothing for any other value.
func each(list gjson.Result) iter.Seq[gjson.Result] {
	return func(yield func(gjson.Result) bool) {
		if list.IsArray() {
			list.ForEach(func(_, v gjson.Result) bool { return yield(v) })
		}
	}
}

// jsonText returns a string's value, or the source of any other value but null.
func jsonText(v gjson.Result) string {
	if v.Type == gjson.String || v.Type == gjson.Null {
		return v.Str
	}
	return v.Raw
}

func setFirst(to *string, s string) {
	if *to == "" {
		*to = s
	}
}

func setLast(to *string, s string) {
	if s != "" {
		*to = s
	}
}

// A joiner joins JSON strings. A server that slices UTF-16 can put the halves
// of a surrogate pair in two events, and decoding each alone would give U+FFFD.
type joiner struct {
	text []byte
	high string // the escape of a high surrogate that ended the last piece
}

// add appends v's text and returns it.
func (j *joiner) add(v gjson.Result) string {
	s := jsonText(v)
	if v.Type == gjson.String && len(v.Raw) > 2 && (j.high != "" || strings.HasSuffix(s, "\ufffd")) {
		raw := j.high + v.Raw[1:len(v.Raw)-1]
		j.high = ""
		if n := len(raw) - len(`\ud800`); n >= 0 && strings.HasSuffix(s, "\ufffd") && strings.EqualFold(raw[n:n+3], `\ud`) && strings.ContainsAny(raw[n+3:n+4], "89abAB") {
			raw, j.high = raw[:n], raw[n:]
		}
		s = gjson.Parse(`"` + raw + `"`).Str
	}
	j.text = append(j.text, s...)
	return s
}

func (j *joiner) String() string { return strings.ToValidUTF8(string(j.text), "") }

// mend closes JSON that was cut short, or returns "". It keeps the start of a
// cut text but drops any other cut value: half of a model's name or of a count
// would be a false one.
func mend(s string) string {
	var (
		closers  []byte
		safe     int // s[:safe] lacks only closers
		key      string
		afterKey bool
	)
scan:
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '{', '[':
			closers, safe, afterKey = append(closers, s[i]+2), i+1, false // ASCII puts each closer two on
		case '}', ']':
			if len(closers) <= 1 {
				return ""
			}
			closers, safe = closers[:len(closers)-1], i+1
		case ',':
			safe, afterKey = i, false
		case ':':
			afterKey = true
		case '"':
			end, whole := stringEnd(s, i)
			switch {
			case whole && afterKey:
				safe = end
			case whole:
				key = s[i+1 : end-1]
			case afterKey && (key == "content" || key == "text" || key == "delta"):
				s, safe = s[:end]+`"`, end+1
				break scan
			default:
				break scan
			}
			i = end - 1
		}
	}
	mended := []byte(s[:safe])
	for i := range closers {
		mended = append(mended, closers[len(closers)-1-i])
	}
	if !json.Valid(mended) {
		return ""
	}
	return string(mended)
}

// stringEnd returns the offset past the string that opens at s[i], or past the
// last whole escape or byte of one that is cut.
func stringEnd(s string, i int) (end int, whole bool) {
	for i++; i < len(s); {
		size := 1
		switch {
		case s[i] == '"':
			return i + 1, true
		case strings.HasPrefix(s[i:], `\u`):
			size = len(`\u0000`)
		case s[i] == '\\':
			size = 2
		}
		if i+size > len(s) {
			break
		}
		i += size
	}
	return i, false
}
