// Package channel reads the marks that relays, clouds and vendors leave on
// responses. Anyone can forge or strip them, so they are hints and earn no score.
package channel

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// A Summary names the route that replies took.
type Summary struct {
	// Key and Display name the party nearest the buyer.
	Key        string   `json:"key"`
	Display    string   `json:"display"`
	Confidence float64  `json:"confidence"`
	Kind       Kind     `json:"tier"`
	Evidence   []string `json:"evidence"`
	// Hops names every party seen, from the buyer's end to the model's.
	Hops []string `json:"all_hops"`
	// Direct says that the address is a vendor's own, and Cloud a cloud platform's.
	Direct bool `json:"direct"`
	Cloud  bool `json:"cloud"`

	relays, vendorHeaders, forwarding []string
}

// Confidences for a party's own address, and for marks alone.
const byAddress, byMarks = 1, 0.5

// Summarise reads the marks on every response.
func Summarise(c *probes.Case) Summary {
	headers, ids := marks(c)
	s := Summary{Key: "unknown-proxy", Display: c.Say("Unnamed"), Kind: Unnamed, Evidence: []string{}, Hops: []string{}}
	for i := range markers {
		m := &markers[i]
		name, sign, hosted := cmp.Or(m.name, m.key), m.sign(headers, ids), m.hosted(c.Address)
		if sign == "" && !hosted {
			continue
		}
		s.Hops = append(s.Hops, name)
		if m.kind == Relay {
			s.relays = append(s.relays, name)
		}
		if hosted {
			s.Key, s.Display, s.Kind, s.Confidence = m.key, name, m.kind, byAddress
			s.Direct, s.Cloud = m.kind == Platform && !m.cloud, m.cloud
			s.Evidence = append(s.Evidence, c.Say("%s: its own address", name))
			continue
		}
		if s.Confidence == 0 {
			s.Key, s.Display, s.Kind, s.Confidence = m.key, name, m.kind, byMarks
		}
		s.Evidence = append(s.Evidence, name+": "+probes.Excerpt(sign))
	}
	if s.Confidence == 0 && slices.ContainsFunc(ids, func(id string) bool { return strings.HasPrefix(id, "msg_01") && len(id) >= 20 }) {
		s.Key, s.Display, s.Confidence = "transparent-relay", c.Say("A relay that keeps Anthropic's ids"), byMarks
	}
	absent := func(name string) bool { return !slices.Contains(headers, name) }
	s.vendorHeaders = slices.DeleteFunc(slices.Clone(vendorHeaders), absent)
	s.forwarding = slices.DeleteFunc(slices.Clone(forwardingHeaders), absent)
	return s
}

// marks returns the header names and the ids on the lane's replies.
func marks(c *probes.Case) (headers, ids []string) {
	names := map[string]bool{}
	for _, x := range c.Completions() {
		for name := range x.Last().Header {
			names[strings.ToLower(name)] = true
		}
		ids = append(ids, x.Reply().ID)
		for _, call := range x.Reply().ToolCalls {
			ids = append(ids, call.ID)
		}
	}
	return slices.Sorted(maps.Keys(names)), ids
}

// marked returns a probe that judges the summary, if any reply came.
func marked(p probes.Probe, judge func(*probes.Case, Summary) probes.Finding) probes.Probe {
	p.Version, p.Step, p.Group, p.Neutral = 1, "channel", probes.Channel, p.ID != "multi_hop"
	p.Bound = ask.Bound(ask.Pings)
	p.Examine = func(c *probes.Case) probes.Finding {
		if x := c.Ask(ask.Ping(c.Plan)); !x.Completed() {
			return c.Untested(x)
		}
		return judge(c, Summarise(c))
	}
	return p
}
