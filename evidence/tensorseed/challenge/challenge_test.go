package challenge

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
	"github.com/llmverify/llm-verify/evidence/tensorseed/internal/canon"
	"github.com/llmverify/llm-verify/internal/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func vector(t *testing.T, name string, docs ...any) []byte {
	data := must(os.ReadFile(testenv.Data(t, "vectors/tensorseed", name)))
	for _, doc := range docs {
		if err := json.Unmarshal(data, doc); err != nil {
			t.Fatal(err)
		}
	}
	return data
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestArithmeticVectors(t *testing.T) {
	var v struct {
		Compare []struct {
			Expected, Actual []Step
			Result           Comparison
		}
		Medians []struct {
			Samples [][]Step
			Result  []Step `json:"result_rounded"`
		} `json:"median_steps"`
		Stats struct {
			Runs     [][]Comparison
			Observed Observed
		} `json:"calibration_stats"`
		Tolerance []struct {
			Margin   Float
			Observed Observed
			Result   Tolerance
		}
	}
	vector(t, "derived/logprob-math.json", &v)
	equal(t, []int{len(v.Compare), len(v.Medians), len(v.Tolerance)}, []int{5, 3, 4})
	for _, c := range v.Compare {
		equal(t, Compare(c.Expected, c.Actual), c.Result)
	}
	for _, c := range v.Medians {
		equal(t, stored(medianSteps(c.Samples), 5), c.Result)
	}
	equal(t, observe(v.Stats.Runs), v.Stats.Observed)
	for _, c := range v.Tolerance {
		equal(t, c.Observed.tolerance(c.Margin, 0.25), c.Result)
	}
}

func TestFileVectors(t *testing.T) {
	s := must(Parse(vector(t, "derived/reference.json")))
	equal(t, s.Hash, "47e2b83d3296ea8287a487c9d17c7413b9f821467315ff1f0c18184ae100dc7a")
	equal(t, string(must(canon.Marshal(s, "set_hash"))), string(vector(t, "derived/reference.canonical.json")))

	var c Commitment
	published := vector(t, "guide/commitment.json", &c)
	s = &Set{Binding: c.Binding, Hash: c.Hash, Generation: Generation{Method: c.GenerationMethod}, CreatedAt: c.CreatedAt, Prompts: make([]Prompt, c.PromptCount)}
	equal(t, string(bytes.TrimSpace(must(s.Commitment()))), string(bytes.TrimSpace(published)))

	var selection struct {
		Seed string
		IDs  []string
	}
	vector(t, "guide/sample-selection.json", &selection)
	var ids []string
	for _, p := range recorded(32).Sample([32]byte(must(hex.DecodeString(selection.Seed))), 8) {
		ids = append(ids, p.ID)
	}
	equal(t, ids, selection.IDs)
}

// script answers challenge i on attempt j as plan[i][j] says: "." as recorded,
// "~" 0.4 nats off, "x" 1 nat off, "e" with an error and "u" with no logprobs.
func script(plan ...string) Send {
	return func(requests []Request) (answers []Answer) {
		for _, r := range requests {
			var n int
			must(fmt.Sscanf(r.Prompt.ID, "lp-%d", &n))
			kind := element([]byte(element(plan, n-1)), r.Attempt-1)
			a := Answer{Body: fmt.Appendf(nil, `{"choices":[{"logprobs":{"content":[{"token":"a","logprob":%v}]}}]}`, -1-map[byte]float64{'~': 0.4, 'x': 1}[kind])}
			switch kind {
			case 'e':
				a.Err = errors.New("HTTP 500")
			case 'u':
				a.Body = []byte(`{"choices":[{"logprobs":null}]}`)
			}
			answers = append(answers, a)
		}
		return answers
	}
}

func recorded(n int) *Set {
	w := &tensorseed.Weights{Manifest: &catalog.Manifest{SHA256: strings.Repeat("a", 64)}, Entrypoint: tensorseed.Entrypoint{Kind: "directory"}}
	s := must(New(w, Generate(rand.New(rand.NewPCG(1, 1)), n), Options{Seed: 1}, time.Now()))
	return must(s, s.Record(script("x.."), "", 3))
}

