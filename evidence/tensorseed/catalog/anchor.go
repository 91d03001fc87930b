package catalog

import (
	"context"
	"errors"
	"fmt"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed/internal/canon"
	"github.com/llmverify/llm-verify/evidence/tensorseed/internal/chia"
)

const (
	anchorKey = "ts/v1/file-head"
	maxProof  = 1 << 20
)

// An Anchor is the revision that the catalog's Chia store names, with the coin
// that holds the store. As in Tensorseed, the coin's descent from the store's
// launcher is not checked.
type Anchor struct {
	Revision      uint64
	Root          string
	DataLayerRoot string
	CoinID        string
	Coin          CoinState
	ProofURL      string
	CheckedBy     []string // the coin endpoints that answered

	puzzle chia.Hash
}

// Covers returns an [ErrUnanchored] unless this is exactly the anchored revision.
func (a *Anchor) Covers(revision uint64, root string) error {
	if a.Revision != revision || a.Root != root {
		return fmt.Errorf("%w: the head is revision %d with root %s, and the chain has revision %d with root %s",
			ErrUnanchored, revision, root, a.Revision, a.Root)
	}
	return nil
}

// Anchor finds the best proof among the pin's sources: an unspent coin before a
// recently spent one, then the higher revision.
func (cl Client) Anchor(ctx context.Context, pin Pin) (*Anchor, error) {
	if pin.StoreID == "" {
		return nil, fmt.Errorf("no store id is pinned for catalog %s", pin.Name)
	}
	var best *Anchor
	var errs []error
	for _, source := range pin.Sources {
		a, err := cl.anchorAt(ctx, pin, pin.url(source, "chain-proof.json"))
		switch {
		case err != nil:
			errs = append(errs, err)
		case best == nil, best.Coin.Spent && !a.Coin.Spent, best.Coin.Spent == a.Coin.Spent && a.Revision > best.Revision:
			best = a
		}
	}
	if best == nil {
		return nil, errors.Join(errs...)
	}
	return best, nil
}

func (cl Client) anchorAt(ctx context.Context, pin Pin, url string) (*Anchor, error) {
	resp, err := cl.Fetch.Get(ctx, evidence.Request{URL: url, Limit: maxProof})
	if err != nil {
		return nil, err
	}
	a, err := pin.verifyProof(resp.Body)
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %w", url, ErrUnanchored, err)
	}
	a.ProofURL = url
	return a, cl.askCoin(ctx, a)
}

// verifyProof checks all that needs no chain: the signed anchor, and its path
// to the DataLayer root.
func (p Pin) verifyProof(data []byte) (*Anchor, error) {
	var proof struct {
		Schema      string    `json:"schema"`
		StoreID     chia.Hash `json:"store_id"`
		CoinID      chia.Hash `json:"coin_id"`
		InnerPuzzle chia.Hash `json:"inner_puzzle_hash"`
		NodeHash    chia.Hash `json:"node_hash"`
		Layers      []layer   `json:"layers"`
		Entry       Entry     `json:"entry"`
	}
	if err := canon.Strict(data, &proof); err != nil {
		return nil, err
	}
	if proof.Schema != "ts.chainproof/1" || proof.Entry.Key != anchorKey {
		return nil, fmt.Errorf("%q for entry %q is not a chain proof", proof.Schema, proof.Entry.Key)
	}
	if proof.StoreID.String() != p.StoreID {
		return nil, fmt.Errorf("the proof is for store %s, not the pinned %s", proof.StoreID, p.StoreID)
	}
	if err := p.verifyEntry(proof.Entry); err != nil {
		return nil, err
	}
	var named link
	if err := decode(proof.Entry, "ts.fileanchor/1", &named); err != nil {
		return nil, err
	}
	if named.Catalog != p.Name {
		return nil, fmt.Errorf("the anchor names catalog %q", named.Catalog)
	}
	envelope, err := canon.Marshal(proof.Entry)
	if err != nil {
		return nil, err
	}
	if chia.Leaf([]byte(anchorKey), envelope) != proof.NodeHash {
		return nil, errors.New("node_hash is not the hash of the anchor")
	}
	root, err := fold(proof.NodeHash, proof.Layers)
	if err != nil {
		return nil, err
	}
	return &Anchor{
		Revision: named.Revision, Root: named.Root, DataLayerRoot: root.String(), CoinID: proof.CoinID.String(),
		puzzle: chia.StorePuzzle(proof.StoreID, root, proof.InnerPuzzle),
	}, nil
}

// A layer is one step of an inclusion proof. Side 0 puts the other hash on the left.
type layer struct {
	Side     uint8     `json:"other_hash_side"`
	Other    chia.Hash `json:"other_hash"`
	Combined chia.Hash `json:"combined_hash"`
}

func fold(node chia.Hash, layers []layer) (chia.Hash, error) {
	for i, l := range layers {
		if l.Side == 0 {
			node = chia.Pair(l.Other, node)
		} else {
			node = chia.Pair(node, l.Other)
		}
		if l.Side > 1 || node != l.Combined {
			return node, fmt.Errorf("layer %d of the inclusion proof does not hold", i)
		}
	}
	return node, nil
}
