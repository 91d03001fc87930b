package contract

import (
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// smallLimit is above the minimum of 16 that some protocols and gateways impose.
const smallLimit = 32

// MaxTokens checks that the output limit ends a reply.
var MaxTokens = probes.Probe{
	ID: "max_tokens", Step: "max_tokens_truncation", Version: 1, Group: probes.Contract, Weight: 2,
	Model: true, Basis: probes.Proof,
	Title: "The output limit is obeyed",
	About: "Asks for far more than the limit allows, and counts the words that come back, not the tokens that the lane reports: " +
		"every word takes at least one token. An overrun is tried again with a small limit, in each spelling of the parameter.",
	Remedy: "Forward the output limit upstream. Look for a setting that drops or overrides parameters, such as `drop_params`.",
	Bound:  ask.Bound(ask.Plains, ask.Fixed("limit", 0, 4, 60, smallLimit)),
	Examine: func(c *probes.Case) probes.Finding {
		first := c.Ask(ask.Plain(c.Plan))
		streamed := !overran(first) && overran(c.Find(ask.Timed(c.Plan)[0].ID))
		if !streamed && first.Completed() && first.Truncated() && !overran(first) {
			return obeyed(c, first)
		}
		small := func(n int) probes.Step {
			step := ask.StreamedIf(streamed, ask.Guide(c.Plan, map[bool]string{false: "limit", true: "limit/streamed"}[streamed], n, smallLimit, "A long task with a small output limit."))
			step.Request.CompletionLimit = n == 2
			step.Keep = []wire.Param{wire.ParamMaxTokens}
			return step
		}
		x := c.Ask(small(0))
		switch {
		case !overran(x) && x.Completed():
			return obeyed(c, x)
		case !overran(x):
			return c.Untested(x)
		}
		again := c.AskAll(small(1), small(2))
		words, limit := probes.Words(x.Reply().Text), x.Last().Limit
		length := c.Say("%d words", words)
		if words <= limit {
			length = c.Say("a reply that had to be cut off")
		}
		var f probes.Finding
		switch {
		case !overran(again[0]):
			f = c.Warn("One reply ran past its output limit; the next did not.")
		case again[1].Completed() && !overran(again[1]):
			f = c.Defect("max_tokens is ignored, though max_completion_tokens is obeyed.")
		case x.Reasoned():
			// Gateways add the thinking budget to the limit, and what thinking leaves unused is free for text.
			f = c.Defect("Replies run past the output limit, which the lane may be raising to make room for reasoning.")
		default:
			f = c.Prove(probes.Altered, "The output limit is ignored: a limit of %d tokens got %s, and fresh requests overran too.", limit, length)
		}
		if streamed {
			f = f.Adding(c.Say("Only streams showed it."))
		}
		return f.Comparing(length, c.Say("at most %d tokens", limit))
	},
}

// overran allows a tenth over, for vocabularies whose tokens can span a space. Reasoning may lie outside the limit.
func overran(x *probes.Exchange) bool {
	limit := x.Last().Limit
	answer, thought := x.Reply().Answer()
	return (x.Last().Failure == probes.Overrun && !thought) || (x.Accepted() && limit > 0 && probes.Words(answer) > limit+limit/10+4)
}

func obeyed(c *probes.Case, x *probes.Exchange) probes.Finding {
	limit, words := x.Last().Limit, probes.Words(x.Reply().Text)
	switch {
	case x.Reply().Stop == wire.StopLength:
		return c.Pass("A limit of %d tokens ended the reply after %d words.", limit, words)
	case x.Truncated() || words > limit/2:
		return c.Warn("A limit of %d tokens ended the reply, but its stop reason is %s.", limit, probes.Quote(x.Reply().RawStop))
	}
	return c.Skip("The model stopped by itself before the limit, so the limit was not exercised.")
}
