package market

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"

	"github.com/llmverify/llm-verify/internal/market/store"
)

// A TimeMachine is a clock that moves only when told to. It works a service's
// jobs in place of River, one at a time and each when it is due.
type TimeMachine struct {
	// Unpaced sends a sample's requests with no time between them, which spares saving it after each.
	Unpaced bool
	// TidyEvery is the time between surveys of every model.
	TidyEvery time.Duration
	// InquiryLag puts off the start of each inquiry.
	InquiryLag time.Duration

	now    atomic.Int64
	queue  []queued
	tidied time.Time
}

type queued struct {
	job
	at time.Time
}

func NewTimeMachine(now time.Time) *TimeMachine {
	m := &TimeMachine{TidyEvery: 12 * time.Hour}
	m.Set(now)
	return m
}

// Set moves the clock, and works nothing.
func (m *TimeMachine) Set(now time.Time) {
	m.tidied = now
	m.now.Store(now.UnixNano())
}

func (m *TimeMachine) Now() time.Time { return time.Unix(0, m.now.Load()).UTC() }

func (m *TimeMachine) Real(d time.Duration) time.Duration {
	if m.Unpaced {
		return 0
	}
	return d
}

// Advance works everything that comes due in a span, or until done reports true.
func (m *TimeMachine) Advance(ctx context.Context, s *Service, span time.Duration, done func() bool) error {
	for end := m.Now().Add(span); !done(); {
		if err := m.collect(ctx, s); err != nil {
			return err
		}
		next := queued{tidyJob{}, m.tidied.Add(m.TidyEvery)}
		for _, column := range []string{"due_at", "claim_due_at"} {
			var due sql.NullInt64
			if err := s.db.QueryRowContext(ctx, `SELECT min(`+column+`) FROM lanes WHERE `+column+` IS NOT NULL`).Scan(&due); err != nil {
				return err
			}
			if at := time.UnixMilli(due.Int64).Truncate(s.sweepEvery()).Add(s.sweepEvery()); due.Valid && at.Before(next.at) {
				next = queued{sweepJob{}, at}
			}
		}
		slices.SortStableFunc(m.queue, func(a, b queued) int { return a.at.Compare(b.at) })
		switch first := len(m.queue) > 0 && !m.queue[0].at.After(next.at); {
		case first && !m.queue[0].at.After(end):
			next, m.queue = m.queue[0], m.queue[1:]
		case first || next.at.After(end):
			m.now.Store(end.UnixNano())
			return nil
		case next.job == tidyJob{}:
			m.tidied = next.at
		}
		m.now.Store(max(m.now.Load(), next.at.UnixNano()))
		err := next.do(ctx, s)
		if snooze, ok := errors.AsType[*river.JobSnoozeError](err); ok {
			if _, polls := next.job.(*inquiryJob); polls {
				snooze.Duration = s.cfg.Spread / 20
			}
			m.queue = append(m.queue, queued{next.job, m.Now().Add(snooze.Duration + time.Millisecond)})
		} else if err != nil {
			return fmt.Errorf("the %s job: %w", next.Kind(), err)
		}
	}
	return nil
}

// collect takes over the jobs that the service has given River.
func (m *TimeMachine) collect(ctx context.Context, s *Service) error {
	type row struct{ kind, args string }
	args := "json(args)"
	if store.IsPostgres(s.cfg.Database) {
		args = "args"
	}
	return s.transact(ctx, func(t *tx) error {
		rows, err := store.Rows(ctx, t.sql, func(r *row) []any { return []any{&r.kind, &r.args} }, `DELETE FROM river_job RETURNING kind, `+args)
		for _, r := range rows {
			q := queued{map[string]job{
				"run": &runJob{}, "inquiry": &inquiryJob{}, "claim": &claimJob{}, "webhook": &webhookJob{}, "survey": &surveyJob{},
			}[r.kind], m.Now()}
			t.ok(json.Unmarshal([]byte(r.args), q.job))
			if _, ok := q.job.(*inquiryJob); ok {
				q.at = q.at.Add(m.InquiryLag)
			}
			if survey, ok := q.job.(*surveyJob); ok {
				if q.at = survey.At; slices.ContainsFunc(m.queue, func(o queued) bool { j, ok := o.job.(*surveyJob); return ok && *j == *survey }) {
					continue
				}
			}
			m.queue = append(m.queue, q)
		}
		return err
	})
}

// Drive is one turn of a run's job.
func (s *Service) Drive(ctx context.Context, run string) error { return s.drive(ctx, run) }

// DB lets a test look at what is stored.
func (s *Service) DB() *store.DB { return s.db }

var SignWebhook = signWebhook

// CheckDial is what the guard says of an address just before it would be dialled.
func CheckDial(private []netip.Prefix, address string) error {
	return guard(private).control("tcp", address, nil)
}
