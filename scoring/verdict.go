// Package scoring turns findings into a verdict. Probes say what happened;
// this package decides what it costs.
package scoring

import (
	"github.com/llmverify/llm-verify/probes"
)

// A Verdict is the result of a run.
type Verdict struct {
	Outcome Outcome `json:"outcome"`
	// Reason is the one sentence that explains the outcome.
	Reason string `json:"reason"`
	// Faults lists the kinds of fault that fail the lane.
	Faults []probes.Fault `json:"faults"`
	// Footing says what the identity of the model rests on.
	Footing probes.Footing `json:"identity_basis"`

	// The two axes are independent: a real model behind a relay is relayed, not counterfeit.
	Authenticity Authenticity `json:"authenticity"`
	Channel      Channel      `json:"channel"`

	// Score runs from 0 to 100. Only proofs and statistics fail a lane, whatever its score.
	Score float64 `json:"score"`
	// Confidence is a rough guide from 0 to 1. The stated error rate is the plan's alpha.
	Confidence float64 `json:"confidence"`
	// Gates lists the proofs against the lane.
	Gates []Gate `json:"hard_gate_hits"`
	// Signals are the findings that are not passes, gravest first, and Trace the steps to the outcome.
	Signals     []string                 `json:"signals"`
	Trace       []string                 `json:"trace"`
	GroupScores map[probes.Group]float64 `json:"group_scores"`
	// CoverageGap is the share of applicable probes that could not tell.
	CoverageGap float64 `json:"coverage_gap"`

	// Not caught is not cleared: these say what the run excluded, and what it did not look at.
	RuledOut  []string `json:"ruled_out"`
	NotTested []string `json:"not_tested"`

	// ExitCode is the command's: 0 pass or watch, 1 fail on a statistic or a
	// low score, 2 fail on a proof, 3 inconclusive.
	ExitCode int `json:"exit_code"`
}

// A Gate is a proof that fails the lane.
type Gate struct {
	Name   string `json:"name"`
	Probe  string `json:"probe"`
	Reason string `json:"reason"`
}

// An Outcome is what to do about a lane.
type Outcome string

// The outcomes.
const (
	Pass         Outcome = "pass"
	Watch        Outcome = "watch"
	Fail         Outcome = "fail"
	Inconclusive Outcome = "inconclusive"
)

// Authenticity says whether the lane is what it is sold as.
type Authenticity string

// The values of Authenticity. The first two need a reference.
const (
	Authentic         Authenticity = "authentic"
	AuthenticDegraded Authenticity = "authentic_degraded"
	ThirdParty        Authenticity = "third_party" // nothing was found, and the seller is not the vendor
	Suspicious        Authenticity = "suspicious"
	Counterfeit       Authenticity = "counterfeit"
	Unknown           Authenticity = "inconclusive"
)

// Channel says how replies reach the buyer.
type Channel string

// The values of Channel. Only the first two rest on more than hints.
const (
	Official      Channel = "official"
	Cloud         Channel = "cloud"
	Subscription  Channel = "subscription"
	Proxy         Channel = "proxy"
	Reconstructed Channel = "reverse-proxy"
	Undetermined  Channel = "unknown"
)

// A Policy is the buyer's part in a verdict.
type Policy struct {
	// MinScore is the score under which a lane is watched and the exit code is 1.
	MinScore float64 `json:"min_score"`
	// FailOnWatch makes the exit code 1 for any "watch".
	FailOnWatch bool `json:"fail_on_watch,omitempty"`
}

// DefaultMinScore is the Rust llm-verify's threshold.
const DefaultMinScore = 60
