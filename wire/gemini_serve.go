package wire

import (
	"bytes"
	"slices"
)

type geminiReply struct {
	Candidates []geminiCandidate `json:"candidates,omitempty"`
	Usage      *geminiUsage      `json:"usageMetadata,omitempty"`
	Model      string            `json:"modelVersion,omitempty"`
	ID         string            `json:"responseId,omitempty"`
}

type geminiCandidate struct {
	Content  geminiContent `json:"content"`
	Finish   string        `json:"finishReason,omitempty"`
	Index    int           `json:"index"`
	Logprobs struct {
		Top    []geminiTokens `json:"topCandidates"`
		Chosen []geminiToken  `json:"chosenCandidates"`
	} `json:"logprobsResult,omitzero"`
}

type geminiTokens struct {
	Candidates []geminiToken `json:"candidates,omitempty"`
}

type geminiToken struct {
	Token   string  `json:"token"`
	Logprob float64 `json:"logProbability"`
}

type geminiUsage struct {
	Prompt      figure `json:"promptTokenCount,omitzero"`
	Candidates  figure `json:"candidatesTokenCount,omitzero"`
	Total       figure `json:"totalTokenCount,omitzero"`
	Cached      figure `json:"cachedContentTokenCount,omitzero"`
	ToolPrompt  figure `json:"toolUsePromptTokenCount,omitzero"`
	Thoughts    figure `json:"thoughtsTokenCount,omitzero"`
	ServiceTier string `json:"serviceTier,omitempty"`
}

func newGeminiReply(r *Reply) *geminiReply {
	c := geminiCandidate{Content: geminiContent{Role: "model", Parts: geminiParts(r.parts())}, Finish: r.stopWord(Gemini)}
	for _, t := range r.Logprobs {
		var top geminiTokens
		for _, other := range t.Top {
			top.Candidates = append(top.Candidates, geminiToken{other.Token, other.Logprob})
		}
		c.Logprobs.Chosen, c.Logprobs.Top = append(c.Logprobs.Chosen, geminiToken{t.Token, t.Logprob}), append(c.Logprobs.Top, top)
	}
	out := &geminiReply{Candidates: []geminiCandidate{c}, Model: r.Model, ID: r.ID}
	if u := r.Usage; u != nil {
		out.Usage = &geminiUsage{figure(u.Input), figure(u.Output), figure(u.Total), figure(u.CacheRead), figure(u.ToolPrompt), figure(u.Reasoning), r.ServiceTier}
	}
	return out
}

type geminiStreamer struct {
	head      Reply
	call      *ToolCall // held until it is whole
	index     int
	arguments []byte
}

// chunk frames a response with Gemini's CRLF. Encoded JSON has no raw line break.
func (*geminiStreamer) chunk(r *Reply) []byte {
	return bytes.ReplaceAll(event("", newGeminiReply(r)), []byte("\n"), []byte("\r\n"))
}

func (s *geminiStreamer) flush() []byte {
	if s.call == nil {
		return nil
	}
	r := s.head
	s.call.Arguments = string(s.arguments)
	r.ToolCalls, s.call, s.arguments = []ToolCall{*s.call}, nil, nil
	return s.chunk(&r)
}

func (*geminiStreamer) start() []byte { return nil }

func (s *geminiStreamer) text(text string, logprobs []TokenLogprob) []byte {
	r := s.head
	r.Text, r.Logprobs = text, logprobs
	return slices.Concat(s.flush(), s.chunk(&r))
}

func (s *geminiStreamer) thought(t Thought) []byte {
	r := s.head
	r.Thoughts = []Thought{t}
	return slices.Concat(s.flush(), s.chunk(&r))
}

func (s *geminiStreamer) toolCall(index int, c ToolCall) []byte {
	var out []byte
	if s.call == nil || index != s.index {
		out = s.flush()
		s.call, s.index = &c, index
	}
	s.arguments = append(s.arguments, c.Arguments...)
	return out
}

func (s *geminiStreamer) usage(u *Usage) []byte {
	s.head.Usage = u
	return s.chunk(&s.head)
}

func (s *geminiStreamer) finish(end *Reply) []byte {
	return slices.Concat(s.flush(), s.chunk(s.head.endedBy(end)))
}
