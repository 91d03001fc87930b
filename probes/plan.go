package probes

import (
	"math/rand/v2"
	"time"

	"github.com/llmverify/llm-verify/evidence/antseed"
	"github.com/llmverify/llm-verify/evidence/seal"
	"github.com/llmverify/llm-verify/evidence/tdx"
	"github.com/llmverify/llm-verify/evidence/tensorseed/challenge"
	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/meter/bpe"
	"github.com/llmverify/llm-verify/wire"
)

// A Plan is what was decided before the first request. It is recorded with the
// run, so that a replay judges by the facts and prices of that day.
type Plan struct {
	Seed    uint64    `json:"seed,string"`
	Started time.Time `json:"started"`
	Depth   Depth     `json:"depth"`

	// Address is the lane's base address, without credentials.
	Address string       `json:"address"`
	Dialect wire.Dialect `json:"protocol"`
	// Model is the name sent to the lane, and Claimed the model it is sold as.
	Model   string `json:"model"`
	Claimed string `json:"claimed_model"`
	// Keyed says that requests carry a credential.
	Keyed bool `json:"keyed"`

	// Facts describes the claimed model. Rates is nil when it has no known price.
	Facts meter.Model  `json:"facts"`
	Rates *meter.Rates `json:"rates,omitempty"`
	// Agreed says that Rates come from a contract, and are not a list price.
	Agreed bool `json:"agreed,omitempty"`

	// Alpha bounds the chance that the run's statistics accuse an honest lane.
	Alpha float64 `json:"alpha"`
	// Context is the prompt size to test up to, in tokens. Zero tests none.
	Context int `json:"context,omitempty"`

	// Ledger says that the supplier's ledger is to be read when the requests are done.
	Ledger bool `json:"ledger,omitempty"`

	// Reference is the hash of the stored reference, or Live, if the run has one.
	Reference string `json:"reference,omitempty"`
	// Slopes holds the tokens that the stored reference counted for some fixed texts.
	Slopes []int64 `json:"reference_slopes,omitempty"`
	// ChallengeSet is the hash of the Tensorseed reference set, if there is one.
	ChallengeSet string `json:"tensorseed_set_hash,omitempty"`

	// Pins is what the user trusts when the lane's signed evidence is checked.
	Pins Pins `json:"pins,omitzero"`
	// OwnPrices says that the user gave a price file, so Rates may be the agreed ones.
	OwnPrices bool `json:"own_prices,omitempty"`

	// Probes lists the selected probes, and Required those that must reach a result.
	Probes   []string `json:"probes"`
	Required []string `json:"required,omitempty"`

	Secrets `json:"-"`
}

// Live is the Reference of a plan that compares with an endpoint.
const Live = "live"

// Pins says what to accept in the evidence that a lane publishes. The zero
// value trusts Intel's root, takes the lane's word for its keys, and requires nothing.
type Pins struct {
	// Verifiers chooses an attestation scheme, and PeerID is the seller's AntSeed address.
	Verifiers antseed.Policy `json:"verifiers,omitzero"`
	PeerID    string         `json:"peer_id,omitempty"`
	TDX       tdx.Policy     `json:"tdx,omitzero"`
	// ReceiptKeys take the place of the keys that a SEAL router publishes.
	ReceiptKeys []seal.Key `json:"receipt_keys,omitempty"`
}

// Secrets are the inputs that a report does not carry. They are zero in a
// replay, which reads what came of them from the transcript's notes.
type Secrets struct {
	// Families makes the graded questions.
	Families []generator.Family
	// Tokenizer is the model's own, if the user named one.
	Tokenizer *bpe.Tokenizer
	// Challenges is the Tensorseed reference set, if the user named one.
	Challenges *challenge.Set
	// Salt goes into the hashes of private exchanges.
	Salt string
}

// Public returns a copy of the plan without its secrets.
func (p Plan) Public() *Plan {
	p.Secrets = Secrets{}
	return &p
}

// Rand returns the random stream with this name. Streams are independent, so
// drawing from one changes no other probe's questions.
func (p *Plan) Rand(name string) *rand.Rand { return generator.Rand(p.Seed, name) }

// A Depth is how much a run spends.
type Depth string

// The depths.
const (
	Fast     Depth = "fast"
	Balanced Depth = "balanced"
	Forensic Depth = "forensic"
)

// Pick returns the number given for this depth.
func (d Depth) Pick(fast, balanced, forensic int) int {
	switch d {
	case Fast:
		return fast
	case Forensic:
		return forensic
	default:
		return balanced
	}
}
