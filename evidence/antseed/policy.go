package antseed

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	supportedPrefix = "verifier."
	defaultPrefix   = "verifier-default."
)

// validID accepts lowercase letters and digits, in segments joined by hyphens or dots.
func validID(id string) bool {
	for segment := range strings.SplitSeq(strings.ReplaceAll(id, ".", "-"), "-") {
		if segment == "" || strings.Trim(segment, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
			return false
		}
	}
	return true
}

func checkIDs(ids []string) error {
	for _, id := range ids {
		if !validID(id) {
			return fmt.Errorf("%q is not a verifier id: use lowercase letters and digits, joined by hyphens or dots", id)
		}
	}
	return nil
}

// Capabilities returns the strings that advertise these verifiers. The first is the default.
func Capabilities(ids ...string) ([]string, error) {
	if err := checkIDs(ids); err != nil || len(ids) == 0 {
		return nil, err
	}
	var capabilities []string
	for _, id := range ids {
		capabilities = append(capabilities, supportedPrefix+id)
	}
	return append(capabilities, defaultPrefix+ids[0]), nil
}

// Support is what a seller advertises.
type Support struct {
	IDs     []string // sorted
	Default string   // one of IDs, or empty
}

// ParseCapabilities picks the verifiers out of a peer's capabilities, and ignores the rest.
func ParseCapabilities(capabilities []string) (s Support) {
	for _, capability := range capabilities {
		if id, ok := strings.CutPrefix(capability, supportedPrefix); ok && validID(id) {
			s.IDs = append(s.IDs, id)
		} else if id, ok := strings.CutPrefix(capability, defaultPrefix); ok && s.Default == "" {
			s.Default = id
		}
	}
	slices.Sort(s.IDs)
	if s.IDs = slices.Compact(s.IDs); !slices.Contains(s.IDs, s.Default) {
		s.Default = ""
	}
	return s
}

func (s Support) fingerprint() string { return s.Default + " " + strings.Join(s.IDs, " ") }

// A Policy is the buyer's three options. The zero value verifies, and routes whatever the result.
type Policy struct {
	// Verifiers lists ids in order of preference.
	Verifiers []string `json:"verifiers,omitempty"`
	// Require refuses a seller that no verifier has verified.
	Require bool `json:"require,omitempty"`
	Off     bool `json:"off,omitempty"`
}

// Validate refuses options that contradict each other.
func (p Policy) Validate() error {
	if p.Off && (p.Require || len(p.Verifiers) > 0) {
		return errors.New("--no-verifier cannot be combined with --require-verifier or --verifiers")
	}
	return checkIDs(p.Verifiers)
}

// choose returns the id to run, or "".
func (p Policy) choose(s Support, trust TrustSet) string {
	preferred := p.Verifiers
	if len(preferred) == 0 {
		preferred = append([]string{s.Default}, s.IDs...)
	}
	for _, id := range preferred {
		if _, curated := trust.Pins[id]; curated && slices.Contains(s.IDs, id) {
			return id
		}
	}
	return ""
}
