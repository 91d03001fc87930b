package llmverify_test

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/llmverify/llm-verify/internal/corpus"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/suite"
	"github.com/llmverify/llm-verify/wire"
)

// Each recording stands in for every step that a probe reads without choosing
// its prompt, three times over, since a proof needs confirming.
func TestNoRecordingOfARealProviderIsAccused(t *testing.T) {
	dialects := map[string]wire.Dialect{"openai-chat": wire.Chat, "openai-responses": wire.Responses, "anthropic": wire.Anthropic, "gemini": wire.Gemini}
	readers := strings.Fields("schema model_echo stop_reason sse_format stream_body stream_usage usage_present channel_signature official_headers multi_hop")
	tested := map[string]int{}
	for _, e := range corpus.Load(t) {
		request, err := wire.DecodeRequest(dialects[e.Dialect], e.Request)
		if e.Op != "generate" || err != nil {
			continue
		}
		_, inURL, _ := strings.Cut(e.URL, "/models/")
		inURL, _, _ = strings.Cut(inURL, ":")
		model := cmp.Or(request.Model, inURL)
		plan := &probes.Plan{Address: e.URL, Dialect: dialects[e.Dialect], Model: model, Claimed: model, Facts: meter.Lookup(model), Alpha: 0.01, Depth: probes.Balanced}
		attempt := probes.Attempt{RequestBody: probes.Bytes(e.Request), Status: e.Status, Header: http.Header{}, Body: []byte(e.Body), Limit: request.MaxTokens}
		for name, value := range e.Headers {
			attempt.Header.Set(name, value)
		}
		streamed := request.Stream || strings.Contains(e.URL, "streamGenerateContent")
		for _, p := range suite.All() {
			if p.Bound != nil && !slices.Contains(readers, p.ID) {
				continue
			}
			transcript := &probes.Transcript{}
			add := func(id, digest string) {
				transcript.Add(&probes.Exchange{Step: id, Digest: digest, Dialect: plan.Dialect, Ordinary: true, Streamed: streamed, Attempts: []probes.Attempt{attempt}})
			}
			for steps := p.Next(probes.NewCase(plan, transcript, nil)); len(steps) > 0; steps = p.Next(probes.NewCase(plan, transcript, nil)) {
				for _, step := range steps {
					add(step.ID, step.Digest())
				}
			}
			if len(transcript.Exchanges) == 0 {
				add("recorded", "")
			}
			f := p.Judge(probes.NewCase(plan, transcript, nil))
			if f.Status.Tested() {
				tested[p.ID]++
			}
			if f.Fault.Grave() {
				t.Errorf("%s (%s, %s): %s %s: %s", e.ID, e.Provider, model, p.ID, f.Status, f.Summary)
			}
		}
	}
	for _, id := range []string{"schema", "model_echo", "stop_reason", "sse_format", "usage_present", "channel_signature"} {
		if tested[id] < 400 {
			t.Errorf("%s reached a result on only %d recordings", id, tested[id])
		}
	}
}
