package bpe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

// normalizer is the "normalizer" of a tokenizer.json.
type normalizer struct {
	Type        string       `json:"type"`
	Normalizers []normalizer `json:"normalizers"`
}

func (t *Tokenizer) addNormalizer(n normalizer) error {
	if form, ok := map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}[n.Type]; ok {
		t.forms = append(t.forms, form)
		return nil
	}
	if n.Type != "Sequence" {
		return fmt.Errorf("normalizer %q is not supported: only NFC, NFD, NFKC and NFKD are", n.Type)
	}
	for _, inner := range n.Normalizers {
		if err := t.addNormalizer(inner); err != nil {
			return err
		}
	}
	return nil
}

// normalize agrees with Hugging Face's tokenizers 0.x, whose tables are those of
// Unicode 9.0: a newer character stays as it is, and nothing moves or composes
// across it.
func normalize(form norm.Form, s string) string {
	if form.QuickSpanString(s) == len(s) {
		return s
	}
	known := rangetable.Assigned("9.0.0")
	var out strings.Builder
	out.Grow(len(s))
	start := 0
	for i, r := range s {
		if r >= utf8.RuneSelf && !unicode.Is(known, r) {
			out.WriteString(normalizeKnown(form, s[start:i]))
			out.WriteRune(r)
			start = i + utf8.RuneLen(r)
		}
	}
	out.WriteString(normalizeKnown(form, s[start:]))
	return out.String()
}

func normalizeKnown(form norm.Form, s string) string {
	normal := form.String(s)
	if strings.Count(normal, norm.GraphemeJoiner) == strings.Count(s, norm.GraphemeJoiner) {
		return normal
	}

	// Package norm breaks a run of over 30 marks with a joiner and cannot be told
	// not to, so such a text takes the steps of UAX #15 one by one.
	decompose := norm.NFD
	if form == norm.NFKC || form == norm.NFKD {
		decompose = norm.NFKD
	}
	var chars []combining
	for _, whole := range s {
		for _, r := range decompose.String(string(whole)) {
			chars = append(chars, combining{r, norm.NFD.PropertiesString(string(r)).CCC()})
		}
	}
	for start, i := 0, 0; i <= len(chars); i++ {
		if i == len(chars) || chars[i].class == 0 {
			slices.SortStableFunc(chars[start:i], func(a, b combining) int { return cmp.Compare(a.class, b.class) })
			start = i
		}
	}
	var out []rune
	starter, lastClass := -1, uint8(0)
	for _, c := range chars {
		if form != decompose && starter >= 0 && (starter == len(out)-1 || lastClass < c.class) {
			if joined := []rune(norm.NFC.String(string([]rune{out[starter], c.char}))); len(joined) == 1 {
				out[starter] = joined[0]
				continue
			}
		}
		if lastClass = c.class; c.class == 0 {
			starter = len(out)
		}
		out = append(out, c.char)
	}
	return string(out)
}

// combining is a character with its canonical combining class.
type combining struct {
	char  rune
	class uint8
}
