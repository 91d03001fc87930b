package runner

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/wire"
)

const (
	// FirstRoom is the tokens added to an output limit for hidden reasoning. Short questions usually take under a thousand.
	FirstRoom = 4096
	// MaxRoom is added when that was too little; 8,000 has been reported.
	MaxRoom = 16384
	// MaxFloor is the highest "smallest limit" that a lane can talk us up to.
	MaxFloor = 1024
)

// adapt rewrites a step's request to suit the lane, and says what it changed.
func (l *lane) adapt(step *probes.Step, guess probes.Manners) (wire.Request, probes.Manners) {
	l.mu.Lock()
	m := merge(l.manners, guess)
	l.mu.Unlock()

	r := *step.Request
	r.Model = cmp.Or(r.Model, l.Model)
	adapted := m
	adapted.Dropped = nil
	for _, p := range r.Params(l.Endpoint.Dialect) {
		if slices.Contains(m.Dropped, p) && !slices.Contains(step.Keep, p) {
			r = r.Without(p)
			adapted.Dropped = append(adapted.Dropped, p)
		}
	}
	if slices.Contains(step.Keep, wire.ParamMaxTokens) || step.Refusable {
		adapted.Room = 0
	}
	r.CompletionLimit = r.CompletionLimit || m.CompletionLimit
	r.EffortBudget = r.EffortBudget || m.EffortBudget
	r.MaxTokens = max(r.MaxTokens+adapted.Room, m.Floor)
	if m.Ceiling > 0 {
		r.MaxTokens = min(r.MaxTokens, m.Ceiling)
	}
	return r, adapted
}

// learn takes a lesson from an attempt, and reports whether the step should be sent again with it.
// A guess is the step's own, and becomes a lesson only when it has worked.
func (l *lane) learn(step *probes.Step, c *call, a *probes.Attempt, reply *wire.Reply, guess *probes.Manners) bool {
	if step.Request == nil || step.Refusable {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var lesson probes.Manners
	var again bool
	switch {
	case a.Status/100 == 2 && a.Failure == "":
		lesson = *guess
		lesson.Room, again = roomNeeded(step, c, reply)
		for _, p := range c.request.Params(c.dialect) {
			l.accepted[p] = true
		}
	case reply.Error != nil && (a.Status == http.StatusBadRequest || a.Status == http.StatusUnprocessableEntity):
		if _, named := reply.Error.Refuses(c.request.Params(c.dialect)); !named && len(step.Keep) == 0 {
			return l.guessAgain(c, guess)
		}
		lesson, again = l.concession(step, c, reply.Error)
	}
	l.manners = merge(l.manners, lesson)
	return again
}

// guessAgain adds the next change to try when a refusal names no parameter, as
// those of relays that hide their upstream's errors do. It reports whether there was one.
func (l *lane) guessAgain(c *call, guess *probes.Manners) bool {
	sent := c.request.Params(c.dialect)
	for _, p := range []wire.Param{wire.ParamStop, wire.ParamStreamUsage, wire.ParamTemperature} {
		if slices.Contains(sent, p) && !l.accepted[p] {
			guess.Dropped = append(guess.Dropped, p)
			return true
		}
	}
	// Other servers may take the newer spelling and ignore it.
	if c.dialect != wire.Chat || c.request.CompletionLimit || l.accepted[wire.ParamMaxTokens] || meter.Lookup(l.Model).Family != "openai" {
		return false
	}
	guess.CompletionLimit = true
	return true
}

// roomNeeded returns the room that later requests should leave for reasoning,
// and whether reasoning cut this reply short.
func roomNeeded(step *probes.Step, c *call, reply *wire.Reply) (room int, again bool) {
	u, _ := meter.ReadUsage(reply)
	answer, inline := reply.Answer()
	limit, visible := int64(c.request.MaxTokens), meter.EstimateText(answer)
	reasoned := u.Reasoning > 0 || len(reply.Thoughts) > 0 || inline
	// Some lanes bill reasoning without naming it: the limit is used up, with little to show.
	starved := (reply.Stop == wire.StopLength || u.Output == limit) && len(reply.ToolCalls) == 0 &&
		(visible <= int64(step.Request.MaxTokens)/4 || (reasoned && visible < int64(step.Request.MaxTokens)/2))
	switch {
	case slices.Contains(step.Keep, wire.ParamMaxTokens):
		return 0, false
	case starved && c.adapted.Room == 0:
		return FirstRoom, true
	case starved:
		return MaxRoom, c.adapted.Room < MaxRoom && (c.adapted.Ceiling == 0 || c.request.MaxTokens < c.adapted.Ceiling)
	case reasoned && c.request.Effort == "":
		return FirstRoom, false
	}
	return 0, false
}

// concession returns the change that might get a refused request accepted.
func (l *lane) concession(step *probes.Step, c *call, refusal *wire.Error) (probes.Manners, bool) {
	dialect := l.Endpoint.Dialect
	param, ok := refusal.Refuses(c.request.Params(dialect))
	switch {
	case !ok:
		return probes.Manners{}, false
	case param == wire.ParamMaxTokens:
		return otherLimit(dialect, c, refusal)
	case param == wire.ParamEffort && !c.request.EffortBudget && (dialect == wire.Anthropic || dialect == wire.Gemini):
		return probes.Manners{EffortBudget: true}, true
	case slices.Contains(step.Keep, param):
		return probes.Manners{}, false
	}
	return probes.Manners{Dropped: []wire.Param{param}}, true
}

// otherLimit respells or resizes a refused output limit. It never drops it:
// without a limit there is no worst case.
func otherLimit(d wire.Dialect, c *call, refusal *wire.Error) (probes.Manners, bool) {
	limit, message := c.request.MaxTokens, strings.ToLower(refusal.Message+" "+refusal.Code)
	names := func(words ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(message, w) })
	}
	switch {
	case d == wire.Chat && !c.request.CompletionLimit && names("max_completion_tokens", "unsupported", "not supported"):
		return probes.Manners{CompletionLimit: true}, true
	case limit < MaxFloor:
		return probes.Manners{Floor: min(limit*2, MaxFloor)}, true
	case c.adapted.Room > 0 && limit > 2*MaxFloor:
		return probes.Manners{Ceiling: limit / 2}, true
	}
	return probes.Manners{}, false
}

func merge(a, b probes.Manners) probes.Manners {
	for _, p := range b.Dropped {
		if !slices.Contains(a.Dropped, p) {
			a.Dropped = append(slices.Clip(a.Dropped), p)
		}
	}
	a.CompletionLimit = a.CompletionLimit || b.CompletionLimit
	a.EffortBudget = a.EffortBudget || b.EffortBudget
	a.Room, a.Floor = max(a.Room, b.Room), max(a.Floor, b.Floor)
	if b.Ceiling > 0 && (a.Ceiling == 0 || b.Ceiling < a.Ceiling) {
		a.Ceiling = b.Ceiling
	}
	return a
}
