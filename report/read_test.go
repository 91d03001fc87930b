package report_test

import (
	"bytes"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/report"
)

func TestReadAsSaved(t *testing.T) {
	r := samples(t)["refused"]
	for _, file := range [][]byte{written(t, r.WriteJSON), written(t, r.WriteHTML)} {
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(file)
		must(t, err)
		for _, saved := range [][]byte{append([]byte("\ufeff"), file...), bytes.ReplaceAll(file, []byte("\n"), []byte("\r\n")), utf16} {
			if got := replay(t, saved).Verdict.Reason; got != r.Verdict.Reason {
				t.Errorf("the reason is %q", got)
			}
		}
	}
}

func TestReadNamesTheCause(t *testing.T) {
	page := string(written(t, samples(t)["refused"].WriteHTML))
	for file, want := range map[string]string{
		"":                         "neither",
		"{}":                       "no schema_version",
		`{"schema_version":99}`:    "upgrade",
		`{"schema_version":1}`:     "no plan",
		`{"comparison_version":1}`: "comparison",
		page[:len(page)-200]:       "damaged",
		`{"schema_version":1,"plan":{},"transcript":{"exchanges":[null]}}`: "damaged",
	} {
		if _, err := report.Read(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", file, err, want)
		}
	}
}

// FuzzRead holds that whatever Read accepts can be judged and written.
func FuzzRead(f *testing.F) {
	stored, err := os.ReadFile("testdata/refused.json")
	must(f, err)
	f.Add(stored)
	f.Add([]byte(`{"schema_version":1,"plan":{},"transcript":{},"reference":{"asked":1},"baseline":{},"identity":{"bands":[{}]},"perf":{"streams":[{}]}}`))
	f.Fuzz(func(t *testing.T, file []byte) {
		r, err := report.Read(bytes.NewReader(file))
		if err != nil {
			return
		}
		if again, err := llmverify.Replay(r, llmverify.Config{}); err == nil {
			again.SetBaseline(r, true)
			r = again
		}
		text(t, r)
		for _, write := range []func(io.Writer) error{r.WriteHTML, r.WriteJUnit, r.WriteMarkdown} {
			_ = write(io.Discard) // an unknown language is an error, and only a panic is a bug
		}
	})
}
