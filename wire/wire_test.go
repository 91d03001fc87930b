package wire_test

import (
	"bytes"
	"io"
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/llmverify/llm-verify/internal/testenv"
	"github.com/llmverify/llm-verify/wire"
)

func TestRoundTrip(t *testing.T) {
	for _, d := range dialects {
		t.Run(string(d), func(t *testing.T) {
			want, got := sampleRequest(), recode(t, d, sampleRequest())
			if got.System != want.System || got.MaxTokens != want.MaxTokens || got.Temperature == nil {
				t.Errorf("the request became %+v", got)
			}
			if diff := cmp.Diff(want.Messages, got.Messages) + cmp.Diff(want.Tools, got.Tools); diff != "" {
				t.Error(diff)
			}
			plain, err := wire.EncodeReply(d, sampleReply())
			if err != nil {
				t.Fatal(err)
			}
			for _, body := range [][]byte{plain, wire.EncodeStream(d, sampleReply())} {
				r := wire.ParseReply(d, 200, body)
				if diff := cmp.Diff(readingOf(sampleReply()), readingOf(r)); diff != "" || r.Stop != wire.StopTools || len(r.Thoughts) != 1 {
					t.Errorf("stop %q, thoughts %v\n%s", r.Stop, r.Thoughts, diff)
				}
				if sniffed, _ := wire.SniffReply(body); sniffed != d {
					t.Errorf("sniffed %q", sniffed)
				}
			}
		})
	}
}

func TestRealServers(t *testing.T) {
	for name, address := range map[string]func(testing.TB) string{"ollama": testenv.Ollama, "llama.cpp": testenv.LlamaCPP} {
		for _, d := range []wire.Dialect{wire.Chat, wire.Responses, wire.Anthropic} {
			t.Run(name+"/"+string(d), func(t *testing.T) {
				endpoint, err := wire.ParseEndpoint(address(t), d)
				if err != nil {
					t.Fatal(err)
				}
				for _, stream := range []bool{false, true} {
					r := ask(t, endpoint, d, &wire.Request{Model: "smollm2-135m", Messages: wire.UserText("Say hello."), MaxTokens: 4, Stream: stream, StreamUsage: true})
					if r.Error != nil || r.Malformed != "" || r.Text == "" || r.Usage == nil || r.Usage.Output.N == 0 || r.Usage.Input.N+r.Usage.CacheRead.N < 10 {
						t.Errorf("stream %t: %+v, usage %+v", stream, r, r.Usage)
					}
					if s := r.Stream; stream && (s == nil || !s.Finished || len(s.Problems) > 0) {
						t.Errorf("framing: %+v", s)
					}
				}
			})
		}
	}
}

func ask(t *testing.T, e wire.Endpoint, d wire.Dialect, r *wire.Request) *wire.Reply {
	t.Helper()
	body, err := wire.EncodeRequest(d, r)
	if err != nil {
		t.Fatal(err)
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, e.URL(wire.Generate, r.Model, r.Stream), bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true // llama.cpp closes its connection after a stream, without saying so
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	p := wire.NewParser(d)
	if _, err := io.Copy(p, response.Body); err != nil {
		t.Fatal(err)
	}
	return p.Finish(response.StatusCode)
}
