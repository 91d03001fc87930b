// Package eth has the parts of Ethereum that signed evidence uses: Keccak-256,
// addresses, and EIP-191 personal signatures.
package eth

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"
	"github.com/decred/dcrd/dcrec/secp256k1/v4/ecdsa"
	"golang.org/x/crypto/sha3"
)

// Keccak256 hashes the concatenation of parts. It is the original Keccak,
// whose padding differs from SHA3-256's.
func Keccak256(parts ...[]byte) (sum [32]byte) {
	h := sha3.NewLegacyKeccak256()
	for _, part := range parts {
		h.Write(part)
	}
	h.Sum(sum[:0])
	return sum
}

// DecodeHex reads hex of either case, with or without 0x.
func DecodeHex(text string) ([]byte, error) {
	return hex.DecodeString(strings.TrimPrefix(strings.ToLower(text), "0x"))
}

// An Address names a wallet.
type Address [20]byte

// ParseAddress reads 40 hex digits of either case, with or without 0x.
func ParseAddress(text string) (Address, error) {
	raw, err := DecodeHex(text)
	if err != nil || len(raw) != len(Address{}) {
		return Address{}, errors.New("a wallet address is 0x and 40 hex digits")
	}
	return Address(raw), nil
}

// AddressOf returns the address of a public key.
func AddressOf(key *secp256k1.PublicKey) Address {
	sum := Keccak256(key.SerializeUncompressed()[1:])
	return Address(sum[12:])
}

// String returns 0x and 40 lowercase hex digits.
func (a Address) String() string { return "0x" + hex.EncodeToString(a[:]) }

// personalHash returns the digest that personal_sign signs (EIP-191, version 0x45).
func personalHash(message []byte) [32]byte {
	return Keccak256([]byte("\x19Ethereum Signed Message:\n"+strconv.Itoa(len(message))), message)
}

// Recover returns the address whose key made signature over digest. The
// signature is r, s and v, where v is 0, 1, 27 or 28. A high s is refused
// (EIP-2), since anyone can derive one from a valid signature.
func Recover(digest [32]byte, signature []byte) (Address, error) {
	if len(signature) != 65 {
		return Address{}, fmt.Errorf("the signature has %d bytes, not 65", len(signature))
	}
	v := signature[64]
	if v < 2 {
		v += 27
	}
	if v != 27 && v != 28 {
		return Address{}, fmt.Errorf("the signature's v is %d, not 0, 1, 27 or 28", v)
	}
	var s secp256k1.ModNScalar
	if overflow := s.SetByteSlice(signature[32:64]); overflow || s.IsOverHalfOrder() {
		return Address{}, errors.New("the signature has a high s")
	}
	key, _, err := ecdsa.RecoverCompact(append([]byte{v}, signature[:64]...), digest[:])
	if err != nil {
		return Address{}, err
	}
	return AddressOf(key), nil
}

// RecoverPersonal returns the address that signed message with personal_sign,
// given the signature in hex.
func RecoverPersonal(message []byte, signature string) (Address, error) {
	raw, err := DecodeHex(signature)
	if err != nil {
		return Address{}, errors.New("the signature is not hex")
	}
	return Recover(personalHash(message), raw)
}

// Sign returns the signature over digest that [Recover] reads.
func Sign(key *secp256k1.PrivateKey, digest [32]byte) []byte {
	compact := ecdsa.SignCompact(key, digest[:], false)
	return append(compact[1:], compact[0])
}

// SignPersonal signs message as a wallet would, and returns 0x and 130 hex digits.
func SignPersonal(key *secp256k1.PrivateKey, message []byte) string {
	return "0x" + hex.EncodeToString(Sign(key, personalHash(message)))
}
