package consistency

import (
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// SimilarCache checks that a reply was made for its own request.
var SimilarCache = probes.Probe{
	ID: "similar_cache", Version: 1, Group: probes.Consistency, Weight: 2, Model: true, Basis: probes.Proof,
	Title:  "Similar requests get their own replies",
	About:  "Sends requests that differ only in a random code. A reply that holds an earlier request's code cannot be the model's, and is confirmed on a fresh series.",
	Remedy: "Turn off the gateway's semantic cache. It gives one request's reply to another, and perhaps one buyer's to another.",
	Bound:  ask.Bound(ask.LookupRequests, ask.Beyond(ask.Fixed("similar", 0, 3, 100, ask.FrameLimit))),
	Examine: ask.Unhurried(func(c *probes.Case) probes.Finding {
		first := ask.FirstLookups(c.Plan)
		x := ask.SendLookups(c, first)
		switch {
		case !x[0].Completed():
			return ask.Refused(c, x[0])
		case !x[1].Completed():
			return c.Untested(x[1])
		case borrowed(first, x) == nil && (ask.Holds(x[1], first[1].Code) || x[0].Reply().Text != x[1].Reply().Text):
			return c.Pass("A request like an earlier one got a reply of its own.")
		case borrowed(first, x) == nil:
			return c.Skip("The model cannot repeat a code, so its replies cannot be told apart.")
		}
		fresh := ask.Lookups(c.Plan, "similar", 20, 3)
		again := borrowed(fresh, ask.SendLookups(c, fresh))
		switch {
		case again == nil:
			return c.Suspect(probes.Altered, "One reply held an earlier request's code. Fresh requests got their own.")
		case ask.Cached(again):
			return c.Defect("A request got the reply to a similar earlier one, with that one's code in it. The lane declared the cache hit.")
		}
		return c.Prove(probes.Altered, "Requests get the replies to similar earlier ones: in two series a reply held another request's code.").Quoting(again.Reply().Text)
	}),
}

// borrowed returns a reply that holds the code of an earlier request.
func borrowed(asked []ask.Lookup, replies []*probes.Exchange) *probes.Exchange {
	for i, x := range replies {
		for _, earlier := range asked[:i] {
			if ask.Holds(x, earlier.Code) {
				return x
			}
		}
	}
	return nil
}
