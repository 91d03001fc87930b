// Package meter counts tokens and prices them exactly.
//
// [ReadUsage] turns a reply's usage block into disjoint buckets. [Prices] gives
// a model's [Rates], which turn those into money. A [Counter] counts a request
// before it is sent, and [Settle] holds a seller's usage to that count.
// [Lookup] gives what is known about a model.
//
// No amount of money passes through a float, and nothing here does I/O.
package meter

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/llmverify/llm-verify/wire"
)

// Usage is what a request used, the same way for every dialect. Input,
// CacheRead, CacheWrite and Output are disjoint; the other token counts are
// parts of those. [Usage.Buckets] takes them all apart.
type Usage struct {
	Input      int64 `json:"input"` // neither read from the cache nor written to it
	CacheRead  int64 `json:"cache_read"`
	CacheWrite int64 `json:"cache_write"`
	Output     int64 `json:"output"`
	Reasoning  int64 `json:"reasoning"` // part of Output

	CacheWrite1h int64 `json:"cache_write_1h,omitempty"` // the rest of CacheWrite lasts five minutes

	InputModes  Modes `json:"input_modes,omitzero"`
	CacheModes  Modes `json:"cache_read_modes,omitzero"`
	OutputModes Modes `json:"output_modes,omitzero"`

	WebSearches int64 `json:"web_searches,omitempty"`
	WebFetches  int64 `json:"web_fetches,omitempty"`

	// Requests is set when the counts are a sum over several requests.
	Requests int64 `json:"requests,omitempty"`

	// ServiceTier, Speed and Region each select one of [Rates.Multipliers].
	// They are empty for standard service.
	ServiceTier string `json:"service_tier,omitempty"` // batch, flex, priority
	Speed       string `json:"speed,omitempty"`        // fast
	Region      string `json:"region,omitempty"`       // us

	// Ambiguous says why the reported block has no single reading, and which was taken.
	Ambiguous string `json:"ambiguous,omitempty"`
}

// Modes says how many of a count's tokens are not text.
type Modes struct {
	Audio int64 `json:"audio,omitempty"`
	Image int64 `json:"image,omitempty"`
	Video int64 `json:"video,omitempty"`
}

// Prompt returns all input tokens, cached or not.
func (u Usage) Prompt() int64 { return u.Input + u.CacheRead + u.CacheWrite }

// Visible returns the output tokens that are not reasoning.
func (u Usage) Visible() int64 { return max(0, u.Output-u.Reasoning) }

// ReadUsage returns a reply's usage, or false if it reports none. Whether the
// input includes the cache, and the output the reasoning, is read from the
// reply's own total; the dialect's rule decides only what that leaves open.
func ReadUsage(r *wire.Reply) (Usage, bool) {
	if r == nil || r.Usage == nil {
		return Usage{}, false
	}
	u := normalise(r.Usage, r.Dialect)
	u.ServiceTier = modifier(r.ServiceTier)
	return u, true
}

// A Pass is a further run of a model inside one request, such as Anthropic's
// compaction. It is billed, but is not in the reply's own usage.
type Pass struct {
	Kind  string `json:"kind"`
	Model string `json:"model,omitempty"` // empty for the reply's own
	Usage Usage  `json:"usage"`
}

// ReadPasses returns the passes that a reply reports beside its usage.
func ReadPasses(r *wire.Reply) []Pass {
	if r == nil || r.Usage == nil {
		return nil
	}
	var passes []Pass
	for _, p := range r.Usage.Extra {
		u := normalise(&p.Usage, wire.Anthropic)
		u.ServiceTier, u.Region = modifier(r.ServiceTier), modifier(r.Usage.Region)
		passes = append(passes, Pass{p.Kind, p.Model, u})
	}
	return passes
}

// modifier returns our word for a service tier, speed or region.
func modifier(reported string) string {
	if reported == "" {
		return ""
	}
	word := plainWord(reported)
	word = strings.ReplaceAll(strings.ReplaceAll(word, " ", "_"), "-", "_")
	switch word = strings.TrimPrefix(word, "on_demand_"); word {
	case "default", "standard", "auto", "on_demand", "global", "not_available", "unspecified", "traffic_type_unspecified", "service_tier_unspecified":
		return ""
	default:
		return word
	}
}

