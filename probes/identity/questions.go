package identity

import (
	"slices"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// A pack is some generated questions in one request, and their grades once it is answered.
type pack struct {
	step      probes.Step
	questions []generator.Question
	x         *probes.Exchange
	grades    []generator.Grade
}

// Output tokens allowed for each question, with room for full working.
var bandLimit = map[generator.Band]int{generator.Easy: 160, generator.Medium: 450, generator.Hard: 1100}

// packLimit is added once to a request's limit.
const packLimit = 160

// newPack makes a request from the questions that draw gives. They are noted
// in the transcript, so a replay needs neither private families nor this
// version of the public ones.
func newPack(c *probes.Case, id, purpose string, draw func() []generator.Question) pack {
	type asked struct {
		Prompt    string               `json:"prompt"`
		Questions []generator.Question `json:"questions"`
	}
	work := func() asked {
		questions := draw()
		return asked{generator.Prompt(c.Rand(id), questions...), questions}
	}
	if c.Families == nil {
		work = nil
	}
	a, _ := probes.Note(c, "questions/"+id, work)
	limit := packLimit
	for _, q := range a.Questions {
		limit += bandLimit[q.Band]
	}
	return pack{step: ask.Text(id, purpose, a.Prompt, limit), questions: a.Questions}
}

// bandPack draws size questions of one band.
func bandPack(c *probes.Case, id string, band generator.Band, size int) pack {
	return newPack(c, id, "Generated questions that nobody has seen, graded on their final answers.", func() []generator.Question {
		return generator.Draw(c.Families, c.Seed, id, slices.Repeat([]generator.Band{band}, size)...)
	})
}

// askPacks sends the packs and grades them. A reply that is an error, a
// refusal or cut short is never graded wrong.
func askPacks(c *probes.Case, all []pack) []pack {
	steps := make([]probes.Step, len(all))
	for i := range all {
		steps[i] = all[i].step
	}
	for i, x := range c.AskAll(steps...) {
		p := &all[i]
		p.x, p.grades = x, slices.Repeat([]generator.Grade{generator.Unanswered}, len(p.questions))
		text, ok := x.Text()
		if !ok {
			continue
		}
		for j, grade := range generator.GradeReply(text, p.questions...) {
			if grade != generator.Wrong || !x.Truncated() {
				p.grades[j] = grade
			}
		}
	}
	return all
}

// A Score counts the grades of some questions.
type Score struct {
	Asked int `json:"asked"`
	Right int `json:"right"`
	Wrong int `json:"wrong"`
}

func (s *Score) add(grade generator.Grade) {
	s.Asked++
	switch grade {
	case generator.Right:
		s.Right++
	case generator.Wrong:
		s.Wrong++
	}
}

func score(all []pack, band generator.Band) (s Score) {
	for _, p := range all {
		for i, grade := range p.grades {
			if p.questions[i].Band == band && p.x.Sent() {
				s.add(grade)
			}
		}
	}
	return s
}
