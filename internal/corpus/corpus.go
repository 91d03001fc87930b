// Package corpus gives tests the recorded exchanges with real providers.
package corpus

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/llmverify/llm-verify/internal/testenv"
)

// An Exchange is one recorded request and its reply.
type Exchange struct {
	ID       string            `json:"id"`
	Source   string            `json:"source"` // shared by the turns of a conversation
	Dialect  string            `json:"dialect"`
	Provider string            `json:"provider"`
	Op       string            `json:"op"`
	URL      string            `json:"url"`
	Request  json.RawMessage   `json:"request"`
	Status   int               `json:"status"`
	Headers  map[string]string `json:"response_headers"`
	Body     string            `json:"response_body"`
	Fidelity string            `json:"fidelity"`
}

// Load returns every exchange, or skips the test if the recordings are missing.
func Load(t testing.TB) []Exchange {
	t.Helper()
	var all []Exchange
	for _, name := range []string{"openai-chat", "openai-responses", "anthropic", "gemini"} {
		f, err := os.Open(testenv.Data(t, "corpus", name+".jsonl"))
		if err != nil {
			t.Fatal(err)
		}
		for dec := json.NewDecoder(f); dec.More(); {
			var e Exchange
			if err := dec.Decode(&e); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			all = append(all, e)
		}
		f.Close()
	}
	return all
}
