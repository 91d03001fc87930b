package templates

import (
	"bytes"
	"embed"
	"html/template"
	"io"
	"strings"
	"sync"

	"github.com/yuin/goldmark"

	"github.com/llmverify/llm-verify/probes"
)

//go:embed *.html
var pages embed.FS

//go:embed style.css
var style string

// Policy is the Content-Security-Policy of every page: it runs no script and loads nothing.
const Policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'self'"

// parsed holds a function that returns the template, for each language and list of files.
var parsed sync.Map

// Render writes a page in a language. The files are names in this directory.
// Together they define "title" and "main", and may define "head", "nav",
// "footer" and "tail"; see base.html. They can call:
//
//	say SENTENCE VALUE...   one of our sentences, translated and filled in
//	status NAME             an outcome or a finding's status, as a shape and a word
//	badge TONE WORD         the same with a word of your own
//	origin NAME             the tag of a number: reported, counted, estimated or measured
//	markdown TEXT           our own prose, never a lane's
func Render(w io.Writer, lang string, data any, files ...string) error {
	phrases, err := Phrases(lang)
	if err != nil {
		return err
	}
	parse, _ := parsed.LoadOrStore(lang+" "+strings.Join(files, " "), sync.OnceValues(func() (*template.Template, error) {
		return template.New("base.html").Funcs(functions(lang, phrases)).ParseFS(pages, append([]string{"base.html"}, files...)...)
	}))
	page, err := parse.(func() (*template.Template, error))()
	if err != nil {
		return err
	}
	return page.Execute(w, data)
}

func functions(lang string, p probes.Phrases) template.FuncMap {
	return template.FuncMap{
		// The script chooses among the glyphs that Simplified and Traditional Chinese share.
		"lang":     func() string { return strings.Replace(lang, "zh", "zh-Hans", 1) },
		"policy":   func() string { return Policy },
		"style":    func() template.CSS { return template.CSS(style) },
		"say":      p.Say,
		"status":   func(name any) template.HTML { return Status(p, name).HTML() },
		"badge":    func(tone any, word string) template.HTML { return Badge{Tone(text(tone)), word}.HTML() },
		"origin":   func(name any) template.HTML { return originTag(p, text(name)) },
		"markdown": markdown,
	}
}

// markdown leaves out raw HTML and dangerous links, as goldmark does by default.
func markdown(source string) (template.HTML, error) {
	var b bytes.Buffer
	err := goldmark.Convert([]byte(source), &b)
	return template.HTML(b.String()), err
}
