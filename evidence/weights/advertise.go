package weights

import (
	"cmp"
	"slices"
)

// A Setup is what a node knows about one model's weights. In each list an
// empty digest is a file that could not be hashed, or that the runtime has not verified.
type Setup struct {
	Naming
	// Supervised is the file with which the node itself launched the engine.
	Supervised []Digest
	// Runtime is what the serving runtime says it loaded.
	Runtime []Digest
	// Files and Pin are the operator's declaration.
	Files []Digest
	Pin   string
	// Remote says that another provider serves the model.
	Remote bool
	// Card is the operator's own description.
	Card Card
	// Discovered and Lookup are what the source says, through [Hub.Card] and
	// [Hub.MatchFiles]. They are zero on a node that does not ask it.
	Discovered Card
	Lookup     Lookup
}

// Advertise returns what a node with this setup publishes, or false if the
// gate drops the model. A malformed source or pin is an error.
func Advertise(s Setup) (Model, bool, error) {
	identity, err := Gate(s.Naming)
	if err != nil || identity.Ground == "" {
		return Model{}, false, err
	}
	m := Model{ID: s.ID, Source: identity.Source, CanonicalID: identity.CanonicalID}
	if m.Source == "" {
		s.Discovered, s.Lookup = Card{}, Lookup{}
	}
	m.Card = s.Card.enriched(s.Discovered)
	declared, reason := foldAll(s.Files, "hash_failed")
	tier := OperatorDeclared
	if s.Pin != "" {
		if declared, err = ParseDigest(s.Pin); err != nil {
			return Model{}, false, err
		}
		tier = OperatorPinned
	}
	loaded, unloaded := foldAll(s.Runtime, "runtime_unverified")
	switch {
	case s.Image:
		m.Reason = "image_model"
	case loaded != "" && s.Supervised == nil:
		m.Digest, m.Tier, m.Conflict = loaded, RuntimeAttested, declared != "" && declared != loaded
	case declared != "":
		m.Digest, m.Tier = declared, tier
	case s.Supervised != nil && s.Files == nil:
		if m.Digest, m.Reason = foldAll(s.Supervised, "hash_failed"); m.Digest != "" {
			m.Tier = NodeSupervised
		}
	case s.Remote:
		m.Reason = cmp.Or(reason, "no_local_weights")
	default:
		m.Reason = cmp.Or(reason, unloaded)
	}
	if m.Unverifiable = m.Reason != ""; m.Digest != "" {
		m.Match, m.Path = cmp.Or(s.Lookup.Match, Unchecked), s.Lookup.Path
	}
	return m, true, nil
}

// foldAll folds all parts or none, and in the second case says why.
func foldAll(parts []Digest, whyMissing string) (digest Digest, reason string) {
	if len(parts) == 0 {
		return "", ""
	}
	if slices.Contains(parts, "") {
		return "", whyMissing
	}
	digest, err := Fold(parts...)
	if err != nil {
		return "", "split_weights"
	}
	return digest, ""
}
