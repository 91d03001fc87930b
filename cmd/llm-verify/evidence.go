package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/goccy/go-yaml"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/antseed"
	"github.com/llmverify/llm-verify/evidence/seal"
	"github.com/llmverify/llm-verify/evidence/tdx"
	"github.com/llmverify/llm-verify/evidence/weights"
)

// tdxFlags say which hardware and software to accept.
type tdxFlags struct {
	Collateral        string `placeholder:"FILE" xor:"collateral" help:"Intel's signed collateral for the platform. Without any, revocation and patch level are not checked."`
	CollateralService string `placeholder:"URL" xor:"collateral" help:"Fetch it from Intel's service (https://api.trustedservices.intel.com) or a cache of it."`
	TDXPolicy         string `name:"tdx-policy" placeholder:"FILE" help:"Allowed boot registers, compose hashes and TCB statuses, in JSON or YAML."`
}

func (f *tdxFlags) verifier(ctx context.Context) (v tdx.Verifier, err error) {
	if v.Policy, err = readEvidence(ctx, "--tdx-policy", f.TDXPolicy, parseTDXPolicy); err != nil {
		return v, err
	}
	if f.CollateralService != "" {
		if _, err := evidence.ParseURL(f.CollateralService); err != nil {
			return v, fmt.Errorf("--collateral-service: %w", err)
		}
		v.Collateral = tdx.Service(evidence.Over(nil), f.CollateralService)
		return v, nil
	}
	collateral, err := readEvidence(ctx, "--collateral", f.Collateral, tdx.ParseCollateral)
	v.Collateral = collateral.Source()
	return v, err
}

// parseTDXPolicy refuses an unknown key, since a misspelt allow-list would check nothing.
func parseTDXPolicy(data []byte) (p tdx.Policy, err error) {
	if err := yaml.UnmarshalWithOptions(data, &p, yaml.Strict()); err != nil {
		return p, errors.New(yaml.FormatError(err, false, false))
	}
	if p.Root == "" && len(p.Statuses)+len(p.Images)+len(p.Composes) == 0 {
		return p, errors.New("it sets none of root, tcb_statuses, images and compose_hashes")
	}
	return p, p.Validate()
}

// verifierFlags are the buyer's policy in AntSeed's AIP-3.
type verifierFlags struct {
	Verifiers       []string `placeholder:"ID" help:"The verifiers to use, best first: antseed-verifier, seal-node (default: whichever the seller offers)."`
	RequireVerifier bool     `help:"Refuse a seller that no verifier verifies."`
	NoVerifier      bool     `help:"Run no verifier."`
	PeerID          string   `name:"peer-id" placeholder:"ADDRESS" help:"The seller's AntSeed peer id, which antseed-verifier needs."`
}

func (f *verifierFlags) policy() (p antseed.Policy, peer string, err error) {
	p = antseed.Policy{Require: f.RequireVerifier, Off: f.NoVerifier}
	for _, id := range f.Verifiers {
		p.Verifiers = append(p.Verifiers, strings.ToLower(strings.TrimSpace(id)))
	}
	if f.PeerID != "" {
		if peer, err = antseed.ParsePeerID(strings.TrimSpace(f.PeerID)); err != nil {
			return p, "", fmt.Errorf("--peer-id: %w", err)
		}
	}
	return p, peer, nil
}

// hubAt returns the Hub at an address. HF_TOKEN goes only to Hugging Face, or to the HF_ENDPOINT beside it.
func hubAt(address string) (*weights.Hub, error) {
	if _, err := evidence.ParseURL(address); err != nil {
		return nil, fmt.Errorf("--hub: %w", err)
	}
	hub := &weights.Hub{Fetch: evidence.Over(nil), Base: address}
	if at := origin(address); at == "https://huggingface.co" || at != "" && at == origin(os.Getenv("HF_ENDPOINT")) {
		hub.Token = strings.TrimSpace(os.Getenv("HF_TOKEN"))
	}
	return hub, nil
}

// evidenceFlags are run's.
type evidenceFlags struct {
	Verifier    verifierFlags `embed:""`
	TDX         tdxFlags      `embed:""`
	ReceiptKey  []string      `placeholder:"KEY" help:"Accept only receipts signed with this Ed25519 key (default: those that the lane publishes)."`
	TLSKey      string        `name:"tls-key" placeholder:"SHA256" help:"Trust only this TLS key for the lane, as attest prints it for a SEAL node."`
	Hub         string        `placeholder:"URL" help:"Look the lane's weights digest up at https://huggingface.co or a mirror (default: nowhere)."`
	WeightsPeer []string      `placeholder:"URL" sep:"none" help:"Another node whose digest for the model to compare. Repeatable."`
}

func (f *evidenceFlags) apply(ctx context.Context, cfg *llmverify.Config) (err error) {
	pins, sources := &cfg.Pins, &cfg.Sources
	if pins.Verifiers, pins.PeerID, err = f.Verifier.policy(); err != nil {
		return err
	}
	quotes, err := f.TDX.verifier(ctx)
	if err != nil {
		return err
	}
	pins.TDX, sources.Collateral = quotes.Policy, quotes.Collateral
	if pins.ReceiptKeys, err = parseEach("--receipt-key", f.ReceiptKey, seal.ParseKey); err != nil {
		return err
	}
	if f.Hub != "" {
		if sources.Hub, err = hubAt(f.Hub); err != nil {
			return err
		}
	}
	peers, err := parseEach("--weights-peer", f.WeightsPeer, evidence.Root)
	if len(peers) > 0 {
		sources.Peers = func(ctx context.Context, model string) []weights.Offer {
			return weights.FetchOffers(ctx, evidence.Over(nil), peers, model)
		}
	}
	if err == nil && f.TLSKey != "" {
		cfg.Transport, err = pinTLSKey(cfg.Transport, origin(cfg.Lane.URL), tdx.BareHash(f.TLSKey))
	}
	return err
}
