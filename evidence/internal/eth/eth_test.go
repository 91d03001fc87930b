package eth

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"

	"github.com/llmverify/llm-verify/internal/testenv"
)

func TestKeccakIsNotSHA3(t *testing.T) {
	if got := fmt.Sprintf("%x", Keccak256()); got != "c5d2460186f7233c927e7db2dcc703c0e500b653ca82273b7bfad8045d85a470" {
		t.Errorf("Keccak256() = %s", got)
	}
}

func TestPublishedSignature(t *testing.T) {
	text, err := os.ReadFile(testenv.Data(t, "vectors", "tensorseed", "upstream", "eip191_hello_hardhat0.txt"))
	if err != nil {
		t.Fatal(err)
	}
	got, err := RecoverPersonal([]byte("hello"), string(text))
	if err != nil || got.String() != "0xf39fd6e51aad88f6f4ce6ab8827279cfffb92266" {
		t.Errorf("recovered %v, %v", got, err)
	}
}

func TestSignatureForms(t *testing.T) {
	key := secp256k1.PrivKeyFromBytes([]byte("a wallet"))
	want, message := AddressOf(key.PubKey()), []byte("message")
	text := SignPersonal(key, message)
	if got, err := RecoverPersonal(message, strings.ToUpper(text[2:])); got != want {
		t.Errorf("upper case without 0x: %v, %v", got, err)
	}
	raw, _ := DecodeHex(text)
	raw[64] -= 27
	if got, err := Recover(personalHash(message), raw); got != want {
		t.Errorf("v of 0 or 1: %v, %v", got, err)
	}

	var s secp256k1.ModNScalar
	s.SetByteSlice(raw[32:64])
	s.Negate().PutBytesUnchecked(raw[32:64])
	raw[64] ^= 1
	if _, err := Recover(personalHash(message), raw); err == nil {
		t.Error("the high-s twin was accepted")
	}
}

// Both sides sign deterministically (RFC 6979), so the bytes must be equal.
func TestAgreesWithEthers(t *testing.T) {
	node := testenv.Program(t, "node")
	if exec.Command(node, "-e", `require.resolve("ethers")`).Run() != nil {
		testenv.Missing(t, "needs the npm package ethers on NODE_PATH")
	}
	out, err := exec.Command(node, "-e", `
		const { Wallet, id } = require("ethers");
		console.log(JSON.stringify(Array.from({ length: 20 }, (_, i) => {
			const key = id("wallet " + i), wallet = new Wallet(key);
			const message = i ? "tensorseed served-weights/1:\n" + "é中".repeat(i * i) : "";
			return { key, message, address: wallet.address, signature: wallet.signMessageSync(message) };
		})));`).Output()
	var cases []struct{ Key, Message, Address, Signature string }
	if err != nil || json.Unmarshal(out, &cases) != nil || len(cases) != 20 {
		t.Fatalf("ethers: %v: %s", err, out)
	}
	for _, c := range cases {
		want, _ := ParseAddress(c.Address)
		if got, err := RecoverPersonal([]byte(c.Message), c.Signature); err != nil || got != want {
			t.Errorf("recovered %v, %v; want %v", got, err, want)
		}
		key, _ := DecodeHex(c.Key)
		if got := SignPersonal(secp256k1.PrivKeyFromBytes(key), []byte(c.Message)); got != c.Signature {
			t.Errorf("signed %s, ethers signed %s", got, c.Signature)
		}
	}
}
