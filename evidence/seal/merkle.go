package seal

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/llmverify/llm-verify/evidence/internal/eth"
)

// A Hash is a node of an anchor's tree. As text it is 0x and 64 hex digits.
type Hash [32]byte

func (h Hash) String() string { return "0x" + hex.EncodeToString(h[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (h Hash) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (h *Hash) UnmarshalText(text []byte) error {
	raw, err := eth.DecodeHex(string(text))
	if err != nil || len(raw) != len(h) {
		return fmt.Errorf("%.24q is not a 32-byte hash", text)
	}
	*h = Hash(raw)
	return nil
}

// leafOf hashes twice, so that no leaf can pass for an inner node.
func leafOf(parts ...[]byte) Hash {
	inner := eth.Keccak256(parts...)
	return eth.Keccak256(inner[:])
}

func parent(a, b Hash) Hash {
	if bytes.Compare(a[:], b[:]) > 0 {
		a, b = b, a
	}
	return eth.Keccak256(a[:], b[:])
}

// Climb returns the root to which a path leads from a leaf.
func Climb(leaf Hash, path []Hash) Hash {
	for _, sibling := range path {
		leaf = parent(leaf, sibling)
	}
	return leaf
}

// Prove returns the root of the tree over leaves, and the path from the leaf at index.
func Prove(leaves []Hash, index int) (root Hash, path []Hash) {
	for len(leaves) > 1 {
		if index^1 < len(leaves) {
			path = append(path, leaves[index^1])
		}
		var level []Hash
		for ; len(leaves) > 1; leaves = leaves[2:] {
			level = append(level, parent(leaves[0], leaves[1]))
		}
		leaves, index = append(level, leaves...), index/2 // an odd node is promoted
	}
	return leaves[0], path
}

// A Proof is a router's account of where a receipt's leaf is anchored.
type Proof struct {
	// Root is nil until the receipt's hour has a tree.
	Root   *Hash  `json:"root"`
	Path   []Hash `json:"proof"`
	Status string `json:"status"`
	// AnchorIndex is the root's place on chain. A receipt's "anchor" member calls it Index.
	AnchorIndex *uint64 `json:"anchor_index,omitempty"`
	Index       *uint64 `json:"index,omitempty"`
	Provider    string  `json:"provider,omitempty"`
}

// ParseProof reads a router's answer to a request for a proof.
func ParseProof(data []byte) (*Proof, error) {
	var p Proof
	if err := json.Unmarshal(unwrap(data), &p); err != nil {
		return nil, fmt.Errorf("read the proof: %w", err)
	}
	if p.Root == nil && p.Status == "" {
		return nil, errors.New("not a proof: it has neither root nor status")
	}
	return &p, nil
}
