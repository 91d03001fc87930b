package tensorseed

import (
	"hash/maphash"
	"sync"
)

// defaultRemember covers the default skew window at over 400 requests a second.
const defaultRemember = 1 << 18

// A replayGuard remembers accepted request ids in two generations, and drops
// the older when the newer is full. Forgetting never lets a replay through:
// whatever was signed no later than a forgotten response is refused.
type replayGuard struct {
	mu           sync.Mutex
	seed         maphash.Seed
	newer, older generation
	forgotten    int64 // the latest signing time among dropped ids
}

type generation struct {
	// Keyed hashes: a seller cannot aim for a collision, and chance gives one in 2^46 responses.
	ids    map[uint64]struct{}
	latest int64
}

// admit records a verified response. An id that we minted cannot have been used before.
func (g *replayGuard) admit(s *Signature, minted bool, limit int) error {
	signed, _ := parseTime(s.Timestamp)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.newer.ids == nil {
		g.seed, g.newer.ids = maphash.MakeSeed(), map[uint64]struct{}{}
	}
	id := maphash.String(g.seed, s.RequestID)
	if !minted {
		_, inNewer := g.newer.ids[id]
		if _, inOlder := g.older.ids[id]; inNewer || inOlder {
			return refuse(Replayed, "a response to request %s was already accepted", s.RequestID)
		}
		if signed.Unix() <= g.forgotten {
			return refuse(Replayed, "the response was signed at %s, before the oldest request id still remembered", s.Timestamp)
		}
	}
	if len(g.newer.ids) >= max(1, limit/2) {
		g.forgotten = max(g.forgotten, g.older.latest)
		g.older, g.newer = g.newer, generation{ids: map[uint64]struct{}{}}
	}
	g.newer.ids[id] = struct{}{}
	g.newer.latest = max(g.newer.latest, signed.Unix())
	return nil
}
