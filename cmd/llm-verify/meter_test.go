package main

import (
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
