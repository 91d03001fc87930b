package bpe

import (
	"hash/maphash"
	"math/bits"
	"strings"
	"unicode/utf8"
)

// An encoder is the state of one goroutine within one call.
type encoder struct {
	*Tokenizer
	count int
	ids   []int // nil when only counting
	memo  memo  // nil when ids are kept
	ranks []rank
}

func (e *encoder) text(s string) {
	if !utf8.ValidString(s) {
		s = strings.Map(func(r rune) rune { return r }, s)
	}
	e.rawAdded.split(s, e.emit, func(s string) {
		for _, form := range e.forms {
			s = normalize(form, s)
		}
		e.normalAdded.split(s, e.emit, func(s string) { e.split(s, e.stages) })
	})
}

func (e *encoder) emit(id int) {
	e.count++
	if e.ids != nil {
		e.ids = append(e.ids, id)
	}
}

func (e *encoder) split(s string, stages []stage) {
	if len(stages) > 0 {
		stages[0](s, func(piece string) { e.split(piece, stages[1:]) })
		return
	}
	for v, scan := e.vocab, e.scan; s != ""; {
		n := scan(s)
		if r := v.find(s, n); r == noRank {
			e.piece(s, n)
		} else {
			e.emitRank(r)
		}
		s = s[n:]
	}
}

func (e *encoder) emitRank(r rank) {
	e.count++
	if e.ids != nil {
		e.ids = append(e.ids, e.vocab.id(r))
	}
}

// piece encodes s[:n], which find does not know.
func (e *encoder) piece(s string, n int) {
	v := e.vocab
	if id, ok := v.unmerged[s[:n]]; ok {
		e.emit(id)
		return
	}
	if v.lacksBytes && v.firstLacking(s[:n]) < n {
		e.lacking(s[:n])
		return
	}
	for from := 0; from < n; {
		to, r := v.joins.next(s, from, n), noRank
		if to-from < n {
			r = v.find(s[from:], to-from)
		}
		if r == noRank {
			e.merge(s[from:], to-from)
		} else {
			e.emitRank(r)
		}
		from = to
	}
}

func (e *encoder) merge(s string, n int) {
	var known *memoEntry
	if e.memo != nil {
		if known = e.memo.entry(s[:n]); known.text == s[:n] {
			e.count += known.count
			return
		}
	}
	e.ranks = e.vocab.merge(e.ranks[:0], s, n)
	for _, r := range e.ranks {
		e.emitRank(r)
	}
	if known != nil {
		*known = memoEntry{s[:n], len(e.ranks)}
	}
}

// lacking encodes a piece with bytes that have no token, as Hugging Face does:
// each becomes the unknown token or, without one, vanishes before merging.
func (e *encoder) lacking(s string) {
	v := e.vocab
	var known []byte
	flush := func() {
		if len(known) > 0 {
			e.merge(string(known), len(known))
			known = known[:0]
		}
	}
	for i := range len(s) {
		switch {
		case v.bytes[s[i]] != noRank:
			known = append(known, s[i])
		case v.unknown >= 0 && (!v.fuseUnknown || i == 0 || len(known) > 0):
			flush()
			e.emit(v.unknown)
		case s[i] >= utf8.RuneSelf:
			// What is left of this character does not break up a whole one before it.
			if _, size := utf8.DecodeLastRuneInString(s[:i]); size > 1 && v.find(s[i-size:], size) != noRank {
				flush()
			}
		}
	}
	flush()
}

// firstLacking returns the offset of the first byte of s with no token, or len(s).
func (v *vocabulary) firstLacking(s string) int {
	for i := range len(s) {
		if v.bytes[s[i]] == noRank {
			return i
		}
	}
	return len(s)
}

// A memo remembers the counts of pieces merged earlier in the same call: a text
// repeats its names. A new entry replaces whichever had its place.
type memo []memoEntry

type memoEntry struct {
	text  string
	count int
}

// newMemo sizes a memo for a text, up to 384 KB so that it stays in a core's cache.
func newMemo(textSize int) memo {
	if textSize < 2048 {
		return nil
	}
	return make(memo, 1<<min(bits.Len(uint(textSize/128)), 14))
}

func (m memo) entry(s string) *memoEntry {
	return &m[maphash.String(seed, s)&uint64(len(m)-1)]
}
