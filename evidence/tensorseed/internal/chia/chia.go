// Package chia computes the Chia hashes that tie a DataLayer store's contents to a coin.
package chia

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"math/big"
	"slices"
	"strings"
)

// A Hash is 32 bytes, written in hex with or without 0x.
type Hash [32]byte

// ParseHash reads a Hash.
func ParseHash(text string) (Hash, error) {
	raw, err := hex.DecodeString(strings.TrimPrefix(text, "0x"))
	if err != nil || len(raw) != len(Hash{}) {
		return Hash{}, errors.New("a hash is not 64 hex digits")
	}
	return Hash(raw), nil
}

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (h Hash) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (h *Hash) UnmarshalText(text []byte) (err error) {
	*h, err = ParseHash(string(text))
	return err
}

// The tree hashes of the standard puzzles that a DataLayer store is made of.
const (
	singletonTopLayer = "7faa3253bfddd1e0decb0906b2dc6247bbc4cf608f58345d173adb63e8b47c9f"
	singletonLauncher = "eff07522495060c066f66f32acc2a77e3a3e737aca8baea4d1a64ea4cdc13da9"
	nftStateLayer     = "a04d9f57764f54a43e4030befb4d80026e870519aaa66334aef8304f5d0393c2"
)

func atom(value ...byte) Hash { return sha256.Sum256(append([]byte{1}, value...)) }

// Pair returns the tree hash of a node with two children.
func Pair(left, right Hash) Hash { return sha256.Sum256(slices.Concat([]byte{2}, left[:], right[:])) }

// Leaf returns the tree hash of one key and value of a store.
func Leaf(key, value []byte) Hash { return Pair(atom(key...), atom(value...)) }

// curry returns the tree hash of (a (q . module) (c (q . arg) ... 1)).
func curry(module Hash, args ...Hash) Hash {
	const quote, apply, cons = 1, 2, 4
	call := func(op byte, quoted, rest Hash) Hash {
		return Pair(atom(op), Pair(Pair(atom(quote), quoted), Pair(rest, atom())))
	}
	env := atom(1)
	for _, arg := range slices.Backward(args) {
		env = call(cons, arg, env)
	}
	return call(apply, module, env)
}

// StorePuzzle returns the puzzle hash of the coin that holds a store at root.
func StorePuzzle(store, root, innerPuzzle Hash) Hash {
	top, _ := ParseHash(singletonTopLayer)
	launcher, _ := ParseHash(singletonLauncher)
	layer, _ := ParseHash(nftStateLayer)
	updater := atom(0x0b)
	host := curry(layer, atom(layer[:]...), Pair(atom(root[:]...), atom()), atom(updater[:]...), innerPuzzle)
	return curry(top, Pair(atom(top[:]...), Pair(atom(store[:]...), atom(launcher[:]...))), host)
}

// A Coin is as a full node's RPC gives it.
type Coin struct {
	Parent Hash   `json:"parent_coin_info"`
	Puzzle Hash   `json:"puzzle_hash"`
	Amount uint64 `json:"amount"`
}

// ID returns the coin's name. The amount enters as a minimal signed integer.
func (c Coin) ID() Hash {
	amount := new(big.Int).SetUint64(c.Amount).Bytes()
	if len(amount) > 0 && amount[0] >= 0x80 {
		amount = append([]byte{0}, amount...)
	}
	return sha256.Sum256(slices.Concat(c.Parent[:], c.Puzzle[:], amount))
}
