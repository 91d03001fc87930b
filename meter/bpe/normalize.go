package bpe

import (
	"fmt"

	"golang.org/x/text/unicode/norm"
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

func normalize(form norm.Form, s string) string { return form.String(s) }
