package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/seal"
	"github.com/llmverify/llm-verify/evidence/tdx"
	"github.com/llmverify/llm-verify/evidence/weights"
)

type receiptCmd struct {
	Verify receiptVerifyCmd `cmd:"" help:"Verify a receipt, and as much of its exchange, node and anchor as you give."`
}

type receiptVerifyCmd struct {
	Receipt string `arg:"" optional:"" help:"A file with a receipt in JSON, COSE or base64, or with a saved response that carries one."`
	JSON    bool   `help:"Print JSON."`

	Request  string `placeholder:"FILE" group:"The exchange" help:"The request's body, byte for byte."`
	Response string `placeholder:"FILE" group:"The exchange" help:"The response's body or stream, byte for byte."`
	Headers  string `placeholder:"FILE" group:"The exchange" help:"The response's headers, as curl -D saves them."`

	Router string   `placeholder:"URL" group:"The signer" help:"The router to ask for keys, the receipt, its proof and bundles, where those are not given."`
	ID     string   `name:"id" placeholder:"ID" group:"The signer" help:"The receipt to fetch from the router."`
	Key    []string `placeholder:"KEY" group:"The signer" help:"An Ed25519 key that you pin, in hex or base64."`
	Keys   string   `placeholder:"FILE" group:"The signer" help:"A key set that you pin."`

	Node nodeFlags `embed:"" group:"A node"`

	Proof            string `placeholder:"FILE" group:"On chain" help:"The receipt's Merkle proof."`
	RPC              string `name:"rpc" placeholder:"URL" env:"LLM_VERIFY_RPC" group:"On chain" help:"The JSON-RPC server that you trust."`
	AnchorContract   string `placeholder:"ADDRESS" group:"On chain" help:"ReceiptAnchor. The root must then be on chain."`
	RegistryContract string `placeholder:"ADDRESS" group:"On chain" help:"MeasurementRegistry. The node must then be registered."`
}

type receiptOutput struct {
	Schema int `json:"schema_version"`
	seal.Report
	// Signed is absent unless the signature holds.
	Signed *signedClaims `json:"signed,omitempty"`
}

type signedClaims struct {
	ID         string           `json:"id"`
	Issued     time.Time        `json:"issued,omitzero"`
	Prompt     string           `json:"prompt_tokens,omitempty"`
	Completion string           `json:"completion_tokens,omitempty"`
	Cost       *decimal.Decimal `json:"cost_usd,omitempty"`
}

func (c *receiptVerifyCmd) Run(ctx context.Context, con *console) error {
	v, err := c.verifier(ctx)
	if err != nil {
		return err
	}
	e, err := c.exchange(ctx)
	if err != nil {
		return err
	}
	var router *seal.Router
	if c.Router != "" {
		root, err := evidence.Root(c.Router)
		if err != nil {
			return fmt.Errorf("--router: %w", err)
		}
		router = &seal.Router{Fetch: evidence.Over(nil), Base: root}
	}
	if e.Node, err = c.Node.gather(ctx, v, router); err != nil {
		return err
	}
	if err := c.complete(ctx, v, &e, router); err != nil {
		return err
	}
	out := receiptOutput{Schema: evidenceSchema}
	if e.Receipt == nil && (e.Node == nil || e.Response != nil || c.Headers+c.Request+c.Proof+c.AnchorContract != "") {
		out.Checks.Unsure(seal.CheckSignature, "what was given carries no receipt. A model server's error has none; a node's is in its headers (--headers), and a cut stream's is at its --router")
	} else {
		out.Report = v.Verify(ctx, e)
		if _, failed := out.Checks.Failure(); e.Receipt == nil && !failed {
			out.Checks.Skip(seal.CheckSignature, "no receipt was given, so only the node was checked")
		}
	}
	if e.Receipt != nil && out.Checks.Get(seal.CheckSignature).Outcome == evidence.Passed {
		out.Signed = claimsOf(e.Receipt)
	}
	if !c.JSON {
		printChecks(con.out, out.Checks, summary(out.Outcome, out.Checks))
		if e.Receipt != nil && e.Node == nil && len(v.Keys) == 0 {
			printLine(con.out, "Name the signer with --router, --keys or --key, or for a node's receipt --node or --attestation.")
		}
	} else if err := printJSON(con.out, out); err != nil {
		return err
	}
	return gate(out.Outcome)
}

func claimsOf(r *seal.Receipt) *signedClaims {
	s := &signedClaims{ID: r.ID(), Issued: r.Time()}
	if prompt, completion, ok := r.Tokens(); ok {
		s.Prompt, s.Completion = prompt.String(), completion.String()
	}
	if cost, _, ok := r.Cost(); ok {
		s.Cost = &cost
	}
	return s
}

