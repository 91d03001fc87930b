package sim

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"
	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/evidence/antseed"
	"github.com/llmverify/llm-verify/evidence/seal/sealtest"
	"github.com/llmverify/llm-verify/evidence/tdx/tdxtest"
	"github.com/llmverify/llm-verify/evidence/weights"
)

// publications lists the evidence that an honest lane may publish.
func publications() []Behaviour {
	return []Behaviour{{
		Name: "receipts", About: "Is a SEAL router: each reply has a signed receipt with its usage and charge, and each chat stream a chunk chain.",
		controls: "signer",
		hooks:    hooks{admitting: func(c *call, _ value) { c.sign(c.lane.keys().router) }},
	}, {
		Name: "weights", About: "Publishes a weights digest at this trust tier, or says that it has none. The digest follows the lane's tier, and the owner its seed.",
		Variants: []string{"supervised", "runtime", "declared", "pinned", "none"}, controls: "weights",
		hooks: hooks{admitting: (*call).advertise},
	}, {
		Name: "antseed", About: "Answers AntSeed's attestation route from simulated hardware, whose peer id and root are published under /simulated/.",
		hooks: hooks{admitting: func(c *call, _ value) {
			if keys := c.lane.keys(); !c.describeHardware() && strings.HasPrefix(c.in.URL.Path, antseed.AttestPath) {
				in := c.in.Clone(c.in.Context())
				in.Body, c.done = io.NopCloser(bytes.NewReader(c.body)), true
				keys.seller.ServeHTTP(c.out.w, in)
			}
		}},
	}}
}

// badEvidence lists evidence that does not hold.
func badEvidence() []Behaviour {
	return []Behaviour{{
		Name: "fake-enclave", About: "Is a SEAL node in development mode, or one whose quotes chain to the root under /simulated/ and not to Intel's.",
		Variants: []string{"dev", "own-root"}, controls: "signer",
		hooks: hooks{admitting: func(c *call, v value) {
			if v.word == "dev" {
				c.sign(c.lane.keys().devNode)
			} else if !c.describeHardware() {
				c.sign(c.lane.keys().node)
			}
		}},
	}, {
		Name: "bad-receipts", About: "Cuts a stream, changes text or triples the prompt count after signing, signs with another key, or sends the first receipt every time. With a share, add receipts to sign the rest.",
		Variants: []string{
			string(sealtest.AlterChunk), string(sealtest.CutStream), string(sealtest.PadUsage),
			string(sealtest.WrongKey), string(sealtest.UnlistedKey), string(sealtest.Replay),
		},
		controls: "receipt-fault",
		hooks: hooks{admitting: func(c *call, v value) {
			if c.sign(c.lane.keys().router); c.out.signer != nil {
				c.out.signer.Fault = sealtest.Fault(v.word)
			}
		}},
	}, {
		Name: "bad-weights", About: "Publishes a digest that its runtime or its source repository contradicts, or a stub for an attestation.",
		Variants: []string{"conflict", "mismatch", "stub"}, controls: "weights",
		hooks: hooks{admitting: (*call).advertise},
	}}
}

// signers holds a lane's keys and simulated hardware, which are made when first needed.
type signers struct {
	once                  sync.Once
	router, node, devNode *sealtest.Issuer
	machine               *tdxtest.Machine
	prover                *antseed.TEEProver
	seller                *antseed.Seller
}

func (l *Lane) keys() *signers {
	s := &l.signers
	s.once.Do(func() {
		seed := fmt.Sprint("lane ", l.config.Seed)
		// A run judges by the time at which it began, which is before this.
		s.machine = tdxtest.New(time.Now().Add(-24 * time.Hour))
		s.router, s.node, s.devNode = sealtest.New(seed), sealtest.New(seed), sealtest.New(seed)
		s.node.Node, s.node.Quote, s.devNode.Node = true, s.machine.Quote, true
		s.node.Bindings.ComposeHash = "sha256:" + s.machine.Verifier().Composes[0]
		wallet := sha256.Sum256([]byte(seed))
		s.prover = &antseed.TEEProver{
			Key: secp256k1.PrivKeyFromBytes(wallet[:]), Software: s.machine.Software, Collateral: s.machine.Collateral(),
			Quote: func(_ context.Context, data [64]byte) ([]byte, error) { return s.machine.Quote(data), nil },
		}
		s.seller, _ = antseed.NewSeller(nil, s.prover) // its one id is valid
	})
	return s
}

// sign answers a request for one of the issuer's documents, or else has it sign the reply.
func (c *call) sign(issuer *sealtest.Issuer) {
	if c.out.signer != nil {
		return
	}
	if document := issuer.Document(c.in); document != nil {
		c.respond(http.StatusOK, "application/json", document)
		return
	}
	signer := issuer.Sign(c.out.w, c.in.URL.Path, c.body)
	signer.Cost = func() (sum decimal.Decimal) {
		for _, row := range c.rows {
			sum = sum.Add(row.Charge)
		}
		return sum
	}
	c.out.w, c.out.signer = signer, signer
}

// describeHardware answers a request for what a user must pin to accept the simulated machine.
func (c *call) describeHardware() bool {
	switch s := c.lane.keys(); c.in.URL.Path {
	case "/simulated/tdx-policy.json":
		publish(c, s.machine.Verifier().Policy)
	case "/simulated/collateral.json":
		publish(c, s.prover.Collateral)
	case "/simulated/peer-id":
		c.respond(http.StatusOK, "text/plain", []byte(s.prover.PeerID()))
	}
	return c.done
}

func publish(c *call, document any) {
	body, _ := json.Marshal(document) // each is plain data
	c.respond(http.StatusOK, "application/json", body)
}

func (c *call) advertise(v value) {
	if c.in.URL.Path != weights.DetailsPath {
		return
	}
	config := &c.lane.config
	file := []weights.Digest{weights.DigestOf([]byte(config.Model + " " + config.Tier))}
	setup := weights.Setup{Naming: weights.Naming{ID: config.Model, Declared: "hf:simulated/model"}}
	switch v.word {
	case "runtime":
		setup.Runtime = file
	case "declared":
		setup.Files = file
	case "pinned":
		setup.Pin = string(file[0])
	case "none":
		setup.Remote = true
	case "conflict":
		setup.Pin, setup.Runtime = string(file[0]), []weights.Digest{weights.DigestOf([]byte("a smaller file"))}
	default:
		setup.Supervised = file
	}
	model, _, _ := weights.Advertise(setup) // the source and the pin are well formed
	details := weights.Details{OperatorID: config.Seed, NodeID: 1, Owner: fmt.Sprint("owner-", config.Seed), Models: []weights.Model{model}}
	switch v.word {
	case "mismatch":
		details.Models[0].Match = weights.Mismatch
	case "stub":
		details.TEE.Mode = "stub"
	}
	publish(c, details)
}
