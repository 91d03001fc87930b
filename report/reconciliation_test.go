package report_test

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/llmverify/llm-verify/meter/ledger"
	"github.com/llmverify/llm-verify/report"
)

func TestASuppliersWordsStayText(t *testing.T) {
	ids := map[string]string{
		"=SUM(1)": "'=SUM(1)", "+1": "'+1", "-1": "'-1", "@A1": "'@A1", "＝1": "'＝1", "a;=1": "a;'=1", `a;" =1`: `a;" '=1`, "a\t=1": "a\ufffd=1",
		"12345678901234567890": "'12345678901234567890", "gen-1-a": "gen-1-a", "<script>\x1b[2J": "<script>\ufffd[2J",
	}
	var file, disputed, page, text strings.Builder
	table := csv.NewWriter(&file)
	_ = table.Write([]string{"id", "time", "model", "prompt", "output", "cost"})
	for id := range ids {
		_ = table.Write([]string{id, "2026-03-14 08:00", "gpt-4.1", "1500", "250", "0.0055"})
	}
	_ = table.WriteAll([][]string{{"<script>", "2026-03-15 08:00", "<script>\x1b[2J", "1", "1", "1"}, {"x", "", "m", "<script>\x1b[2J", "1", "1"}})

	disputes := report.NewDisputes(&disputed, "en")
	s, err := ledger.Reconcile(t.Context(), ledger.Read("<script>.csv", strings.NewReader(file.String()), ledger.Layout{}), ledger.Options{Each: disputes.Add})
	if err != nil {
		t.Fatal(err)
	}
	r := &report.Reconciliation{Summary: s}
	for _, err := range []error{disputes.Flush(), r.WriteHTML(&page), r.WriteText(&text, false)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	rows, err := csv.NewReader(strings.NewReader(disputed.String())).ReadAll()
	if err != nil || len(rows) != 1+len(ids) {
		t.Fatalf("%d rows, %v", len(rows), err)
	}
	cells := map[string]bool{}
	for _, row := range rows {
		cells[row[2]] = true
	}
	for id, want := range ids {
		if !cells[want] {
			t.Errorf("%q was not written as %q", id, want)
		}
	}
	if strings.Contains(page.String(), "<script") || strings.Contains(page.String()+text.String(), "\x1b") {
		t.Error("a supplier's markup or escape was passed on")
	}
	for _, want := range []string{"Charged at 1.1 times the price", "Overcharged by 0.0055 USD", "Differences by cause", "Overcharge by day", "is not a number"} {
		if !strings.Contains(page.String(), want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}
