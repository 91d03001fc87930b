package seal

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/internal/eth"
)

// registration compares a router's key with its record on chain, which alone shows revocation.
func (v *Verifier) registration(ctx context.Context, c *evidence.Checks, r *Receipt, key *Key) {
	if r.FromNode() {
		return
	}
	if v.Anchors == nil || key == nil {
		c.Skip(CheckKeyOnChain, "needs the key and a pinned contract, so revocation is unknown")
		return
	}
	record, err := v.Anchors.call(ctx, "signingKeys(bytes8)", 3, wordOf(key.ID()))
	if err != nil {
		c.Unsure(CheckKeyOnChain, "%v", err)
		return
	}
	switch revoked := time.Unix(record[2].number(), 0).UTC(); {
	case record[0] == Hash{}:
		c.Unsure(CheckKeyOnChain, "key %s is not registered in the pinned contract", key.ID())
	case record[0] != Hash(key.Public):
		c.Fail(CheckKeyOnChain, "the contract holds another key under the id %s", key.ID())
	case record[2] == Hash{}:
		c.Pass(CheckKeyOnChain, "key %s is registered and not revoked", key.ID())
	case r.Time().Before(revoked):
		c.Warn(CheckKeyOnChain, "the key was revoked later, at %s; only an anchor shows that the receipt was not backdated", stamp(revoked))
	default:
		c.Fail(CheckKeyOnChain, "the key was revoked at %s, before the receipt was issued", stamp(revoked))
	}
}

func inclusion(c *evidence.Checks, r *Receipt) {
	switch p := r.Proof; {
	case p == nil:
		c.Skip(CheckMerkle, "no proof was given")
	case p.Root == nil:
		c.Skip(CheckMerkle, "the receipt's hour has no root yet")
	case slices.ContainsFunc(r.Leaves(), func(leaf Hash) bool { return Climb(leaf, p.Path) == *p.Root }):
		c.Pass(CheckMerkle, "a path of %d steps leads from the receipt's leaf to the root %s", len(p.Path), p.Root)
	default:
		c.Fail(CheckMerkle, "the path does not lead from the receipt's leaf to the root %s", p.Root)
	}
}

// anchor looks for the proof's root on chain. Nothing that a router says makes a root anchored.
func (v *Verifier) anchor(ctx context.Context, c *evidence.Checks, r *Receipt) {
	// Whoever pins a contract has asked for this check.
	undone := c.Unsure
	if v.Anchors == nil {
		undone = c.Skip
	}
	p := r.Proof
	switch {
	case p == nil || p.Root == nil:
		undone(CheckAnchor, "there is no root to look for")
		return
	case p.Status == "local":
		undone(CheckAnchor, "the root is local: it is the router's own word, and is not anchored")
		return
	case p.Status != "confirmed" || cmp.Or(p.AnchorIndex, p.Index) == nil:
		undone(CheckAnchor, "the root's status is %.20q, so it is not anchored yet", p.Status)
		return
	case v.Anchors == nil:
		undone(CheckAnchor, "the router says that the root is on chain; pin a JSON-RPC address and contract to check")
		return
	}
	index := *cmp.Or(p.AnchorIndex, p.Index)
	function, rootAt := "anchors(uint256)", 0
	if r.FromNode() {
		function, rootAt = "attestedAnchors(uint256)", 1
	}
	record, err := v.Anchors.call(ctx, function, 4, word(index))
	switch {
	case err != nil:
		c.Unsure(CheckAnchor, "%v", err)
	case record[rootAt] == Hash{}:
		c.Unsure(CheckAnchor, "the pinned contract has no anchor %d, although the router calls it confirmed", index)
	case record[rootAt] != *p.Root:
		c.Fail(CheckAnchor, "anchor %d on chain has the root %s, not %s", index, record[rootAt], p.Root)
	case !r.FromNode():
		c.Pass(CheckAnchor, "anchor %d on chain has this root, for %s to %s", index,
			stamp(time.Unix(record[1].number(), 0)), stamp(time.Unix(record[2].number(), 0)))
	case record[2] != wordOf(r.V1.AttestationRef):
		c.Fail(CheckAnchor, "attested anchor %d is for another attestation, %s", index, record[2])
	case record[0] != eth.Keccak256([]byte(cmp.Or(v.Provider, p.Provider))):
		c.Fail(CheckAnchor, "attested anchor %d is not for the provider %.60q", index, cmp.Or(v.Provider, p.Provider))
	default:
		c.Pass(CheckAnchor, "attested anchor %d on chain has this root, provider and attestation", index)
	}
}

// registry compares a node's bindings with MeasurementRegistry's record. The
// contract's own isAttested is not used, since it ignores the compose hash.
func (v *Verifier) registry(ctx context.Context, c *evidence.Checks, b *Bindings, measured string) {
	if v.Registry == nil {
		c.Skip(CheckRegistry, "no MeasurementRegistry is pinned")
		return
	}
	if v.Provider == "" || measured == "" {
		c.Unsure(CheckRegistry, "needs the provider's id, and a quote that measures a compose hash")
		return
	}
	record, err := v.Registry.call(ctx, "measurements(bytes32,bytes32)", 6, eth.Keccak256([]byte(v.Provider)), wordOf(b.ImageDigest))
	switch {
	case err != nil:
		c.Unsure(CheckRegistry, "%v", err)
	case record[0] == Hash{}:
		c.Fail(CheckRegistry, "the image %.71s is not registered for %q", b.ImageDigest, v.Provider)
	case record[5] != Hash{}:
		c.Fail(CheckRegistry, "the registration of this image is revoked")
	case record[1] != wordOf(measured) || record[2] != wordOf(b.ModelDigest):
		c.Fail(CheckRegistry, "the image is registered with the compose hash %s and the model %s, which are not this node's", record[1], record[2])
	default:
		c.Pass(CheckRegistry, "the image, compose hash and model are registered for %q", v.Provider)
	}
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
