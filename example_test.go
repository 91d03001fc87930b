package llmverify_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"net/http"
	"strings"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/suite"
	"github.com/llmverify/llm-verify/report"
	"github.com/llmverify/llm-verify/wire"
)

// supplier stands in for the network, with a simulated lane.
func supplier(behaviours ...string) http.RoundTripper {
	lane, err := sim.New(sim.Config{Model: "gpt-4.1", Behaviours: behaviours})
	if err != nil {
		log.Fatal(err)
	}
	return lane.Transport()
}

var lane = llmverify.Lane{URL: "https://llm.example.com/v1", Model: "gpt-4.1"}

func ExampleAudit() {
	r, err := llmverify.Audit(context.Background(), llmverify.Config{
		Lane:      lane,
		Transport: supplier("pad-input=1.05"), // leave this out to use the network
		Seed:      new(uint64(1)),             // and this, to keep the questions secret
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(r.Verdict.Outcome, r.Verdict.Faults)
	// Output: fail [overcharge]
}

func ExampleAudit_ownProbe() {
	echo := probes.Probe{
		ID: "echo_code", Group: probes.Contract, Weight: 1, Title: "The model repeats a code",
		Bound: func(*probes.Plan) []probes.Allowance {
			return []probes.Allowance{{Series: "echo_code", Usual: 1, Most: 1, Input: 30, Output: 30}}
		},
		Examine: func(c *probes.Case) probes.Finding {
			code := fmt.Sprint("KX7-", 1000+c.Rand("echo_code").IntN(9000))
			x := c.Ask(probes.Step{ID: "echo_code", Request: &wire.Request{Messages: wire.UserText("Repeat this text: " + code), MaxTokens: 30}})
			switch text, ok := x.Text(); {
			case !ok:
				return c.Untested(x)
			case !strings.Contains(text, code):
				return c.Warn("The reply lacks the code.").Quoting(text)
			}
			return c.Pass("The code came back.")
		},
	}
	r, err := llmverify.Audit(context.Background(), llmverify.Config{
		Lane: lane, Transport: supplier(), Probes: []probes.Probe{echo}, Selection: suite.Selection{Only: []string{"echo_code"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(r.Result("echo_code").Summary)
	// Output: The code came back.
}

func ExampleEnrol() {
	ctx, seed := context.Background(), uint64(1)
	ref, err := llmverify.Enrol(ctx, llmverify.Config{Lane: lane, Transport: supplier(), Depth: probes.Fast, Seed: &seed}, llmverify.Enrolment{})
	if err != nil {
		log.Fatal(err)
	}
	r, err := llmverify.Audit(ctx, llmverify.Config{
		Lane: lane, Transport: supplier("swap"), Reference: ref, Selection: suite.Selection{Turbo: true}, Seed: &seed,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(r.Verdict.Outcome, r.Verdict.Faults)
	// Output: fail [substitution]
}

func ExampleCompare() {
	c := llmverify.Comparison{Seed: new(uint64(1))}
	for i, transport := range []http.RoundTripper{supplier(), supplier("swap"), supplier()} {
		c.Lanes = append(c.Lanes, llmverify.Entry{
			Name:   fmt.Sprint("supplier-", i),
			Config: llmverify.Config{Lane: lane, Transport: transport, Depth: probes.Fast},
		})
	}
	result, err := llmverify.Compare(context.Background(), c)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Models[0].Groups)
	// Output: [[supplier-0 supplier-2] [supplier-1]]
}

func ExampleReplay() {
	r, err := llmverify.Audit(context.Background(), llmverify.Config{Lane: lane, Transport: supplier("pad-input=1.05"), Seed: new(uint64(1))})
	if err != nil {
		log.Fatal(err)
	}
	var page bytes.Buffer
	if err := r.WriteHTML(&page); err != nil {
		log.Fatal(err)
	}
	stored, err := report.Read(&page)
	if err != nil {
		log.Fatal(err)
	}
	again, err := llmverify.Replay(stored, llmverify.Config{}) // sends nothing
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(again.Verdict.Outcome, again.Verdict.Faults)
	// Output: fail [overcharge]
}

func ExampleStart() {
	run, err := llmverify.Start(llmverify.Config{Lane: lane, Transport: supplier(), Depth: probes.Fast, Seed: new(uint64(1))})
	if err != nil {
		log.Fatal(err)
	}
	for steps := run.Next(); len(steps) > 0; steps = run.Next() {
		// Send one step now, and the rest whenever you like. Run.State saves the run in between.
		if err := run.Send(context.Background(), steps[:1]); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(run.Report().Verdict.Outcome)
	// Output: pass
}
