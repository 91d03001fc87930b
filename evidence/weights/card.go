package weights

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/llmverify/llm-verify/evidence"
)

// A Card describes a model for display. None of it is signed, and it decides nothing.
type Card struct {
	Tags        []string    `json:"tags,omitempty"`
	Coordinates Coordinates `json:"coordinates,omitzero"`
}

// Coordinates place a model among others. Zero is unknown.
type Coordinates struct {
	// Family is the base model, such as "qwen/qwen2.5-7b".
	Family           string `json:"family,omitempty"`
	Parameters       int64  `json:"parameters,omitempty"`
	ActiveParameters int64  `json:"active_parameters,omitempty"`
	Quantization     string `json:"quantization,omitempty"`
	Variant          string `json:"variant,omitempty"`
}

// Card returns what a repository's author says of it. The tags that the Hub adds by itself are left out.
func (h *Hub) Card(ctx context.Context, source Source) (Card, error) {
	address := strings.TrimRight(h.Base, "/") + "/api/models/" + source.Repo
	if source.Revision != "" {
		address += "/revision/" + url.PathEscape(source.Revision)
	}
	resp, err := h.get(ctx, address, 0)
	if err != nil {
		return Card{}, err
	}
	info := gjson.ParseBytes(resp.Body)
	if !gjson.ValidBytes(resp.Body) || !info.IsObject() {
		return Card{}, errors.New("the Hub's answer is not a JSON object")
	}
	var card Card
	for _, tag := range info.Get("cardData.tags").Array() {
		card.Tags = append(card.Tags, tag.String())
	}
	at, family := &card.Coordinates, source.Repo
	if bases := info.Get("cardData.base_model").Array(); len(bases) == 1 { // a merge has several
		family = bases[0].String()
	}
	at.Family = strings.ToLower(family)
	at.Parameters = cmp.Or(info.Get("safetensors.total").Int(), info.Get("gguf.total").Int())
	var most int64
	for format, n := range info.Get("safetensors.parameters").ForEach {
		if n.Int() > most {
			at.Quantization, most = strings.ToLower(format.Str), n.Int()
		}
	}
	at.Quantization = cmp.Or(info.Get("config.quantization_config.quant_method").Str, at.Quantization)
	return card, nil
}

// enriched adds what was discovered to what was declared, and takes nothing away.
func (c Card) enriched(found Card) Card {
	tags := slices.Clone(c.Tags)
	for _, tag := range found.Tags {
		if tag != "" && !slices.ContainsFunc(tags, func(held string) bool { return strings.EqualFold(held, tag) }) {
			tags = append(tags, tag)
		}
	}
	own, other := c.Coordinates, found.Coordinates
	return Card{tags, Coordinates{
		cmp.Or(own.Family, other.Family), cmp.Or(own.Parameters, other.Parameters), cmp.Or(own.ActiveParameters, other.ActiveParameters),
		cmp.Or(own.Quantization, other.Quantization), cmp.Or(own.Variant, other.Variant),
	}}
}

// sizeSlack allows for a size taken from a name, as "7B" is for 7.6 billion. It is a judgement call.
const sizeSlack = 0.2

// card compares the size that a node states with its source's. Tags are the operator's to add.
func (k *Checker) card(ctx context.Context, c *evidence.Checks, m Model) {
	stated, source := m.Coordinates.Parameters, m.Repository()
	if k.Cards == nil || stated <= 0 || source.Repo == "" {
		return
	}
	card, err := k.Cards(ctx, source)
	switch published := card.Coordinates.Parameters; {
	case err != nil:
		c.Skip(CheckCoordinates, "the repository's description could not be read: %v", err)
	case published <= 0:
		c.Skip(CheckCoordinates, "the repository states no number of parameters")
	case math.Abs(float64(stated)/float64(published)-1) > sizeSlack:
		c.Warn(CheckCoordinates, "the node states %d parameters, and %s has %d", stated, source, published)
	default:
		c.Pass(CheckCoordinates, "the node states %d parameters, and %s has %d", stated, source, published)
	}
}
