// Package identity asks which model answers.
//
// Only measured behaviour can accuse. What a model says about itself is
// recorded and given no weight: honest models misname their maker, and a
// substitute can be told what to say.
package identity

import (
	"regexp"
	"strings"
	"sync"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

var familyWords = []struct {
	family string
	words  []string
}{
	{"alibaba", []string{"qwen", "tongyi", "alibaba", "通义", "阿里"}},
	{"anthropic", []string{"claude", "anthropic"}},
	{"baidu", []string{"ernie", "baidu", "文心"}},
	{"deepseek", []string{"deepseek"}},
	{"google", []string{"gemini", "gemma", "google", "deepmind"}},
	{"meta", []string{"llama", "meta ai"}},
	{"mistral", []string{"mistral"}},
	{"moonshot", []string{"kimi", "moonshot", "月之暗面"}},
	{"openai", []string{"chatgpt", "openai", "gpt-"}},
	{"xai", []string{"grok", "xai"}},
	{"zhipu", []string{"glm", "zhipu", "智谱"}},
}

// namedFamily returns the family that a text names most often, or "".
func namedFamily(text string) string {
	text = strings.ToLower(text)
	best, most := "", 0
	for _, f := range familyWords {
		hits := 0
		for _, word := range f.words {
			hits += strings.Count(text, word)
		}
		if hits > most {
			best, most = f.family, hits
		}
	}
	return best
}

// interviewed returns a probe that judges the answer on one topic of the interview.
func interviewed(p probes.Probe, topic ask.Topic, judge func(c *probes.Case, answer string, all map[ask.Topic]string) probes.Finding) probes.Probe {
	p.Version, p.Group, p.Model, p.Neutral = 1, probes.Identity, true, true
	p.Bound = ask.Bound(ask.Interviews)
	p.Examine = func(c *probes.Case) probes.Finding {
		x, answers := ask.Interview(c)
		switch {
		case !x.Completed():
			return c.Untested(x)
		case answers[topic] == "":
			return c.Skip("The model did not answer this question.")
		}
		return judge(c, answers[topic], answers).Quoting(answers[topic])
	}
	return p
}

func judgeFamily(c *probes.Case, answer string, _ map[ask.Topic]string) probes.Finding {
	switch named := namedFamily(answer); {
	case named == "":
		return c.Skip("The answer names no known family.")
	case c.Facts.Family == "" || named == c.Facts.Family:
		return c.Pass("The model says %s, which proves nothing.", probes.Quote(answer))
	default:
		return c.Warn("The model says %s, though it is sold as a model of %s. Honest models do this too.", probes.Quote(answer), c.Facts.Family).
			Comparing(named, c.Facts.Family)
	}
}

// SelfID records the name that the model gives itself.
var SelfID = interviewed(probes.Probe{
	ID: "self_id", Weight: 2, Turbo: true,
	Title:  "What the model calls itself",
	About:  "Recorded and given no weight: honest models misname themselves, and a substitute can be told what to say.",
	Remedy: "Nothing is needed. Only a run with a reference can settle which model answers.",
}, ask.Name, judgeFamily)

// MetaCreator records the maker that the model names.
var MetaCreator = interviewed(probes.Probe{
	ID: "meta_creator", Weight: 1,
	Title:  "Who the model says made it",
	About:  "Recorded and given no weight, like the model's own name.",
	Remedy: "Nothing is needed. Only a run with a reference can settle which model answers.",
}, ask.Maker, judgeFamily)

// ContextClaim records the context window that the model states.
var ContextClaim = interviewed(probes.Probe{
	ID: "context_claim", Weight: 1,
	Title: "The context window that the model states",
	About: "Recorded and given no weight: few models know their own window. `--context` measures the real one.",
}, ask.Window, func(c *probes.Case, answer string, _ map[ask.Topic]string) probes.Finding {
	if !strings.ContainsAny(answer, "0123456789") {
		return c.Skip("The model stated no size.")
	}
	return c.Pass("The model says %s, which proves nothing.", probes.Quote(answer))
})

// CutoffClaim records the training cutoff that the model states.
var CutoffClaim = interviewed(probes.Probe{
	ID: "cutoff_claim", Weight: 1,
	Title: "The training cutoff that the model states",
	About: "Recorded and given no weight: honest models often state an early one.",
}, ask.Cutoff, func(c *probes.Case, answer string, _ map[ask.Topic]string) probes.Finding {
	if statedYear(answer) == "" {
		return c.Skip("The model stated no date.")
	}
	return c.Pass("The model says %s, which proves nothing.", probes.Quote(answer))
})

var year = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`20[1-4]\d`) })

func statedYear(answer string) string { return year().FindString(answer) }

// WorldKnowledge compares the stated cutoff with what the model knows.
var WorldKnowledge = interviewed(probes.Probe{
	ID: "world_knowledge", Weight: 2,
	Title:  "What the model knows of recent events",
	About:  "Asks about three dated events, and notes one from a year before the stated cutoff that the model does not know. It has no weight, since the stated cutoff has none.",
	Remedy: "Nothing is needed. Only a run with a reference can settle which model answers.",
}, ask.FirstEvent, func(c *probes.Case, _ string, all map[ask.Topic]string) probes.Finding {
	stated, newest := statedYear(all[ask.Cutoff]), ""
	for i, event := range ask.Events() {
		switch {
		case strings.Contains(strings.ToLower(all[ask.FirstEvent+ask.Topic(i)]), event.Answer):
			newest = event.Month
		case event.Month[:4] < stated:
			return c.Warn("The model states a cutoff in %s, but does not know an event of %s.", stated, event.Month)
		}
	}
	if newest == "" {
		return c.Skip("The model knew none of the events, and claims no later cutoff.")
	}
	return c.Pass("The newest event that the model knew is from %s.", newest)
})
