package sim

import (
	"strconv"
	"time"

	"github.com/llmverify/llm-verify/wire"
)

// cacheLifetime is Anthropic's, and about OpenAI's.
const cacheLifetime = 5 * time.Minute

// A cachePolicy says how prompts are cached. Anthropic's dialect caches up to
// the request's markers and reports writes; the others cache by themselves.
type cachePolicy struct {
	minimum int64 // the shortest prefix that is cached
	block   int64 // hits come in multiples of this, where there are no markers
	off     bool
	miss    bool // nothing is read this time
	writes  bool // writes are reported in every dialect
}

// A prefix is the start of a prompt.
type prefix struct {
	hash   uint64
	tokens int64
}

// readPrompt counts the prompt and passes it through the cache.
func (c *call) readPrompt() Tokens {
	l := c.counter.prompt(c.req)
	used := Tokens{Prompt: l.size()}
	for _, s := range l {
		if s.image {
			used.Image += s.tokens
		}
	}
	if c.cache.off || used.Prompt < c.cache.minimum {
		return used
	}
	now, longest := time.Now(), int64(0)
	prefixes := c.prefixes(l)
	c.lane.mu.Lock()
	defer c.lane.mu.Unlock()
	for _, p := range prefixes {
		if p.tokens < c.cache.minimum {
			continue
		}
		if expiry, _ := c.lane.prefixes.get(p.hash); expiry.After(now) && !c.cache.miss {
			used.CacheRead = p.tokens
		}
		c.lane.prefixes.put(p.hash, now.Add(cacheLifetime))
		longest = p.tokens
	}
	if c.dialect == wire.Anthropic || c.cache.writes {
		used.CacheWrite = longest - used.CacheRead
	}
	return used
}

// prefixes returns the places where a prompt can be cached, shortest first.
func (c *call) prefixes(l layout) []prefix {
	var all []prefix
	at := prefix{hash: digest(c.model.weights())}
	extend := func(text string, tokens int64) {
		at = prefix{extendDigest(at.hash, text), at.tokens + tokens}
	}
	token := func(text string) {
		if extend(text, 1); at.tokens%c.cache.block == 0 {
			all = append(all, at)
		}
	}
	for _, s := range l {
		switch {
		case c.dialect == wire.Anthropic:
			if extend(s.text, s.tokens); s.marked {
				all = append(all, at)
			}
		case s.opaque:
			name := strconv.FormatUint(digest(s.text), 16)
			for range s.tokens {
				token(name)
			}
		default:
			for _, text := range c.counter.split(s.text) {
				token(text)
			}
		}
	}
	return all
}
