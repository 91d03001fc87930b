// Package ask builds the steps that several probes share, so that one request
// serves many results.
package ask

import (
	"fmt"
	"math/rand/v2"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/wire"
)

// Text returns a step that sends one user message at temperature 0.
func Text(id, purpose, prompt string, limit int) probes.Step {
	return probes.Step{ID: id, Purpose: purpose, Request: &wire.Request{
		Messages: wire.UserText(prompt), MaxTokens: limit, Temperature: new(0.0),
	}}
}

// Streamed returns the step as a stream that reports its usage.
func Streamed(step probes.Step) probes.Step {
	request := *step.Request
	request.Stream, request.StreamUsage = true, true
	step.Request = &request
	return step
}

// StreamedIf returns the step as a stream, or as it is.
func StreamedIf(streamed bool, step probes.Step) probes.Step {
	if streamed {
		return Streamed(step)
	}
	return step
}

// Again returns the same request under another id, to be sent once the first has finished.
func Again(step probes.Step, suffix, purpose string) probes.Step {
	step.After, step.ID, step.Purpose = step.ID, step.ID+"/"+suffix, purpose
	return step
}

// ID joins a series and a number into a step id.
func ID(series string, n int) string { return fmt.Sprintf("%s/%d", series, n) }

// Steps returns make(from), ..., make(to-1).
func Steps(from, to int, step func(int) probes.Step) []probes.Step {
	steps := make([]probes.Step, 0, to-from)
	for n := from; n < to; n++ {
		steps = append(steps, step(n))
	}
	return steps
}

// OneOf draws one of the choices.
func OneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// Nth returns the nth choice in an order that the named stream fixes, so that
// a series does not repeat itself until the choices run out.
func Nth[T any](p *probes.Plan, name string, n int, choices []T) T {
	return choices[p.Rand(name).Perm(len(choices))[n%len(choices)]]
}

// Code draws a reference such as KX7-4821, which no model could guess.
func Code(r *rand.Rand) string {
	const letters = "BCDFGHJKLMNPRSTVWXZ"
	return fmt.Sprintf("%c%c%d-%d", letters[r.IntN(len(letters))], letters[r.IntN(len(letters))], 2+r.IntN(8), 1000+r.IntN(9000))
}

// Bound joins allowances into a probe's Bound.
func Bound(series ...func(*probes.Plan) probes.Allowance) func(*probes.Plan) []probes.Allowance {
	return func(p *probes.Plan) []probes.Allowance {
		all := make([]probes.Allowance, len(series))
		for i, allowance := range series {
			all[i] = allowance(p)
		}
		return all
	}
}

// Fixed returns an allowance that does not depend on the plan.
func Fixed(series string, usual, most, input, output int) func(*probes.Plan) probes.Allowance {
	return func(*probes.Plan) probes.Allowance {
		return probes.Allowance{Series: series, Usual: usual, Most: most, Input: input, Output: output}
	}
}

// Beyond returns an allowance that is nothing in a fast run.
func Beyond(allowance func(*probes.Plan) probes.Allowance) func(*probes.Plan) probes.Allowance {
	return func(p *probes.Plan) probes.Allowance {
		if p.Depth == probes.Fast {
			return probes.Allowance{}
		}
		return allowance(p)
	}
}

// Unhurried returns an Examine function that skips a fast run.
func Unhurried(examine func(*probes.Case) probes.Finding) func(*probes.Case) probes.Finding {
	return func(c *probes.Case) probes.Finding {
		if c.Depth == probes.Fast {
			return c.Skip("A fast run does not test this.")
		}
		return examine(c)
	}
}
