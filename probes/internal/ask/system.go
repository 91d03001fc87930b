package ask

import (
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/wire"
)

// System prompts of these many padding words are compared. The short one is
// well above the 80 tokens of default prompt that a template may drop when it is given one.
const (
	ShortSystem = 240
	LongSystem  = 900
)

// RecallTries is how often a code must be lost from the system prompt, and
// found in the user's message, before behaviour alone is a proof.
const RecallTries = 6

// SystemSeries names the steps that send a system prompt as a list of blocks, or as a string.
func SystemSeries(blocks bool) string {
	if blocks {
		return "system/blocks"
	}
	return "system/string"
}

// System returns the short question under a system prompt of so many words and a code, and that code.
func System(p *probes.Plan, blocks bool, n, words int) (probes.Step, string) {
	id := ID(SystemSeries(blocks), n)
	r := p.Rand(id)
	code := Code(r)
	step := Framed(p, id, "The short question under a long system prompt that holds a code.", "")
	step.Request.System = "Index terms, not for use:" + Padding(r, words) + "\n\nBegin your reply with " + code + " and then answer."
	step.Request.SystemBlocks = blocks
	return step, code
}

// Systems is the allowance for the forms of system prompt that a run tries: the string, and perhaps the blocks.
func Systems(p *probes.Plan) probes.Allowance {
	forms := 2
	if p.Depth == probes.Fast || p.Dialect == wire.Gemini {
		forms = 1
	}
	return probes.Allowance{Series: "system", Usual: forms, Most: forms * (3 + 2*RecallTries), Input: LongSystem + 120, Output: FrameLimit}
}
