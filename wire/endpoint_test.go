package wire_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/llmverify/llm-verify/wire"
)

func TestEndpointURL(t *testing.T) {
	for _, c := range []struct {
		address string
		dialect wire.Dialect
		want    string
	}{
		{"api.example.com", wire.Chat, "https://api.example.com/v1/chat/completions"},
		{" \"https://api.example.com/v1/\" ", wire.Chat, "https://api.example.com/v1/chat/completions"},
		{"https://example.com/api/chat/completions", wire.Chat, "https://example.com/api/chat/completions"},
		{"https://example.com/v1/chat/completions", wire.Anthropic, "https://example.com/v1/messages"},
		{"https://example.com/api/paas/v4", wire.Chat, "https://example.com/api/paas/v4/chat/completions"},
		{"localhost:11434", wire.Responses, "http://localhost:11434/v1/responses"},
		{"https://example.com/v1beta/openai/", wire.Chat, "https://example.com/v1beta/openai/chat/completions"},
		{"https://example.com/v1beta/models/old:generateContent", wire.Gemini, "https://example.com/v1beta/models/m:generateContent"},
		{"https://example.com/openai/deployments/d/chat/completions?api-version=2025-01-01", wire.Chat, "https://example.com/openai/deployments/d/chat/completions?api-version=2025-01-01"},
	} {
		e, err := wire.ParseEndpoint(c.address, c.dialect)
		if err != nil {
			t.Errorf("%s: %v", c.address, err)
		} else if got := e.URL(wire.Generate, "m", false); got != c.want {
			t.Errorf("%s: got %s, want %s", c.address, got, c.want)
		}
	}
}

func TestEndpointKeepsSecrets(t *testing.T) {
	e, err := wire.ParseEndpoint("https://me:hunter22@example.com/v1?key=swordfish&region=eu", wire.Chat)
	if err != nil {
		t.Fatal(err)
	}
	if e.String() != "https://example.com/v1?region=eu" || !slices.Contains(e.Secrets(), "hunter22") || !slices.Contains(e.Secrets(), "swordfish") {
		t.Errorf("%s has secrets %q", e, e.Secrets())
	}
	for _, bad := range []string{"", "ftp://example.com/swordfish", "https://example.com:99999/?key=swordfish", "https://exa mple.com/swordfish"} {
		if _, err := wire.ParseEndpoint(bad, wire.Chat); err == nil || strings.Contains(err.Error(), "swordfish") {
			t.Errorf("%q: error %v", bad, err)
		}
	}
}
