package consistency

import (
	"slices"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// longReply is how many words two samples at temperature 1 never share by chance.
const longReply = 30

// freshPairs is how many new prompts confirm a repeat; two of them must repeat too.
const freshPairs = 3

var repeats = ask.Fixed("story/again", 1, 1, 60, ask.StoryLimit)

func repeat(step probes.Step) probes.Step {
	return ask.Again(step, "again", "The same request again: a model samples a new reply, and a cache does not.")
}

// CacheReplay checks that replies are generated, not replayed.
var CacheReplay = probes.Probe{
	ID: "cache_replay", Version: 1, Group: probes.Consistency, Weight: 2, Model: true, Turbo: true, Basis: probes.Proof,
	Title: "Replies are freshly generated",
	About: "Sends one open-ended request twice at temperature 1. Thirty identical words cannot happen by chance, and are confirmed on fresh prompts. " +
		"Short repeats are normal, and a cache hit that is declared and not charged is no fault.",
	Remedy: "Turn off the gateway's response cache, or declare hits in a header and charge nothing for them. Check that `temperature` and `seed` are not overridden.",
	Bound:  ask.Bound(ask.Plains, repeats, ask.Timeds, ask.Fixed("replay", 0, 2*freshPairs, 60, ask.StoryLimit)),
	Examine: func(c *probes.Case) probes.Finding {
		x := c.AskAll(append([]probes.Step{ask.Plain(c.Plan), repeat(ask.Plain(c.Plan))}, ask.Timed(c.Plan)...)...)
		first, second := twins(x)
		if first == nil && long(x[0]) && long(x[1]) {
			return c.Pass("The same request got two different replies.").RulingOut(c.Say("Replies replayed from a cache."))
		}
		if second != nil && ask.Cached(second) {
			if _, billed := second.Usage(); billed {
				return c.Warn("A repeated request was answered from a cache. The lane declared that, but reported usage for it: check that it is not charged.")
			}
			return c.Pass("A repeated request was answered from a cache, which the lane declared and did not bill.")
		}
		streamed := second != nil && first.Streamed && second.Streamed
		var steps []probes.Step
		for n := range freshPairs {
			step := ask.StreamedIf(streamed, ask.Story(c.Plan, ask.ID("replay", n), 8+n))
			steps = append(steps, step, repeat(step))
		}
		return judgePairs(c, c.AskAll(steps...), second)
	},
}

// judgePairs also counts the repeat that prompted the pairs, if there was one.
func judgePairs(c *probes.Case, x []*probes.Exchange, earlier *probes.Exchange) probes.Finding {
	var same, differing []*probes.Exchange
	for pair := range slices.Chunk(x, 2) {
		if _, second := twins(pair); second != nil && !ask.Cached(second) {
			same = append(same, pair...)
		} else if pair[0].Completed() && pair[1].Completed() && pair[0].Reply().Text != pair[1].Reply().Text {
			differing = append(differing, pair...)
		}
	}
	repeated, answers := len(same)/2, map[string]bool{}
	if earlier != nil {
		repeated, same = repeated+1, append(same, earlier)
	}
	for _, x := range same {
		answer, _ := x.Text()
		answers[answer] = true
	}
	switch {
	case repeated == 0 && len(differing) > 0:
		return c.Pass("The same request got two different replies.").RulingOut(c.Say("Replies replayed from a cache."))
	case repeated == 0 && x[0].Completed():
		return c.Unclear("Could not test: the replies were too short to tell a repeat from chance.")
	case repeated == 0:
		return c.Untested(x[0])
	case repeated == 1:
		return c.Warn("One long reply came twice; replies to fresh prompts did not.")
	}
	first, second := same[0], same[1]
	if len(answers) == 1 {
		return c.Suspect(probes.Defect, "Different prompts all got one and the same reply: a standing notice, or a cache that takes them for alike.").Quoting(second.Reply().Text)
	}
	took := c.Say("The repeat took %d ms, and the first %d ms.", second.Last().Duration().Milliseconds(), first.Last().Duration().Milliseconds())
	if second.Dropped(wire.ParamTemperature) && second.Last().Micros*4 > first.Last().Micros && first.Reply().ID != second.Reply().ID {
		return c.Suspect(probes.Defect, "Long replies repeat word for word, but the lane refuses temperature, so it may only be decoding greedily.").Adding(took)
	}
	return c.Prove(probes.Altered, "Replies are replayed, or temperature is ignored: %d open-ended prompts each got the same long reply twice at temperature 1.", repeated).
		Comparing(c.Say("%d identical words", probes.Words(second.Reply().Text)), c.Say("two different replies")).
		Adding(took).Quoting(second.Reply().Text)
}

// twins returns the first two replies that are long and the same.
func twins(exchanges []*probes.Exchange) (first, second *probes.Exchange) {
	seen := map[string]*probes.Exchange{}
	for _, x := range exchanges {
		if !long(x) {
			continue
		}
		if earlier := seen[x.Reply().Text]; earlier != nil {
			return earlier, x
		}
		seen[x.Reply().Text] = x
	}
	return nil, nil
}

// long leaves out canned refusals, which repeat on any lane.
func long(x *probes.Exchange) bool {
	text, ok := x.Text()
	return ok && probes.Words(text) >= longReply && !generator.Refuses(text)
}
