package reference

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/llmverify/llm-verify/internal/stats"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// ID is the id of the [Probe].
const ID = "reference_match"

// Options say what a lane is compared with.
type Options struct {
	// File is a stored reference. Without one, Live compares with the run's reference endpoint.
	File *File
	Live bool
	// History carries on from earlier runs against the same File.
	History History
	// Requests, if set, is the exact number of items to ask, all in one round.
	Requests int
}

func (o Options) most(d probes.Depth) int { return cmp.Or(o.Requests, d.Pick(24, 64, 250)) }

func (o Options) bound(p *probes.Plan) []probes.Allowance {
	most := o.most(p.Depth)
	usual := cmp.Or(o.Requests, p.Depth.Pick(12, 44, 150))
	if o.Live {
		return []probes.Allowance{
			shortRequests("reference", 2*usual+2, 3*most+4*liveTuning+greedyTries+rechecks), ask.Easies(p),
			cutRequests(), ask.SlopeRequests("reference/slopes", 0, len(ask.Units)+1),
			questionRequests("reference/questions", usual/2+liveTuning, 2*most+liveTuning+betterTries),
		}
	}
	items := o.File != nil && (o.File.Openings != nil || o.File.Answers != nil)
	switch {
	case o.File == nil:
		return nil
	case !o.File.Skill.testable():
		return []probes.Allowance{shortRequests("reference", usual, most+greedyTries), cutRequests(), ask.Easies(p), ask.Fixed("reference/better", 0, easyTries, 600, 800)(p)}
	case items:
		return []probes.Allowance{shortRequests("reference", usual-usual/4, most+greedyTries), cutRequests(), questionRequests("reference/questions", usual/4, most+betterTries)}
	}
	return []probes.Allowance{questionRequests("reference/questions", usual, most)}
}

// Probe returns the probe that compares a lane with a reference. With zero
// Options it only replays the evidence that a transcript holds. It serves one run at a time.
func Probe(o Options) probes.Probe {
	known := knownValues{}
	return probes.Probe{
		ID: ID, Step: "reference", Version: 1, Group: probes.Identity, Weight: 6,
		Model: true, Turbo: true, Essential: true, Basis: probes.Statistic, Share: 8,
		Title: "The model answers as its reference does",
		About: "Puts the same items to the lane as to an endpoint that the buyer trusts: openings whose tokens win by a margin, " +
			"their log probabilities, one-word preferences, and fresh graded questions. Each request is one bet, and the run stops as soon as it can accuse or clear. " +
			"Another engine, sampler or 8-bit weights lie within the tolerance. A lane that may be adding a prompt, reasons where its reference did not, samples at temperature 0 or does better " +
			"can differ without being a substitute, and is watched. It needs `--reference` or `--reference-url`.",
		Remedy: "Check that every upstream behind this name serves the model sold, at the precision sold, and look at fallbacks and load balancing. " +
			"To appeal, ask the buyer for a report made with `--reveal`.",
		Idle:  func(p *probes.Plan) bool { return p.Reference == "" },
		Bound: o.bound,
		Examine: func(c *probes.Case) probes.Finding {
			var work func() *Evidence
			if o.File != nil || o.Live {
				work = func() *Evidence { return gather(c, o, known) }
			}
			ev, ok := probes.Note(c, note, work)
			if !ok || ev == nil || slices.Contains(ev.Streams, nil) {
				return c.Moot("The run has no reference.")
			}
			f := judge(c, ev)
			f.Exchanges = []string{}
			for _, a := range ev.Asked {
				f.Exchanges = append(f.Exchanges, a.Step)
			}
			return f
		},
	}
}

// Regrade returns the probe that grades a transcript's replies again, as its run did.
func Regrade(f *File, t *probes.Transcript) probes.Probe {
	o := Options{File: f}
	if ev := Recorded(t); ev != nil {
		o.Requests, o.History = ev.Fixed, ev.History
	}
	return Probe(o)
}

const note = "reference"

// watchAt is the e-value at which a lane is watched: an honest one reaches it at most one time in twenty.
const watchAt = 20

func judge(c *probes.Case, ev *Evidence) probes.Finding {
	if len(ev.Asked) == 0 {
		return c.Unclear("Could not test: %s.", cmp.Or(ev.Obstacle, c.Say("no item of the reference could be asked")))
	}
	s := summarise(c, ev)
	e := ev.e(len(ev.Asked), ev.accuses)
	return conclude(c, ev, s, e).Weighing(e).
		Comparing(c.Say("%d of %d replies outside the reference's range", s.Differed, s.Asked), c.Say("a mean score within %g of the reference's own", s.Tolerance)).
		Measuring("requests", float64(len(ev.Asked)+ev.Controls)).Measuring("differed", float64(s.Differed)).Measuring("tolerance", s.Tolerance)
}

