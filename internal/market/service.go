// Package market is the marketplace service: it keeps each lane off the market
// until it passes a gate, and then samples it unannounced.
//
// Call [Open], then [Service.Start]. Package web serves its API and console.
//
// All state is in the database. Each change to a lane is one transaction under
// that lane's lock, with the events and jobs that follow from it, so any copy
// can be killed at any time. Locks are taken in the order lane, model, run.
package market

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/riverqueue/river"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/internal/market/store"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/templates"
)

// A Service is one copy of the marketplace service. It is safe for concurrent use.
type Service struct {
	cfg     Config
	db      *store.DB
	jobs    *river.Client[*sql.Tx]
	vault   *vault
	metrics *metrics
	chance  *rand.Rand
	phrases probes.Phrases
	// guarded reaches addresses that came through the API, and gateway the operator's own.
	guarded, gateway http.RoundTripper

	ledger     ledger
	tokens     tokenCache
	references referenceCache
	// models maps a lane's id to its model, which never changes.
	models sync.Map

	// runWrites holds a place for each run that is writing. See [Service.transact].
	runWrites chan struct{}
	stopping  chan struct{}
}

// DefaultWorkers is how many runs may send at one time.
const DefaultWorkers = 200

// Open opens the database and starts nothing.
func Open(ctx context.Context, cfg Config) (*Service, error) {
	if err := cfg.Check(); err != nil {
		return nil, err
	}
	cfg.Clock, cfg.Log = cmp.Or[Clock](cfg.Clock, systemClock{}), cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	cfg.Workers, cfg.Prices = cmp.Or(cfg.Workers, DefaultWorkers), cmp.Or(cfg.Prices, meter.Builtin())
	s := &Service{cfg: cfg, chance: newChance(cfg.Seed), guarded: cfg.Transport, gateway: cfg.Transport, stopping: make(chan struct{})}
	if cfg.Transport == nil {
		gateway := llmverify.NewTransport()
		gateway.MaxIdleConnsPerHost = cfg.Workers
		s.guarded, s.gateway = guard(cfg.Private).transport(), gateway
	}
	var err error
	if s.phrases, err = templates.Phrases(s.Lang()); err != nil {
		return nil, err
	}
	if s.vault, err = newVault(cfg.Secret); err != nil {
		return nil, err
	}
	if s.db, err = store.Open(ctx, cfg.Database); err != nil {
		return nil, err
	}
	s.metrics, s.runWrites = newMetrics(s), make(chan struct{}, max(1, s.db.Writers()/2))
	if s.jobs, err = s.newJobs(); err == nil {
		err = s.checkSecret(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	return s, nil
}

// Start begins to work jobs.
func (s *Service) Start(ctx context.Context) error {
	if err := s.db.Occupy(ctx); err != nil {
		return err
	}
	return s.jobs.Start(context.WithoutCancel(ctx))
}

// Close lets running jobs save their work, for up to ten seconds, and closes the database.
func (s *Service) Close() error {
	close(s.stopping)
	ctx, cancel := context.WithTimeout(context.Background(), 2*stopGrace)
	defer cancel()
	return errors.Join(s.jobs.Stop(ctx), s.db.Close())
}

// Healthy returns an error if the database does not answer.
func (s *Service) Healthy(ctx context.Context) error { return s.db.PingContext(ctx) }

// Now returns the service's time.
func (s *Service) Now() time.Time { return s.cfg.Clock.Now().UTC().Truncate(time.Millisecond) }

// Log returns the service's logger.
func (s *Service) Log() *slog.Logger { return s.cfg.Log }

// Lang returns the service's language.
func (s *Service) Lang() string { return cmp.Or(s.cfg.Lang, "en") }

// Phrases returns the sentences of that language.
func (s *Service) Phrases() probes.Phrases { return s.phrases }

func (s *Service) say(sentence string, values ...any) string {
	return s.phrases.Say(sentence, values...)
}

// A Refusal is an error that the caller can mend. Any other error is the service's own.
type Refusal struct {
	// Status is the HTTP status that fits.
	Status int
	// Reason is in English, as every error of the API is.
	Reason string

	sentence string
	values   []any
}

func (r *Refusal) Error() string { return r.Reason }

// In returns the reason in a language, if it has a translation.
func (r *Refusal) In(p probes.Phrases) string {
	if r.sentence == "" {
		return r.Reason
	}
	return p.Say(r.sentence, r.values...)
}

// Refuse returns a refusal that the console can meet, and that is therefore translated.
func Refuse(status int, sentence string, values ...any) *Refusal {
	return &Refusal{status, fmt.Sprintf(sentence, values...), sentence, values}
}

// apiRefusal returns a refusal that only the API can meet.
func apiRefusal(status int, format string, values ...any) error {
	return &Refusal{Status: status, Reason: fmt.Sprintf(format, values...)}
}

func invalid(format string, values ...any) error {
	return apiRefusal(http.StatusUnprocessableEntity, format, values...)
}

func conflict(format string, values ...any) error {
	return apiRefusal(http.StatusConflict, format, values...)
}

// found turns a missing row into a refusal.
func found(err error, what string) error {
	if errors.Is(err, sql.ErrNoRows) {
		return apiRefusal(http.StatusNotFound, "there is no such %s", what)
	}
	return err
}

// optional forgives a missing row.
func optional(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}

// newID returns an id that sorts after those made before it.
func newID(prefix string) string {
	id := uuid.Must(uuid.NewV7())
	return fmt.Sprintf("%s_%x", prefix, id[:])
}

// A tx is a transaction. Its writes keep their first error, which then rolls it back.
type tx struct {
	*Service
	sql *sql.Tx
	ctx context.Context
	now time.Time
	err error
	// committed is run once the transaction is on disk.
	committed []func()
}

// inRun marks the context of a run's job.
type inRun struct{}

// transact runs work in a transaction. Runs wait for one another first, so that
// a caller's write never queues behind hundreds of them.
func (s *Service) transact(ctx context.Context, work func(*tx) error) error {
	if ctx.Value(inRun{}) != nil {
		s.runWrites <- struct{}{}
		defer func() { <-s.runWrites }()
	}
	var t *tx
	err := s.db.Tx(ctx, func(inner *sql.Tx) error {
		t = &tx{Service: s, sql: inner, ctx: ctx, now: s.Now()}
		err := work(t)
		return cmp.Or(t.err, err)
	})
	if err == nil {
		for _, then := range t.committed {
			then()
		}
	}
	return err
}

// ok keeps err if it is the first, and reports whether there has been none.
func (t *tx) ok(err error) bool {
	t.err = cmp.Or(t.err, err)
	return t.err == nil
}

// exec reports whether the statement changed a row.
func (t *tx) exec(query string, args ...any) bool {
	if t.err != nil {
		return false
	}
	result, err := t.sql.ExecContext(t.ctx, query, args...)
	if !t.ok(err) {
		return false
	}
	n, err := result.RowsAffected()
	return t.ok(err) && n > 0
}

func (t *tx) enqueue(args river.JobArgs, opts *river.InsertOpts) {
	if t.err == nil {
		_, t.err = t.jobs.InsertTx(t.ctx, t.sql, args, opts)
	}
}
