package wire

import (
	"encoding/json"
	"slices"

	"github.com/sashabaranov/go-openai"
)

// chatReply is a completion or a chunk. go-openai's own would write absent counts as zero.
type chatReply struct {
	ID          string       `json:"id,omitempty"`
	Object      string       `json:"object"`
	Created     int64        `json:"created"`
	Model       string       `json:"model,omitempty"`
	Provider    string       `json:"provider,omitempty"`
	Choices     []chatChoice `json:"choices"`
	Usage       *openAIUsage `json:"usage,omitempty"`
	ServiceTier string       `json:"service_tier,omitempty"`
	Fingerprint string       `json:"system_fingerprint,omitempty"`
}

type chatChoice struct {
	Index    int                                     `json:"index"`
	Message  *chatMessage                            `json:"message,omitempty"`
	Delta    *openai.ChatCompletionStreamChoiceDelta `json:"delta,omitempty"`
	Logprobs *chatLogprobList                        `json:"logprobs"`
	Finish   *string                                 `json:"finish_reason"`
}

// openAIUsage has Chat's names and then those of Responses.
type openAIUsage struct {
	Prompt            figure       `json:"prompt_tokens,omitzero"`
	Completion        figure       `json:"completion_tokens,omitzero"`
	Input             figure       `json:"input_tokens,omitzero"`
	Output            figure       `json:"output_tokens,omitzero"`
	Total             figure       `json:"total_tokens,omitzero"`
	PromptDetails     tokenDetails `json:"prompt_tokens_details,omitzero"`
	CompletionDetails tokenDetails `json:"completion_tokens_details,omitzero"`
	InputDetails      tokenDetails `json:"input_tokens_details,omitzero"`
	OutputDetails     tokenDetails `json:"output_tokens_details,omitzero"`
	Cost              json.Number  `json:"cost,omitempty"`
}

type tokenDetails struct {
	Cached     figure `json:"cached_tokens,omitzero"`
	CacheWrite figure `json:"cache_write_tokens,omitzero"`
	Reasoning  figure `json:"reasoning_tokens,omitzero"`
	Thinking   figure `json:"thinking_tokens,omitzero"` // Anthropic's
	Audio      figure `json:"audio_tokens,omitzero"`
	Image      figure `json:"image_tokens,omitzero"`
}

func newOpenAIUsage(d Dialect, u *Usage) *openAIUsage {
	if u == nil {
		return nil
	}
	in := tokenDetails{Cached: figure(u.CacheRead), CacheWrite: figure(u.CacheWrite), Audio: figure(u.InputModes.Audio), Image: figure(u.InputModes.Image)}
	out := tokenDetails{Reasoning: figure(u.Reasoning), Audio: figure(u.OutputModes.Audio), Image: figure(u.OutputModes.Image)}
	usage := &openAIUsage{Total: figure(u.Total), Cost: json.Number(u.Cost)}
	if d == Chat {
		usage.Prompt, usage.Completion, usage.PromptDetails, usage.CompletionDetails = figure(u.Input), figure(u.Output), in, out
	} else {
		usage.Input, usage.Output, usage.InputDetails, usage.OutputDetails = figure(u.Input), figure(u.Output), in, out
	}
	return usage
}

type chatLogprobList struct {
	Content []openAILogprob `json:"content"`
}

// openAILogprob builds on go-openai's stream type, since its plain one would
// write bytes as base64. Logprob hides a field that leaves out 0.
type openAILogprob struct {
	openai.ChatCompletionTokenLogprob
	Logprob float64 `json:"logprob"`
}

func openAILogprobs(tokens []TokenLogprob) []openAILogprob {
	numbers := func(t TokenLogprob) []int64 {
		if t.Bytes == nil {
			t.Bytes = []byte(t.Token)
		}
		out := make([]int64, len(t.Bytes))
		for i, b := range t.Bytes {
			out[i] = int64(b)
		}
		return out
	}
	out := make([]openAILogprob, len(tokens))
	for i, t := range tokens {
		out[i].Token, out[i].Bytes, out[i].Logprob = t.Token, numbers(t), t.Logprob
		out[i].TopLogprobs = []openai.ChatCompletionTokenLogprobTopLogprob{}
		for _, top := range t.Top {
			out[i].TopLogprobs = append(out[i].TopLogprobs, openai.ChatCompletionTokenLogprobTopLogprob{Token: top.Token, Bytes: numbers(top), Logprob: top.Logprob})
		}
	}
	return out
}

func chatLogprobs(tokens []TokenLogprob) *chatLogprobList {
	if len(tokens) == 0 {
		return nil
	}
	return &chatLogprobList{Content: openAILogprobs(tokens)}
}

func chatEnvelope(r *Reply, object string, choices ...chatChoice) *chatReply {
	return &chatReply{ID: r.ID, Object: object, Created: r.Created, Model: r.Model, Provider: r.Provider,
		Choices: append([]chatChoice{}, choices...), ServiceTier: r.ServiceTier, Fingerprint: r.Fingerprint}
}

func newChatReply(r *Reply) *chatReply {
	m := &chatMessage{Role: openai.ChatMessageRoleAssistant, Refusal: r.Refusal}
	if r.Text != "" || len(r.ToolCalls) == 0 && r.Refusal == "" {
		m.Content = r.Text
	}
	for _, t := range r.Thoughts {
		m.Reasoning += t.Text
	}
	for _, c := range r.ToolCalls {
		m.ToolCalls = append(m.ToolCalls, chatToolCall(c))
	}
	out := chatEnvelope(r, "chat.completion", chatChoice{Message: m, Logprobs: chatLogprobs(r.Logprobs), Finish: orNull(r.stopWord(Chat))})
	out.Usage = newOpenAIUsage(Chat, r.Usage)
	return out
}

type chatStreamer struct{ head Reply }

type chatDelta = openai.ChatCompletionStreamChoiceDelta

func (s *chatStreamer) chunk(choice chatChoice) []byte {
	return event("", chatEnvelope(&s.head, "chat.completion.chunk", choice))
}

func (s *chatStreamer) start() []byte {
	return s.chunk(chatChoice{Delta: &chatDelta{Role: openai.ChatMessageRoleAssistant}})
}

func (s *chatStreamer) text(text string, logprobs []TokenLogprob) []byte {
	return s.chunk(chatChoice{Delta: &chatDelta{Content: text}, Logprobs: chatLogprobs(logprobs)})
}

func (s *chatStreamer) thought(t Thought) []byte {
	if t.Text == "" {
		return nil
	}
	return s.chunk(chatChoice{Delta: &chatDelta{ReasoningContent: t.Text}})
}

func (s *chatStreamer) toolCall(index int, c ToolCall) []byte {
	call := chatToolCall(c)
	call.Index = &index
	return s.chunk(chatChoice{Delta: &chatDelta{ToolCalls: []openai.ToolCall{call}}})
}

func (s *chatStreamer) usage(u *Usage) []byte {
	if u == nil {
		return nil
	}
	chunk := chatEnvelope(&s.head, "chat.completion.chunk")
	chunk.Usage = newOpenAIUsage(Chat, u)
	return event("", chunk)
}

func (s *chatStreamer) finish(end *Reply) []byte {
	setLast(&s.head.ServiceTier, end.ServiceTier)
	last := s.chunk(chatChoice{Delta: &chatDelta{}, Finish: orNull(end.stopWord(Chat))})
	return slices.Concat(last, s.usage(end.Usage), frame("", []byte("[DONE]")))
}
