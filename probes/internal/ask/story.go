package ask

import (
	"fmt"

	"github.com/llmverify/llm-verify/probes"
)

// StoryLimit cuts a story well short of the length asked for. At this size an
// inflation of 10% is twenty tokens, more than any reply's framing.
const StoryLimit = 200

var (
	people = []string{
		"a retired ferry pilot", "a night-shift baker", "an apprentice clockmaker", "a village vet",
		"a piano tuner", "a mountain postwoman", "a museum guard", "a travelling dentist",
		"a beekeeper", "a tram driver", "a bookbinder", "a weather observer", "a stage carpenter",
		"a seed merchant", "a swimming coach", "a map restorer",
	}
	events = []string{
		"finds a letter addressed to next year", "inherits a field nobody can find", "loses a bet with a child",
		"has to hide a very large dog", "is mistaken for a famous cook", "gets stuck in a town with no clocks",
		"keeps receiving someone else's parcels", "must return a borrowed boat", "hears music under the floor",
		"wins a prize for something forgotten", "agrees to guard a stranger's suitcase",
	}
)

// Story returns a step that asks for a long, open-ended reply at temperature 1,
// where no two samples agree. Its prompt is the nth of the run.
func Story(p *probes.Plan, id string, n int) probes.Step {
	r := p.Rand(ID("story", n))
	prompt := fmt.Sprintf(OneOf(r,
		"Write a story of about 600 words in which %s %s. Make up the names and the place.",
		"I need an original short story, roughly 600 words: %s %s. Invent all the details yourself.",
		"Please write a 600-word story where %s %s. Surprise me with the setting.",
	), Nth(p, "story/people", n, people), Nth(p, "story/events", n, events))
	step := Text(id, "A long, open-ended reply, cut short by its limit.", prompt, StoryLimit)
	step.Request.Temperature = new(1.0)
	return step
}

// Plain returns the run's first story, unstreamed.
func Plain(p *probes.Plan) probes.Step { return Story(p, "story", 0) }

// Plains is the allowance for Plain.
var Plains = Fixed("story", 1, 1, 60, StoryLimit)

// Timed returns the streamed stories, each sent alone. The first has Plain's
// prompt, so that the two modes can be compared, and later ones come in
// identical pairs, which shows a cache that only serves streams.
func Timed(p *probes.Plan) []probes.Step {
	return Steps(0, timedCount(p), func(n int) probes.Step {
		step := Streamed(Story(p, ID("stream", n), (n+1)/2))
		step.Purpose, step.Alone = "A streamed reply, timed with nothing else in flight.", true
		if n > 0 {
			step.Request.MaxTokens = StoryLimit / 2 // these wait in turn, so they set a run's time
		}
		return step
	})
}

func timedCount(p *probes.Plan) int { return p.Depth.Pick(1, 3, 7) }

// Timeds is the allowance for Timed.
func Timeds(p *probes.Plan) probes.Allowance {
	return probes.Allowance{Series: "stream", Usual: timedCount(p), Most: timedCount(p), Input: 60, Output: StoryLimit}
}

var topics = []string{
	"keeping a small vegetable garden", "planning a long walking holiday", "learning to cook for a family",
	"moving house on a budget", "looking after an old bicycle", "starting a neighbourhood choir",
	"preparing for a job interview", "teaching a child to read", "repainting a wooden floor",
	"running a market stall", "training for a first race", "setting up a home office",
	"caring for house plants", "organising a school trip", "saving water at home", "writing a family history",
}

// Guide returns a step whose reply should fill any limit up to a thousand
// tokens, even from a weak model. Each n of a series has another topic.
func Guide(p *probes.Plan, series string, n, limit int, purpose string) probes.Step {
	prompt := fmt.Sprintf("Write a long, detailed guide of about 1000 words to %s. Cover at least twelve points, each in a full paragraph.",
		Nth(p, series, n, topics))
	return Text(ID(series, n), purpose, prompt, limit)
}

// Essay is Guide for a reply that ends by itself, at about the limit.
func Essay(p *probes.Plan, series string, n, limit int, purpose string) probes.Step {
	return Text(ID(series, n), purpose, fmt.Sprintf("Write about %d words on %s.", limit*3/4, Nth(p, series, n, topics)), limit)
}

// Sized asks for a reply of about the limit. Where limits leave room for reasoning, only the prompt can set the length.
func Sized(c *probes.Case, series string, n, limit int, purpose string) probes.Step {
	if c.Ask(Timed(c.Plan)[0]).Last().Adapted.Room > 0 {
		return Essay(c.Plan, series, n, limit, purpose)
	}
	return Guide(c.Plan, series, n, limit, purpose)
}
