// Package testenv finds what some tests need and a bare clone lacks: recorded
// data, model servers and outside programs. A missing one skips the test, with
// the reason, except under .ci/run, where it fails the test.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing skips the test, or fails it where everything is required.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("LLM_VERIFY_TEST_REQUIRE") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Root returns the directory that holds go.mod.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("no go.mod above the working directory")
	return ""
}

// Data returns the path of third-party test data, which is kept beside the
// checkout and not in it.
func Data(t testing.TB, elem ...string) string {
	t.Helper()
	path := filepath.Join(Root(t), "..", "shared", "data", filepath.Join(elem...))
	if _, err := os.Stat(path); err != nil {
		Missing(t, "needs third-party test data: %v", err)
	}
	return path
}

// Program returns the path of an outside program.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "needs %s on PATH", name)
	}
	return path
}

// Ollama returns the address of the Ollama server that scripts/real-models.sh starts.
func Ollama(t testing.TB) string { return modelSetting(t, "LLM_VERIFY_TEST_OLLAMA") }

// LlamaCPP returns the address of the llama.cpp server that scripts/real-models.sh starts.
func LlamaCPP(t testing.TB) string { return modelSetting(t, "LLM_VERIFY_TEST_LLAMACPP") }

// Models returns a path below the directory that scripts/real-models.sh fills.
func Models(t testing.TB, elem ...string) string {
	return filepath.Join(modelSetting(t, "LLM_VERIFY_TEST_MODELS"), filepath.Join(elem...))
}

func modelSetting(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		Missing(t, `needs a real model: eval "$(scripts/real-models.sh start)"`)
	}
	return value
}
