package report

import (
	"time"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/scoring"
)

// ComparisonVersion is the version of a Comparison's JSON form.
const ComparisonVersion = 1

// A Comparison is the result of auditing many lanes. Each lane's evidence is in its own report.
type Comparison struct {
	Version     int       `json:"comparison_version"`
	ToolVersion string    `json:"tool_version"`
	Lang        string    `json:"lang"`
	StartedAt   time.Time `json:"started_at"`
	Seed        uint64    `json:"seed,string"`
	// Lanes are in the order given.
	Lanes  []ComparedLane  `json:"lanes"`
	Models []ComparedModel `json:"models"`
	// ExitCode is the worst lane's: a proof, then a statistic, then an inconclusive run.
	ExitCode int `json:"exit_code"`
}

// A ComparedLane is one lane's part in a comparison.
type ComparedLane struct {
	Name  string `json:"name"`
	Host  string `json:"host"`
	Model string `json:"model"`
	// Verdict is that of Report.
	Verdict scoring.Verdict `json:"verdict"`
	// Traits and Standing come from the first run, which asked every lane the same.
	Traits   scoring.Traits   `json:"traits"`
	Standing scoring.Standing `json:"standing"`
	// Deeper says why the lane had a second, forensic run, if it did.
	Deeper string `json:"deeper,omitempty"`
	// Spent covers both runs.
	Spent probes.Spend `json:"spent"`

	// Report is the run that decided, and Other the lane's other run, if it had two.
	Report *Report `json:"-"`
	Other  *Report `json:"-"`
	// ReportFile and OtherFile name their HTML files, beside the comparison's. Whoever writes those sets them.
	ReportFile string `json:"report_file,omitempty"`
	OtherFile  string `json:"other_file,omitempty"`
}

// A ComparedModel sums up the lanes that sell one model.
type ComparedModel struct {
	Model string   `json:"model"`
	Lanes []string `json:"lanes"`
	// Profile is empty with fewer than [scoring.FewestPeers] lanes.
	Profile scoring.Profile `json:"profile,omitempty"`
	// Likeness holds the share of short answers that each two of Lanes gave alike, or null if they cannot be compared.
	Likeness [][]*float64 `json:"likeness"`
	// Groups names the lanes that answer alike, the largest group first.
	Groups [][]string `json:"groups"`
}
