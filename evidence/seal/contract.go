package seal

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/internal/eth"
)

// A Contract is a deployment that the user has pinned. The chain and contract
// that a proof names are only the router's word, and are never used.
type Contract struct {
	fetch   evidence.Fetch
	rpc     string
	address eth.Address
}

// NewContract returns the contract at address, read through the JSON-RPC server rpc.
func NewContract(fetch evidence.Fetch, rpc, address string) (*Contract, error) {
	if _, err := evidence.ParseURL(rpc); err != nil {
		return nil, fmt.Errorf("the JSON-RPC address: %w", err)
	}
	parsed, err := eth.ParseAddress(address)
	if err != nil {
		return nil, errors.New("a contract's address is 0x and 40 hex digits")
	}
	return &Contract{fetch, rpc, parsed}, nil
}

// call makes an eth_call whose arguments and results are all one word long.
// These contracts answer an unknown key with zeros.
func (c *Contract) call(ctx context.Context, function string, results int, args ...Hash) ([]Hash, error) {
	selector := eth.Keccak256([]byte(function))
	data := selector[:4:4]
	for _, arg := range args {
		data = append(data, arg[:]...)
	}
	type call struct {
		To   string `json:"to"`
		Data string `json:"data"`
	}
	resp, err := c.fetch.PostJSON(ctx, c.rpc, struct {
		Version string `json:"jsonrpc"`
		ID      int    `json:"id"`
		Method  string `json:"method"`
		Params  [2]any `json:"params"`
	}{"2.0", 1, "eth_call", [2]any{call{c.address.String(), "0x" + hex.EncodeToString(data)}, "latest"}})
	if err != nil {
		// The address often holds an API key.
		if inner, ok := errors.AsType[*url.Error](err); ok {
			err = inner.Err
		}
		return nil, fmt.Errorf("the JSON-RPC server: %s", strings.ReplaceAll(err.Error(), c.rpc, "its answer"))
	}
	var answer struct {
		Result string
		Error  *struct{ Message string }
	}
	if err := json.Unmarshal(resp.Body, &answer); err != nil {
		return nil, fmt.Errorf("the JSON-RPC server answered HTTP %d, and not with JSON-RPC", resp.Status)
	}
	if answer.Error != nil {
		return nil, fmt.Errorf("the JSON-RPC server says %.120q", answer.Error.Message)
	}
	raw, err := eth.DecodeHex(answer.Result)
	if err != nil || len(raw) != results*len(Hash{}) {
		return nil, fmt.Errorf("%s does not answer %s: check the address and the chain", c.address, function)
	}
	words := make([]Hash, results)
	for i := range words {
		words[i] = Hash(raw[i*len(Hash{}):])
	}
	return words, nil
}

func word(n uint64) (h Hash) {
	binary.BigEndian.PutUint64(h[24:], n)
	return h
}

func (h Hash) number() int64 { return int64(binary.BigEndian.Uint64(h[24:])) }

// wordOf returns a hash or id in hex as a word, padded on the right.
func wordOf(text string) (h Hash) {
	raw, _ := eth.DecodeHex(strings.TrimPrefix(text, "sha256:"))
	copy(h[:], raw)
	return h
}
