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
	collateralFlags
	tdxPolicyFlag
}

func (f *tdxFlags) verifier(ctx context.Context) (v tdx.Verifier, err error) {
	if v.Policy, err = f.policy(ctx); err == nil {
		v.Collateral, err = f.source(ctx)
	}
	return v, err
}

type collateralFlags struct {
	Collateral        string `placeholder:"FILE" xor:"collateral" help:"Intel's signed collateral for the platform. Without any, revocation and patch level are not checked."`
	CollateralService string `placeholder:"URL" xor:"collateral" help:"Fetch it from Intel's service (https://api.trustedservices.intel.com) or a cache of it."`
}

func (f *collateralFlags) source(ctx context.Context) (tdx.Source, error) {
	if f.CollateralService == "" {
		collateral, err := readEvidence(ctx, "--collateral", f.Collateral, tdx.ParseCollateral)
		return collateral.Source(), err
	}
	if _, err := evidence.ParseURL(f.CollateralService); err != nil {
		return nil, fmt.Errorf("--collateral-service: %w", err)
	}
	return tdx.Service(evidence.Over(nil), f.CollateralService), nil
}

type tdxPolicyFlag struct {
	TDXPolicy string `name:"tdx-policy" placeholder:"FILE" help:"Allowed boot registers, compose hashes and TCB statuses, in JSON or YAML."`
}

func (f *tdxPolicyFlag) policy(ctx context.Context) (tdx.Policy, error) {
	return readEvidence(ctx, "--tdx-policy", f.TDXPolicy, parseTDXPolicy)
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
	Verifier   verifierFlags `embed:""`
	TDX        tdxPolicyFlag `embed:""`
	ReceiptKey []string      `placeholder:"KEY" help:"Accept only receipts signed with this Ed25519 key (default: those that the lane publishes)."`
	Sources    sourceFlags   `embed:""`
}

func (f *evidenceFlags) apply(ctx context.Context, cfg *llmverify.Config) (err error) {
	pins := &cfg.Pins
	if pins.Verifiers, pins.PeerID, err = f.Verifier.policy(); err != nil {
		return err
	}
	if pins.TDX, err = f.TDX.policy(ctx); err != nil {
		return err
	}
	if pins.ReceiptKeys, err = parseEach("--receipt-key", f.ReceiptKey, seal.ParseKey); err != nil {
		return err
	}
	return f.Sources.apply(ctx, cfg)
}

// sourceFlags are those that replay --live needs again: anyone can edit a
// report, so it never chooses a host to ask or a TLS key to trust.
type sourceFlags struct {
	Collateral  collateralFlags `embed:""`
	TLSKey      string          `name:"tls-key" placeholder:"SHA256" help:"Trust only this TLS key for the lane, as attest prints it for a SEAL node."`
	Hub         string          `placeholder:"URL" help:"Look the lane's weights digest up at https://huggingface.co or a mirror (default: nowhere)."`
	WeightsPeer []string        `placeholder:"URL" sep:"none" help:"Another node whose digest for the model to compare. Repeatable."`
}

func (f *sourceFlags) apply(ctx context.Context, cfg *llmverify.Config) (err error) {
	sources := &cfg.Sources
	if sources.Collateral, err = f.Collateral.source(ctx); err != nil {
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
