package weights

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/llmverify/llm-verify/evidence"
)

// A Match says whether a model's source repository publishes its bytes. Read
// it with the [Tier], as [Checker.Check] does.
type Match string

// The verdicts.
const (
	Matched   Match = "matched"
	Mismatch  Match = "mismatch" // the whole list was read, and lacks them
	Unchecked Match = "unchecked"
)

// A Lookup is a verdict and its reason.
type Lookup struct {
	Match Match  `json:"match"`
	Why   string `json:"why"`
	// Path names the file that matched, if the model is one file.
	Path string `json:"path,omitempty"`
}

// MatchFiles asks whether the files are one model that the source publishes:
// each is there, by content, and each shard comes with its whole group.
func (h *Hub) MatchFiles(ctx context.Context, source Source, files []File) Lookup {
	l := h.list(ctx, source)
	held := map[Digest]bool{}
	for _, f := range files {
		held[f.Digest] = true
	}
	places := l.places()
	trouble := l.download(ctx, func(theirs File) bool {
		return slices.ContainsFunc(files, func(ours File) bool { return ours.Size == theirs.Size && places[ours.Digest] == nil })
	})
	places = l.places()
	for _, f := range files {
		if places[f.Digest] == nil {
			return l.absent(trouble, "the content of %q", f.Path)
		}
	}
	if len(files) == 1 {
		return l.single(places[files[0].Digest][0])
	}
	groups := l.groups()
	var doubt error
	for _, f := range files {
		// The same content may be at several paths, and one good place is enough.
		var irregular error
		if slices.ContainsFunc(places[f.Digest], func(path string) bool {
			name, sharded := shardGroup(path)
			if sharded && len(groups[name]) != name.count {
				irregular = name.irregular(groups)
				return false
			}
			return !slices.ContainsFunc(groups[name], func(d Digest) bool { return !held[d] })
		}) {
			continue
		}
		if doubt = cmp.Or(doubt, irregular); irregular == nil {
			return l.absent(nil, "%q without the rest of its shard group", f.Path)
		}
	}
	if doubt != nil {
		return l.absent(doubt, "these files")
	}
	return Lookup{Match: Matched, Why: fmt.Sprintf("%s publishes all %d files, and any shard groups are whole", source, len(files))}
}

// MatchDigest asks the same of an advertised digest. A node does not say which
// files it folded, so the likely sets are folded in turn: a file or whole shard
// group, with a second one, and for safetensors with any of the configuration
// and tokenizer files.
func (h *Hub) MatchDigest(ctx context.Context, source Source, digest Digest) Lookup {
	l := h.list(ctx, source)
	if paths := l.places()[digest]; paths != nil {
		return l.single(paths[0])
	}
	var units, tensors [][]Digest
	var pipeline []Digest
	add := func(name string, unit []Digest) {
		if units = append(units, unit); strings.HasSuffix(name, ".safetensors") {
			tensors, pipeline = append(tensors, unit), append(pipeline, unit...)
		}
	}
	var trouble error
	groups := l.groups()
	for _, name := range slices.SortedFunc(maps.Keys(groups), func(a, b groupName) int { return cmp.Compare(a.stem, b.stem) }) {
		if len(groups[name]) == name.count {
			add(name.extension, groups[name])
		} else if folded, _ := Fold(groups[name]...); folded == digest {
			trouble = name.irregular(groups)
		}
	}
	for _, f := range l.files {
		if _, sharded := shardGroup(f.Path); f.lfs && !sharded && !isCompanion(f.File) {
			add(f.Path, []Digest{f.Digest})
		}
	}
	search := foldSearch{want: digest, budget: maxFolded}
	for i, unit := range units {
		search.try(unit)
		for _, other := range units[:i] {
			search.try(unit, other)
		}
	}
	if search.found == 0 && len(tensors) > 0 {
		trouble = cmp.Or(trouble, l.download(ctx, isCompanion))
		var companions []Digest
		for _, f := range l.files {
			if isCompanion(f.File) && f.Digest != "" {
				companions = append(companions, f.Digest)
			}
		}
		for _, unit := range append(tensors, pipeline) {
			search.subsets(unit, companions)
		}
	}
	if search.found > 0 {
		return Lookup{Match: Matched, Why: fmt.Sprintf("it is the fold of %d files that %s publishes", search.found, source)}
	}
	if search.budget <= 0 {
		trouble = errors.New("it has too many files to fold every likely set")
	}
	return l.absent(trouble, "this digest, as a file or a likely set of files")
}

// maxFolded bounds a search, in digests folded, to about a second.
const maxFolded = 2 << 20

type foldSearch struct {
	want          Digest
	budget, found int
}

