package challenge

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/llmverify/llm-verify/evidence/tensorseed"
)

// A Spot says how to check an endpoint. Tensorseed samples 8 challenges, with 3 attempts each.
type Spot struct {
	Target
	Sample  int // all if 0
	Seed    [32]byte
	Repeats int
	// Each limit that is set replaces the set's own.
	MaxMean, MaxToken, MaxFailFraction, MaxMedian *Float

	// Claim, if set, requires a valid signature on every answer.
	Claim       *tensorseed.Claim
	Revocations tensorseed.Revocations
	MaxSkew     time.Duration
}

// tolerance returns the limits in force, and where they came from.
func (o *Spot) tolerance(s *Set) (t Tolerance, source string) {
	t = s.Tolerance()
	flags := cmp.Or(o.MaxMean, o.MaxToken, o.MaxFailFraction, o.MaxMedian) != nil
	t = Tolerance{*cmp.Or(o.MaxMean, &t.Mean), *cmp.Or(o.MaxToken, &t.Token), *cmp.Or(o.MaxFailFraction, &t.FailFraction), *cmp.Or(o.MaxMedian, &t.Median)}
	switch {
	case flags && s.Calibration != nil:
		return t, "calibration+flags"
	case flags:
		return t, "flags"
	case s.Calibration != nil:
		return t, "calibration"
	}
	return t, "default"
}

// Check sends a sample of the set and decides over it. An error means that
// nothing was sent: the options are wrong, or the claim is for another file or model.
func (s *Set) Check(send Send, o Spot, now time.Time) (*Report, error) {
	tolerance, source := o.tolerance(s)
	if o.Repeats < 1 || o.Repeats > 10 || o.Sample < 0 {
		return nil, errors.New("a check makes 1 to 10 attempts, and its sample is not negative")
	}
	if err := tolerance.Validate(); err != nil {
		return nil, err
	}
	run := checking{Spot: o, tolerance: tolerance}
	if c := o.Claim; c != nil {
		if err := s.Matches(c); err != nil {
			return nil, err
		}
		if run.Model = cmp.Or(o.Model, c.ServedModelID); run.Model != c.ServedModelID {
			return nil, fmt.Errorf("the claim serves %q, not %q", c.ServedModelID, o.Model)
		}
		run.verifier = tensorseed.NewVerifier(c, o.Revocations.Lists...)
	}
	prompts := s.Sample(o.Seed, o.Sample)
	r := &Report{
		Schema: "ts.check-endpoint/1", TensorseedVersion: formatVersion, ModelID: cmp.Or(run.Model, s.Repo),
		Reference: Measured{s.Hash, s.ManifestSHA256, s.Repo, s.Revision, s.Entrypoint, s.Generator.Runtime, s.Generator.EngineVersion, len(s.Prompts)},
		Sampling:  s.Sampling, Tolerance: tolerance, ToleranceSource: source, Repeats: o.Repeats,
		Sample: Sampled{o.Sample, len(prompts), hex.EncodeToString(o.Seed[:])}, CheckedAt: stamp(now),
		Challenges: make([]Result, len(prompts)),
	}
	for round := 1; ; round++ {
		var requests []Request
		var open []*Result
		for i, p := range prompts {
			if result := &r.Challenges[i]; result.Verdict == "" {
				request := s.request(p, run.Target, round)
				request.Identified, request.Delay = o.Claim != nil, result.delay
				requests, open = append(requests, request), append(open, result)
			}
		}
		if len(requests) == 0 {
			break
		}
		for i, answer := range send(requests) {
			run.attempt(open[i], requests[i].Prompt, answer)
		}
	}
	r.decide(o, now)
	return r, nil
}

type checking struct {
	Spot
	tolerance Tolerance
	verifier  *tensorseed.Verifier
}

// attempt adds one answer to a challenge's result, and sets its verdict if that ends it.
func (c checking) attempt(r *Result, p Prompt, a Answer) {
	r.ID, r.Attempts, r.ElapsedMS, r.delay = p.ID, r.Attempts+1, r.ElapsedMS+a.Elapsed.Milliseconds(), 0
	end := func(v tensorseed.Verdict, format string, args ...any) {
		r.Verdict, r.Reason = v, fmt.Sprintf(format, args...)
	}
	steps, err := a.steps()
	if err == nil {
		r.Signature = c.signature(a)
	}
	switch {
	case err != nil:
		r.Reason, r.delay = err.Error(), time.Duration(r.Attempts)*250*time.Millisecond
	case r.Signature.failed():
		end(tensorseed.Fail, "%s", r.Signature.Detail)
	case len(steps) == 0 && r.Comparison == nil:
		end(tensorseed.Unsupported, "the answer has no logprobs")
	case len(steps) == 0:
		end(tensorseed.Inconclusive, "outside tolerance, and then without logprobs")
	default:
		r.Comparison = new(Compare(p.Expected, steps))
		r.Means = append(r.Means, r.Comparison.Mean)
		switch within := c.tolerance.admits(*r.Comparison); {
		case within && r.Attempts == 1:
			r.Verdict = tensorseed.Pass
		case within:
			end(tensorseed.Inconclusive, "within tolerance only on attempt %d", r.Attempts)
		case len(r.Means) == c.Repeats:
			end(tensorseed.Fail, "outside tolerance on all %d attempt(s) (last mean %.3f, max %.3f nats)", c.Repeats, r.Comparison.Mean, r.Comparison.Max)
		}
	}
	if r.Verdict == "" && r.Attempts == c.Repeats {
		r.Verdict = tensorseed.Inconclusive // its reason is the last error
	}
}

func (c checking) signature(a Answer) *Signature {
	if c.verifier == nil {
		if !tensorseed.IsSigned(a.Header) {
			return nil
		}
		return &Signature{Status: "unverifiable", Detail: "the answer is signed, but there is no claim to check it against"}
	}
	_, err := c.verifier.Verify(a.Header, a.Body, tensorseed.Expect{RequestID: a.RequestID, Model: c.Model, At: a.Received, MaxSkew: c.MaxSkew})
	switch {
	case err == nil:
		return &Signature{Status: "verified"}
	case tensorseed.LabelOf(err) == tensorseed.Absent:
		return &Signature{Status: "absent", Detail: err.Error()}
	}
	return &Signature{Status: "invalid", Detail: err.Error()}
}
