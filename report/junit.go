package report

import (
	"cmp"
	"encoding/xml"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/llmverify/llm-verify/probes"
)

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suite junitSuite `xml:"testsuite"`
}

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Time     string `xml:"time,attr"`
}

type junitSuite struct {
	junitCounts
	Skipped    int             `xml:"skipped,attr"`
	Timestamp  string          `xml:"timestamp,attr"`
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitMessage `xml:"failure"`
	Error   *junitMessage `xml:"error"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes a test case for each finding, after one named "verdict"
// that follows the exit code. A fail is a failure, "could not tell" an error
// and "does not apply" a skip. A warning passes, with its text as output.
func (r *Report) WriteJUnit(w io.Writer) error {
	v := r.view()
	s := junitSuite{
		junitCounts: junitCounts{Name: v.Title(), Time: seconds(r.DurationMS)},
		Timestamp:   r.StartedAt.UTC().Format("2006-01-02T15:04:05"),
		Properties: []junitProperty{
			{"outcome", string(r.Verdict.Outcome)}, {"score", strconv.FormatFloat(r.Verdict.Score, 'f', 1, 64)},
			{"seed", strconv.FormatUint(r.Seed, 10)}, {"tool_version", r.ToolVersion},
		},
	}
	s.add(v.verdictCase())
	for i := range r.Results {
		s.add(v.findingCase(&r.Results[i]))
	}
	all := junitSuites{junitCounts: s.junitCounts, Suite: s}
	all.Name = "llm-verify"
	data, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(data)+"\n")
	}
	return err
}

func (s *junitSuite) add(c junitCase) {
	// Jenkins and GitLab attach the file that [[ATTACHMENT|path]] names in a case's output.
	c.Output = strings.ReplaceAll(c.Output, "[[", "[\u2060[")
	s.Cases, s.Tests = append(s.Cases, c), s.Tests+1
	switch {
	case c.Failure != nil:
		s.Failures++
	case c.Error != nil:
		s.Errors++
	case c.Skipped != nil:
		s.Skipped++
	}
}

// class names the lane, since CI servers merge the cases of several files by class and name.
func (v *view) class(group probes.Group) string {
	return strings.ReplaceAll(oneLine(v.Host+"/"+v.ClaimedModel), ".", "_") + "." + string(group)
}

func (v *view) verdictCase() junitCase {
	c := junitCase{Name: "verdict", Class: v.class("verdict"), Time: seconds(0)}
	m := &junitMessage{Message: oneLine(v.Verdict.Reason), Type: string(v.Verdict.Outcome), Text: paragraph(v.Verdict.Trace)}
	switch v.ExitCode() {
	case 0:
		c.Output = v.Outcome().Word + ": " + m.Message
	case 3:
		c.Error = m
	default:
		c.Failure = m
	}
	return c
}

func (v *view) findingCase(f *probes.Finding) junitCase {
	c := junitCase{Name: f.ID, Class: v.class(f.Group), Time: seconds(f.DurationMS)}
	lines := append([]string{f.Summary}, f.Details...)
	for _, fact := range [][2]string{{v.say("Observed"), f.Observed}, {v.say("Expected"), f.Expected}, {v.say("Remedy"), f.Remedy}} {
		if fact[1] != "" {
			lines = append(lines, v.say("%s: %s", fact[0], fact[1]))
		}
	}
	m := &junitMessage{Message: oneLine(f.Summary), Type: cmp.Or(string(f.Fault), string(f.Status)), Text: paragraph(lines)}
	switch {
	case f.Status == probes.Fail && v.excused(f):
		c.Skipped = &junitMessage{Message: v.say("Known from the baseline: %s", m.Message)}
	case f.Status == probes.Fail:
		c.Failure = m
	case f.Status == probes.Skip:
		c.Skipped = &junitMessage{Message: m.Message}
	case f.Status == probes.Warn:
		c.Output = v.say("Warning: %s", m.Text)
	case f.Status == probes.Pass:
		c.Output = m.Message
	default:
		c.Error = m
	}
	return c
}

func paragraph(lines []string) string {
	lines = slices.Clone(lines)
	for i := range lines {
		lines[i] = oneLine(lines[i])
	}
	return strings.Join(lines, "\n")
}

func seconds(ms int64) string { return strconv.FormatFloat(float64(ms)/1000, 'f', 3, 64) }
