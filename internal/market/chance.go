package market

import (
	crypto "crypto/rand"
	"encoding/binary"
	"math/rand/v2"
	"sync"
	"time"
)

// newChance returns what a service draws from. It is safe for concurrent use and,
// without a seed, a seller cannot predict it.
func newChance(seed *uint64) *rand.Rand {
	var key [32]byte
	if seed != nil {
		binary.LittleEndian.PutUint64(key[:], *seed)
	} else {
		crypto.Read(key[:])
	}
	return rand.New(&lockedSource{source: rand.NewChaCha8(key)})
}

type lockedSource struct {
	mu     sync.Mutex
	source rand.Source
}

func (l *lockedSource) Uint64() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.source.Uint64()
}

// between draws a time evenly.
func (s *Service) between(from, to time.Time) time.Time {
	return from.Add(time.Duration(s.chance.Int64N(max(int64(to.Sub(from)), 1))))
}
