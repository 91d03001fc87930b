//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/llmverify/llm-verify/internal/market"
	"github.com/llmverify/llm-verify/internal/market/markettest"
	"github.com/llmverify/llm-verify/internal/testenv"
)

// TestTheWalkthrough runs the first section of the page in a shell, on free ports.
func TestTheWalkthrough(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	testenv.Program(t, "jq")
	page := string(markettest.Get(os.ReadFile(filepath.Join(testenv.Root(t), "docs", "marketplace.md")))(t))
	service := "127.0.0.1:" + testenv.FreePort(t)
	section := strings.NewReplacer("8080", testenv.FreePort(t), "127.0.0.1:8470", service).Replace(strings.Split(page, "\n## ")[1])
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1)
	if len(blocks) != 6 {
		t.Fatalf("the section has %d blocks of commands", len(blocks))
	}
	// A reader waits for the gate to end.
	script := "set -e; trap 'kill $(jobs -p)' EXIT\n" + blocks[0][1] + blocks[1][1] +
		"for _ in $(seq 300); do (" + blocks[2][1] + `) | grep -v '"outcome":null' && break; sleep 1; done` + "\n" + blocks[3][1] + blocks[4][1] + blocks[5][1]
	shell := exec.CommandContext(t.Context(), testenv.Program(t, "bash"), "-c", script)
	shell.Dir, shell.Env = t.TempDir(), append(os.Environ(), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"), "LLM_VERIFY_LISTEN="+service, "LLM_VERIFY_LANG=en")
	out, err := shell.CombinedOutput()
	for _, want := range []string{"First token", `"device":"laptop-1"`, "the same as the stored one", `"cost":"0.000024"`, `"enrolment_run"`} {
		if err != nil || !strings.Contains(string(out), want) {
			t.Fatalf("%v; want %q in:\n%s", err, want, out)
		}
	}
}

func TestACleanStop(t *testing.T) {
	t.Parallel()
	dir, flags := t.TempDir(), []string{"--gateway", gateway(t)}
	first := start(t, dir, flags...)
	if _, err := markettest.Start(t.Context(), binary, dir, []string{secret}); err == nil || !strings.Contains(err.Error(), "another llm-verify is serving") {
		t.Errorf("a second copy on one SQLite file: %v", err)
	}
	for i := range 5 {
		markettest.Get(first.Do(t.Context(), "POST /v1/lanes", offer(i), nil))(t)
	}
	markettest.Check(t, first.Process.Signal(syscall.SIGTERM))
	markettest.Check(t, first.Wait())

	again := start(t, dir, flags...)
	if again.Token != "" {
		t.Error("a first token was printed twice")
	}
	again.Token = first.Token
	markettest.Await(t, func() string {
		if gating := markettest.Get(markettest.List[market.Lane](t.Context(), again.Client, "/v1/lanes?state=gating"))(t); len(gating) > 0 {
			return "a gate did not go on"
		}
		return ""
	})
	if log := string(markettest.Get(os.ReadFile(filepath.Join(dir, "log")))(t)); strings.Contains(log, `"ERROR"`) || strings.Contains(log, first.Token) {
		t.Errorf("the log holds an error or the token:\n%s", log)
	}
}
