package claims

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/evidence/tensorseed/challenge"
	"github.com/llmverify/llm-verify/internal/stats"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/wire"
)

// TensorseedChallenges compares the lane's logprobs with a Tensorseed reference set.
var TensorseedChallenges = probes.Probe{
	ID: "tensorseed_challenges", Step: "tensorseed", Version: 1, Group: probes.Identity, Neutral: true,
	Model: true, Turbo: true, Basis: probes.Statistic, Share: 1,
	Title: "Logprobs match the claimed file",
	About: "Sends a sample of the Tensorseed set given with `--reference`, and applies Tensorseed's set decision. " +
		"A calibration on one host can be too tight for an honest lane on another, so a failed decision alone is only watched. " +
		"The lane fails when answers also stay over 0.35 nats off, or over the set's own limit if that is higher, far more often than one time in four.",
	Remedy: "Serve the very file that you claim, with its own chat template, and pass logprobs through unchanged.",
	Idle:   func(p *probes.Plan) bool { return p.ChallengeSet == "" },
	Bound: func(p *probes.Plan) []probes.Allowance {
		if p.Challenges == nil {
			return nil
		}
		most := min(widestSample, len(p.Challenges.Prompts)) * challengeRepeats
		return append(claimBound(p), challengeAllowance(p.Challenges, challengeSample(p), most))
	},
	Examine: func(c *probes.Case) probes.Finding {
		var work func() spotCheck
		if c.Challenges != nil {
			work = func() spotCheck { return sendChallenges(c) }
		}
		spot, ok := probes.Note(c, challengesNote, work)
		if !ok {
			return c.Skip("No Tensorseed reference was given.")
		}
		if work == nil {
			readClaim(c) // a replay cites what the run did
		}
		c.Cite(slices.DeleteFunc(c.Private(), func(x *probes.Exchange) bool { return x.Purpose != challengePurpose })...)
		f := spot.judge(c)
		f.Essential = true
		return f
	},
}

const (
	challengesNote   = "tensorseed/challenges"
	challengePurpose = "A secret prompt whose logprobs are known for the claimed file."
	challengeRepeats = 3
	widestSample     = 64
	// A server that repeats itself calibrates to a limit of 0.1 nats, and one
	// 8-bit file on Ollama and on llama.cpp measured up to 0.17 apart.
	leastMean challenge.Float = 0.25
	// On the noisiest honest server in Tensorseed's guide, a 2-bit file on many
	// threads, nine challenges in ten were within 0.28 nats. We allow one in four beyond this.
	farMean challenge.Float = 0.35
)

// challengeSample follows Tensorseed's advice: 8, or 16 and more to tell neighbouring quantisations apart.
func challengeSample(p *probes.Plan) int {
	return min(p.Depth.Pick(8, 16, widestSample), len(p.Challenges.Prompts))
}

// A spotCheck is what a report keeps of the challenges. It holds no prompt.
type spotCheck struct {
	Report *challenge.Report `json:"report,omitempty"`
	// Refused says why nothing was sent.
	Refused string `json:"refused,omitempty"`
	// Far counts the challenges that stayed further off than an honest host usually is.
	Far        stats.Tally `json:"far"`
	Calibrated bool        `json:"calibrated"`
	// Claimed says that the lane's own claim names the set's file.
	Claimed bool `json:"claimed"`
}

func sendChallenges(c *probes.Case) spotCheck {
	set, sameEngine := c.Challenges, false
	spot := spotCheck{Calibrated: set.Calibration != nil}
	if p := readClaim(c); p.ClaimReport != nil && p.Claim != nil {
		if err := set.Matches(p.Claim); err != nil {
			return spotCheck{Refused: err.Error()}
		}
		spot.Claimed, sameEngine = true, p.Claim.Runtime == set.Generator.Runtime
	}
	// Signatures are left to TensorseedReplies, which tells a forgery from a dropped header.
	options := challenge.Spot{
		Target: challenge.Target{Model: c.Model}, Repeats: challengeRepeats,
		Seed: sha256.Sum256(fmt.Append(nil, c.Rand("tensorseed").Uint64())),
	}
	if set.Tolerance().Mean < leastMean {
		options.MaxMean = new(leastMean)
	}
	far := max(set.Tolerance().Mean, farMean)
	// Suspicion buys a wider sample, which holds the first: an e-value may be added to at will.
	for _, options.Sample = range []int{challengeSample(c.Plan), widestSample} {
		report, err := set.Check(challengeSender(c, set), options, c.Started)
		if err != nil {
			return spotCheck{Refused: err.Error()}
		}
		spot.Report, spot.Far = report, stats.Tally{}
		for i, p := range set.Sample(options.Seed, options.Sample) {
			if r := report.Challenges[i]; r.Comparison != nil && (sameEngine || samePrompt(c, p)) {
				spot.Far.Add(stats.Bit(r.Verdict == tensorseed.Fail && slices.Min(r.Means) > far))
			}
		}
		if report.Verdict != tensorseed.Fail || spot.Far[stats.Alarm] == 0 || spot.evidence() >= 1/c.Level {
			break
		}
	}
	return spot
}

func (s spotCheck) evidence() float64 {
	return stats.Null{Tolerance: float64(max(s.Report.Tolerance.FailFraction, challenge.DefaultTolerance().FailFraction))}.E(s.Far)
}

