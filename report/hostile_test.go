package report_test

import (
	"bytes"
	"encoding/xml"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/internal/browsertest"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/report"
	"github.com/llmverify/llm-verify/scoring"
)

const (
	markup = `</script></pre></title>"'><img src=x onerror="window.ran=1"><script>window.ran=1</script>]]><!--`
	attack = markup + " **bold** [link](https://a.example) www.a.example @team | `x` [[ATTACHMENT|a.txt]] ##[error] ##vso[task.complete]\n::error::forged\r\x1b[2J\x1b]0;title\a\u009b\u202e\x00\xff"
)

// attacked returns a report with the attack in every field that a lane could
// reach, as if no probe had cleaned it.
func attacked(t *testing.T) *report.Report {
	r := replay(t, written(t, samples(t)["hostile"].WriteJSON))
	r.Host, r.Model, r.ClaimedModel, r.BaseURL = attack, attack, attack, attack
	r.Verdict.Reason, r.Verdict.NotTested, r.Verdict.RuledOut, r.Channel.Hops = attack, []string{attack}, []string{attack}, []string{attack}
	for _, status := range []probes.Status{probes.Fail, probes.Warn, probes.Error, probes.Pass, probes.Skip} {
		r.Results = append(r.Results, probes.Finding{
			ID: "own_" + string(status), Label: "Own", Group: "own", Status: status, Summary: attack, Observed: attack, Expected: attack,
			Details: []string{attack}, Evidence: []string{attack}, Checks: evidence.Checks{{Name: attack, Why: attack}}, Exchanges: []string{"attack"},
		})
	}
	r.Results[len(r.Results)-5].Fault = probes.Overcharge // which puts it in the overview
	r.Transcript.Add(&probes.Exchange{Step: "attack", Attempts: []probes.Attempt{{Status: 200, Header: http.Header{attack: {attack}}, Body: probes.Bytes(attack), Detail: attack}}})
	r.SetBaseline(samples(t)["honest"], false)
	return r
}

func attackedComparison() *report.Comparison {
	c := &report.Comparison{Lang: "en", Models: []report.ComparedModel{{
		Model: attack, Lanes: []string{attack, "b"}, Groups: [][]string{{attack}, {"b"}}, Likeness: [][]*float64{{nil, new(0.5)}, {new(0.5), nil}},
	}}}
	for _, name := range c.Models[0].Lanes {
		c.Lanes = append(c.Lanes, report.ComparedLane{
			Name: name, Host: attack, Model: attack, Deeper: attack, ReportFile: "javascript:window.ran=1", Traits: scoring.Traits{scoring.Words: 1},
			Verdict: scoring.Verdict{Outcome: scoring.Fail, Reason: attack},
		})
	}
	return c
}

func checkHarmless(t *testing.T, name, text string) {
	t.Helper()
	for _, r := range text {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			t.Fatalf("%s holds %U", name, r)
		}
	}
}

func TestLaneTextIsTextInABrowser(t *testing.T) {
	b := browsertest.Start(t)
	for name, write := range map[string]func(io.Writer) error{"report": attacked(t).WriteHTML, "comparison": attackedComparison().WriteHTML} {
		b.Show(written(t, write))
		b.Unfold()
		b.CheckInert()
		if browsertest.Eval[bool](b, `"ran" in window`) {
			t.Errorf("%s: the lane's script ran", name)
		}
		shown := b.Text()
		inOrder(t, name, shown, []string{markup, "**bold** [link](https://a.example)", `\x1b[2J`, `\u202e\x00\xff`})
		checkHarmless(t, name, shown)
	}
}

func TestLaneTextCannotEndThePagesData(t *testing.T) {
	r := attacked(t)
	stored, err := report.Read(bytes.NewReader(written(t, r.WriteHTML)))
	must(t, err)
	if body := stored.Transcript.Find("attack").Last().Body; string(body) != attack {
		t.Errorf("the body came back as %q", body)
	}
}

func TestLaneTextIsTextInATerminal(t *testing.T) {
	for name, r := range map[string]interface{ WriteText(io.Writer, bool) error }{"report": attacked(t), "comparison": attackedComparison()} {
		plain := text(t, r)
		checkHarmless(t, name, plain)
		if !strings.Contains(plain, markup) || regexp.MustCompile(`(?m)^\s*::error|##`).MatchString(plain) {
			t.Errorf("%s: the text is lost, or could command a CI runner:\n%s", name, plain)
		}
		coloured := written(t, func(w io.Writer) error { return r.WriteText(w, true) })
		if bare := regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAllString(string(coloured), ""); bare != plain || len(coloured) == len(plain) {
			t.Errorf("%s: colour should add styles and nothing else:\n%q", name, coloured)
		}
	}
}

func TestLaneTextIsTextInMarkdown(t *testing.T) {
	source := written(t, attacked(t).WriteMarkdown)
	checkHarmless(t, "Markdown", string(source))
	var page strings.Builder
	must(t, goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe())).Convert(source, &page))
	for _, made := range []string{"<script", "<img", "<a ", "<!--", "<strong>bold", "<code>x", "@team"} {
		if strings.Contains(page.String(), made) {
			t.Errorf("the lane's text made %s", made)
		}
	}
	inOrder(t, "Markdown", page.String(), []string{"&lt;script&gt;", "**bold**", "<table>", "| `x`", "</table>"})
}

func TestLaneTextIsTextInJUnit(t *testing.T) {
	data := written(t, attacked(t).WriteJUnit)
	checkHarmless(t, "JUnit", string(data))
	var file junitFile
	must(t, xml.Unmarshal(data, &file))
	for _, c := range file.Suite.Cases {
		if strings.Contains(c.Output, "[[ATTACHMENT") || (c.Name == "own_fail" && !strings.HasPrefix(c.Failure.Message, markup)) {
			t.Errorf("%+v", c)
		}
	}
}
