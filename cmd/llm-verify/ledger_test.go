package main

import (
	"archive/zip"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func expectCommand(t *testing.T, code int, says string, args ...string) {
	t.Helper()
	var printed strings.Builder
	if got := execute(t.Context(), args, &console{out: &printed, err: &printed}); got != code || !strings.Contains(printed.String(), says) {
		t.Errorf("%q exited with %d, want %d and %q:\n%s", args, got, code, says, &printed)
	}
}

func TestThreeWaysToCheckARunAgainstALedger(t *testing.T) {
	dir := t.TempDir()
	ledger, page := filepath.Join(dir, "ledger.csv"), filepath.Join(dir, "report.html")
	address := startSimulate(t, "sum-usage=input-in-ledger", "--ledger", ledger, "--first-token=0", "--per-token=0")
	run := []string{"run", "--base-url", address, "--model", "gpt-4.1", "--api-key", "any", "--only", "stream", "--lang", "en", "-o", page}
	const cause = "A stream's usage events added up"

	expectCommand(t, exitProof, cause, append(run, "--ledger", ledger)...)
	expectCommand(t, exitPass, "", run...)
	expectCommand(t, exitProof, cause, "replay", page, "--ledger", ledger)
	expectCommand(t, exitProof, cause, "meter", "reconcile", ledger, "--report", page, "--lang", "en")
}

func TestReconcileReadsAnArchive(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "usage.zip"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	archive := zip.NewWriter(file)
	for name, text := range map[string]string{
		"amount-2026-3.csv": "utc_date,model,type,price,amount\n20260314,deepseek-v4-flash,output_tokens,0.000002,150000\n",
		"cost-2026-3.csv":   "utc_date,model,wallet_type,cost,currency\n20260314,deepseek-v4-flash,Paid,0.33,CNY\n",
	} {
		if w, err := archive.Create(name); err == nil {
			_, _ = w.Write([]byte(text)) // Close reports it
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	expectCommand(t, exitProof, `"factor":"1.1","charged":"0.33","due":"0.3","difference":"0.03","currency":"CNY"`, "meter", "reconcile", file.Name())
}
