package wire_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/llmverify/llm-verify/internal/corpus"
	"github.com/llmverify/llm-verify/wire"
)

var dialects = []wire.Dialect{wire.Chat, wire.Responses, wire.Anthropic, wire.Gemini}

func parseRecorded(t testing.TB, e corpus.Exchange) (wire.Dialect, *wire.Reply) {
	t.Helper()
	d, err := wire.ParseDialect(e.Dialect)
	if err != nil {
		t.Fatal(err)
	}
	return d, wire.ParseReply(d, e.Status, []byte(e.Body))
}

// A reading is what the tests compare. Arguments are decoded where they are JSON.
type reading struct {
	Text          string
	Calls         []call
	Input, Output float64
}

type call struct {
	Name      string
	Arguments any
}

func decodeArguments(s string) any {
	var v any = map[string]any{}
	if s != "" && json.Unmarshal([]byte(s), &v) != nil {
		return s
	}
	return v
}

// at follows keys and indices through decoded JSON.
func at(v any, path ...any) any {
	for _, step := range path {
		object, _ := v.(map[string]any)
		items, _ := v.([]any)
		v = nil
		if key, ok := step.(string); ok {
			v = object[key]
		} else if i := step.(int); i < len(items) {
			v = items[i]
		}
	}
	return v
}

func str(v any, path ...any) string { s, _ := at(v, path...).(string); return s }
func list(v any, path ...any) []any { l, _ := at(v, path...).([]any); return l }

// readIndependently shares nothing with the parser: it uses encoding/json, and
// takes a Responses stream from its final summary where the parser joins deltas.
func readIndependently(d wire.Dialect, body string) reading {
	var docs []any
	var whole any
	if json.Unmarshal([]byte(body), &whole) != nil {
		for line := range strings.Lines(body) {
			var doc any
			if data, ok := strings.CutPrefix(line, "data:"); ok && json.Unmarshal([]byte(data), &doc) == nil {
				docs = append(docs, doc)
			}
		}
	} else if docs = list(whole); docs == nil {
		docs = []any{whole}
	}
	var r reading
	var names, arguments []string
	add := func(name, text string) { names, arguments = append(names, name), append(arguments, text) }
	addObject := func(name string, v any) {
		data, _ := json.Marshal(v)
		add(name, strings.TrimPrefix(string(data), "null"))
	}
	usage := func(block any, in, out string) {
		if n, ok := at(block, in).(float64); ok {
			r.Input = n
		}
		if n, ok := at(block, out).(float64); ok {
			r.Output = n
		}
	}
	slots := map[any]int{}
	for _, doc := range docs {
		switch d {
		case wire.Chat:
			usage(at(doc, "x_groq", "usage"), "prompt_tokens", "completion_tokens")
			usage(at(doc, "usage"), "prompt_tokens", "completion_tokens")
			if index, _ := at(doc, "choices", 0, "index").(float64); index != 0 {
				continue
			}
			m := at(doc, "choices", 0, "delta")
			if whole != nil {
				m = at(doc, "choices", 0, "message")
			}
			r.Text += str(m, "content")
			for _, part := range list(m, "content") {
				r.Text += str(part, "text")
			}
			functions := list(m, "tool_calls")
			if f := at(m, "function_call"); f != nil && functions == nil {
				functions = []any{map[string]any{"function": f}}
			}
			for _, c := range functions {
				if name := str(c, "function", "name"); name != "" {
					slots[at(c, "index")] = len(names)
					add(name, "")
				}
				if i, ok := slots[at(c, "index")]; ok {
					arguments[i] += str(c, "function", "arguments")
				}
			}
		case wire.Responses:
			if whole == nil {
				doc = at(doc, "response")
			}
			if str(doc, "status") == "in_progress" {
				continue
			}
			usage(at(doc, "usage"), "input_tokens", "output_tokens")
			for _, item := range list(doc, "output") {
				if str(item, "type") == "function_call" {
					add(str(item, "name"), str(item, "arguments"))
				}
				for _, part := range list(item, "content") {
					if str(part, "type") == "output_text" {
						r.Text += str(part, "text")
					}
				}
			}
		case wire.Anthropic:
			usage(at(doc, "message", "usage"), "input_tokens", "output_tokens")
			usage(at(doc, "usage"), "input_tokens", "output_tokens")
			for _, block := range list(doc, "content") {
				if r.Text += str(block, "text"); str(block, "type") == "tool_use" {
					addObject(str(block, "name"), at(block, "input"))
				}
			}
			if r.Text += str(doc, "delta", "text"); str(doc, "content_block", "type") == "tool_use" {
				slots[at(doc, "index")] = len(names)
				add(str(doc, "content_block", "name"), "")
			}
			if i, ok := slots[at(doc, "index")]; ok {
				arguments[i] += str(doc, "delta", "partial_json")
			}
		case wire.Gemini:
			usage(at(doc, "usageMetadata"), "promptTokenCount", "candidatesTokenCount")
			for _, part := range list(doc, "candidates", 0, "content", "parts") {
				if name := str(part, "functionCall", "name"); name != "" {
					addObject(name, at(part, "functionCall", "args"))
				} else if at(part, "thought") != true {
					r.Text += str(part, "text")
				}
			}
		}
	}
	for i, name := range names {
		r.Calls = append(r.Calls, call{name, decodeArguments(arguments[i])})
	}
	return r
}

func readingOf(r *wire.Reply) reading {
	got := reading{Text: r.Text}
	for _, c := range r.ToolCalls {
		got.Calls = append(got.Calls, call{c.Name, decodeArguments(c.Arguments)})
	}
	if r.Usage != nil {
		got.Input, got.Output = float64(r.Usage.Input.N), float64(r.Usage.Output.N)
	}
	return got
}

