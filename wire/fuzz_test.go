package wire_test

import (
	"reflect"
	"testing"
	"unicode/utf8"

	"github.com/llmverify/llm-verify/wire"
)

func sampleReply() *wire.Reply {
	return &wire.Reply{
		ID: "id-1", Model: "m", Text: "naïve 你好 🙂", Stop: wire.StopTools,
		Thoughts:  []wire.Thought{{Text: "first, the weather"}},
		ToolCalls: []wire.ToolCall{{ID: "c1", Name: "weather", Arguments: `{"city":"Oslo"}`}},
		Usage:     &wire.Usage{Input: wire.Reported(12), Output: wire.Reported(7)},
	}
}

func sampleRequest() *wire.Request {
	return &wire.Request{
		Model: "m", System: "Be brief.", MaxTokens: 50, Temperature: new(0.0),
		Tools: []wire.Tool{{Name: "weather", Description: "Looks it up.", Parameters: []byte(`{"type":"object"}`)}},
		Messages: []wire.Message{
			{Role: wire.User, Parts: []wire.Part{{Text: "Here?"}, {Image: &wire.Media{Type: "image/png", Data: []byte{1, 2, 3}}}}},
			{Role: wire.Assistant, Parts: []wire.Part{{ToolCall: &wire.ToolCall{ID: "c1", Name: "weather", Arguments: `{"city":"Oslo"}`}}}},
			{Role: wire.User, Parts: []wire.Part{{ToolResult: &wire.ToolResult{CallID: "c1", Name: "weather", Parts: []wire.Part{{Text: `{"sky":"clear"}`}}}}}},
		},
	}
}

// FuzzReply checks that a body reads the same however the network divides it.
func FuzzReply(f *testing.F) {
	for i, d := range dialects {
		plain, err := wire.EncodeReply(d, sampleReply())
		if err != nil {
			f.Fatal(err)
		}
		f.Add(uint8(i), uint8(6), plain)
		f.Add(uint8(i), uint8(0), wire.EncodeStream(d, sampleReply()))
		f.Add(uint8(i), uint8(2), wire.EncodeError(d, &wire.Error{Status: 429, Message: "slow down"}))
	}
	f.Add(uint8(0), uint8(0), []byte("\xef\xbb\xbf: ping\r\n\r\ndata:{\"choices\":[{\"delta\":{\"content\":\"\\ud83d\"}}]}\r\n\r\ndata: {\"cho"))
	f.Fuzz(func(t *testing.T, dialect, step uint8, body []byte) {
		d := dialects[int(dialect)%len(dialects)]
		whole := wire.ParseReply(d, 200, body)
		if !utf8.ValidString(whole.Text) {
			t.Errorf("text %q is not UTF-8", whole.Text)
		}
		p := wire.NewParser(d)
		for rest := body; len(rest) > 0; {
			n := min(len(rest), int(step)+1)
			_, _ = p.Write(rest[:n])
			rest = rest[n:]
		}
		pieces := p.Finish(200)
		if pieces.Text != whole.Text || !reflect.DeepEqual(pieces.ToolCalls, whole.ToolCalls) || !reflect.DeepEqual(pieces.Usage, whole.Usage) {
			t.Errorf("in pieces %+v, whole %+v", pieces, whole)
		}
		wire.SniffReply(body)
	})
}

// FuzzRequest checks that what we encode from any decoded request can be decoded.
func FuzzRequest(f *testing.F) {
	for i, d := range dialects {
		body, err := wire.EncodeRequest(d, sampleRequest())
		if err != nil {
			f.Fatal(err)
		}
		f.Add(uint8(i), body)
	}
	f.Fuzz(func(t *testing.T, dialect uint8, body []byte) {
		d := dialects[int(dialect)%len(dialects)]
		wire.SniffRequest(body)
		r, err := wire.DecodeRequest(d, body)
		if err != nil || len(r.Messages) == 0 {
			return
		}
		if again, err := wire.EncodeRequest(d, r); err == nil {
			if _, err := wire.DecodeRequest(d, again); err != nil {
				t.Errorf("%v in %s", err, again)
			}
		}
	})
}
