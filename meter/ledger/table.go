package ledger

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// headLines is how far down the header may be, below titles and empty rows.
const headLines = 100

// A header is a line that may name a table's columns.
type header struct {
	names     []string
	schema    *schema
	separator rune
	offset    int // of the line's start
	known     int
}

// findHeader returns the line and separator that give the most known columns.
func findHeader(head []byte, mapped map[string]string) (best header, err error) {
	offset, n := 0, 0
	for line := range bytes.Lines(head) {
		for _, separator := range ",;\t|" {
			if !bytes.ContainsRune(line, separator) {
				continue
			}
			h := header{separator: separator, offset: offset}
			h.names, _ = newTableReader(bytes.NewReader(head[offset:]), separator).Read() // a title need not be CSV
			if h.schema, err = newSchema(h.names, mapped, false); err != nil {
				return best, err
			}
			for _, name := range h.names {
				if c, _ := h.schema.lookUp(name); c.field != fNone {
					h.known++
				}
			}
			if h.known > best.known || best.known == 0 && len(h.names) > len(best.names) {
				best = h
			}
		}
		if offset, n = offset+len(line), n+1; n == headLines || best.known > 3 {
			break
		}
	}
	if best.schema == nil {
		return best, errors.New("no header was found: the file is neither JSON nor a table with commas, semicolons, tabs or bars")
	}
	return best, nil
}

func newTableReader(r io.Reader, separator rune) *csv.Reader {
	table := csv.NewReader(r)
	table.Comma, table.FieldsPerRecord, table.TrimLeadingSpace = separator, -1, separator != '\t'
	return table
}

// openTable reads the header, and returns a splitter for the rows below it.
func (d *decoder) openTable(in *bufio.Reader, head []byte) (splitter, error) {
	if !bytes.Contains(head, []byte("\n")) { // Excel's "CSV (Macintosh)"
		head = bytes.ReplaceAll(head, []byte("\r"), []byte("\n"))
		in = bufio.NewReader(transform.NewReader(in, runes.Map(func(r rune) rune {
			if r == '\r' {
				return '\n'
			}
			return r
		})))
	}
	h, err := findHeader(head, d.layout.Columns)
	if err != nil {
		return nil, err
	}
	if err := d.useHeader(h); err != nil {
		return nil, err
	}
	above := bytes.Count(head[:h.offset], []byte("\n"))
	_, _ = in.Discard(h.offset) // it has been peeked
	return (&tableSplitter{header: h, tape: tape{in: in}, line: above + 1}).next, nil
}

func (d *decoder) useHeader(h header) error {
	d.schema, d.style.semicolons = h.schema, h.separator == ';'
	for i, name := range h.names {
		c, unit := h.schema.lookUp(name)
		if j := slices.Index(d.header, c); j >= 0 && c.field != fNone && c.field != fNested {
			return fmt.Errorf("columns %d and %d are both %.40q: rename the one that is not meant", j+1, i+1, name)
		}
		if c.field == fCharge && unit != "" {
			if d.currency = currencyOf(unit); d.currency == "" {
				return fmt.Errorf("the unit of %.40q is not a currency: map that column to charge, cents or credits", name)
			}
		} else if c.field >= fPrompt && c.field <= fRequests && unit != "" && fold(unit) != "tokens" {
			c = column{} // thousands, perhaps
		}
		if d.header = append(d.header, c); c.field.job() == fCharge || c.field == fModel || c.field.job() == fPrompt || c.field.job() == fOutput {
			d.width = i + 1
		}
		d.present[c.field] = true
	}
	return d.checkColumns(h.names)
}

// checkColumns returns an error unless the file has enough to check.
func (d *decoder) checkColumns(names []string) error {
	has := func(job field) bool {
		for f, present := range d.present {
			if present && field(f).job() == job {
				return true
			}
		}
		return false
	}
	listed := fmt.Sprintf("%.300q", strings.Join(names, ", "))
	for word, name := range d.layout.Columns {
		if f, _ := fieldNamed(word); !d.present[f] {
			return fmt.Errorf("there is no column %.40q among %s", name, listed)
		}
	}
	var missing string
	switch {
	case d.schema.name != "table" || d.present[fEnd] && has(fCharge):
	case !has(fPrompt):
		missing = "prompt"
	case !has(fOutput):
		missing = "output"
	case !d.present[fModel] && d.layout.Model == "":
		missing = "model"
	}
	if missing != "" {
		return fmt.Errorf("no column is known to hold the %s, among %s: name it, as in --column %[1]s=NAME", missing, cmp.Or(listed, "none"))
	}
	return nil
}
