package weights

import (
	"cmp"
	"strings"
)

// An Offer is one operator's advertisement of one model.
type Offer struct {
	// Owner names whoever runs the node. An offer without one has no vote. A
	// node can claim any owner, so use your own records where you have them.
	Owner string `json:"owner,omitempty"`
	Model
}

// A Standing is where an offer stands among its peers.
type Standing struct {
	// Demoted puts the offer at the end of the candidates. It is never rejected.
	Demoted bool `json:"demoted"`
	// Agreeing counts the distinct owners with this offer's digest, its own included.
	Agreeing int `json:"agreeing_owners"`
	// Rival is the other digest that most owners advertise, and Opposing their number.
	Rival    Digest `json:"rival_digest,omitempty"`
	Opposing int    `json:"opposing_owners"`
}

// Consensus returns the standing of each offer. An offer is demoted when two
// or more owners agree on another digest for its model, and are more than the
// owners who agree with it. Tiers and registry verdicts play no part, and an
// offer with no digest is left alone.
//
// Offers are compared only if they have the same model id and the same source,
// whatever its case and revision, so that a repack sold as such stands apart.
func Consensus(offers []Offer) []Standing {
	type group struct{ id, identity string }
	type vote struct {
		group
		digest Digest
		owner  string
	}
	var (
		votes  = make([]vote, len(offers))
		seen   = map[vote]bool{}
		owners = map[vote]int{}      // by group and digest
		top    = map[group][2]vote{} // the two digests with most owners
	)
	for i, o := range offers {
		repo, _, _ := strings.Cut(o.Source, "@")
		digest, _ := ParseDigest(string(o.Digest))
		v := vote{group: group{strings.ToLower(o.ID), strings.ToLower(cmp.Or(repo, o.CanonicalID))}, digest: digest}
		votes[i], v.owner = v, strings.ToLower(o.Owner)
		if digest != "" && v.owner != "" && !seen[v] {
			seen[v] = true
			owners[votes[i]]++
		}
	}
	ahead := func(a, b vote) bool { return owners[a] > owners[b] || owners[a] == owners[b] && a.digest < b.digest }
	for v := range owners {
		if best := top[v.group]; ahead(v, best[0]) {
			top[v.group] = [2]vote{v, best[0]}
		} else if ahead(v, best[1]) {
			top[v.group] = [2]vote{best[0], v}
		}
	}
	standings := make([]Standing, len(offers))
	for i, v := range votes {
		if v.digest == "" {
			continue
		}
		rival := top[v.group][0]
		if rival == v {
			rival = top[v.group][1]
		}
		standings[i] = Standing{
			Demoted:  owners[rival] >= 2 && owners[rival] > owners[v],
			Agreeing: owners[v], Rival: rival.digest, Opposing: owners[rival],
		}
	}
	return standings
}

// Demote returns the candidates with the demoted ones last, and otherwise in
// their order. The standings are those of [Consensus], one for each candidate.
func Demote[T any](candidates []T, standings []Standing) []T {
	var head, tail []T
	for i, candidate := range candidates {
		if standings[i].Demoted {
			tail = append(tail, candidate)
		} else {
			head = append(head, candidate)
		}
	}
	return append(head, tail...)
}
