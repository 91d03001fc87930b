package bpe

import "math/bits"

// A joinFilter knows where no token can reach across the start of a character of
// three or four bytes. The two sides of such a place merge independently, so a
// sentence of Chinese, which is one piece, falls into words that are mostly
// tokens. It may report a join that no token makes, which only costs time.
type joinFilter struct {
	// shapes has, for the bytes on either side of a place, a bit for each reach
	// of the tokens that cross it: 3*(left-1) + right-1, with each side capped at 3.
	shapes [256][32]uint16
	// seen is a Bloom filter of the bytes within that reach.
	seen [1 << 14]uint64
}

const wideLead = 0xE0 // the least first byte of a three-byte character

// shapeMasks keeps of a window the bytes that each shape covers.
var shapeMasks = [16]uint64{
	0x0000FFFF0000, 0x00FFFFFF0000, 0xFFFFFFFF0000,
	0x0000FFFFFF00, 0x00FFFFFFFF00, 0xFFFFFFFFFF00,
	0x0000FFFFFFFF, 0x00FFFFFFFFFF, 0xFFFFFFFFFFFF,
}

// window returns s[i-3:i+3], with zeros where s has no bytes.
func window(s string, i int) uint64 {
	if i >= 3 && i+5 <= len(s) {
		return load64(s[i-3:])
	}
	var padded [8]byte
	copy(padded[max(3-i, 0):], s[max(i-3, 0):])
	return load64(padded[:])
}

func joinBit(window uint64, shape int) (word int, bit uint64) {
	h := (window & shapeMasks[shape&15]) * golden
	return int(h >> 50), 1 << (h >> 44 & 63)
}

func (f *joinFilter) add(token string) {
	for i := 1; i < len(token); i++ {
		if token[i] >= wideLead {
			shape := 3*(min(i, 3)-1) + min(len(token)-i, 3) - 1
			f.shapes[token[i-1]][token[i]-wideLead] |= 1 << shape
			word, bit := joinBit(window(token, i), shape)
			f.seen[word] |= bit
		}
	}
}

// next returns the first place in s[from:end], after from, that no token
// crosses, or end.
func (f *joinFilter) next(s string, from, end int) int {
places:
	for i := from + 1; i < end; i++ {
		if s[i] < wideLead {
			continue
		}
		w := window(s, i)
		for shapes := f.shapes[s[i-1]][s[i]-wideLead]; shapes != 0; shapes &= shapes - 1 {
			if word, bit := joinBit(w, bits.TrailingZeros16(shapes)); f.seen[word]&bit != 0 {
				i += 2
				continue places
			}
		}
		return i
	}
	return end
}
