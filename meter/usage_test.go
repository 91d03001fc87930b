package meter_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/wire"
)

func TestReadUsage(t *testing.T) {
	for name, c := range map[string]struct {
		body      string
		want      meter.Usage
		ambiguous bool
	}{
		"cache inside the prompt": {
			body: `{"usage":{"prompt_tokens":100,"completion_tokens":9,"total_tokens":109,"prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":30}}}`,
			want: meter.Usage{Input: 10, CacheRead: 60, CacheWrite: 30, Output: 9},
		},
		"cache apart, by the total": {
			body: `{"usage":{"prompt_tokens":100,"completion_tokens":9,"total_tokens":169,"prompt_tokens_details":{"cached_tokens":60}}}`,
			want: meter.Usage{Input: 100, CacheRead: 60, Output: 9},
		},
		"reasoning apart, by the total": {
			body: `{"usage":{"prompt_tokens":10,"completion_tokens":80,"total_tokens":120,"completion_tokens_details":{"reasoning_tokens":30}}}`,
			want: meter.Usage{Input: 10, Output: 110, Reasoning: 30},
		},
		"reasoning with no total": {
			body: `{"usage":{"prompt_tokens":10,"completion_tokens":80,"completion_tokens_details":{"reasoning_tokens":30}}}`,
			want: meter.Usage{Input: 10, Output: 80, Reasoning: 30}, ambiguous: true,
		},
		"reasoning only in the total": {
			body: `{"usage":{"prompt_tokens":35,"completion_tokens":12,"total_tokens":109}}`,
			want: meter.Usage{Input: 35, Output: 74, Reasoning: 62}, ambiguous: true,
		},
		"audio only in the total": {
			body: `{"usage":{"prompt_audio_seconds":0,"prompt_tokens":16,"completion_tokens":2,"total_tokens":393}}`,
			want: meter.Usage{Input: 391, Output: 2, InputModes: meter.Modes{Audio: 375}},
		},
		"more cache than prompt": {
			body: `{"usage":{"prompt_tokens":7,"completion_tokens":1,"total_tokens":8,"prompt_tokens_details":{"cached_tokens":163}}}`,
			want: meter.Usage{Input: 7, CacheRead: 163, Output: 1}, ambiguous: true,
		},
		"negative": {body: `{"usage":{"prompt_tokens":-5,"completion_tokens":1}}`, want: meter.Usage{Output: 1}, ambiguous: true},
		"gemini": {
			body: `{"usageMetadata":{"promptTokenCount":151,"candidatesTokenCount":1089,"thoughtsTokenCount":1120,"toolUsePromptTokenCount":18329,"totalTokenCount":20689,"trafficType":"ON_DEMAND_FLEX"}}`,
			want: meter.Usage{Input: 18480, Output: 2209, Reasoning: 1120, ServiceTier: "flex"},
		},
		"gemini with thoughts inside": {
			body: `{"usageMetadata":{"promptTokenCount":10,"candidatesTokenCount":50,"thoughtsTokenCount":20,"totalTokenCount":60}}`,
			want: meter.Usage{Input: 10, Output: 50, Reasoning: 20},
		},
		"anthropic stream overwrites": {
			body: `data: {"type":"message_start","message":{"usage":{"input_tokens":3,"output_tokens":1,"cache_creation_input_tokens":50,"cache_creation":{"ephemeral_1h_input_tokens":20}}}}` + "\n\n" +
				`data: {"type":"message_delta","usage":{"input_tokens":3,"output_tokens":40,"server_tool_use":{"web_search_requests":2}}}` + "\n\n",
			want: meter.Usage{Input: 3, CacheWrite: 50, CacheWrite1h: 20, Output: 40, WebSearches: 2},
		},
	} {
		t.Run(name, func(t *testing.T) {
			record, err := meter.ReadRecord([]byte(c.body))
			got, ok := meter.ReadUsage(record.Reply())
			if err != nil || !ok || (got.Ambiguous != "") != c.ambiguous {
				t.Fatalf("got %+v, %t, %v", got, ok, err)
			}
			got.Ambiguous = ""
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
	if _, ok := meter.ReadUsage(wire.ParseReply(wire.Chat, 200, []byte(`{"choices":[]}`))); ok {
		t.Error("absent usage was read as zero")
	}
}

// FuzzRecord checks that any record's buckets are disjoint and add up, before and after settling.
func FuzzRecord(f *testing.F) {
	f.Add([]byte(`{"id":1,"time":"2026-01-02","request":{"model":"gpt-4o","messages":[{"role":"user","content":"hi"}],"tools":[{"function":{"name":"f","parameters":{"$defs":{"a":{"$ref":"#/$defs/a"}},"properties":{"x":{"$ref":"#/$defs/a"}}}}}],"response_format":{"type":"json_schema","json_schema":{"schema":{"a":[1]}}}},"response_body":{"usage":{"prompt_tokens":900,"completion_tokens":9,"total_tokens":909,"prompt_tokens_details":{"cached_tokens":60,"audio_tokens":7}}}}`))
	f.Add([]byte(`{"model":"gemini-2.5-pro","request":{"contents":[{"parts":[{"functionCall":{"args":{"a":1}}}]}]},"response":{"usageMetadata":{"promptTokenCount":1e30,"thoughtsTokenCount":4}}}`))
	f.Add([]byte("data: {\"type\":\"message_delta\",\"usage\":{\"output_tokens\":4,\"cache_creation_input_tokens\":5}}\n\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		record, _ := meter.ReadRecord(data)
		var count meter.Count
		if r, err := wire.DecodeRequest(record.Dialect, record.Request); err == nil {
			if count = record.Counter(meter.Builtin(), nil).Request(r); count.Low > count.Tokens || count.Tokens > count.High {
				t.Errorf("%+v is outside its own interval", count)
			}
		}
		reported, _ := meter.ReadUsage(record.Reply())
		for _, u := range []meter.Usage{reported, meter.Settle(reported, count, new(int64(5))).Usage} {
			var sum int64
			for bucket, n := range u.Buckets() {
				if bucket != meter.Requests && bucket != meter.WebSearches && bucket != meter.WebFetches {
					sum += n
				}
			}
			if sum != u.Prompt()+u.Output || min(u.Input, u.CacheRead, u.CacheWrite, u.Reasoning, u.Output-u.Reasoning) < 0 || u.Prompt() > reported.Prompt() {
				t.Errorf("%+v has buckets that sum to %d", u, sum)
			}
		}
	})
}

func TestSpellingsOfATier(t *testing.T) {
	for spelt, want := range map[string]string{"Batch.": "batch", " ｂａｔｃｈ ": "batch", "On-Demand": "", "ON_DEMAND_FLEX": "flex", "Not available": "", "scale": "scale"} {
		if u, _ := meter.ReadUsage(&wire.Reply{Usage: &wire.Usage{}, ServiceTier: spelt}); u.ServiceTier != want {
			t.Errorf("%q is read as %q", spelt, u.ServiceTier)
		}
	}
}
