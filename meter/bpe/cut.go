package bpe

import "unicode/utf8"

// A cutRule finds places where a text can be cut so that the tokens of the two
// halves are the tokens of the whole, whatever comes before and after. Counting
// on many cores and counting a stream both rest on it.
//
// Every known word pattern ends a piece between a visible character and a blank,
// and between a letter or number and a line end or sign (except the apostrophe,
// which may start a contraction). None looks behind or further ahead there.
type cutRule struct {
	normalizes  bool            // characters may change class before they are split
	prefixSpace bool            // a half that starts with no space would be given one
	added       map[uint16]bool // pairs of bytes that an added token may span or depend on
}

// at reports whether s may be cut at i, where 0 < i < len(s). s need not be
// valid UTF-8, and may stop in the middle of a character.
func (c *cutRule) at(s string, i int) bool {
	after, _ := utf8.DecodeRuneInString(s[i:])
	next := classOf(after)
	if next&(space|punct|symbol) == 0 || after == '\'' || after == utf8.RuneError {
		return false
	}
	before, _ := utf8.DecodeLastRuneInString(s[:i])
	prev := classOf(before)
	if prev&space != 0 || next != blank && prev&(letter|number) == 0 {
		return false
	}
	if c.normalizes {
		// No normal form changes these, nor joins them to a neighbour.
		stable := before < utf8.RuneSelf || 0x4E00 <= before && before <= 0x9FFF
		if !stable || after != ' ' && after != '\n' && after != ',' && after != '。' {
			return false
		}
	}
	return (!c.prefixSpace || after == ' ') && !c.added[pairIndex(s[i-1:])]
}

// next returns the first cut at or after from, which is positive, or len(s).
func (c *cutRule) next(s string, from int) int {
	for i := from; i < len(s); i++ {
		if c.at(s, i) {
			return i
		}
	}
	return len(s)
}

// last returns the last cut in s, or 0.
func (c *cutRule) last(s string) int {
	for i := len(s) - 1; i > 0; i-- {
		if c.at(s, i) {
			return i
		}
	}
	return 0
}

// protect forbids the cuts that could change how an added token matches.
func (c *cutRule) protect(t addedToken) {
	if c.added == nil {
		c.added = map[uint16]bool{}
	}
	for i := 1; i < len(t.Content); i++ {
		c.added[pairIndex(t.Content[i-1:])] = true
	}
	first, last := uint16(t.Content[0]), uint16(t.Content[len(t.Content)-1])
	for b := range uint16(256) {
		if t.RStrip || t.SingleWord {
			c.added[last|b<<8] = true
		}
		if t.SingleWord {
			c.added[b|first<<8] = true
		}
	}
}
