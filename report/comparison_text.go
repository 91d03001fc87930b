package report

import (
	"io"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/scoring"
	"github.com/llmverify/llm-verify/templates"
)

// A comparisonView is a comparison with what its forms for people have in common.
type comparisonView struct {
	*Comparison
	phrases probes.Phrases
}

// Score returns a lane's score.
func (v *comparisonView) Score(of scoring.Verdict) string {
	return scored(&of, v.say("%.1f", of.Score))
}

func (c *Comparison) view() *comparisonView { return &comparisonView{c, phrasesOf(c.Lang)} }

func (v *comparisonView) say(sentence string, values ...any) string {
	return v.phrases.Say(sentence, values...)
}

// worstFirst orders outcomes as the exit code does.
var worstFirst = []scoring.Outcome{scoring.Fail, scoring.Inconclusive, scoring.Watch, scoring.Pass}

// Outcome returns the worst lane's badge.
func (v *comparisonView) Outcome() templates.Badge {
	for _, outcome := range worstFirst {
		if len(v.named(outcome)) > 0 {
			return templates.Status(v.phrases, outcome)
		}
	}
	return templates.Status(v.phrases, scoring.Inconclusive)
}

func (v *comparisonView) named(outcome scoring.Outcome) (names []string) {
	for i := range v.Lanes {
		if l := &v.Lanes[i]; l.Verdict.Outcome == outcome {
			names = append(names, l.Name)
		}
	}
	return names
}

// Title counts the lanes.
func (v *comparisonView) Title() string { return v.say("Lanes compared: %d", len(v.Lanes)) }

// Reason names the lanes that need attention.
func (v *comparisonView) Reason() string {
	var parts []string
	for _, outcome := range worstFirst {
		names := v.named(outcome)
		list := strings.Join(names, ", ")
		if len(names) > 5 || (outcome == scoring.Pass && len(names) > 0) {
			list = v.say("%d of %d", len(names), len(v.Lanes))
		}
		if len(names) > 0 {
			parts = append(parts, v.say("%s: %s.", templates.Status(v.phrases, outcome).Word, list))
		}
	}
	return oneLine(strings.Join(parts, " "))
}

// LanesOf returns a model's lanes, worst first.
func (v *comparisonView) LanesOf(m ComparedModel) (lanes []*ComparedLane) {
	for i := range v.Lanes {
		if v.Lanes[i].Model == m.Model {
			lanes = append(lanes, &v.Lanes[i])
		}
	}
	slices.SortStableFunc(lanes, func(a, b *ComparedLane) int {
		return slices.Index(worstFirst, a.Verdict.Outcome) - slices.Index(worstFirst, b.Verdict.Outcome)
	})
	return lanes
}

// Deeper says why a lane had a forensic run, and what set it apart.
func (v *comparisonView) Deeper(l *ComparedLane) string {
	if l.Deeper == "" {
		return ""
	}
	parts := []string{v.say("It had a forensic run. %s", l.Deeper)}
	for _, p := range l.Standing.Positions {
		if p.Far() {
			parts = append(parts, v.say("Its %s: %s, against their %s.", p.Trait.Label(v.phrases), v.figure(p.Trait, p.Value), v.figure(p.Trait, p.Peers.Mean)))
		}
	}
	return oneLine(strings.Join(parts, " "))
}

func (v *comparisonView) figure(t scoring.Trait, value float64) string {
	if t.IsAccuracy() {
		return v.say("%.0f%%", 100*value)
	}
	return v.say("%.0f", value)
}

// Unprofiled says why a model has no profile, or is "".
func (v *comparisonView) Unprofiled(m ComparedModel) string {
	if len(m.Profile) > 0 {
		return ""
	}
	return v.say("A profile needs %d lanes and this model has %d, so its figures say nothing of any lane.", scoring.FewestPeers, len(m.Lanes))
}

// Grouping says which lanes answer alike.
func (v *comparisonView) Grouping(m ComparedModel) string {
	switch {
	case len(m.Lanes) < 2:
		return ""
	case len(m.Groups) == 0 || len(m.Groups) == 1 && len(m.Groups[0]) < 2:
		return v.say("The lanes gave too few short answers to be compared.")
	case len(m.Groups) == 1:
		least, most := 1.0, 0.0
		for i, row := range m.Likeness {
			for _, share := range row[:i] {
				if share != nil {
					least, most = min(least, *share), max(most, *share)
				}
			}
		}
		switch {
		case least > most:
			return v.say("The lanes gave too few short answers to be compared.")
		case len(m.Groups[0]) == 2:
			return v.say("Two lanes could be compared, and they agree on %.0f%% of short answers. It takes three to tell which is the odd one.", 100*least)
		}
		return v.say("Of the %d lanes that could be compared, none stands apart: each two agree on %.0f%% to %.0f%% of short answers.", len(m.Groups[0]), 100*least, 100*most)
	}
	groups := make([]string, len(m.Groups))
	for i, group := range m.Groups {
		groups[i] = strings.Join(group, ", ")
	}
	return oneLine(v.say("By their answers the lanes form %d groups: %s. The largest need not be the honest one.", len(groups), strings.Join(groups, " | ")))
}

// Spent adds up the lanes' requests and tokens, and their cost if all have a price in one currency.
func (v *comparisonView) Spent() string {
	var total probes.Spend
	priced := true
	for i := range v.Lanes {
		s := v.Lanes[i].Spent
		total = total.Plus(s)
		priced = priced && (s.Requests == 0 || s.Cost != nil && s.Currency == total.Currency)
	}
	if !priced {
		total.Cost = nil
	}
	return spendText(v.phrases, total) + " · " + seedText(v.phrases, v.Seed)
}

// WriteJSON writes the comparison as indented JSON.
func (c *Comparison) WriteJSON(w io.Writer) error { return writeJSON(w, c) }

// WriteText writes a line for each lane, for a terminal or a log.
func (c *Comparison) WriteText(w io.Writer, colour bool) error {
	v, t := c.view(), newTerminal(w, colour)
	t.row(verdictCell(v.Outcome()), cell{text: v.Title(), style: bold})
	t.row(cell{text: v.Reason()})
	names := widthOf(c.Lanes, func(l ComparedLane) string { return l.Name })
	words := 2 + widthOf(c.Lanes, func(l ComparedLane) string { return templates.Status(v.phrases, l.Verdict.Outcome).Word })
	for _, m := range c.Models {
		t.heading(m.Model)
		for _, l := range v.LanesOf(m) {
			t.row(cell{}, badgeCell(templates.Status(v.phrases, l.Verdict.Outcome), words), cell{l.Name, bold, names}, cell{v.Score(l.Verdict), faint, 5}, cell{text: l.Verdict.Reason})
			if why := v.Deeper(l); why != "" {
				t.row(cell{}, cell{width: words}, cell{width: names}, cell{width: 5}, cell{text: why, style: faint})
			}
		}
		for _, note := range []string{v.Grouping(m), v.Unprofiled(m)} {
			if note != "" {
				t.row(cell{}, cell{text: note})
			}
		}
	}
	t.WriteString("\n")
	t.row(cell{text: v.Spent(), style: faint})
	return t.flush()
}
