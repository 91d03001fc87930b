package antseed

import (
	"context"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/seal"
)

// Discover stands in for peer discovery where a seller is reached over plain
// HTTP, which has no capabilities. It returns those of the built-in verifiers
// among ids that the seller shows signs of, the first being the default. Each id
// costs one GET that makes no quote. Fetch is a [Peer]'s.
func Discover(ctx context.Context, fetch evidence.Fetch, ids ...string) ([]string, error) {
	var found []string
	for _, id := range ids {
		path := map[string]string{TEEID: AttestPath + "/", SEALID: seal.AttestPath}[id]
		if path == "" {
			continue
		}
		resp, err := fetch(ctx, evidence.Request{URL: path})
		if err != nil {
			return nil, err
		}
		// AIP-3 fixes the answer to an empty id.
		reserved := resp.Status == http.StatusNotFound && gjson.GetBytes(resp.Body, "error.code").Str == proverNotFound
		if id == TEEID && reserved || id == SEALID && gjson.GetBytes(resp.Body, "type").Str == seal.AttestationType {
			found = append(found, id)
		}
	}
	return Capabilities(found...)
}

// Candidates returns the ids worth discovering under the policy, best first.
// [TEEID] can reach no verdict without the seller's peer id.
func (p Policy) Candidates(peerID string) []string {
	switch {
	case p.Off || len(p.Verifiers) > 0:
		return p.Verifiers
	case peerID != "":
		return []string{TEEID, SEALID}
	}
	return []string{SEALID, TEEID}
}
