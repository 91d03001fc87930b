package sim

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/llmverify/llm-verify/internal/testenv"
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
	testenv.Golden(t, path, prose+tables.String())
}
