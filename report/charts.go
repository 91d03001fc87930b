package report

import (
	"html/template"
	"math"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/billing"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/templates"
)

// A figure is a chart with its words.
type figure struct {
	Title, Caption string
	Chart          template.HTML
	Facts          []fact
	// of is the id of the finding that the chart explains, if there is one.
	of string
}

// A fact is a number, and where it came from unless it follows from its neighbours.
type fact struct{ Name, Value, Origin string }

// draw makes the charts that the run has data for. One that explains a serious
// problem goes in its card.
func (p *page) draw() {
	p.beside = map[string]*figure{}
	for _, f := range []*figure{
		p.evidenceFigure(),
		p.tokensFigure(p.say("Billed against true input tokens"), p.say("Each dot is a run of words that we added to a prompt."), inputProbe, p.Billing.Input),
		p.tokensFigure(p.say("Billed against true output tokens"), p.say("Each dot is a reply, recounted by sending it back as input."), outputProbe, p.Billing.Output),
		p.arrivalFigure(), p.accuracyFigure(), p.routeFigure(),
	} {
		if f == nil {
			continue
		}
		if result := p.Result(f.of); result != nil && isSerious(result) {
			p.beside[f.of] = f
		} else {
			p.Figures = append(p.Figures, f)
		}
	}
}

// toneOf colours a chart by its finding, so that it never accuses more than that does.
func (p *page) toneOf(id string) templates.Tone {
	if f := p.Result(id); f != nil && isProblem(f) {
		return templates.Status(p.phrases, f.Status).Tone
	}
	return templates.Accent
}

func (p *page) evidenceFigure() *figure {
	s := p.Reference
	if s == nil || s.Asked == 0 {
		return nil
	}
	trail := templates.Series{Tone: p.toneOf(reference.ID), Line: true, Dots: len(s.Trail) <= 30}
	for _, at := range s.Trail {
		trail.Points = append(trail.Points, templates.Point{X: float64(at.Requests), Y: at.E, Note: p.say("After %d requests: %s", at.Requests, p.eValue(at.E))})
	}
	f := &figure{
		of:      reference.ID,
		Title:   p.say("Evidence of another model"),
		Caption: p.say("Each request is a bet against the reference. An honest lane reaches a height of N at most once in N runs."),
		Facts:   []fact{{p.say("Replies that differed"), p.say("%d of %d", s.Differed, s.Asked), "counted"}},
	}
	f.Chart = templates.Plot{
		Label: f.Title, Series: []templates.Series{trail},
		X: templates.Axis{Title: p.say("Requests"), Whole: true}, Y: templates.Axis{Title: p.say("E-value"), Log: true, Min: 1, Max: 2 * s.FailAt},
		Rules: []templates.Rule{
			{Y: s.FailAt, Label: p.say("Fail at %s", p.eValue(math.Ceil(s.FailAt))), Tone: templates.Bad},
			{Y: s.WatchAt, Label: p.say("Watch at %s", p.eValue(s.WatchAt)), Tone: templates.Caution, Below: true},
		},
	}.HTML()
	if s.Unanswered > 0 {
		f.Facts = append(f.Facts, fact{p.say("Unanswered"), p.say("%d", s.Unanswered), "counted"})
	}
	switch result := p.Result(reference.ID); {
	case result == nil:
	case result.Fault == probes.Substitution && s.Diverted != nil:
		d := s.Diverted
		f.Facts = append(f.Facts, fact{p.say("Traffic diverted"), p.say("%.0f%% (%.0f%% to %.0f%%)", 100*d.Share, 100*d.Low, 100*d.High), "estimated"})
	case result.RuledOut != "":
		f.Caption += " " + p.say("Ruled out: %s", result.RuledOut)
	}
	return f
}

