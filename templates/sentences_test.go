package templates_test

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/template/parse"
)

// A sentence is an English text that reaches [probes.Phrases.Say].
type sentence struct{ English, At string }

// A finder collects sentences, in the order in which they are written.
type finder struct {
	t     *testing.T
	files *token.FileSet
	info  types.Info
	found []sentence
}

// sentences returns the constants that are passed for a parameter named
// "sentence" or "purpose", those in a probe's texts and a step's Purpose, the
// fixed reasons of the checks of signed evidence, and what templates say.
func sentences(t *testing.T) []sentence {
	f := &finder{t: t, files: token.NewFileSet(), info: types.Info{Types: map[ast.Expr]types.TypeAndValue{}}}
	code := f.load(".", "probes/...", "report", "scoring", "templates")
	positions := sentenceParameters(code)
	for _, file := range code {
		ast.Inspect(file, func(n ast.Node) bool { f.inCode(n, positions); return true })
	}
	// In a command, Skip and Pass are the methods of evidence.Checks.
	for _, file := range f.load("cmd/llm-verify") {
		ast.Inspect(file, func(n ast.Node) bool { f.inCode(n, map[string]int{"Say": 0, "say": 0}); return true })
	}
	for _, file := range f.load("internal/market/...") {
		ast.Inspect(file, func(n ast.Node) bool { f.inCode(n, map[string]int{"Say": 0, "say": 0, "Refuse": 1}); return true })
	}
	for _, file := range f.load("evidence/...") {
		ast.Inspect(file, func(n ast.Node) bool { f.inEvidence(n); return true })
	}
	pages, err := filepath.Glob("*.html")
	must(t, err)
	for _, page := range pages {
		f.inPage(page)
	}
	return f.found
}

// load parses packages. Each is checked without its imports, which is quick and still folds its constants.
func (f *finder) load(patterns ...string) (all []*ast.File) {
	for _, pattern := range patterns {
		root, below := strings.CutSuffix(filepath.Join("..", pattern), "...")
		must(f.t, filepath.WalkDir(root, func(dir string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() {
				return err
			}
			if dir != root && !below {
				return fs.SkipDir
			}
			paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
			var files []*ast.File
			for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
				file, err := parser.ParseFile(f.files, path, nil, parser.SkipObjectResolution)
				must(f.t, err)
				files = append(files, file)
			}
			_, _ = (&types.Config{Error: func(error) {}}).Check(dir, f.files, files, &f.info)
			all = append(all, files...)
			return err
		}))
	}
	return all
}

// sentenceParameters gives, by a function's name, which of its arguments is a sentence.
func sentenceParameters(code []*ast.File) map[string]int {
	positions := map[string]int{}
	for _, file := range code {
		for _, declaration := range file.Decls {
			function, ok := declaration.(*ast.FuncDecl)
			if !ok {
				continue
			}
			var parameters []*ast.Ident
			for _, field := range function.Type.Params.List {
				parameters = append(parameters, field.Names...)
			}
			if i := slices.IndexFunc(parameters, func(p *ast.Ident) bool { return p.Name == "sentence" || p.Name == "purpose" }); i >= 0 {
				positions[function.Name.Name] = i
			}
		}
	}
	return positions
}

func (f *finder) inCode(n ast.Node, positions map[string]int) {
	switch n := n.(type) {
	case *ast.CallExpr:
		if i, ok := positions[name(n.Fun)]; ok && i < len(n.Args) {
			f.add(n.Args[i])
		}
	case *ast.CompositeLit:
		for _, element := range n.Elts {
			field, ok := element.(*ast.KeyValueExpr)
			if ok && (name(n.Type) == "Probe" || name(n.Type) == "Step") && slices.Contains(carriers, name(field.Key)) {
				f.add(field.Value)
			}
		}
	case *ast.AssignStmt:
		for i, target := range n.Lhs {
			if _, fixed := f.text(n.Rhs[min(i, len(n.Rhs)-1)]); fixed && slices.Contains(carriers, name(target)) {
				f.add(n.Rhs[i])
			}
		}
	}
}

