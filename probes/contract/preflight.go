// Package contract checks that a lane keeps to its protocol and honours what a request asks for.
package contract

import (
	"net/http"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// Preflight checks that the lane answers at all. Nothing else is sent until it does.
var Preflight = probes.Probe{
	ID: "preflight", Version: 1, Group: probes.Contract, Weight: 3,
	Model: true, Turbo: true, First: true, Essential: true,
	Title: "The lane answers",
	About: "One short question goes first and teaches the run which parameters the lane takes. " +
		"A lane that does not answer it is neither passed nor accused.",
	Remedy: "Return a whole reply in the protocol that was asked for.",
	Bound:  ask.Bound(ask.Pings),
	Examine: func(c *probes.Case) probes.Finding {
		x := c.Ask(ask.Ping(c.Plan))
		last := x.Last()
		switch {
		case last.Failure == probes.Overrun:
			return c.Warn("The lane answers, but %s.", c.Trouble(x))
		case !x.Completed():
			f := c.Untested(x)
			f.Remedy = advice(c, x)
			return f
		}
		f := c.Pass("The lane answered in %d ms.", last.Duration().Milliseconds())
		for _, p := range last.Adapted.Dropped {
			f = f.Adding(c.Say("It refuses %s, so later requests leave that out.", p))
		}
		if last.Adapted.CompletionLimit {
			f = f.Adding(c.Say("It wants max_completion_tokens in place of max_tokens."))
		}
		if x.Reasoned() || last.Adapted.Room > 0 {
			f = f.Adding(c.Say("Output limits leave room for hidden reasoning."))
		}
		return f
	},
}

// advice says what to try when the first request fails.
func advice(c *probes.Case, x *probes.Exchange) string {
	last := x.Last()
	switch {
	case last.Failure == probes.Unreachable:
		return c.Say("Check the address, the network and any proxy. For a private certificate authority, pass `--ca-file`.")
	case last.Failure == probes.TimedOut:
		return c.Say("If the lane is only slow, raise `--timeout`.")
	case last.Failure != "":
		return ""
	case last.Status/100 == 3:
		return c.Say("If you trust the new address, give it as `--base-url`.")
	case (last.Status == http.StatusUnauthorized || last.Status == http.StatusForbidden) && !c.Keyed:
		return c.Say("No key was sent. Set `LLM_VERIFY_API_KEY`, or name another variable with `--api-key-env`.")
	case last.Status == http.StatusUnauthorized || last.Status == http.StatusForbidden:
		return c.Say("Check that the key belongs to this lane and may use this model.")
	case last.Status == http.StatusPaymentRequired || last.Status == http.StatusTooManyRequests:
		return c.Say("Check the account's balance and rate limit, then run again, perhaps with `--pace`.")
	case last.Status >= 500:
		return c.Say("The lane is failing. Run again later.")
	}
	return c.Say("Check `--base-url`, `--model` and `--protocol`.")
}
