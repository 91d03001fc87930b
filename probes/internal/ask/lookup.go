package ask

import (
	"fmt"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/wire"
)

// A Lookup asks for a code under a long system prompt that can be cached. The
// lookups of a series share that prompt, and differ only in the code.
type Lookup struct {
	probes.Step
	Code string
	// Words is the number of one-token words in the system prompt.
	Words int
}

// LongPrefix is above the least that any vendor caches.
const LongPrefix = 4500

// LookupWords returns the size of the first series' system prompt: enough for the model sold to cache it.
func LookupWords(p *probes.Plan) int {
	if p.Depth == probes.Forensic && p.Facts.CacheMinimum > 0 {
		return LongPrefix
	}
	return int(max(p.Facts.CacheMinimum, 1024)) + 300
}

// Lookups returns the first n of a series, each to be sent after the one before.
func Lookups(p *probes.Plan, series string, words, n int) []Lookup {
	system := indexTerms(p.Rand(series), words)
	all := make([]Lookup, n)
	for i := range all {
		id := ID(series, i)
		code := Code(p.Rand(id))
		step := Text(id, "One of several requests that share a long prefix and differ in a code.",
			fmt.Sprintf("My booking reference code is %s. What is my booking reference code?", code), FrameLimit)
		if step.Request.System, step.Request.SystemCache = system, true; i > 0 {
			step.After = all[i-1].ID
		}
		all[i] = Lookup{step, code, words}
	}
	return all
}

// Illustrated returns the lookup with its prefix in the user's message, after a picture that is then cached too.
func (l Lookup) Illustrated(picture wire.Part) probes.Step {
	request := *l.Request
	parts := []wire.Part{picture, {Text: request.System + "\n\n", Cache: true}, request.Messages[0].Parts[0]}
	request.System, request.SystemCache, request.Messages = "", false, []wire.Message{{Role: wire.User, Parts: parts}}
	l.Request = &request
	return l.Step
}

// SendLookups sends lookups.
func SendLookups(c *probes.Case, all []Lookup) []*probes.Exchange {
	return c.AskAll(Steps(0, len(all), func(n int) probes.Step { return all[n].Step })...)
}

// FirstLookups returns the series that every run but a fast one sends: one cold, and the rest warm.
func FirstLookups(p *probes.Plan) []Lookup {
	return Lookups(p, "lookup", LookupWords(p), p.Depth.Pick(0, 2, MostLookups))
}

// MostLookups is the longest series. An honest cache that misses one repeat in five misses all five once in 3,000 runs.
const MostLookups = 6

// LookupRequests is the allowance for the first series.
var LookupRequests = Beyond(func(p *probes.Plan) probes.Allowance {
	return probes.Allowance{Series: "lookup", Usual: p.Depth.Pick(0, 2, MostLookups), Most: MostLookups, Input: LookupWords(p) + 40, Output: FrameLimit}
})
