package challenge

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/llmverify/llm-verify/evidence/tensorseed/internal/canon"
)

// A Send posts one round of requests to an endpoint, and returns their answers in the same order.
type Send func([]Request) []Answer

// A Request is one attempt at one challenge.
type Request struct {
	Prompt  Prompt
	Attempt int    // from 1
	Path    string // below the base URL
	Body    []byte
	// Identified asks for a fresh X-Tensorseed-Request-Id, and Delay for a wait before sending.
	Identified bool
	Delay      time.Duration
}

// An Answer is what came back.
type Answer struct {
	Err    error // why there is no whole response with a 2xx status
	Header http.Header
	Body   []byte

	RequestID string // as sent
	Received  time.Time
	Elapsed   time.Duration
}

// A Target is the endpoint's side of a request.
type Target struct {
	Model string // the set's repository if empty
	// NoPromptCache adds llama.cpp's "cache_prompt": false. That marks a request
	// as a challenge, so keep it for your own server.
	NoPromptCache bool
}

func (s *Set) request(p Prompt, to Target, attempt int) Request {
	body := struct {
		Sampling
		Logprobs    any       `json:"logprobs"` // true for a conversation, and a count for a completion
		TopLogprobs int       `json:"top_logprobs,omitempty"`
		Model       string    `json:"model"`
		Messages    []Message `json:"messages,omitempty"`
		Prompt      string    `json:"prompt,omitempty"`
		Stream      bool      `json:"stream"`
		CachePrompt *bool     `json:"cache_prompt,omitempty"`
	}{Sampling: s.Sampling, Logprobs: s.Sampling.TopLogprobs, Model: cmp.Or(to.Model, s.Repo), Messages: p.Messages, Prompt: p.Text}
	r := Request{Prompt: p, Attempt: attempt, Path: "/completions"}
	if len(p.Messages) > 0 {
		r.Path, body.Logprobs, body.TopLogprobs = "/chat/completions", true, s.Sampling.TopLogprobs
	}
	if to.NoPromptCache {
		body.CachePrompt = new(false)
	}
	r.Body, _ = canon.Marshal(body) // strings and finite numbers always encode
	return r
}

// passes sends every prompt n times, and returns the answers by pass and prompt.
// One without logprobs ends it. Rounds start small and grow, so that a wrong
// address or model costs a few requests, and a large set a few rounds.
func (s *Set) passes(send Send, to Target, n int) ([][][]Step, error) {
	size := len(s.Prompts)
	var all [][]Step
	for len(all) < n*size {
		requests := make([]Request, min(4+7*len(all), n*size-len(all)))
		for i := range requests {
			at := len(all) + i
			requests[i] = s.request(s.Prompts[at%size], to, 1+at/size)
		}
		for i, answer := range send(requests) {
			steps, err := answer.steps()
			if err == nil && len(steps) == 0 {
				err = errors.New("the endpoint returned no logprobs")
			}
			if err != nil {
				return nil, fmt.Errorf("challenge %q: %w", requests[i].Prompt.ID, err)
			}
			all = append(all, steps)
		}
	}
	return slices.Collect(slices.Chunk(all, size)), nil
}

// listed is a token as an endpoint lists it, which may lack anything.
type listed struct {
	Token   *string         `json:"token"`
	Logprob *Float          `json:"logprob"`
	Top     json.RawMessage `json:"top_logprobs"`
}

// steps reads the logprobs of a chat or a legacy completion. There may be none.
func (a Answer) steps() ([]Step, error) {
	if a.Err != nil {
		return nil, a.Err
	}
	var reply struct {
		Choices []struct {
			Logprobs struct {
				Content  []listed          `json:"content"`
				Tokens   []*string         `json:"tokens"`
				Logprobs []*Float          `json:"token_logprobs"`
				Top      []json.RawMessage `json:"top_logprobs"`
			} `json:"logprobs"`
		} `json:"choices"`
	}
	if err := json.Unmarshal(a.Body, &reply); err != nil {
		return nil, fmt.Errorf("the answer is not a completion: %w", err)
	}
	if len(reply.Choices) == 0 {
		return nil, errors.New("the answer has no choices")
	}
	given := reply.Choices[0].Logprobs
	items, legacy := given.Content, given.Content == nil
	for i := 0; legacy && i < len(given.Tokens); i++ {
		items = append(items, listed{given.Tokens[i], element(given.Logprobs, i), element(given.Top, i)})
	}
	var steps []Step
	for _, item := range items {
		top := alternatives(item.Top)
		if i := slices.IndexFunc(top, func(t Token) bool { return item.Token != nil && t.Token == *item.Token }); legacy && item.Logprob == nil && i >= 0 {
			item.Logprob = &top[i].Logprob
		}
		if item.Token != nil && item.Logprob != nil {
			steps = append(steps, Step{*item.Token, *item.Logprob, top})
		}
	}
	return steps, nil
}

func element[T any](list []T, i int) (value T) {
	if i < len(list) {
		return list[i]
	}
	return value
}

// alternatives reads a list of tokens, or an object from token to logprob, likeliest first.
func alternatives(raw json.RawMessage) []Token {
	var list []listed
	var object map[string]*Float
	if json.Unmarshal(raw, &list) != nil && json.Unmarshal(raw, &object) == nil {
		for token, logprob := range object {
			list = append(list, listed{Token: &token, Logprob: logprob})
		}
		slices.SortFunc(list, func(a, b listed) int { return strings.Compare(*a.Token, *b.Token) })
	}
	top := []Token{}
	for _, item := range list {
		if item.Token != nil && item.Logprob != nil {
			top = append(top, Token{*item.Token, *item.Logprob})
		}
	}
	slices.SortStableFunc(top, func(a, b Token) int { return cmp.Compare(b.Logprob, a.Logprob) })
	return top
}
