package ledger

import (
	"errors"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/meter"
)

const dayFirst, monthFirst = "dmy", "mdy"

// A style is how one file writes its figures, as far as its first rows show.
type style struct {
	point      byte // the decimal mark; 0 if no number shows it
	semicolons bool // so that a point may group thousands
	dates      string
	debits     bool // charges are negative
	// The models whose prompt is seen to leave out their cache, and whose output their reasoning.
	cacheApart, reasoningApart map[string]bool
}

// Bounds that keep a count times a rate, and sums of counts, in range.
const maxCount, maxDigits = 1e13, 40

var (
	errNumber    = errors.New("is not a number")
	errTwoWays   = errors.New("has two readings: write it with a decimal point and no thousands separator")
	errCount     = errors.New("is not a whole number from 0 to 10 trillion")
	errDate      = errors.New("is not a date: write 2026-03-13 or 2026-03-13T08:00:00Z")
	errDateOrder = errors.New("may have its day or its month first: give --dates dmy or --dates mdy")
)

// currencyOf returns the code for a sign or a code, or "". The signs for dollars and yuan serve several currencies.
func currencyOf(text string) string {
	switch text = strings.ToUpper(strings.TrimSuffix(strings.TrimSpace(text), ".")); text {
	case "$", "US$":
		return "USD"
	case "€":
		return "EUR"
	case "£":
		return "GBP"
	case "¥", "￥", "元", "RMB":
		return "CNY"
	}
	if len(text) == 3 && strings.Trim(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == "" {
		return text
	}
	return ""
}

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

// bare takes a number's sign and currency off, and the spaces and apostrophes out.
func bare(text string) (digits string, negative bool, currency string, err error) {
	start, end := strings.IndexAny(text, "0123456789.,"), strings.LastIndexFunc(text, isDigit)+1
	if start < 0 || end <= start {
		return "", false, "", errNumber
	}
	around := strings.Map(func(r rune) rune {
		if strings.ContainsRune("-−(", r) {
			negative = true
		} else if !strings.ContainsRune(`+)'="`, r) && !unicode.IsSpace(r) {
			return r
		}
		return -1
	}, text[:start]+text[end:])
	if currency = currencyOf(around); currency == "" && around != "" {
		return "", false, "", errNumber
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '\'' || r == '’' {
			return -1
		}
		return r
	}, text[start:end]), negative, currency, nil
}

// pointOf returns the decimal mark that a number must have, or 0 if it could have either.
func pointOf(digits string) byte {
	first, last := strings.IndexAny(digits, ".,"), strings.LastIndexAny(digits, ".,")
	switch {
	case last < 0:
		return 0
	case first < last && digits[first] == digits[last]:
		return '.' + ',' - digits[last]
	case first == last && len(digits)-last == 4 && first >= 1 && first <= 3 && digits[0] != '0':
		return 0
	}
	return digits[last]
}

// number reads a number as a spreadsheet in any locale may write it. If it has two readings, whole prefers the whole one.
func (s *style) number(text string, whole bool) (d decimal.Decimal, currency string, err error) {
	digits, negative := text, false
	if strings.ContainsFunc(text, func(r rune) bool { return !isDigit(r) && r != '.' }) {
		if digits, negative, currency, err = bare(text); err != nil {
			return d, "", err
		}
	}
	point := pointOf(digits)
	if mark := strings.IndexAny(digits, ".,"); point == 0 && mark >= 0 {
		switch point = s.point; {
		case whole && (point == 0 || !strings.HasSuffix(digits, "000")) && (digits[mark] == ',' || !strings.HasSuffix(digits, "000")):
			point = '.' + ',' - digits[mark]
		case point == 0 && (digits[mark] == ',' || s.semicolons):
			return d, "", errTwoWays
		}
	}
	group := ","
	if point == ',' {
		group = "."
	}
	for rest, found := digits, strings.Contains(digits, group); found; {
		// Groups have three digits, or two in India's higher ones.
		if _, rest, found = strings.Cut(rest, group); found {
			if n := strings.IndexAny(rest+"$", ".,$"); n != 3 && (n != 2 || !strings.HasPrefix(rest[n:], group)) {
				return d, "", errNumber
			}
		}
	}
	if len(digits) > 2*maxDigits {
		return d, "", errNumber
	}
	switch d, err = decimal.NewFromString(strings.Replace(strings.ReplaceAll(digits, group, ""), ",", ".", 1)); {
	case err == nil && d.IsZero():
		return decimal.Zero, currency, nil // OpenAI writes 0E-6176
	case err != nil || d.Exponent() > maxDigits || d.Exponent() < -maxDigits:
		return decimal.Zero, "", errNumber
	case negative:
		d = d.Neg()
	}
	return d, currency, nil
}

func (s *style) count(text string) (int64, error) {
	if n, err := strconv.ParseUint(strings.TrimSuffix(text, ".0"), 10, 64); err == nil && n <= maxCount {
		return int64(n), nil
	}
	d, currency, err := s.number(text, true)
	if err == nil && (currency != "" || !d.IsInteger() || d.IsNegative() || d.GreaterThan(decimal.NewFromInt(maxCount))) {
		return 0, errCount
	}
	return d.IntPart(), err
}

