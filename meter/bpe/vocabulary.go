package bpe

import (
	"hash/maphash"
	"math/bits"
	"strings"
)

// A rank stands for a token and orders the merges: of all neighbouring parts of
// a piece, the two that spell the lowest rank are joined first. In OpenAI's
// vocabularies it is the token's id.
type rank = uint32

// noRank is above every rank, and leaves a byte of a uint32 free.
const noRank rank = 1<<24 - 1

// A vocabulary holds the tokens, and finds those that merging can make. It has
// no pointer per token, so it costs the garbage collector nothing.
type vocabulary struct {
	text   string   // all tokens, in order of id
	starts []uint32 // token i is text[starts[i]:starts[i+1]]
	ids    []int32  // by rank; nil if ranks are ids

	slots []slot        // open addressing, probed in order
	bytes [1 << 8]rank  // the one-byte tokens
	pairs [1 << 16]rank // the two-byte tokens
	joins joinFilter

	// Only a tokenizer.json sets these.
	unmerged    map[string]int // tokens that no merges make but that a whole piece may be
	lacksBytes  bool           // some byte has no token
	unknown     int            // the id given to such a byte, or -1 to drop it
	fuseUnknown bool           // a run of such bytes is one token
}

// A slot holds enough of a token to recognise most without a second memory access.
type slot struct {
	head uint64 // bytes 0 to 7, padded with zeros
	tail uint32 // bytes 8 to 11
	meta uint32 // rank<<8 | length, capped at 255; 0 in an empty slot
}

const slotBytes = 12

// newVocabulary returns a vocabulary of size tokens, none of them inserted yet.
func newVocabulary(size int, token func(id int) string) *vocabulary {
	v := &vocabulary{starts: make([]uint32, size+1), slots: make([]slot, size*7/4+1)}
	var text strings.Builder
	text.Grow(size * 8)
	for id := range size {
		text.WriteString(token(id))
		v.starts[id+1] = uint32(text.Len())
	}
	v.text = text.String()
	for i := range v.bytes {
		v.bytes[i] = noRank
	}
	for i := range v.pairs {
		v.pairs[i] = noRank
	}
	return v
}

func (v *vocabulary) token(id int) string {
	if id < 0 || id >= len(v.starts)-1 {
		return ""
	}
	return v.text[v.starts[id]:v.starts[id+1]]
}

func (v *vocabulary) id(r rank) int {
	if v.ids == nil {
		return int(r)
	}
	return int(v.ids[r])
}

// insert makes a token findable. Merging its bytes must give that one token:
// the encoder relies on it to skip the merging.
func (v *vocabulary) insert(token string, r rank) {
	switch len(token) {
	case 1:
		v.bytes[token[0]] = r
	case 2:
		v.pairs[pairIndex(token)] = r
	}
	head, tail := shortKey(token)
	hash := hashKey(head, tail, len(token))
	if len(token) > slotBytes {
		hash = maphash.String(seed, token)
	}
	i := v.home(hash)
	for v.slots[i].meta != 0 {
		i = v.after(i)
	}
	v.slots[i] = slot{head, tail, r<<8 | uint32(min(len(token), 255))}
	v.joins.add(token)
}

// find returns the rank of s[:n], or noRank. It is quickest when s goes on for
// slotBytes, so callers pass the rest of the text.
func (v *vocabulary) find(s string, n int) rank {
	var head uint64
	var tail uint32
	if len(s) >= slotBytes {
		mask := &keyMasks[min(n, slotBytes)]
		head, tail = load64(s)&mask.head, uint32(load64(s[4:])>>32)&mask.tail
	} else {
		head, tail = shortKey(s[:n])
	}
	hash := hashKey(head, tail, n)
	if n > slotBytes {
		hash = maphash.String(seed, s[:n])
	}
	size := uint8(min(n, 255))
	for i := v.home(hash); ; i = v.after(i) {
		at := &v.slots[i]
		if at.head == head && at.tail == tail && uint8(at.meta) == size &&
			(n <= slotBytes || v.token(v.id(at.meta>>8)) == s[:n]) {
			return at.meta >> 8
		}
		if at.meta == 0 {
			return noRank
		}
	}
}

func (v *vocabulary) home(hash uint64) int {
	i, _ := bits.Mul64(hash, uint64(len(v.slots)))
	return int(i)
}

func (v *vocabulary) after(i int) int {
	if i++; i < len(v.slots) {
		return i
	}
	return 0
}

// keyMasks[n] keeps the first n bytes of a key.
var keyMasks = func() (masks [slotBytes + 1]slot) {
	for n := range masks {
		masks[n] = slot{head: 1<<(8*n) - 1, tail: 1<<(8*max(n-8, 0)) - 1}
	}
	return masks
}()

func shortKey(s string) (head uint64, tail uint32) {
	var padded [slotBytes]byte
	copy(padded[:], s)
	return load64(padded[:]), uint32(load64(padded[4:]) >> 32)
}

// golden is 2^64 divided by the golden ratio, the usual multiplier for hashing.
const golden = 0x9E3779B97F4A7C15

var seed = maphash.MakeSeed()

// hashKey hashes a token that fits a slot. It is kept small enough to be inlined.
func hashKey(head uint64, tail uint32, n int) uint64 {
	h := (head + uint64(n)) * golden
	return (h ^ h>>32 ^ uint64(tail)) * golden
}

func pairIndex(s string) uint16 { return uint16(s[0]) | uint16(s[1])<<8 }

// load64 compiles to one little-endian load.
func load64[T string | []byte](s T) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}
