package identity

import (
	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// A Score counts the grades of some questions.
type Score struct {
	Asked int `json:"asked"`
	Right int `json:"right"`
	Wrong int `json:"wrong"`
}

// score adds up the packs of one band that were sent.
func score(all []ask.Pack, band generator.Band) (s Score) {
	for _, p := range all {
		if p.X.Sent() && len(p.Questions) > 0 && p.Questions[0].Band == band {
			s.Asked, s.Right, s.Wrong = s.Asked+len(p.Grades), s.Right+p.Count(generator.Right), s.Wrong+p.Count(generator.Wrong)
		}
	}
	return s
}
