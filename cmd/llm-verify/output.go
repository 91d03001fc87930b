package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/report"
	"github.com/llmverify/llm-verify/scoring"
)

// outputFlags say how a verdict is decided and delivered.
type outputFlags struct {
	Out      string     `short:"o" placeholder:"PATH" help:"The HTML report, or a directory for it (default: llm-verify-HOST-TIME.html)."`
	JSON     string     `placeholder:"PATH" help:"Also write JSON; - is standard output."`
	JUnit    string     `name:"junit" placeholder:"PATH" help:"Also write JUnit XML."`
	Markdown string     `placeholder:"PATH" help:"Also write a Markdown summary."`
	Baseline string     `placeholder:"FILE" help:"An earlier report, to show what has changed since."`
	FailOn   []string   `placeholder:"watch,new" enum:"fail,watch,new" help:"With watch, exit 1 on that outcome too. With new, fail only on what --baseline does not have."`
	MinScore *float64   `placeholder:"N" help:"Exit 1 under this score (default: 60)."`
	NoOpen   bool       `help:"Do not open the report in a browser."`
	Quiet    bool       `help:"Print nothing but errors, and open no browser."`
	Style    styleFlags `embed:""`

	// earlier is the baseline, once prepare has read it.
	earlier *report.Report
}

type styleFlags struct {
	Lang    string `placeholder:"en|zh" help:"The language (default: from the locale)."`
	NoColor bool   `help:"Print no colour, as $$NO_COLOR does."`
}

// language returns the first setting that names a language we have.
func (f *styleFlags) language() string {
	for _, value := range []string{f.Lang, os.Getenv("LLM_VERIFY_LANG"), os.Getenv("LC_ALL"), os.Getenv("LC_MESSAGES"), os.Getenv("LANG")} {
		switch value = strings.ToLower(strings.TrimSpace(value)); {
		case strings.HasPrefix(value, "en"):
			return "en"
		case strings.HasPrefix(value, "zh"), strings.HasPrefix(value, "cmn"), value == "chinese":
			return "zh"
		}
	}
	return "en"
}

func (f *styleFlags) phrases() probes.Phrases {
	return (&report.Report{Lang: f.language()}).Phrases()
}

func (f *styleFlags) colour(w io.Writer) bool {
	_, off := os.LookupEnv("NO_COLOR")
	return !f.NoColor && !off && isTerminal(w)
}

// policy lays the flags over a stored policy, or over the default.
func (f *outputFlags) policy(stored *scoring.Policy) *scoring.Policy {
	p := *cmp.Or(stored, &scoring.Policy{MinScore: scoring.DefaultMinScore})
	if f.MinScore != nil {
		p.MinScore = *f.MinScore
	}
	if len(f.FailOn) > 0 {
		p.FailOnWatch = slices.Contains(f.FailOn, "watch")
	}
	return &p
}

// A format is one file that a report is written to.
type format struct {
	path, extension string
	write           func(*report.Report, io.Writer) error
}

// formats lists what was asked for. An audit always writes its HTML.
func (f *outputFlags) formats(always bool) []format {
	html := f.Out
	if always {
		html = cmp.Or(html, ".")
	}
	return slices.DeleteFunc([]format{
		{html, ".html", (*report.Report).WriteHTML},
		{f.JSON, ".json", (*report.Report).WriteJSON},
		{f.JUnit, ".xml", (*report.Report).WriteJUnit},
		{f.Markdown, ".md", (*report.Report).WriteMarkdown},
	}, func(f format) bool { return f.path == "" })
}

// prepare finds out before any money is spent that a report could not be
// written, or the baseline not read.
func (f *outputFlags) prepare(always bool) (err error) {
	if f.Baseline == "" && slices.Contains(f.FailOn, "new") {
		return errors.New("--fail-on new needs an earlier report: name one with --baseline")
	}
	if f.earlier, err = load(f.Baseline, report.Read); err != nil {
		return fmt.Errorf("--baseline: %w", err)
	}
	piped, taken := 0, map[string]bool{}
	for _, format := range f.formats(always) {
		path := filepath.Clean(format.path)
		if taken[path] && path != "-" && !isDirectory(format.path) {
			return fmt.Errorf("two reports would be written to %s", format.path)
		}
		taken[path] = true
		if format.path == "-" {
			piped++
		} else if err := writable(format.path); err != nil {
			return err
		}
	}
	if piped > 1 {
		return errors.New("only one report can go to standard output")
	}
	return nil
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return (err == nil && info.IsDir()) || os.IsPathSeparator(path[len(path)-1])
}

// writable makes a path's directory, and checks that a file can be written there.
func writable(path string) error {
	dir := path
	if !isDirectory(path) {
		dir = filepath.Dir(path)
		if f, err := os.OpenFile(path, os.O_WRONLY, 0); err == nil {
			return f.Close()
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, ".llm-verify-")
	if err != nil {
		return fmt.Errorf("cannot write in %s: %w", dir, errors.Unwrap(err))
	}
	return errors.Join(f.Close(), os.Remove(f.Name()))
}

// deliver writes the reports, prints the verdict and returns its exit code.
func (f *outputFlags) deliver(con *console, r *report.Report, always bool) error {
	if f.earlier != nil {
		r.SetBaseline(f.earlier, slices.Contains(f.FailOn, "new"))
	}
	screen := con.out
	var written []string
	var failures error
	for _, format := range f.formats(always) {
		if format.path == "-" {
			screen, failures = con.err, errors.Join(failures, format.write(r, con.out))
			continue
		}
		path, err := format.save(r)
		if err == nil {
			written = append(written, path)
		}
		failures = errors.Join(failures, err)
	}
	if !f.Quiet {
		failures = errors.Join(failures, r.WriteText(screen, f.Style.colour(screen)))
		for _, path := range written {
			fmt.Fprintln(screen, r.Phrases().Say("Wrote %s", path))
		}
		if len(written) > 0 && filepath.Ext(written[0]) == ".html" && !f.NoOpen {
			openInBrowser(con, written[0])
		}
	}
	if code := r.ExitCode(); code != exitPass {
		return &exitError{code: code, err: failures}
	}
	return failures
}

// save writes the file. In a directory it takes a name that no earlier report has.
func (f format) save(r *report.Report) (string, error) {
	var content bytes.Buffer
	if err := f.write(r, &content); err != nil {
		return "", err
	}
	if !isDirectory(f.path) {
		return f.path, os.WriteFile(f.path, content.Bytes(), 0o644)
	}
	stem := filepath.Join(f.path, "llm-verify-"+fileName(r.Host)+r.StartedAt.UTC().Format("-20060102-150405"))
	for n, path := 2, stem+f.extension; ; n, path = n+1, fmt.Sprintf("%s-%d%s", stem, n, f.extension) {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return "", err
		}
		_, err = content.WriteTo(file)
		return path, errors.Join(err, file.Close())
	}
}

// fileName keeps a text's ASCII letters and digits.
func fileName(text string) string {
	return strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return r
		}
		return '-'
	}, text[:min(len(text), 100)])
}

// openInBrowser is a courtesy to someone at a terminal: the path has been printed, so failure is silent.
func openInBrowser(con *console, path string) {
	if !isTerminal(con.out) || os.Getenv("CI") != "" {
		return
	}
	opener := cmp.Or(map[string]string{"darwin": "open", "windows": "explorer"}[runtime.GOOS], "xdg-open")
	if path, err := filepath.Abs(path); err == nil {
		_ = exec.Command(opener, path).Start()
	}
}