// inEvidence finds the names and the reasons of checks.
func (f *finder) inEvidence(n ast.Node) {
	var texts []ast.Expr
	switch n := n.(type) {
	case *ast.ValueSpec:
		if strings.HasPrefix(n.Names[0].Name, "Check") {
			texts = n.Values
		}
	case *ast.CallExpr:
		switch name(n.Fun) {
		case "Pass", "Warn", "Fail", "Skip", "Unsure", "result", "undone", "verdict":
			if types.ExprString(n.Fun) != "slog.Warn" {
				texts = n.Args[:min(2, len(n.Args))]
			}
		case "require":
			texts = n.Args[1:3]
		case "Reason":
			texts = n.Args[:1]
		}
	}
	for _, text := range texts {
		if _, fixed := f.text(text); fixed {
			f.add(text)
		}
	}
}

// carriers are the parameters and fields that hand on a sentence written elsewhere.
var carriers = []string{"sentence", "purpose", "Title", "About", "Remedy", "Purpose", "Why"}

func (f *finder) add(e ast.Expr) {
	at := f.files.Position(e.Pos())
	at.Filename, at.Column = strings.TrimPrefix(filepath.ToSlash(at.Filename), "../"), 0
	if text, fixed := f.text(e); fixed {
		f.found = append(f.found, sentence{text, at.String()})
	} else if !slices.Contains(carriers, name(e)) {
		f.t.Errorf("%s: %s cannot be translated: use a constant of this package, with verbs for its values", at, types.ExprString(e))
	}
}

func (f *finder) text(e ast.Expr) (string, bool) {
	value := f.info.Types[e].Value
	if literal, ok := e.(*ast.BasicLit); ok { // the checker skips some that stand beside an imported name
		value = constant.MakeFromLiteral(literal.Value, literal.Kind, 0)
	}
	if value != nil && value.Kind() == constant.String {
		return constant.StringVal(value), true
	}
	return "", false
}

// name returns the last identifier of x or a.b.x, and "" for anything else.
func name(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	}
	return ""
}

func (f *finder) inPage(page string) {
	source, err := os.ReadFile(page)
	must(f.t, err)
	trees := map[string]*parse.Tree{}
	_, err = (&parse.Tree{Name: page, Mode: parse.SkipFuncCheck}).Parse(string(source), "", "", trees)
	must(f.t, err)
	var said []*parse.StringNode
	var walk func(...parse.Node)
	walk = func(nodes ...parse.Node) {
		for _, n := range nodes {
			switch n := n.(type) {
			case *parse.ListNode:
				if n != nil {
					walk(n.Nodes...)
				}
			case *parse.IfNode:
				walk(n.Pipe, n.List, n.ElseList)
			case *parse.RangeNode:
				walk(n.Pipe, n.List, n.ElseList)
			case *parse.WithNode:
				walk(n.Pipe, n.List, n.ElseList)
			case *parse.ActionNode:
				walk(n.Pipe)
			case *parse.PipeNode:
				for _, command := range n.Cmds {
					walk(command)
				}
			case *parse.CommandNode:
				if n.Args[0].String() == "say" {
					if text, ok := n.Args[min(1, len(n.Args)-1)].(*parse.StringNode); ok {
						said = append(said, text)
					} else {
						f.t.Errorf("%s: {{%s}} cannot be translated: say takes a quoted sentence", page, n)
					}
				}
				walk(n.Args...)
			}
		}
	}
	for _, tree := range trees {
		walk(tree.Root)
	}
	slices.SortFunc(said, func(a, b *parse.StringNode) int { return int(a.Pos - b.Pos) })
	for _, text := range said {
		f.found = append(f.found, sentence{text.Text, "templates/" + page})
	}
}

func TestTheConsoleSaysEveryWord(t *testing.T) {
	pages, err := filepath.Glob("console*.html")
	must(t, err)
	unspoken := regexp.MustCompile(`(?s)\{\{.*?\}\}|<style>.*?</style>|lv_…`)
	english := regexp.MustCompile(`(?:>|(?:placeholder|aria-label|title)=")[^<">]*[A-Za-z][^<">]*`)
	for _, page := range pages {
		source, err := os.ReadFile(page)
		must(t, err)
		for _, text := range english.FindAll(unspoken.ReplaceAll(source, nil), -1) {
			t.Errorf("%s: %s does not go through say", page, text)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