// samePrompt reports whether the model can be taken to have read the prompt as
// the reference's did. Engines differ in the system prompt that they supply for
// a conversation with none, and a relay may add its own, which shows in the count.
func samePrompt(c *probes.Case, p challenge.Prompt) bool {
	// A judgement call: a chat template takes about five tokens a message, and some add a date of twenty.
	most := promptTokens(p)*5/4 + 40
	usage, counted := c.Find(challengeStep(p, 1)).Usage()
	return (p.Text != "" || p.Messages[0].Role == "system") && counted && usage.Prompt() <= int64(most)
}

// cleared reports whether the lane passed, and did not do so by dodging challenges.
func (s spotCheck) cleared() bool {
	r := s.Report
	return r != nil && r.Verdict == tensorseed.Pass && 4*r.Counts.Pass >= 3*r.Sample.Sent
}

func (s spotCheck) judge(c *probes.Case) probes.Finding {
	r := s.Report
	if r == nil {
		return c.Unclear("The reference does not fit this lane: %s.", probes.Excerpt(s.Refused))
	}
	d, file := r.Decision, probes.Quote(r.Reference.Repo+" "+r.Reference.Entrypoint.String())
	e := s.evidence()
	var f probes.Finding
	switch {
	case r.Verdict == tensorseed.Unsupported:
		return c.Unclear("The lane returns no logprobs, so it cannot be compared with this reference.")
	case r.Verdict == tensorseed.Fail && e >= 1/c.Level:
		f = c.Accuse(probes.Substitution, e, "%d of %d challenges are far from the logprobs of %s.", s.Far[stats.Alarm], s.Far.N(), file)
	case r.Verdict == tensorseed.Fail:
		f = c.Suspect(probes.Substitution, "The logprobs are outside the tolerance for %s, though not by enough to rule out an honest host.", file).Weighing(e)
	case !s.cleared():
		return c.Unclear("Only %d of %d challenges were answered within tolerance at the first attempt.", r.Counts.Pass, r.Sample.Sent)
	default:
		f = c.Pass("%d of %d challenges match the logprobs of %s.", r.Counts.Pass, r.Sample.Sent, file).Weighing(e).
			RulingOut(c.Say("A full swap to weights whose logprobs lie outside the reference's tolerance."))
		f.Footing = probes.OnReference
	}
	return f.Comparing(
		c.Say("%d of %d outside tolerance, median deviation %.3f nats", d.Failed, d.Scored, float64(d.Median)),
		c.Say("at most %.0f%% outside, median at most %.2f nats", float64(100*r.Tolerance.FailFraction), float64(r.Tolerance.Median)),
	).Adding(c.Say("The reference's set hash is %s.", r.Reference.SetHash)).Measuring("median_deviation", float64(d.Median))
}

// Challenger returns a probe that lets work send each of a set's prompts up to
// rounds times. Work is called again after each round, and only what its last
// call does counts: in earlier ones, answers still to come read as errors.
func Challenger(set *challenge.Set, rounds int, work func(challenge.Send)) probes.Probe {
	n := len(set.Prompts)
	allowance := challengeAllowance(set, n, n*rounds)
	return probes.Probe{
		ID: "tensorseed_challenger", Group: probes.Identity, Neutral: true,
		Bound: func(*probes.Plan) []probes.Allowance { return []probes.Allowance{allowance} },
		Examine: func(c *probes.Case) probes.Finding {
			work(challengeSender(c, set))
			return probes.Finding{Status: probes.Skip}
		},
	}
}

func challengeAllowance(set *challenge.Set, usual, most int) probes.Allowance {
	a := probes.Allowance{Series: "challenges", Usual: usual, Most: most, Output: set.Sampling.MaxTokens}
	for _, p := range set.Prompts {
		a.Input = max(a.Input, promptTokens(p)+1)
	}
	return a
}

func promptText(p challenge.Prompt) string {
	texts := []string{p.Text}
	for _, m := range p.Messages {
		texts = append(texts, m.Content)
	}
	return strings.Join(texts, "\n")
}

func promptTokens(p challenge.Prompt) int { return int(meter.EstimateText(promptText(p))) }

func challengeStep(p challenge.Prompt, attempt int) string {
	return fmt.Sprintf("challenge/%s/%d", p.ID, attempt)
}

// challengeSender turns challenges into steps. Their bodies go byte for byte as
// Tensorseed's would, and their repeats are the set decision's, not the runner's.
func challengeSender(c *probes.Case, set *challenge.Set) challenge.Send {
	return func(requests []challenge.Request) []challenge.Answer {
		steps := make([]probes.Step, len(requests))
		for i, r := range requests {
			steps[i] = probes.Step{
				ID: challengeStep(r.Prompt, r.Attempt), Purpose: challengePurpose, Private: true, Refusable: true,
				Path: pathOf(baseOf(c) + r.Path), Body: string(r.Body), Identified: r.Identified, Delay: r.Delay,
				Request: &wire.Request{Messages: wire.UserText(promptText(r.Prompt)), MaxTokens: set.Sampling.MaxTokens, Logprobs: true},
			}
		}
		answers := make([]challenge.Answer, len(requests))
		for i, x := range c.AskAll(steps...) {
			last := x.Last()
			answers[i] = challenge.Answer{
				Header: last.Header, Body: last.Body, RequestID: last.RequestHeader.Get(tensorseed.HeaderRequestID),
				Received: last.Started.Add(last.Duration()), Elapsed: last.Duration(),
			}
			switch {
			case last.Failure != "":
				answers[i].Err = errors.New(c.Trouble(x))
			case !x.Accepted(): // its message may quote the prompt, and reports are shown to sellers
				answers[i].Err = fmt.Errorf("HTTP %d", last.Status)
			case last.Masked:
				answers[i].Err = errors.New("the answer held the credential")
			}
		}
		return answers
	}
}
