package seal

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/llmverify/llm-verify/evidence"
)

// ReceiptPath returns the path that a receipt's id follows, on a node or a router.
func ReceiptPath(node bool) string {
	if node {
		return "/v1/receipts/"
	}
	return "/api/v1/receipts/"
}

// A Router reads what a SEAL router publishes. None of it needs a credential.
type Router struct {
	Fetch evidence.Fetch
	// Base is the router's address, without a path.
	Base string
}

func (r Router) get(ctx context.Context, path string) ([]byte, error) {
	resp, err := r.Fetch.Get(ctx, evidence.Request{URL: strings.TrimRight(r.Base, "/") + path})
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}

func getParsed[T any](ctx context.Context, r Router, path string, parse func([]byte) (T, error)) (value T, err error) {
	body, err := r.get(ctx, path)
	if err != nil {
		return value, err
	}
	return parse(body)
}

// Keys returns every key that the router has signed with.
func (r Router) Keys(ctx context.Context) ([]Key, error) {
	return getParsed(ctx, r, KeysPath, ParseKeys)
}

// Receipt returns the receipt with this id.
func (r Router) Receipt(ctx context.Context, id string) (*Receipt, error) {
	return getParsed(ctx, r, ReceiptPath(false)+url.PathEscape(id), ParseReceipt)
}

// Proof returns the Merkle path of a router's or a node's receipt.
func (r Router) Proof(ctx context.Context, receipt *Receipt) (*Proof, error) {
	path := ReceiptPath(false) + url.PathEscape(receipt.ID()) + "/proof"
	if receipt.FromNode() {
		path = "/api/v1/host-anchors/proof/" + receipt.Leaves()[0].String()
	} else if receipt.V2 == nil {
		path += "?v=1"
	}
	return getParsed(ctx, r, path, ParseProof)
}

// Bundles returns a provider's measurement bundles.
func (r Router) Bundles(ctx context.Context, provider string) ([]*Bundle, error) {
	return getParsed(ctx, r, "/api/v1/measurements/bundles/"+url.PathEscape(provider), ParseBundles)
}

// BundleKey returns, in PEM, the key with which the router says that bundles are signed.
func (r Router) BundleKey(ctx context.Context) ([]byte, error) {
	return getParsed(ctx, r, "/api/v1/measurements/key", func(body []byte) ([]byte, error) {
		var key struct {
			PEM string `json:"public_key_pem"`
		}
		if err := json.Unmarshal(unwrap(body), &key); err != nil {
			return nil, fmt.Errorf("read the measurement key: %w", err)
		}
		return []byte(key.PEM), nil
	})
}
