// Package report holds the result of an audit, and writes it for people and programs.
//
// A report carries its plan and every exchange, so [Read] can recover it whole
// from its JSON or its HTML, and the verdict can be judged again offline.
package report

import (
	"slices"
	"time"

	"github.com/llmverify/llm-verify/evidence/weights"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/billing"
	"github.com/llmverify/llm-verify/probes/channel"
	"github.com/llmverify/llm-verify/probes/identity"
	"github.com/llmverify/llm-verify/probes/perf"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/scoring"
	"github.com/llmverify/llm-verify/templates"
	"github.com/llmverify/llm-verify/wire"
)

// SchemaVersion is the version of the JSON form. Its first fields are those of
// the Rust llm-verify's version 1, with the same meanings.
const SchemaVersion = 1

// A Report is the result of auditing one lane.
type Report struct {
	SchemaVersion int          `json:"schema_version"`
	ToolVersion   string       `json:"tool_version"`
	Lang          string       `json:"lang"`
	StartedAt     time.Time    `json:"started_at"`
	FinishedAt    time.Time    `json:"finished_at"`
	DurationMS    int64        `json:"duration_ms"`
	Host          string       `json:"host"`
	BaseURL       string       `json:"base_url"`
	Protocol      wire.Dialect `json:"protocol"`
	Model         string       `json:"model"`
	ClaimedModel  string       `json:"claimed_model"`
	Depth         probes.Depth `json:"depth"`
	Seed          uint64       `json:"seed,string"`
	// Steps lists the step ids of the selected probes.
	Steps        []string         `json:"steps"`
	RequestCount int              `json:"request_count"`
	Results      []probes.Finding `json:"results"`
	Verdict      scoring.Verdict  `json:"verdict"`

	Identity identity.Summary `json:"identity"`
	Billing  billing.Summary  `json:"billing"`
	Channel  channel.Summary  `json:"channel"`
	Perf     perf.Summary     `json:"perf"`
	// Reference is nil for a run without one.
	Reference *reference.Summary `json:"reference,omitempty"`
	// Weights is what the lane publishes about its model's files, for
	// [weights.Consensus], or nil. It is the seller's own word.
	Weights *weights.Offer `json:"weights,omitempty"`
	// Skipped explains each probe that did not apply.
	Skipped []string `json:"skipped"`
	// Unselected holds the ids of the probes that were left out.
	Unselected []string     `json:"unselected,omitempty"`
	Spent      probes.Spend `json:"spent"`
	// Baseline is nil unless [Report.SetBaseline] was called.
	Baseline *Baseline `json:"baseline,omitempty"`

	// Standing, Plan, Policy and Transcript are all that a replay reads. Standing is nil for a lane audited alone.
	Standing   *scoring.Standing  `json:"standing,omitempty"`
	Plan       *probes.Plan       `json:"plan"`
	Policy     scoring.Policy     `json:"policy"`
	Transcript *probes.Transcript `json:"transcript"`
}

// SimulatedDomain ends the host names of the demo's lanes, whose reports say
// that they are simulated. No real host can have it (RFC 6761).
const SimulatedDomain = ".simulated.invalid"

// Phrases returns the report's language.
func (r *Report) Phrases() probes.Phrases { return phrasesOf(r.Lang) }

func phrasesOf(lang string) probes.Phrases {
	phrases, _ := templates.Phrases(lang) // an unknown language reads as English
	return phrases
}

// Result returns the finding of a probe, or nil if it was not selected.
func (r *Report) Result(id string) *probes.Finding {
	if i := slices.IndexFunc(r.Results, func(f probes.Finding) bool { return f.ID == id }); i >= 0 {
		return &r.Results[i]
	}
	return nil
}
