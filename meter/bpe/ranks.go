package bpe

import (
	"cmp"
	"fmt"
	"slices"
)

// vocabulary turns a list of merges into ranks.
//
// Wherever a token is made, its bytes merge as they would alone, so only one of
// the listed merges ever makes it. Taking tokens from short to long, merging
// each with the shorter ones shows which, and that merge's place is its rank.
func (f *tokenizerFile) vocabulary() (*vocabulary, error) {
	m := f.Model
	tokens, byteLevel, err := f.tokens()
	if err != nil {
		return nil, err
	}
	const firstMerge = 256 // the ranks below are the bytes
	merges := make(map[[2]int32]rank, len(m.Merges))
	for i, pair := range m.Merges {
		if len(pair) != 2 {
			return nil, fmt.Errorf("merge %d has %d parts, not 2", i+1, len(pair))
		}
		var ids [3]int
		for j, token := range [...]string{pair[0], pair[1], pair[0] + pair[1]} {
			var ok bool
			if ids[j], ok = m.Vocab[token]; !ok {
				return nil, fmt.Errorf("merge %d needs %.40q, which is not in the vocabulary", i+1, token)
			}
		}
		merges[[2]int32{int32(ids[0]), int32(ids[1])}] = rank(firstMerge + i)
	}

	v := newVocabulary(len(tokens), func(id int) string { return tokens[id] })
	v.ids = make([]int32, firstMerge+len(m.Merges))
	slices.SortFunc(byteLevel, func(a, b int) int { return cmp.Or(len(tokens[a])-len(tokens[b]), a-b) })
	var parts []rank
	for _, id := range byteLevel {
		token := tokens[id]
		r, made := rank(token[0]), len(token) == 1
		if !made && v.firstLacking(token) == len(token) {
			if parts = v.merge(parts[:0], v.text[v.starts[id]:], len(token)); len(parts) == 2 {
				r, made = merges[[2]int32{v.ids[parts[0]], v.ids[parts[1]]}]
			}
		}
		switch {
		case made:
			v.ids[r] = int32(id)
			v.insert(token, r)
		case m.IgnoreMerges:
			if v.unmerged == nil {
				v.unmerged = map[string]int{}
			}
			v.unmerged[token] = id
		}
	}

	v.lacksBytes, v.unknown, v.fuseUnknown = slices.Contains(v.bytes[:], noRank), -1, m.FuseUnknown
	if id, ok := m.Vocab[m.Unknown]; ok && m.Unknown != "" {
		v.unknown = id
	}
	return v, nil
}

// tokens returns the bytes of each token by id, and the ids of those that are
// spelt in the byte alphabet, which alone can come from merging.
func (f *tokenizerFile) tokens() (tokens []string, byteLevel []int, err error) {
	place := func(id int, token string) error {
		if id < 0 || id >= maxTokens {
			return fmt.Errorf("token %.40q has id %d, outside 0 to %d", token, id, maxTokens-1)
		}
		if len(token) > maxTokenSize {
			return fmt.Errorf("token %d is longer than the limit of %d bytes", id, maxTokenSize)
		}
		tokens = append(tokens, make([]string, max(id+1-len(tokens), 0))...)
		return nil
	}
	for spelling, id := range f.Model.Vocab {
		token, ok := fromAlphabet(spelling)
		if err := place(id, token); err != nil {
			return nil, nil, err
		}
		if tokens[id] != "" {
			return nil, nil, fmt.Errorf("two tokens have id %d", id)
		}
		if tokens[id] = token; ok && token != "" {
			byteLevel = append(byteLevel, id)
		}
	}
	for _, added := range f.AddedTokens {
		if err := place(added.ID, added.Content); err != nil {
			return nil, nil, err
		}
		tokens[added.ID] = cmp.Or(tokens[added.ID], added.Content)
	}
	return tokens, byteLevel, nil
}
