package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/antseed"
	"github.com/llmverify/llm-verify/evidence/seal"
	"github.com/llmverify/llm-verify/evidence/tdx"
)

type attestCmd struct {
	Address    string        `arg:"" optional:"" help:"The seller's address."`
	Verifier   verifierFlags `embed:""`
	Capability []string      `placeholder:"TEXT" help:"What the seller advertises, such as verifier.seal-node (default: found by asking it)."`
	Output     adviceFlags   `embed:""`

	TDX   tdxFlags  `embed:"" group:"What to accept"`
	Clock clockFlag `embed:"" group:"What to accept"`

	Quote      string `placeholder:"FILE" group:"A saved quote, in place of a seller" help:"A TDX quote: raw, hex or base64."`
	EventLog   string `placeholder:"FILE" group:"A saved quote, in place of a seller" help:"Its dstack event log."`
	AppCompose string `placeholder:"FILE" group:"A saved quote, in place of a seller" help:"Its app-compose.json."`
}

func (c *attestCmd) Run(ctx context.Context, con *console) error {
	policy, peerID, err := c.Verifier.policy()
	if err != nil {
		return err
	}
	quotes, err := c.TDX.verifier(ctx)
	if err != nil {
		return err
	}
	quotes.Now = c.Clock.At
	buyer, err := antseed.NewBuyer(policy, antseed.Curated(quotes))
	switch {
	case err != nil:
		return err
	case (c.Address == "") == (c.Quote == ""):
		return errors.New("give a seller's address, or --quote FILE")
	case c.Quote != "" && (policy.Off || len(policy.Verifiers)+len(c.Capability) > 0 || peerID != ""):
		return errors.New("a saved quote has no seller: leave out the verifier flags")
	case c.Quote != "":
		return c.checkQuote(ctx, con, quotes)
	case c.EventLog+c.AppCompose != "":
		return errors.New("--event-log and --app-compose go with --quote")
	}
	root, err := evidence.Root(c.Address)
	if err != nil {
		return err
	}

	// Nothing secret is sent, and the evidence says which key to trust.
	var liveKey atomic.Value
	transport := selfSigned(func(key string) error { liveKey.Store(key); return nil })
	defer transport.CloseIdleConnections()
	peer := antseed.Peer{ID: peerID, Capabilities: c.Capability, Fetch: antseed.OverHTTP(evidence.Over(transport), root)}
	if len(peer.Capabilities) == 0 {
		if peer.Capabilities, err = antseed.Discover(ctx, peer.Fetch, policy.Candidates(peerID)...); err != nil {
			return unreachable("an answer from the seller", err)
		}
	}
	out := attestOutput{Schema: evidenceSchema, Verdict: buyer.Attest(ctx, peer)}
	if out.Outcome == evidence.Passed && out.Claims.Get(seal.CheckTLS).Outcome == evidence.Passed {
		out.TLSKey, _ = liveKey.Load().(string)
	}
	if out.Claims == nil {
		out.Claims = evidence.Checks{}
	}
	if err := c.print(con, out); err != nil {
		return err
	}
	if !out.Route || out.Reason != "" && !out.Absent {
		return gate(out.Outcome)
	}
	return c.Output.exit(out.Outcome != evidence.Passed && !policy.Off)
}

type attestOutput struct {
	Schema int `json:"schema_version"`
	antseed.Verdict
	// TLSKey is the SHA-256 of the key that the quote binds and the connection proved.
	TLSKey string `json:"tls_key,omitempty"`
}

func (c *attestCmd) print(con *console, out attestOutput) error {
	if c.Output.JSON {
		return printJSON(con.out, out)
	}
	conclusion := summary(out.Outcome, out.Claims)
	if out.Reason != "" {
		conclusion = "NOT VERIFIED: " + out.Reason + "."
	}
	if out.Verifier != "" {
		conclusion += fmt.Sprintf(" Verifier: %s %s.", out.Verifier, out.Version)
	}
	printChecks(con.out, out.Claims, conclusion)
	switch {
	case out.Verifier == antseed.TEEID && c.Verifier.PeerID == "":
		printLine(con.out, "Give it with --peer-id.")
	case out.Outcome == evidence.NotChecked && out.Claims.Get(tdx.CheckSignature).Outcome == evidence.Passed && c.TDX.Collateral+c.TDX.CollateralService == "":
		printLine(con.out, "Give --collateral-service or --collateral to check revocation and the patch level.")
	case out.TLSKey != "":
		printLine(con.out, "To audit this node, give run --tls-key %s", out.TLSKey)
	}
	if out.Route && out.Outcome != evidence.Passed && !c.Verifier.NoVerifier {
		printLine(con.out, "This is advice; --require-verifier refuses such a seller.")
	}
	return nil
}

func (c *attestCmd) checkQuote(ctx context.Context, con *console, quotes tdx.Verifier) error {
	raw, err := readEvidence(ctx, "--quote", c.Quote, decodeQuote)
	if err != nil {
		return err
	}
	log, err := readEvidence(ctx, "--event-log", c.EventLog, func(data []byte) (log tdx.Log, err error) {
		err = json.Unmarshal(data, &log)
		return log, err
	})
	if err != nil {
		return err
	}
	compose, err := readEvidence(ctx, "--app-compose", c.AppCompose, verbatim)
	if err != nil {
		return err
	}
	out := struct {
		Schema int `json:"schema_version"`
		antseed.Result
		ReportData string     `json:"report_data,omitempty"`
		Image      *tdx.Image `json:"image,omitempty"`
		Compose    string     `json:"compose_hash,omitempty"`
	}{Schema: evidenceSchema}
	q, checks := quotes.Verify(ctx, raw)
	if checks.Get(tdx.CheckSignature).Outcome == evidence.Passed {
		out.ReportData, out.Image = hex.EncodeToString(q.ReportData[:]), &tdx.Image{MRTD: q.MRTD, RTMR0: q.RTMR[0], RTMR1: q.RTMR[1], RTMR2: q.RTMR[2]}
		checks.Run(func(all *evidence.Checks) {
			var software evidence.Checks
			out.Compose, software = quotes.Inspect(q, tdx.Software{Log: log, AppCompose: string(compose)})
			*all = append(*all, software...)
		}, func(all *evidence.Checks) {
			all.Skip("report_data", "a saved quote could be anyone's; it commits to %s", out.ReportData)
		})
	}
	out.Result = antseed.Result{Outcome: checks.Require(tdx.CheckSignature, tdx.CheckTCB), Claims: checks}
	if !c.Output.JSON {
		printChecks(con.out, checks, summary(out.Outcome, checks))
	} else if err := printJSON(con.out, out); err != nil {
		return err
	}
	return gate(out.Outcome)
}

func decodeQuote(data []byte) ([]byte, error) {
	text := string(bytes.Join(bytes.Fields(data), nil))
	fromHex, _ := hex.DecodeString(tdx.BareHash(text))
	fromBase64, _ := base64.StdEncoding.DecodeString(text)
	for _, raw := range [][]byte{data, fromHex, fromBase64} {
		if tdx.IsQuote(raw) {
			return raw, nil
		}
	}
	return nil, errors.New("not a TDX quote, raw or in hex or base64")
}
