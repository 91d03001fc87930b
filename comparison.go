package llmverify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/reference"
)

// MostLanes bounds a Comparison. A marketplace with more wants the service.
const MostLanes = 500

// A Comparison describes the lanes for [Compare].
type Comparison struct {
	Lanes []Entry
	// Accounts holds the limits that the lanes of each account share. Those lanes
	// go one after another, each with an even part of what is left.
	Accounts map[string]Limits
	// Seed fixes every lane's questions. Nil draws one.
	Seed *uint64
	// AtOnce is how many lanes are audited together. It defaults to 16.
	AtOnce int
	// Progress is called as a lane's Config.Progress is, one call at a time.
	Progress func(lane string, p Progress)
}

// An Entry is one lane of a Comparison.
type Entry struct {
	// Name is unique, and Account optional.
	Name, Account string
	// Config's Limits cover both of the lane's runs. Its Seed and Progress are not used.
	Config Config
}

// Estimate returns what each lane may spend. The worst case includes the forensic run.
func (c Comparison) Estimate() (Estimate, error) {
	all, err := c.start()
	var total Estimate
	for _, e := range all {
		first := e.first.Estimate()
		s := Series{Name: e.Name, Usual: first.Usual, Worst: first.Worst.Plus(e.deeper.Estimate().Worst)}
		total.Series, total.Usual, total.Worst = append(total.Series, s), total.Usual.Plus(s.Usual), total.Worst.Plus(s.Worst)
	}
	// A sum that left a lane out, or mixed currencies, would mislead.
	if slices.ContainsFunc(total.Series, func(s Series) bool { return s.Worst.Cost == nil || s.Worst.Currency != total.Worst.Currency }) {
		total.Usual.Cost, total.Worst.Cost, total.Usual.Currency, total.Worst.Currency = nil, nil, "", ""
	}
	return total, err
}

// start plans both runs of every lane.
func (c *Comparison) start() ([]*entrant, error) {
	if len(c.Lanes) == 0 || len(c.Lanes) > MostLanes {
		return nil, fmt.Errorf("a comparison takes 1 to %d lanes, and this has %d", MostLanes, len(c.Lanes))
	}
	seed := *cmp.Or(c.Seed, new(newSeed()))
	var all []*entrant
	var reporting sync.Mutex
	for i := range c.Lanes {
		e := &entrant{Entry: &c.Lanes[i]}
		cfg := e.Config
		cfg.Alpha, cfg.Progress = cmp.Or(cfg.Alpha, DefaultAlpha)/2, nil
		if c.Progress != nil {
			cfg.Progress = func(p Progress) {
				reporting.Lock()
				defer reporting.Unlock()
				c.Progress(e.Name, p)
			}
		}
		err := e.start(cfg, seed)
		if err == nil {
			err = c.admit(e, all)
		}
		if err != nil {
			return nil, fmt.Errorf("lane %d, %q: %w", i+1, e.Name, err)
		}
		all = append(all, e)
	}
	accounts := map[string][]*Run{}
	for _, e := range all {
		if e.Account != "" {
			accounts[e.Account] = append(accounts[e.Account], e.first, e.deeper)
		}
	}
	for _, e := range all {
		e.account = accounts[e.Account]
	}
	return all, nil
}

func (e *entrant) start(cfg Config, seed uint64) (err error) {
	deeper := cfg
	deeper.Seed, deeper.Depth, deeper.Selection.Turbo = new(generator.Rand(seed, "deeper/"+e.Name).Uint64()), probes.Forensic, false
	cfg.Seed, cfg.Probes = &seed, append(slices.Clip(cfg.Probes), reference.Likeness)
	if e.first, err = Start(cfg); err == nil {
		e.deeper, err = Start(deeper)
	}
	return err
}

// admit checks a lane against those before it.
func (c *Comparison) admit(e *entrant, earlier []*entrant) error {
	shared := c.Accounts[e.Account]
	switch {
	case e.Name == "" || slices.ContainsFunc(earlier, func(o *entrant) bool { return o.Name == e.Name }):
		return errors.New("each lane needs a name of its own")
	case shared.Requests < 0 || shared.Tokens < 0 || shared.Time < 0 || shared.Cost.IsNegative():
		return errors.New("its account has a negative limit")
	case shared.Cost.IsPositive() && (e.first.plan.Rates == nil || slices.ContainsFunc(earlier, func(o *entrant) bool {
		return o.Account == e.Account && o.first.plan.Rates.Currency != e.first.plan.Rates.Currency
	})):
		return errors.New("its account limits cost, so all the account's lanes need prices in one currency")
	}
	return nil
}

// finish takes one run of each lane to its end.
func (c *Comparison) finish(ctx context.Context, lanes []*entrant, run func(*entrant) *Run) error {
	var queues [][]*entrant
	for _, e := range lanes {
		if i := slices.IndexFunc(queues, func(q []*entrant) bool { return e.Account != "" && q[0].Account == e.Account }); i >= 0 {
			queues[i] = append(queues[i], e)
		} else {
			queues = append(queues, []*entrant{e})
		}
	}
	var g errgroup.Group
	g.SetLimit(cmp.Or(max(c.AtOnce, 0), 16))
	for _, queue := range queues {
		g.Go(func() error {
			for i, e := range queue {
				r := run(e)
				own, left := e.Config.Limits.share(1, e.first)
				shared, sharedLeft := c.Accounts[e.Account].share(len(queue)-i, e.account...)
				if r.limits = own.within(shared); !left || !sharedLeft {
					r.Stop(r.phrases.Say("the limits of the lane or of its account were used up"))
				}
				if err := r.Finish(ctx); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return g.Wait()
}
