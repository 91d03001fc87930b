package meter_test

import (
	"testing"
	"time"

	"github.com/llmverify/llm-verify/meter"
)

func TestSameModel(t *testing.T) {
	same := [][2]string{
		{"claude-sonnet-4-5", "claude-sonnet-4-5-20250929"},
		{"anthropic/claude-sonnet-4.5", "anthropic/claude-4.5-sonnet-20250929"},
		{"claude-sonnet-4-0", "claude-sonnet-4-20250514"},
		{"us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5-20250929"},
		{"claude-3-7-sonnet@20250219", "claude-3-7-sonnet-latest"},
		{"claude-opus-4-5-thinking", "claude-opus-4-5-20251101"},
		{"gpt-4", "gpt-4-0613"},
		{"gpt-4o", "gpt-4o-2024-05-13"},
		{"gpt-5.6", "gpt-5.6-sol"},
		{"prod-gpt-4o-eastus", "gpt-4o-2024-08-06"},
		{"gemini-2.5-pro-preview-03-25", "models/gemini-2.5-pro"},
		{"gemini-flash-latest", "gemini-3.6-flash"},
		{"gemini-3-pro-preview", "gemini-3.1-pro-preview"},
		{"deepseek-chat", "deepseek-v4-flash"},
		{"grok-4-fast", "grok-4-fast-reasoning"},
		{"llama3.3-70b", "meta-llama/Llama-3.3-70B-Instruct"},
		{"qwen3", "qwen3:0.6b"},
		{"smollm2-135m", `C:\models\SmolLM2-135M-Instruct-Q8_0.gguf`},
		{"smollm2-135m", "smollm2-135m:latest"},
	}
	other := [][2]string{
		{"gpt-4o", "gpt-4o-mini-2024-07-18"},
		{"gpt-4", "gpt-4o"},
		{"gpt-5", "gpt-5.1"},
		{"gpt-9", "gpt-9.1"},
		{"gpt-9", "gpt-9-nano"},
		{"gpt-5.6", "gpt-5.6-luna"},
		{"claude-opus-4", "claude-opus-4-1-20250805"},
		{"claude-opus-4-5", "claude-sonnet-4-5"},
		{"gemini-2.5-flash", "gemini-2.5-flash-lite"},
		{"gemini-flash-latest", "gemini-3.1-flash-lite"},
		{"gpt-oss:120b", "gpt-oss:20b"},
		{"llama-3.1-8b", "llama-3.2-1b"},
		{"smollm2-135m-q8_0", "smollm2-135m-q4_0"},
		{"gpt-4o", ""},
	}
	for want, pairs := range map[bool][][2]string{true: same, false: other} {
		for _, p := range pairs {
			if meter.SameModel(p[0], p[1]) != want {
				t.Errorf("SameModel(%q, %q) = %t", p[0], p[1], !want)
			}
		}
	}
}

func TestLookup(t *testing.T) {
	for _, c := range []struct {
		name, family  string
		tier          meter.Tier
		known, priced bool
	}{
		{"claude-opus-4-5-20251101", "anthropic", meter.Large, true, true},
		{"Anthropic/Claude-4.5-Haiku", "anthropic", meter.Small, true, true},
		{"gpt-5.4", "openai", meter.Large, true, true},
		{"gpt-5.4-nano-2026-03-17", "openai", meter.Small, true, true},
		{"gpt-oss:120b", "openai", meter.Mid, true, false},
		{"google/gemini-2.0-flash-exp:free", "google", meter.Small, true, false},
		{"claude-opus-6", "anthropic", meter.Large, false, false},
		{"gpt-7.1-mini", "openai", meter.Mid, false, false},
		{"gpt-2", "openai", "", false, false},
		{"gemini-1.0-pro", "google", "", false, false},
		{"qwen3-0.6b-claude-opus-4-5-distill", "alibaba", "", false, false},
		{"opus-mt-en-de", "", "", false, false},
		{"ft:gpt-4o:acme::x", "", "", false, false},
		{"", "", "", false, false},
	} {
		m := meter.Lookup(c.name)
		_, err := meter.Builtin().Rates(c.name, time.Date(2026, 8, 1, 0, 0, 0, 0, time.UTC))
		if m.Family != c.family || m.Tier != c.tier || m.Known != c.known || (err == nil) != c.priced {
			t.Errorf("%q: got %+v, price error %v", c.name, m, err)
		}
	}
}
