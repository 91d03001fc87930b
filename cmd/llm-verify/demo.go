package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/report"
)

type demoCmd struct {
	Out    string     `short:"o" placeholder:"DIR" default:"." help:"The directory for the two reports (default: this one)."`
	NoOpen bool       `help:"Do not open a report in a browser."`
	Style  styleFlags `embed:""`
}

// demoSeed makes every demo ask the same questions and get the same answers.
const demoSeed = 1

// A demoLane is a simulated seller.
type demoLane struct {
	name, story string
	behaviours  []string
	report      *report.Report
}

func (c *demoCmd) Run(ctx context.Context, con *console) error {
	say := c.Style.phrases().Say
	lanes := []*demoLane{
		{name: "honest", story: say("The first lane is honest.")},
		{
			name: "cheating", story: say("The second sends some requests to a smaller model, and pads its output counts."),
			behaviours: []string{"dilute=0.4", "pad-output=1.25"},
		},
	}
	path := func(l *demoLane) string { return filepath.Join(c.Out, "llm-verify-demo-"+l.name+".html") }
	if err := writable(path(lanes[0])); err != nil {
		return err
	}
	fmt.Fprintln(con.out, say("Two simulated lanes sell %s. No key or network is used.", sim.DefaultModel))
	if err := c.audit(ctx, lanes); err != nil {
		return err
	}
	for _, l := range lanes {
		fmt.Fprintf(con.out, "\n%s\n\n", l.story)
		if err := l.report.WriteText(con.out, c.Style.colour(con.out)); err != nil {
			return err
		}
		if _, err := (format{path(l), ".html", (*report.Report).WriteHTML}).save(l.report); err != nil {
			return err
		}
	}
	fmt.Fprintf(con.out, "\n%s\n%s\n", say("Wrote %s", path(lanes[0])), say("Wrote %s", path(lanes[1])))
	fmt.Fprintln(con.out, say("Now try a real lane: %s", "llm-verify --base-url URL --model NAME"))
	if !c.NoOpen {
		openInBrowser(con, path(lanes[1]))
	}
	return nil
}

// audit enrols a reference from the simulated vendor, and audits each lane against it.
func (c *demoCmd) audit(ctx context.Context, lanes []*demoLane) error {
	vendor, err := c.config("vendor", sim.Config{})
	if err != nil {
		return err
	}
	reference, err := llmverify.Enrol(ctx, vendor, llmverify.Enrolment{})
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	var audits errgroup.Group
	for i, l := range lanes {
		audits.Go(func() error {
			cfg, err := c.config(l.name, sim.Config{Seed: uint64(i + 1), Behaviours: l.behaviours, FirstToken: 40 * time.Millisecond, PerToken: time.Millisecond})
			if err != nil {
				return err
			}
			cfg.Reference, cfg.Seed = reference, new(uint64(demoSeed+1))
			l.report, err = llmverify.Audit(ctx, cfg)
			return err
		})
	}
	return cmp.Or(audits.Wait(), ctx.Err())
}

// config returns the settings that reach a simulated lane without a socket.
func (c *demoCmd) config(name string, simulated sim.Config) (llmverify.Config, error) {
	simulated.Key = "sk-simulated-demo"
	lane, err := sim.New(simulated)
	if err != nil {
		return llmverify.Config{}, err
	}
	return llmverify.Config{
		Lane:      llmverify.Lane{URL: "https://" + name + report.SimulatedDomain + "/v1", Model: lane.Model(), Key: simulated.Key},
		Transport: lane.Transport(), Seed: new(uint64(demoSeed)), Lang: c.Style.language(),
	}, nil
}
