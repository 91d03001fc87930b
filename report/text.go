package report

import (
	"io"
	"slices"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/scoring"
	"github.com/llmverify/llm-verify/templates"
)

// WriteText writes a summary for a terminal or a log. Nothing that a lane sent
// can move the cursor, set a colour or start a line.
func (r *Report) WriteText(w io.Writer, colour bool) error {
	v, t := r.view(), newTerminal(w, colour)
	heading := []cell{verdictCell(v.Outcome()), {text: v.Title(), style: bold}}
	if r.Verdict.Outcome != scoring.Inconclusive {
		heading = append(heading, cell{text: v.say("score %.1f", r.Verdict.Score), style: faint})
	}
	t.row(heading...)
	t.row(cell{text: r.Verdict.Reason})
	t.WriteString("\n")
	lines := v.Overview()
	topics, words := widthOf(lines, func(l line) string { return l.Topic }), widthOf(lines, func(l line) string { return l.Word })
	for _, l := range lines {
		t.row(cell{}, cell{l.Topic, bold, topics}, badgeCell(l.Badge, words+2), cell{text: l.Text})
	}
	v.problemsText(t, lines)
	if r.Baseline != nil {
		v.changesText(t)
	}
	if r.Verdict.ExitCode == 0 {
		t.list(v.say("Ruled out"), r.Verdict.RuledOut)
	}
	t.list(v.say("Not tested"), v.untested())
	t.WriteString("\n")
	t.row(cell{text: v.Totals(), style: faint})
	return t.flush()
}

// problemsText lists each problem with its id, and with its values if its sentence is above already.
func (v *view) problemsText(t *terminal, above []line) {
	if len(v.Problems) > 0 {
		t.heading(v.say("Findings"))
	}
	ids := widthOf(v.Problems, func(f probes.Finding) string { return f.ID })
	words := widthOf(v.Problems, func(f probes.Finding) string { return templates.Status(v.phrases, f.Status).Word })
	for _, f := range v.Problems {
		text := f.Summary
		if f.Observed != "" && (text == v.Verdict.Reason || slices.ContainsFunc(above, func(l line) bool { return l.Text == text })) {
			text = v.say("Observed %s; expected %s.", f.Observed, f.Expected)
		}
		t.row(cell{}, badgeCell(templates.Status(v.phrases, f.Status), words+2), cell{f.ID, faint, ids}, cell{text: text})
	}
}

func (v *view) changesText(t *terminal) {
	t.heading(v.say("Since the baseline"))
	t.row(cell{}, cell{text: v.Since()})
	changes := v.Baseline.Changes
	ids, words := widthOf(changes, func(c Change) string { return c.ID }), widthOf(changes, func(c Change) string { return v.Moved(c).Word })
	for _, c := range changes {
		t.row(cell{}, badgeCell(v.Moved(c), words+2), cell{c.ID, faint, ids}, cell{text: c.Summary})
	}
}
