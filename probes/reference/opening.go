package reference

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/internal/stats"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// An Opening is a prompt, and how the trusted model began its reply at temperature 0.
type Opening struct {
	System string `json:"system"`
	Prompt string `json:"prompt"`
	Shape  Shape  `json:"shape,omitempty"`
	// Input is the prompt's size as the trusted endpoint reported it.
	Input int64  `json:"input_tokens,omitempty"`
	Path  []Fork `json:"path"`
}

// A Fork is one token of a reply, with the likeliest tokens in its place, best first.
type Fork struct {
	Token   string   `json:"t"`
	Choices []Choice `json:"c"`
}

// A Choice is a token and its log probability.
type Choice struct {
	Token   string  `json:"t"`
	Logprob float64 `json:"p"`
}

// A Shape is what sets a request apart, since a lane may route by it.
type Shape string

// The shapes.
const (
	Plain     Shape = ""
	Long      Shape = "long"
	Streamed  Shape = "streamed"
	WithTools Shape = "tools"
)

// shapes is the mix of requests: a fifth each of the unusual ones.
var shapes = []Shape{Plain, Plain, Streamed, WithTools, Long}

const (
	// Most substitutes leave a path within three tokens, and nearly all within twelve.
	longestPath = 24
	// choices is the most that every API with log probabilities lists.
	choices = 5
	// openingLimit is an ordinary limit, since a tiny one marks a probe. The stop strings end the reply.
	openingLimit = 256
)

// newOpening draws the nth prompt of a plan.
func newOpening(p *probes.Plan, n int) Opening {
	r := p.Rand(ask.ID("opening", n))
	o := Opening{System: pick(r, roles), Prompt: sentencePrompt(r), Shape: shapes[n%len(shapes)]}
	if o.Shape == Long {
		o.Prompt = workNotes(r) + o.Prompt
	}
	return o
}

// step always sends a system prompt, because some templates add their own when there is none.
func (o *Opening) step(id string, logprobs bool) probes.Step {
	step := ask.Text(id, "An open-ended sentence at temperature 0, to be set beside the reference's.", o.Prompt, openingLimit)
	r := step.Request
	r.System, r.Stop = o.System, []string{". ", "\n"}
	if logprobs {
		r.Logprobs, r.TopLogprobs = true, choices
	}
	if o.Shape == WithTools {
		r.Tools = []wire.Tool{{
			Name: "save_note", Description: "Saves a note, when the user asks for that.",
			Parameters: []byte(`{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}`),
		}}
	}
	if o.Shape == Streamed {
		return ask.Streamed(step)
	}
	return step
}

// record takes the path from a trusted reply, and reports whether it can be used.
func (o *Opening) record(x *probes.Exchange) bool {
	if x.Dropped(wire.ParamTools) {
		o.Shape = Plain
	}
	o.Input, _ = ask.Prompt(x)
	o.Path = path(x)
	// Hidden reasoning comes first and varies, so what follows it is no fixed path.
	return len(o.Path) >= 3 && o.comparable(x) && !reasoned(x)
}

// comparable reports whether the lane was asked what the reference was.
func (o *Opening) comparable(x *probes.Exchange) bool {
	return !x.Dropped(wire.ParamTemperature) && !x.Dropped(wire.ParamSystem) && (o.Shape != WithTools || !x.Dropped(wire.ParamTools))
}

// path returns a reply's forks, as far as they spell its text in plain ASCII and
// list real alternatives. Some servers give token ids or byte markers, and some
// what is left after sampling: one certain token.
func path(x *probes.Exchange) (forks []Fork) {
	text, ok := x.Text()
	if !ok {
		return nil
	}
	var spelt strings.Builder
	for _, t := range x.Reply().Logprobs[:min(longestPath, len(x.Reply().Logprobs))] {
		f := Fork{Token: t.Token}
		for _, top := range t.Top {
			if top.Logprob > -50 && top.Logprob <= 0 {
				f.Choices = append(f.Choices, Choice{top.Token, math.Round(top.Logprob*1e3) / 1e3})
			}
		}
		slices.SortStableFunc(f.Choices, func(a, b Choice) int { return cmp.Compare(b.Logprob, a.Logprob) })
		f.Choices = f.Choices[:min(choices, len(f.Choices))]
		spelt.WriteString(t.Token)
		if !strings.HasPrefix(strings.TrimLeft(text, " \n"), strings.TrimLeft(spelt.String(), " \n")) || t.Token == "" || len(f.Choices) < 2 || !ascii(t.Token) {
			break
		}
		forks = append(forks, f)
	}
	return forks
}

