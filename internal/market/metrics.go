package market

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/llmverify/llm-verify/internal/market/store"
)

type metrics struct {
	registry                                        *prometheus.Registry
	runs, requests, settlements, webhooks, failures *prometheus.CounterVec
}

func newMetrics(s *Service) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), census{
		Service: s,
		lanes:   prometheus.NewDesc("llm_verify_lanes", "Lanes in each state.", []string{"state"}, nil),
		review:  prometheus.NewDesc("llm_verify_lanes_in_review", "Lanes that wait for an operator.", nil, nil),
		overdue: prometheus.NewDesc("llm_verify_lanes_overdue", "Lanes on the market that are past the longest gap.", nil, nil),
	})
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: "llm_verify_" + name + "_total", Help: help}, labels)
	}
	return &metrics{
		registry:    registry,
		runs:        counter("runs", "Runs finished.", "kind", "outcome"),
		requests:    counter("probe_requests", "Requests that runs sent, retries aside.", "kind"),
		settlements: counter("settlements", "Settlements: new, deviated or repeated.", "result"),
		webhooks:    counter("webhook_attempts", "Attempts to deliver a webhook.", "result"),
		failures:    counter("job_failures", "Jobs that failed and will be tried again.", "kind"),
	}
}

// Metrics returns the service's metrics, to be served or added to.
func (s *Service) Metrics() *prometheus.Registry { return s.metrics.registry }

// A census counts lanes when it is scraped. Every copy gives the same figures.
type census struct {
	*Service
	lanes, review, overdue *prometheus.Desc
}

func (c census) Describe(to chan<- *prometheus.Desc) {
	to <- c.lanes
	to <- c.review
	to <- c.overdue
}

func (c census) Collect(to chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	var overdue int
	states, review, err := c.Counts(ctx)
	if err == nil {
		err = c.db.QueryRowContext(ctx, `SELECT count(*) FROM lanes WHERE latest_at < $1`, store.Time(c.Now())).Scan(&overdue)
	}
	if err != nil {
		to <- prometheus.NewInvalidMetric(c.lanes, err)
		return
	}
	for _, state := range States() {
		to <- prometheus.MustNewConstMetric(c.lanes, prometheus.GaugeValue, float64(states[state]), string(state))
	}
	to <- prometheus.MustNewConstMetric(c.review, prometheus.GaugeValue, float64(review))
	to <- prometheus.MustNewConstMetric(c.overdue, prometheus.GaugeValue, float64(overdue))
}
