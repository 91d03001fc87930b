package bpe

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Limits on a tokenizer.json. The largest in use have about 35 MB and 260,000
// tokens, the longest of a few hundred bytes.
const (
	maxFileSize  = 64 << 20
	maxTokens    = 1 << 21
	maxTokenSize = 4 << 10
	maxSteps     = 32 // normalizers, and pre-tokenizers
)

// tokenizerFile is what matters of a tokenizer.json. Its post-processor, padding
// and truncation frame a text and are no part of the text's own count.
type tokenizerFile struct {
	AddedTokens  []addedToken  `json:"added_tokens"`
	Normalizer   *normalizer   `json:"normalizer"`
	PreTokenizer *preTokenizer `json:"pre_tokenizer"`
	Model        *model        `json:"model"`
}

type model struct {
	Type         string         `json:"type"` // absent in old files
	Vocab        map[string]int `json:"vocab"`
	Merges       mergeList      `json:"merges"`
	IgnoreMerges bool           `json:"ignore_merges"`
	Unknown      string         `json:"unk_token"`
	FuseUnknown  bool           `json:"fuse_unk"`
	Dropout      float64        `json:"dropout"`
	Prefix       string         `json:"continuing_subword_prefix"`
	Suffix       string         `json:"end_of_word_suffix"`
}

// A mergeList is spelt ["a b", ...] or [["a", "b"], ...].
type mergeList [][]string

func (m *mergeList) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(bytes.TrimLeft(data[1:], " \t\r\n"), []byte("[")) {
		return json.Unmarshal(data, (*[][]string)(m))
	}
	var lines []string
	err := json.Unmarshal(data, &lines)
	*m = make(mergeList, 0, len(lines))
	for _, line := range lines {
		if !strings.HasPrefix(line, "#version") {
			*m = append(*m, strings.Split(line, " "))
		}
	}
	return err
}

// Load reads a Hugging Face tokenizer.json of at most 64 MiB that describes a
// byte-level BPE. A setting that it cannot follow is an error, never ignored.
//
// As in Hugging Face's tokenizers, added tokens such as <|im_end|> are
// recognised wherever they occur in a text.
func Load(r io.Reader) (*Tokenizer, error) {
	t, err := load(r)
	if err != nil {
		return nil, fmt.Errorf("load tokenizer: %w", err)
	}
	return t, nil
}

func load(r io.Reader) (*Tokenizer, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB", maxFileSize>>20)
	}
	file, err := parseFile(data)
	if err != nil {
		return nil, err
	}

	loadClasses()
	sum := sha256.Sum256(data)
	t := &Tokenizer{name: fmt.Sprintf("tokenizer.json@%x", sum[:6])}
	if err := t.setPreTokenizer(file.PreTokenizer); err != nil {
		return nil, err
	}
	if file.Normalizer != nil {
		if err := t.addNormalizer(*file.Normalizer); err != nil {
			return nil, err
		}
	}
	if len(t.forms) > maxSteps {
		return nil, fmt.Errorf("there are more than %d normalizers", maxSteps)
	}
	if t.cuts != nil {
		t.cuts.normalizes = len(t.forms) > 0
	}
	if t.vocab, err = file.vocabulary(); err != nil {
		return nil, err
	}
	for _, added := range file.AddedTokens {
		t.addToken(added)
	}
	return t, nil
}

func parseFile(data []byte) (*tokenizerFile, error) {
	if bytes.HasPrefix(data, []byte("version https://git-lfs")) {
		return nil, errors.New("the file is a Git LFS pointer, not the tokenizer.json it points to")
	}
	var file tokenizerFile
	// A value of the wrong type does not stop decoding, and the model's type says
	// more than that a Unigram vocabulary is a list.
	err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &file)
	switch m := file.Model; {
	case m != nil && m.Type != "" && m.Type != "BPE":
		return nil, fmt.Errorf("not a byte-level BPE: the model is %q", m.Type)
	case err != nil:
		return nil, fmt.Errorf("not a tokenizer.json: %w", err)
	case m == nil || len(m.Vocab) == 0:
		return nil, errors.New("not a tokenizer.json: it has no model.vocab")
	case m.Prefix != "" || m.Suffix != "":
		return nil, errors.New("not a byte-level BPE: the model marks words with a prefix or suffix")
	case m.Dropout != 0:
		return nil, errors.New("the model has dropout, so its counts are random")
	case len(m.Merges) > maxTokens:
		return nil, fmt.Errorf("there are more than %d merges", maxTokens)
	}
	return &file, nil
}

