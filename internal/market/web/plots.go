package web

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/llmverify/llm-verify/internal/market"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/scoring"
	"github.com/llmverify/llm-verify/templates"
)

// evidencePlot draws the e-value after each of some runs, which come newest first. With no sample it is nil.
func evidencePlot(words probes.Phrases, runs []*market.Run, now time.Time) *templates.Plot {
	line := templates.Series{Tone: templates.Accent, Line: true, Dots: true}
	var latest *market.Evidence
	for _, r := range slices.Backward(runs) {
		if e := r.Evidence; e != nil {
			// The ends are clipped, or one vast value would flatten the part that matters.
			line.Points = append(line.Points, templates.Point{
				X: r.Finished.Sub(now).Hours() / 24, Y: min(max(e.E, 0.01), 100*e.FailAt),
				Note: words.Say("%s: %s, e-value %s", r.Finished.Format(time.DateTime), templates.Status(words, r.Outcome).Word, short(e.E)),
			})
			if r.Kind != market.Gate { // a gate has thresholds of its own
				latest = e
			}
		}
	}
	if latest == nil {
		return nil
	}
	return &templates.Plot{
		Label: words.Say("The evidence against the lane after each of %d runs. The last e-value is %s.", len(line.Points), short(latest.E)),
		X:     templates.Axis{Title: words.Say("days from now"), Min: -1, Whole: true}, Y: templates.Axis{Title: words.Say("e-value"), Log: true, Min: 0.01, Max: 10 * latest.FailAt},
		Series: []templates.Series{line},
		Rules:  []templates.Rule{{Y: latest.WatchAt, Label: words.Say("watch"), Tone: templates.Caution}, {Y: latest.FailAt, Label: words.Say("fail"), Tone: templates.Bad}},
	}
}

func short(x float64) string { return fmt.Sprintf("%.3g", x) }

// mostDots bounds a plot. Beyond it lanes are drawn at even steps of their order, with the two ends.
const mostDots = 200

// peerPlots draws each trait's values in order, and marks the outliers.
func peerPlots(words probes.Phrases, peers []market.Peer, profile scoring.Profile) (plots []templates.Plot) {
	for _, trait := range scoring.AllTraits() {
		having := slices.DeleteFunc(slices.Clone(peers), func(p market.Peer) bool { _, ok := p.Traits[trait]; return !ok })
		if len(having) == 0 {
			continue
		}
		slices.SortFunc(having, func(a, b market.Peer) int { return cmp.Compare(a.Traits[trait], b.Traits[trait]) })
		scale, y := 1.0, templates.Axis{}
		if trait.IsAccuracy() {
			scale, y = 100, templates.Axis{Max: 100, Unit: "%"}
		}
		usual, far := templates.Series{Name: words.Say("a lane"), Tone: templates.Accent, Dots: true}, templates.Series{Tone: templates.Caution, Dots: true}
		for i, p := range having {
			if i%(len(having)/mostDots+1) != 0 && i != len(having)-1 {
				continue
			}
			point := templates.Point{X: float64(i + 1), Y: scale * p.Traits[trait], Note: words.Say("%s: %s", p.Owner, short(scale*p.Traits[trait])+y.Unit)}
			if slices.ContainsFunc(p.Positions, func(at scoring.Position) bool { return at.Trait == trait && at.Far() }) {
				far.Name, far.Points = words.Say("an outlier"), append(far.Points, point)
			} else {
				usual.Points = append(usual.Points, point)
			}
		}
		plots = append(plots, templates.Plot{
			Label: words.Say("Each lane’s %s", trait.Label(words)), X: templates.Axis{Title: words.Say("lanes, from lowest to highest"), Whole: true}, Y: y,
			Series: []templates.Series{usual, far}, Rules: []templates.Rule{{Y: scale * profile[trait].Mean, Label: words.Say("mean"), Tone: templates.Quiet}},
		})
	}
	return plots
}
