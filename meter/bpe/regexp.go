package bpe

import (
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/dlclark/regexp2/v2"
)

// regexpStage splits by a pattern that has no scanner. The behaviours are those
// of Hugging Face's Split: they say what becomes of the matches.
func regexpStage(pattern, behavior string, invert bool) (stage, error) {
	// joins reports whether a span is added to the piece before it.
	joins, ok := map[string]func(previous, match bool) bool{
		"Isolated":           func(_, _ bool) bool { return false },
		"Removed":            func(_, _ bool) bool { return false },
		"Contiguous":         func(previous, match bool) bool { return previous == match },
		"MergedWithPrevious": func(previous, match bool) bool { return match && !previous },
		"MergedWithNext":     func(previous, match bool) bool { return previous && !match },
	}[behavior]
	if !ok {
		return nil, fmt.Errorf("split behavior %q is not supported", behavior)
	}
	re, err := compilePattern(pattern)
	if err != nil {
		return nil, fmt.Errorf("split pattern %.200q is not supported: %w", pattern, err)
	}
	return func(s string, yield func(string)) {
		start, end, previous := 0, 0, false
		flush := func() {
			if end > start && (behavior != "Removed" || !previous) {
				yield(s[start:end])
			}
			start = end
		}
		eachSpan(re, s, func(to int, match bool) {
			if match = match != invert; !joins(previous, match) {
				flush()
			}
			end, previous = to, match
		})
		flush()
	}, nil
}

// eachSpan reports where each match of re in s ends, and each gap between them.
func eachSpan(re *regexp2.Regexp, s string, span func(end int, match bool)) {
	runes := []rune(s)
	for i, r := range runes {
		runes[i] = standIn(r)
	}
	index, offset := 0, 0
	advance := func(to int) int {
		for ; index < to; index++ {
			_, size := classAt(s, offset)
			offset += size
		}
		return offset
	}
	// Matching fails only at a limit of time or stack, and re has neither.
	for m, _ := re.FindRunesMatch(runes); m != nil; m, _ = re.FindNextMatch(m) {
		if m.RuneIndex > index {
			span(advance(m.RuneIndex), false)
		}
		span(advance(m.RuneIndex+m.RuneLength), true)
	}
	if offset < len(s) {
		span(len(s), false)
	}
}

// standIn replaces a character that regexp2, which uses Go's tables, may class
// wrongly with an old and rare one of the right class.
func standIn(r rune) rune {
	if r < unicode16[0].lo {
		return r
	}
	i, _ := slices.BinarySearchFunc(unicode16[:], r, func(c classRange, r rune) int { return int(c.hi - r) })
	if i == len(unicode16) || r < unicode16[i].lo {
		return r
	}
	return standIns[unicode16[i].class]
}

var standIns = map[class]rune{
	upper: 0x10400, lower: 0x10428, caseless: 0x10450, mark: 0x1D167,
	number: 0x104A0, punct: 0x10100, symbol: 0x1D000, other: 0x10FFFF,
}

func compilePattern(pattern string) (*regexp2.Regexp, error) {
	if pattern == "" || len(pattern) > maxPatternSize {
		return nil, fmt.Errorf("it must have 1 to %d bytes", maxPatternSize)
	}
	translated, err := fromOniguruma(pattern)
	if err != nil {
		return nil, err
	}
	// The group keeps regexp2 from substituting the faulty generated matchers
	// that tiktoken-go registers for OpenAI's patterns. In Oniguruma, ^ and $
	// match at every line.
	return regexp2.Compile("(?:"+translated+")", regexp2.Multiline, regexp2.OptionMaxBacktrackingStackSize(-1))
}

// patternToken matches an escape, a repeat with a + after it, or a character.
var patternToken = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)\\[pPx]\{[^}]*\}|\\x[[:xdigit:]]{2}|\\u[[:xdigit:]]{4}|\\.|(?:[?*+]|\{[\d,]+\})\+|&&|\[[:^]|.`)
})

// fromOniguruma rewrites what Hugging Face's engine has and regexp2 lacks: a
// class within a class, and a + after a repeat. It refuses the class syntax that
// regexp2 would accept but read differently.
func fromOniguruma(pattern string) (string, error) {
	var (
		out    []byte
		atom   int   // where in out the last thing that can be repeated starts
		groups []int // where the open groups start
		depth  int   // of classes
	)
	for _, token := range patternToken().FindAllString(pattern, -1) {
		switch {
		case depth > 0 && (token == "&&" || token == "[^" || token == "[:"):
			return "", fmt.Errorf("it has %q inside a character class", token)
		case token[0] == '[':
			if depth++; depth > 1 {
				continue
			}
			atom = len(out)
		case depth > 0:
			if token == "]" {
				if depth--; depth > 0 {
					continue
				}
			}
		case token == "(":
			groups = append(groups, len(out))
		case token == ")" && len(groups) > 0:
			atom, groups = groups[len(groups)-1], groups[:len(groups)-1]
		case token == "?+" || token == "*+" || token == "++": // possessive
			out, token = slices.Insert(out, atom, []byte("(?>")...), token[:1]+")"
		case token[0] == '{' && len(token) > 1: // not possessive, but repeated
			out, token = slices.Insert(out, atom, []byte("(?:")...), token[:len(token)-1]+")+"
		default:
			atom = len(out)
		}
		out = append(out, token...)
	}
	return string(out), nil
}