func (s *foldSearch) over() bool { return s.found > 0 || s.budget <= 0 }

func (s *foldSearch) try(parts ...[]Digest) {
	if s.over() {
		return
	}
	set := slices.Concat(parts...)
	if s.budget -= len(set); len(set) > 1 {
		if digest, _ := Fold(set...); digest == s.want {
			s.found = len(set)
		}
	}
}

func (s *foldSearch) subsets(fixed, optional []Digest) {
	s.try(fixed)
	for i := 0; i < len(optional) && !s.over(); i++ {
		s.subsets(append(slices.Clip(fixed), optional[i]), optional[i+1:])
	}
}

// isCompanion picks the configuration and tokenizer files at a repository's root.
func isCompanion(f File) bool {
	name := path.Base(f.Path)
	return name == f.Path && slices.Contains([]string{".json", ".txt", ".model", ".jinja", ".tiktoken"}, path.Ext(name)) &&
		slices.ContainsFunc([]string{"config", "token", "vocab", "merges", "index", "template", "piece"}, func(word string) bool { return strings.Contains(name, word) })
}

func (l *listing) single(path string) Lookup {
	return Lookup{Match: Matched, Why: fmt.Sprintf("%s publishes it as %q", l.source, path), Path: path}
}

// absent is a mismatch only if nothing stood in the way of reading the whole list.
func (l *listing) absent(trouble error, what string, args ...any) Lookup {
	if slices.ContainsFunc(l.files, func(f hubFile) bool { return f.lfs && f.Digest == "" }) {
		trouble = errors.New("it hides its hashes, as a gated repository does")
	}
	if trouble = cmp.Or(l.cut, trouble); trouble != nil {
		return Lookup{Match: Unchecked, Why: fmt.Sprintf("%s could not be ruled out: %v", l.source, trouble)}
	}
	return Lookup{Match: Mismatch, Why: fmt.Sprintf("%s does not publish %s", l.source, fmt.Sprintf(what, args...))}
}

func (l *listing) places() map[Digest][]string {
	places := map[Digest][]string{}
	for _, f := range l.files {
		if f.Digest != "" {
			places[f.Digest] = append(places[f.Digest], f.Path)
		}
	}
	return places
}

// A groupName is what the shards of one model share. The stem includes the folder.
type groupName struct {
	stem, extension string
	count           int
}

func (g groupName) irregular(groups map[groupName][]Digest) error {
	return fmt.Errorf("it lists %d of the %d shards of %q", len(groups[g]), g.count, g.stem)
}

func (l *listing) groups() map[groupName][]Digest {
	groups := map[groupName][]Digest{}
	for _, f := range l.files {
		if name, sharded := shardGroup(f.Path); sharded {
			groups[name] = append(groups[name], f.Digest)
		}
	}
	return groups
}

// shardGroup reads a name of the form stem-00003-of-00009.gguf.
func shardGroup(file string) (groupName, bool) {
	extension := path.Ext(file)
	parts := strings.Split(strings.TrimSuffix(file, extension), "-")
	n := len(parts)
	if extension != ".gguf" && extension != ".safetensors" || n < 4 || parts[n-2] != "of" || len(parts[n-3]) < 5 {
		return groupName{}, false
	}
	_, notIndex := strconv.ParseUint(parts[n-3], 10, 31)
	count, notCount := strconv.ParseUint(parts[n-1], 10, 31)
	if notIndex != nil || notCount != nil {
		return groupName{}, false
	}
	return groupName{strings.Join(parts[:n-3], "-"), extension, int(count)}, true
}

// corroboration says what a tier and a match are worth together, and whether
// that is anything. Bound says that a verified confidential node reported the
// digest as measured.
func corroboration(tier Tier, match Match, bound bool) (corroborates bool, meaning error) {
	switch {
	case match != Matched:
		return false, evidence.Reason("the repository does not confirm the digest, so the tier corroborates nothing")
	case tier.strength() <= OperatorPinned.strength():
		return false, evidence.Reason("nothing says that any file was hashed: the digest could have been copied from the repository's own page")
	case bound && tier != OperatorDeclared:
		return true, evidence.Reason("an engine inside a measured machine reports the repository's bytes; its downloaded runtime library is outside the measurement")
	case tier == NodeSupervised:
		return true, evidence.Reason("the node says it hashed the file it launched, and the repository agrees; this is still the operator's own word")
	case tier == RuntimeAttested:
		return true, evidence.Reason("the node relays its runtime's digest, and the repository agrees; this is still the operator's own word")
	}
	return true, evidence.Reason("the node says it hashed the repository's bytes, which need not be what answers requests; this is still the operator's own word")
}
