package sim

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A matcher is a regular expression that is tried only on text that holds one
// of its cues, in any case. Looking for a cue is a hundred times faster.
type matcher struct {
	*regexp.Regexp
	cues []string
}

func pattern(expr string, cues ...string) func() matcher {
	return sync.OnceValue(func() matcher { return matcher{regexp.MustCompile(expr), cues} })
}

// cued returns the text if it could match, and otherwise nothing.
func (m matcher) cued(text string) string {
	if m.cues == nil {
		return text
	}
	lower := strings.ToLower(text)
	if slices.ContainsFunc(m.cues, func(cue string) bool { return strings.Contains(lower, cue) }) {
		return text
	}
	return ""
}

func (m matcher) MatchString(text string) bool { return m.Regexp.MatchString(m.cued(text)) }

func (m matcher) FindStringSubmatch(text string) []string {
	return m.Regexp.FindStringSubmatch(m.cued(text))
}

func (m matcher) FindAllStringSubmatch(text string, n int) [][]string {
	return m.Regexp.FindAllStringSubmatch(m.cued(text), n)
}

// digest hashes a list of strings.
func digest(keys ...string) uint64 {
	var h uint64
	for _, key := range keys {
		h = extendDigest(h, key)
	}
	return h
}

// extendDigest is FNV-1a from a given state, and then a generator's step to mix the bits.
func extendDigest(h uint64, key string) uint64 {
	for i := range len(key) {
		h = (h ^ uint64(key[i])) * 0x100000001b3
	}
	return rand.NewPCG(h, uint64(len(key))).Uint64()
}

// keyed returns the random stream that belongs to a list of strings.
func keyed(keys ...string) *rand.Rand { return rand.New(rand.NewPCG(digest(keys...), 0)) }
