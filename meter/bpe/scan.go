package bpe

import (
	"math/bits"
	"strings"
	"unicode/utf8"
)

// A scanner returns the length of the first piece of s, which is valid UTF-8
// and not empty. Each one does the work of a split pattern, in linear time.
type scanner func(s string) int

// The parts that most patterns share.
const (
	contractions = `(?i:'s|'t|'re|'ve|'m|'ll|'d)`
	wordLead     = `[^\r\n\p{L}\p{N}]?`
	notLower     = `[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`
	notUpper     = `[\p{Ll}\p{Lm}\p{Lo}\p{M}]`
	lowerWord    = wordLead + notLower + `*` + notUpper + `+`
	upperWord    = wordLead + notLower + `+` + notUpper + `*`
	whiteSpace   = `\s*[\r\n]+|\s+(?!\S)|\s+`
)

// Patterns as tokenizer.json files spell them.
const (
	patternGPT2     = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	patternCL100k   = contractions + `|` + wordLead + `\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|` + whiteSpace
	patternQwen2    = contractions + `|` + wordLead + `\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|` + whiteSpace
	patternQwen35   = contractions + `|` + wordLead + `[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|` + whiteSpace
	patternO200k    = lowerWord + contractions + `?|` + upperWord + contractions + `?|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|` + whiteSpace
	patternTekken   = lowerWord + `|` + upperWord + `|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|` + whiteSpace
	patternDeepSeek = `[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_` + "`" + `{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|` + whiteSpace
	patternDigits   = `\p{N}{1,3}`
	patternCJK      = "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+"
)

// A knownPattern is a split pattern with a scanner of its own.
type knownPattern struct {
	scan  scanner
	words bool // it ends a piece wherever cutRule would cut
	gaps  bool // some text matches nothing, and scan returns that as a piece too
}

var knownPatterns = map[string]knownPattern{
	patternGPT2:     {scan: scanGPT2, words: true},
	patternCL100k:   {scan: scanCL100k, words: true},
	patternQwen2:    {scan: func(s string) int { return scanUncased(s, letter, 1) }, words: true},
	patternQwen35:   {scan: func(s string) int { return scanUncased(s, letter|mark, 1) }, words: true},
	patternO200k:    {scan: scanO200k, words: true},
	patternTekken:   {scan: func(s string) int { return scanCased(s, false, 1) }, words: true},
	patternDeepSeek: {scan: scanDeepSeek, words: true, gaps: true},
	patternDigits:   {scan: scanDigits, gaps: true},
	patternCJK:      {scan: scanCJK, gaps: true},
}

// signs is [^\s\p{L}\p{N}].
const signs = mark | punct | symbol | other

func scanWhole(s string) int  { return len(s) }
func scanCL100k(s string) int { return scanUncased(s, letter, 3) }

func scanO200k(s string) int {
	// Most pieces of most texts are an ASCII word, perhaps with a capital, after
	// at most one space or sign. Finding its end eight bytes at a time avoids a
	// mispredicted branch for each word.
	if len(s) > 16 && s[0] < utf8.RuneSelf {
		first := classes[s[0]]
		if first&(newline|number) == 0 {
			i := 1
			if first != lower && s[1]-'A' < 26 {
				i = 2
			}
			end := i + lowerRun(load64(s[i:]))
			if end == i+8 {
				for end < len(s) && s[end]-'a' < 26 {
					end++
				}
			}
			if (end > i || first == lower) && end < len(s) && s[end] < utf8.RuneSelf && s[end] != '\'' {
				return end
			}
		}
	}
	return scanCased(s, true, 3)
}

// lowerRun returns how many of the eight bytes of w, from the first, are in a-z.
func lowerRun(w uint64) int {
	const ones, high = 0x0101010101010101, 0x8080808080808080
	low := w &^ high
	in := (low + (0x80-'a')*ones) &^ (low + (0x7F-'z')*ones) &^ w
	return bits.TrailingZeros64(^in&high) / 8
}

// scanCased is the family of patternO200k, where a capital starts a new word.
func scanCased(s string, contracts bool, maxDigits int) int {
	first, size := classAt(s, 0)
	start := 0
	switch first {
	case number:
		return digitsEnd(s, maxDigits)
	case newline:
		return spaceEnd(s, true)
	case blank, punct, symbol, other:
		next, _ := classAt(s, size)
		if next&(letter|mark) != 0 {
			start = size
			break
		}
		if first == blank && (s[0] != ' ' || next&signs == 0) {
			return spaceEnd(s, true)
		}
		end := skip(s, size, signs)
		for end < len(s) && (s[end] == '\n' || s[end] == '\r' || s[end] == '/') {
			end++
		}
		return end
	}

	// A caseless character fits both halves of a word. If no lower-case letter
	// follows the first half, the pattern backs up to the last such character.
	end, lastCaseless := start, 0
	c, size := classAt(s, end)
	for c&(upper|caseless|mark) != 0 {
		end += size
		if c != upper {
			lastCaseless = end
		}
		c, size = classAt(s, end)
	}
	if c == lower {
		end = skip(s, end+size, lower|caseless|mark)
	} else if lastCaseless > 0 {
		end = lastCaseless
	}
	if contracts {
		end += contraction(s[end:], true)
	}
	return end
}

