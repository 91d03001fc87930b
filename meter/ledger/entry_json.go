package ledger

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/meter"
)

// AppendJSON appends what [json.Marshal] gives for the entry. When every row
// of a ledger differs, reflection takes longer than the reconciliation.
func (e *Entry) AppendJSON(to []byte) []byte {
	start := len(to)
	j := jsonObject(to)
	j.text("file", e.File)
	j.number("line", e.Line)
	j.text("id", e.ID)
	if !e.Time.IsZero() {
		j = append(e.Time.AppendFormat(append(j.key("time"), '"'), time.RFC3339Nano), '"')
	}
	j.text("model", e.Model)
	j.text("standing", string(e.Standing))
	j.text("cause", string(e.Cause))
	j.amount("factor", e.Factor)
	j.text("reason", e.Reason)
	j.amount("charged", e.Charged)
	j.amount("due", e.Due)
	j.amount("difference", e.Difference)
	j.text("currency", e.Currency)
	j.usage("billed", e.Billed)
	j.usage("recorded", e.Recorded)
	j.number("record_line", e.RecordLine)
	j.number("repeats", e.Repeats)
	if len(j) == start {
		return append(j, "{}"...)
	}
	j[start] = '{'
	return append(j, '}')
}

// A jsonObject collects members, each after a comma. It leaves out the empty ones.
type jsonObject []byte

func (j jsonObject) key(name string) []byte {
	return append(append(append(j, `,"`...), name...), `":`...)
}

func (j *jsonObject) marshal(name string, value any) {
	data, _ := json.Marshal(value) // text and counts cannot fail
	*j = append(j.key(name), data...)
}

func (j *jsonObject) text(name, text string) {
	switch {
	case text == "":
	case strings.ContainsFunc(text, func(r rune) bool {
		return r < ' ' || r > '~' || r == '"' || r == '\\' || r == '<' || r == '>' || r == '&'
	}):
		j.marshal(name, text)
	default:
		*j = append(append(append(j.key(name), '"'), text...), '"')
	}
}

func (j *jsonObject) number(name string, n int) {
	if n != 0 {
		*j = strconv.AppendInt(j.key(name), int64(n), 10)
	}
}

func (j *jsonObject) amount(name string, d *decimal.Decimal) {
	if d != nil {
		*j = append(AppendAmount(append(j.key(name), '"'), *d), '"')
	}
}

func (j *jsonObject) usage(name string, u *meter.Usage) {
	switch {
	case u == nil:
	case *u != tokensOf(*u).usage():
		j.marshal(name, u)
	default:
		b := strconv.AppendInt(append(j.key(name), `{"input":`...), u.Input, 10)
		b = strconv.AppendInt(append(b, `,"cache_read":`...), u.CacheRead, 10)
		b = strconv.AppendInt(append(b, `,"cache_write":`...), u.CacheWrite, 10)
		b = strconv.AppendInt(append(b, `,"output":`...), u.Output, 10)
		*j = append(strconv.AppendInt(append(b, `,"reasoning":`...), u.Reasoning, 10), '}')
	}
}

// AppendAmount appends what d.String gives, without the cost of a big integer where d fits a small one.
func AppendAmount(to []byte, d decimal.Decimal) []byte {
	fraction := int(-d.Exponent())
	if fraction <= 0 || !small(d) {
		return append(to, d.String()...)
	}
	if d.IsNegative() {
		to = append(to, '-')
	}
	digits := strconv.AppendInt(make([]byte, 0, 20), abs(d.CoefficientInt64()), 10)
	if whole := len(digits) - fraction; whole > 0 {
		to, digits = append(to, digits[:whole]...), digits[whole:]
	} else {
		to = append(to, '0')
	}
	if significant := bytes.TrimRight(digits, "0"); len(significant) > 0 {
		to = append(to, '.')
		for range fraction - len(digits) {
			to = append(to, '0')
		}
		to = append(to, significant...)
	}
	return to
}

// small reports whether an amount's digits fit an int64.
func small(d decimal.Decimal) bool { return d.NumDigits() <= 18 }
