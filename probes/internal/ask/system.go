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

// A SystemForm is one way of sending a system prompt, and names the steps that do so.
type SystemForm string

// The forms. A gateway may convert each with other code.
const (
	AsString SystemForm = "system/string"
	AsBlocks SystemForm = "system/blocks"
	InStream SystemForm = "system/streamed"
)

// SystemForms returns the forms that a run tries.
func SystemForms(p *probes.Plan) []SystemForm {
	switch {
	case p.Depth == probes.Fast:
		return []SystemForm{AsString}
	case p.Dialect == wire.Gemini:
		return []SystemForm{AsString, InStream}
	}
	return []SystemForm{AsString, AsBlocks, InStream}
}

// With returns the step under a system prompt in this form.
func (form SystemForm) With(step probes.Step, system string) probes.Step {
	step.Request.System, step.Request.SystemBlocks = system, form == AsBlocks
	if form == InStream {
		return Streamed(step)
	}
	return step
}

// System returns the short question under a system prompt of so many words and a code, and that code.
func System(p *probes.Plan, form SystemForm, n, words int) (probes.Step, string) {
	id := ID(string(form), n)
	r := p.Rand(id)
	code := Code(r)
	step := Framed(p, id, "The short question under a long system prompt that holds a code.", "")
	return form.With(step, indexTerms(r, words)+"\n\nBegin your reply with "+code+" and then answer."), code
}

// Systems is the allowance for a run's SystemForms.
func Systems(p *probes.Plan) probes.Allowance {
	forms := len(SystemForms(p))
	return probes.Allowance{Series: "system", Usual: forms, Most: forms * (3 + 2*RecallTries), Input: LongSystem + 120, Output: FrameLimit}
}
