package web

import (
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
	"github.com/llmverify/llm-verify/internal/market"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/scoring"
	"github.com/llmverify/llm-verify/templates"
)

func stateBadge(p probes.Phrases, s market.State) templates.Badge {
	return map[market.State]templates.Badge{
		market.Listed:     {Tone: templates.Good, Word: p.Say("Listed")},
		market.Watch:      {Tone: templates.Caution, Word: p.Say("Watch")},
		market.Gating:     {Tone: templates.Quiet, Word: p.Say("Gating")},
		market.Waiting:    {Tone: templates.Quiet, Word: p.Say("Waiting")},
		market.Unverified: {Tone: templates.Unsure, Word: p.Say("Unverified")},
		market.InReview:   {Tone: templates.Unsure, Word: p.Say("In review")},
		market.Withdrawn:  {Tone: templates.Bad, Word: p.Say("Withdrawn")},
		market.Delisted:   {Tone: templates.Bad, Word: p.Say("Delisted")},
		market.Retired:    {Tone: templates.Quiet, Word: p.Say("Retired")},
	}[s]
}

// A laneView is a lane with what the templates cannot work out.
type laneView struct {
	*market.Lane
	probes.Phrases
}

func (l laneView) Badge() templates.Badge { return stateBadge(l.Phrases, l.State) }
func (l laneView) ModelPath() string      { return modelPath(l.Model) }

func (l laneView) RestsOn() string {
	return map[probes.Footing]string{
		probes.OnReference: l.Say("A reference"), probes.OnPeers: l.Say("Peers"), probes.OnFloor: l.Say("The tier’s floor"), probes.OnNothing: l.Say("Nothing"),
	}[l.Basis]
}

func (l laneView) TierName() string {
	return map[market.Tier]string{
		market.NoClaim: l.Say("No claim"), market.Claimed: l.Say("Claimed"), market.Signed: l.Say("Signed"),
		market.WalletBound: l.Say("Wallet bound"), market.SpotChecked: l.Say("Spot checked"),
	}[l.Tier]
}

func (l laneView) KindName(k market.Kind) string {
	return map[market.Kind]string{market.Gate: l.Say("Gate"), market.Sample: l.Say("Sample"), market.Forensic: l.Say("Forensic run")}[k]
}

func (l laneView) Serving() string {
	return map[catalog.Mark]string{
		catalog.MarkAllowed: l.Say("paid access is allowed"), catalog.MarkRestricted: l.Say("paid access has conditions"),
		catalog.MarkForbidden: l.Say("paid access is forbidden"), catalog.MarkUnknown: l.Say("its terms are not known"),
	}[l.Claim.Mark]
}

// CanReinstate reports whether there is a withdrawal to undo or a review to clear.
func (l laneView) CanReinstate() bool { return l.State == market.Withdrawn || l.Review != "" }

func modelPath(name string) string { return "/models/" + url.PathEscape(name) }

func (v *visit) views(lanes []*market.Lane) []laneView {
	all := make([]laneView, len(lanes))
	for i, l := range lanes {
		all[i] = laneView{l, v.Phrases}
	}
	return all
}

func (v *visit) paging(limit int) market.Paging {
	return market.Paging{Limit: limit, After: v.r.FormValue("after")}
}

// next returns the address of the next page, or "".
func (v *visit) next(after string) string {
	if after == "" {
		return ""
	}
	query := v.r.URL.Query()
	query.Set("after", after)
	return "?" + query.Encode()
}

