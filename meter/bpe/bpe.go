// Package bpe counts and encodes text with byte-level byte-pair encodings.
//
// Start with [O200k] or [CL100k], which agree with OpenAI's tiktoken, or [Load],
// which reads a tokenizer.json and agrees with Hugging Face's tokenizers.
//
// Each byte that is not valid UTF-8 is read as U+FFFD, which is what a server
// receives once encoding/json has sent the text.
package bpe

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/tiktoken-go/tokenizer/codec"
	"golang.org/x/text/unicode/norm"
)

// A Tokenizer turns text into tokens. It is safe for concurrent use, and keeps
// nothing of a text once a call returns.
type Tokenizer struct {
	name  string
	vocab *vocabulary

	// Text passes through these in order, and what comes out is merged.
	rawAdded    *addedTokens // nil if there are none
	forms       []norm.Form
	normalAdded *addedTokens // nil if there are none
	stages      []stage
	scan        scanner

	cuts *cutRule // nil if text can only be counted whole
}

// O200k returns OpenAI's o200k_base, used since GPT-4o. Markers such as
// <|endoftext|> are ordinary text to it, as they are in an API request.
func O200k() *Tokenizer { return o200k() }

// CL100k returns OpenAI's cl100k_base, used by GPT-4 and GPT-3.5. Markers such
// as <|endoftext|> are ordinary text to it, as they are in an API request.
func CL100k() *Tokenizer { return cl100k() }

var (
	o200k  = sync.OnceValue(func() *Tokenizer { return fromCodec(codec.NewO200kBase(), 199_998, scanO200k) })
	cl100k = sync.OnceValue(func() *Tokenizer { return fromCodec(codec.NewCl100kBase(), 100_256, scanCL100k) })
)

// fromCodec takes only the vocabulary: the library's own splitter miscounts
// indented blank lines and drops DEL.
func fromCodec(c *codec.Codec, size int, scan scanner) *Tokenizer {
	loadClasses()
	v := newVocabulary(size, func(id int) string {
		token, err := c.Decode([]uint{uint(id)})
		if err != nil {
			panic("bpe: " + c.GetName() + " is incomplete: " + err.Error())
		}
		return token
	})
	for id := range size {
		v.insert(v.token(id), rank(id))
	}
	return &Tokenizer{name: c.GetName(), vocab: v, scan: scan, cuts: &cutRule{}}
}

// Name returns "o200k_base", "cl100k_base", or for a loaded file
// "tokenizer.json@" and the first 12 hex digits of the file's SHA-256.
func (t *Tokenizer) Name() string { return t.name }

// Token returns the bytes of a token, which need not be whole characters, or ""
// if no token has that id.
func (t *Tokenizer) Token(id int) string { return t.vocab.token(id) }

// Encode returns the ids of the tokens of text, with no start or end marker added.
func (t *Tokenizer) Encode(text string) []int {
	e := encoder{Tokenizer: t, ids: make([]int, 0, len(text)/4+1)}
	e.text(text)
	return e.ids
}

// shareSize is how much text a core takes at a time: about half a millisecond
// of work, many times the cost of waking a thread.
const shareSize = 64 << 10

// Count returns len(t.Encode(text)). A large text is shared among all cores.
func (t *Tokenizer) Count(text string) int {
	workers := min(runtime.GOMAXPROCS(0), len(text)/shareSize)
	if workers < 2 || t.cuts == nil {
		e := encoder{Tokenizer: t, memo: newMemo(len(text))}
		e.text(text)
		return e.count
	}

	shares := make(chan string, len(text)/shareSize+1)
	for rest := text; rest != ""; {
		n := t.cuts.next(rest, shareSize)
		shares <- rest[:n]
		rest = rest[n:]
	}
	close(shares)

	var total atomic.Int64
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			e := encoder{Tokenizer: t, memo: newMemo(len(text) / workers)}
			for share := range shares {
				e.text(share)
			}
			total.Add(int64(e.count))
		})
	}
	wg.Wait()
	return int(total.Load())
}
