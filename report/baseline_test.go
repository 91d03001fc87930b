package report_test

import (
	"encoding/xml"
	"fmt"
	"slices"
	"testing"

	"github.com/llmverify/llm-verify/report"
)

type junitMessage struct {
	Message string `xml:"message,attr"`
}

type junitFile struct {
	Suite struct {
		Failures int `xml:"failures,attr"`
		Cases    []struct {
			Name    string        `xml:"name,attr"`
			Failure *junitMessage `xml:"failure"`
			Output  string        `xml:"system-out"`
		} `xml:"testcase"`
	} `xml:"testsuite"`
}

func TestBaseline(t *testing.T) {
	run := func(behaviours ...string) *report.Report {
		return audit(t, only(lane(t, behaviours...), "token_recount", "system_adherence", "model_echo"))
	}
	padded := run("pad-input=1.08")
	for _, c := range []struct {
		name           string
		was, is        *report.Report
		change         string
		exit, failures int
	}{
		{"a known fault", padded, run("pad-input=1.08"), "", 0, 0},
		{"a new fault", run(), run("pad-input=1.08"), "new token_recount", 2, 2},
		{"a new fault beside a known one", padded, run("pad-input=1.08", "drop-system=all"), "new system_adherence", 2, 2},
		{"a fix", padded, run(), "fixed token_recount", 0, 0},
		{"an outage fixes nothing", padded, run("status=401"), "untested token_recount", 3, 0},
		{"nor does leaving the probe out", padded, audit(t, only(lane(t), "model_echo")), "untested token_recount", 0, 0},
		{"a baseline that could not test excuses nothing", run("status=401"), run("pad-input=1.08"), "new token_recount", 2, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			own := c.is.Verdict.ExitCode
			if c.is.SetBaseline(c.was, false); c.is.ExitCode() != own {
				t.Errorf("showing the changes moved the exit code from %d to %d", own, c.is.ExitCode())
			}
			c.is.SetBaseline(c.was, true)
			var changes []string
			for _, change := range c.is.Baseline.Changes {
				changes = append(changes, fmt.Sprint(change.Kind, " ", change.ID))
			}
			if (c.change == "") != (changes == nil) || (c.change != "" && !slices.Contains(changes, c.change)) {
				t.Errorf("the changes are %q, want %q", changes, c.change)
			}
			var file junitFile
			must(t, xml.Unmarshal(written(t, c.is.WriteJUnit), &file))
			if c.is.ExitCode() != c.exit || c.is.Verdict.ExitCode != own || file.Suite.Failures != c.failures {
				t.Errorf("exit code %d and %d JUnit failures, want %d and %d\n%s", c.is.ExitCode(), file.Suite.Failures, c.exit, c.failures, text(t, c.is))
			}
		})
	}
}
