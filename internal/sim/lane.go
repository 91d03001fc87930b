// Package sim simulates lanes: an LLM API in four dialects that is honest, odd,
// dishonest or hostile by choice, and that keeps a ledger of what it charged.
//
// Call New, then serve the Lane over HTTP or use its Transport. Behaviours lists
// the choices. The package shares no judgement with the probes: it answers from
// the prompt text, and counts and charges for itself.
package sim

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/wire"
)

// DefaultModel is what a lane sells unless it is told otherwise.
const DefaultModel = "gpt-4.1"

// Config describes a lane. The zero value is an honest, open lane that answers at once.
type Config struct {
	// Model is the name sold. The default is UpstreamModel, or else DefaultModel.
	Model string
	// Tier is the built-in model's ability, one of Tiers. The default is the
	// tier of the name sold, or large.
	Tier string
	// Key is what clients must present. With none, the lane is open.
	Key string
	// Seed fixes every random choice. The nth copy of a request gets the same
	// reply whatever else is in flight.
	Seed uint64

	// Upstream is the address of a real server, which answers in place of the built-in model.
	Upstream    string
	UpstreamKey string
	// UpstreamModel is the name asked of it. The default is Model.
	UpstreamModel string
	// UpstreamDialect is what it speaks. The default is each request's own dialect.
	UpstreamDialect wire.Dialect
	// UpstreamTransport reaches it. The default is http.DefaultTransport.
	UpstreamTransport http.RoundTripper

	// CheapModel answers when a behaviour diverts a request: a name on the
	// upstream, or for the built-in model one of Tiers.
	CheapModel string

	// Behaviours holds specs of the form NAME[=VALUE][@SHARE].
	Behaviours []string

	// FirstToken and PerToken pace the built-in model. Each wait varies by a tenth.
	FirstToken, PerToken time.Duration

	// Ledger and BuyerLog, if set, are written each row as CSV as it is made, and
	// the lane keeps none of it in memory.
	Ledger, BuyerLog io.Writer
}

// A Lane is a simulated endpoint. It is safe for concurrent use, and holds no
// goroutine or connection between requests.
type Lane struct {
	config     Config
	behaviours []setting
	rates      rates
	counter    counter
	cache      cachePolicy

	requests, inFlight atomic.Int64

	mu       sync.Mutex
	copies   memory[uint64]    // how often each request has come
	prefixes memory[time.Time] // the prompt cache: when each prefix expires
	replies  memory[answer]    // the response cache

	ledger, buyerLog book
	signers          signers
}

// New returns a lane, or an error that names what is wrong with the configuration.
func New(config Config) (*Lane, error) {
	config.Model = cmp.Or(config.Model, config.UpstreamModel, DefaultModel)
	config.UpstreamModel = cmp.Or(config.UpstreamModel, config.Model)
	facts := meter.Lookup(config.Model)
	config.Tier = cmp.Or(config.Tier, string(facts.Tier), Tiers[0])
	switch {
	case !slices.Contains(Tiers, config.Tier):
		return nil, fmt.Errorf("unknown tier %q: use one of %s", config.Tier, strings.Join(Tiers, ", "))
	case config.Upstream == "" && config.CheapModel != "" && !slices.Contains(Tiers, config.CheapModel):
		return nil, fmt.Errorf("with no upstream, the cheap model is a tier: use one of %s", strings.Join(Tiers, ", "))
	case config.FirstToken < 0 || config.PerToken < 0:
		return nil, errors.New("a delay cannot be negative")
	}
	if config.Upstream != "" {
		if _, err := wire.ParseEndpoint(config.Upstream, cmp.Or(config.UpstreamDialect, wire.Chat)); err != nil {
			return nil, fmt.Errorf("upstream: %w", err)
		}
	}
	behaviours, err := parseSettings(&config)
	if err != nil {
		return nil, err
	}
	l := &Lane{config: config, behaviours: behaviours, rates: listRates(config.Model), counter: newCounter(facts)}
	l.cache = cachePolicy{minimum: cmp.Or(facts.CacheMinimum, 1024), block: cmp.Or(facts.CacheStep, 128)}
	l.ledger.open(config.Ledger)
	l.buyerLog.open(config.BuyerLog)
	return l, l.Err()
}

// Model returns the name that the lane sells.
func (l *Lane) Model() string { return l.config.Model }

// Requests returns how many completions have been asked for, with a valid key and body.
func (l *Lane) Requests() int { return int(l.requests.Load()) }

// remembered bounds each of a lane's memories to between one and two times this many entries.
const remembered = 4096

// A memory is a map that forgets what was written longest ago.
type memory[V any] struct{ recent, older map[uint64]V }

func (m *memory[V]) get(key uint64) (V, bool) {
	v, ok := m.recent[key]
	if !ok {
		v, ok = m.older[key]
	}
	return v, ok
}

func (m *memory[V]) put(key uint64, v V) {
	if m.recent == nil || len(m.recent) >= remembered {
		m.recent, m.older = map[uint64]V{}, m.recent
	}
	m.recent[key] = v
}
