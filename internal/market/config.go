package market

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"time"

	"github.com/llmverify/llm-verify/internal/market/store"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes/claims"
)

// Config describes a service. Database, Secret and Policy are required.
type Config struct {
	// Database is a SQLite file's path, or a postgres:// address.
	Database string
	// Secret encrypts credentials. Every copy of the service needs the same one.
	Secret string
	// Gateway is the operator's own route. Its zero value means that each lane has an address of its own.
	Gateway Endpoint
	// Private lists the private networks that lanes, claims and webhooks may be in.
	Private []netip.Prefix
	// Workers bounds the runs that send at one time.
	Workers int
	// Lang is that of the console, the reports and every reason: "en", the default, or "zh".
	Lang string
	Policy

	Prices   *meter.Prices
	Catalogs claims.Catalogs
	Log      *slog.Logger

	// These three are for simulations. A Transport carries every request, unguarded.
	// A Seed fixes the times, the order and the questions of runs, which a seller must never know.
	Seed      *uint64
	Clock     Clock
	Transport http.RoundTripper
}

// A Policy says how lanes are sampled and judged. The tags make it the command's flags.
type Policy struct {
	LongestGap     time.Duration `default:"168h" help:"The longest that a listed lane goes without a sample."`
	PayoutHold     time.Duration `default:"336h" help:"How long you hold earnings before paying them. The longest gap must be shorter."`
	Spread         time.Duration `default:"50m" help:"The time over which a sample's requests are spread."`
	TrafficShare   float64       `default:"0.02" help:"Sample requests for each request of reported traffic."`
	LaneBudget     int           `default:"4" help:"The most samples of one lane in a day."`
	AccountBudget  int           `default:"200" help:"The most samples of one owner's lanes in a day, and the most gates."`
	AlphaPerYear   float64       `default:"0.001" help:"The chance that a year's statistics withdraw an honest lane."`
	ClaimEvery     time.Duration `default:"1h" help:"How often a Tensorseed claim is checked."`
	Retention      time.Duration `default:"720h" help:"How long reports and their transcripts are kept."`
	RequestTimeout time.Duration `default:"2m" help:"The longest wait for one reply."`
}

// DefaultPolicy returns the policy that the flags default to.
func DefaultPolicy() Policy {
	return Policy{
		LongestGap: 7 * day, PayoutHold: 14 * day, Spread: 50 * time.Minute, TrafficShare: 0.02, LaneBudget: 4, AccountBudget: 200,
		AlphaPerYear: 0.001, ClaimEvery: time.Hour, Retention: 30 * day, RequestTimeout: 2 * time.Minute,
	}
}

const day = 24 * time.Hour

// Check returns an error for the first setting that makes no sense.
func (c *Config) Check() error {
	if err := store.CheckAddress(c.Database); err != nil {
		return err
	}
	if c.Gateway.URL != "" {
		if err := c.Gateway.check(); err != nil {
			return fmt.Errorf("the gateway: %w", err)
		}
	}
	return c.check()
}

func (p *Policy) check() error {
	switch {
	case min(p.LongestGap, p.ClaimEvery, p.Retention, p.RequestTimeout) < time.Second || p.Spread < 0:
		return errors.New("the longest gap, the time between claim checks, the retention and the request timeout must be a second or more, and the spread not negative")
	case p.LongestGap >= p.PayoutHold:
		return fmt.Errorf("the longest gap (%s) must be shorter than the payout hold (%s), or a seller could be paid before being sampled", p.LongestGap, p.PayoutHold)
	case p.Spread > p.LongestGap/gapSpreads:
		return fmt.Errorf("the spread (%s) must be at most 1/%d of the longest gap (%s)", p.Spread, gapSpreads, p.LongestGap)
	case !(p.TrafficShare >= 0 && p.TrafficShare <= 1):
		return errors.New("the traffic share must be from 0 to 1, such as 0.02 for 2%")
	case p.LaneBudget < 1 || p.AccountBudget < 1:
		return errors.New("a daily budget must be at least 1")
	case !(p.AlphaPerYear > 0 && p.AlphaPerYear <= 0.5):
		return errors.New("the alpha for a year must be above 0 and at most 0.5, such as 0.001 for one lane in a thousand")
	}
	return nil
}

// gapSpreads leaves room in the longest gap for a forensic run, and then for a sample at a time that cannot be guessed.
const gapSpreads = 16

// sampleAlpha is one sample's part of a year's error rate. Evidence is added up
// from the start of every sample, so the year is divided among as many as it can
// hold: the daily budget, and those that the longest gap forces beyond it.
func (p *Policy) sampleAlpha() float64 {
	return p.AlphaPerYear / (366 * (float64(p.LaneBudget) + float64(2*day)/float64(p.LongestGap)))
}

// usualGap is the latest start of a sample after the one before. It leaves
// time to finish inside the longest gap, and some for a busy or restarted service.
func (p *Policy) usualGap() time.Duration { return p.LongestGap - p.LongestGap/20 - 2*p.Spread }

// watchGap and busyGap bound the wait for a lane on watch, and for one that its
// traffic has picked. They keep the mean rate inside the daily budget, so that a
// seller cannot spend the budget by noon and be safe until midnight.
func (p *Policy) watchGap() time.Duration {
	return min(p.LongestGap/8, 2*day/time.Duration(p.LaneBudget))
}
func (p *Policy) busyGap() time.Duration { return 3 * p.watchGap() / 2 }

// surveyEvery is an hour, by default.
func (p *Policy) surveyEvery() time.Duration { return p.LongestGap / 168 }

// A Clock gives the service its time.
type Clock interface {
	Now() time.Time
	// Real returns how long a span of this clock takes.
	Real(time.Duration) time.Duration
}

type systemClock struct{}

func (systemClock) Now() time.Time                     { return time.Now() }
func (systemClock) Real(d time.Duration) time.Duration { return d }
