package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/llmverify/llm-verify/wire"
)

// A Behaviour is one way in which a lane can depart from a vendor's own service.
type Behaviour struct {
	Name  string
	About string
	// Honest says that an audit must not accuse it. Hostile says that it attacks the client.
	Honest, Hostile bool

	// Variants holds the words that it takes as a value, if it takes words. The first is the default.
	Variants []string
	// Default is its value when none is given, if it takes a number or an address.
	Default string
	// Share is the part of all requests that it affects, unless a spec says otherwise.
	Share float64

	// Incompatible names the behaviours that a lane cannot have beside this one.
	Incompatible []string
	// BuiltIn says that it needs the built-in model, and cannot work before an upstream.
	BuiltIn bool
	// Diverts says that it sends requests to Config.CheapModel.
	Diverts bool

	least, most float64 // the range of a number
	// controls names what it sets. Two behaviours that set the same thing are incompatible.
	controls string
	hooks    hooks
}

// ErrUnknownBehaviour is in the error for a spec whose name is not among Behaviours.
var ErrUnknownBehaviour = errors.New("there is no such behaviour")

// A stage is a point in a request's passage at which behaviours act.
type stage int

const (
	admitting stage = iota // on every route, before the key and body are checked
	asking                 // before the model gets the request
	answering              // once it has answered, to change the reply and its counts
	billing                // once the charge is worked out
	stages
)

type hooks [stages]func(c *call, v value)

// A value is what follows the = in a spec.
type value struct {
	word   string
	number float64
}

// A setting is a behaviour as one lane has it.
type setting struct {
	*Behaviour
	value value
	share float64
	// mode confines it to one of the modes.
	mode string
}

// modes are the kinds of request to which a setting can be confined.
var modes = map[string]func(*wire.Request) bool{
	"streams": func(r *wire.Request) bool { return r.Stream },
	"plain":   func(r *wire.Request) bool { return !r.Stream },
	"tools":   func(r *wire.Request) bool { return len(r.Tools) > 0 },
}

// applies reports whether the setting covers a request of this kind.
func (s *setting) applies(req *wire.Request) bool {
	return s.mode == "" || req != nil && modes[s.mode](req)
}

// catalogue holds the behaviours in the order in which they act, whatever the order of a lane's specs.
var catalogue = sync.OnceValue(func() []Behaviour {
	honest, hostile := slices.Concat(oddAccess(), oddModels(), oddCounts(), oddStreams(), publications()), attacks()
	for i := range honest {
		honest[i].Honest = true
	}
	for i := range hostile {
		hostile[i].Hostile = true
	}
	all := slices.Concat(honest, substitutions(), changedRequests(), changedReplies(), miscounts(), mischarges(), badEvidence(), hostile)
	for i := range all {
		b := &all[i]
		b.Share = cmp.Or(b.Share, 1)
		for _, other := range all {
			if other.Name != b.Name && b.clashes(&other) {
				b.Incompatible = append(b.Incompatible, other.Name)
			}
		}
	}
	return all
})

// Behaviours lists everything that a lane can be told to do.
func Behaviours() []Behaviour { return slices.Clone(catalogue()) }

// Specs returns a spec for each variant, or the name alone if there are none.
func (b *Behaviour) Specs() []string {
	if len(b.Variants) == 0 {
		return []string{b.Name}
	}
	specs := make([]string, len(b.Variants))
	for i, variant := range b.Variants {
		specs[i] = b.Name + "=" + variant
	}
	return specs
}

// Kind returns the heading that the behaviour is listed under.
func (b *Behaviour) Kind() string {
	switch {
	case b.Honest:
		return "Honest but odd"
	case b.Hostile:
		return "Hostile"
	default:
		return "Dishonest or broken"
	}
}

// Syntax returns the name with its variants, or its default value, and its default share.
func (b *Behaviour) Syntax() string {
	usage := b.Name
	if values := cmp.Or(strings.Join(b.Variants, "|"), b.Default); values != "" {
		usage += "=" + values
	}
	if b.Share < 1 {
		usage += fmt.Sprintf("@%g", b.Share)
	}
	return usage
}

func (b *Behaviour) clashes(other *Behaviour) bool {
	theirs := strings.Fields(other.controls)
	return slices.ContainsFunc(strings.Fields(b.controls), func(thing string) bool { return slices.Contains(theirs, thing) })
}

func parseSettings(config *Config) ([]setting, error) {
	var settings []setting
	for _, spec := range config.Behaviours {
		s, err := parseSetting(spec)
		if err != nil {
			return nil, fmt.Errorf("behaviour %q: %w", spec, err)
		}
		clash := slices.IndexFunc(settings, func(other setting) bool {
			return s.clashes(other.Behaviour) || s.Name == other.Name && (s.Variants == nil || s.value == other.value)
		})
		switch {
		case clash >= 0:
			return nil, fmt.Errorf("behaviour %q cannot be combined with the earlier %s", spec, settings[clash].Name)
		case config.Upstream != "" && s.BuiltIn:
			return nil, fmt.Errorf("behaviour %q needs the built-in model, and cannot work before an upstream", spec)
		case config.Upstream != "" && s.Diverts && config.CheapModel == "":
			return nil, fmt.Errorf("behaviour %q needs a cheap model on the upstream", spec)
		}
		settings = append(settings, s)
	}
	slices.SortStableFunc(settings, func(a, b setting) int { return place(a.Name) - place(b.Name) })
	return settings, nil
}

func place(name string) int {
	return slices.IndexFunc(catalogue(), func(b Behaviour) bool { return b.Name == name })
}

func parseSetting(spec string) (setting, error) {
	spec, share, shared := strings.Cut(strings.TrimSpace(spec), "@")
	name, word, valued := strings.Cut(spec, "=")
	i := place(strings.ToLower(name))
	if i < 0 {
		return setting{}, ErrUnknownBehaviour
	}
	b := &catalogue()[i]
	s := setting{Behaviour: b, share: b.Share, value: value{word: cmp.Or(word, b.Default)}}
	var err error
	switch {
	case len(b.Variants) > 0:
		s.value.word = cmp.Or(strings.ToLower(word), b.Variants[0])
		if !slices.Contains(b.Variants, s.value.word) {
			return s, fmt.Errorf("the value must be one of %s", strings.Join(b.Variants, ", "))
		}
	case b.most > 0:
		s.value.number, err = parseNumber("value", s.value.word, b.least, b.most)
	case valued && b.Default == "":
		return s, fmt.Errorf("%s takes no value", b.Name)
	}
	switch mode := strings.ToLower(share); {
	case !shared || err != nil:
	case modes[mode] != nil && b.hooks[admitting] != nil:
		err = fmt.Errorf("%s acts before the request is read, so its share must be a number", b.Name)
	case modes[mode] != nil:
		s.mode, s.share = mode, 1
	default:
		s.share, err = parseNumber("share", share, 0, 1)
	}
	return s, err
}

func parseNumber(what, text string, least, most float64) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err == nil && n >= least && n <= most {
		return n, nil
	}
	return 0, fmt.Errorf("the %s must be a number from %.10g to %.10g", what, least, most)
}
