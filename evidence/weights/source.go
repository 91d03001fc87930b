package weights

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// A Source points to the Hugging Face repository that a model is.
type Source struct {
	Repo     string // org/model
	Revision string // empty for the default branch
}

// ParseSource reads "hf:org/model" or "hf:org/model@revision".
func ParseSource(text string) (Source, error) {
	ref, tagged := strings.CutPrefix(text, "hf:")
	repo, revision, pinned := strings.Cut(ref, "@")
	if !tagged || !isRepo(repo) || pinned && (strings.Trim(revision, ".") == "" || strings.ContainsFunc(revision, unicode.IsSpace)) {
		return Source{}, fmt.Errorf("the source %.80q is not hf:org/model or hf:org/model@revision", text)
	}
	return Source{repo, revision}, nil
}

func (s Source) String() string {
	if s.Revision == "" {
		return "hf:" + s.Repo
	}
	return "hf:" + s.Repo + "@" + s.Revision
}

func isRepo(text string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	isName := func(s string) bool { return strings.Trim(s, ".") != "" && strings.Trim(s, letters) == "" }
	org, model, _ := strings.Cut(text, "/")
	return isName(org) && isName(model)
}

// A Ground is the way in which a model passed the gate.
type Ground string

// The grounds. A model with none is dropped.
const (
	Declared    Ground = "declared"
	FromBackend Ground = "backend"
	FromID      Ground = "id"
	Frontier    Ground = "frontier"
	ImageModel  Ground = "image"
)

// An Identity is what a model is, as far as its operator says.
type Identity struct {
	Ground Ground `json:"ground"`
	// Source is empty for a vendor-hosted model, which has a CanonicalID instead.
	Source      string `json:"source,omitempty"`
	CanonicalID string `json:"canonical_id,omitempty"`
}

// A Naming is what is known of a model's origin.
type Naming struct {
	ID string
	// Declared is the operator's source, and Backend the runtime's.
	Declared, Backend string
	Image             bool
}

// Gate resolves a model's identity, offline. The Ground is empty for a model
// that may not be advertised; a malformed source is an error.
func Gate(n Naming) (Identity, error) {
	if source := cmp.Or(n.Declared, n.Backend); source != "" {
		if _, err := ParseSource(source); err != nil {
			return Identity{}, err
		}
		if n.Declared != "" {
			return Identity{Ground: Declared, Source: source}, nil
		}
		return Identity{Ground: FromBackend, Source: source}, nil
	}
	// A routing vendor's prefix looks like a repository, so the list comes first.
	if identity, ok := frontier(n.ID); ok {
		return identity, nil
	}
	switch {
	case n.Image:
		return Identity{Ground: ImageModel}, nil
	case isRepo(n.ID):
		return Identity{Ground: FromID, Source: Source{Repo: n.ID}.String()}, nil
	}
	return Identity{}, nil
}

// ZeroSignal does not publish its list of vendor-hosted models, so this one is
// ours. A name is a line's stem, or the stem and anything after it.
var frontierLines = [...]struct {
	vendors, stems string
	// repo, with the version in place of %s, is where an open line's weights are.
	repo string
}{
	{vendors: "openai", stems: "gpt-3.5 gpt-4 gpt-5 gpt-6 chatgpt- o1 o3 o4"},
	{vendors: "anthropic", stems: "claude-"},
	{vendors: "google", stems: "gemini-"},
	{vendors: "xai x-ai", stems: "grok-"},
	{vendors: "zai z-ai", stems: "glm-", repo: "hf:zai-org/GLM-%s"},
	{vendors: "moonshot moonshotai", stems: "kimi-k", repo: "hf:moonshotai/Kimi-K%s"},
}

func frontier(id string) (Identity, bool) {
	vendor, name, qualified := strings.Cut(strings.ToLower(id), "/")
	if !qualified {
		name = vendor
	}
	for _, line := range frontierLines {
		vendors := strings.Fields(line.vendors)
		for stem := range strings.FieldsSeq(line.stems) {
			switch version, ok := strings.CutPrefix(name, stem); {
			case !ok || qualified && !slices.Contains(vendors, vendor):
			case line.repo == "":
				return Identity{Ground: Frontier, CanonicalID: vendors[0] + "/" + name}, true
			case strings.Contains(version, ".") && strings.Trim(version, "0123456789.") == "":
				return Identity{Ground: Frontier, Source: fmt.Sprintf(line.repo, version)}, true
			}
		}
	}
	return Identity{}, false
}
