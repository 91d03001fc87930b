package catalog

import (
	"cmp"
	"slices"
	"strings"
)

// A License is what a manifest says of a revision's licence.
type License struct {
	SPDX  *string `json:"spdx"`
	HFTag *string `json:"hf_tag"`
	Class string  `json:"class"` // open, attribution, restricted or unknown
}

// ID returns the normalised licence id, or "" if there is none.
func (l License) ID() string {
	if id := cmp.Or(l.SPDX, l.HFTag); id != nil {
		return strings.ToLower(strings.TrimSpace(*id))
	}
	return ""
}

// A Mark says whether a licence lets its model be served for money. It comes
// from the id alone and is not legal advice.
type Mark string

// The marks.
const (
	MarkAllowed    Mark = "allowed"
	MarkRestricted Mark = "restricted"
	MarkForbidden  Mark = "forbidden"
	MarkUnknown    Mark = "unknown"
)

// A claim states its mark and is failed for a wrong one, so these ids must be
// sorted exactly as Tensorseed 0.3.1 sorts them.
const (
	allowedIDs = `afl-3.0 apache-2.0 artistic-2.0 bsd bsd-2-clause bsd-3-clause bsd-3-clause-clear bsl-1.0
		cc-by-2.0 cc-by-2.5 cc-by-3.0 cc-by-4.0 cc0-1.0 cdla-permissive-1.0 cdla-permissive-2.0 ecl-2.0 epl-1.0
		epl-2.0 etalab-2.0 gpl gpl-2.0 gpl-3.0 isc lgpl lgpl-2.1 lgpl-3.0 mit mpl-2.0 ms-pl odc-by pddl
		postgresql unlicense wtfpl zlib`
	restrictedIDs = `agpl-3.0 bigcode-openrail-m bigscience-bloom-rail-1.0 bigscience-openrail-m cc-by-nd-4.0
		cc-by-sa-3.0 cc-by-sa-4.0 cdla-sharing-1.0 creativeml-openrail-m deepseek gemma llama2 llama3 llama3.1
		llama3.2 llama3.3 llama4 odbl openrail openrail++`
	// Those that the rules on an id's parts do not already forbid.
	forbiddenIDs = `apple-amlr deepfloyd-if-license mrl`
)

// Mark returns the licence's commercial serving mark.
func (l License) Mark() Mark {
	id := l.ID()
	among := func(ids string) bool { return slices.Contains(strings.Fields(ids), id) }
	parts := strings.FieldsFunc(id, func(r rune) bool { return strings.ContainsRune("-_. ", r) })
	switch {
	case among(allowedIDs):
		return MarkAllowed
	case among(restrictedIDs):
		return MarkRestricted
	case among(forbiddenIDs), slices.Contains(parts, "nc"),
		strings.Contains(id, "noncommercial"), strings.Contains(id, "non-commercial"), strings.Contains(id, "research"):
		return MarkForbidden
	}
	return MarkUnknown
}

// Note says what the mark asks of a marketplace.
func (m Mark) Note() string {
	switch m {
	case MarkAllowed:
		return "no limit on the field of use; keep the licence's notices available"
	case MarkRestricted:
		return "commercial use has conditions, which your terms must pass on to buyers"
	case MarkForbidden:
		return "non-commercial or research use only; do not list it for paid access"
	}
	return "missing or custom licence; review it before listing"
}
