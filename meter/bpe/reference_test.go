package bpe

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"
)

// fragments are what split patterns and vocabularies disagree about.
var fragments = []string{
	" ", " ", " ", "  ", "    ", "\t", "\n", "\n", "\r\n", "\r", "\n \n", "\v", "\f", "\u0085", "\u00a0", "\u2028", "\u3000", "\u200b", "\u180e", "\ufeff",
	"a", "e", "s", "t", "A", "I", "Z", "the", " the", "The", "HTTP", "camelCase", "internationalization", "ing", "re", "ll", "xqzj",
	"'", "'s", "'S", "'t", "'re", "'RE", "'ve", "'m", "'ll", "'lL", "'d", "'ſ", "’s", "'l", "'r",
	"0", "7", "42", "1234567", "٣", "²", "½", "Ⅷ", "７",
	".", ",", "/", "//", "_", "-", "(", ")", "{", "\"", "=", "<", ">", "$", "`", "@", "[", "...", "=====", "—", "€", "。", "，", "、", "・", "゛", "＇",
	"\x00", "\x04", "\x1c", "\x1d", "\x7f", "\u00ad", "\ufffd", "\U000e0100", "\U00040000", "\U0010ffff",
	"é", "É", "e\u0301", "\u0301", "\u0323", "\u0338", "ǅ", "ʰ", "ʕ", "ß", "İ", "\u212a", "\u212b", "ﬁ", "\u0958",
	"привет", "Мир", "Ωμέγα", "مرحبا", "नमस्ते", "สวัสดี", "ភាសា", "한국어", "\u1112\u1161", "\u11ab", "ひらがな", "カタカナ",
	"的", "中", "国", "我们", "模型", "一个", "可以", "问题", "龘", "龦", "𠮷", "😀", "👩‍💻", "🇨🇳", "❤️",
	"\u1c89", "\u1c8a", "\U00010d40", "\U0002ebf0", "\u0897", "\U0001fae9", "\U000323b0", "\U00011de0",
	"<|endoftext|>", "<|im_start|>", "<|im_", "<left>", "<right>", "solo", "two words",
}

// randomText joins up to n fragments, runs of them and arbitrary characters.
func randomText(rng *rand.Rand, n int) string {
	var b strings.Builder
	for range rng.IntN(n + 1) {
		switch fragment := fragments[rng.IntN(len(fragments))]; rng.IntN(40) {
		case 0:
			b.WriteString(strings.Repeat(fragment, rng.IntN(40)))
		case 1:
			b.WriteRune(rng.Int32N(unicode.MaxRune + 1))
		case 2, 3:
			b.WriteRune(rng.Int32N(0x20000))
		case 4, 5:
			b.WriteRune(0x4E00 + rng.Int32N(0x5200))
		case 6, 7, 8, 9:
			b.WriteRune(rng.Int32N(128))
		default:
			b.WriteString(fragment)
		}
	}
	return b.String()
}

func randomTexts(seed uint64, count, size int) []string {
	rng := rand.New(rand.NewPCG(seed, 0))
	texts := make([]string, count)
	for i := range texts {
		texts[i] = randomText(rng, size)
	}
	return texts
}

func pieces(split stage, s string) (all []string) {
	split(s, func(piece string) { all = append(all, piece) })
	return all
}

func mustRegexpStage(t testing.TB, pattern string) stage {
	t.Helper()
	loadClasses()
	split, err := regexpStage(pattern, "Isolated", false)
	if err != nil {
		t.Fatal(err)
	}
	return split
}

// naiveMerge is the definition of BPE: join the leftmost pair of the lowest rank until none is left.
func naiveMerge(piece string, rankOf func(left, right string) (int, bool)) []string {
	var parts []string
	for i := range len(piece) {
		parts = append(parts, piece[i:i+1])
	}
	for {
		best, at := 0, -1
		for i := range len(parts) - 1 {
			if r, ok := rankOf(parts[i], parts[i+1]); ok && (at < 0 || r < best) {
				best, at = r, i
			}
		}
		if at < 0 {
			return parts
		}
		parts = slices.Replace(parts, at, at+2, parts[at]+parts[at+1])
	}
}

// reference returns a slow encoder for one of OpenAI's vocabularies.
func reference(t testing.TB, tok *Tokenizer, pattern string) func(string) []int {
	ids := map[string]int{}
	for id := 0; tok.Token(id) != ""; id++ {
		ids[tok.Token(id)] = id
	}
	split := mustRegexpStage(t, pattern)
	return func(text string) (out []int) {
		split(string([]rune(text)), func(piece string) {
			for _, part := range naiveMerge(piece, func(left, right string) (int, bool) {
				id, ok := ids[left+right]
				return id, ok
			}) {
				out = append(out, ids[part])
			}
		})
		return out
	}
}

func checkEncoding(t testing.TB, tok *Tokenizer, text string, want []int) {
	t.Helper()
	if got := tok.Encode(text); !slices.Equal(got, want) {
		i := 0
		for i < min(len(got), len(want)) && got[i] == want[i] {
			i++
		}
		around := func(ids []int) (tokens []string) {
			for _, id := range ids[max(i-3, 0):min(i+5, len(ids))] {
				tokens = append(tokens, tok.Token(id))
			}
			return tokens
		}
		t.Fatalf("%s: %+.200q differs at token %d: got %+q, want %+q", tok.Name(), text, i, around(got), around(want))
	}
	if got := tok.Count(text); got != len(want) {
		t.Fatalf("%s: Count(%+.200q) = %d, want %d", tok.Name(), text, got, len(want))
	}
}

func TestScannersMatchTheirPatterns(t *testing.T) {
	texts := randomTexts(1, 4000, 16)
	for pattern, known := range knownPatterns {
		split := mustRegexpStage(t, pattern)
		for _, text := range texts {
			if got, want := pieces(known.scan.stage, text), pieces(split, text); !slices.Equal(got, want) {
				t.Fatalf("%s\nsplits %+q\n got %+q\nwant %+q", pattern, text, got, want)
			}
		}
	}
}

func TestEncodeMatchesReference(t *testing.T) {
	texts := randomTexts(2, 3000, 30)
	texts = append(texts, strings.Join(texts[:300], ""), "a\xffb\xe4\xb8 \xed\xa0\x80")
	for _, run := range []string{"a", " ", " \n", "=", "ab", "哈"} {
		texts = append(texts, strings.Repeat(run, 1500/len(run))+"x")
	}
	for pattern, tok := range map[string]*Tokenizer{patternO200k: O200k(), patternCL100k: CL100k()} {
		encode := reference(t, tok, pattern)
		for _, text := range texts {
			checkEncoding(t, tok, text, encode(text))
		}
	}
}

func FuzzEncode(f *testing.F) {
	for _, text := range randomTexts(3, 20, 20) {
		f.Add(text)
	}
	encode := reference(f, O200k(), patternO200k)
	f.Fuzz(func(t *testing.T, text string) {
		text = text[:min(len(text), 400)]
		want := encode(text)
		checkEncoding(t, O200k(), text, want)
		checkCuts(t, O200k(), text)
	})
}

// checkCuts cuts text at every place that the rule allows.
func checkCuts(t testing.TB, tok *Tokenizer, text string) {
	t.Helper()
	var ids []int
	for rest := text; rest != ""; {
		n := tok.cuts.next(rest, 1)
		ids, rest = append(ids, tok.Encode(rest[:n])...), rest[n:]
	}
	checkEncoding(t, tok, text, ids)
}