// scanUncased is the family of patternCL100k, where a word is any run of inWord.
func scanUncased(s string, inWord class, maxDigits int) int {
	if n := contraction(s, true); n > 0 {
		return n
	}
	first, size := classAt(s, 0)
	if first&inWord != 0 {
		return skip(s, size, inWord)
	}
	if first == number {
		return digitsEnd(s, maxDigits)
	}
	next, _ := classAt(s, size)
	switch {
	case first != newline && next&inWord != 0:
		return skip(s, size, inWord)
	case first&signs != 0, s[0] == ' ' && next&signs != 0:
		return skip(s, skip(s, size, signs&^inWord), newline)
	}
	return spaceEnd(s, true)
}

func scanGPT2(s string) int {
	if n := contraction(s, false); n > 0 {
		return n
	}
	start := 0
	if s[0] == ' ' {
		start = 1
	}
	c, _ := classAt(s, start)
	for _, set := range [...]class{letter, signs, number} {
		if c&set != 0 {
			return skip(s, start, set)
		}
	}
	return spaceEnd(s, false)
}

func scanDeepSeek(s string) int {
	first, size := classAt(s, 0)
	next, _ := classAt(s, size)
	switch {
	case first&(punct|symbol) != 0:
		end := size
		for size == 1 && end < len(s) && (s[end]|0x20)-'a' < 26 {
			end++
		}
		if end > size {
			return end
		}
		fallthrough
	case s[0] == ' ' && next&(punct|symbol) != 0:
		return skip(s, skip(s, size, punct|symbol), newline)
	case first&(letter|mark) != 0, first != newline && next&(letter|mark) != 0:
		return skip(s, size, letter|mark)
	case first&space != 0:
		return spaceEnd(s, true)
	}
	// Numbers and controls match nothing, except that the last may lead a word.
	end := skip(s, size, number|other)
	if c, _ := classAt(s, end); c&(letter|mark) != 0 {
		_, last := utf8.DecodeLastRuneInString(s[:end])
		end -= last
	}
	return end
}

func scanDigits(s string) int {
	if n := digitsEnd(s, 3); n > 0 {
		return n
	}
	return skip(s, 0, ^number)
}

func scanCJK(s string) int {
	return runEnd(s, func(r rune) bool { return 0x4E00 <= r && r <= 0x9FA5 || 0x3040 <= r && r <= 0x30FF })
}

// scanNumerals is the Digits pre-tokenizer. It asks Rust, not a pattern, what a
// number is, and so knows those added in Unicode 17.0, and the cuneiform ones
// that tokenizers 1.0 adds.
func scanNumerals(individual bool) scanner {
	isNumeral := func(r rune) bool {
		return classes[r] == number || 0x11DE0 <= r && r <= 0x11DE9 || 0x16FF4 <= r && r <= 0x16FF6 || isNewCuneiform(r)
	}
	return func(s string) int {
		if r, size := utf8.DecodeRuneInString(s); individual && isNumeral(r) {
			return size
		}
		return runEnd(s, isNumeral)
	}
}

func isNewCuneiform(r rune) bool {
	return r == 0x1246F || 0x12475 <= r && r <= 0x1247F || 0x12550 <= r && r <= 0x12686
}

// runEnd returns the offset of the first character that test tells from the one before.
func runEnd(s string, test func(rune) bool) int {
	first, _ := utf8.DecodeRuneInString(s)
	inside := test(first)
	for i, r := range s {
		if test(r) != inside {
			return i
		}
	}
	return len(s)
}

func digitsEnd(s string, limit int) int {
	end := 0
	for range limit {
		c, size := classAt(s, end)
		if c != number {
			break
		}
		end += size
	}
	return end
}

// spaceEnd matches \s+(?!\S)|\s+, and before those \s*[\r\n]+ if lines is set.
func spaceEnd(s string, lines bool) int {
	end, last, lineEnd := 0, 0, 0
	for end < len(s) {
		c, size := classes[s[end]], 1
		if s[end] >= utf8.RuneSelf {
			c, size = classAt(s, end)
		}
		if c&space == 0 {
			break
		}
		last = end
		end += size
		if c == newline {
			lineEnd = end
		}
	}
	switch {
	case lines && lineEnd > 0:
		return lineEnd
	case end < len(s) && last > 0:
		return last
	}
	return end
}

// contraction returns the length of the English contraction that starts s, or 0.
func contraction(s string, anyCase bool) int {
	if len(s) < 2 || s[0] != '\'' {
		return 0
	}
	var fold byte
	if anyCase {
		if strings.HasPrefix(s, "'ſ") { // the long s folds to s
			return len("'ſ")
		}
		fold = 0x20
	}
	switch a := s[1] | fold; a {
	case 's', 't', 'm', 'd':
		return 2
	case 'r', 'v', 'l':
		if len(s) > 2 && (a == 'l' && s[2]|fold == 'l' || a != 'l' && s[2]|fold == 'e') {
			return 3
		}
	}
	return 0
}