func TestCorpusReplies(t *testing.T) {
	var successes, failures int
	for _, e := range corpus.Load(t) {
		d, r := parseRecorded(t, e)
		switch {
		case e.Status != 200:
			if failures++; r.Error == nil || r.Error.Status != e.Status || r.Error.Message == "" && r.Malformed == "" {
				t.Errorf("%s: status %d gave error %+v", e.ID, e.Status, r.Error)
			}
			continue
		case e.Op != "generate":
			continue
		}
		successes++
		if diff := cmp.Diff(readIndependently(d, e.Body), readingOf(r)); diff != "" {
			t.Errorf("%s (-independent +parsed):\n%s", e.ID, diff)
		}
		if r.Error != nil {
			continue
		}
		if r.Malformed != "" || r.Stop == wire.StopUnknown {
			t.Errorf("%s: malformed %q, stop %q", e.ID, r.Malformed, r.RawStop)
		}
		if s := r.Stream; s != nil && (!s.Started || !s.Finished || len(s.Problems) > 0) {
			t.Errorf("%s: started %v, finished %v, problems %q", e.ID, s.Started, s.Finished, s.Problems)
		}
	}
	t.Logf("%d successes, %d errors", successes, failures)
}

func TestCorpusRepliesRoundTrip(t *testing.T) {
	for _, e := range corpus.Load(t) {
		d, r := parseRecorded(t, e)
		if r.Error != nil || r.Malformed != "" || r.Refusal != "" {
			continue
		}
		plain, err := wire.EncodeReply(d, r)
		if err != nil {
			t.Fatalf("%s: %v", e.ID, err)
		}
		for _, body := range [][]byte{plain, wire.EncodeStream(d, r)} {
			again := wire.ParseReply(d, 200, body)
			if diff := cmp.Diff(readingOf(r), readingOf(again)); diff != "" || again.Model != r.Model || again.Stop != r.Stop || len(again.Logprobs) != len(r.Logprobs) && r.Text != "" {
				t.Errorf("%s: %s stop %s became %s stop %s\n%s", e.ID, r.Model, r.Stop, again.Model, again.Stop, diff)
			}
			if diff := cmp.Diff(readingOf(r), readIndependently(d, string(body))); diff != "" {
				t.Errorf("%s, read independently:\n%s", e.ID, diff)
			}
		}
	}
}

func TestCorpusRequestsRoundTrip(t *testing.T) {
	for _, e := range corpus.Load(t) {
		d, _ := wire.ParseDialect(e.Dialect)
		r, err := wire.DecodeRequest(d, e.Request)
		if e.Status != 200 {
			continue
		}
		if err != nil {
			t.Errorf("%s: %v", e.ID, err)
			continue
		}
		// The first pass may normalise; the second must change nothing.
		once := recode(t, d, r)
		if twice := recode(t, d, once); !reflect.DeepEqual(once, twice) {
			t.Errorf("%s: %s", e.ID, cmp.Diff(once, twice))
		}
		if once.System != r.System || len(once.Tools) != len(r.Tools) || once.MaxTokens != r.MaxTokens {
			t.Errorf("%s: lost the system prompt, a tool or the limit", e.ID)
		}
	}
}

func recode(t testing.TB, d wire.Dialect, r *wire.Request) *wire.Request {
	t.Helper()
	body, err := wire.EncodeRequest(d, r)
	if err != nil {
		t.Fatal(err)
	}
	again, err := wire.DecodeRequest(d, body)
	if err != nil {
		t.Fatalf("%v in %s", err, body)
	}
	return again
}

func TestCorpusRefusals(t *testing.T) {
	// Model-labelled from the messages. Every other error names no parameter that was sent.
	want := map[string]wire.Param{}
	for param, ids := range map[wire.Param]string{
		"tools":       "258330a8d3a8bb3c 137fe2d96b6a122c a8cba7794b363f1d de221cba72dfc458 6b93bf09b4fbf01c 1ec3ce1e6dd0da74 358b006d77630729 7ac95882ef6c5ba7 130ae6e4e4b8dd9f",
		"images":      "2d29d55b546dd561 87ee3a034b717971 d54afd6e7f1ffa07 111d9dd2304a1710 c4295032f4911720 41c0652f878dbd2b 746958b51ffdff6f 4105044def24ad6b 95998a904c9fca99 bf1864d38659854c f4a50344921d9b41",
		"logprobs":    "9b90e1a28816b748 b983ed0286ee36e6 03d945d5bfa6ac44",
		"tool_choice": "af90689ce876f52a",
		"format":      "cd14d7602e87ab08 4c7ddfbed7b1ab9a b083999ec3571571 542f6318c1c38527 04d2e4ef6dfb2d8d 977f3f0f38e5992f ef2303fb4f711b22",
		"stop":        "dd4a6a553ef391f3",
		"system":      "18fbbe473399d290 024c0944bfba8f05",
		"temperature": "8efe9f2ad64c22e5 ec78c526ec513d24",
		"effort":      "8e0f1c764b5b43d8",
	} {
		for id := range strings.FieldsSeq(ids) {
			want[id] = param
		}
	}
	for _, e := range corpus.Load(t) {
		d, reply := parseRecorded(t, e)
		r, err := wire.DecodeRequest(d, e.Request)
		if err != nil || reply.Error == nil {
			continue
		}
		if got, _ := reply.Error.Refuses(r.Params(d)); got != want[e.ID] {
			t.Errorf("%s: %d refuses %q, want %q: %.130q", e.ID, e.Status, got, want[e.ID], reply.Error.Message)
		}
	}
}
