package ask

import (
	"slices"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/probes"
)

// A Pack is some generated questions in one request, and their grades once it is answered.
type Pack struct {
	Step      probes.Step
	Questions []generator.Question
	X         *probes.Exchange
	Grades    []generator.Grade
}

// PackLimit returns the output limit for n questions of a band, with room for full working.
func PackLimit(band generator.Band, n int) int {
	return 160 + n*map[generator.Band]int{generator.Easy: 160, generator.Medium: 450, generator.Hard: 1100}[band]
}

// NewPack makes a request from the questions that draw gives. They are noted
// in the transcript, so a replay needs neither private families nor this
// version of the public ones.
func NewPack(c *probes.Case, id string, draw func() []generator.Question) Pack {
	type asked struct {
		Prompt    string               `json:"prompt"`
		Questions []generator.Question `json:"questions"`
	}
	a, noted := probes.Note[asked](c, "questions/"+id, nil)
	// Questions chosen while replies are still to come may be chosen differently once they are in.
	if !noted && c.Families != nil && !c.Waiting() {
		a, _ = probes.Note(c, "questions/"+id, func() asked {
			questions := draw()
			return asked{generator.Prompt(c.Rand(id), questions...), questions}
		})
	}
	limit := PackLimit(generator.Easy, 0)
	for _, q := range a.Questions {
		limit += PackLimit(q.Band, 1) - PackLimit(q.Band, 0)
	}
	return Pack{Step: Text(id, "Generated questions that nobody has seen, graded on their final answers.", a.Prompt, limit), Questions: a.Questions}
}

// BandPack draws size questions of one band.
func BandPack(c *probes.Case, id string, band generator.Band, size int) Pack {
	return NewPack(c, id, func() []generator.Question {
		return generator.Draw(c.Families, c.Seed, id, slices.Repeat([]generator.Band{band}, size)...)
	})
}

// EasySize is the number of questions in an Easy pack.
const EasySize = 4

// Easy returns the run's nth pack of easy questions.
func Easy(c *probes.Case, n int) Pack { return BandPack(c, ID("easy", n), generator.Easy, EasySize) }

// Easies is the allowance for Easy.
func Easies(p *probes.Plan) probes.Allowance {
	n := p.Depth.Pick(1, 1, 4)
	return probes.Allowance{Series: "easy", Usual: n, Most: n, Input: 150 * EasySize, Output: PackLimit(generator.Easy, EasySize)}
}

// Packs sends the packs and grades them.
func Packs(c *probes.Case, all ...Pack) []Pack {
	for i, x := range c.AskAll(Steps(0, len(all), func(i int) probes.Step { return all[i].Step })...) {
		all[i] = all[i].Graded(x)
	}
	return all
}

// Graded returns the pack as an exchange answers it. A reply that is an error,
// a refusal or cut short is never graded wrong.
func (p Pack) Graded(x *probes.Exchange) Pack {
	p.X, p.Grades = x, slices.Repeat([]generator.Grade{generator.Unanswered}, len(p.Questions))
	if text, ok := x.Text(); ok {
		for j, grade := range probes.Derived(x, "grades", func() []generator.Grade { return generator.GradeReply(text, p.Questions...) }) {
			if grade != generator.Wrong || !x.Truncated() {
				p.Grades[j] = grade
			}
		}
	}
	return p
}

// Count returns how many of the pack's questions got a grade.
func (p Pack) Count(grade generator.Grade) (n int) {
	for _, g := range p.Grades {
		if g == grade {
			n++
		}
	}
	return n
}
