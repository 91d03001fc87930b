package reference

import (
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// Packs tell apart models that always sample, and openings those too weak to answer a pack.
const likenessPacks, likenessOpenings, likenessWords = 5, 4, 5

// Likeness asks what lanes that share a seed can be compared by. A comparison adds it to each lane's probes.
var Likeness = probes.Probe{
	ID: "answer_sample", Version: 1, Group: probes.Identity, Weight: 1, Neutral: true, Model: true, Turbo: true,
	Title: "Short answers, to compare with other lanes'",
	About: "Preferences, recall and the first words of open-ended sentences. They have no right answers, and mean nothing alone.",
	Bound: func(*probes.Plan) []probes.Allowance {
		return []probes.Allowance{shortRequests("likeness", likenessPacks+likenessOpenings, likenessPacks+likenessOpenings)}
	},
	Examine: func(c *probes.Case) probes.Finding {
		given := slices.DeleteFunc(ShortAnswers(c), func(answer string) bool { return answer == "" })
		if len(given) == 0 {
			return c.Skip("The model gave no answer that could be compared.")
		}
		return c.Pass("The model gave %d short answers.", len(given))
	},
}

// ShortAnswers returns the answers that [Likeness] got, in an order that the seed fixes. A missing one is "".
func ShortAnswers(c *probes.Case) []string {
	packs := &Answers{Items: shortItems(c.Rand("likeness"), likenessPacks*packSize), Pack: packSize}
	items := slices.Collect(slices.Chunk(c.Rand("likeness/order").Perm(len(packs.Items)), packSize))
	steps := ask.Steps(0, likenessPacks+likenessOpenings, func(n int) (step probes.Step) {
		if id := ask.ID("likeness", n); n < likenessPacks {
			step = packs.step(id, items[n])
		} else {
			step = (&Opening{System: answerSystem, Prompt: sentencePrompt(c.Rand(id))}).step(id, false)
		}
		step.Purpose, step.Request.Temperature = "Short answers, to be set beside other lanes'.", new(0.0)
		return step
	})
	var all []string
	for n, x := range c.AskAll(steps...) {
		text, _ := x.Text()
		if generator.Refuses(text) {
			text = ""
		}
		if n < likenessPacks {
			all = append(all, packs.words(text)...)
			continue
		}
		words, openings := strings.Fields(strings.ToLower(text)), make([]string, likenessWords)
		for i := range min(len(words)/2, likenessWords) {
			openings[i] = strings.Join(words[:2*(i+1)], " ")
		}
		all = append(all, openings...)
	}
	return all
}
