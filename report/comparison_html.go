package report

import (
	"cmp"
	"html/template"
	"io"
	"net/url"
	"slices"

	"github.com/llmverify/llm-verify/scoring"
	"github.com/llmverify/llm-verify/templates"
)

// WriteHTML writes the page that plots each lane among its peers. It links to
// the lanes' reports where their ReportFile is set.
func (c *Comparison) WriteHTML(w io.Writer) error {
	return templates.Render(w, cmp.Or(c.Lang, "en"), comparisonPage{c.view()}, "comparison.html")
}

// A comparisonPage is what comparison.html draws.
type comparisonPage struct{ *comparisonView }

// Text makes a lane's words fit to show. The template escapes them.
func (p comparisonPage) Text(text string) string { return oneLine(text) }

// Date returns when the comparison began.
func (p comparisonPage) Date() string { return date(p.StartedAt) }

// Link returns the address of a file beside the page.
func (p comparisonPage) Link(file string) string { return "./" + url.PathEscape(file) }

// A grid has a row for each lane, and a column for each measure.
type grid struct {
	Columns []string
	Rows    []gridRow
}

type gridRow struct {
	Lane  *ComparedLane
	Cells []gridCell
}

type gridCell struct {
	Text  string
	Chart template.HTML
	// Far marks an outlier, and Shade gives a likeness in percent.
	Far   bool
	Shade int
}

// Traits plots each trait of each lane among the others'. It is nil if there is nothing to plot.
func (p comparisonPage) Traits(m ComparedModel) *grid {
	lanes, g := p.LanesOf(m), &grid{}
	for _, l := range lanes {
		g.Rows = append(g.Rows, gridRow{Lane: l})
	}
	for _, trait := range scoring.AllTraits() {
		var values []float64
		for _, l := range lanes {
			if value, ok := l.Traits[trait]; ok {
				values = append(values, value)
			}
		}
		if len(values) < 2 {
			continue
		}
		axis := templates.Axis{Max: slices.Max(values)}
		if trait.IsAccuracy() {
			axis.Max = 1
		}
		g.Columns = append(g.Columns, trait.Label(p.phrases))
		for i, l := range lanes {
			g.Rows[i].Cells = append(g.Rows[i].Cells, p.place(l, trait, templates.Strip{Axis: axis, Among: values, Tone: templates.Accent}))
		}
	}
	if len(g.Columns) == 0 {
		return nil
	}
	return g
}

func (p comparisonPage) place(l *ComparedLane, trait scoring.Trait, strip templates.Strip) gridCell {
	value, ok := l.Traits[trait]
	if !ok {
		return gridCell{Text: p.say("not measured")}
	}
	c := gridCell{Text: p.figure(trait, value)}
	if i := slices.IndexFunc(l.Standing.Positions, func(at scoring.Position) bool { return at.Trait == trait }); i >= 0 {
		at := l.Standing.Positions[i]
		reach := scoring.FarDeviations * at.Peers.Deviation
		strip.Low, strip.High = at.Peers.Mean-reach, at.Peers.Mean+reach
		if c.Far = at.Far(); c.Far {
			strip.Tone, c.Text = templates.Caution, p.say("%s (%+.1f σ)", c.Text, at.Deviations)
		}
	}
	strip.Value = value
	c.Chart = strip.HTML()
	return c
}

// mostAlike is the most lanes whose every pair fits in a table.
const mostAlike = 24

// Likeness sets each lane's short answers beside each other's, with like lanes together.
func (p comparisonPage) Likeness(m ComparedModel) *grid {
	order := slices.Concat(m.Groups...)
	if len(order) < 2 || len(order) > mostAlike {
		return nil
	}
	g, lanes := &grid{}, p.LanesOf(m)
	for i, name := range order {
		row := gridRow{Lane: lanes[slices.IndexFunc(lanes, func(l *ComparedLane) bool { return l.Name == name })]}
		for _, other := range order {
			var c gridCell
			if share := m.Likeness[slices.Index(m.Lanes, name)][slices.Index(m.Lanes, other)]; share != nil && other != name {
				c = gridCell{Text: p.say("%.0f", 100**share), Shade: int(100 * *share)}
			}
			row.Cells = append(row.Cells, c)
		}
		g.Columns, g.Rows = append(g.Columns, p.say("%d", i+1)), append(g.Rows, row)
	}
	return g
}
