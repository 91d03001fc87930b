package meter

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"github.com/shopspring/decimal"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on a price file. The genai-prices feed is under 1 MB of JSON.
const (
	maxPriceFile = 32 << 20
	maxYAML      = 1 << 20
)

// ReadPrices reads a contract in YAML or JSON, or the genai-prices feed.
// docs/prices.md describes both.
func ReadPrices(r io.Reader) (*Prices, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxPriceFile+1))
	if err != nil {
		return nil, fmt.Errorf("read prices: %w", err)
	}
	if len(data) > maxPriceFile {
		return nil, fmt.Errorf("the price file is over %d MiB", maxPriceFile>>20)
	}
	if !json.Valid(data) {
		if data, err = yamlToJSON(data); err != nil {
			return nil, fmt.Errorf("the price file is not JSON or YAML that can be read: %w", err)
		}
	}
	switch bytes.TrimSpace(data)[0] {
	case '[':
		return readFeed(data)
	case '{':
		return readTable(data, Builtin())
	}
	return nil, errors.New("the price file is neither a contract, with a list under models, nor the genai-prices feed")
}

// yamlToJSON turns fractions into strings, so that no amount passes through a float.
func yamlToJSON(data []byte) ([]byte, error) {
	if len(data) > maxYAML {
		return nil, fmt.Errorf("it is not valid JSON, and YAML is limited to %d MiB", maxYAML>>20)
	}
	tokens, depth := lexer.Tokenize(strings.ReplaceAll(string(data), "\r\n", "\n")), 0
	for _, t := range tokens {
		switch t.Type {
		case token.FloatType, token.OctetIntegerType:
			t.Type = token.StringType
		case token.AliasType:
			return nil, fmt.Errorf("line %d: aliases are not read; use like", t.Position.Line)
		case token.SequenceStartType, token.MappingStartType:
			if depth++; depth > maxNesting {
				return nil, fmt.Errorf("line %d: nested more than %d deep", t.Position.Line, maxNesting)
			}
		case token.SequenceEndType, token.MappingEndType:
			depth--
		}
	}
	file, err := parser.Parse(tokens, 0)
	if err != nil {
		return nil, errors.New(yaml.FormatError(err, false, false))
	}
	var value any
	for _, doc := range file.Docs {
		if doc.Body == nil {
			continue
		} else if value != nil {
			return nil, errors.New("it holds more than one document")
		}
		if err := yaml.NodeToValue(doc.Body, &value); err != nil {
			return nil, errors.New(yaml.FormatError(err, false, false))
		}
	}
	return json.Marshal(value)
}

// maxDigits bounds an amount on each side of its point, which keeps arithmetic quick.
const maxDigits = 40

// parseAmount reads a JSON number, or a string that holds one.
func parseAmount(raw []byte) (decimal.Decimal, error) {
	text := strings.Trim(string(raw), `" `)
	if len(text) <= 2*maxDigits {
		if d, err := decimal.NewFromString(text); err == nil {
			return d, checkAmount(d)
		}
	}
	return decimal.Zero, fmt.Errorf("%.40s is not an amount: write a plain number such as 1.25", raw)
}

func checkAmount(d decimal.Decimal) error {
	switch {
	case d.Exponent() > maxDigits || d.Exponent() < -maxDigits || d.NumDigits() > 2*maxDigits:
		return fmt.Errorf("an amount has more than %d digits", maxDigits)
	case d.IsNegative():
		return fmt.Errorf("%s is negative", d)
	}
	return nil
}

// ParseTime reads a date, with or without a time of day. With no zone it is
// UTC. A date such as 01/02/2026 is refused, since it has two readings.
func ParseTime(s string) (time.Time, error) {
	text := strings.TrimSpace(s)
	for _, date := range []string{"2006-1-2", "2006/1/2", "2.1.2006", "2 Jan 2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006"} {
		for _, clock := range []string{"", "T15:04:05", " 15:04:05", "T15:04", " 15:04"} {
			for _, zone := range []string{"", "Z07:00", "Z0700", " UTC"} {
				if t, err := time.Parse(date+clock+zone, text); err == nil {
					return t, nil
				}
			}
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a date with one reading: write 2026-03-13 or 2026-03-13T08:00:00+08:00", s)
}

// parseClock reads a time of day, which is UTC unless it has an offset.
func parseClock(s string) (time.Duration, error) {
	t, err := ParseTime("2000-1-1T" + strings.Replace(strings.TrimSpace(s), "24:00", "00:00", 1))
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a time of day: write 16:30", s)
	}
	return sinceMidnight(t), nil
}

func sinceMidnight(t time.Time) time.Duration { return t.Sub(t.Truncate(24 * time.Hour)) }
