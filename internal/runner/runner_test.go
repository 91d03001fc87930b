package runner

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/wire"
)

const (
	key       = "sk-test-4f9c2a71d03b5e68"
	goodReply = `{"id":"1","model":"m","choices":[{"message":{"role":"assistant","content":"Hello there."},"finish_reason":"stop"}],"usage":{"prompt_tokens":9,"completion_tokens":3,"total_tokens":12}}`
)

// A script is a lane that takes a second over each request, and notes how many it has in flight.
type script struct {
	answer func(n int, body string) (status int, header http.Header, reply string)

	mu       sync.Mutex
	inFlight int
	// together holds, for each request in order of arrival, the most that were in flight with it.
	together []int
	arrived  []time.Time
}

func (s *script) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	n := len(s.arrived)
	s.inFlight++
	s.arrived, s.together = append(s.arrived, time.Now()), append(s.together, 0)
	s.mu.Unlock()
	time.Sleep(time.Second / 2)
	s.mu.Lock()
	s.together[n] = s.inFlight
	s.mu.Unlock()
	time.Sleep(time.Second / 2)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight--
	status, header, reply := http.StatusOK, http.Header{}, goodReply
	if s.answer != nil {
		status, header, reply = s.answer(n, string(body))
	}
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(reply))}, nil
}

func (s *script) config(t *testing.T) Config {
	endpoint, err := wire.ParseEndpoint("http://lane.test", wire.Chat)
	if err != nil {
		t.Fatal(err)
	}
	return Config{
		Targets:   map[probes.Target]Target{probes.Lane: {Endpoint: endpoint, Model: "m", Key: key}},
		Transport: s, Timeout: time.Minute, Concurrency: 4, Caps: Caps{Requests: 100, Tokens: 1e6, Repeats: 50},
	}
}

func steps(n int) []probes.Step {
	all := make([]probes.Step, n)
	for i := range all {
		all[i] = probes.Step{ID: fmt.Sprint(i), Request: &wire.Request{Messages: wire.UserText(fmt.Sprint("Step ", i)), MaxTokens: 8, Temperature: new(0.0)}}
	}
	return all
}

func send(t *testing.T, cfg Config, all []probes.Step) []*probes.Exchange {
	t.Helper()
	exchanges, err := New(cfg, &probes.Transcript{}).Send(t.Context(), all, nil)
	if err != nil {
		t.Fatal(err)
	}
	return exchanges
}

func TestRetries(t *testing.T) {
	for name, c := range map[string]struct {
		status   int
		header   http.Header
		body     string
		attempts int
		wait     time.Duration
	}{
		"seconds":         {429, http.Header{"Retry-After": {"7"}}, "", 4, 7 * time.Second},
		"milliseconds":    {503, http.Header{"Retry-After-Ms": {"1500"}, "Retry-After": {"9"}}, "", 4, 1500 * time.Millisecond},
		"a date":          {429, http.Header{"Retry-After": {"Sat, 01 Jan 2000 00:00:21 GMT"}}, "", 4, 20 * time.Second},
		"too long a wait": {429, http.Header{"Retry-After": {"3600"}}, "", 1, 0},
		"told not to":     {500, http.Header{"X-Should-Retry": {"false"}}, "", 1, 0},
		"no quota":        {429, nil, `{"error":{"message":"Pay first.","code":"insufficient_quota"}}`, 1, 0},
		"no key":          {401, nil, "", 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &script{answer: func(int, string) (int, http.Header, string) { return c.status, c.header, c.body }}
				if x := send(t, s.config(t), steps(1))[0]; len(x.Attempts) != c.attempts {
					t.Fatalf("%d attempts, want %d", len(x.Attempts), c.attempts)
				}
				if c.attempts > 1 && s.arrived[1].Sub(s.arrived[0]) != time.Second+c.wait {
					t.Errorf("tried again after %s", s.arrived[1].Sub(s.arrived[0]))
				}
			})
		})
	}
}

