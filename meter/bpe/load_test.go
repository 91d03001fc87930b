package bpe

import (
	"bytes"
	"encoding/json"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const tiny = `{"added_tokens":[{"id":6,"content":"<end>"}],"normalizer":null,"pre_tokenizer":{"type":"ByteLevel"},
"model":{"type":"BPE","vocab":{"a":0,"b":1,"Ġ":2,"ab":3,"Ġab":4,"ba":5},"merges":["a b","Ġ ab"]}}`

func TestLoad(t *testing.T) {
	for name, test := range map[string]struct {
		old, new string
		want     []int
	}{
		"as it is":        {want: []int{1, 0, 6, 3, 4}},
		"byte-order mark": {`{"added`, "\uFEFF" + `{"added`, []int{1, 0, 6, 3, 4}},
		"merges as pairs": {`["a b","Ġ ab"]`, `[ ["a","b"],["Ġ","ab"]]`, []int{1, 0, 6, 3, 4}},
		"no merges":       {`["a b","Ġ ab"]`, `null`, []int{1, 0, 6, 0, 1, 2, 0, 1}},
		"ignore_merges":   {`"merges"`, `"ignore_merges":true,"merges"`, []int{5, 6, 3, 4}},
		"unknown token":   {`"merges"`, `"unk_token":"ba","merges"`, []int{1, 0, 6, 0, 5, 1, 4}},
	} {
		t.Run(name, func(t *testing.T) {
			tok := mustLoad(t, []byte(strings.Replace(tiny, test.old, test.new, 1)))
			checkEncoding(t, tok, "ba<end>azb ab", test.want)
			if got := tok.Token(4) + tok.Token(6); got != " ab<end>" {
				t.Errorf("tokens 4 and 6 are %q", got)
			}
		})
	}
}

func TestLoadNamesTheCause(t *testing.T) {
	const byteLevel = `{"type":"ByteLevel"}`
	for _, test := range [][3]string{
		{tiny, "", "not a tokenizer.json"},
		{tiny, "<html>", "not a tokenizer.json"},
		{tiny, `{"model_max_length":8192}`, "no model.vocab"},
		{tiny, "version https://git-lfs.github.com/spec/v1", "Git LFS pointer"},
		{tiny, `{"model":{"vocab":[["a",0.5]],"type":"Unigram"}}`, `the model is "Unigram"`},
		{`"BPE"`, `"WordPiece"`, `the model is "WordPiece"`},
		{byteLevel, `{"type":"Metaspace"}`, "not a byte-level BPE"},
		{byteLevel, `null`, "not a byte-level BPE"},
		{byteLevel, sequence(byteLevel, byteLevel), "more than one ByteLevel"},
		{byteLevel, sequence(`{"type":"UnicodeScripts"}`, byteLevel), `"UnicodeScripts" is not supported`},
		{byteLevel, sequence(isolate(`(`), byteLevel), `split pattern "("`},
		{byteLevel, sequence(isolate(`[\p{L}&&[^a]]`), byteLevel), `"&&" inside a character class`},
		{byteLevel, sequence(split(`a`, "Shuffled", false), byteLevel), `behavior "Shuffled"`},
		{byteLevel, sequence(slices.Repeat([]string{byteLevel}, 33)...), "more than 32"},
		{`null`, `{"type":"Lowercase"}`, `normalizer "Lowercase"`},
		{`"merges"`, `"dropout":0.1,"merges"`, "dropout"},
		{`"merges"`, `"end_of_word_suffix":"</w>","merges"`, "prefix or suffix"},
		{`"a b"`, `"a b a"`, "merge 1 has 3 parts"},
		{`"a b"`, `"b b"`, `merge 1 needs "bb"`},
		{`"ba":5`, `"ba":4`, "two tokens have id 4"},
		{`"ba":5`, `"ba":-1`, "has id -1"},
		{`"id":6`, `"id":4000000000`, "has id 4000000000"},
		{`<end>`, strings.Repeat("x", 5000), "longer than the limit"},
	} {
		_, err := Load(strings.NewReader(strings.Replace(tiny, test[0], test[1], 1)))
		if err == nil || !strings.Contains(err.Error(), test[2]) {
			t.Errorf("with %.60s: got error %v, want %q", test[1], err, test[2])
		}
	}
	endless := io.MultiReader(strings.NewReader(tiny), rand.NewChaCha8([32]byte{}))
	if _, err := Load(endless); err == nil || !strings.Contains(err.Error(), "64 MiB") {
		t.Errorf("an endless file gives error %v", err)
	}
}

// Load turns merges into ranks. That must hold for any list of merges, in any
// order, and not only for those that training gives.
func TestShuffledMerges(t *testing.T) {
	rng := rand.New(rand.NewPCG(12, 0))
	for range 200 {
		tokens, vocab := []string{"a", "b", "c"}, map[string]int{"a": 0, "b": 1, "c": 2}
		var merges [][2]string
		for range 30 {
			pair := [2]string{tokens[rng.IntN(len(tokens))], tokens[rng.IntN(len(tokens))]}
			if token := pair[0] + pair[1]; len(token) <= 6 && !slices.Contains(merges, pair) {
				merges = append(merges, pair)
				if _, ok := vocab[token]; !ok {
					vocab[token], tokens = len(tokens), append(tokens, token)
				}
			}
		}
		rng.Shuffle(len(merges), func(i, j int) { merges[i], merges[j] = merges[j], merges[i] })
		file, err := json.Marshal(map[string]any{
			"pre_tokenizer": json.RawMessage(bytesOnly), "model": map[string]any{"vocab": vocab, "merges": merges},
		})
		if err != nil {
			t.Fatal(err)
		}
		tok := mustLoad(t, file)
		for range 20 {
			var text strings.Builder
			for range rng.IntN(30) {
				text.WriteString(tokens[rng.IntN(len(tokens))])
			}
			var want []int
			for _, part := range naiveMerge(text.String(), func(left, right string) (int, bool) {
				i := slices.Index(merges, [2]string{left, right})
				return i, i >= 0
			}) {
				want = append(want, vocab[part])
			}
			checkEncoding(t, tok, text.String(), want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	for _, shape := range shapes {
		f.Add(shape.apply(f, []byte(tiny)), "ab <left> solo ﬁa 12 中<end>")
	}
	f.Fuzz(func(t *testing.T, file []byte, text string) {
		tok, err := Load(bytes.NewReader(file))
		if err != nil {
			return
		}
		checkEncoding(t, tok, text, tok.Encode(text))
		if tok.cuts != nil {
			checkCuts(t, tok, text)
		}
	})
}
