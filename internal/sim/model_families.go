package sim

import (
	"slices"
	"strings"
)

// A family is one maker's models.
type family struct {
	maker string
	marks []string // what their names hold
	small string   // a cheap one
}

var families = []family{
	{"Anthropic", []string{"claude"}, "claude-3-haiku-20240307"},
	{"Google", []string{"gemini", "gemma"}, "gemini-2.0-flash-lite"},
	{"Meta", []string{"llama"}, "llama-3.1-8b-instruct"},
	{"Alibaba", []string{"qwen"}, "qwen2.5-7b-instruct"},
	{"DeepSeek", []string{"deepseek"}, "deepseek-r1-distill-qwen-7b"},
	{"xAI", []string{"grok"}, "grok-3-mini"},
	{"OpenAI", []string{"gpt", "o1", "o3", "o4"}, "gpt-4.1-nano"},
}

func familyOf(model string) family {
	name := strings.ToLower(model)
	for _, f := range families {
		if slices.ContainsFunc(f.marks, func(mark string) bool { return strings.Contains(name, mark) }) {
			return f
		}
	}
	return family{maker: "Simulated", small: model + "-nano"}
}

func makerOf(model string) string { return familyOf(model).maker }

// otherFamily returns a family that the model is not of.
func otherFamily(model string) family {
	if makerOf(model) == "Alibaba" {
		return familyOf("llama")
	}
	return familyOf("qwen")
}
