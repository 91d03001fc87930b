package report

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/meter/ledger"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/billing"
	"github.com/llmverify/llm-verify/templates"
)

// A Reconciliation writes the result of checking a bill, for people.
type Reconciliation struct {
	*ledger.Summary
	Lang, ToolVersion string
}

// A reconciliationView is what its two forms have in common.
type reconciliationView struct {
	*Reconciliation
	probes.Phrases
}

func (r *Reconciliation) view() reconciliationView { return reconciliationView{r, phrasesOf(r.Lang)} }

// Badge returns the outcome's.
func (v reconciliationView) Badge() templates.Badge { return templates.Status(v.Phrases, v.Outcome) }

// Title names the files.
func (v reconciliationView) Title() string {
	var names []string
	for _, f := range v.Files[:min(len(v.Files), 3)] {
		names = append(names, f.Name[strings.LastIndexAny(f.Name, `/\`)+1:])
	}
	if len(v.Files) > len(names) {
		names = append(names, "…")
	}
	return oneLine(strings.Join(names, ", "))
}

// Money writes an amount with its currency.
func (v reconciliationView) Money(amount decimal.Decimal) string {
	return billing.Money(amount, v.Currency)
}

// Reason gives the outcome in a sentence.
func (v reconciliationView) Reason() string {
	over, unchecked := v.Of(ledger.Overcharge), v.Of(ledger.Unchecked).Entries+v.Of(ledger.Unreadable).Entries
	switch {
	case v.Outcome == "fail":
		return v.Say("Overcharged by %s, of %s charged. %s.", v.Money(v.Overcharged), v.Money(v.Charged), v.Cause(v.Causes[0]))
	case v.Entries+unchecked == 0:
		return v.Say("The ledger has no charge to check.")
	case over.Entries > 0:
		return v.Say("Overcharged by %s, which the ledger's refunds of %s may cover.", v.Money(v.Overcharged), v.Money(v.Refunded))
	case v.Outcome == "inconclusive":
		return v.Say("No overcharge was proven, but not every row could be checked. Rows left: %d.", unchecked)
	case v.Outcome == "watch":
		return v.Say("No overcharge was proven, but some rows need a look.")
	case v.Undercharged.IsPositive():
		return v.Say("No row was charged more than its price, and some were charged less.")
	}
	return v.Say("Every charge follows from its tokens and the price.")
}

// Cause returns a tally's title, and About what it means.
func (v reconciliationView) Cause(t *ledger.CauseTally) string {
	return billing.CauseTitle(v.Phrases, t)
}

func (v reconciliationView) About(t *ledger.CauseTally) string {
	_, about := billing.Describe(v.Phrases, t.Standing, t.Cause)
	return about
}

// Standing returns a tally's badge.
func (v reconciliationView) Standing(t *ledger.CauseTally) templates.Badge {
	switch t.Standing {
	case ledger.Overcharge:
		return templates.Badge{Tone: templates.Bad, Word: v.Say("Overcharge")}
	case ledger.Disputable:
		return templates.Badge{Tone: templates.Caution, Word: v.Say("Disputable")}
	case ledger.Unexplained:
		return templates.Badge{Tone: templates.Caution, Word: v.Say("Unexplained")}
	case ledger.Undercharge:
		return templates.Badge{Tone: templates.Quiet, Word: v.Say("Undercharge")}
	case ledger.Misrecorded:
		return templates.Badge{Tone: templates.Quiet, Word: v.Say("Your records")}
	case ledger.Agrees:
		return templates.Badge{Tone: templates.Good, Word: v.Say("Agrees")}
	case ledger.Skipped:
		return templates.Badge{Tone: templates.Quiet, Word: v.Say("Left out")}
	}
	return templates.Badge{Tone: templates.Unsure, Word: v.Say("Not checked")}
}

// Amount returns a tally's difference with its sign, or else what it is about, or "".
func (v reconciliationView) Amount(t *ledger.CauseTally) string {
	switch difference := t.Difference.Round(12); {
	case difference.IsPositive():
		return "+" + v.Money(difference)
	case difference.IsNegative():
		return v.Money(difference)
	case t.Standing == ledger.Agrees || t.Standing == ledger.Misrecorded || t.Due.IsZero():
		return ""
	}
	return v.Money(t.Due)
}

// Notes say what the result rests on, and what it leaves untested.
func (v reconciliationView) Notes() (notes []string) {
	models := func(is func(*ledger.ModelTally) bool, note func(string) string) {
		var names []string
		for _, m := range v.Models {
			if is(m) {
				names = append(names, m.Model)
			}
		}
		if len(names) > 5 {
			names = append(names[:5], "…")
		}
		if len(names) > 0 {
			notes = append(notes, oneLine(note(strings.Join(names, ", "))))
		}
	}
	models(func(m *ledger.ModelTally) bool { return m.Prices == ledger.List }, func(names string) string {
		return v.Say("List prices were used for %s. If you agreed to others, give them with --prices.", names)
	})
	models(func(m *ledger.ModelTally) bool { return m.Prices == ledger.Stated }, func(names string) string {
		return v.Say("The ledger's own rates were used for %s, which checks its arithmetic and not its rates. Give yours with --prices.", names)
	})
	models(func(m *ledger.ModelTally) bool { return m.AboveList }, func(names string) string {
		return v.Say("The ledger's rates are above the list price for %s.", names)
	})
	models(func(m *ledger.ModelTally) bool { return m.Multiplier != nil }, func(names string) string {
		return v.Say("The group ratio that the ledger declares was allowed for %s.", names)
	})
	models(func(m *ledger.ModelTally) bool { return m.Upstream != "" }, func(names string) string {
		return v.Say("The ledger says that another model answered for %s.", names)
	})
	if slices.ContainsFunc(v.Files, func(f *ledger.File) bool { return f.Paged }) {
		notes = append(notes, v.Say("A file says that it has more pages. Make sure that you gave them all."))
	}
	if v.ClockShift != 0 {
		notes = append(notes, v.Say("Your records' clock differs from the ledger's by %+g hours, which was allowed for.", float64(v.ClockShift)/60))
	}
	if v.Records == 0 {
		return append(notes, v.Say("The token counts were taken as the ledger gives them. Check them against your own log with --records."))
	}
	return append(notes, v.Say("Your records: %d. Rows that have one: %d.", v.Records, v.Matched))
}

// WriteText writes a line for each cause, for a terminal or a log.
func (r *Reconciliation) WriteText(w io.Writer, colour bool) error {
	v, t := r.view(), newTerminal(w, colour)
	t.row(verdictCell(v.Badge()), cell{text: v.Title(), style: bold})
	t.row(cell{text: v.Reason()})
	t.WriteString("\n")
	rows := func(c *ledger.CauseTally) string { return v.Say("rows: %d", c.Entries) }
	words := 2 + widthOf(r.Causes, func(c *ledger.CauseTally) string { return v.Standing(c).Word })
	counts, amounts := widthOf(r.Causes, rows), widthOf(r.Causes, v.Amount)
	for _, c := range r.Causes {
		t.row(cell{}, badgeCell(v.Standing(c), words), cell{rows(c), faint, counts}, cell{v.Amount(c), bold, amounts}, cell{text: v.Cause(c)})
	}
	var unread []string
	for _, c := range r.Causes {
		for _, e := range c.Examples {
			if text := e.File + ":" + strconv.Itoa(e.Line) + ": " + e.Reason; c.Standing == ledger.Unreadable {
				unread = append(unread, text)
			} else if c.Standing == ledger.Unchecked && e == c.Examples[0] {
				unread = append(unread, strings.TrimSpace(text)+" "+v.About(c))
			}
		}
	}
	t.list(v.Say("Not checked"), unread)
	t.list(v.Say("Notes"), v.Notes())
	t.WriteString("\n")
	t.row(cell{text: v.Say("%d rows · %s charged · %s due", r.Rows, v.Money(r.Charged), v.Money(r.Due)), style: faint})
	return t.flush()
}
