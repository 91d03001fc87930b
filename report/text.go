package report

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/templates"
)

// Phrases returns the report's language.
func (r *Report) Phrases() probes.Phrases {
	phrases, _ := templates.Phrases(r.Lang) // an unknown language reads as English
	return phrases
}

// WriteText writes the verdict for a terminal.
func (r *Report) WriteText(w io.Writer, _ bool) error {
	var b strings.Builder
	fmt.Fprintf(&b, "%s (%.1f): %s\n", strings.ToUpper(string(r.Verdict.Outcome)), r.Verdict.Score, r.Verdict.Reason)
	for _, f := range r.Results {
		if f.Status != probes.Pass && f.Status != probes.Skip {
			fmt.Fprintf(&b, "  %s %s: %s\n", f.Status, f.ID, f.Summary)
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// WriteHTML writes the report as one page that holds its own data.
func (r *Report) WriteHTML(w io.Writer) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "<!doctype html>\n%s%s%s\n", dataOpen, data, dataClose)
	return err
}
