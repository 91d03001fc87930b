package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/llmverify/llm-verify/templates"
)

// WriteMarkdown writes a summary for a CI job's page or a pull request. What a
// lane sent makes no markup, link or mention.
func (r *Report) WriteMarkdown(w io.Writer) error {
	v, m := r.view(), newMarkdown()
	m.line("## %s: %s\n", emoji(v.Outcome()), v.Title())
	m.line("%s\n", r.Verdict.Reason)
	m.line("| %s | %s | %s |\n|---|---|---|", v.say("Score"), v.Score(), date(r.StartedAt))
	for _, l := range v.Overview() {
		m.line("| **%s** | %s | %s |", l.Topic, emoji(l.Badge), l.Text)
	}
	if r.Baseline != nil {
		m.line("\n### %s\n\n%s", v.say("Since the baseline"), v.Since())
		for _, c := range r.Baseline.Changes {
			m.line("- %s **%s**: %s", emoji(v.Moved(c)), c.ID, c.Summary)
		}
	}
	if len(v.Problems) > 0 {
		m.line("\n### %s\n", v.say("Findings"))
	}
	for _, f := range v.Problems {
		m.line("- %s **%s**: %s", emoji(templates.Status(v.phrases, f.Status)), f.ID, f.Summary)
		if f.Observed != "" {
			m.line("  - %s: %s\n  - %s: %s", v.say("Observed"), f.Observed, v.say("Expected"), f.Expected)
		}
		if f.Remedy != "" {
			m.line("  - %s: "+strings.ReplaceAll(oneLine(f.Remedy), "%", "%%"), v.say("Remedy")) // our own Markdown
		}
	}
	m.list(v.say("Ruled out"), r.Verdict.RuledOut)
	m.list(v.say("Not tested"), v.untested())
	m.line("\n%s · llm-verify %s", v.Totals(), r.ToolVersion)
	_, err := io.WriteString(w, m.String())
	return err
}

func emoji(b templates.Badge) string {
	return map[templates.Tone]string{templates.Good: "✅", templates.Caution: "⚠️", templates.Bad: "❌", templates.Unsure: "❔", templates.Quiet: "➖"}[b.Tone] + " " + b.Word
}

type markdown struct {
	strings.Builder
	escaper *strings.Replacer
}

func newMarkdown() *markdown {
	// Forges find mentions, issue numbers and bare addresses in the rendered
	// text, where a backslash is gone, so those get an invisible word joiner.
	pairs := []string{"@", "@\u2060", "#", "\\#\u2060", "://", ":\u2060//", "www.", "www\u2060."}
	for _, r := range "\\`*_[]<>|~&$" {
		pairs = append(pairs, string(r), `\`+string(r))
	}
	return &markdown{escaper: strings.NewReplacer(pairs...)}
}

// line writes our markup with its values as text.
func (m *markdown) line(markup string, values ...string) {
	escaped := make([]any, len(values))
	for i, value := range values {
		escaped[i] = m.escaper.Replace(oneLine(value))
	}
	fmt.Fprintf(m, markup+"\n", escaped...)
}

func (m *markdown) list(heading string, items []string) {
	if len(items) > 0 {
		m.line("\n### %s\n", heading)
	}
	for _, item := range items {
		m.line("- %s", item)
	}
}