func normalise(w *wire.Usage, d wire.Dialect) Usage {
	var u Usage
	n := func(c wire.Count) int64 {
		if c.N < 0 {
			u.doubt("a count is negative, and was read as 0")
		}
		return max(0, c.N)
	}
	modes := func(m wire.Modes) Modes { return Modes{n(m.Audio), n(m.Image), n(m.Video)} }
	u.Input, u.Output, u.Reasoning = n(w.Input)+n(w.ToolPrompt), n(w.Output), n(w.Reasoning)
	u.CacheRead, u.CacheWrite1h = n(w.CacheRead), n(w.CacheWrite1h)
	u.CacheWrite = cmp.Or(n(w.CacheWrite), n(w.CacheWrite5m)+u.CacheWrite1h)
	u.WebSearches, u.WebFetches = n(w.WebSearches), n(w.WebFetches)
	u.Speed, u.Region = modifier(w.Speed), modifier(w.Region)

	c := u.convention(w, d)
	if c.reasoningApart {
		u.Output += u.Reasoning
	}
	if u.Reasoning > u.Output {
		u.doubt("reasoning (%d) exceeds the output that the total says holds it", u.Reasoning)
		u.Reasoning = u.Output
	}
	if !c.cacheApart {
		u.takeCacheOut()
	}
	u.CacheWrite1h = min(u.CacheWrite1h, u.CacheWrite)
	u.CacheModes = modes(w.CacheModes).within(u.CacheRead)
	u.InputModes = u.InputModes.plus(modes(w.InputModes), 1).plus(modes(w.ToolPromptModes), 1).plus(u.CacheModes, -1).within(u.Input)
	u.OutputModes = modes(w.OutputModes).within(u.Visible())
	return u
}

// A convention says what the reported input and output leave out.
type convention struct{ cacheApart, reasoningApart bool }

// convention finds the reading of the reported counts that gives their total.
// Tokens that show only in the total are added to u.
func (u *Usage) convention(w *wire.Usage, d wire.Dialect) convention {
	cache := u.CacheRead + u.CacheWrite
	usual := convention{cacheApart: d == wire.Anthropic, reasoningApart: d == wire.Gemini}
	if w.Total.N <= 0 {
		c := convention{usual.cacheApart || cache > u.Input, usual.reasoningApart || u.Reasoning > u.Output}
		if c == usual && u.Reasoning > 0 && d == wire.Chat {
			u.doubt("there is no total to show whether the output includes the reasoning; it was read as included")
		}
		return c
	}
	gap := func(c convention) int64 {
		gap := w.Total.N - u.Input - u.Output
		if c.cacheApart {
			gap -= cache
		}
		if c.reasoningApart {
			gap -= u.Reasoning
		}
		return gap
	}
	cacheOther := convention{!usual.cacheApart, usual.reasoningApart}
	reasoningOther := convention{usual.cacheApart, !usual.reasoningApart}
	if d == wire.Anthropic && gap(cacheOther) == 0 && cache > u.Input {
		return usual // a relay's total of the two main counts
	}
	for _, c := range []convention{usual, reasoningOther, cacheOther, {!usual.cacheApart, !usual.reasoningApart}} {
		if gap(c) != 0 {
			continue
		}
		if c == reasoningOther && gap(cacheOther) == 0 {
			u.doubt("the total fits the cache or the reasoning being counted apart; it was read as the reasoning")
		}
		return c
	}
	switch rest := gap(usual); {
	case rest > 0 && w.AudioSeconds.Set:
		u.Input, u.InputModes.Audio = u.Input+rest, rest
	case rest > 0 && !w.Input.Set:
		u.doubt("the input is not reported, and was read as what the total leaves")
		u.Input += rest
	case rest > 0 && !w.Reasoning.Set && d == wire.Chat:
		u.doubt("the total exceeds its parts by %d, which was read as reasoning", rest)
		u.Output, u.Reasoning = u.Output+rest, rest
	default:
		u.doubt("the total (%d) is not the sum of its parts (%d), which were read as they stand", w.Total.N, w.Total.N-rest)
	}
	return usual
}

// takeCacheOut leaves in Input only what was not cached.
func (u *Usage) takeCacheOut() {
	switch prompt := u.Input; {
	case u.CacheRead > prompt:
		u.doubt("cache reads (%d) exceed the input that the total says holds them (%d), so they were read as apart from it", u.CacheRead, prompt)
		return
	case u.CacheRead+u.CacheWrite > prompt:
		u.doubt("cache reads and writes overlap; tokens in both were read as reads")
		u.CacheWrite = prompt - u.CacheRead
	}
	u.Input -= u.CacheRead + u.CacheWrite
}

// doubt keeps the first reason for doubt.
func (u *Usage) doubt(format string, args ...any) {
	if u.Ambiguous == "" {
		u.Ambiguous = fmt.Sprintf(format, args...)
	}
}

func (m Modes) plus(o Modes, sign int64) Modes {
	return Modes{m.Audio + sign*o.Audio, m.Image + sign*o.Image, m.Video + sign*o.Video}
}

// within cuts the modes down to fit in the count that holds them.
func (m Modes) within(whole int64) Modes {
	return Modes{take(&whole, m.Audio), take(&whole, m.Image), take(&whole, m.Video)}
}

// take removes up to part from whole, and returns what it removed.
func take(whole *int64, part int64) int64 {
	part = max(0, min(part, *whole))
	*whole -= part
	return part
}

// plainWord undoes the ways in which people type a name: case, width and punctuation around it.
func plainWord(typed string) string {
	return strings.ToLower(strings.TrimFunc(norm.NFKC.String(typed), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsPunct(r) }))
}
