package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// WriteJSON writes the report as indented JSON.
func (r *Report) WriteJSON(w io.Writer) error { return writeJSON(w, r) }

func writeJSON(w io.Writer, v any) error {
	e := json.NewEncoder(w)
	e.SetIndent("", "  ")
	return e.Encode(v)
}

// MaxSize is the largest report that Read takes. A forensic run's is under 20 MiB.
const MaxSize = 1 << 30

// dataOpen and dataClose surround the JSON in an HTML report. The JSON holds no
// "<", so nothing that a lane sends can close the element or forge another.
const (
	dataOpen  = `<script type="application/json" id="llm-verify-data">`
	dataClose = `</script>`
)

// Read reads a report from its JSON or its HTML.
func Read(from io.Reader) (*Report, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxSize {
		return nil, errors.New("the report is larger than 1 GiB")
	}
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		_, rest, found := bytes.Cut(data, []byte(dataOpen))
		if !found {
			return nil, errors.New("this is neither the JSON nor the HTML report of an audit")
		}
		data, _, _ = bytes.Cut(rest, []byte(dataClose))
	}
	var r Report
	err = json.Unmarshal(data, &r)
	switch {
	case r.SchemaVersion > SchemaVersion:
		return nil, fmt.Errorf("the report has format version %d, and this llm-verify reads up to %d: upgrade it", r.SchemaVersion, SchemaVersion)
	case r.SchemaVersion == 0 && bytes.Contains(data, []byte(`"comparison_version"`)):
		return nil, errors.New("this is a comparison: name one lane's report, which lies beside its page")
	case err == nil && r.SchemaVersion == 0:
		return nil, errors.New("this JSON is not the report of an audit: it has no schema_version")
	case r.SchemaVersion > 0 && r.Plan == nil && json.Valid(data):
		return nil, errors.New("the report holds no plan and no exchanges, so it cannot be judged again; the Rust llm-verify's reports have neither")
	case err != nil:
		return nil, fmt.Errorf("the report is damaged: %w", err)
	case r.Transcript == nil || slices.Contains(r.Transcript.Exchanges, nil):
		return nil, errors.New("the report is damaged: its transcript is missing or has an empty exchange")
	}
	return &r, nil
}
