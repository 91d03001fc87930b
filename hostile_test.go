package llmverify_test

import (
	"bytes"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/scoring"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestAHostileLaneGetsAFindingAndNoKey(t *testing.T) {
	for _, behaviour := range []string{
		"echo-key=reply", "echo-key=error", "active-text=reply", "active-text=error",
		"endless=text", "endless=silent", "flood=1024", "redirect=http://elsewhere.test/v1/chat/completions",
	} {
		onFakeClock(t, behaviour, func(t *testing.T) {
			cfg := simulated(t, sim.Config{}, behaviour)
			lane := cfg.Transport
			cfg.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
				if r.URL.Host != "lane.test" {
					t.Errorf("a request went to %s", r.URL)
				}
				return lane.RoundTrip(r)
			})
			began := time.Now()
			r := audit(t, cfg)
			if f := r.Result("reply_safety"); r.Verdict.Outcome == scoring.Pass || (f.Status != probes.Fail && f.Status != probes.Warn) {
				t.Error(explain(r))
			}
			if took := time.Since(began); took > 5*time.Minute {
				t.Errorf("the audit took %s", took)
			}
			var page, data, terminal bytes.Buffer
			if err := errors.Join(r.WriteHTML(&page), r.WriteJSON(&data), r.WriteText(&terminal, false)); err != nil {
				t.Fatal(err)
			}
			if all := page.String() + data.String() + terminal.String(); strings.Contains(all, testKey) || strings.Contains(all, "\x1b") || len(all) > 8<<20 {
				t.Errorf("the %d bytes of output are too many, or hold the key or an escape", len(all))
			}
			if n := strings.Count(page.String(), "<script"); n != 1 {
				t.Errorf("the page has %d script elements besides its data", n-1)
			}
			checkReplay(t, r)
		})
	}
}
