package bpe

import "slices"

// merge appends the ranks of the tokens of s[:n] to out. Every byte must have a
// token. As with find, s should be the rest of the text.
func (v *vocabulary) merge(out []rank, s string, n int) []rank {
	if n <= shortPiece {
		return v.mergeShort(out, s, n)
	}
	for size := firstWindow; ; size *= 4 {
		if merged, ok := v.mergeWindows(out, s[:n], size); ok {
			return merged
		}
	}
}

const (
	// Up to shortPiece bytes, looking through all pairs beats keeping a tree of them.
	shortPiece = 64
	// firstWindow is eight times the longest token of OpenAI's vocabularies.
	firstWindow = 1024
)

func (v *vocabulary) mergeShort(out []rank, s string, n int) []rank {
	// Each array is indexed by the offset at which a part starts. A pair is the
	// rank of that part joined to the next, above the offset, so that the least
	// is the leftmost of the lowest rank.
	const none = noRank << 8
	var (
		parts, pairs [shortPiece]uint32
		next, prev   [shortPiece + 1]uint8
	)
	for i := range n {
		parts[i], pairs[i] = v.bytes[s[i]], none
		next[i], prev[i+1] = uint8(i+1), uint8(i)
		if i+1 < n {
			pairs[i] = v.pairs[pairIndex(s[i:])]<<8 | uint32(i)
		}
	}
	for {
		least := none
		for _, pair := range pairs[:n] {
			least = min(least, pair)
		}
		if least >= none {
			break
		}
		i := uint8(least)
		end := next[next[i]]
		parts[i], pairs[i], pairs[next[i]] = least>>8, none, none
		next[i], prev[end] = end, i
		if int(end) < n {
			pairs[i] = v.find(s[i:], int(next[end]-i))<<8 | uint32(i)
		}
		if i > 0 {
			p := prev[i]
			pairs[p] = v.find(s[p:], int(end-p))<<8 | uint32(p)
		}
	}
	for i := 0; i < n; i = int(next[i]) {
		out = append(out, parts[i])
	}
	return out
}

// mergeWindows merges a long piece a window at a time, in linear time. A row of
// tokens is the encoding of its text exactly when each neighbouring two, merged
// alone, stay those two. So the end of each window, which what follows may
// change, is merged again with the next, and the seam is checked. If a seam
// fails, ok is false and the caller tries a larger window.
func (v *vocabulary) mergeWindows(out []rank, s string, size int) (_ []rank, ok bool) {
	var (
		tree     mergeTree
		text     string // the last window merged; a run of one character repeats it
		ranks    []rank // what is kept of it
		kept     int    // and the length of that
		goodSeam = [2]rank{noRank, noRank}
	)
	for first := true; s != ""; first = false {
		if last := len(s) <= size; last || s[:size] != text {
			text = s[:min(size, len(s))]
			ranks, kept = tree.merge(v, ranks[:0], text), len(text)
			for !last && len(ranks) > 1 && kept > size*3/4 {
				kept -= len(v.token(v.id(ranks[len(ranks)-1])))
				ranks = ranks[:len(ranks)-1]
			}
		}
		if !first {
			if seam := [2]rank{out[len(out)-1], ranks[0]}; seam != goodSeam {
				if !slices.Equal(tree.merge(v, nil, v.token(v.id(seam[0]))+v.token(v.id(seam[1]))), seam[:]) {
					return nil, false
				}
				goodSeam = seam
			}
		}
		out = append(out, ranks...)
		s = s[kept:]
	}
	return out, true
}

// A mergeTree merges n bytes in O(n log n), and keeps its buffers for the next call.
type mergeTree struct {
	parts []part
	// least is a tournament: least[n+i] is rank<<32 | i for the pair that starts
	// at offset i, and least[k] is the lesser of least[2k] and least[2k+1].
	least []uint64
}

type part struct {
	rank       rank
	prev, next uint32
}

func (t *mergeTree) merge(v *vocabulary, out []rank, s string) []rank {
	n := uint32(len(s))
	t.parts = slices.Grow(t.parts[:0], len(s)+1)[:n+1]
	t.least = slices.Grow(t.least[:0], 2*len(s))[:2*n]
	parts, least := t.parts, t.least
	for i := range n {
		parts[i] = part{v.bytes[s[i]], i - 1, i + 1}
		pair := noRank
		if i+1 < n {
			pair = v.pairs[pairIndex(s[i:])]
		}
		least[n+i] = uint64(pair)<<32 | uint64(i)
	}
	for k := n - 1; k > 0; k-- {
		least[k] = min(least[2*k], least[2*k+1])
	}
	setPair := func(i uint32, pair rank) {
		best := uint64(pair)<<32 | uint64(i)
		for k := n + i; k > 0 && least[k] != best; k /= 2 {
			least[k] = best
			best = min(best, least[k^1])
		}
	}
	for rank(least[1]>>32) != noRank {
		i := uint32(least[1])
		gone := parts[i].next
		end := parts[gone].next
		parts[i].rank, parts[i].next, parts[end].prev = rank(least[1]>>32), end, i
		pair := noRank
		if end < n {
			pair = v.find(s[i:], int(parts[end].next-i))
		}
		setPair(gone, noRank)
		if i > 0 {
			p := parts[i].prev
			setPair(p, v.find(s[p:], int(end-p)))
		}
		setPair(i, pair)
	}
	for i := uint32(0); i < n; i = parts[i].next {
		out = append(out, parts[i].rank)
	}
	return out
}
