package llmverify_test

import (
	"slices"
	"testing"
	"time"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/internal/testenv"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/wire"
)

// The 8-bit weights are the quickest that both servers have.
const realModel = "smollm2-135m-q8_0"

func TestRealServersPassWithBillingTested(t *testing.T) {
	for name, lane := range map[string]llmverify.Lane{
		"Ollama":    {URL: testenv.Ollama(t), Protocol: wire.Chat},
		"llama.cpp": {URL: testenv.LlamaCPP(t), Protocol: wire.Anthropic},
	} {
		t.Run(name, func(t *testing.T) {
			lane.Model = realModel
			r := audit(t, llmverify.Config{Lane: lane, Depth: probes.Fast, Seed: new(uint64(1)), Timeout: 10 * time.Minute})
			if r.Verdict.ExitCode != 0 || r.Result("token_recount").Status != probes.Pass || r.Result("output_inflation").Status != probes.Pass {
				t.Error(explain(r))
			}
			checkReplay(t, r)
		})
	}
}

func TestAProxyThatPadsARealServerFails(t *testing.T) {
	cfg := simulated(t, sim.Config{Upstream: testenv.Ollama(t), UpstreamModel: realModel, Seed: 1}, "pad-input=1.02")
	cfg.Depth, cfg.Timeout, cfg.Selection.Only = probes.Fast, 10*time.Minute, []string{"token_recount"}
	if r := audit(t, cfg); !slices.Equal(r.Verdict.Faults, []probes.Fault{probes.Overcharge}) {
		t.Error(explain(r))
	}
}
