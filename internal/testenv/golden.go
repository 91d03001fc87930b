package testenv

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Updating reports whether UPDATE_GOLDEN asks tests to rewrite their expected files and the generated pages.
func Updating() bool { return os.Getenv("UPDATE_GOLDEN") != "" }

// Golden fails the test unless the file holds got. When [Updating], it writes the file.
func Golden(t testing.TB, path, got string) {
	t.Helper()
	if Updating() {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s is stale: run this test with UPDATE_GOLDEN=1, and read the change (-want +got)\n%s", path, diff)
	}
}
