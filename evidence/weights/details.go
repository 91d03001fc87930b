package weights

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/llmverify/llm-verify/evidence"
)

// DetailsPath is where a node describes itself.
const DetailsPath = "/v1/zs/details"

// ErrNoDetails is the error for a server that is not a ZeroSignal node.
var ErrNoDetails = errors.New("no ZeroSignal details are published")

// Details is a node's description of itself. None of it is signed.
type Details struct {
	OperatorID uint64  `json:"operator_id"`
	NodeID     uint64  `json:"node_id"`
	Owner      string  `json:"owner_addr,omitempty"`
	Models     []Model `json:"models"`
	TEE        struct {
		Mode string `json:"mode"`
	} `json:"tee,omitzero"`
}

// A Model is what a node advertises about one model.
type Model struct {
	ID           string `json:"id"`
	Source       string `json:"source,omitempty"`
	CanonicalID  string `json:"canonical_id,omitempty"`
	Digest       Digest `json:"weights_digest,omitempty"`
	Unverifiable bool   `json:"weights_unverifiable,omitempty"`
	// Disputed is a proxy's word that its operators disagree.
	Disputed bool `json:"weights_mismatch,omitempty"`
	Card

	// Only the deep answer has these, and the card's coordinates.
	Tier     Tier   `json:"weights_digest_trust,omitempty"`
	Reason   string `json:"weights_unverifiable_reason,omitempty"`
	Match    Match  `json:"weights_registry_match,omitempty"`
	Path     string `json:"weights_registry_path,omitempty"`
	Conflict bool   `json:"weights_declaration_conflict,omitempty"`
}

// Expanded returns as much of m as a node gives for the query's expand, such as "digest,coordinates" or "".
func (m Model) Expanded(expand string) Model {
	asked := strings.Split(expand, ",")
	if !slices.Contains(asked, "digest") {
		m.Tier, m.Reason, m.Match, m.Path, m.Conflict = "", "", "", "", false
	}
	if !slices.Contains(asked, "coordinates") {
		m.Coordinates = Coordinates{}
	}
	return m
}

// A Tier says how a digest was produced. It is self-reported.
type Tier string

// The tiers, strongest first.
const (
	NodeSupervised   Tier = "node_supervised"
	RuntimeAttested  Tier = "runtime_attested"
	OperatorDeclared Tier = "operator_declared"
	OperatorPinned   Tier = "operator_pinned"
)

// strength is 4 for the strongest tier, 1 for the weakest, and 0 for any other word.
func (t Tier) strength() int {
	return 1 + slices.Index([]Tier{OperatorPinned, OperatorDeclared, RuntimeAttested, NodeSupervised}, t)
}

// ParseDetails reads a node's answer at [DetailsPath].
func ParseDetails(data []byte) (*Details, error) {
	// Many servers answer any path with a page or a list of their own.
	if !gjson.GetBytes(data, "models").IsArray() || !slices.ContainsFunc(
		gjson.GetManyBytes(data, "operator_id", "owner_addr", "proto_version", "models.#(weights_digest)", "models.#(weights_mismatch)"), gjson.Result.Exists) {
		return nil, ErrNoDetails
	}
	var d Details
	if err := json.Unmarshal(data, &d); err != nil {
		return nil, fmt.Errorf("read the details: %w", err)
	}
	return &d, nil
}

// FetchDetails asks the node at base for its details: about one model, in
// depth, or if model is empty about all of them, without tiers.
func FetchDetails(ctx context.Context, fetch evidence.Fetch, base, model string) (*Details, error) {
	address := strings.TrimRight(base, "/") + DetailsPath
	if model != "" {
		address += "?expand=digest,coordinates&model=" + url.QueryEscape(model)
	}
	resp, err := fetch.Get(ctx, evidence.Request{URL: address})
	if evidence.IsNotFound(err) {
		return nil, ErrNoDetails
	}
	if err != nil {
		return nil, err
	}
	return ParseDetails(resp.Body)
}

// Offer returns what the node offers under a model id, for [Consensus].
func (d *Details) Offer(id string) (Offer, bool) {
	i := slices.IndexFunc(d.Models, func(m Model) bool { return m.ID == id })
	if i < 0 {
		return Offer{}, false
	}
	return Offer{Owner: d.Owner, Model: d.Models[i]}, true
}
