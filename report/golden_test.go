package report_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/internal/testenv"
	"github.com/llmverify/llm-verify/report"
)

// TestGolden judges stored transcripts again. Each names its few probes, so a
// new probe changes none of these files.
func TestGolden(t *testing.T) {
	for _, c := range []struct {
		name            string
		behaviours, ids []string
		exit            int
	}{
		{"honest", nil, []string{"model_echo", "missing_version", "token_recount"}, 0},
		{"padded", []string{"pad-input=1.08", "minimal"}, []string{"missing_auth", "missing_version", "token_recount"}, 2},
		{"refused", []string{"status=401"}, []string{"model_echo"}, 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := filepath.Join("testdata", c.name)
			data, err := os.ReadFile(path + ".json")
			if testenv.Updating() && errors.Is(err, fs.ErrNotExist) {
				r := audit(t, only(lane(t, c.behaviours...), c.ids...))
				data, err = json.Marshal(map[string]any{"schema_version": r.SchemaVersion, "lang": r.Lang, "plan": r.Plan, "policy": r.Policy, "transcript": r.Transcript})
				must(t, os.WriteFile(path+".json", append(data, '\n'), 0o644))
			}
			must(t, err)
			r := replay(t, data)
			if r.ToolVersion = "1.0.0"; r.ExitCode() != c.exit {
				t.Fatalf("exit code %d, want %d; if a probe now asks something else, delete %s.json and run this test with UPDATE_GOLDEN=1\n%s", r.ExitCode(), c.exit, path, text(t, r))
			}
			forms := [][]byte{[]byte(text(t, r)), written(t, r.WriteMarkdown), written(t, r.WriteJUnit)}
			testenv.Golden(t, path+".golden", string(bytes.Join(forms, []byte("\n----\n\n"))))
		})
	}
}

func replay(t testing.TB, file []byte) *report.Report {
	t.Helper()
	stored, err := report.Read(bytes.NewReader(file))
	must(t, err)
	r, err := llmverify.Replay(stored, llmverify.Config{})
	must(t, err)
	return r
}
