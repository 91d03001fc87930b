package main

import (
	"bytes"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/sjson"

	"github.com/llmverify/llm-verify/evidence/tensorseed/challenge"
	tt "github.com/llmverify/llm-verify/evidence/tensorseed/tensorseedtest"
	"github.com/llmverify/llm-verify/internal/testenv"
	"github.com/llmverify/llm-verify/report"
)

// TestTensorseedRealModel repeats section 6.4 of the guide with SmolLM2-135M at
// 8 bits. It makes one run of each case; with LLM_VERIFY_TEST_FULL it makes the
// guide's number, and needs the 4-bit copy and the 360M as well.
func TestTensorseedRealModel(t *testing.T) {
	const repo, file, model = "HuggingFaceTB/SmolLM2-135M-Instruct", "smollm2-135m-q8_0.gguf", "smollm2-135m-q8_0"
	ollama, full := testenv.Ollama(t), os.Getenv("LLM_VERIFY_TEST_FULL") != ""
	publisher := tt.NewPublisher(t, "test")
	publisher.Publish(tt.Model(repo, "apache-2.0", map[string]string{file: string(tsMust(os.ReadFile(testenv.Models(t, file))))}))
	sh, dir := tsNewShell(t, publisher.Config()), t.TempDir()
	set, files := filepath.Join(dir, "set.json"), []string{"--claim", filepath.Join(dir, "claim.json"), "--key", filepath.Join(dir, "key")}

	record, runs := []string{"reference-logprobs", testenv.Models(t), "--repo", repo, "--endpoint", ollama, "--model-id", model, "-o", set}, "10"
	if !full {
		record, runs = append(record, "--count", "8", "--samples", "1"), "2"
	}
	sh.run(0, record...)
	// Ollama repeats itself exactly, so only another engine shows how far honest hosts differ.
	t.Log(sh.run(0, "calibrate-reference", testenv.LlamaCPP(t), "-r", set, "--runs", runs, "-o", set, "--force"))
	sh.run(0, append([]string{"claim-serving", testenv.Models(t), "--repo", repo, "--model-id", model, "--public-base-url", "https://llm.example.com/v1"}, files...)...)

	signing := func(engine string) string { return sh.serve(append(files, "--upstream", engine)...) }
	serving := func(other string) string {
		return tt.Serve(t, (&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(tsMust(url.Parse(ollama)))
			body := tsMust(sjson.SetBytes(tsMust(io.ReadAll(r.In.Body)), "model", other))
			r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		}}).ServeHTTP)
	}
	logprob := regexp.MustCompile(`"logprob":[-+.\de]+`)
	shift := func(_ http.Header, body []byte) []byte { // by 0.3 to 0.9 nats, as in the guide
		return logprob.ReplaceAllFunc(body, func(field []byte) []byte {
			name, value, _ := strings.Cut(string(field), ":")
			old := tsMust(strconv.ParseFloat(value, 64))
			return strconv.AppendFloat([]byte(name+":"), old-0.3-0.6*rand.New(rand.NewPCG(uint64(-1e6*old), 0)).Float64(), 'f', -1, 64)
		})
	}
	honest := signing(ollama)
	for _, c := range []struct {
		name, url  string
		runs, code int
		always     bool
	}{
		{"the claimed file", honest, 25, 0, true},
		{"the claimed file on llama.cpp", signing(testenv.LlamaCPP(t)), 25, 0, false},
		{"a 4-bit copy", signing(serving("smollm2-135m-q4_0")), 10, 1, false},
		{"another model", signing(serving("smollm2-360m-q8_0")), 10, 1, false},
		{"altered after signing", tt.Relay(t, strings.TrimSuffix(honest, "/v1"), shift), 5, 1, true},
		{"altered before signing", signing(tt.Relay(t, ollama, shift)), 5, 1, false},
		{"altered, with no claim", tt.Relay(t, ollama, shift), 5, 1, true},
	} {
		if !full && !c.always {
			continue
		}
		var medians []challenge.Float
		verdicts := map[string]int{}
		if full {
			var out bytes.Buffer
			var audit report.Report
			execute(t.Context(), []string{"--base-url", c.url, "--model", model, "--protocol", "openai", "--only", "tensorseed_challenges,tensorseed_replies",
				"--reference", set, "--tensorseed-config", sh.config, "--quiet", "-o", dir, "--json", "-"}, &console{out: &out, err: io.Discard})
			if err := json.Unmarshal(out.Bytes(), &audit); err != nil || (audit.Verdict.Outcome == "pass") != (c.code == 0) {
				t.Errorf("%s: an audit says %s: %v", c.name, audit.Verdict.Reason, err)
			}
			t.Logf("%s: an audit says %s: %s", c.name, audit.Verdict.Outcome, audit.Verdict.Reason)
		}
		for run := 0; run == 0 || full && run < c.runs; run++ {
			var r challenge.Report
			if err := json.Unmarshal([]byte(sh.run(c.code, "check-endpoint", c.url, "-r", set, "--model-id", model, "--json")), &r); err != nil {
				t.Fatal(err)
			}
			verdicts[string(r.Verdict)]++
			medians = append(medians, r.Decision.Median)
		}
		t.Logf("%s: %v, medians %.3f to %.3f", c.name, verdicts, slices.Min(medians), slices.Max(medians))
	}
}