func TestSetDecision(t *testing.T) {
	s := recorded(8)
	for _, c := range []struct {
		plan    string
		verdict tensorseed.Verdict
		counts  Counts
	}{
		{"", "pass", Counts{Pass: 8}},
		{"xxx xxx", "pass", Counts{Pass: 6, Fail: 2}},
		{"xxx xxx xxx", "fail", Counts{Pass: 5, Fail: 3}},
		{"xxx xex x. e. xu", "pass", Counts{Pass: 3, Fail: 1, Inconclusive: 4}},
		{"~ ~ ~ ~ ~", "fail", Counts{Pass: 8}},
		{"eee eee eee eee", "pass", Counts{Pass: 4, Inconclusive: 4}},
		{"eee eee eee u u", "inconclusive", Counts{Pass: 3, Inconclusive: 3, Unsupported: 2}},
		{"u u u u u u u u", "unsupported", Counts{Unsupported: 8}},
	} {
		r := must(s.Check(script(strings.Fields(c.plan)...), Spot{Repeats: 3}, time.Now()))
		if r.Verdict != c.verdict || r.Counts != c.counts {
			t.Errorf("%q: %s with %+v: %s", c.plan, r.Verdict, r.Counts, r.Decision.Reason)
		}
		if bytes.Contains(must(json.Marshal(r)), []byte(s.Prompts[0].Messages[1].Content)) {
			t.Error("the report holds a prompt")
		}
	}
	calibrated := must(s.Calibrate(script(), Trial{Runs: 2, Margin: 1.5}, time.Now()))
	r := must(calibrated.Check(script("~~~"), Spot{Repeats: 3, MaxFailFraction: new(Float(0))}, time.Now()))
	if r.Verdict != "fail" || r.ToleranceSource != "calibration+flags" || r.Tolerance != (Tolerance{0.1, 0.5, 0, 0.15}) || calibrated.Hash == s.Hash {
		t.Errorf("%+v", r)
	}
}

func TestAnyChangedByteOfASetIsRefused(t *testing.T) {
	s := must(recorded(2).Calibrate(script(), Trial{Runs: 2, Margin: 1.5}, time.Now()))
	data := must(canon.Marshal(s))
	for i := range data {
		bad := bytes.Clone(data)
		bad[i] ^= 1
		// The hash covers the typed set, in which a field with a changed name reads as its default.
		if got, err := Parse(bad); err == nil && !reflect.DeepEqual(got, s) {
			t.Fatalf("byte %d: accepted %s", i, bad)
		}
	}
	equal(t, must(Parse(must(s.Marshal()))), s)
}

func TestRequestBodies(t *testing.T) {
	s := recorded(1)
	r := s.request(Prompt{Messages: []Message{{"user", "<a>"}}}, Target{Model: "M"}, 1)
	equal(t, r.Path+string(r.Body), `/chat/completions{"logprobs":true,"max_tokens":1,"messages":[{"content":"<a>","role":"user"}],"model":"M","seed":1,"stream":false,"temperature":0.0,"top_logprobs":5}`)
	r = s.request(Prompt{Text: "a"}, Target{Model: "M", NoPromptCache: true}, 1)
	equal(t, r.Path+string(r.Body), `/completions{"cache_prompt":false,"logprobs":5,"max_tokens":1,"model":"M","prompt":"a","seed":1,"stream":false,"temperature":0.0}`)
}

const legacyAnswer = `{"choices":[{"logprobs":{"tokens":["a","b","c"],"token_logprobs":[null,null,-3],"top_logprobs":[{"z":-2,"a":-1},null]}}]}`

func TestLegacyAnswer(t *testing.T) {
	equal(t, must(Answer{Body: []byte(legacyAnswer)}.steps()), []Step{{"a", -1, []Token{{"a", -1}, {"z", -2}}}, {"c", -3, []Token{}}})
}

func TestPromptFiles(t *testing.T) {
	const a, b = `{"prompt":"a"}`, `{"id":"mine","messages":[{"role":"user","content":"b"}]}`
	for _, file := range []string{"[" + a + "," + b + "]", `{"prompts":[` + a + "," + b + "]}", "\uFEFF" + a + "\r\n\r\n" + b + "\r\n"} {
		equal(t, must(ParsePrompts([]byte(file))), []Prompt{{ID: "lp-0001", Text: "a"}, {ID: "mine", Messages: []Message{{"user", "b"}}}})
	}
	for _, file := range []string{"", "plain text", b + b, `{"id":"x"}`} {
		if _, err := ParsePrompts([]byte(file)); err == nil {
			t.Errorf("accepted %q", file)
		}
	}
}

func FuzzParsers(f *testing.F) {
	s := recorded(1)
	f.Add(must(s.Marshal()))
	f.Add([]byte(legacyAnswer))
	f.Add([]byte(`{"choices":[{"logprobs":{"content":[{"token":"a","logprob":-1e308,"top_logprobs":[{"token":"b","logprob":1e308}]}]}}]}`))
	f.Fuzz(func(_ *testing.T, data []byte) {
		if set, err := Parse(data); err == nil {
			must(Parse(must(set.Marshal())))
		}
		_, _ = ParsePrompts(data)
		send := func(requests []Request) []Answer { return slices.Repeat([]Answer{{Body: data}}, len(requests)) }
		must(json.Marshal(must(s.Check(send, Spot{Repeats: 2}, time.Now()))))
	})
}
