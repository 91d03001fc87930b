package antseed

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/internal/eth"
	"github.com/llmverify/llm-verify/evidence/tdx"
)

// A TEEProver is the seller's half of [TEEID].
type TEEProver struct {
	// Key is the seller's wallet key.
	Key *secp256k1.PrivateKey
	// Quote asks the hardware for a quote.
	Quote func(ctx context.Context, reportData [64]byte) ([]byte, error)
	// Software and Collateral are optional, and are sent with each quote.
	Software   tdx.Software
	Collateral *tdx.Collateral
}

// Info implements [Prover].
func (*TEEProver) Info() Info { return teeInfo() }

// PeerID returns the id that follows from the key.
func (p *TEEProver) PeerID() string { return peerID(eth.AddressOf(p.Key.PubKey())) }

// Prove implements [Prover].
func (p *TEEProver) Prove(ctx context.Context, req evidence.Request) (*evidence.Response, error) {
	header := http.Header{"Content-Type": {"application/json"}}
	var c challenge
	if readable := json.Unmarshal(req.Body, &c) == nil; !readable || len(c.Nonce) != 32 {
		return &evidence.Response{Status: http.StatusBadRequest, Header: header, Body: []byte(`{"error":{"message":"Send a nonce of 32 bytes."}}`)}, nil
	}
	peer := eth.AddressOf(p.Key.PubKey())
	quote, err := p.Quote(ctx, reportData(c.Nonce, peer))
	if err != nil {
		return nil, fmt.Errorf("make a quote: %w", err)
	}
	node := nodeEvidence{Quote: quote, Log: p.Software.Log, AppCompose: p.Software.AppCompose}
	if p.Collateral != nil {
		if node.Collateral, err = json.Marshal(p.Collateral); err != nil {
			return nil, err
		}
	}
	item, err := json.Marshal(node)
	if err != nil {
		return nil, err
	}
	items := map[string][]byte{capNode: item}
	items[capBound] = eth.Sign(p.Key, sellerDigest(c.Nonce, items, peer))
	body, err := json.Marshal(answer{items})
	return &evidence.Response{Status: http.StatusOK, Header: header, Body: body}, err
}
