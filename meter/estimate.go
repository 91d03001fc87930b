package meter

import (
	"unicode"
	"unicode/utf8"
)

// EstimateText estimates a text's tokens from its shape alone, without loading
// a vocabulary. It aims at o200k_base; [Counter.Text] is exact where it can be.
func EstimateText(text string) int64 {
	// Costs are in hundredths of a token.
	var cost int64
	for i := 0; i < len(text); {
		start, c := i, text[i]
		run := func(in func(byte) bool) int64 {
			for i < len(text) && in(text[i]) {
				i++
			}
			return int64(i - start)
		}
		switch {
		case isLower(c) || isUpper(c):
			capitals := run(isUpper)
			letters := run(isLower)
			cost += 100 + 25*max(0, capitals-2) + 14*max(0, letters-7) + 25*max(0, letters-16)
		case isDigit(c):
			cost += 100 * ((run(isDigit) + 2) / 3)
		case isSpace(c):
			// One space joins the word after it, and a line end the mark before it.
			n := run(isSpace)
			joins := n == 1 && c == ' ' && i < len(text) && !isDigit(text[i]) || c == '\n' && start > 0 && isMark(text[start-1]) && text[i-1] == '\n'
			if !joins {
				cost += 100 + 3*n
			}
		case c < utf8.RuneSelf:
			if n := run(isMark); n == 1 && i < len(text) && (isLower(text[i]) || isUpper(text[i])) && start > 0 && text[start-1] != ' ' {
				cost += 35
			} else {
				cost += 100 + 25*min(max(0, n-2), 8) + 5*max(0, n-10)
			}
		default:
			r, size := utf8.DecodeRuneInString(text[i:])
			i += size
			switch {
			case size == 4:
				cost += 170
			case size == 2:
				cost += 32
			case r >= 0x2e80:
				cost += 78
			case unicode.IsLetter(r) || unicode.IsMark(r):
				cost += 42
			default:
				cost += 100
			}
		}
	}
	return (cost + 99) / 100
}

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }
func isMark(c byte) bool {
	return c < utf8.RuneSelf && !isLower(c) && !isUpper(c) && !isDigit(c) && !isSpace(c)
}
