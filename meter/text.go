package meter

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/llmverify/llm-verify/meter/bpe"
)

// A density describes a tokenizer that we do not have by how much more than one
// token it spends on each kind of o200k_base token.
type density struct {
	rare    float64 // a word outside the 20,000 commonest tokens
	letter  float64 // each letter of a word past the fifth
	capital float64 // a word that starts with one
	glued   float64 // a word that a mark leads, as in "_name"
	digit   float64 // each digit past the first
	mark    float64 // each mark of a run past the first
	lineEnd float64 // marks with a line end after them
	foreign float64 // anything not ASCII

	below, above float64 // the doubt, as a share of the estimate
}

// densityOf gives weights fitted to recorded prompts and replies. The recordings
// have little that is not English, and little text for claude-4.7, so foreign is
// a judgement call and claude-4.7 follows the vendor's "about 30% more".
func densityOf(tokenizer string) density {
	switch tokenizer {
	case "claude":
		return density{rare: 0.5, glued: 0.5, lineEnd: 0.55, foreign: 0.6, below: 0.12, above: 0.15}
	case "claude-4.7":
		return density{rare: 0.5, letter: 0.3, capital: 0.6, glued: 0.5, mark: 0.35, lineEnd: 0.55, foreign: 0.6, below: 0.18, above: 0.2}
	case "gemini":
		return density{glued: 0.6, digit: 1, lineEnd: 0.9, foreign: 0.1, below: 0.08, above: 0.1}
	}
	// Honest open models have been seen at 1.53 times o200k_base.
	return density{digit: 0.5, below: 0.15, above: 0.55}
}

const commonTokens = 20_000

func (d *density) extra(id int, token string) (extra float64, foreign bool) {
	word := strings.TrimLeft(token, " ")
	if word == "" {
		return 0, false
	}
	first, last := word[0], word[len(word)-1]
	switch {
	case strings.ContainsFunc(word, func(r rune) bool { return r >= utf8.RuneSelf }):
		return d.foreign, true
	case isDigit(first):
		return d.digit * float64(len(word)-1), false
	case isLower(last) || isUpper(last):
		extra = d.letter * float64(max(0, len(word)-5))
		if id > commonTokens {
			extra += d.rare
		}
		if isUpper(first) {
			extra += d.capital
		} else if !isLower(first) {
			extra += d.glued
		}
		return extra, false
	}
	marks := strings.TrimSpace(word)
	if marks != "" && marks != word {
		extra = d.lineEnd
	}
	return extra + d.mark*float64(min(max(0, len(marks)-1), 3)), false
}

// pieceSize bounds the token ids held at once. A cut costs at most a token.
const pieceSize = 256 << 10

func (t *tally) text(s string) {
	if t.exact != nil {
		n := float64(t.exact.Count(s))
		if t.Tokenizer != nil || t.Model.Known {
			t.guess(n, n, n)
		} else { // a model that we do not know may have another vocabulary
			t.guess(n, 0.9*n, 1.15*n)
		}
		return
	}
	d, proxy := densityOf(t.Model.Tokenizer), bpe.O200k()
	var n, foreign float64
	for s != "" {
		cut := min(len(s), pieceSize)
		for cut < len(s) && cut < pieceSize+utf8.UTFMax && !utf8.RuneStart(s[cut]) {
			cut++
		}
		for _, id := range proxy.Encode(s[:cut]) {
			extra, isForeign := d.extra(id, proxy.Token(id))
			if n += 1 + extra; isForeign {
				foreign++
			}
		}
		s = s[cut:]
	}
	n *= float64(cmp.Or(t.Model.Density, 100)) / 100
	t.guess(n, n*(1-d.below)-0.3*foreign, n*(1+d.above)+0.7*foreign)
}
