package canon

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Strict decodes one JSON text into v, and refuses fields that v lacks.
func Strict(data []byte, v any) error {
	if _, err := Rewrite(data); err != nil {
		return err
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	return dec.Decode(v)
}

// Exact is [Strict], and also requires that v, written again, says exactly what
// data says outside the top-level members named in omit. It returns that
// canonical text. So a hash over it covers what was decoded and nothing else:
// no field is missing, null in place of absent, or spelled in another case.
func Exact(data []byte, v any, omit ...string) ([]byte, error) {
	if err := Strict(data, v); err != nil {
		return nil, err
	}
	received, err := Rewrite(data, omit...)
	if err != nil {
		return nil, err
	}
	written, err := Marshal(v, omit...)
	if err != nil || bytes.Equal(received, written) {
		return received, err
	}
	var got, want any
	_, _ = json.Unmarshal(received, &got), json.Unmarshal(written, &want) // both were just written
	return nil, fmt.Errorf("field %s", difference("", got, want))
}

// difference describes the first place where two decoded documents differ.
func difference(path string, got, want any) string {
	switch want := want.(type) {
	case map[string]any:
		got, _ := got.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(want)) {
			if _, ok := got[key]; !ok {
				return fmt.Sprintf("%s.%s is missing", path, key)
			}
		}
		for _, key := range slices.Sorted(maps.Keys(got)) {
			if _, ok := want[key]; !ok {
				return fmt.Sprintf("%s.%s must be left out", path, key)
			}
			if d := difference(path+"."+key, got[key], want[key]); d != "" {
				return d
			}
		}
	case []any:
		got, _ := got.([]any)
		for i := range min(len(got), len(want)) {
			if d := difference(fmt.Sprintf("%s[%d]", path, i), got[i], want[i]); d != "" {
				return d
			}
		}
	default:
		if got != want {
			return path + " has a value of the wrong form"
		}
	}
	return ""
}

// Indent returns v as Tensorseed writes files for people: fields in declared
// order, two spaces a level and a final newline.
func Indent(v any) ([]byte, error) {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	err := enc.Encode(v)
	return out.Bytes(), err
}
