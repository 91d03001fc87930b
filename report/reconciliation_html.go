package report

import (
	"cmp"
	"io"
	"time"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/meter/ledger"
	"github.com/llmverify/llm-verify/templates"
)

// WriteHTML writes the summary as one page that loads nothing and runs no script.
func (r *Reconciliation) WriteHTML(w io.Writer) error {
	return templates.Render(w, cmp.Or(r.Lang, "en"), reconciliationPage{r.view()}, "reconciliation.html")
}

// A reconciliationPage is what reconciliation.html draws.
type reconciliationPage struct{ reconciliationView }

// Text makes a supplier's words fit to show. The template escapes them.
func (p reconciliationPage) Text(text string) string {
	const most = 200
	if runes := []rune(text); len(runes) > most {
		text = string(runes[:most]) + "…"
	}
	return oneLine(text)
}

// Number writes an amount with no currency, or a dash if it is not known.
func (p reconciliationPage) Number(amount *decimal.Decimal) string {
	if amount == nil {
		return "–"
	}
	return amount.Round(12).String()
}

// Tokens writes the counts in the order of the table's heading.
func (p reconciliationPage) Tokens(u *meter.Usage) string {
	return p.Say("%d / %d / %d / %d", u.Input, u.CacheRead, u.CacheWrite, u.Output)
}

// Open returns what is disputable or unexplained, beyond its due.
func (p reconciliationPage) Open() decimal.Decimal {
	return p.Of(ledger.Disputable).Difference.Add(p.Of(ledger.Unexplained).Difference)
}

// Period gives the first and the last day.
func (p reconciliationPage) Period() string {
	if len(p.Days) == 0 {
		return ""
	}
	return p.Say("%s to %s", p.Days[0].Day.Format(time.DateOnly), p.Days[len(p.Days)-1].Day.Format(time.DateOnly))
}

// Source says where a model's rates came from.
func (p reconciliationPage) Source(m *ledger.ModelTally) string {
	switch m.Prices {
	case ledger.Contract:
		return p.Say("contract")
	case ledger.List:
		return p.Say("list price")
	case ledger.Stated:
		return p.Say("the ledger's own")
	}
	return "–"
}

// mostModels bounds the table of models, and mostBars a chart.
const mostModels, mostBars = 100, 8

// Dearest returns the models that were charged most.
func (p reconciliationPage) Dearest() []*ledger.ModelTally {
	return p.Models[:min(len(p.Models), mostModels)]
}

// Figures draws the charts that the ledger has data for. Only their geometry passes through floats.
func (p reconciliationPage) Figures() (figures []figure) {
	var causes, models templates.Bars
	for _, t := range p.Causes {
		if t.Standing != ledger.Agrees && !t.Difference.IsZero() && len(causes.Rows) < mostBars {
			causes.Rows = append(causes.Rows, templates.Bar{Label: p.Cause(t), Text: p.Amount(t), Value: t.Difference.Abs().InexactFloat64(), Tone: p.Standing(t).Tone})
		}
	}
	if len(causes.Rows) > 0 {
		figures = append(figures, figure{Title: p.Say("Differences by cause"), Caption: p.Say("Charged less due. Undercharges are not set against overcharges."), Chart: causes.HTML()})
	}
	for _, m := range p.Models[:min(len(p.Models), mostBars)] {
		if m.Charged.IsPositive() {
			models.Rows = append(models.Rows, templates.Bar{Label: p.Text(m.Model), Text: p.Money(m.Charged.Round(6)), Value: m.Charged.InexactFloat64(), Tone: templates.Accent})
		}
	}
	if len(models.Rows) > 0 {
		figures = append(figures, figure{Title: p.Say("Charges by model"), Caption: p.Say("The models that cost most."), Chart: models.HTML()})
	}
	if len(p.Days) < 2 {
		return figures
	}
	const mostDots = 62
	charged := templates.Series{Name: p.Say("Charged"), Tone: templates.Accent, Line: true}
	due := templates.Series{Name: p.Say("Due"), Tone: templates.Quiet, Line: true, Dashed: true}
	over := templates.Series{Tone: templates.Bad, Line: true, Dots: len(p.Days) <= mostDots}
	for _, d := range p.Days {
		x := 1 + d.Day.Sub(p.Days[0].Day).Hours()/24
		charged.Points = append(charged.Points, templates.Point{X: x, Y: d.Charged.InexactFloat64()})
		due.Points = append(due.Points, templates.Point{X: x, Y: d.Due.InexactFloat64()})
		over.Points = append(over.Points, templates.Point{X: x, Y: d.Overcharged.InexactFloat64(), Note: d.Day.Format(time.DateOnly) + ": " + p.Money(d.Overcharged)})
	}
	plot := func(title, caption string, series ...templates.Series) {
		x := templates.Axis{Title: p.Say("Day, with %s as 1", p.Days[0].Day.Format(time.DateOnly)), Whole: true}
		figures = append(figures, figure{Title: title, Caption: caption, Chart: templates.Plot{Label: title, X: x, Y: templates.Axis{Title: p.Currency}, Series: series}.HTML()})
	}
	plot(p.Say("Charged and due, by day"), p.Say("Days are in UTC."), charged, due)
	if p.Overcharged.IsPositive() {
		plot(p.Say("Overcharge by day"), p.Say("A step shows when a mistake began or ended."), over)
	}
	return figures
}
