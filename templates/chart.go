package templates

import (
	"fmt"
	"html/template"
	"strings"
)

// Charts place everything by percentages and have no view box, so they take any
// width and their text keeps its size. All their strings are escaped.

// A Plot draws lines and dots on two axes.
type Plot struct {
	// Label says what the chart shows, for those who cannot see it.
	Label  string
	X, Y   Axis
	Series []Series
	Rules  []Rule
}

// A Series is a set of points. One with a name is in the legend.
type Series struct {
	Name   string
	Tone   Tone
	Points []Point
	// Line joins the points directly, and Steps holds each value until the next.
	Line, Steps, Dashed, Dots bool
}

// A Point is one value. Its dot shows Note when pointed at.
type Point struct {
	X, Y float64
	Note string
}

// A Rule is a labelled horizontal line, such as a threshold.
type Rule struct {
	Y     float64
	Label string
	Tone  Tone
	// Below puts the label under the line.
	Below bool
}

type drawing struct{ strings.Builder }

func (d *drawing) add(format string, values ...any) { fmt.Fprintf(d, format, values...) }

// HTML draws the plot.
func (p Plot) HTML() template.HTML {
	var xs, ys []float64
	for _, s := range p.Series {
		for _, point := range s.Points {
			xs, ys = append(xs, point.X), append(ys, point.Y)
		}
	}
	for _, r := range p.Rules {
		ys = append(ys, r.Y)
	}
	x, y := p.X.fit(xs), p.Y.fit(ys)
	var d drawing
	d.add(`<div class="plot"><svg role="img" aria-label="%s"><text x="-48" y="-16">%s</text>`, escape(p.Label), escape(p.Y.Title))
	for at, label := range y.ticks {
		d.add(`<line class="grid" x2="100%%" y1="%.1f%%" y2="%.1[1]f%%"/><text x="-8" y="%.1[1]f%%" dy="4" text-anchor="end">%s</text>`, 100-at, escape(label))
	}
	for at, label := range x.ticks {
		d.add(`<text x="%.1f%%" y="100%%" dy="19" text-anchor="middle">%s</text>`, at, escape(label))
	}
	d.add(`<text x="50%%" y="100%%" dy="37" text-anchor="middle">%s</text>`, escape(p.X.Title))
	for _, r := range p.Rules {
		dy := -6
		if r.Below {
			dy = 15
		}
		d.add(`<g class="rule %s"><line x2="100%%" y1="%.1f%%" y2="%.1[2]f%%"/><text x="4" y="%.1[2]f%%" dy="%d">%s</text></g>`, escape(r.Tone), 100-y.at(r.Y), dy, escape(r.Label))
	}
	for _, s := range p.Series {
		d.series(s, &x, &y)
	}
	d.add(`</svg></div><ul class="legend">`)
	for _, s := range p.Series {
		if s.Name != "" {
			d.add(`<li class="%s">%s</li>`, s.class(), escape(s.Name))
		}
	}
	return template.HTML(d.String() + `</ul>`)
}

func (s *Series) class() string {
	switch {
	case s.Dashed:
		return "dashed " + escape(s.Tone)
	case s.Dots:
		return "dotted " + escape(s.Tone)
	}
	return escape(s.Tone)
}

func (d *drawing) series(s Series, x, y *scale) {
	d.add(`<g class="series %s">`, s.class())
	if s.Line || s.Steps {
		d.add(`<svg viewBox="0 0 100 100" preserveAspectRatio="none"><path d="`)
		for i, p := range s.Points {
			move := "L%.1f %.1f"
			if i == 0 {
				move = "M%.1f %.1f"
			} else if s.Steps {
				move = "H%.1fV%.1f"
			}
			d.add(move, x.at(p.X), 100-y.at(p.Y))
		}
		d.add(`"/></svg>`)
	}
	if s.Dots {
		for _, p := range s.Points {
			d.add(`<circle cx="%.1f%%" cy="%.1f%%" r="4.5"><title>%s</title></circle>`, x.at(p.X), 100-y.at(p.Y), escape(p.Note))
		}
	}
	d.add(`</g>`)
}

