package bpe

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"golang.org/x/text/unicode/rangetable"

	"github.com/llmverify/llm-verify/internal/testenv"
)

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func mustLoad(t testing.TB, file []byte) *Tokenizer {
	t.Helper()
	tok, err := Load(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	return tok
}

// compare checks tok against the oracle for the vocabulary at path.
func compare(t *testing.T, tok *Tokenizer, path string, texts []string) {
	t.Helper()
	python := testenv.Program(t, cmp.Or(os.Getenv("LLM_VERIFY_TEST_PYTHON"), "python3"))
	version, err := exec.CommandContext(t.Context(), python, "-c", "import tokenizers; print(tokenizers.__version__)").Output()
	if err != nil {
		testenv.Missing(t, "needs the tokenizers package in %s, or another Python in LLM_VERIFY_TEST_PYTHON", python)
	}
	if len(tok.forms) > 0 && !bytes.HasPrefix(version, []byte("0.")) {
		// Releases 0.x and 1.x normalise newer characters differently, and we follow 0.x.
		texts = slices.DeleteFunc(slices.Clone(texts), func(text string) bool {
			return strings.ContainsFunc(text, func(r rune) bool { return !unicode.Is(rangetable.Assigned("9.0.0"), r) })
		})
	}
	if bytes.HasPrefix(version, []byte("0.")) && !strings.HasSuffix(path, ".tiktoken") {
		// They also differ on some numerals, and beside a character whose first byte has no token. There we follow 1.x.
		texts = slices.DeleteFunc(slices.Clone(texts), func(text string) bool {
			return len(text) < 1e6 && strings.ContainsFunc(text, func(r rune) bool {
				return isNewCuneiform(r) || r >= 0x40000 && tok.vocab.firstLacking(string(r)) == 0
			})
		})
	} else if strings.HasSuffix(t.Name(), "falcon") {
		t.Skip("tokenizers 1.x cannot load this pre-tokenizer")
	}
	input, err := json.Marshal(texts)
	if err != nil {
		t.Fatal(err)
	}
	oracle := exec.CommandContext(t.Context(), python, filepath.Join("testdata", "oracle.py"), path)
	oracle.Stdin, oracle.Stderr = bytes.NewReader(input), t.Output()
	output, err := oracle.Output()
	if err != nil {
		t.Fatal(err)
	}
	answers, tokens := json.NewDecoder(bytes.NewReader(output)), 0
	for _, text := range texts {
		var want []int
		if err := answers.Decode(&want); err != nil {
			t.Fatal(err)
		}
		checkEncoding(t, tok, text, want)
		if tok.cuts != nil {
			checkCuts(t, tok, text)
		}
		tokens += len(want)
	}
	t.Logf("%d texts, %d tokens: no differences", len(texts), tokens)
}

func smolLM(t testing.TB) string {
	return testenv.Models(t, "weights", "smollm2-135m", "tokenizer.json")
}

func compareShapes(t *testing.T, base []byte, names, texts []string) {
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			file, path := shapes[name].apply(t, base), filepath.Join(t.TempDir(), "tokenizer.json")
			if err := os.WriteFile(path, file, 0o600); err != nil {
				t.Fatal(err)
			}
			compare(t, mustLoad(t, file), path, texts)
		})
	}
}

func TestHuggingFace(t *testing.T) {
	texts := randomTexts(4, 1500, 30)
	compare(t, mustLoad(t, readFile(t, smolLM(t))), smolLM(t), texts)
	compareShapes(t, readFile(t, smolLM(t)), []string{"llama3", "qwen2", "deepseek", "added"}, texts)
}

// everyCharacter puts each code point of the planes in use where its class,
// and what it composes with, decide the tokens.
func everyCharacter() (texts []string) {
	for r := range rune(unicode.MaxRune) {
		if r < 0x34000 || r>>12 == 0xE0 {
			texts = append(texts, strings.ReplaceAll("a?b ?'s 1?23.?.A?\u0323e?\u0301", "?", string(r)))
		}
	}
	return texts
}

// TestOracles is the full comparison, which takes minutes. docs/tokenizers.md
// says what the directory holds.
func TestOracles(t *testing.T) {
	dir := os.Getenv("LLM_VERIFY_TEST_ORACLES")
	if dir == "" {
		t.Skip("set LLM_VERIFY_TEST_ORACLES to run the full comparison")
	}
	mixed := string(readFile(t, filepath.Join(dir, "mixed.txt")))
	if len(mixed) < 10e6 {
		t.Fatalf("mixed.txt has %d bytes, want 10 MB or more", len(mixed))
	}
	texts := slices.Concat(randomTexts(5, 100_000, 30), everyCharacter(), []string{mixed})
	for _, tok := range []*Tokenizer{O200k(), CL100k()} {
		t.Run(tok.Name(), func(t *testing.T) { compare(t, tok, filepath.Join(dir, tok.Name()+".tiktoken"), texts) })
	}
	for name, path := range map[string]string{"smollm2": smolLM(t), "gpt2": filepath.Join(dir, "gpt2.json")} {
		t.Run(name, func(t *testing.T) { compare(t, mustLoad(t, readFile(t, path)), path, texts) })
	}
	names, texts := slices.Sorted(maps.Keys(shapes)), append(randomTexts(6, 20_000, 30), mixed[:strings.LastIndexByte(mixed[:200_000], '\n')])
	t.Run("on smollm2", func(t *testing.T) { compareShapes(t, readFile(t, smolLM(t)), names, texts) })
	t.Run("on cl100k", func(t *testing.T) { compareShapes(t, converted(t, CL100k(), 100_256), names, texts) })
	t.Run("every character", func(t *testing.T) {
		compareShapes(t, converted(t, CL100k(), 100_256), []string{"qwen2", "deepseek", "added"}, everyCharacter())
	})
}
