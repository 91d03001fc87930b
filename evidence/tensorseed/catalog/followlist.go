package catalog

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"aead.dev/minisign"

	"github.com/llmverify/llm-verify/evidence/tensorseed/internal/canon"
)

// Tensorseed's limits on a follow list.
const (
	MaxFollowList = 1 << 20
	maxFollowed   = 1000
	maxLabel      = 64
	maxNote       = 280
)

const followSchema = "ts.follow-list/1"

// A FollowList is a signed list of catalogs to follow. It can add and drop
// catalogs, but each is still verified against its own key.
type FollowList struct {
	Schema   string     `json:"schema"`
	Name     string     `json:"name"`
	Rev      uint64     `json:"rev"`
	IssuedAt string     `json:"issued_at"`
	Catalogs []Followed `json:"catalogs"`

	// SHA256 is the hash of the signed bytes, once they are verified.
	SHA256 string `json:"-"`
}

// Followed is one catalog of a follow list.
type Followed struct {
	Name    string `json:"name"`
	Label   string `json:"label,omitempty"`
	Key     Key    `json:"publisher_pubkey"`
	BaseURL string `json:"base_url"`
	StoreID string `json:"store_id,omitempty"`
	Note    string `json:"note,omitempty"`
}

// NewFollowList returns an unsigned list at revision 1.
func NewFollowList(name string, catalogs []Followed, now time.Time) *FollowList {
	return &FollowList{
		Schema: followSchema, Name: name, Rev: 1, IssuedAt: now.UTC().Format(time.RFC3339),
		Catalogs: append([]Followed{}, catalogs...),
	}
}

// ParseFollowList reads a list without its signature, as its author does.
func ParseFollowList(data []byte) (*FollowList, error) {
	if len(data) > MaxFollowList {
		return nil, fmt.Errorf("%w: a follow list has at most %d bytes", ErrInvalid, MaxFollowList)
	}
	var l FollowList
	err := canon.Strict(data, &l)
	if err == nil {
		err = l.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: follow list: %w", ErrInvalid, err)
	}
	return &l, nil
}

// VerifyFollowList checks a list's bytes against its .minisig text and a pinned key.
func VerifyFollowList(data, sig []byte, key Key) (*FollowList, error) {
	comment, err := key.verify(data, string(sig))
	if err != nil {
		return nil, err
	}
	l, err := ParseFollowList(data)
	if err != nil {
		return nil, err
	}
	if err := wantComment(comment, l.comment(data)); err != nil {
		return nil, err
	}
	l.SHA256 = canon.Hash(data)
	return l, nil
}

func (l *FollowList) comment(data []byte) string {
	return fmt.Sprintf("%s name=%s rev=%d sha256=%s", followSchema, l.Name, l.Rev, canon.Hash(data))
}

func (l *FollowList) validate() error {
	if _, err := time.Parse(time.RFC3339, l.IssuedAt); err != nil {
		return errors.New("issued_at is not an RFC 3339 time")
	}
	switch {
	case l.Schema != followSchema:
		return fmt.Errorf("the schema is %q", l.Schema)
	case !validName(l.Name):
		return fmt.Errorf("name %q is not 1 to 64 of a-z, 0-9 and -", l.Name)
	case l.Rev == 0:
		return errors.New("rev starts at 1")
	case len(l.Catalogs) > maxFollowed:
		return fmt.Errorf("it has more than %d catalogs", maxFollowed)
	}
	seen := map[string]bool{}
	for _, f := range l.Catalogs {
		pin := Pin{Name: f.Name, Key: f.Key, StoreID: f.StoreID, Sources: []string{f.BaseURL}, ChainCheck: ChainOff}
		if err := pin.Validate(); err != nil {
			return fmt.Errorf("catalog %q: %w", f.Name, err)
		}
		if len(f.Label) > maxLabel || len(f.Note) > maxNote || strings.ContainsFunc(f.Label+f.Note, unicode.IsControl) {
			return fmt.Errorf("catalog %s: a label has at most %d bytes and a note %d, with no control characters", f.Name, maxLabel, maxNote)
		}
		if seen[f.Name] {
			return fmt.Errorf("catalog %s appears twice", f.Name)
		}
		seen[f.Name] = true
	}
	return nil
}

// Marshal returns the list as its file holds it.
func (l *FollowList) Marshal() ([]byte, error) {
	data, err := canon.Indent(l)
	if err == nil {
		_, err = ParseFollowList(data)
	}
	return data, err
}

// Sign dates the list, raises its revision past the one in the previous
// .minisig text if there is one, and returns the new file and signature.
func (l *FollowList) Sign(key minisign.PrivateKey, previous []byte, now time.Time) (data, sig []byte, err error) {
	if len(previous) > 0 {
		var old minisign.Signature
		var name string
		var rev uint64
		if err = old.UnmarshalText(previous); err == nil {
			_, err = fmt.Sscanf(old.TrustedComment, followSchema+" name=%s rev=%d", &name, &rev)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("the previous signature names no revision: %w", err)
		}
		l.Rev = max(l.Rev, rev+1)
	}
	l.IssuedAt = now.UTC().Format(time.RFC3339)
	if data, err = l.Marshal(); err != nil {
		return nil, nil, err
	}
	r := minisign.NewReader(bytes.NewReader(data)) // only a Reader signs prehashed
	if _, err := new(bytes.Buffer).ReadFrom(r); err != nil {
		return nil, nil, err
	}
	return data, r.SignWithComments(key, l.comment(data), fmt.Sprintf("signature from key %016X", key.ID())), nil
}
