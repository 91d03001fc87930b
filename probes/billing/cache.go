package billing

import (
	"fmt"
	"math"
	"slices"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// CacheCount checks that cached tokens are counted once.
var CacheCount = probes.Probe{
	ID: "cache_count", Version: 1, Group: probes.Billing, Weight: 3, Basis: probes.Proof,
	Title: "Cached tokens are counted once",
	About: "Sends a long prefix of known size cold and then warm. Whichever way a lane reports its cache, the parts must add up to the prompt. " +
		"A total that exceeds it by the cached part is confirmed with a fresh prefix of another size.",
	Remedy: "In Anthropic's form `input_tokens` leaves out the cached tokens, and in OpenAI's `prompt_tokens` includes them once. Look at the conversion between the two.",
	Bound: ask.Bound(append(slices.Clip(inputBound), ask.LookupRequests, ask.Beyond(func(p *probes.Plan) probes.Allowance {
		return probes.Allowance{Series: "lookup/again", Most: 3, Input: ask.LookupWords(p) + freshWords + 40, Output: ask.FrameLimit}
	}))...),
	Examine: ask.Unhurried(func(c *probes.Case) probes.Finding {
		first := ask.FirstLookups(c.Plan)
		x, in := ask.SendLookups(c, first), readInput(c)
		switch {
		case in.slope == unread:
			return in.untested(c)
		case in.slope != whole && in.slope != inflated:
			return c.Skip("The input count is not a tokenizer's, so it cannot measure the cache.")
		case !slices.ContainsFunc(x, (*probes.Exchange).Completed):
			return ask.Refused(c, x[0])
		case !slices.ContainsFunc(x, func(x *probes.Exchange) bool { return cached(x) > int64(first[0].Words)/4 }):
			return c.Skip("The lane reported no cached tokens.")
		case doubled(c, in, first, x) == nil:
			if grew, ok := ask.Growth(x[0], x[1]); ok && grew > templateTokens+in.spread {
				return c.Suspect(probes.Defect, "A prompt was billed for %d more input tokens warm than cold.", grew)
			}
			return c.Pass("Cached and uncached tokens add up to the prompt, cold and warm.")
		}
		fresh := ask.Lookups(c.Plan, "lookup/again", first[0].Words+freshWords, 3)
		again := doubled(c, in, fresh, ask.SendLookups(c, fresh))
		if again == nil {
			return c.Suspect(probes.Overcharge, "One reply counted its cached tokens twice. Fresh requests did not.")
		}
		billed, _ := ask.Prompt(again)
		return c.Prove(probes.Overcharge, "Cached tokens are counted twice: a prompt of about %d tokens was billed as %d, of which %d were cached.", billed-cached(again), billed, cached(again)).
			Comparing(c.Say("%d input tokens", billed), c.Say("about %d", billed-cached(again)))
	}),
}

const freshWords = 700

func cached(x *probes.Exchange) int64 {
	u, _ := x.Usage()
	return u.CacheRead + u.CacheWrite
}

// doubled returns a reply whose count exceeds its prompt by its cached part.
func doubled(c *probes.Case, in input, asked []ask.Lookup, replies []*probes.Exchange) *probes.Exchange {
	// The first short question may itself have had a cached template, counted twice.
	ping := c.Ask(ask.Ping(c.Plan))
	for i, x := range replies {
		billed, ok := ask.Prompt(x)
		excess, part := float64(billed-in.base)-float64(asked[i].Words)*in.multiplier, float64(cached(x))
		if ok && part > 4*templateTokens && math.Abs(excess-part) < templateTokens+float64(cached(ping)) {
			return x
		}
	}
	return nil
}

// CacheUse checks that a prompt cache is read.
var CacheUse = probes.Probe{
	ID: "cache_use", Version: 1, Group: probes.Billing, Weight: 2,
	Title: "The prompt cache is read",
	About: "Repeats a prefix above the model's minimum. Caches miss honestly, so it takes five repeats in a row with no read to be a defect: at any depth if each is billed as a write, " +
		"and in a forensic run if nothing is cached at all. A read of a prefix that was never sent shows an invented split.",
	Remedy: "Keep a buyer's requests on one upstream account, and forward `cache_control` and `prompt_cache_key`. Do not put anything that varies before the prompt.",
	Bound: ask.Bound(ask.LookupRequests, ask.Beyond(func(p *probes.Plan) probes.Allowance {
		return probes.Allowance{Series: "lookup/unseen", Most: 1, Input: ask.LookupWords(p) + 40, Output: ask.FrameLimit}
	})),
	Examine: ask.Unhurried(func(c *probes.Case) probes.Finding {
		words := ask.LookupWords(c.Plan)
		x := ask.SendLookups(c, ask.FirstLookups(c.Plan))
		if _, counted := x[0].Usage(); !counted {
			if x[0].Completed() {
				return c.Skip("The lane reports no usage to check.")
			}
			return ask.Refused(c, x[0])
		}
		// An earlier run with this seed could have sent the first prefix, but not one drawn from this run's clock.
		if readsPrefix(x[0], words) {
			unseen := ask.Lookups(c.Plan, fmt.Sprint("lookup/unseen/", x[0].Last().Started.UnixMicro()), words, 1)
			if y := ask.SendLookups(c, unseen)[0]; readsPrefix(y, words) && len(y.Attempts) == 1 {
				return c.Defect("The cache split is invented: a prefix that had never been sent was reported as read from the cache.")
			}
		}
		if warm, _ := x[1].Usage(); warm.CacheRead == 0 && warm.CacheWrite > 0 {
			x = ask.SendLookups(c, ask.Lookups(c.Plan, "lookup", words, ask.MostLookups))
		}
		var repeats, writes int
		var last meter.Usage
		for _, x := range x[1:] {
			u, ok := x.Usage()
			switch {
			case readsPrefix(x, words):
				return c.Pass("A repeated prefix was read from the cache: %d of %d tokens.", u.CacheRead, u.Prompt()).
					Leaving(c.Say("Whether the cache is real, or only its counts are imitated with care."))
			case ok && u.CacheWrite > 0:
				writes++
			}
			if ok {
				repeats, last = repeats+1, u
			}
		}
		switch {
		case writes >= ask.MostLookups-2:
			return c.Defect("The prompt cache is written and never read: each of %d repeats was billed as a new write.", writes).Adding(extraCost(c, last, int64(words))...)
		case repeats >= ask.MostLookups-2 && c.Facts.CacheMinimum > 0:
			return c.Defect("Nothing is cached: none of %d repeats of a prefix of %d tokens was read from the cache.", repeats, words).Adding(extraCost(c, last, int64(words))...)
		}
		return c.Skip("No repeat was read from the cache, which can be chance. A forensic run tries five, for a model that is known to cache.")
	}),
}

// readsPrefix reports whether most of a lookup's own prefix was read from the cache, and not only a template or hidden prompt before it.
func readsPrefix(x *probes.Exchange, words int) bool {
	u, _ := x.Usage()
	return u.CacheRead > max(u.Prompt()-int64(words)/2, int64(words)/2)
}

// extraCost prices a repeat beside the same one with its prefix read from the cache.
func extraCost(c *probes.Case, billed meter.Usage, prefix int64) []string {
	if c.Rates == nil || prefix > billed.Prompt() {
		return nil
	}
	due := meter.Usage{Input: billed.Prompt() - prefix, CacheRead: prefix, Output: billed.Output}
	return []string{c.Say("Each such repeat costs %s %s more than it would with a working cache.", c.Rates.Cost(billed).Sub(c.Rates.Cost(due)).String(), c.Rates.Currency)}
}
