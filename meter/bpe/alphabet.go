package bpe

import (
	"strings"
	"sync"
)

// The byte alphabet is GPT-2's way to print bytes: a visible Latin-1 character
// stands for itself, and the other 68 bytes take U+0100 onwards, in order.
type byteAlphabet struct {
	runes [256]rune
	bytes [256 + 68]byte
}

var alphabet = sync.OnceValue(func() *byteAlphabet {
	var a byteAlphabet
	spare := rune(256)
	for b := range rune(256) {
		r := b
		if b <= ' ' || 0x7F <= b && b <= 0xA0 || b == 0xAD {
			r = spare
			spare++
		}
		a.runes[b], a.bytes[r] = r, byte(b)
	}
	return &a
})

func toAlphabet(s string) string {
	a := alphabet()
	var out strings.Builder
	for i := range len(s) {
		out.WriteRune(a.runes[s[i]])
	}
	return out.String()
}

// fromAlphabet returns the bytes that s spells, or s and false if it is not in the alphabet.
func fromAlphabet(s string) (string, bool) {
	a := alphabet()
	var out strings.Builder
	out.Grow(len(s))
	for _, r := range s {
		if int(r) >= len(a.bytes) || a.runes[a.bytes[r]] != r {
			return s, false
		}
		out.WriteByte(a.bytes[r])
	}
	return out.String(), true
}
