package bpe

import (
	"bytes"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestIndentedBlankLinesAndDEL(t *testing.T) {
	for text, want := range map[string]int{"": 0, "\n \n": 1, "\x7f": 1, "<|endoftext|>": 7} {
		if got := O200k().Count(text); got != want {
			t.Errorf("Count(%q) = %d, want %d", text, got, want)
		}
	}
}

// The encoder takes any stretch that spells a token for that token, unmerged.
func TestEveryTokenMergesToItself(t *testing.T) {
	for tok, size := range map[*Tokenizer]int{O200k(): 199_998, CL100k(): 100_256} {
		for id := range size {
			token := tok.Token(id)
			if got := tok.vocab.merge(nil, token, len(token)); !slices.Equal(got, []rank{rank(id)}) {
				t.Fatalf("%s: token %d, %q, merges to %v", tok.Name(), id, token, got)
			}
		}
		if tok.Token(-1) != "" || tok.Token(size) != "" {
			t.Errorf("%s has tokens outside 0 to %d", tok.Name(), size-1)
		}
	}
}

func TestWindowsAgreeWithOneMerge(t *testing.T) {
	v, rng := O200k().vocab, rand.New(rand.NewPCG(7, 0))
	failedSeams := 0
	for _, letters := range []string{"a", " ", " \n", "ab", "=-", "etaoinshr", " \t\n"} {
		for range 20 {
			var b strings.Builder
			for b.Len() < 5000 {
				b.WriteString(strings.Repeat(string(letters[rng.IntN(len(letters))]), 1+rng.IntN(1<<rng.IntN(10))))
			}
			s := b.String()
			want := new(mergeTree).merge(v, nil, s)
			if !slices.Equal(v.merge(nil, s, len(s)), want) {
				t.Fatalf("windows change the tokens of %q", s)
			}
			// Windows this small do go wrong, and must say so.
			if got, ok := v.mergeWindows(nil, s, 16); !ok {
				failedSeams++
			} else if !slices.Equal(got, want) {
				t.Fatalf("a bad seam passed in %q", s)
			}
		}
	}
	if failedSeams == 0 {
		t.Error("no seam failed, so the check was not tested")
	}
}

func TestCountOnManyCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	texts := []string{strings.Join(randomTexts(8, 8000, 30), "\xe4"), strings.Repeat("a", 5*shareSize)}
	var wg sync.WaitGroup
	for _, text := range texts {
		for _, tok := range []*Tokenizer{O200k(), CL100k()} {
			wg.Go(func() {
				if got, want := tok.Count(text), len(tok.Encode(text)); got != want {
					t.Errorf("%s: Count = %d, but Encode gives %d tokens", tok.Name(), got, want)
				}
			})
		}
	}
	wg.Wait()
}

func TestCounter(t *testing.T) {
	tokenizers := map[string]*Tokenizer{"o200k": O200k(), "cl100k": CL100k()}
	base := converted(t, CL100k(), 3000)
	for name, shape := range shapes {
		tokenizers[name] = mustLoad(t, shape.apply(t, base))
	}
	for name, tok := range tokenizers {
		rng := rand.New(rand.NewPCG(9, 0))
		for _, text := range randomTexts(10, 60, 60) {
			counter := tok.NewCounter()
			for done := 0; done < len(text); {
				end := min(done+1+rng.IntN(9), len(text))
				_, _ = counter.Write([]byte(text[done:end]))
				done = end
				if got, want := counter.Count(), tok.Count(text[:done]); got != want {
					t.Fatalf("%s: after %+q the count is %d, want %d", name, text[:done], got, want)
				}
			}
		}
	}
}

func TestCounterHoldsLittle(t *testing.T) {
	for _, sentence := range []string{"Plain words go by. ", "没有空格的句子，也一样。", "[1,2,3]", "word\n"} {
		counter, text := O200k().NewCounter(), strings.Repeat(sentence, 20_000)
		for chunk := range slices.Chunk([]byte(text), 100) {
			_, _ = counter.Write(chunk)
		}
		if held := cap(counter.pending); held > 2*minPending {
			t.Errorf("%q: the counter holds %d bytes", sentence, held)
		}
		_, _ = counter.Write(bytes.Repeat([]byte(text), 4))
		if got, want := counter.Count(), O200k().Count(strings.Repeat(text, 5)); got != want {
			t.Errorf("%q: the count is %d, want %d", sentence, got, want)
		}
	}
}

func benchmarkCount(b *testing.B, name, text string) {
	tok := O200k()
	b.Run(name, func(b *testing.B) {
		b.SetBytes(int64(len(text)))
		b.ReportAllocs()
		for b.Loop() {
			tok.Count(text)
		}
	})
}

// BenchmarkCount also counts the file that LLM_VERIFY_BENCH_TEXT names.
func BenchmarkCount(b *testing.B) {
	benchmarkCount(b, "sentence", "Is this endpoint serving the model that it sells?")
	benchmarkCount(b, "source", string(readFile(b, "scan.go")))
	if path := os.Getenv("LLM_VERIFY_BENCH_TEXT"); path != "" {
		benchmarkCount(b, "file", string(readFile(b, path)))
	}
}

// BenchmarkRuns shows that time is linear on text that is all one piece.
func BenchmarkRuns(b *testing.B) {
	rng := rand.New(rand.NewPCG(11, 0))
	letters := make([]byte, 10e6)
	for i := range letters {
		letters[i] = 'a' + byte(rng.IntN(26))
	}
	for _, run := range [][2]string{
		{"letter", strings.Repeat("a", 10e6)},
		{"space", strings.Repeat(" ", 10e6)},
		{"space-newline", strings.Repeat(" \n", 5e6)},
		{"random-letters", string(letters)},
	} {
		benchmarkCount(b, run[0]+"/1MB", run[1][:1e6])
		benchmarkCount(b, run[0]+"/10MB", run[1])
	}
}

func BenchmarkLoad(b *testing.B) {
	file := converted(b, CL100k(), 100_256)
	b.SetBytes(int64(len(file)))
	b.ReportAllocs()
	for b.Loop() {
		mustLoad(b, file)
	}
}
