package main

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSimulateScripts(t *testing.T) { runScripts(t, "simulate", nil) }

// startSimulate runs the command until the test ends, and returns the address that it prints.
func startSimulate(t *testing.T, args ...string) string {
	t.Helper()
	printed, out := io.Pipe()
	code := make(chan int)
	go func() {
		exit := execute(t.Context(), append([]string{"simulate"}, args...), &console{out: out, err: t.Output()})
		out.Close()
		code <- exit
	}()
	t.Cleanup(func() {
		if exit := <-code; exit != exitPass {
			t.Errorf("simulate exited with %d", exit)
		}
	})
	address, err := bufio.NewReader(printed).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(address)
}

func TestSimulateAsAProxyWithALedger(t *testing.T) {
	ledger := filepath.Join(t.TempDir(), "ledger.csv")
	upstream := startSimulate(t, "--first-token=0", "--per-token=0")
	proxy := startSimulate(t, "add-input=1000", "--upstream", upstream, "--model=gpt-4.1", "--ledger", ledger)
	for origin, want := range map[string]int{"": http.StatusOK, "https://page.test": http.StatusForbidden} {
		body := `{"model":"gpt-4.1","max_tokens":5,"messages":[{"role":"user","content":"Hello"}]}`
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, proxy+"/v1/chat/completions", strings.NewReader(body))
		req.Header.Set("Origin", origin)
		response, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("origin %q: %s", origin, response.Status)
		}
	}
	if rows, err := os.ReadFile(ledger); err != nil || !strings.HasSuffix(string(rows), ",gpt-4.1,default,1008,0,0,5,0,0.002056\n") {
		t.Errorf("%v\n%s", err, rows)
	}
}