func (p *page) tokensFigure(title, caption, id string, points []billing.Point) *figure {
	if len(points) == 0 {
		return nil
	}
	dots := templates.Series{Name: p.say("As billed"), Tone: p.toneOf(id), Dots: true}
	var billed, counted, most int64
	for _, at := range points {
		dots.Points = append(dots.Points, templates.Point{X: float64(at.True), Y: float64(at.Billed), Note: p.say("%s: %d tokens billed as %d", at.Exchange, at.True, at.Billed)})
		billed, counted, most = billed+at.Billed, counted+at.True, max(most, at.True)
	}
	fair := templates.Series{Name: p.say("An exact count"), Tone: templates.Quiet, Line: true, Dashed: true, Points: []templates.Point{{}, {X: float64(most), Y: float64(most)}}}
	f := &figure{of: id, Title: title, Caption: caption, Facts: []fact{{p.say("Billed"), p.say("%d", billed), "reported"}, {p.say("True"), p.say("%d", counted), "counted"}}}
	if counted > 0 {
		f.Facts = append(f.Facts, fact{p.say("Difference"), p.say("%+.1f%%", 100*float64(billed-counted)/float64(counted)), ""})
	}
	f.Chart = templates.Plot{
		Label: title, Series: []templates.Series{fair, dots},
		X: templates.Axis{Title: p.say("True tokens"), Whole: true}, Y: templates.Axis{Title: p.say("Billed tokens"), Whole: true},
	}.HTML()
	return f
}

func (p *page) accuracyFigure() *figure {
	if len(p.Identity.Bands) == 0 {
		return nil
	}
	names := map[generator.Band]string{generator.Easy: p.say("Easy"), generator.Medium: p.say("Medium"), generator.Hard: p.say("Hard")}
	bars := templates.Bars{Axis: templates.Axis{Title: p.say("Right"), Max: 100, Unit: "%"}}
	for _, b := range p.Identity.Bands {
		bars.Rows = append(bars.Rows, templates.Bar{
			Label: names[b.Band], Text: p.say("%d of %d", b.Right, b.Asked), Tone: templates.Accent,
			Value: 100 * float64(b.Right) / float64(b.Asked), Low: 100 * b.Low, High: 100 * b.High,
		})
	}
	return &figure{
		Title: p.say("Accuracy by difficulty"), Chart: bars.HTML(),
		Caption: p.say("Questions generated from this run's seed. Each band is a 95% interval, wide when few were asked."),
	}
}

// mostStreams and mostChunks keep the arrival chart legible and small.
const mostStreams, mostChunks = 6, 250

func (p *page) arrivalFigure() *figure {
	streams := p.Perf.Streams
	if len(streams) == 0 {
		return nil
	}
	plot := templates.Plot{Label: p.say("How streams arrived"), X: templates.Axis{Title: p.say("Milliseconds after the request")}, Y: templates.Axis{Title: p.say("Bytes of text"), Whole: true}}
	for _, s := range streams[:min(len(streams), mostStreams)] {
		series := templates.Series{Tone: templates.Accent, Steps: true, Points: []templates.Point{{}}}
		for i, c := range s.Chunks {
			if i%(1+len(s.Chunks)/mostChunks) == 0 || i == len(s.Chunks)-1 {
				series.Points = append(series.Points, templates.Point{X: c.MS, Y: float64(c.Bytes)})
			}
		}
		plot.Series = append(plot.Series, series)
	}
	f := &figure{
		Title: plot.Label, Chart: plot.HTML(), Caption: p.say("One line a stream. A slope is text arriving as it is written; a cliff is a buffer."),
		Facts: []fact{{p.say("First text"), p.say("%.0f ms", p.Perf.TTFTP50), "measured"}, {p.say("Whole reply"), p.say("%.0f ms", p.Perf.LatencyP50), "measured"}},
	}
	if p.Perf.TPSMean > 0 {
		f.Facts = append(f.Facts, fact{p.say("Tokens a second"), p.say("%.0f", p.Perf.TPSMean), "estimated"})
	}
	return f
}

func (p *page) routeFigure() *figure {
	if f := p.Result("channel_signature"); f == nil || !f.Status.Tested() {
		return nil
	}
	c := &p.Channel
	route := templates.Route{{Label: p.say("This audit"), Known: true}, {Label: oneLine(p.Host), Known: true}}
	for _, hop := range c.Hops {
		if (c.Direct || c.Cloud) && hop == c.Display {
			route[1].Label += " (" + oneLine(hop) + ")"
		} else {
			route = append(route, templates.Stop{Label: oneLine(hop)})
		}
	}
	if len(c.Hops) == 0 {
		route = append(route, templates.Stop{Label: p.say("No relay or vendor left a mark")})
	}
	route = append(route, templates.Stop{Label: oneLine(p.say("The model, sold as %s", p.ClaimedModel)), Known: p.Verdict.Footing == probes.OnReference})
	return &figure{
		Title: p.say("The path of a request"), Chart: route.HTML(),
		Caption: p.say("A hollow stop is not established: headers and ids can be forged or stripped."),
	}
}
