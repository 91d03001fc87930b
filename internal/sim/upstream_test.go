package sim

import (
	"maps"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/llmverify/llm-verify/internal/testenv"
	"github.com/llmverify/llm-verify/wire"
)

// before returns a client of a proxy whose upstream is a handler.
func before(t *testing.T, d wire.Dialect, upstream http.Handler, config Config) *client {
	t.Helper()
	config.Upstream, config.UpstreamKey, config.UpstreamTransport = "http://upstream.test", "upstream-secret", transport{upstream}
	return newClient(t, d, config)
}

func TestAProxyPassesRepliesOnAsTheyCome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		upstream, _ := New(Config{Key: "upstream-secret", FirstToken: time.Second, PerToken: 20 * time.Millisecond})
		for _, d := range dialects {
			for _, behind := range []wire.Dialect{"", wire.Chat} {
				c := before(t, d, upstream, Config{Model: "sold", UpstreamModel: DefaultModel, UpstreamDialect: behind})
				for _, r := range []result{c.ask(echo), c.ask(streamed(echo))} {
					if !r.sound() || r.Text != mixedText || r.Model != "sold" || r.Usage.Output.N != visible(r) {
						t.Errorf("%s before %q: %s", d, behind, r.body)
					}
				}
				if r := c.ask(streamed(story)); r.first > 1200*time.Millisecond || r.last < 2*time.Second || !c.ask(streamed(weather)).calledBoth() {
					t.Errorf("%s before %q: text from %v to %v, or calls lost", d, behind, r.first, r.last)
				}
			}
		}
	})
}

func TestBehavioursShowThroughAProxy(t *testing.T) {
	signs := faultSigns()
	maps.Copy(signs, honestSigns())
	for _, spec := range []string{
		"pad-input", "pad-output", "hidden-prompt", "uncounted-prompt", "drop-system=string", "replay=exact", "dilute", "truncate-billed=ends",
		"drop-tools", "drop-images=all", "ignore=stop", "ignore-effort=always", "break-characters=replace", "buffer-stream=burst",
		"break-tool-deltas=merge", "false-success=cut", "false-success=json", "sum-usage=input", "charge-cache-twice", "corrupt",
		"bursty=chunks", "bursty=timer", "framing=bytes", "shown-overhead", "declared-cache", "cache-outside",
	} {
		synctest.Test(t, func(t *testing.T) {
			sold, _ := New(Config{Tier: "large", PerToken: 25 * time.Millisecond})
			small, _ := New(Config{Model: "gpt-4.1-nano"})
			for _, specs := range [][]string{nil, {spec}} {
				if shows := signs[spec].shows(before(t, wire.Chat, byModel{sold, small}, Config{CheapModel: small.Model(), Behaviours: specs})); shows != (specs != nil) {
					t.Errorf("the sign of %s on %v: %t", spec, specs, shows)
				}
			}
		})
	}
}

// byModel serves two models, as one real server would.
type byModel struct{ sold, cheap *Lane }

func (m byModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := r.GetBody()
	text := make([]byte, r.ContentLength)
	if n, _ := body.Read(text); strings.Contains(string(text[:n]), m.cheap.Model()) {
		m.cheap.ServeHTTP(w, r)
	} else {
		m.sold.ServeHTTP(w, r)
	}
}

func TestAProxyKeepsItsKeyAndFollowsNoRedirect(t *testing.T) {
	for spec, status := range map[string]int{"echo-key=error": 401, "redirect": 502, "status=429": 429, "false-success=empty": 502} {
		upstream, _ := New(Config{Behaviours: []string{spec}})
		if r := before(t, wire.Chat, upstream, Config{}).ask(short); r.status != status || strings.Contains(r.body, "upstream-secret") {
			t.Errorf("%s: %d %s", spec, r.status, r.body)
		}
	}
}

func TestBeforeARealServer(t *testing.T) {
	address := testenv.Ollama(t)
	req := with(short, func(r *wire.Request) { r.MaxTokens = 8 })
	for _, d := range dialects {
		config := Config{Model: "sold", Upstream: address, UpstreamModel: "smollm2-135m"}
		if d == wire.Gemini {
			config.UpstreamDialect = wire.Chat
		}
		honest := newClient(t, d, config).ask(req)
		config.Behaviours = []string{"pad-input=2"}
		padded := newClient(t, d, config).ask(streamed(req))
		if !honest.sound() || !padded.sound() || padded.Text == "" || padded.Usage.Input.N != 2*honest.Usage.Input.N {
			t.Errorf("%s:\n%s\n%s", d, honest.body, padded.body)
		}
	}
}
