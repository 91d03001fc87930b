package llmverify_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers lists the top-level folders. Each may import those below it, and those beside it.
var layers = [][]string{
	{"cmd", "internal/measure"},
	{"internal/market"},
	{""},
	{"report", "internal/runner"},
	{"scoring", "templates"},
	{"probes"},
	{"internal/sim"},
	{"generator", "meter", "evidence"},
	{"wire", "internal"},
}

func layerOf(pkg string) int {
	best, layer := -1, -1
	for i, folders := range layers {
		for _, folder := range folders {
			if (pkg == folder || strings.HasPrefix(pkg, folder+"/")) && len(folder) > best {
				best, layer = len(folder), i
			}
		}
	}
	return layer
}

func TestImportsRunOneWay(t *testing.T) {
	const module = "github.com/llmverify/llm-verify"
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listed)) {
		var own []string
		for pkg := range strings.FieldsSeq(line) {
			if rest, ok := strings.CutPrefix(pkg, module); ok {
				own = append(own, strings.TrimPrefix(rest, "/"))
			}
		}
		from := own[0]
		if layerOf(from) < 0 {
			t.Errorf("%s is in no layer", from)
		}
		for _, to := range own[1:] {
			sends := to == "internal/runner" && from != ""
			simulates := to == "internal/sim" && layerOf(from) > slices.IndexFunc(layers, func(l []string) bool { return l[0] == "internal/market" })
			if layerOf(to) < layerOf(from) || sends || simulates {
				t.Errorf("%q imports %q", from, to)
			}
		}
	}
}
