package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/evidence/tensorseed/trust"
)

type tsSkewFlag struct {
	MaxSkew *int `placeholder:"SECONDS" help:"How far a signature's time may be off (default: the config's, or 300)."`
}

type tsVerifyResponseCmd struct {
	Claim       string `required:"" placeholder:"SOURCE" help:"A claim's file or URL, or the endpoint's base URL."`
	Headers     string `required:"" placeholder:"FILE" help:"The response's headers, as curl -D saves them."`
	Body        string `required:"" placeholder:"FILE" help:"The exact body or stream, or - for standard input."`
	RequestID   string `help:"The request id that you sent."`
	ModelID     string `help:"The model that you asked for."`
	ResponseURL string `help:"Where you sent the request."`
	JSON        bool   `help:"Print the result as JSON."`
	tsSkewFlag
	clockFlag
	tsRevocationFlags
}

// tsResponseResult has its fields in Tensorseed's order, which is alphabetical.
type tsResponseResult struct {
	BodySHA256      string           `json:"body_sha256,omitempty"`
	CheckedAt       time.Time        `json:"checked_at,omitzero"`
	ClaimExpiresAt  string           `json:"claim_expires_at,omitempty"`
	ClaimSHA256     string           `json:"claim_sha256"`
	ClaimSource     string           `json:"claim_source"`
	Detail          string           `json:"detail,omitempty"`
	Error           tensorseed.Label `json:"error,omitempty"`
	RequestID       string           `json:"request_id,omitempty"`
	RevocationLists []string         `json:"revocation_lists,omitempty"`
	SellerWallet    string           `json:"seller_wallet,omitempty"`
	ServedModelID   string           `json:"served_model_id,omitempty"`
	Timestamp       string           `json:"timestamp,omitempty"`
	Valid           bool             `json:"valid"`
}

func (c *tsVerifyResponseCmd) Run(ctx context.Context, con *console, cfg *trust.Config) error {
	claim, origin, err := tsLoadClaim(ctx, c.Claim)
	if err != nil {
		return err
	}
	known, err := c.gather(ctx, origin.RevocationsURL())
	if err != nil {
		return err
	}
	if known.Err != nil {
		return fmt.Errorf("the seller's revocation list could not be read: %w; --no-revocations skips it", known.Err)
	}
	r := tsResponseResult{
		CheckedAt: c.At.UTC(), ClaimExpiresAt: claim.ExpiresAt, ClaimSHA256: claim.SHA256, ClaimSource: origin.Location, RevocationLists: known.Sources(),
	}
	s, err := c.verify(ctx, con, cfg, tensorseed.NewVerifier(claim, known.Lists...), origin)
	verdict := tensorseed.Pass
	if refusal, ok := errors.AsType[*tensorseed.Refusal](err); ok {
		verdict, r.Error, r.Detail = tensorseed.Fail, refusal.Label, refusal.Detail
	} else if err != nil {
		return err
	} else {
		r.Valid, r.BodySHA256, r.RequestID, r.ServedModelID, r.Timestamp = true, s.BodySHA256, s.RequestID, s.ServedModelID, s.Timestamp
		r.SellerWallet = claim.VerifiedWallet()
	}
	switch {
	case c.JSON:
		if err := printJSON(con.out, r); err != nil {
			return err
		}
	case !r.Valid:
		printLine(con.out, "invalid: %s (%s)", r.Detail, r.Error)
	default:
		printLine(con.out, "valid: signed by the response key of claim %s", r.ClaimSHA256)
		printLine(con.out, "  model      %s", r.ServedModelID)
		printLine(con.out, "  request id %s", r.RequestID)
		printLine(con.out, "  timestamp  %s", r.Timestamp)
		if r.SellerWallet != "" {
			printLine(con.out, "  wallet     %s (claim signature verified)", r.SellerWallet)
		}
	}
	return tsExit(verdict)
}

func (c *tsVerifyResponseCmd) verify(ctx context.Context, con *console, cfg *trust.Config, v *tensorseed.Verifier, origin tensorseed.Origin) (*tensorseed.Signature, error) {
	skew, err := cfg.Skew(c.MaxSkew)
	if err != nil {
		return nil, err
	}
	if _, err := evidence.ParseURL(c.ResponseURL); err != nil && c.ResponseURL != "" {
		return nil, fmt.Errorf("--response-url: %w", err)
	}
	dump, err := readSource(ctx, c.Headers, 1<<20)
	if err != nil {
		return nil, err
	}
	body := con.in
	if c.Body != "-" {
		f, err := os.Open(c.Body)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		body = f
	}
	if _, err := v.Claim().CheckOrigin(origin); err != nil {
		return nil, &tensorseed.Refusal{Label: tensorseed.URLMismatch, Detail: err.Error()}
	}
	return v.VerifyFrom(parseHeaders(string(dump)), body, tensorseed.Expect{RequestID: c.RequestID, Model: c.ModelID, URL: c.ResponseURL, At: c.now(), MaxSkew: skew})
}
