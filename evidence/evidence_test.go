package evidence_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/llmverify/llm-verify/evidence"
)

func TestNothingUnsetPasses(t *testing.T) {
	var checks evidence.Checks
	if checks.Outcome() != evidence.NotChecked || checks.Get("absent").Outcome != evidence.NotChecked {
		t.Error("an empty list reads as checked")
	}
	for _, step := range []struct {
		add  func(string, string, ...any)
		want evidence.Outcome
	}{
		{checks.Pass, evidence.Passed}, {checks.Warn, evidence.Passed}, {checks.Skip, evidence.NotChecked},
		{checks.Unsure, evidence.NotChecked}, {checks.Fail, evidence.Failed}, {checks.Pass, evidence.Failed},
	} {
		step.add("c"+strconv.Itoa(len(checks)), "because %d", 1)
		if got := checks.Outcome(); got != step.want {
			t.Errorf("%v: outcome %v, want %v", checks, got, step.want)
		}
	}

	data, _ := json.Marshal(checks)
	var back evidence.Checks
	if err := json.Unmarshal(data, &back); err != nil || !slices.Equal(back.In(nil), checks.In(nil)) {
		t.Errorf("%s came back as %v, %v", data, back, err)
	}
	if err := json.Unmarshal([]byte(`[{"outcome":"ok"}]`), &back); err == nil {
		t.Error("an unknown outcome was accepted")
	}
}

func TestGet(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/hop/{n}", func(w http.ResponseWriter, r *http.Request) {
		if n, _ := strconv.Atoi(r.PathValue("n")); n > 0 {
			http.Redirect(w, r, strconv.Itoa(n-1), http.StatusFound)
			return
		}
		fmt.Fprint(w, "key=", r.Header.Get("Authorization"))
	})
	plain := httptest.NewServer(mux)
	defer plain.Close()
	secure := httptest.NewTLSServer(http.RedirectHandler(plain.URL+"/hop/0", http.StatusFound))
	defer secure.Close()
	fetch := evidence.Over(secure.Client().Transport)

	for _, c := range []struct {
		url   string
		limit int64
		want  string
	}{
		{plain.URL + "/hop/0", 10, "/hop/0 key=secret."},
		{plain.URL + "/hop/3", 0, "/hop/0 key=."},
		{plain.URL + "/hop/4", 0, "more than 3 redirects"},
		{plain.URL + "/hop/0", 9, "limit of 9 bytes"},
		{plain.URL + "/none", 0, "HTTP 404"},
		{secure.URL, 0, "away from https"},
		{strings.Replace(plain.URL, "//", "//user:secret@", 1), 0, "must not hold credentials"},
		{"claim.json", 0, "not an http or https URL"},
	} {
		resp, err := fetch.Get(t.Context(), evidence.Request{URL: c.url, Limit: c.limit, Header: http.Header{"Authorization": {"secret"}}})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s %s.", resp.URL, resp.Body)
		}
		if !strings.Contains(got, c.want) || evidence.IsNotFound(err) != (c.want == "HTTP 404") {
			t.Errorf("%s: got %q, want %q", c.url, got, c.want)
		}
	}
}

func TestChecksInAnotherLanguage(t *testing.T) {
	var checks evidence.Checks
	checks.Fail("chain", "key %s says: %v", "chain", evidence.Reason("event %d was altered", 3))
	checks.Pass("other", "left as %q", "it is")
	phrases := map[string]string{"chain": "链", "key %s says: %v": "%[2]v（%[1]s）", "event %d was altered": "事件 %d 被改动"}
	got := checks.In(phrases)
	if got[0].Why != "事件 3 被改动（chain）" || got[0].Name != "chain" || got[0].Title(phrases) != "链" || got[1].Why != `left as "it is"` {
		t.Errorf("%+v", got)
	}
	if checks[0].Why != "key chain says: event 3 was altered" {
		t.Errorf("the English is %q", checks[0].Why)
	}
}
