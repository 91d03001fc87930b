package main

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/evidence/tensorseed/challenge"
	"github.com/llmverify/llm-verify/evidence/tensorseed/trust"
)

type tsCheckEndpointCmd struct {
	tsSetFlags
	ExpectSetHash     string           `placeholder:"SHA256" help:"The set hash that was published."`
	Claim             string           `placeholder:"SOURCE" help:"The claim's file or URL (default: the one that the endpoint publishes)."`
	RequireSignatures bool             `help:"Fail an endpoint that has no claim."`
	Sample            int              `default:"8" help:"Challenges to send, or 0 for all."`
	SampleSeed        string           `placeholder:"HEX" help:"Pick the same challenges as an earlier run."`
	Repeats           int              `default:"3" help:"Attempts before a challenge fails, from 1 to 10."`
	MaxMeanAbs        *challenge.Float `placeholder:"NATS" help:"Largest mean deviation of a challenge (default: calibrated, or 0.5)."`
	MaxTokenAbs       *challenge.Float `placeholder:"NATS" help:"Largest deviation of a token (default: calibrated, or 2)."`
	MaxFailFraction   *challenge.Float `placeholder:"SHARE" help:"Largest share of failing challenges (default: calibrated, or 0.25)."`
	MaxMedian         *challenge.Float `placeholder:"NATS" help:"Largest median deviation of a run (default: calibrated, or 0.35)."`
	JSON              bool             `help:"Print ts.check-endpoint/1."`
	tsSkewFlag
	tsRevocationFlags
}

func (c *tsCheckEndpointCmd) Run(ctx context.Context, con *console, cfg *trust.Config) error {
	set, err := tsLoadSet(ctx, c.Reference)
	if err != nil {
		return err
	}
	if c.ExpectSetHash != "" && !strings.EqualFold(c.ExpectSetHash, set.Hash) {
		return fmt.Errorf("the set's hash is %s, not the expected %s", set.Hash, c.ExpectSetHash)
	}
	spot := challenge.Spot{
		Target: c.target(), Sample: c.Sample, Seed: tsRandomSeed(), Repeats: c.Repeats,
		MaxMean: c.MaxMeanAbs, MaxToken: c.MaxTokenAbs, MaxFailFraction: c.MaxFailFraction, MaxMedian: c.MaxMedian,
	}
	if seed, err := hex.DecodeString(c.SampleSeed); err != nil || c.SampleSeed != "" && len(seed) != len(spot.Seed) {
		return errors.New("--sample-seed is 64 hex digits")
	} else if c.SampleSeed != "" {
		spot.Seed = [32]byte(seed)
	}
	if spot.MaxSkew, err = cfg.Skew(c.MaxSkew); err != nil {
		return err
	}
	var origin tensorseed.Origin
	if spot.Claim, origin, err = c.claim(ctx); err != nil {
		return err
	}
	sellers := ""
	if spot.Claim != nil {
		sellers = cmp.Or(origin.RevocationsURL(), tensorseed.RevocationsURL(c.BaseURL))
	} else if c.RequireSignatures {
		return &exitError{code: tsExitFail, err: errors.New("the endpoint publishes no claim, and --require-signatures needs one")}
	}
	if spot.Revocations, err = c.gather(ctx, sellers); err != nil {
		return err
	}

	var report *challenge.Report
	if err := c.send(ctx, c.BaseURL, set, c.Repeats, func(send challenge.Send) (err error) {
		report, err = set.Check(send, spot, time.Now())
		return err
	}); err != nil {
		return err
	}
	report.BaseURL, report.Concurrency, report.TimeoutSecs = c.BaseURL, c.Concurrency, c.Timeout
	if spot.Claim != nil {
		report.Signatures.ClaimSource = origin.Location
	}
	if !c.JSON {
		tsPrintChallenges(con.out, report)
	} else if err := printJSON(con.out, report); err != nil {
		return err
	}
	return tsExit(report.Verdict)
}

// claim returns nil for an endpoint that publishes none. One whose claim is
// broken or out of reach is an error, or its signatures would go unchecked.
func (c *tsCheckEndpointCmd) claim(ctx context.Context) (*tensorseed.Claim, tensorseed.Origin, error) {
	if c.Claim != "" {
		return tsLoadClaim(ctx, c.Claim)
	}
	doc, err := tensorseed.FetchClaim(ctx, evidence.Over(nil), c.BaseURL)
	status, _ := errors.AsType[*evidence.StatusError](err)
	switch {
	case err == nil && !tensorseed.IsClaim(doc.Body), status != nil && status.Status < 500 && status.Status != http.StatusTooManyRequests:
		return nil, doc.Origin, nil
	case err != nil:
		return nil, doc.Origin, err
	}
	claim, err := tensorseed.ParseClaim(doc.Body)
	if err != nil {
		err = fmt.Errorf("%s: %w", doc.Origin.Location, err)
	}
	return claim, doc.Origin, err
}

func tsPrintChallenges(w io.Writer, r *challenge.Report) {
	ref, t, n := r.Reference, r.Tolerance, r.Counts
	printLine(w, "checking %s (model %s) against %s@%s %s", r.BaseURL, r.ModelID, ref.Repo, ref.Revision, ref.Entrypoint)
	printLine(w, "  set_hash %s, %d of %d challenges, sample seed %s", ref.SetHash, r.Sample.Sent, ref.PromptCount, r.Sample.Seed)
	printLine(w, "  tolerance mean <= %v nats, token <= %v nats, %d attempt(s) (%s)", t.Mean, t.Token, r.Repeats, r.ToleranceSource)
	for _, c := range r.Challenges {
		line := fmt.Sprintf("  %s  %-12s  %2dx", c.ID, c.Verdict, c.Attempts)
		if m := c.Comparison; m != nil {
			top := "differs"
			if m.FirstTokenMatch {
				top = "same"
			}
			line += fmt.Sprintf("  mean %6.3f  max %6.3f  top %-7s", m.Mean, m.Max, top)
		}
		if c.Signature != nil {
			line += "  sig " + c.Signature.Status
		}
		if c.Comparison == nil || c.Verdict == tensorseed.Inconclusive {
			line += "  " + c.Reason
		}
		printLine(w, "%s", strings.TrimRight(line, " "))
	}
	printLine(w, "verdict: %s (%d pass, %d fail, %d inconclusive, %d unsupported)", r.Verdict, n.Pass, n.Fail, n.Inconclusive, n.Unsupported)
	printLine(w, "  %s", r.Decision.Reason)
	if r.Revocation == nil {
		printLine(w, "signatures: not checked, as there is no claim")
		return
	}
	s := r.Signatures
	printLine(w, "signatures: %d verified, %d invalid, %d absent (claim %.16s from %s)", s.Verified, s.Invalid, s.Absent, s.ClaimSHA256, s.ClaimSource)
	if s.SellerWallet != "" {
		printLine(w, "wallet: %s signed the claim", s.SellerWallet)
	}
	printLine(w, "revocation: %s: %s", r.Revocation.Status, r.Revocation.Detail)
}
