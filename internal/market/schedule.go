package market

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/llmverify/llm-verify/internal/market/store"
)

// The sizes of runs, in items of a reference. The other probes add eight requests.
const (
	// A gate stops as soon as it can clear or accuse, which is usually half way.
	gateItems = 24
	// Evidence that is building buys confirming requests.
	sampleItems, confirmingItems = 13, 26
	forensicItems                = 48
	sampleRequests               = 21
)

// gatesADay bounds one lane's tries, so that a gate cannot be passed by luck or used to drain a reference.
const gatesADay = 10

// dayCounts holds a lane's runs in one UTC day.
type dayCounts struct {
	Day     int64 `json:"day"`
	Gates   int   `json:"gates,omitempty"`
	Samples int   `json:"samples,omitempty"`
}

// spend takes a run from the day's budgets of a lane and its account, and reports whether both had one left.
func (t *tx) spend(l *lane, kind Kind) bool {
	today := t.now.Unix() / int64(day.Seconds())
	if l.Today.Day != today {
		l.Today = dayCounts{Day: today}
	}
	used, most := &l.Today.Samples, t.cfg.LaneBudget
	if kind == Gate {
		used, most = &l.Today.Gates, gatesADay
	}
	if *used >= most || !t.exec(`INSERT INTO budgets (owner, kind, day, used) VALUES ($1, $2, $3, 1) ON CONFLICT (owner, kind) DO UPDATE
		SET used = CASE WHEN budgets.day = $3 THEN budgets.used + 1 ELSE 1 END, day = $3 WHERE budgets.day <> $3 OR budgets.used < $4`,
		l.Owner, string(kind), today, t.cfg.AccountBudget) {
		return false
	}
	*used++
	return true
}

// schedule draws the time of a lane's next sample, from a time on.
func (t *tx) schedule(l *lane, from time.Time) {
	to := l.Sampled.Add(t.cfg.usualGap())
	if soon := from.Add(t.cfg.watchGap()); (l.State == Watch || l.Outlier) && soon.Before(to) {
		to = soon
	}
	l.Due, l.Picked = t.between(from, to), false
}

// hurry brings a lane's next sample forward, to some time within a span.
func (t *tx) hurry(l *lane, within time.Duration) {
	if at := t.between(t.now, t.now.Add(within)); l.State.OnMarket() && at.Before(l.Due) {
		l.Due = at
	}
}

// sweep begins whatever has come due.
func (s *Service) sweep(ctx context.Context) error {
	return errors.Join(s.sweepBy(ctx, "due_at", (*tx).whenDue), s.sweepBy(ctx, "claim_due_at", (*tx).whenClaimDue))
}

func (s *Service) sweepBy(ctx context.Context, column string, work func(*tx, *lane) error) error {
	const batch = 200
	for end := time.Now().Add(jobSlice); time.Now().Before(end) && !s.isStopping(); {
		ids, err := store.Strings(ctx, s.db, `SELECT id FROM lanes WHERE `+column+` <= $1 ORDER BY `+column+` LIMIT $2`, store.Time(s.Now()), batch)
		if err == nil {
			err = s.changeEach(ctx, ids, work)
		}
		if err != nil || len(ids) < batch {
			return err
		}
	}
	return nil
}

// changeEach changes many lanes. One that fails does not hold up the others.
func (s *Service) changeEach(ctx context.Context, ids []string, work func(*tx, *lane) error) (failed error) {
	for _, id := range ids {
		if err := s.change(ctx, id, work); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			failed = err
		}
	}
	return failed
}

func (t *tx) whenDue(l *lane) error {
	if l.Due.IsZero() || l.Due.After(t.now) {
		return errUnchanged
	}
	// The longest gap outranks the budgets: they bind only in its first half.
	if forced := l.Sampled.Add(t.cfg.LongestGap / 2); !t.spend(l, Sample) && t.now.Before(forced) {
		if tomorrow := t.now.Truncate(day).Add(day); tomorrow.Before(forced) {
			forced = tomorrow
		}
		t.schedule(l, forced)
		return nil
	}
	m, err := readModel(t.ctx, t.sql, l.Model, "")
	if err != nil {
		return err
	}
	if l.Last != nil && l.Last.Started.Before(m.Reset) {
		t.forget(l)
	}
	kind, items := Sample, sampleItems
	if l.Outlier {
		kind, items, l.Outlier, l.Examined = Forensic, forensicItems, false, t.now
	} else if l.building() {
		items = confirmingItems
	}
	r := t.newRun(kind, l.Model, l)
	t.reserve(r, l, items)
	l.Pending, l.Due = r.ID, time.Time{}
	t.begin(r)
	return nil
}

// Traffic is how many requests buyers sent to a lane since the last report.
type Traffic struct {
	Lane     string `json:"lane" minLength:"1" maxLength:"100" pattern:"^[a-z0-9_]+$"`
	Requests int64  `json:"requests" minimum:"0"`
}

// ReportTraffic gives each request the same small chance of bringing its lane's
// next sample forward. Nothing is counted, so a seller has no count to follow.
func (s *Service) ReportTraffic(ctx context.Context, reports []Traffic) error {
	var picked []string
	for _, r := range reports {
		if _, err := s.modelOf(ctx, r.Lane); err != nil {
			return found(err, "lane as "+r.Lane)
		}
		if s.chance.Float64() < -math.Expm1(-float64(r.Requests)*s.cfg.TrafficShare/sampleRequests) {
			picked = append(picked, r.Lane)
		}
	}
	return s.changeEach(ctx, picked, func(t *tx, l *lane) error {
		if l.Picked || l.Due.IsZero() {
			return errUnchanged
		}
		l.Picked = true
		t.hurry(l, t.cfg.busyGap())
		return nil
	})
}

// modelOf returns a lane's model, or [sql.ErrNoRows].
func (s *Service) modelOf(ctx context.Context, lane string) (name string, err error) {
	if known, ok := s.models.Load(lane); ok {
		return known.(string), nil
	}
	if err = s.db.QueryRowContext(ctx, `SELECT model FROM lanes WHERE id = $1`, lane).Scan(&name); err == nil {
		s.models.Store(lane, name)
	}
	return name, err
}