func (t *Tokenizer) addToken(added addedToken) {
	if added.Content == "" {
		return
	}
	if added.Normalized {
		for _, form := range t.forms {
			added.Content = normalize(form, added.Content)
		}
		t.normalAdded = t.normalAdded.with(added)
	} else {
		t.rawAdded = t.rawAdded.with(added)
	}
	if t.cuts != nil {
		t.cuts.protect(added)
	}
}

// vocabulary turns a list of merges into ranks.
//
// Wherever a token is made, its bytes merge as they would alone, so only one of
// the listed merges ever makes it. Taking tokens from short to long, merging
// each with the shorter ones shows which, and that merge's place is its rank.
func (f *tokenizerFile) vocabulary() (*vocabulary, error) {
	m := f.Model
	tokens, byteLevel, err := f.tokens()
	if err != nil {
		return nil, err
	}
	const firstMerge = 256 // the ranks below are the bytes
	merges := make(map[[2]int32]rank, len(m.Merges))
	for i, pair := range m.Merges {
		if len(pair) != 2 {
			return nil, fmt.Errorf("merge %d has %d parts, not 2", i+1, len(pair))
		}
		var ids [3]int
		for j, token := range [...]string{pair[0], pair[1], pair[0] + pair[1]} {
			var ok bool
			if ids[j], ok = m.Vocab[token]; !ok {
				return nil, fmt.Errorf("merge %d needs %.40q, which is not in the vocabulary", i+1, token)
			}
		}
		merges[[2]int32{int32(ids[0]), int32(ids[1])}] = rank(firstMerge + i)
	}

	v := newVocabulary(len(tokens), func(id int) string { return tokens[id] })
	v.ids = make([]int32, firstMerge+len(m.Merges))
	slices.SortFunc(byteLevel, func(a, b int) int { return cmp.Or(len(tokens[a])-len(tokens[b]), a-b) })
	var parts []rank
	for _, id := range byteLevel {
		token := tokens[id]
		r, made := rank(token[0]), len(token) == 1
		if !made && v.firstLacking(token) == len(token) {
			if parts = v.merge(parts[:0], v.text[v.starts[id]:], len(token)); len(parts) == 2 {
				r, made = merges[[2]int32{v.ids[parts[0]], v.ids[parts[1]]}]
			}
		}
		switch {
		case made:
			v.ids[r] = int32(id)
			v.insert(token, r)
		case m.IgnoreMerges:
			if v.unmerged == nil {
				v.unmerged = map[string]int{}
			}
			v.unmerged[token] = id
		}
	}

	v.lacksBytes, v.unknown, v.fuseUnknown = slices.Contains(v.bytes[:], noRank), -1, m.FuseUnknown
	if id, ok := m.Vocab[m.Unknown]; ok && m.Unknown != "" {
		v.unknown = id
	}
	return v, nil
}

// tokens returns the bytes of each token by id, and the ids of those that are
// spelt in the byte alphabet, which alone can come from merging.
func (f *tokenizerFile) tokens() (tokens []string, byteLevel []int, err error) {
	place := func(id int, token string) error {
		if id < 0 || id >= maxTokens {
			return fmt.Errorf("token %.40q has id %d, outside 0 to %d", token, id, maxTokens-1)
		}
		if len(token) > maxTokenSize {
			return fmt.Errorf("token %d is longer than the limit of %d bytes", id, maxTokenSize)
		}
		tokens = append(tokens, make([]string, max(id+1-len(tokens), 0))...)
		return nil
	}
	for spelling, id := range f.Model.Vocab {
		token, ok := fromAlphabet(spelling)
		if err := place(id, token); err != nil {
			return nil, nil, err
		}
		if tokens[id] != "" {
			return nil, nil, fmt.Errorf("two tokens have id %d", id)
		}
		if tokens[id] = token; ok && token != "" {
			byteLevel = append(byteLevel, id)
		}
	}
	for _, added := range f.AddedTokens {
		if err := place(added.ID, added.Content); err != nil {
			return nil, nil, err
		}
		tokens[added.ID] = cmp.Or(tokens[added.ID], added.Content)
	}
	return tokens, byteLevel, nil
}
