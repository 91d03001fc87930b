package weights

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tdx"
)

// attestationPath is where a confidential node publishes its evidence.
const attestationPath = "/v1/zs/attestation"

type attestation struct {
	Stub       bool            `json:"stub"`
	Report     []byte          `json:"cpu_report"`
	Log        tdx.Log         `json:"event_log"`
	AppCompose string          `json:"app_compose"`
	NodeKey    string          `json:"node_pubkey"`
	Models     json.RawMessage `json:"app_models"`
	Posture    *Posture        `json:"posture"`
	Nonce      string          `json:"nonce"`
	Collateral json.RawMessage `json:"collateral"`
}

// attest checks a confidential node's quote, and that its report data covers
// the model as advertised. It reports whether the digest is bound as measured
// by software that the user has allowed.
func (k *Checker) attest(ctx context.Context, base string, d *Details, m Model) (checks evidence.Checks, measured bool) {
	switch d.TEE.Mode {
	case "":
		checks.Skip(CheckBinding, "the node is not confidential, so nothing signs its digests")
		return checks, false
	case "stub":
		checks.Fail(CheckBinding, "the node's attestation is a stub, with no hardware behind it")
		return checks, false
	}
	b := Binding{OperatorID: d.OperatorID, NodeID: d.NodeID, Nonce: k.Nonce}
	if b.Nonce == [32]byte{} {
		rand.Read(b.Nonce[:])
	}
	var doc attestation
	resp, err := k.Fetch.Get(ctx, evidence.Request{URL: strings.TrimRight(base, "/") + attestationPath + "?nonce=" + hex.EncodeToString(b.Nonce[:])})
	if err == nil {
		err = json.Unmarshal(resp.Body, &doc)
	}
	switch {
	case err != nil:
		checks.Unsure(CheckBinding, "the attestation could not be read: %v", err)
		return checks, false
	case doc.Stub:
		checks.Fail(CheckBinding, "the node's attestation is a stub, with no hardware behind it")
		return checks, false
	case !tdx.IsQuote(doc.Report):
		checks.Unsure(CheckBinding, "the CPU report is not a TDX quote; SEV-SNP is not supported")
		return checks, false
	}
	quotes := k.TDX.OrCollateral(doc.Collateral)
	q, checks := quotes.Verify(ctx, doc.Report)
	if checks.Get(tdx.CheckSignature).Outcome != evidence.Passed {
		return checks, false
	}
	checks.Run(
		func(c *evidence.Checks) {
			_, software := quotes.Inspect(q, tdx.Software{Log: doc.Log, AppCompose: doc.AppCompose})
			*c = append(*c, software...)
		},
		func(c *evidence.Checks) { measured = doc.binds(c, q, &b, m) == Measured },
	)
	// Genuine hardware will sign whatever its software says.
	return checks, measured && checks.Require(tdx.CheckTCB, tdx.CheckRegisters, tdx.CheckCompose, CheckBinding) == evidence.Passed
}

// binds returns the state in which the quote binds the model, or 0.
func (doc *attestation) binds(c *evidence.Checks, q *tdx.Quote, b *Binding, m Model) State {
	if [32]byte(q.ReportData[32:]) == [32]byte{} {
		c.Skip(CheckBinding, "the node is older than the model binding")
		return 0
	}
	if doc.Models != nil {
		if err := json.Unmarshal(doc.Models, &b.Models); err != nil {
			c.Fail(CheckBinding, "the model list: %v", err)
			return 0
		}
	}
	b.NodeKey, b.Posture = doc.NodeKey, doc.Posture
	want, err := b.ReportData()
	i := slices.IndexFunc(b.Models, func(bound BoundModel) bool { return bound.ID == m.ID })
	switch {
	case err != nil:
		c.Fail(CheckBinding, "the model list: %v", err)
	case !strings.EqualFold(doc.Nonce, hex.EncodeToString(b.Nonce[:])):
		c.Fail(CheckBinding, "the attestation does not answer our nonce")
	case q.ReportData != want:
		c.Fail(CheckBinding, "the published model list, ids and key do not reproduce the quote's report data")
	case i < 0 || b.Models[i].Digest != m.Digest || b.Models[i].Source != m.Source:
		c.Unsure(CheckBinding, "the signed list differs from the details for this model; it may trail them by about 75 s, so ask again")
	default:
		state := b.Models[i].State
		c.Pass(CheckBinding, "a fresh quote binds this model and its digest as %s; the operator and node ids are the node's own word",
			[...]error{Measured: evidence.Reason("measured"), Pinned: evidence.Reason("declared"), Unverifiable: evidence.Reason("unverifiable")}[state])
		return state
	}
	return 0
}