// splitTime cuts a time into its date and its time of day.
func splitTime(text string) (date, clock string) {
	hour, _, found := strings.Cut(text, ":")
	if !found {
		return text, ""
	}
	start := len(strings.TrimRightFunc(hour, isDigit))
	return strings.TrimRight(text[:start], "T ,"), text[start:]
}

// numericDate reads a date that ends in its year, and returns the order that it must have, if any.
func numericDate(date string) (parts [3]int, order string, ok bool) {
	words := strings.FieldsFunc(date, func(r rune) bool { return r == '/' || r == '-' || r == '.' })
	if len(words) != 3 || len(words[0]) > 2 {
		return parts, "", false
	}
	for i, word := range words {
		var err error
		if parts[i], err = strconv.Atoi(word); err != nil {
			return parts, "", false
		}
	}
	if parts[2] < 100 {
		parts[2] += 2000
	}
	switch {
	case parts[0] > 12 || strings.Contains(date, "."):
		order = dayFirst
	case parts[1] > 12:
		order = monthFirst
	}
	return parts, order, true
}

// A calendar reads one file's times. It remembers the last date and the last form of a time of day.
type calendar struct {
	date     string
	midnight time.Time
	form     int
}

var clockForms = [...]string{
	"15:04:05Z07:00", "15:04:05", "15:04", "15:04:05Z07", "15:04:05Z0700", "15:04:05 Z07:00", "15:04:05 Z0700", "15:04:05 UTC",
	"15:04:05 GMT", "15:04Z07:00", "15:04 UTC", "15:04:05 Z0700 MST", "3:04:05 PM", "3:04 PM",
}

// parse reads a time. With no zone it is UTC.
func (c *calendar) parse(text, order string) (t time.Time, wholeDay bool, err error) {
	date, clock := splitTime(text)
	if clock == "" && !strings.ContainsAny(text, "-/") {
		if n, _, err := new(style).number(text, true); err == nil {
			return serialTime(n)
		}
	}
	if date != c.date || date == "" {
		if c.midnight, err = parseDate(date, order); err != nil {
			c.date = ""
			return t, false, err
		}
		c.date = date
	}
	if clock == "" {
		return c.midnight, true, nil
	}
	for range clockForms {
		if t, err = time.Parse(clockForms[c.form], strings.ToUpper(clock)); err == nil {
			year, month, day := c.midnight.Date()
			return time.Date(year, month, day, t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), t.Location()), false, nil
		}
		c.form = (c.form + 1) % len(clockForms)
	}
	return t, false, errDate
}

func parseDate(date, fileOrder string) (time.Time, error) {
	if p, order, ok := numericDate(date); ok {
		if fileOrder != "" {
			order = fileOrder
		}
		if order == "" && p[0] != p[1] {
			return time.Time{}, errDateOrder
		} else if order == monthFirst {
			p[0], p[1] = p[1], p[0]
		}
		date = strconv.Itoa(p[2]) + "-" + strconv.Itoa(p[1]) + "-" + strconv.Itoa(p[0])
	}
	for _, form := range []string{time.DateOnly, "2-Jan-2006", "2-Jan-06", "2006.1.2", "2006年1月2日", "Mon, 2 Jan 2006", "Jan 2 2006"} {
		if t, err := time.Parse(form, date); err == nil {
			return t, nil
		}
	}
	t, err := meter.ParseTime(date)
	if err != nil {
		return t, errDate
	}
	return t, nil
}

// serialTime reads a time that is a number. From 1982 to 2100 the four kinds do not overlap.
func serialTime(n decimal.Decimal) (t time.Time, wholeDay bool, err error) {
	switch whole := n.IntPart(); {
	case n.NumDigits()+int(n.Exponent()) > 13:
	case whole > 30_000 && whole < 73_000: // a spreadsheet's days
		seconds := n.Mul(decimal.NewFromInt(86400)).Round(0).IntPart()
		return time.Date(1899, 12, 30, 0, 0, int(seconds), 0, time.UTC), n.IsInteger(), nil
	case whole > 19_820_000 && whole < 21_000_000:
		if t, err := time.Parse("20060102", n.String()); err == nil {
			return t, true, nil
		}
	case whole > 4e8 && whole < 41e8:
		return time.UnixMicro(n.Shift(6).IntPart()).UTC(), false, nil
	case whole > 4e11 && whole < 41e11:
		return time.UnixMilli(whole).UTC(), false, nil
	}
	return t, false, errDate
}

// truth reports whether a cell says yes, or holds anything but a no.
func truth(text string) bool {
	switch strings.ToLower(text) {
	case "", "false", "f", "no", "n", "[]":
		return false
	}
	return strings.Trim(text, "0.,") != ""
}

// blank reports whether a cell stands for no value.
func blank(text string) bool {
	switch text {
	case "", "-", "--", "–", "—", "null", "NULL", "None", "N/A", "n/a", "NA", `\N`:
		return true
	}
	return false
}
