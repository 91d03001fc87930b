package reference

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestRecordedAnswersAsPeopleSaveThem(t *testing.T) {
	const record = `{"prompt": "Name a café drink.", "answer": "Thé"}`
	lines := strings.Repeat(record+"\n", 12)
	want, err := FromRecorded(strings.NewReader(lines), "m")
	if err != nil || want.Answers.Tuning[0].Words[0] != "thé" {
		t.Fatal(want, err)
	}
	for _, file := range []string{
		strings.ReplaceAll(lines, "\n", "\r"),
		strings.ReplaceAll(lines, ", ", ",\n  "),
		strings.Replace(lines, "é", "e\u0301", 7),
		"\uFEFF[\n" + strings.Repeat(record+",\n", 11) + record + "\n]\n",
	} {
		if got, err := FromRecorded(strings.NewReader(file), "m"); err != nil || !reflect.DeepEqual(got.Answers, want.Answers) {
			t.Errorf("%.120q gives %+v and %v", file, got, err)
		}
	}
	for file, want := range map[string]string{
		lines + "\n" + `{"answer": 1}`:         "line 14: there is no prompt",
		lines + "}\n" + lines:                  "line 13",
		"[" + record + "]\n[" + record + "]":   "one whole array",
		"[" + record:                           "one whole array",
		strings.ReplaceAll(lines, "é", "\xe9"): "not UTF-8",
	} {
		if _, err := FromRecorded(strings.NewReader(file), "m"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.120q gives %v, want %q", file, err, want)
		}
	}
}
