package bpe

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func split(pattern, behavior string, invert bool) string {
	quoted, _ := json.Marshal(pattern)
	flag, _ := json.Marshal(invert)
	return `{"type":"Split","pattern":{"Regex":` + string(quoted) + `},"behavior":"` + behavior + `","invert":` + string(flag) + `}`
}

func isolate(pattern string) string { return split(pattern, "Isolated", false) }

func sequence(steps ...string) string {
	return `{"type":"Sequence","pretokenizers":[` + strings.Join(steps, ",") + `]}`
}

const (
	bytesOnly   = `{"type":"ByteLevel","add_prefix_space":false,"trim_offsets":true,"use_regex":false}`
	bytesGPT2   = `{"type":"ByteLevel","add_prefix_space":false,"trim_offsets":true,"use_regex":true}`
	bytesPrefix = `{"type":"ByteLevel","add_prefix_space":true,"trim_offsets":true,"use_regex":true}`
)

// A shape is the settings of a family of tokenizers, to be tried on another's vocabulary.
type shape struct {
	pre, normalizer string
	model           string // fields to set in the model
	added           []addedToken
	thinned         bool // every seventh merge is left out, so that many tokens cannot be made
}

var shapes = map[string]shape{
	"llama3": {pre: sequence(isolate(patternCL100k), bytesOnly), model: `{"ignore_merges":true}`, thinned: true},
	"qwen2":  {pre: sequence(isolate(patternQwen2), bytesOnly), normalizer: `{"type":"NFC"}`},
	"deepseek": {normalizer: `{"type":"Sequence","normalizers":[]}`, pre: sequence(isolate(patternDigits), isolate(patternCJK),
		isolate(strings.ReplaceAll(patternDeepSeek, `\r\n`, "\r\n")), bytesOnly)},
	"qwen3.5":    {pre: sequence(isolate(patternQwen35), bytesOnly), normalizer: `{"type":"NFC"}`},
	"tekken":     {pre: sequence(isolate(patternTekken), bytesOnly), thinned: true},
	"gpt-4o":     {pre: sequence(split(patternO200k, "Removed", true), bytesOnly)},
	"bloom":      {pre: sequence(isolate(` ?[^(\s|[.,!?…。，、।۔،])]+`), bytesOnly)},
	"possessive": {pre: sequence(isolate(`'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?(?:[^\s\p{L}\p{N}])++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s`), bytesOnly)},
	"falcon": {pre: sequence(`{"type":"Punctuation","behavior":"Contiguous"}`, bytesGPT2,
		`{"type":"Digits","individual_digits":false}`, isolate(`[0-9][0-9][0-9]`))},
	"behaviors": {pre: sequence(split(`\s+$`, "MergedWithPrevious", false), split(`[ e]`, "MergedWithNext", false),
		split(`\p{Lu}`, "Removed", false), split(`[a-z]`, "Contiguous", true), bytesOnly)},
	"unknown": {pre: bytesGPT2, model: `{"unk_token":"<|endoftext|>","fuse_unk":true}`},
	"added": {pre: bytesPrefix, normalizer: `{"type":"NFKC"}`, added: []addedToken{
		{Content: "<left>", LStrip: true}, {Content: "<right>", RStrip: true}, {Content: "solo", SingleWord: true},
		{Content: "two words"}, {Content: "<|im_"}, {Content: "ﬁa", Normalized: true},
	}},
}

// apply returns the tokenizer.json in base with the shape's settings.
func (s shape) apply(t testing.TB, base []byte) []byte {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	marshal := func(v any) []byte {
		data, err := json.Marshal(v)
		must(err)
		return data
	}
	var file, model, vocab map[string]json.RawMessage
	must(json.Unmarshal(base, &file))
	must(json.Unmarshal(file["model"], &model))
	must(json.Unmarshal([]byte(cmp.Or(s.model, "{}")), &model))
	if s.thinned {
		var merges, kept mergeList
		must(json.Unmarshal(model["merges"], &merges))
		for some := range slices.Chunk(merges, 7) {
			kept = append(kept, some[:len(some)-1]...)
		}
		model["merges"] = marshal(kept)
	}
	if s.added != nil {
		var added []any
		must(json.Unmarshal(file["added_tokens"], &added))
		must(json.Unmarshal(model["vocab"], &vocab))
		for i, token := range s.added {
			token.ID = len(vocab) + i
			added = append(added, struct {
				addedToken
				Special bool `json:"special"`
			}{addedToken: token})
		}
		file["added_tokens"] = marshal(added)
	}
	file["model"], file["pre_tokenizer"], file["normalizer"] = marshal(model), []byte(s.pre), []byte(cmp.Or(s.normalizer, "null"))
	return marshal(file)
}

// converted writes the first size tokens of one of OpenAI's vocabularies as a
// tokenizer.json, the way Llama 3's was made: every way to cut a token into two
// others is a merge.
func converted(t testing.TB, tok *Tokenizer, size int) []byte {
	t.Helper()
	vocab := map[string]int{"<|endoftext|>": size}
	for id := range size {
		vocab[toAlphabet(tok.Token(id))] = id
	}
	var merges []string
	for id := range size {
		token := tok.Token(id)
		for i := 1; i < len(token); i++ {
			if tok.vocab.find(token, i) < rank(size) && tok.vocab.find(token[i:], len(token)-i) < rank(size) {
				merges = append(merges, toAlphabet(token[:i])+" "+toAlphabet(token[i:]))
			}
		}
	}
	file, err := json.Marshal(map[string]any{
		"version": "1.0", "added_tokens": []any{},
		"pre_tokenizer": json.RawMessage(sequence(isolate(patternCL100k), bytesOnly)),
		"model":         map[string]any{"type": "BPE", "vocab": vocab, "merges": merges},
	})
	if err != nil {
		t.Fatal(err)
	}
	return file
}
