package sim

import (
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/seal"
	"github.com/llmverify/llm-verify/evidence/weights"
	"github.com/llmverify/llm-verify/wire"
)

func evidenceSigns() map[string]sign {
	get := func(c *client, path string) string {
		w := httptest.NewRecorder()
		c.lane.ServeHTTP(w, httptest.NewRequestWithContext(c.t.Context(), http.MethodGet, path, nil))
		return w.Body.String()
	}
	serves := func(path, text string) sign {
		return chat(func(c *client) bool { return strings.Contains(get(c, path), text) })
	}
	receipt := func(req wire.Request, check string, want evidence.Outcome) sign {
		return chat(func(c *client) bool {
			c.ask(story)
			r := c.ask(req)
			e := seal.Evidence{Response: seal.ReadResponse(r.header, []byte(r.body))}
			if e.Receipt, _ = e.Response.Receipt(); e.Receipt == nil {
				e.Receipt, _ = seal.ParseReceipt([]byte(get(c, seal.ReceiptPath(false)+r.ID)))
			}
			keys, _ := seal.ParseKeys([]byte(get(c, seal.KeysPath)))
			return e.Receipt != nil && (&seal.Verifier{Keys: keys}).VerifyReceipt(c.t.Context(), e).Get(check).Outcome == want
		})
	}
	return map[string]sign{
		"receipts":                  receipt(streamed(echo), seal.CheckChain, evidence.Passed),
		"bad-receipts=alter-chunk":  receipt(streamed(echo), seal.CheckResponse, evidence.Failed),
		"bad-receipts=cut-stream":   receipt(streamed(echo), seal.CheckResponse, evidence.Failed),
		"bad-receipts=pad-usage":    receipt(echo, seal.CheckTokens, evidence.Failed),
		"bad-receipts=wrong-key":    receipt(echo, seal.CheckSignature, evidence.Failed),
		"bad-receipts=unlisted-key": receipt(echo, seal.CheckKey, evidence.Failed),
		"bad-receipts=replay":       receipt(echo, seal.CheckResponse, evidence.Failed),
		"fake-enclave=dev":          serves(seal.AttestPath, "dev-simulated"),
		"fake-enclave=own-root":     serves(seal.AttestPath, "tdx-quote-v4"),
		"antseed":                   serves("/_antseed/attest/other", "prover_not_found"),
		"weights=supervised":        serves(weights.DetailsPath, "node_supervised"),
		"weights=runtime":           serves(weights.DetailsPath, "runtime_attested"),
		"weights=declared":          serves(weights.DetailsPath, "operator_declared"),
		"weights=pinned":            serves(weights.DetailsPath, "operator_pinned"),
		"weights=none":              serves(weights.DetailsPath, "no_local_weights"),
		"bad-weights=conflict":      serves(weights.DetailsPath, `"weights_declaration_conflict":true`),
		"bad-weights=mismatch":      serves(weights.DetailsPath, `"weights_registry_match":"mismatch"`),
		"bad-weights=stub":          serves(weights.DetailsPath, `"mode":"stub"`),
	}
}
