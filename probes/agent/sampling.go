package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

const (
	// openingWords is how much of two replies is compared. Noise at temperature
	// 0 changes a word only at a near tie, so it gives a few variants of so short a start, and sampling gives a new one each time.
	openingWords = 10
	// samplesEach of two prompts must all differ before a setting is called lost.
	samplesEach   = 12
	samplingLimit = 48
)

// greedySettings each make a model take its likeliest word.
var greedySettings = []wire.Param{wire.ParamTemperature, wire.ParamTopP}

// Sampling checks that temperature and top_p reach the model.
var Sampling = probes.Probe{
	ID: "sampling", Version: 1, Group: probes.Contract, Weight: 1, Model: true, Basis: probes.Proof,
	Title: "Temperature and top_p are obeyed",
	About: "Temperature 0 and a tiny `top_p` should each give the model's likeliest opening to a wide-open prompt. Honest servers vary a little even so, and then give a few variants. " +
		"A setting is lost only if twelve replies to each of two prompts all begin differently, while the other setting shows that the model can agree with itself. Models that reason are not tested.",
	Remedy: "Forward `temperature` and `top_p`, or refuse them with 400. Look at `drop_params` and at parameter overrides.",
	Bound:  ask.Bound(ask.Pings, ask.Beyond(ask.Fixed("sampling", 2, 4*samplesEach, 60, samplingLimit))),
	Examine: ask.Unhurried(func(c *probes.Case) probes.Finding {
		ping := c.Ask(ask.Ping(c.Plan))
		settings := slices.DeleteFunc(slices.Clone(greedySettings), func(p wire.Param) bool { return c.Facts.Known && !c.Facts.Takes(p) })
		if len(settings) == 0 || ping.Dropped(wire.ParamTemperature) || reasons(ping) {
			return c.Skip("The model reasons, or takes no sampling settings.")
		}
		controlled := false
		// Each setting is cleared by any two of its replies that agree, or by one that agrees with the other setting's.
		for _, round := range []struct{ prompt, samples int }{{0, 1}, {0, 2}, {0, 4}, {0, samplesEach}, {1, samplesEach}} {
			var unread, agreed bool
			settings, unread, agreed = uncleared(c, settings, round.prompt, round.samples)
			if controlled = controlled || agreed; len(settings) == 0 {
				return c.Pass("Replies agree when the settings leave the model no choice.")
			} else if first := c.Find(sample(c.Plan, settings[0], 0, 0).ID); unread && !first.Completed() {
				return ask.Refused(c, first)
			} else if unread {
				return c.Skip("Too few replies were long enough to compare.")
			}
		}
		if !controlled {
			return c.Suspect(probes.Defect, "No setting makes replies agree: %d replies to each of two prompts all began differently. The settings may be ignored, or the server may be very unsteady.", samplesEach)
		}
		return ask.Lost(c, settings[0], c.Say("The setting %s is ignored: where it leaves no choice, %d replies to each of two prompts all began differently.", settings[0], samplesEach))
	}),
}

// uncleared returns the settings under which no opening came twice, whether too few could be read to go on, and whether any did come twice.
func uncleared(c *probes.Case, settings []wire.Param, prompt, samples int) (left []wire.Param, unread, agreed bool) {
	x := c.AskAll(ask.Steps(0, samples*len(settings), func(n int) probes.Step { return sample(c.Plan, settings[n/samples], prompt, n%samples) })...)
	openings, seen := make([]string, len(x)), map[string]int{}
	for i, x := range x {
		if text, ok := x.Text(); ok && probes.Words(text) >= openingWords && !ask.Cached(x) && !reasons(x) {
			openings[i] = strings.Join(strings.Fields(text)[:openingWords], " ")
			seen[openings[i]]++
			agreed = agreed || seen[openings[i]] > 1
		}
	}
	for i, setting := range settings {
		own := slices.DeleteFunc(slices.Clone(openings[i*samples:][:samples]), func(s string) bool { return s == "" })
		refused := x[i*samples].Unsupported() && len(settings) > 1
		if !refused && !slices.ContainsFunc(own, func(s string) bool { return seen[s] > 1 }) {
			left, unread = append(left, setting), unread || x[i*samples].Unsupported() || (samples > 2 && 4*len(own) < 3*samples)
		}
	}
	return left, unread, agreed
}

func sample(p *probes.Plan, setting wire.Param, prompt, n int) probes.Step {
	subject := ask.Nth(p, "sampling", prompt, []string{"a made-up festival", "an imaginary island", "an invented sport", "a shop that does not exist", "a fictional inventor"})
	step := ask.Text(fmt.Sprintf("sampling/%s/%d/%d", setting, prompt, n), "A wide-open prompt, with a setting that leaves the model no choice.",
		"Write two sentences about "+subject+". Start with its odd name, and make up everything.", samplingLimit)
	if step.Keep = []wire.Param{setting}; setting == wire.ParamTopP {
		step.Request.Temperature, step.Request.TopP = nil, new(0.01)
	}
	return step
}
