package bpe

import (
	"sync"
	"unicode"
	"unicode/utf8"
)

// A class is a kind of character that split patterns tell apart, or a set of them.
type class uint16

const (
	upper    class = 1 << iota // Lu, Lt
	lower                      // Ll
	caseless                   // Lm, Lo
	mark                       // M
	number                     // N
	punct                      // P
	symbol                     // S
	newline                    // CR and LF
	blank                      // all other white space
	other                      // controls, and what is private or unassigned

	letter = upper | lower | caseless
	space  = newline | blank
)

type classRange struct {
	lo, hi rune
	class  class
}

// classes holds 0 for most characters of class other, so that the pages of the
// empty planes are never touched. Every constructor calls loadClasses.
var classes [unicode.MaxRune + 1]class

var loadClasses = sync.OnceFunc(func() {
	fill := func(lo, hi, stride rune, c class) {
		for r := lo; r <= hi; r += stride {
			classes[r] = c
		}
	}
	fill(0, utf8.RuneSelf-1, 1, other)
	for table, c := range map[*unicode.RangeTable]class{
		unicode.Lu: upper, unicode.Lt: upper, unicode.Ll: lower, unicode.Lm: caseless, unicode.Lo: caseless,
		unicode.M: mark, unicode.N: number, unicode.P: punct, unicode.S: symbol, unicode.White_Space: blank,
	} {
		for _, r := range table.R16 {
			fill(rune(r.Lo), rune(r.Hi), rune(r.Stride), c)
		}
		for _, r := range table.R32 {
			fill(rune(r.Lo), rune(r.Hi), rune(r.Stride), c)
		}
	}
	for _, r := range unicode16 {
		fill(r.lo, r.hi, 1, r.class)
	}
	classes['\r'], classes['\n'] = newline, newline
})

func classOf(r rune) class {
	if c := classes[r]; c != 0 {
		return c
	}
	return other
}

// classAt returns the class and size of the character at s[i], or zeros at the
// end of s, which must be valid UTF-8.
func classAt(s string, i int) (class, int) {
	if i >= len(s) {
		return 0, 0
	}
	switch b := rune(s[i]); {
	case b < utf8.RuneSelf:
		return classes[b], 1
	case b < 0xE0:
		return classOf(b&0x1F<<6 | rune(s[i+1]&0x3F)), 2
	case b < 0xF0:
		return classOf(b&0x0F<<12 | rune(s[i+1]&0x3F)<<6 | rune(s[i+2]&0x3F)), 3
	}
	r, size := utf8.DecodeRuneInString(s[i:])
	return classOf(r), size
}

// skip returns the end of the run of characters in set that starts at s[i].
func skip(s string, i int, set class) int {
	for i < len(s) {
		c, size := classes[s[i]], 1
		if s[i] >= utf8.RuneSelf {
			c, size = classAt(s, i)
		}
		if c&set == 0 {
			break
		}
		i += size
	}
	return i
}
