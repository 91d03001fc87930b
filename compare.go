package llmverify

import (
	"context"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/evidence/weights"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/claims"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/report"
	"github.com/llmverify/llm-verify/scoring"
)

// Compare audits many lanes with the same questions, and sets each among those
// that sell the same model. One that stands out, or whose model is in doubt, gets
// a second, forensic run on fresh questions. Each of a lane's runs has half its error rate.
//
// Nothing is sent unless every lane's configuration is right. After that, what
// goes wrong with one lane is that lane's finding.
func Compare(ctx context.Context, c Comparison) (*report.Comparison, error) {
	all, err := c.start()
	if err != nil {
		return nil, err
	}
	if err := c.finish(ctx, all, func(e *entrant) *Run { return e.first }); err != nil {
		return nil, err
	}
	first := all[0].first
	out := &report.Comparison{Version: report.ComparisonVersion, ToolVersion: Version(), Lang: first.lang, StartedAt: first.plan.Started, Seed: first.plan.Seed}
	for _, e := range all {
		if !slices.ContainsFunc(out.Models, func(m report.ComparedModel) bool { return m.Model == e.model() }) {
			out.Models = append(out.Models, setAmongPeers(slices.DeleteFunc(slices.Clone(all), func(o *entrant) bool { return o.model() != e.model() })))
		}
	}
	var doubted []*entrant
	for _, e := range all {
		if e.doubted = e.doubt(); e.doubted != "" && ctx.Err() == nil {
			doubted = append(doubted, e)
		}
	}
	if err := c.finish(ctx, doubted, func(e *entrant) *Run { return e.deeper }); err != nil {
		return nil, err
	}
	worse := []int{0, 3, 1, 2}
	for _, e := range all {
		lane := e.result()
		if slices.Index(worse, lane.Verdict.ExitCode) > slices.Index(worse, out.ExitCode) {
			out.ExitCode = lane.Verdict.ExitCode
		}
		out.Lanes = append(out.Lanes, lane)
	}
	return out, nil
}

// An entrant is a lane of a comparison, with both of the runs that it may get.
type entrant struct {
	*Entry
	first, deeper *Run
	// account holds the runs of all the lanes that share its account.
	account []*Run
	traits  scoring.Traits
	// report is the first run's, once it has its standing.
	report *report.Report
	peers  scoring.Profile
	// doubted says why the lane needs a deeper run, if it does.
	doubted string
}

func (e *entrant) model() string {
	if facts := e.first.plan.Facts; facts.Known {
		return facts.Name
	}
	return strings.ToLower(e.first.plan.Claimed)
}

// setAmongPeers gives each lane of one model its standing.
func setAmongPeers(peers []*entrant) report.ComparedModel {
	m := report.ComparedModel{Model: peers[0].model(), Groups: [][]string{}}
	var traits []scoring.Traits
	var answers []scoring.Answers
	shareOffers(peers)
	findings := make([][]probes.Finding, len(peers))
	for i, e := range peers {
		findings[i] = e.first.judge()
		e.traits = scoring.TraitsOf(findings[i])
		m.Lanes, traits = append(m.Lanes, e.Name), append(traits, e.traits)
		answers = append(answers, reference.ShortAnswers(e.first.wholeCase()))
	}
	profile := scoring.NewProfile(traits)
	if len(peers) >= scoring.FewestPeers {
		m.Profile = profile
	}
	for i, e := range peers {
		e.peers = profile.Without(e.traits)
		e.first.Among(&scoring.Standing{Positions: e.peers.Place(e.traits)})
		row := make([]*float64, len(peers))
		for j := range peers {
			if share, ok := answers[i].Likeness(answers[j]); ok {
				row[j] = &share
			}
		}
		m.Likeness = append(m.Likeness, row)
	}
	groups := scoring.Groups(answers)
	for g, group := range groups {
		var names []string
		for _, i := range group {
			names = append(names, peers[i].Name)
			standing := peers[i].first.standing
			if standing.Alike = len(group) - 1; len(groups) > 1 {
				standing.Unlike = len(groups[1-min(g, 1)])
			}
		}
		m.Groups = append(m.Groups, names)
	}
	for i, e := range peers {
		e.report = e.first.report(findings[i])
	}
	return m
}

// shareOffers lets each lane's weights digest be judged by the others'.
func shareOffers(peers []*entrant) {
	var offers []weights.Offer
	var publishers []*entrant
	for _, e := range peers {
		if offer := claims.PublishedOffer(e.first.wholeCase()); offer != nil {
			offers, publishers = append(offers, *offer), append(publishers, e)
		}
	}
	for i, e := range publishers {
		others := slices.Concat(offers[:i], offers[i+1:])
		claims.AmongOffers(e.first.wholeCase(), others)
		claims.AmongOffers(e.deeper.wholeCase(), others)
	}
}

// doubt returns why the lane needs a deeper run, or "".
func (e *entrant) doubt() string {
	say, r := e.first.phrases.Say, e.report
	switch {
	case r.Depth == probes.Forensic || len(r.Verdict.Gates) > 0 && !e.first.standing.Outlier():
		return ""
	case slices.ContainsFunc(e.first.standing.Positions, scoring.Position.Far):
		return say("It lies over %d standard deviations from its peers.", scoring.FarDeviations)
	case e.first.standing.Odd():
		return say("It answers unlike most of its peers.")
	case slices.ContainsFunc(r.Results, func(f probes.Finding) bool { return f.Fault == probes.Substitution }):
		return say("Its first run put the model in doubt.")
	}
	return ""
}

// result lets the deeper run decide, unless it could not tell or only the first one failed the lane.
func (e *entrant) result() report.ComparedLane {
	first := e.report
	lane := report.ComparedLane{
		Name: e.Name, Host: first.Host, Model: e.model(), Traits: e.traits, Standing: *e.first.standing, Spent: first.Spent, Report: first,
	}
	if len(e.deeper.transcript.Exchanges) > 0 {
		// More questions measure accuracy better. Length is only comparable on the same ones.
		findings := e.deeper.judge()
		traits, standing := scoring.TraitsOf(findings), lane.Standing
		delete(traits, scoring.Words)
		standing.Positions = e.peers.Place(traits)
		e.deeper.Among(&standing)
		deeper := e.deeper.report(findings)
		lane.Deeper, lane.Spent, lane.Other = e.doubted, first.Spent.Plus(deeper.Spent), deeper
		was, is := first.Verdict, deeper.Verdict
		if is.Outcome != scoring.Inconclusive && (was.Outcome != scoring.Fail || is.Outcome == scoring.Fail && is.ExitCode >= was.ExitCode) {
			lane.Report, lane.Other = deeper, first
		}
	}
	lane.Verdict = lane.Report.Verdict
	return lane
}
