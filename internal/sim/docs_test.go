package sim

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestTheManualListsEveryBehaviour(t *testing.T) {
	const path = "../../docs/simulate.md"
	var tables strings.Builder
	last := ""
	for _, b := range Behaviours() {
		if b.Kind() != last {
			last = b.Kind()
			fmt.Fprintf(&tables, "\n## %s\n\n| Behaviour | What the lane does | Before an upstream |\n|---|---|---|\n", last)
		}
		upstream := "yes"
		if b.BuiltIn {
			upstream = "no"
		} else if b.Diverts {
			upstream = "with `--cheap-model`"
		}
		fmt.Fprintf(&tables, "| `%s` | %s | %s |\n", strings.ReplaceAll(b.Syntax(), "|", `\|`), b.About, upstream)
	}
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	heading, _, _ := strings.Cut(tables.String(), "\n\n")
	prose, _, _ := strings.Cut(string(page), heading)
	switch want := prose + tables.String(); {
	case os.Getenv("UPDATE_GOLDEN") != "":
		if err := os.WriteFile(path, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	case string(page) != want:
		t.Errorf("%s is stale: run this test with UPDATE_GOLDEN=1", path)
	}
}
