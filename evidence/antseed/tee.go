package antseed

import (
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/internal/eth"
	"github.com/llmverify/llm-verify/evidence/tdx"
)

// TEEID is the scheme of AntSeed's own SDK: a TDX quote over the buyer's nonce
// and the seller's peer id, and the seller's signature over the evidence.
const TEEID = "antseed-verifier"

const teeVersion = "1.0.0"

// The names of the checks beside those of package tdx.
const (
	CheckNode     = "node_binding"
	CheckSeller   = "seller_bound"
	CheckChannel  = "channel_binding"
	CheckProvider = "provider_evidence"
)

// The capabilities that the scheme needs for a pass.
const (
	capNode  = "seller-node-tee-genuine"
	capBound = "seller-bound"
)

type challenge struct {
	Nonce []byte   `json:"nonce"`
	Caps  []string `json:"caps"`
}

type answer struct {
	Evidence map[string][]byte `json:"evidence"`
}

type nodeEvidence struct {
	Quote      []byte          `json:"quote"`
	Collateral json.RawMessage `json:"collateral,omitempty"`
	Log        tdx.Log         `json:"eventLog,omitempty"`
	AppCompose string          `json:"appCompose,omitempty"`
}

func teeInfo() Info {
	return Info{TEEID, "AntSeed TEE", teeVersion, "A TDX quote bound to a nonce and the peer, and the peer's signature."}
}

// ParsePeerID returns a peer id in its own spelling: 40 lowercase hex digits.
func ParsePeerID(text string) (string, error) {
	address, err := eth.ParseAddress(text)
	if err != nil {
		return "", errors.New("a peer id is the seller's wallet address: 40 hex digits")
	}
	return peerID(address), nil
}

func peerID(address eth.Address) string { return hex.EncodeToString(address[:]) }

func prefixed(data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)
}

// reportData is the scheme antseed-rd-v1, with the peer id as its only field.
func reportData(nonce []byte, peer eth.Address) [64]byte {
	return sha512.Sum512(slices.Concat([]byte("antseed-rd-v1"), prefixed(nonce), []byte{1}, prefixed(peer[:])))
}

// sellerDigest is what the seller signs. It covers all other evidence, known or not.
func sellerDigest(nonce []byte, items map[string][]byte, peer eth.Address) [32]byte {
	bundle := sha256.New()
	for _, id := range slices.Sorted(maps.Keys(items)) {
		if id != capBound {
			bundle.Write(append(prefixed([]byte(id)), prefixed(items[id])...))
		}
	}
	return eth.Keccak256(nonce, bundle.Sum(nil), []byte(peerID(peer)))
}

// A teeVerifier is the buyer's half of [TEEID].
type teeVerifier struct {
	// TDX judges the quote. If it has no collateral, the seller's is used.
	TDX tdx.Verifier
}

// Info implements [Verifier].
func (*teeVerifier) Info() Info { return teeInfo() }

// Verify implements [Verifier].
func (v *teeVerifier) Verify(ctx context.Context, t Target) (Result, error) {
	peer, err := eth.ParseAddress(t.PeerID)
	if err != nil {
		return Result{}, fmt.Errorf("%s needs the seller's peer id", TEEID)
	}
	items, err := askForEvidence(ctx, t)
	if err != nil {
		return Result{}, err
	}
	var checks evidence.Checks
	checks.Run(
		func(c *evidence.Checks) { v.node(ctx, c, items[capNode], reportData(t.Nonce[:], peer)) },
		func(c *evidence.Checks) {
			switch signer, err := eth.Recover(sellerDigest(t.Nonce[:], items, peer), items[capBound]); {
			case err != nil:
				c.Fail(CheckSeller, "%v", err)
			case signer != peer:
				c.Fail(CheckSeller, "the peer %s did not sign this evidence and nonce", peerID(peer))
			default:
				c.Pass(CheckSeller, "the peer %s signed this evidence and our nonce", peerID(peer))
			}
		},
		func(c *evidence.Checks) {
			c.Skip(CheckChannel, "the quote is bound to the peer, and not to this connection")
			c.Skip(CheckProvider, "the scheme says nothing of the model; the provider behind the node was not examined")
		},
	)
	return Result{checks.Require(tdx.CheckSignature, tdx.CheckTCB, CheckNode, CheckSeller), checks}, nil
}

func askForEvidence(ctx context.Context, t Target) (map[string][]byte, error) {
	body, err := json.Marshal(challenge{t.Nonce[:], []string{capNode, capBound}})
	if err != nil {
		return nil, err
	}
	resp, err := t.Fetch(ctx, evidence.Request{
		Method: http.MethodPost, URL: t.AttestPath, Header: http.Header{"Content-Type": {"application/json"}}, Body: body, Limit: maxBody,
	})
	var a answer
	switch {
	case err != nil:
		return nil, err
	case resp.Status != http.StatusOK:
		return nil, unsupported(&evidence.StatusError{URL: t.AttestPath, Status: resp.Status})
	case json.Unmarshal(resp.Body, &a) != nil || a.Evidence == nil:
		return nil, fmt.Errorf("%w: the answer at %s is not evidence", ErrUnsupported, t.AttestPath)
	}
	return a.Evidence, nil
}

// unsupported marks the errors that say there is nothing at an address.
func unsupported(err error) error {
	if evidence.IsNotFound(err) {
		return fmt.Errorf("%w: %w", ErrUnsupported, err)
	}
	return err
}

func (v *teeVerifier) node(ctx context.Context, c *evidence.Checks, item []byte, want [64]byte) {
	var node nodeEvidence
	switch err := json.Unmarshal(item, &node); {
	case item == nil:
		c.Fail(tdx.CheckSignature, "the seller sent no %s evidence", capNode)
		return
	case err != nil || node.Quote == nil:
		c.Unsure(tdx.CheckSignature, "the node's evidence holds no TDX quote that can be read; Confidential Space tokens are not supported")
		return
	}
	quotes := v.TDX.OrCollateral(node.Collateral)
	q, hardware := quotes.Verify(ctx, node.Quote)
	if *c = append(*c, hardware...); hardware.Get(tdx.CheckSignature).Outcome != evidence.Passed {
		return
	}
	c.Run(
		func(c *evidence.Checks) {
			_, software := quotes.Inspect(q, tdx.Software{Log: node.Log, AppCompose: node.AppCompose})
			*c = append(*c, software...)
		},
		func(c *evidence.Checks) {
			if q.ReportData != want {
				c.Fail(CheckNode, "the quote is not over our nonce and this peer")
				return
			}
			c.Pass(CheckNode, "the quote is over our nonce and this peer")
		},
	)
}
