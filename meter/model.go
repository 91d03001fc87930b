package meter

import (
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/wire"
)

// A Tier is a coarse class of capability. It is empty when unknown, and for
// models too weak to be held to any floor.
type Tier string

// The tiers.
const (
	Large Tier = "large"
	Mid   Tier = "mid"
	Small Tier = "small"
)

// A Model is what is known about a model name.
type Model struct {
	// Name is the table's name for a Known model, and otherwise the name asked about.
	Name  string `json:"name"`
	Known bool   `json:"known,omitempty"`
	// Family is the maker: anthropic, openai, google, deepseek, xai, alibaba…
	Family string `json:"family,omitempty"`
	Tier   Tier   `json:"tier,omitempty"`
	// Tokenizer is o200k_base or cl100k_base, which are exact, or claude,
	// claude-4.7 or gemini, which are estimated.
	Tokenizer string `json:"tokenizer,omitempty"`
	// Density scales the estimate for a tokenizer that we do not have, in percent. Zero means 100.
	Density int64 `json:"density,omitempty"`
	// Overhead is the most input that the maker's own API adds to a short request without tools.
	Overhead int64 `json:"overhead,omitempty"`
	// Reasons says that the model may spend output on reasoning without being asked.
	Reasons bool `json:"reasons,omitempty"`
	// Accepts lists what the model is known to honour in its default mode.
	// What it leaves out is refused, ignored or not known.
	Accepts []wire.Param `json:"accepts,omitempty"`
	// CacheMinimum is the shortest prompt that is cached, and CacheStep the unit of a hit.
	CacheMinimum int64 `json:"cache_minimum,omitempty"`
	CacheStep    int64 `json:"cache_step,omitempty"`
	Context      int64 `json:"context,omitempty"`

	Framing Framing `json:"framing,omitzero"`
}

// Takes reports whether the model is known to honour p.
func (m Model) Takes(p wire.Param) bool { return slices.Contains(m.Accepts, p) }

// Lookup returns what the built-in table knows about a model.
func Lookup(name string) Model { return Builtin().Lookup(name) }

// Lookup returns what p, and after it the built-in table, knows about a model.
// A later version of a known line is not Known, but has the family and tier of
// the nearest one before it. Any other name has at most a family, by its first word.
func (p *Prices) Lookup(name string) Model {
	e := p.entry(name)
	if e == nil || !e.Known {
		e = Builtin().entry(name)
	}
	if e != nil {
		m := e.Model
		m.Accepts = slices.Clone(m.Accepts)
		return m
	}
	words := nameWords(name)
	var m Model
	if before := Builtin().predecessor(words); before != nil {
		m = before.Model
	} else if len(words) > 0 {
		m = Builtin().families[words[0]]
	}
	m.Name, m.Known, m.Accepts, m.Context, m.CacheMinimum = name, false, nil, 0, 0
	return m
}

// entry returns the row for a name: the one spelled that way, or else the same
// model under another date or spelling.
func (p *Prices) entry(name string) *entry {
	if p == nil {
		return nil
	}
	if e := p.byName[strings.ToLower(name)]; e != nil {
		return e
	}
	if e := p.byName[bareName(name)]; e != nil {
		return e
	}
	return p.byKey[nameKey(name)]
}

func nameKey(name string) string { return strings.Join(nameWords(name), "-") }

func (p *Prices) predecessor(words []string) *entry {
	line, version := splitVersion(words)
	var best *entry
	for _, e := range p.entries {
		if e.line == line && len(e.version) > 0 && slices.Compare(e.version, version) < 0 && (best == nil || slices.Compare(e.version, best.version) > 0) {
			best = e
		}
	}
	return best
}