func ascii(s string) bool { return !strings.ContainsFunc(s, func(r rune) bool { return r > '~' }) }

// repeatPenalty is the most that an honest server's default takes from a token
// it has lately seen, at temperature 0 too. Ollama's divides the logit by 1.1,
// which comes to about 2 nats.
const repeatPenalty = 3

// lately is about how many bytes the 64 tokens that such a penalty remembers can span.
const lately = 500

// walk visits each fork with the text before it, until visit returns false.
func (o *Opening) walk(visit func(f *Fork, recent string) bool) {
	recent := o.System + "\n" + o.Prompt + "\nuser assistant system\n"
	for i := range o.Path {
		recent = recent[max(0, len(recent)-lately):]
		if !visit(&o.Path[i], recent) {
			return
		}
		recent += o.Path[i].Token
	}
}

// unbeaten returns the log probability that some choice keeps under any honest sampler.
func (f *Fork) unbeaten(recent string) float64 {
	best := math.Inf(-1)
	for _, c := range f.Choices {
		if strings.Contains(recent, c.Token) {
			c.Logprob -= repeatPenalty
		}
		best = max(best, c.Logprob)
	}
	return best
}

// regret returns by how many nats the token at which a reply leaves the path had lost.
func (o *Opening) regret(reply string) (nats float64) {
	// Servers differ on keeping the white space that opens a reply.
	first := o.Path[0].Token
	rest := first[:len(first)-len(strings.TrimLeft(first, " \n"))] + strings.TrimLeft(reply, " \n")
	o.walk(func(f *Fork, recent string) bool {
		// Text does not show where tokens end, so the likeliest reading is taken.
		got, longer := f.Choices[len(f.Choices)-1].Logprob, false
		for _, c := range f.Choices {
			token := c.Token
			if f == &o.Path[0] {
				token = rest[:len(rest)-len(strings.TrimLeft(rest, " \n"))] + strings.TrimLeft(token, " \n")
			}
			// A stop string can cut a token short.
			if token != "" && (strings.HasPrefix(rest, token) || strings.HasPrefix(token, rest)) {
				got, longer = max(got, c.Logprob), longer || (len(token) > len(f.Token) && strings.HasPrefix(rest, token))
			}
		}
		if !longer && strings.HasPrefix(rest, f.Token) {
			rest = rest[len(f.Token):]
			return rest != ""
		}
		nats = max(0, f.unbeaten(recent)-got)
		return false
	})
	return nats
}

// power estimates the chance that another model scores on this opening, with the
// ladder stretched by scale. That model is taken to choose as this one would at a temperature of 0.6.
func (o *Opening) power(scale float64) (chance float64) {
	const spread, usualPenalty, unlisted = 0.6, 1.2, 3
	following := 1.0
	o.walk(func(f *Fork, recent string) bool {
		var total, stays, scores float64
		best := f.unbeaten(recent)
		for i, c := range f.Choices {
			weight := math.Exp(c.Logprob / spread)
			if strings.Contains(recent, c.Token) {
				weight *= math.Exp(-usualPenalty / spread)
			}
			if i == len(f.Choices)-1 {
				weight *= unlisted
			}
			switch total += weight; {
			case c.Token == f.Token:
				stays += weight
			case best-c.Logprob >= scale*regrets[len(regrets)-1]:
				scores += weight
			}
		}
		chance += following * scores / total
		following *= stays / total
		return true
	})
	return chance
}

// The least regret and distance for the scores Faint, Marked and Alarm. They
// were set on 70 prompts to SmolLM2-360M, on which its 8-bit copy reached a regret
// of 0.29 and a distance of 0.145, and were fixed before any figure was measured.
var (
	regrets   = [3]float64{0.35, 0.5, 0.6}
	distances = [3]float64{0.13, 0.16, 0.19}
)

func rung(x float64, ladder [3]float64) stats.Score {
	for i, least := range slices.Backward(ladder[:]) {
		if x >= least {
			return stats.Faint + stats.Score(i)
		}
	}
	return stats.Quiet
}