// verifier reads what the user pins.
func (c *receiptVerifyCmd) verifier(ctx context.Context) (v *seal.Verifier, err error) {
	switch {
	case c.Receipt+c.Response+c.Headers+c.ID+c.Node.Node+c.Node.Attestation == "":
		return nil, errors.New("give a file with a receipt or a response, or --router and --id")
	case c.ID != "" && (c.Router == "" || c.Receipt != ""):
		return nil, errors.New("--id needs --router, and takes the place of a receipt file")
	case c.RPC == "" && c.AnchorContract+c.RegistryContract != "":
		return nil, errors.New("a contract needs --rpc")
	case c.RegistryContract != "" && (c.Node.Provider == "" || c.Node.Node+c.Node.Attestation == ""):
		return nil, errors.New("--registry-contract needs --provider, and --node or --attestation")
	}
	v = &seal.Verifier{ModelDigest: c.Node.ModelDigest, Provider: c.Node.Provider}
	if _, err := weights.ParseDigest("sha256:" + tdx.BareHash(v.ModelDigest)); err != nil && v.ModelDigest != "" {
		return nil, fmt.Errorf("--model-digest: %w", err)
	}
	pinned, pinErr := parseEach("--key", c.Key, seal.ParseKey)
	set, setErr := readEvidence(ctx, "--keys", c.Keys, seal.ParseKeys)
	v.Keys = slices.Concat(set, pinned)
	var anchorErr, registryErr error
	if c.AnchorContract != "" {
		v.Anchors, anchorErr = seal.NewContract(evidence.Over(nil), c.RPC, c.AnchorContract)
	}
	if c.RegistryContract != "" {
		v.Registry, registryErr = seal.NewContract(evidence.Over(nil), c.RPC, c.RegistryContract)
	}
	v.TDX, err = c.Node.TDX.verifier(ctx)
	v.TDX.Now = c.Node.Clock.At
	return v, cmp.Or(pinErr, setErr, anchorErr, registryErr, err)
}

// exchange reads the saved request, response and receipt.
func (c *receiptVerifyCmd) exchange(ctx context.Context) (e seal.Evidence, err error) {
	header, headerErr := readEvidence(ctx, "--headers", c.Headers, func(dump []byte) (http.Header, error) { return parseHeaders(string(dump)), nil })
	body, bodyErr := readEvidence(ctx, "--response", c.Response, verbatim)
	file, fileErr := readEvidence(ctx, "the receipt", c.Receipt, verbatim)
	e.Request, err = readEvidence(ctx, "--request", c.Request, verbatim)
	if err := cmp.Or(headerErr, bodyErr, fileErr, err); err != nil {
		return e, err
	}
	var notReceipt error
	if c.Receipt != "" {
		if e.Receipt, notReceipt = seal.ParseReceipt(file); notReceipt != nil && c.Response == "" {
			body = file
		}
	}
	response := seal.ReadResponse(header, body)
	if notReceipt != nil && (c.Response != "" || !response.IsResponse()) {
		return e, fmt.Errorf("%s: %w", c.Receipt, notReceipt)
	}
	if body != nil {
		e.Response = response
	}
	if e.Receipt == nil && c.ID == "" {
		if e.Receipt, err = response.Receipt(); err != nil {
			return e, &exitError{code: exitInconclusive, err: err}
		}
	}
	return e, nil
}

// complete adds the proof, and asks the router for what is still missing.
func (c *receiptVerifyCmd) complete(ctx context.Context, v *seal.Verifier, e *seal.Evidence, router *seal.Router) error {
	proof, err := readEvidence(ctx, "--proof", c.Proof, seal.ParseProof)
	if err != nil {
		return err
	}
	id := strings.TrimSpace(c.ID)
	if e.Response != nil && id == "" {
		if promised, fromNode := e.Response.Promised(); !fromNode {
			id = promised
		}
	}
	if e.Receipt == nil && router != nil && id != "" {
		if e.Receipt, err = router.Receipt(ctx, id); err != nil {
			return unreachable("the receipt", err)
		}
		if e.Receipt.ID() != id {
			return unreachable("the receipt", fmt.Errorf("the router answered with the receipt %.80q", e.Receipt.ID()))
		}
	}
	r := e.Receipt
	if r == nil {
		return nil
	}
	if r.Proof = cmp.Or(proof, r.Proof); router == nil {
		return nil
	}
	if len(v.Keys) == 0 && !r.FromNode() {
		if v.Keys, err = router.Keys(ctx); err != nil {
			return unreachable("the router's keys", err)
		}
	}
	if r.Proof == nil {
		// A proof is optional unless a contract is pinned.
		if r.Proof, err = router.Proof(ctx, r); err != nil && v.Anchors != nil {
			return unreachable("the Merkle proof", err)
		}
	}
	return nil
}
