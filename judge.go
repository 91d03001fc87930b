package llmverify

import (
	"net/url"
	"slices"
	"time"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/billing"
	"github.com/llmverify/llm-verify/probes/channel"
	"github.com/llmverify/llm-verify/probes/claims"
	"github.com/llmverify/llm-verify/probes/identity"
	"github.com/llmverify/llm-verify/probes/perf"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/report"
	"github.com/llmverify/llm-verify/scoring"
)

// Report judges the exchanges so far. A step that was not sent counts neither
// for the lane nor against it.
func (r *Run) Report() *report.Report { return r.report(r.judge()) }

func (r *Run) judge() []probes.Finding {
	findings := make([]probes.Finding, len(r.probes))
	for i := range r.probes {
		findings[i] = r.probes[i].Judge(r.caseFor(&r.probes[i]))
	}
	return findings
}

// report sums up what judge found.
func (r *Run) report(findings []probes.Finding) *report.Report {
	p := r.plan
	out := &report.Report{
		SchemaVersion: report.SchemaVersion, ToolVersion: Version(), Lang: r.lang, StartedAt: p.Started,
		BaseURL: p.Address, Protocol: p.Dialect, Model: p.Model, ClaimedModel: p.Claimed, Depth: p.Depth, Seed: p.Seed,
		Results: slices.Clip(findings), Skipped: []string{}, Unselected: r.unselected, Spent: r.transcript.Spent(), Plan: p.Public(), Policy: r.policy,
	}
	out.RequestCount = out.Spent.Requests
	if u, err := url.Parse(p.Address); err == nil {
		out.Host = u.Host
	}
	first, last := r.transcript.Span(p.Started)
	out.FinishedAt, out.DurationMS = last.Truncate(time.Second), last.Sub(first).Milliseconds()

	for i, f := range findings {
		probe := &r.probes[i]
		if probe.ID == reference.ID {
			if evidence := reference.Recorded(r.transcript); evidence != nil {
				out.Reference = reference.Summarise(new(r.caseFor(probe)), evidence)
			}
		}
		if !slices.Contains(out.Steps, probe.Selector()) {
			out.Steps = append(out.Steps, probe.Selector())
		}
		if f.Status == probes.Skip {
			out.Skipped = append(out.Skipped, r.phrases.Say("%s: %s", f.Label, f.Summary))
		}
	}
	whole := r.wholeCase
	if out.Standing = r.standing; r.standing != nil {
		out.Results = append(out.Results, r.standing.Finding(*whole(), out.Results))
	}
	out.Identity, out.Billing = identity.Summarise(whole(), out.Results), billing.Summarise(whole())
	out.Channel, out.Perf = channel.Summarise(whole()), perf.Summarise(whole())
	out.Weights = claims.PublishedOffer(whole())
	out.Verdict = scoring.Decide(scoring.Run{
		Plan: p, Findings: out.Results, Route: out.Channel, Stopped: r.transcript.Stopped,
		Unselected: r.unselected, Policy: r.policy, Phrases: r.phrases,
	})
	out.Transcript = r.transcript.Clone()
	if !r.reveal {
		out.Transcript.Seal(p.Salt)
	}
	return out
}
