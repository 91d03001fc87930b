package bpe

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Limits on a tokenizer.json. They are judgement calls, well above the 200,000
// tokens of o200k_base, the longest of which has 128 bytes.
const (
	maxFileSize    = 64 << 20
	maxTokens      = 1 << 21
	maxTokenSize   = 4 << 10
	maxAddedSize   = 4 << 20 // all added tokens together
	maxPatternSize = 64 << 10
	maxSteps       = 32 // normalizers, and pre-tokenizers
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
	addedSize := 0
	for _, added := range file.AddedTokens {
		if addedSize += len(added.Content); addedSize > maxAddedSize {
			return nil, fmt.Errorf("the added tokens are larger than the limit of %d MiB", maxAddedSize>>20)
		}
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
