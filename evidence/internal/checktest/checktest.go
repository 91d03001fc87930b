// Package checktest has what the tests of the evidence packages share.
package checktest

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/internal/testenv"
)

// Vector returns a file made by another implementation.
func Vector(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(testenv.Data(t, "vectors", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Decode reads JSON as a T.
func Decode[T any](t testing.TB, data []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// Must returns the value, and panics at an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Want requires a check with this name and outcome, whose reason holds why. A
// failed check must be the last, and no other check may have failed.
func Want(t testing.TB, checks evidence.Checks, name string, outcome evidence.Outcome, why string) {
	t.Helper()
	got := checks.Get(name)
	failure, failed := checks.Failure()
	if got.Why == "" || got.Outcome != outcome || !strings.Contains(got.Why, why) ||
		failed && (failure.Name != name || checks[len(checks)-1].Name != name) {
		listing, _ := json.MarshalIndent(checks, "", " ")
		t.Errorf("want %s %s (%q) in %s", name, outcome, why, listing)
	}
}

// Passed requires that the named checks passed, and that none failed.
func Passed(t testing.TB, checks evidence.Checks, names ...string) {
	t.Helper()
	for _, name := range names {
		Want(t, checks, name, evidence.Passed, "")
	}
}
