package ledger

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func fixture(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func files(t testing.TB, names ...string) Rows {
	return func(yield func(*Row, error) bool) {
		for _, name := range names {
			for r, err := range Read(name, strings.NewReader(fixture(t, name)), Layout{}) {
				if !yield(r, err) {
					return
				}
			}
		}
	}
}

func TestFormats(t *testing.T) {
	for names, want := range map[string]string{
		"table.csv":      "overcharge cache_twice 0.091311/0.054399; agrees 0.0219792/0.0219792; agrees 0.005/0.005",
		"new-api.json":   "overcharge cache_twice 0.091312/0.054399; agrees rounding 0.00354/0.0035412; agrees 0.04/0.04; skipped 10/",
		"openrouter.csv": "agrees 0.054399/0.054399; agrees 0.025/0.025; overcharge reasoning_twice 0.01925/0.01125; agrees 0/0",
		"litellm.jsonl":  "agrees rounding 0.003999999999999999/0.004; overcharge cache_twice 0.091311/0.054399; agrees 0/0",

		"anthropic-usage.csv anthropic-costs.csv":   "agrees rounding 9.09/9.093; agrees 0.3/0.3; overcharge wrong_tier 6/3",
		"anthropic-costs.json anthropic-usage.json": "agrees 6.003/6.003",
		"anthropic-usage.json":                      "unchecked no_charge /6.003",
		"anthropic-costs.json":                      "unchecked no_usage 6.003/",
		"openai-usage.csv openai-costs.csv":         "skipped /; agrees 2.5/2.5",
		"openai-costs.csv":                          "agrees 2.5/2.5",
		"openai-usage.json openai-costs.json":       "agrees 2.5/2.5",
		"deepseek-amounts.csv deepseek-costs.csv":   "skipped /; agrees 1.1/1.1",
	} {
		if got, _ := reconcile(t, files(t, strings.Fields(names)...), Options{}); got != want {
			t.Errorf("%s:\n got %s\nwant %s", names, got, want)
		}
	}
	if _, s := reconcile(t, files(t, "anthropic-costs.json", "anthropic-usage.json"), Options{}); !s.Files[0].Paged || s.Files[1].Paged {
		t.Errorf("has_more was not noticed: %+v %+v", s.Files[0], s.Files[1])
	}
}

// summarise gives each row as its line, and its prompt, output and charge or else its problem.
func summarise(text string, layout Layout) string {
	var rows []string
	for r, err := range Read("f", strings.NewReader(text), layout) {
		switch {
		case err != nil:
			rows = append(rows, err.Error())
		case r.Kind != Request:
			rows = append(rows, strings.TrimSpace(fmt.Sprint(r.Line, " ", r.Kind, " ", r.Problem)))
		default:
			rows = append(rows, fmt.Sprint(r.Line, " ", r.Usage.Prompt(), " ", r.Usage.Output, " ", r.Charge))
		}
	}
	return strings.Join(rows, "; ")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const head, row = "model,prompt,output,cost\n", `{"model":"m","prompt":1200,"output":5,"cost":1.234}`
	const stray = "unread a quotation mark is left open or out of place"
	for _, c := range []struct {
		text, want string
		layout     Layout
	}{
		{text: "\ufeffMarch usage\r\n\r\nModel;Prompt Tokens;Output Tokens;Cost (EUR)\r\nm;1.200;5;0,25\r\n;;;\r\nm;7;5;1.234,5\r\nTotal;1.207;10;1.234,75\r\n", want: "4 1200 5 0.25; 6 7 5 1234.5; 7 other"},
		{text: "model\tprompt\toutput\tcost\nm\t1,200\t5.0\t$2.5E-1\n", want: "2 1200 5 0.25"},
		{text: "model;prompt;output;cost\rm;1.200.000;5.000;1\rm;;5;1\r", want: "2 1200000 5000 1; 3 unread it has no count of input tokens"},
		{text: "type,model_name,quota,prompt_tokens,completion_tokens\n2.0,m,500.0,7.0,5.0\n1.0,,9,0,0\n", want: "2 7 5 0.001; 3 other"},
		{text: head + "m,1,5,-0.25\nm,2,5,-0.5\n", want: "2 1 5 0.25; 3 2 5 0.5"},
		{text: head + "m,1,5,0.25\nm,1,5,(0.25)\n", want: "2 1 5 0.25; 3 refund"},
		{text: "model;prompt;output;cost\nm;1;5;1.234\n", want: `2 unread charge: "1.234" has two readings: write it with a decimal point and no thousands separator`},
		{text: head + "m,many,5,1\nm,1.5,5,1\nm,1,5,0,25\n,1,5,1\nm,1\nm,1,5,1\n", want: `2 unread prompt: "many" is not a number; 3 unread prompt: "1.5" is not a whole number from 0 to 10 trillion; ` +
			"4 unread it has 5 cells, and the header has 4; 5 unread it names no model; 6 unread it has 2 cells, and the header has 4; 7 1 5 1"},
		{text: "```csv\n" + head + "m,１２,5,０．５\n```\n", want: "3 12 5 0.5; 4 other"},
		{text: head + "m,1,5,1e999999999\n", want: `2 unread charge: "1e999999999" is not a number`},
		{text: head + "\"m,1,5,1\nm,1,5,1\nm,1,5,1\n", want: "2 " + stray + "; 3 1 5 1; 4 1 5 1"},
		{text: head + "\n\"m,1,5,1\r\nm,2,5,1\r\n\r\n\"m\",3,5,1\r\nm,4,5,\"0.2", want: "3 " + stray + "; 4 2 5 1; 6 3 5 1; 7 " + stray},
		{text: head + "\"m,1,5,1\nm,2,5,1\nm\",3,5,1\nm,4,5,1\n", want: "2 " + stray + "; 3 2 5 1; 4 3 5 1; 5 4 5 1"},
		{text: "note," + head + "5\" disk,m,1,5,1\n\"two\nlines, really\",m,2,5,1\n,m,3,5,1", want: "2 1 5 1; 3 2 5 1; 5 3 5 1"},
		{text: "Name,In,Out,Fee\nm,1200,5,25\n", layout: Layout{Columns: map[string]string{"model": "name", "prompt": "In", "output": "Out", "cents": "Fee"}}, want: "2 1200 5 0.25"},
		{text: "Name,In,Out,Fee\nm,1200,5,25\n", want: `f: no column is known to hold the prompt, among "Name, In, Out, Fee": name it, as in --column prompt=NAME`},
		{text: head, layout: Layout{Columns: map[string]string{"charge": "Fee"}}, want: `f: there is no column "Fee" among "model, prompt, output, cost"`},
		{text: "model,prompt,output,cost,Cost\n", want: `f: columns 4 and 5 are both "Cost": rename the one that is not meant`},
		{text: "PK\x03\x04", want: "f: the file is not text: export or save it as CSV or JSON"},
		{text: " \n", want: "f: the file is empty"},

		{text: row + "\n{\"model\":\"m\n\noops\n" + row, want: "1 1200 5 1.234; 2 unread it is not a JSON object; 4 unread it is not a JSON object; 5 1200 5 1.234"},
		{text: "{\"model\":\"m\n" + row, want: "1 unread the JSON object is not closed; 2 1200 5 1.234"},
		{text: "[\n" + row + ",\n" + row + "\n]\n", want: "2 1200 5 1.234; 3 1200 5 1.234"},
		{text: "// March\n" + row, want: "1 other; 2 1200 5 1.234"},
		{text: "[\n" + row + ",\n", want: "2 1200 5 1.234; 2 unread the file ends before its list of rows does"},
		{text: `{"data":[` + row + `],"paging":{"next":1}}` + "\n" + `{"data":` + row + "}", want: "1 1200 5 1.234; 2 1200 5 1.234"},
		{text: `{"m":"m","n":{"in":1200,"out":5},"cost":"2"}`, layout: Layout{Columns: map[string]string{"model": "m", "prompt": "n.in", "output": "n.out"}}, want: "1 1200 5 2"},
		{text: `{"id":"x","object":"chat.completion","model":"m","choices":[{"message":{"content":"Hi"},"finish_reason":"stop"}],"usage":{"prompt_tokens":9,"completion_tokens":2}}`, want: "1 9 2 <nil>"},
	} {
		if got := summarise(c.text, c.layout); got != c.want {
			t.Errorf("%q:\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}

func TestStrayMarksLoseNoRow(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 50 {
		text, marked := "model,prompt,output,cost\n", map[int]bool{}
		const rows = 700
		for line := 2; line < rows+2; line++ {
			row := fmt.Sprintf("model,%d,5,1", line)
			if at := r.IntN(len(row) * 100); at <= len(row) {
				row, marked[line] = row[:at]+`"`+row[at:], true
			}
			text += row + "\n"
		}
		line := 1
		for row, err := range table(text) {
			if line++; err != nil || row.Line != line || !marked[line] && row.Usage.Input != int64(line) {
				t.Fatalf("line %d was read as %+v, %v", line, row, err)
			}
		}
		if line != rows+1 {
			t.Fatalf("%d rows of %d", line-1, rows)
		}
	}
}

func TestTimes(t *testing.T) {
	want := time.Date(2026, 3, 14, 18, 0, 0, 0, time.UTC)
	for _, text := range []string{
		"2026-03-14T18:00:00Z", "2026-03-15T02:00:00+08:00", "2026-03-14 18:00", "2026/3/14 18:00:00.000", "14/03/2026 18:00", "3/14/26 6:00 pm",
		"14.03.2026 18:00:00", "Mar 14, 2026, 6:00:00 PM", "2026-03-14 18:00:00+00", "1773511200", "1773511200000", "46095.75",
	} {
		if got, _, err := new(calendar).parse(text, ""); err != nil || !got.Equal(want) {
			t.Errorf("%s: %v, %v", text, got, err)
		}
	}
	const table = "id,date,model,prompt,output\na,03/04/2026,m,1,1\n"
	if got := summarise(table, Layout{}); !strings.Contains(got, "--dates dmy") {
		t.Errorf("a date with two readings was read: %s", got)
	}
	for r := range Read("f", strings.NewReader(table+"b,25/04/2026,m,1,1\n"), Layout{}) {
		if r.Time.Month() != time.April {
			t.Errorf("line %d is in %s", r.Line, r.Time.Month())
		}
	}
}

func FuzzReconcile(f *testing.F) {
	names, _ := filepath.Glob("testdata/*.*")
	for _, name := range names {
		f.Add(fixture(f, filepath.Base(name)))
	}
	f.Fuzz(func(t *testing.T, text string) {
		rows := func() Rows { return Read("f", strings.NewReader(text), Layout{}) }
		for _, o := range []Options{{}, {Records: rows()}} {
			if s, err := Reconcile(t.Context(), rows(), o); err == nil && (s.Overcharged.IsNegative() || s.Undercharged.IsNegative()) {
				t.Errorf("overcharged %s, undercharged %s", s.Overcharged, s.Undercharged)
			}
		}
	})
}
