package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	mdtext "github.com/yuin/goldmark/text"
	"golang.org/x/tools/txtar"
	shexpand "mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/llmverify/llm-verify/internal/testenv"
)

// A docPage is what the tests read of a Markdown file.
type docPage struct{ anchors, links, scripts []string }

var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

// docPages returns the project's Markdown files by their paths from its root.
func docPages(t *testing.T) map[string]docPage {
	root, pages := os.DirFS(testenv.Root(t)), map[string]docPage{}
	parser := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser()
	check(t, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{".git", "dist", "testdata"}, entry.Name()) {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".md") {
			return err
		}
		source, err := fs.ReadFile(root, path)
		check(t, err)
		var page docPage
		err = ast.Walk(parser.Parse(mdtext.NewReader(source)), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
			if !entering {
				return ast.WalkContinue, nil
			}
			switch node := node.(type) {
			case *ast.Heading: // GitHub's rule
				title := notInAnchor.ReplaceAllString(string(node.Lines().Value(source)), "")
				page.anchors = append(page.anchors, strings.ReplaceAll(strings.ToLower(title), " ", "-"))
			case *ast.Link:
				page.links = append(page.links, string(node.Destination))
			case *ast.Image:
				page.links = append(page.links, string(node.Destination))
			case *ast.FencedCodeBlock:
				if string(node.Language(source)) == "sh" {
					page.scripts = append(page.scripts, string(node.Lines().Value(source)))
				}
			}
			return ast.WalkContinue, nil
		})
		pages[path] = page
		return err
	}))
	return pages
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// TestCommandsInTheDocs follows each page's sh blocks as a reader would, in a
// folder with the files that the pages suppose.
func TestCommandsInTheDocs(t *testing.T) {
	testenv.Program(t, "jq")
	testenv.Program(t, "curl")
	archive, err := txtar.ParseFile("testdata/docs.txtar")
	check(t, err)
	files, err := txtar.FS(archive)
	check(t, err)
	supposed := t.TempDir()
	check(t, os.CopyFS(supposed, files))
	newDocReader(t, supposed).follow(string(archive.Comment))

	for name, page := range docPages(t) {
		if len(page.scripts) == 0 {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			check(t, os.CopyFS(dir, os.DirFS(supposed)))
			newDocReader(t, dir).follow(strings.Join(page.scripts, ""))
		})
	}
}

// A docReader runs a page's commands. It parses every llm-verify command, and
// runs those that need nothing but a lane.
type docReader struct {
	t   *testing.T
	dir string
	// lanes maps an address in the docs to the simulator that stands for it.
	lanes   map[string]string
	serving map[string]bool
	// faulty is set once the page starts a lane of its own, which may be meant to fail.
	faulty bool
	// unserved is set once the page starts the service, which is not run. What follows is only parsed.
	unserved bool
}

func newDocReader(t *testing.T, dir string) *docReader {
	r := &docReader{t: t, dir: dir, lanes: map[string]string{}, serving: map[string]bool{}}
	honest := "http://" + r.simulate([]string{"simulate", "--model", "gpt-5.4"})
	r.lanes["https://llm.example.com"], r.lanes["https://api.openai.com"] = honest, honest
	return r
}

func (r *docReader) follow(script string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	check(r.t, err)
	var said bytes.Buffer
	shell, err := interp.New(interp.Dir(r.dir), interp.StdIO(nil, io.Discard, &said),
		interp.Env(shexpand.ListEnviron("PATH="+os.Getenv("PATH"), "HOME="+r.dir, "CI=1")),
		interp.ExecHandlers(func(run interp.ExecHandlerFunc) interp.ExecHandlerFunc {
			return func(ctx context.Context, args []string) error { return r.command(ctx, args, run) }
		}))
	check(r.t, err)
	for _, statement := range file.Stmts {
		statement.Background = false // a simulator is put there once it listens
		said.Reset()
		if err := shell.Run(r.t.Context(), statement); err != nil {
			r.t.Errorf("%s\n%v\n%s", script[statement.Pos().Offset():statement.End().Offset()], err, &said)
		}
	}
}

var (
	// offline matches the commands that read only files, and sending those that ask only the addresses they are given.
	offline   = regexp.MustCompile(`^(demo|replay|probes|questions|completion|meter)\b`)
	sending   = regexp.MustCompile(`^(run|enrol|attest|weights check)\b`)
	anAddress = regexp.MustCompile(`https?://[^/ ]+|127\.0\.0\.1:\d+`)
)

func (r *docReader) command(ctx context.Context, args []string, run interp.ExecHandlerFunc) error {
	if len(args) > 2 && strings.Join(args[:3], " ") == "go run ./cmd/llm-verify" {
		args = append([]string{"llm-verify"}, args[3:]...)
	}
	for i := range args {
		for written, simulated := range r.lanes {
			args[i] = strings.ReplaceAll(args[i], written, simulated)
		}
	}
	line := strings.Join(args, " ")
	addresses := anAddress.FindAllString(line, -1)
	simulated := len(addresses) > 0 && !slices.ContainsFunc(addresses, func(address string) bool {
		return !r.serving[strings.TrimPrefix(address, "http://")]
	})
	if args[0] == "jq" && !r.unserved || args[0] == "curl" && simulated && strings.Contains(line, "/simulated/") {
		return run(ctx, args)
	}
	if args[0] != "llm-verify" {
		return nil
	}
	if slices.Contains(args, "--help") || slices.Contains(args, "--version") {
		return run(ctx, args)
	}
	parsed, err := newParser(&cli{}).Parse(args[1:])
	if err != nil {
		return err
	}
	switch name := parsed.Command(); {
	case name == "serve", r.unserved:
		r.unserved = true
		r.t.Log("parsed", line)
	case strings.HasPrefix(name, "simulate") && !strings.Contains(line, "--upstream") && !slices.Contains(args, "--list"):
		port := parsed.Selected().Target.Addr().Interface().(*simulateCmd).Port
		address := r.simulate(args[1:])
		r.lanes[fmt.Sprint("localhost:", port)], r.lanes[fmt.Sprint("127.0.0.1:", port)], r.faulty = address, address, true
	case offline.MatchString(name) && len(addresses) == 0 && !strings.Contains(line, "--live") && !strings.Contains(line, "--tokenizer"),
		sending.MatchString(name) && simulated && (!strings.HasPrefix(name, "weights") || slices.Contains(args, "--no-hub")):
		r.t.Log("ran", line)
		err = run(ctx, args)
		if code, _ := errors.AsType[interp.ExitStatus](err); r.faulty && (code == exitStatistic || code == exitProof) {
			return nil
		}
	default:
		r.t.Log("parsed", line)
	}
	return err
}

// simulate starts a simulator on a free port, and returns its host and port.
func (r *docReader) simulate(args []string) string {
	cmd := exec.CommandContext(r.t.Context(), "llm-verify", append(args, "--port=0", "--first-token=1ms", "--per-token=0s")...)
	cmd.Dir, cmd.Stderr = r.dir, r.t.Output()
	out, err := cmd.StdoutPipe()
	check(r.t, errors.Join(err, cmd.Start()))
	r.t.Cleanup(func() { _ = cmd.Wait() }) // it is killed
	address, err := bufio.NewReader(out).ReadString('\n')
	check(r.t, err)
	address = strings.TrimPrefix(strings.TrimSpace(address), "http://")
	r.serving[address] = true
	return address
}
