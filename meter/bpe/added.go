package bpe

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// An addedToken is matched in the text as it stands, before any splitting.
type addedToken struct {
	ID         int    `json:"id"`
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"` // only where no word character touches it
	LStrip     bool   `json:"lstrip"`      // it swallows the white space before it
	RStrip     bool   `json:"rstrip"`      // and after it
	Normalized bool   `json:"normalized"`  // it is matched after normalisation
}

// addedTokens is a trie of added tokens. Node 0 is the root.
type addedTokens struct {
	starts [256]bool
	edges  map[int]int // node<<8 | byte, to the next node
	ends   map[int]addedToken
}

// with adds a token to a, which may be nil.
func (a *addedTokens) with(t addedToken) *addedTokens {
	if a == nil {
		a = &addedTokens{edges: map[int]int{}, ends: map[int]addedToken{}}
	}
	a.starts[t.Content[0]] = true
	node := 0
	for _, b := range []byte(t.Content) {
		edge := node<<8 | int(b)
		if a.edges[edge] == 0 {
			a.edges[edge] = len(a.edges) + 1
		}
		node = a.edges[edge]
	}
	a.ends[node] = t
	return a
}

// longest returns the longest token that starts s. Its Content is empty if none does.
func (a *addedTokens) longest(s string) (found addedToken) {
	for i, node := 0, 0; i < len(s); i++ {
		if node = a.edges[node<<8|int(s[i])]; node == 0 {
			break
		}
		if t, ok := a.ends[node]; ok {
			found = t
		}
	}
	return found
}

// split passes on, in order, the added tokens in s and the texts between them.
func (a *addedTokens) split(s string, token func(id int), text func(string)) {
	done := 0
	for i := 0; a != nil && i < len(s); i++ {
		if !a.starts[s[i]] {
			continue
		}
		t := a.longest(s[i:])
		if t.Content == "" {
			continue
		}
		start, end := i, i+len(t.Content)
		i = end - 1
		if t.SingleWord && touchesWord(s[:start], s[end:]) {
			continue
		}
		if t.LStrip && start > done {
			start = done + len(strings.TrimRightFunc(s[done:start], unicode.IsSpace))
		}
		if t.RStrip {
			end = skip(s, max(end, done), space)
		}
		if start > done {
			text(s[done:start])
		}
		token(t.ID)
		done = end
	}
	if done < len(s) {
		text(s[done:])
	}
}

// touchesWord reports whether \w matches the end of before or the start of after.
func touchesWord(before, after string) bool {
	isWord := func(r rune, _ int) bool {
		return classOf(r)&(letter|mark) != 0 ||
			unicode.In(standIn(r), unicode.Nd, unicode.Nl, unicode.Pc, unicode.Other_Alphabetic, unicode.Join_Control)
	}
	return isWord(utf8.DecodeLastRuneInString(before)) || isWord(utf8.DecodeRuneInString(after))
}
