package market

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
)

// The queues beside River's default one, so that slow lanes, slow receivers and large models do not hold up the schedule.
const runQueue, outQueue, surveyQueue = "runs", "outbound", "surveys"

const (
	// jobSlice is how long a job goes on before it lets others have its worker.
	jobSlice = 5 * time.Second
	// stopGrace is how long a request in flight may delay a shutdown.
	stopGrace = 10 * time.Second
)

// Each job is safe to run twice.
type (
	runJob struct {
		Run string `json:"run"`
	}
	inquiryJob struct {
		Lane string `json:"lane"`
		Run  string `json:"run"`
	}
	claimJob struct {
		Lane string `json:"lane"`
	}
	webhookJob struct {
		Hook  string `json:"hook"`
		Event string `json:"event"`
	}
	surveyJob struct {
		Model string    `json:"model"`
		At    time.Time `json:"at"`
	}
	sweepJob struct{}
	tidyJob  struct{}
)

func (runJob) Kind() string     { return "run" }
func (inquiryJob) Kind() string { return "inquiry" }
func (claimJob) Kind() string   { return "claim" }
func (webhookJob) Kind() string { return "webhook" }
func (surveyJob) Kind() string  { return "survey" }
func (sweepJob) Kind() string   { return "sweep" }
func (tidyJob) Kind() string    { return "tidy" }

func (j runJob) do(ctx context.Context, s *Service) error   { return s.drive(ctx, j.Run) }
func (j claimJob) do(ctx context.Context, s *Service) error { return s.checkClaim(ctx, j.Lane) }
func (j inquiryJob) do(ctx context.Context, s *Service) error {
	return s.inquire(ctx, j.Lane, j.Run)
}
func (j webhookJob) do(ctx context.Context, s *Service) error {
	return s.deliver(ctx, j.Hook, j.Event)
}
func (j surveyJob) do(ctx context.Context, s *Service) error { return s.survey(ctx, j.Model) }
func (sweepJob) do(ctx context.Context, s *Service) error    { return s.sweep(ctx) }
func (tidyJob) do(ctx context.Context, s *Service) error     { return s.tidy(ctx) }

type job interface {
	river.JobArgs
	do(context.Context, *Service) error
}

type worker[J job] struct {
	river.WorkerDefaults[J]
	*Service
}

func (w *worker[J]) Work(ctx context.Context, j *river.Job[J]) error {
	err := j.Args.do(ctx, w.Service)
	if err != nil && !errors.Is(err, &river.JobSnoozeError{}) {
		w.metrics.failures.WithLabelValues(j.Kind).Inc()
		w.cfg.Log.Warn("a job failed", "kind", j.Kind, "job", j.ID, "attempt", j.Attempt, "error", err)
	}
	return err
}

// NextRetry leaves webhooks to River's growing waits. Other jobs fail only while the database does.
func (w *worker[J]) NextRetry(j *river.Job[J]) time.Time {
	if j.Kind == (webhookJob{}).Kind() {
		return time.Time{}
	}
	return time.Now().Add(min(time.Duration(j.Attempt)*time.Second, time.Minute))
}

// jobTimeout is also how long a killed copy's jobs wait for another. It allows a slice, and then a request and its retry.
func (s *Service) jobTimeout() time.Duration {
	return jobSlice + max(2*s.cfg.RequestTimeout, webhookTimeout)
}

func (s *Service) sweepEvery() time.Duration { return min(s.cfg.LongestGap/200, 10*time.Second) }

func (s *Service) newJobs() (*river.Client[*sql.Tx], error) {
	workers := river.NewWorkers()
	river.AddWorker(workers, &worker[runJob]{Service: s})
	river.AddWorker(workers, &worker[inquiryJob]{Service: s})
	river.AddWorker(workers, &worker[claimJob]{Service: s})
	river.AddWorker(workers, &worker[webhookJob]{Service: s})
	river.AddWorker(workers, &worker[surveyJob]{Service: s})
	river.AddWorker(workers, &worker[sweepJob]{Service: s})
	river.AddWorker(workers, &worker[tidyJob]{Service: s})
	every := func(d, least time.Duration, j job) *river.PeriodicJob {
		// One at a time, so that they do not pile up on a busy service.
		opts := &river.InsertOpts{MaxAttempts: 1, UniqueOpts: river.UniqueOpts{ByState: []rivertype.JobState{
			rivertype.JobStateAvailable, rivertype.JobStatePending, rivertype.JobStateRunning, rivertype.JobStateScheduled,
		}}}
		return river.NewPeriodicJob(river.PeriodicInterval(max(s.cfg.Clock.Real(d), least)),
			func() (river.JobArgs, *river.InsertOpts) { return j, opts }, &river.PeriodicJobOpts{RunOnStart: true})
	}
	return river.NewClient(s.db.Jobs, &river.Config{
		Workers: workers,
		Queues: map[string]river.QueueConfig{
			river.QueueDefault: {MaxWorkers: 4}, runQueue: {MaxWorkers: s.cfg.Workers}, outQueue: {MaxWorkers: 32}, surveyQueue: {MaxWorkers: 2},
		},
		PeriodicJobs: []*river.PeriodicJob{
			every(s.sweepEvery(), 250*time.Millisecond, sweepJob{}), every(s.cfg.surveyEvery(), 2*time.Second, tidyJob{}),
		},
		PollOnly: true, FetchCooldown: 10 * time.Millisecond, FetchPollInterval: 200 * time.Millisecond,
		JobTimeout: s.jobTimeout(), RescueStuckJobsAfter: s.jobTimeout() + stopGrace, SoftStopTimeout: stopGrace,
		// A run that is dropped would leave its lane waiting for ever.
		MaxAttempts:                 30_000,
		CompletedJobRetentionPeriod: time.Minute,
		Logger:                      slog.New(warningsOnly{s.cfg.Log.Handler()}),
	})
}

// warningsOnly keeps River's account of its routine work out of the log.
type warningsOnly struct{ slog.Handler }

func (w warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && w.Handler.Enabled(ctx, level)
}

func (s *Service) isStopping() bool {
	select {
	case <-s.stopping:
		return true
	default:
		return false
	}
}