func TestA429LowersTheConcurrency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{answer: func(n int, _ string) (int, http.Header, string) {
			if n < 4 {
				return 429, http.Header{"Retry-After": {"2"}}, ""
			}
			return 200, nil, goodReply
		}}
		for _, x := range send(t, s.config(t), steps(8)) {
			if !x.Completed() {
				t.Errorf("step %s did not complete", x.Step)
			}
		}
		if s.together[0] != 4 || s.together[4] != 1 {
			t.Errorf("in flight: %v", s.together)
		}
	})
}

func TestTimedStepsGoAloneAndKeepTheirPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, all := &script{}, steps(5)
		all[1].Alone, all[3].Alone = true, true
		for i, x := range send(t, s.config(t), all) {
			if x.Step != all[i].ID {
				t.Errorf("exchange %d is of step %s", i, x.Step)
			}
		}
		if got := fmt.Sprint(s.together); got != "[3 3 3 1 1]" {
			t.Errorf("in flight: %s", got)
		}
	})
}

func TestPacing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{}
		cfg := s.config(t)
		cfg.MinPause, cfg.MaxPause = 5*time.Second, 30*time.Second
		send(t, cfg, steps(10))
		for i := range 9 {
			if pause := s.arrived[i+1].Sub(s.arrived[i]) - time.Second; pause < cfg.MinPause || pause > cfg.MaxPause {
				t.Errorf("pause %d was %s", i, pause)
			}
		}
	})
}

func TestCapsAreReservedBeforeSending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The lane reports nothing, so each request counts at its worst.
		s := &script{answer: func(int, string) (int, http.Header, string) { return 200, nil, "{}" }}
		cfg := s.config(t)
		cfg.Caps.Tokens = 300
		exchanges, err := New(cfg, &probes.Transcript{}).Send(t.Context(), steps(8), nil)
		spent := (&probes.Transcript{Exchanges: exchanges}).Spent()
		if _, capped := errors.AsType[*CapError](err); !capped || len(s.arrived) != 2 || spent.InputTokens+spent.OutputTokens > 300 {
			t.Errorf("%d sent, for %+v: %v", len(s.arrived), spent, err)
		}
	})
}

func TestALessonOutlivesTheRunner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{answer: func(_ int, body string) (int, http.Header, string) {
			switch {
			case strings.Contains(body, `"max_tokens"`):
				return 400, nil, `{"error":{"message":"Use max_completion_tokens.","param":"max_tokens","code":"unsupported_parameter"}}`
			case strings.Contains(body, `"temperature"`):
				return 400, nil, `{"error":{"message":"Not supported.","param":"temperature","code":"unsupported_value"}}`
			}
			return 200, nil, goodReply
		}}
		first := send(t, s.config(t), steps(1))
		later, err := New(s.config(t), &probes.Transcript{Exchanges: first}).Send(t.Context(), steps(2)[1:], nil)
		if err != nil || len(first[0].Attempts) != 3 || len(later[0].Attempts) != 1 || !later[0].Completed() || !later[0].Dropped(wire.ParamTemperature) {
			t.Errorf("%v: %+v, then %+v", err, first[0].Attempts, later[0].Attempts)
		}
	})
}

func TestNoSpellingOfTheKeyIsRecorded(t *testing.T) {
	piece := func(text string) string {
		return fmt.Sprintf("data: {\"choices\":[{\"delta\":{\"content\":%q}}]}\n\n", text)
	}
	for name, body := range map[string]string{
		"whole":     strings.Replace(goodReply, "Hello", key, 1),
		"escaped":   strings.Replace(goodReply, "Hello", `\u0073`+key[1:], 1),
		"in pieces": piece(key[:5]) + piece(key[5:11]) + piece(key[11:17]) + piece(key[17:]) + "data: [DONE]\n\n",
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &script{answer: func(int, string) (int, http.Header, string) { return 200, http.Header{"X-Debug": {key}}, body }}
				x := send(t, s.config(t), steps(1))[0]
				if all := fmt.Sprintf("%v %s %s", x.Last(), x.Last().Body, x.Reply().Text); strings.Contains(all, key[8:]) || !x.Last().Echoed {
					t.Error(all)
				}
			})
		})
	}
}
