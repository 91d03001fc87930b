package report_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/report"
)

var (
	update = flag.Bool("update", os.Getenv("UPDATE_GOLDEN") != "", "rewrite the expected files and the schema")
	record = flag.Bool("record", false, "record the stored transcripts again, after a probe has changed what it asks")
)

func golden(t *testing.T, path string, got []byte) {
	t.Helper()
	if *update || *record {
		must(t, os.WriteFile(path, got, 0o644))
	}
	want, err := os.ReadFile(path)
	must(t, err)
	if diff := cmp.Diff(string(want), string(got)); diff != "" {
		t.Errorf("%s is stale: run go test ./report -update, and read the change (-want +got)\n%s", path, diff)
	}
}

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
			if *record {
				r := audit(t, only(lane(t, c.behaviours...), c.ids...))
				data, err := json.Marshal(map[string]any{"schema_version": r.SchemaVersion, "lang": r.Lang, "plan": r.Plan, "policy": r.Policy, "transcript": r.Transcript})
				must(t, err)
				must(t, os.WriteFile(path+".json", append(data, '\n'), 0o644))
			}
			data, err := os.ReadFile(path + ".json")
			must(t, err)
			r := replay(t, data)
			if r.ToolVersion = "1.0.0"; r.ExitCode() != c.exit {
				t.Fatalf("exit code %d, want %d; if a probe now asks something else, run go test ./report -record\n%s", r.ExitCode(), c.exit, text(t, r))
			}
			forms := [][]byte{[]byte(text(t, r)), written(t, r.WriteMarkdown), written(t, r.WriteJUnit)}
			golden(t, path+".golden", bytes.Join(forms, []byte("\n----\n\n")))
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
