package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/seal"
)

// nodeFlags give the evidence about the SEAL node that signed a receipt.
type nodeFlags struct {
	Node        string    `placeholder:"URL" xor:"node,fresh" help:"The node, to attest now with a fresh nonce and its live TLS key."`
	Attestation string    `placeholder:"FILE" xor:"node" help:"Its saved boot attestation."`
	Fresh       string    `placeholder:"FILE" xor:"fresh" and:"nonce" help:"Its saved answer to --nonce."`
	Nonce       seal.Hash `placeholder:"HEX" and:"nonce" help:"The nonce that you sent for that."`
	ModelDigest string    `placeholder:"DIGEST" help:"The model that it must serve, as weights digest --seal prints it."`
	TDX         tdxFlags  `embed:""`
	Clock       clockFlag `embed:""`

	Provider  string `placeholder:"ID" help:"Its provider's id at the router."`
	Bundles   string `placeholder:"FILE" help:"The provider's measurement bundles."`
	BundleKey string `placeholder:"FILE" help:"The key that signs bundles, in PEM (default: the router's)."`
	Log       string `placeholder:"URL" xor:"log" help:"The Rekor server to find the bundle in."`
	LogEntry  string `placeholder:"FILE" xor:"log" help:"The bundle's saved Rekor entry."`
	LogKey    string `placeholder:"FILE" help:"The log's key, in PEM."`
}

// gather returns the node's evidence, or nil if none is named, and gives v the keys for it.
func (f *nodeFlags) gather(ctx context.Context, v *seal.Verifier, router *seal.Router) (*seal.Node, error) {
	if f.Node+f.Attestation == "" {
		if f.Fresh+f.Bundles+f.BundleKey+f.Log+f.LogEntry+f.LogKey != "" || f.TDX != (tdxFlags{}) {
			return nil, errors.New("the flags about a node need --node or --attestation")
		}
		return nil, nil
	}
	pem := func(data []byte) ([]byte, error) { _, err := seal.ParsePublicKey(data); return data, err }
	bundles, bundlesErr := readEvidence(ctx, "--bundles", f.Bundles, seal.ParseBundles)
	entries, entriesErr := readEvidence(ctx, "--log-entry", f.LogEntry, seal.ParseLogEntries)
	var keyErr, logKeyErr error
	v.BundleKey, keyErr = readEvidence(ctx, "--bundle-key", f.BundleKey, pem)
	v.LogKey, logKeyErr = readEvidence(ctx, "--log-key", f.LogKey, pem)
	if err := cmp.Or(bundlesErr, entriesErr, keyErr, logKeyErr); err != nil {
		return nil, err
	}
	n, err := f.attestations(ctx)
	if err != nil {
		return nil, err
	}
	if n.Bundles = bundles; f.Log != "" {
		n.Log = seal.Rekor(evidence.Over(nil), f.Log)
	} else if f.LogEntry != "" {
		n.Log = func(context.Context, string) ([]*seal.LogEntry, error) { return entries, nil }
	}
	if router != nil && f.Bundles == "" && f.Provider != "" {
		// A router with no measurement key has no such route.
		if n.Bundles, err = router.Bundles(ctx, f.Provider); err != nil && !evidence.IsNotFound(err) {
			return nil, unreachable("the measurement bundles", err)
		}
	}
	if router != nil && len(n.Bundles) > 0 && v.BundleKey == nil {
		if v.BundleKey, err = router.BundleKey(ctx); err != nil {
			return nil, unreachable("the measurement key", err)
		}
	}
	if len(n.Bundles) == 0 && f.BundleKey+f.Log+f.LogEntry+f.LogKey != "" {
		return nil, unreachable("a measurement bundle", errors.New("give --bundles, or --provider and a --router that has some"))
	}
	return n, nil
}

func (f *nodeFlags) attestations(ctx context.Context) (n *seal.Node, err error) {
	if f.Node == "" {
		n = &seal.Node{Nonce: f.Nonce}
		if n.Boot, err = readEvidence(ctx, "--attestation", f.Attestation, seal.ParseAttestation); err != nil {
			return nil, err
		}
		n.Fresh, err = readEvidence(ctx, "--fresh", f.Fresh, func(data []byte) (*seal.Attestation, error) {
			// SEAL's own recordings wrap the document.
			return seal.ParseAttestation([]byte(cmp.Or(gjson.GetBytes(data, "response").Raw, string(data))))
		})
		return n, err
	}
	root, err := evidence.Root(f.Node)
	if err != nil {
		return nil, fmt.Errorf("--node: %w", err)
	}
	var nonce [32]byte
	rand.Read(nonce[:])
	// Nothing secret is sent, and the quote says which key to trust.
	transport := selfSigned(func(string) error { return nil })
	defer transport.CloseIdleConnections()
	if n, err = seal.FetchNode(ctx, evidence.Over(transport), root, nonce); err != nil {
		return nil, unreachable("the node's attestation", err)
	}
	return n, nil
}