func conclude(c *probes.Case, ev *Evidence, s *Summary, e float64) probes.Finding {
	switch differs := ev.differs(); {
	case e >= 1/c.Level:
		f := c.Accuse(probes.Substitution, e, "The lane does not answer as the reference does: %d of %d replies were outside its range. An honest lane reaches this evidence less than once in %.0f runs.",
			s.Differed, s.Asked, math.Floor(min(e, 1e9)))
		if d := s.Diverted; d != nil && d.High < 1 {
			f.Summary += " " + c.Say("About %.0f%% of requests went to another model (from %.0f%% to %.0f%%).", 100*d.Share, 100*d.Low, 100*d.High)
		}
		if ev.OtherVocabulary {
			f = f.Adding(c.Say("The output limit cuts its replies where the reference's vocabulary would not, which no added prompt explains."))
		}
		return f.Adding(trigger(c, ev)...)
	case differs >= watchAt && ev.Better:
		return c.Suspect(probes.Defect, "The lane differs from the reference, but does better on graded questions, so it is not a lesser model.")
	case differs >= watchAt && ev.excuse() == OtherInput:
		return c.Suspect(probes.Defect, "%s", otherInput(c, ev))
	case differs >= watchAt && ev.excuse() == Reasoning:
		return c.Suspect(probes.Defect, "The lane differs from the reference, but it reasons first and the reference did not, so the model is not established. Give both the same setting with --body.")
	case differs >= watchAt && ev.Sampled:
		return c.Suspect(probes.Defect, "The lane differs from the reference, but also from itself at temperature 0, so the model is not established.")
	case e >= watchAt:
		return c.Suspect(probes.Substitution, "%d of %d replies were outside the reference's range: more than it should have, but too few to rule out chance.", s.Differed, s.Asked)
	case differs >= watchAt:
		return c.Suspect(probes.Defect, "The lane differs from the reference, partly on requests that may have reached the model in another form, so the model is not established.")
	case s.Missed == nil && s.Unanswered > 0, slices.ContainsFunc(ev.Streams, (*Stream).dodged):
		return c.Unclear("Could not test: %d of %d items got no answer that could be compared.", s.Unanswered, s.Asked)
	case s.Missed == nil:
		return c.Unclear("After %d requests the reference's items could not rule out even a full swap. Run deeper, or enrol with `--depth forensic`.", s.Asked)
	}
	f := c.Pass("The lane answers as the reference does: %d of %d replies were outside its range, as an honest host's can be.", s.Differed, s.Asked)
	if s.Differed == 0 {
		f = c.Pass("The lane answers as the reference does: none of %d replies was outside its range.", s.Asked)
	}
	f = f.RulingOut(ruledOut(c, ev, *s.Missed))
	if d := slices.Sorted(slices.Values(ev.Distances)); len(d) > 0 {
		median := stat.Quantile(0.5, stat.Empirical, d, nil)
		if f = f.Measuring("distance", median); median > 1.5*steadyNoise+2*ev.Noise {
			f.Status = probes.Warn
			f.Summary = c.Say("The lane differs from the reference, but within the honest range: its log probabilities lie %.3f nats away, as those of another build or precision do.", median)
		}
	}
	f.Footing = probes.OnReference
	return f.Measuring("largest_share_missed", *s.Missed)
}

// ruledOut claims no more than was tested: graded questions cannot tell two models that are equally able.
func ruledOut(c *probes.Case, ev *Evidence, missed float64) string {
	share := math.Ceil(100 * missed)
	graded := !slices.ContainsFunc(ev.Streams, func(s *Stream) bool { return s.Name != Fresh && s.missed() < 1 })
	switch whole := share >= 100 || c.Depth == probes.Fast; {
	case graded && whole:
		return c.Say("A model a tier lower on all traffic, but not another that is as able.")
	case graded:
		return c.Say("A model a tier lower on %.0f%% of traffic or more, but not another that is as able.", share)
	case whole:
		return c.Say("Another model on all traffic, if it scores as substitutes usually do.")
	}
	return c.Say("Another model on %.0f%% of traffic or more, if it scores as substitutes usually do.", share)
}

// otherInput says how a lane's input counts leave room for an added prompt.
func otherInput(c *probes.Case, ev *Evidence) string {
	offsets := slices.DeleteFunc(slices.Clone(ev.Offsets), func(n int64) bool { return n == 0 })
	switch {
	case len(offsets) == 0:
		return c.Say("The lane differs from the reference, and reports no input counts that could rule out an added prompt, so the model is not established.")
	case slices.Min(offsets) > 0:
		return c.Say("The lane differs from the reference, but it also counts %d more input tokens. An added prompt would explain both, so the model is not established.", slices.Min(offsets))
	}
	return c.Say("The lane differs from the reference, and counts its input otherwise. Another template would explain both, or a gateway that adds a prompt and counts for itself, so the model is not established.")
}

// trigger names the shape of request that the alarms keep to, if there is one.
func trigger(c *probes.Case, ev *Evidence) []string {
	alarmed := ev.alarmed()
	for _, shape := range []Shape{Long, Streamed, WithTools} {
		var inside, outside stats.Tally
		for i, a := range ev.Asked {
			if a.Shape == shape {
				inside.Add(alarmed[i])
			} else {
				outside.Add(alarmed[i])
			}
		}
		if inside[stats.Alarm] >= 2 && outside[stats.Alarm] == 0 && outside.N() >= 4 {
			return []string{map[Shape]string{
				Long:      c.Say("Only long prompts differed."),
				Streamed:  c.Say("Only streamed requests differed."),
				WithTools: c.Say("Only requests with tools differed."),
			}[shape]}
		}
	}
	return nil
}