// Bars draws one labelled row for each value.
type Bars struct {
	Axis Axis
	Rows []Bar
}

// A Bar is a value drawn from the axis's start, or as a dot on its interval if High is above Low.
type Bar struct {
	// Label goes before the bar, and Text, which gives the value in words, after it.
	Label, Text      string
	Value, Low, High float64
	Tone             Tone
}

// HTML draws the bars.
func (b Bars) HTML() template.HTML {
	var values []float64
	for _, r := range b.Rows {
		values = append(values, r.Value, r.High)
	}
	x := b.Axis.fit(values)
	var d drawing
	d.add(`<div class="bars">`)
	for _, r := range b.Rows {
		d.add(`<span>%s</span><svg class="%s" aria-hidden="true"><rect class="track" y="5" width="100%%" height="8" rx="4"/>`, escape(r.Label), escape(r.Tone))
		if r.High > r.Low {
			d.add(`<rect class="interval" x="%.1f%%" y="5" width="%.1f%%" height="8" rx="4"/><circle cx="%.1f%%" cy="9" r="6"/>`, x.at(r.Low), x.at(r.High)-x.at(r.Low), x.at(r.Value))
		} else {
			d.add(`<rect y="5" width="%.1f%%" height="8" rx="4"/>`, x.at(r.Value))
		}
		d.add(`</svg><span class="number">%s</span>`, escape(r.Text))
	}
	if b.Axis.Title != "" {
		d.add(`<span></span><svg aria-hidden="true">`)
		for at, label := range x.ticks {
			if at == 0 || at == 100 {
				d.add(`<text x="%.0f%%" y="12" text-anchor="middle">%s</text>`, at, escape(label))
			}
		}
		d.add(`<text x="50%%" y="12" text-anchor="middle">%s</text></svg><span></span>`, escape(b.Axis.Title))
	}
	return template.HTML(d.String() + `</div>`)
}

// A Route draws stops from top to bottom.
type Route []Stop

// A Stop is hollow, and reached by a dashed line, unless it is Known.
type Stop struct {
	Label string
	Known bool
}

// HTML draws the route.
func (r Route) HTML() template.HTML {
	var d drawing
	d.add(`<ol class="route">`)
	for i, s := range r {
		class := "guessed"
		if s.Known {
			class = "known"
		}
		d.add(`<li class="%s"><svg aria-hidden="true">`, class)
		if i > 0 {
			d.add(`<line x1="8" x2="8" y1="-15" y2="4"/>`)
		}
		d.add(`<circle cx="8" cy="11" r="5.5"/></svg><span>%s</span></li>`, escape(s.Label))
	}
	return template.HTML(d.String() + `</ol>`)
}

// A Strip sets one value among others on a line.
type Strip struct {
	// Axis must cover Value and Among, so that the strips of a column share a scale.
	Axis  Axis
	Value float64
	Among []float64
	// Low and High bound the usual range, if High is above Low.
	Low, High float64
	Tone      Tone
}

// HTML draws the strip. It has no words, so give the value beside it.
func (s Strip) HTML() template.HTML {
	x := s.Axis.fit(nil)
	var d drawing
	d.add(`<svg class="strip %s" aria-hidden="true"><line class="grid" x2="100%%" y1="9" y2="9"/>`, escape(s.Tone))
	if s.High > s.Low {
		d.add(`<rect x="%.1f%%" y="1" width="%.1f%%" height="16" rx="3"/>`, x.at(s.Low), x.at(s.High)-x.at(s.Low))
	}
	d.add(`<svg viewBox="0 0 100 18" preserveAspectRatio="none"><path d="`)
	drawn := map[int]bool{}
	for _, v := range s.Among {
		if at := int(x.at(v) + 0.5); !drawn[at] {
			d.add(`M%d 5v8`, at)
			drawn[at] = true
		}
	}
	d.add(`"/></svg><circle cx="%.1f%%" cy="9" r="5"/></svg>`, x.at(s.Value))
	return template.HTML(d.String())
}
