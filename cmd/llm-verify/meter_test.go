package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"
)

func TestMeter(t *testing.T) {
	vendor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if key := r.Header.Get("X-Api-Key"); key != "right-key" || r.URL.Path != "/v1/messages/count_tokens" || gjson.GetBytes(body, "max_tokens").Exists() {
			http.Error(w, "refused "+key, http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, `{"input_tokens":77}`)
	}))
	t.Cleanup(vendor.Close)
	runScripts(t, "meter", func(env *testscript.Env) error {
		env.Setenv("VENDOR", vendor.URL)
		return nil
	})
}

func TestMeterAnswersInOrderAndBeforeTheEnd(t *testing.T) {
	in, feed := io.Pipe()
	answers, out := io.Pipe()
	done := make(chan int)
	go func() {
		done <- execute(t.Context(), []string{"meter", "usage"}, &console{in: in, out: out, err: t.Output()})
	}()
	const records = 2000
	go func() {
		var log []byte
		for i := range records {
			log = fmt.Appendf(log, `{"id":%d,"response_body":{"usage":{"prompt_tokens":%[1]d,"completion_tokens":1}}}`+"\n", i)
		}
		_, _ = feed.Write(log)
	}()
	lines := bufio.NewScanner(answers)
	for i := range int64(records) {
		if lines.Scan(); gjson.Get(lines.Text(), "id").Int() != i || gjson.Get(lines.Text(), "input").Int() != i {
			t.Fatalf("line %d is %s", i, lines.Text())
		}
	}
	if feed.Close(); <-done != 0 {
		t.Error("the command failed")
	}
}
