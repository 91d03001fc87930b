// Package reference tells which model answers, by setting a lane beside an
// endpoint that the buyer trusts.
//
// [Enrol] asks the trusted endpoint and keeps, in a private [File], the items
// that its model answers stably and another would not. [Probe] then puts them
// to a lane, one bet a request, until it can accuse or clear. There are three
// kinds of item:
//
//   - [Openings] are replies with the log probability of each token. A lane that
//     leaves one for a token that lost by a margin is another model.
//   - [Answers] are samples of one-word preferences and recall. They need
//     neither log probabilities nor a temperature.
//   - [Skill] is accuracy on generated questions, so a run can ask ones that
//     nobody has seen.
package reference

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/llmverify/llm-verify/probes"
)

// Version is the version of a File's JSON form.
const Version = 1

// MaxSize bounds a File, and recorded answers. A forensic enrolment takes under 4 MiB.
const MaxSize = 64 << 20

// A File is a reference. Keep it private: a seller who has it can pass.
type File struct {
	Version int       `json:"reference_version"`
	Model   string    `json:"model"`
	Created time.Time `json:"created"`
	// Salt is secret, so that the hashes in a report give nothing away.
	Salt string `json:"salt"`

	Openings *Openings `json:"openings,omitempty"`
	Answers  *Answers  `json:"answers,omitempty"`
	Skill    *Skill    `json:"skill,omitempty"`
	// Slopes is the tokenizer's fingerprint: its counts for some fixed texts.
	Slopes []int64 `json:"slopes,omitempty"`
}

// ErrOtherJSON says that a file is JSON of some other kind.
var ErrOtherJSON = errors.New("this JSON is not a reference made by `llm-verify enrol`")

// Read reads a reference.
func Read(r io.Reader) (*File, error) {
	data, err := io.ReadAll(bounded(r))
	if err != nil {
		return nil, err
	}
	var f File
	switch err := json.Unmarshal(data, &f); {
	case len(data) > MaxSize:
		return nil, errors.New("a reference is at most 64 MiB")
	case f.Version > Version:
		return nil, fmt.Errorf("the reference has format version %d, and this llm-verify reads up to %d: upgrade it", f.Version, Version)
	case f.Version == 0 && json.Valid(data) && !bytes.Contains(data, []byte(`"reference_version"`)):
		return nil, ErrOtherJSON
	case err != nil:
		return nil, fmt.Errorf("this is not a whole reference (%w): make one with `llm-verify enrol`", err)
	}
	if err := f.Check(); err != nil {
		return nil, err
	}
	return &f, nil
}

func bounded(r io.Reader) io.Reader {
	return io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), MaxSize+1)
}

// Check returns an error unless the reference can test a lane.
func (f *File) Check() error {
	if !f.Openings.valid() || !f.Answers.valid() || !f.Skill.valid() {
		return errors.New("the reference is damaged: restore it from a copy, or enrol again")
	}
	if f.Openings == nil && f.Answers == nil && !f.Skill.testable() {
		return errors.New("the reference holds nothing to test with")
	}
	return nil
}

// Write writes the reference as JSON.
func (f *File) Write(w io.Writer) error { return json.NewEncoder(w).Encode(f) }

// Hash returns a salted hash of the reference. Publishing it commits to the items and reveals none.
func (f *File) Hash() string {
	h := hmac.New(sha256.New, []byte(f.Salt))
	_ = f.Write(h) // a File always encodes, and a hash never fails
	return hex.EncodeToString(h.Sum(nil))
}

// Contents says in a phrase what the reference holds.
func (f *File) Contents(p probes.Phrases) string {
	var parts []string
	if f.Openings != nil {
		parts = append(parts, p.Say("%d openings", len(f.Openings.Items)))
	}
	if a := f.Answers; a != nil {
		parts = append(parts, p.Say("%d sets of answers to %d items", len(a.Tuning)+len(a.Calibration), len(a.Items)))
	}
	if f.Skill.testable() {
		parts = append(parts, p.Say("its accuracy on %d graded questions", f.Skill.Held.Asked))
	}
	return strings.Join(parts, p.Say(", "))
}

// Unasked returns the reference without its first n openings, so that a seller
// who has been asked those is never asked them again, and how many are left. A
// run with [Options.Requests] set asks openings in order.
func (f *File) Unasked(n int) (rest *File, left int) {
	rest = new(*f)
	if f.Openings != nil && n < len(f.Openings.Items) {
		rest.Openings = new(*f.Openings)
		rest.Openings.Items = f.Openings.Items[n:]
		return rest, len(rest.Openings.Items)
	}
	rest.Openings = nil
	return rest, 0
}