func (v *visit) lanes() error {
	type tab struct {
		State market.State
		Badge templates.Badge
		Count int
	}
	page := struct {
		market.LaneQuery
		Tabs            []tab
		Total, InReview int
		Lanes           []laneView
		Next            string
	}{LaneQuery: market.LaneQuery{State: market.State(v.r.FormValue("state")), Search: v.r.FormValue("q"), Paging: v.paging(50)}}
	lanes, err := v.service.Lanes(v.r.Context(), v.by, page.LaneQuery)
	counts, review, uncounted := v.service.Counts(v.r.Context())
	if err := errors.Join(err, uncounted); err != nil {
		return err
	}
	page.Lanes, page.Next, page.InReview = v.views(lanes.Items), v.next(lanes.Next), review
	for _, state := range market.States() {
		if page.Total += counts[state]; counts[state] > 0 || state == page.State {
			page.Tabs = append(page.Tabs, tab{state, stateBadge(v.Phrases, state), counts[state]})
		}
	}
	return v.show(http.StatusOK, "lanes", "lanes", page)
}

func (v *visit) lane() error {
	ctx, s := v.r.Context(), v.service
	l, err := s.Lane(ctx, v.by, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	runs, noRuns := s.Runs(ctx, v.by, l.ID, v.paging(30))
	events, noEvents := s.Events(ctx, l.ID, market.Paging{Limit: 100})
	holds, noHolds := s.Holds(ctx, l.Owner, market.Paging{})
	if err := errors.Join(noRuns, noEvents, noHolds); err != nil {
		return err
	}
	return v.show(http.StatusOK, "lanes", "lane", struct {
		Lane     laneView
		Evidence *templates.Plot
		Runs     []*market.Run
		Next     string
		Events   []*market.Event
		Holds    []*market.Hold
	}{
		laneView{l, v.Phrases}, evidencePlot(v.Phrases, runs.Items, s.Now()), runs.Items, v.next(runs.Next),
		slices.DeleteFunc(events.Items, func(e *market.Event) bool { return e.Type == "run.finished" }), holds.Items,
	})
}

type modelView struct{ *market.Model }

func (m modelView) Path() string { return modelPath(m.Name) }

func (v *visit) models() error {
	models, err := v.service.Models(v.r.Context(), v.paging(100))
	if err != nil {
		return err
	}
	page := struct {
		Models []modelView
		Next   string
	}{Next: v.next(models.Next)}
	for _, m := range models.Items {
		page.Models = append(page.Models, modelView{m})
	}
	return v.show(http.StatusOK, "models", "models", page)
}

// mostPeers bounds what a model's page reads.
const mostPeers = 1000

func (v *visit) model() error {
	m, err := v.service.Model(v.r.Context(), v.r.PathValue("name"))
	if err != nil {
		return err
	}
	peers, profile, err := v.service.Peers(v.r.Context(), m.Name, mostPeers)
	if err != nil {
		return err
	}
	type outlier struct {
		market.Peer
		scoring.Position
		Label string
	}
	page := struct {
		*market.Model
		Listed, Shown, Fewest int
		Plots                 []templates.Plot
		Outliers              []outlier
	}{Model: m, Listed: len(peers), Shown: len(peers), Fewest: scoring.FewestPeers, Plots: peerPlots(v.Phrases, peers, profile)}
	if len(peers) == mostPeers {
		page.Listed = max(m.Lanes, mostPeers)
	}
	for _, peer := range peers {
		for _, p := range peer.Positions {
			if p.Far() && len(page.Outliers) < 100 {
				page.Outliers = append(page.Outliers, outlier{peer, p, p.Trait.Label(v.Phrases)})
			}
		}
	}
	return v.show(http.StatusOK, "models", "model", page)
}

func (v *visit) review() error {
	lanes, err := v.service.Lanes(v.r.Context(), v.by, market.LaneQuery{Review: true, Paging: v.paging(25)})
	holds, noHolds := v.service.Holds(v.r.Context(), "", market.Paging{Limit: 500})
	if err := errors.Join(err, noHolds); err != nil {
		return err
	}
	return v.show(http.StatusOK, "review", "review", struct {
		Lanes []laneView
		Next  string
		Holds []*market.Hold
	}{v.views(lanes.Items), v.next(lanes.Next), holds.Items})
}
