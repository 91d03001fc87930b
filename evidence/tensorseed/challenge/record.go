package challenge

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
)

// Record sends the set samples times to a server that you run on the verified
// copy, stores the medians as expected values, and seals the set.
func (s *Set) Record(send Send, model string, samples int) error {
	if samples < 1 || samples > 50 {
		return errors.New("a set is recorded from 1 to 50 samples")
	}
	passes, err := s.passes(send, Target{Model: model, NoPromptCache: s.Generator.RequestExtra != nil}, samples)
	if err != nil {
		return err
	}
	for i := range s.Prompts {
		var answers [][]Step
		for _, pass := range passes {
			answers = append(answers, pass[i])
		}
		s.Prompts[i].Expected = stored(medianSteps(answers), s.Sampling.TopLogprobs)
	}
	if samples > 1 {
		s.Generator.Samples = samples
	}
	return s.seal()
}

// stored cuts and rounds steps, in place, as a file holds them.
func stored(steps []Step, top int) []Step {
	for i := range steps {
		step := &steps[i]
		step.Logprob, step.Top = round6(step.Logprob), step.Top[:min(top, len(step.Top))]
		for j := range step.Top {
			step.Top[j].Logprob = round6(step.Top[j].Logprob)
		}
	}
	return steps
}

// medianSteps follows the answer that most samples agree on, for as long as half of them do.
func medianSteps(samples [][]Step) []Step {
	if len(samples) == 1 {
		return samples[0]
	}
	var steps []Step
	for at, kept := 0, slices.Clone(samples); ; at++ {
		kept = slices.DeleteFunc(kept, func(sample []Step) bool {
			return len(sample) <= at || at > 0 && sample[at-1].Token != steps[at-1].Token
		})
		if len(kept) == 0 || 2*len(kept) < len(samples) {
			return steps
		}
		here := make([]Step, len(kept))
		for i, sample := range kept {
			here[i] = sample[at]
		}
		steps = append(steps, medianStep(here))
	}
}

// medianStep counts an unlisted token as impossible, so a token stays only if
// more than half of the samples list it.
func medianStep(samples []Step) Step {
	listings, chosen := map[string][]Float{}, map[string][]Float{}
	for _, sample := range samples {
		tokens, _ := sample.tokens()
		for _, t := range tokens {
			listings[t.Token] = append(listings[t.Token], t.Logprob)
		}
		chosen[sample.Token] = append(chosen[sample.Token], sample.Logprob)
	}
	impossible := Float(math.Inf(-1))
	var all []Token
	for token, logprobs := range listings {
		all = append(all, Token{token, median(append(logprobs, slices.Repeat([]Float{impossible}, len(samples)-len(logprobs))...))})
	}
	slices.SortFunc(all, func(a, b Token) int {
		return cmp.Or(cmp.Compare(b.Logprob, a.Logprob), strings.Compare(a.Token, b.Token))
	})
	winner := slices.MaxFunc(all, func(a, b Token) int { return len(chosen[a.Token]) - len(chosen[b.Token]) })
	if winner.Logprob == impossible {
		winner.Logprob = median(chosen[winner.Token])
	}
	return Step{winner.Token, winner.Logprob, slices.DeleteFunc(all, func(t Token) bool { return t.Logprob == impossible })}
}
