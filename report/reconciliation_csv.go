package report

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/meter/ledger"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/billing"
)

// Disputes writes the disputed rows of a reconciliation as CSV, in which no cell is a formula.
type Disputes struct {
	table   *csv.Writer
	phrases probes.Phrases
}

// NewDisputes starts the file. Its byte-order mark tells Excel that it is UTF-8.
func NewDisputes(w io.Writer, lang string) *Disputes {
	d := &Disputes{csv.NewWriter(w), phrasesOf(lang)}
	// The writer keeps an error for Flush.
	_ = d.table.Write(strings.Fields("\ufefffile line id time model standing cause explanation charged due difference currency factor repeats_line " +
		"input cache_read cache_write output reasoning recorded_input recorded_cache_read recorded_cache_write recorded_output recorded_reasoning"))
	return d
}

// Add writes the entry if it is disputed.
func (d *Disputes) Add(e *ledger.Entry) error {
	if !e.Disputed() {
		return nil
	}
	var at, repeats string
	if !e.Time.IsZero() {
		at = e.Time.Format(time.RFC3339)
	}
	if e.Repeats > 0 {
		repeats = strconv.Itoa(e.Repeats)
	}
	title, _ := billing.Describe(d.phrases, e.Standing, e.Cause)
	row := append(make([]string, 0, 24), textCell(e.File), strconv.Itoa(e.Line), textCell(e.ID), at, textCell(e.Model), string(e.Standing), string(e.Cause), title,
		amountCell(e.Charged), amountCell(e.Due), amountCell(e.Difference), textCell(e.Currency), amountCell(e.Factor), repeats)
	for _, u := range [...]*meter.Usage{e.Billed, e.Recorded} {
		if u == nil {
			row = append(row, "", "", "", "", "")
			continue
		}
		for _, n := range [...]int64{u.Input, u.CacheRead, u.CacheWrite, u.Output, u.Reasoning} {
			row = append(row, strconv.FormatInt(n, 10))
		}
	}
	return d.table.Write(row)
}

// Flush ends the file.
func (d *Disputes) Flush() error {
	d.table.Flush()
	return d.table.Error()
}

func amountCell(amount *decimal.Decimal) string {
	if amount == nil {
		return ""
	}
	return string(ledger.AppendAmount(make([]byte, 0, 32), *amount))
}

// textCell puts an apostrophe before whatever could start a formula: at the start of the text,
// and after each character at which a spreadsheet in another locale would start a new cell.
// It does the same for a long run of digits, which a spreadsheet would round.
func textCell(text string) string {
	const exactDigits = 15
	if len(text) > exactDigits && strings.Trim(text, "0123456789") == "" {
		return "'" + text
	}
	var b strings.Builder
	b.Grow(len(text))
	starts := true
	for _, r := range text {
		if unicode.IsControl(r) || r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
			r = unicode.ReplacementChar
		}
		if starts && strings.ContainsRune("=+-@＝＋－＠", r) {
			b.WriteByte('\'')
		}
		b.WriteRune(r)
		starts = r == ';' || r == ',' || starts && (r == '"' || unicode.IsSpace(r))
	}
	return b.String()
}
