// Package llmverify tells whether an LLM endpoint serves the model it sells and
// bills honestly.
//
// Call [Audit] with a [Lane]. The report it returns holds the verdict and every
// exchange behind it, and [Replay] judges those again offline. [Start] gives the
// [Run] beneath Audit, for callers who spread an audit over time or must survive a crash.
//
// A lane's timeout, error or lie is a finding. A Go error means that the
// configuration is wrong.
package llmverify

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/report"
	"github.com/llmverify/llm-verify/templates"
)

// Audit tests a lane and returns the report. If the context ends or a limit is
// reached first, the report holds what ran, and is inconclusive unless the lane
// had already failed.
func Audit(ctx context.Context, cfg Config) (*report.Report, error) {
	run, err := Start(cfg)
	if err != nil {
		return nil, err
	}
	if err := run.Finish(ctx); err != nil {
		return nil, err
	}
	return run.Report(), nil
}

// Examine runs one probe alone, with no preflight, score or report. A run that
// ends early is an error.
func Examine(ctx context.Context, cfg Config, p probes.Probe) (probes.Finding, error) {
	r, err := newRun(&cfg)
	if err != nil {
		return probes.Finding{}, err
	}
	r.probes = []probes.Probe{p}
	if err = r.Finish(ctx); err == nil && r.transcript.Stopped != "" {
		err = fmt.Errorf("the run ended early: %s", r.transcript.Stopped)
	}
	return p.Judge(r.caseFor(&p)), err
}

// Replay judges a stored report's exchanges again, by today's rules and with no
// network. Of cfg it reads only Probes, Lang, Policy, Reference and Ledger with its
// Prices; those left zero are as stored. With a Reference, the replies to its items are graded again,
// which needs a report made with Reveal.
func Replay(stored *report.Report, cfg Config) (*report.Report, error) {
	if stored.Plan == nil || stored.Transcript == nil {
		return nil, errors.New("the report holds no plan or no exchanges")
	}
	if cfg.Reference != nil {
		if stored.Plan.Reference != cfg.Reference.Hash() {
			return nil, errors.New("the report was not made with this reference")
		}
		if slices.ContainsFunc(stored.Transcript.Exchanges, func(x *probes.Exchange) bool { return x.Seal != "" }) {
			return nil, errors.New("the report holds only hashes of the reference's items: grading them again needs a run with --reveal")
		}
		cfg.Probes = append(slices.Clip(cfg.Probes), reference.Regrade(cfg.Reference, stored.Transcript))
	}
	all, err := catalogue(append(slices.Clip(cfg.Probes), reference.Likeness))
	if err != nil {
		return nil, err
	}
	r := &Run{plan: stored.Plan.Public(), transcript: stored.Transcript.Clone(), policy: stored.Policy, lang: stored.Lang, reveal: true}
	if cfg.Policy != nil {
		r.policy = *cfg.Policy
	}
	if cfg.Lang != "" {
		r.lang = cfg.Lang
	}
	if r.phrases, err = templates.Phrases(r.lang); err != nil {
		return nil, err
	}
	r.unselected, r.standing = stored.Unselected, stored.Standing
	for _, id := range r.plan.Probes {
		i := slices.IndexFunc(all, func(p probes.Probe) bool { return p.ID == id })
		if i < 0 {
			return nil, fmt.Errorf("the report was made with the probe %q, which this program does not have", id)
		}
		r.probes = append(r.probes, all[i])
	}
	if cfg.Ledger != nil {
		if err := r.replayLedger(&cfg); err != nil {
			return nil, err
		}
	}
	return r.Report(), nil
}

// version is set when a release is linked.
var version string

// Version returns the version of this module, or "devel" if it has none.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if m.Path == "github.com/llmverify/llm-verify" && strings.HasPrefix(m.Version, "v") {
				return m.Version[1:]
			}
		}
	}
	return "devel"
}
