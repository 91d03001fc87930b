package challenge

import (
	"fmt"
	"time"

	"github.com/llmverify/llm-verify/evidence/tensorseed"
)

// A Report is the result of [Set.Check] (ts.check-endpoint/1). It holds no
// prompts and no expected values, so the seller may see it. The caller fills in
// what only it knows: BaseURL, Concurrency, TimeoutSecs and the claim's source.
type Report struct {
	Schema            string                       `json:"schema"`
	TensorseedVersion string                       `json:"tensorseed_version"`
	BaseURL           string                       `json:"base_url"`
	ModelID           string                       `json:"model_id"`
	Reference         Measured                     `json:"reference"`
	Sampling          Sampling                     `json:"sampling"`
	Tolerance         Tolerance                    `json:"tolerance"`
	Repeats           int                          `json:"repeats"`
	Concurrency       int                          `json:"concurrency"`
	TimeoutSecs       int                          `json:"timeout_secs"`
	Sample            Sampled                      `json:"sample"`
	Verdict           tensorseed.Verdict           `json:"verdict"`
	Decision          Decision                     `json:"decision"`
	ToleranceSource   string                       `json:"tolerance_source"`
	Counts            Counts                       `json:"counts"`
	Signatures        *Signatures                  `json:"signatures,omitempty"`
	Revocation        *tensorseed.RevocationStatus `json:"revocation,omitempty"`
	Challenges        []Result                     `json:"challenges"`
	CheckedAt         string                       `json:"checked_at"`
}

// Measured names the set, and the file that it measured.
type Measured struct {
	SetHash        string                `json:"set_hash"`
	ManifestSHA256 string                `json:"manifest_sha256"`
	Repo           string                `json:"repo"`
	Revision       string                `json:"revision"`
	Entrypoint     tensorseed.Entrypoint `json:"entrypoint"`
	Runtime        string                `json:"runtime"`
	EngineVersion  string                `json:"engine_version"`
	PromptCount    int                   `json:"prompt_count"`
}

// Sampled says how the challenges were picked.
type Sampled struct {
	Requested int    `json:"requested"`
	Sent      int    `json:"sent"`
	Seed      string `json:"seed"`
}

// A Decision is the reasoning behind the verdict on the whole sample.
type Decision struct {
	Rule              string `json:"rule"`
	Scored            int    `json:"scored"`
	Failed            int    `json:"failed"`
	FailFraction      Float  `json:"fail_fraction"`
	Median            Float  `json:"median_mean_abs_dev"`
	SignatureFailures int    `json:"signature_failures"`
	Reason            string `json:"reason"`
}

// Counts holds how many challenges had each verdict.
type Counts struct {
	Pass         int `json:"pass"`
	Fail         int `json:"fail"`
	Inconclusive int `json:"inconclusive"`
	Unsupported  int `json:"unsupported"`
}

// Signatures counts the last usable answer to each challenge.
type Signatures struct {
	ClaimSource    string `json:"claim_source,omitempty"`
	ClaimSHA256    string `json:"claim_sha256,omitempty"`
	ResponsePubkey string `json:"response_pubkey,omitempty"`
	SellerWallet   string `json:"seller_wallet,omitempty"`
	Verified       int    `json:"verified"`
	Invalid        int    `json:"invalid"`
	Absent         int    `json:"absent"`
	Unverifiable   int    `json:"unverifiable"`
}

// A Result is what became of one challenge.
type Result struct {
	ID         string             `json:"id"`
	Verdict    tensorseed.Verdict `json:"verdict"`
	Attempts   int                `json:"attempts"`
	Comparison *Comparison        `json:"comparison,omitempty"`
	Means      []Float            `json:"attempt_mean_abs_dev"`
	Reason     string             `json:"reason,omitempty"`
	Signature  *Signature         `json:"signature,omitempty"`
	ElapsedMS  int64              `json:"elapsed_ms"`

	delay time.Duration // before the next attempt
}

// A Signature says whether an answer is verified, absent, invalid or unverifiable.
type Signature struct {
	Status string `json:"status"`
	Detail string `json:"detail,omitempty"`
}

func (s *Signature) failed() bool { return s != nil && (s.Status == "absent" || s.Status == "invalid") }

// decide tallies the challenges and applies the set rule, and then the claim's standing.
func (r *Report) decide(o Spot, now time.Time) {
	d := &r.Decision
	verdicts, signatures := map[tensorseed.Verdict]int{}, map[string]int{}
	var means []Float
	for i, c := range r.Challenges {
		r.Challenges[i].Means = append([]Float{}, c.Means...) // never null
		verdicts[c.Verdict]++
		if c.Signature != nil {
			signatures[c.Signature.Status]++
		}
		if c.Signature.failed() {
			d.SignatureFailures++
		} else if c.Comparison != nil {
			means = append(means, c.Comparison.Mean)
		}
	}
	r.Counts = Counts{verdicts[tensorseed.Pass], verdicts[tensorseed.Fail], verdicts[tensorseed.Inconclusive], verdicts[tensorseed.Unsupported]}
	d.Rule, d.Scored, d.Failed = "ts.set-decision/1", len(means), r.Counts.Fail-d.SignatureFailures
	if d.Scored > 0 {
		d.FailFraction, d.Median = round6(Float(d.Failed)/Float(d.Scored)), round6(median(means))
	}
	r.Verdict, d.Reason = r.rule()

	if o.Claim != nil || len(signatures) > 0 {
		r.Signatures = &Signatures{Verified: signatures["verified"], Invalid: signatures["invalid"], Absent: signatures["absent"], Unverifiable: signatures["unverifiable"]}
	}
	if c := o.Claim; c != nil {
		r.Signatures.ClaimSHA256, r.Signatures.ResponsePubkey, r.Signatures.SellerWallet = c.SHA256, c.ResponseKey.Pubkey, c.VerifiedWallet()
		switch r.Revocation = new(o.Revocations.Status(c, now)); {
		case r.Revocation.Status == tensorseed.Revoked:
			r.Verdict, d.Reason = tensorseed.Fail, "the claim was "+r.Revocation.Detail+"; "+d.Reason
		case r.Revocation.Status == tensorseed.Unreadable && r.Verdict == tensorseed.Pass:
			r.Verdict, d.Reason = tensorseed.Inconclusive, r.Revocation.Detail+"; "+d.Reason
		}
	}
}

func (r *Report) rule() (tensorseed.Verdict, string) {
	d, t, sent := r.Decision, r.Tolerance, len(r.Challenges)
	figures := fmt.Sprintf("%d of %d scored challenges outside tolerance (max %.4g%%), median deviation %.3f nats (max %v)",
		d.Failed, d.Scored, 100*t.FailFraction, d.Median, t.Median)
	switch {
	case d.SignatureFailures > 0:
		return tensorseed.Fail, fmt.Sprintf("%d of %d answers are not validly signed", d.SignatureFailures, sent)
	case r.Counts.Unsupported == sent:
		return tensorseed.Unsupported, "the endpoint returns no logprobs"
	case 2*d.Scored < sent:
		return tensorseed.Inconclusive, fmt.Sprintf("only %d of %d challenges were answered with logprobs", d.Scored, sent)
	case d.FailFraction > t.FailFraction || d.Median > t.Median:
		return tensorseed.Fail, figures
	}
	return tensorseed.Pass, figures
}
