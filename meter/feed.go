package meter

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"
)

// A provider is one seller in the feed of pydantic's genai-prices.
type provider struct {
	ID            string      `json:"id"`
	APIPattern    string      `json:"api_pattern"`
	ModelMatch    match       `json:"model_match"`
	ProviderMatch match       `json:"provider_match"`
	Fallbacks     []string    `json:"fallback_model_providers"`
	Models        []feedModel `json:"models"`

	api *regexp.Regexp
}

type feedModel struct {
	ID     string          `json:"id"`
	Match  match           `json:"match"`
	Prices json.RawMessage `json:"prices"`

	periods []period
}

// A match is the feed's rule for names. The zero value matches none.
type match struct {
	Equals     string         `json:"equals"`
	StartsWith string         `json:"starts_with"`
	EndsWith   string         `json:"ends_with"`
	Contains   string         `json:"contains"`
	Regex      *regexp.Regexp `json:"regex"`
	Or         []match        `json:"or"`
	And        []match        `json:"and"`
}

// matches takes a name in lower case.
func (m *match) matches(name string) bool {
	switch {
	case m.Equals != "":
		return strings.EqualFold(name, m.Equals)
	case m.StartsWith != "":
		return strings.HasPrefix(name, strings.ToLower(m.StartsWith))
	case m.EndsWith != "":
		return strings.HasSuffix(name, strings.ToLower(m.EndsWith))
	case m.Contains != "":
		return strings.Contains(name, strings.ToLower(m.Contains))
	case m.Regex != nil:
		return m.Regex.MatchString(name)
	case len(m.And) > 0:
		return !slices.ContainsFunc(m.And, func(m match) bool { return !m.matches(name) })
	}
	return slices.ContainsFunc(m.Or, func(m match) bool { return m.matches(name) })
}

func readFeed(data []byte) (*Prices, error) {
	p := &Prices{}
	if err := json.Unmarshal(data, &p.feed); err != nil {
		return nil, fmt.Errorf("genai-prices feed: %w", plainly(err))
	}
	if len(p.feed) == 0 || slices.ContainsFunc(p.feed, func(v provider) bool { return v.ID == "" || v.Models == nil }) {
		return nil, errors.New("a list must be the genai-prices feed, whose providers have an id and models; a contract has its list under models")
	}
	for i := range p.feed {
		v := &p.feed[i]
		v.ID = plainWord(v.ID)
		var err error
		if v.api, err = regexp.Compile("^(?:" + cmp.Or(v.APIPattern, "$") + ")"); err != nil {
			return nil, fmt.Errorf("provider %q: %w", v.ID, err)
		}
		for j := range v.Models {
			if err := v.Models[j].read(v.ID); err != nil {
				return nil, fmt.Errorf("provider %q, model %q: %w", v.ID, v.Models[j].ID, err)
			}
		}
	}
	return p, nil
}

func (m *feedModel) read(provider string) error {
	// The feed has no batch, flex or priority rates, so the makers' own apply.
	var multipliers map[string]decimal.Decimal
	if provider == "anthropic" || provider == "openai" || provider == "google" {
		if e := Builtin().entry(m.ID); e != nil {
			multipliers = e.multipliers
		}
	}
	prices := gjson.ParseBytes(m.Prices)
	for _, item := range prices.Array() {
		when := item.Get("constraint")
		if prices.IsArray() {
			item = item.Get("prices")
		}
		rates, err := readFeedRates(item)
		if err != nil {
			return err
		}
		rates.Multipliers = multipliers
		p, err := newPeriod(when.Get("start_date").Str, when.Get("start_time").Str, when.Get("end_time").Str, rates)
		if err != nil {
			return err
		}
		// Anthropic announced this rise and then cancelled it; the feed kept it.
		if m.ID != "claude-sonnet-5" || provider != "anthropic" || when.Get("start_date").Str != "2026-09-01" {
			m.periods = append(m.periods, p)
		}
	}
	return nil
}

// feedBucket returns the bucket for one of the feed's price keys, if we meter it.
func feedBucket(key string) (Bucket, bool) {
	name := strings.TrimSuffix(strings.TrimSuffix(key, "_mtok"), "_kcount")
	b := Bucket(name)
	switch name {
	case "cache_audio_read", "cache_image_read", "cache_video_read":
		b = CacheRead + "_" + b[len("cache_"):len("cache_audio")]
	case "cache_write_5m":
		b = CacheWrite
	case "output_reasoning":
		b = Reasoning
	}
	_, ok := b.broader()
	return b, ok && name != key
}

func readFeedRates(prices gjson.Result) (*Rates, error) {
	if !prices.IsObject() {
		return nil, errors.New("it has no prices")
	}
	r, tiers := &Rates{Currency: "USD", Base: Tariff{}}, map[int64]Tariff{}
	for key, v := range prices.ForEach {
		b, ok := feedBucket(key.Str)
		if !ok || v.Type == gjson.Null {
			continue
		}
		var err error
		for _, tier := range v.Get("tiers").Array() {
			above := tier.Get("start").Int()
			if tiers[above] == nil {
				tiers[above] = Tariff{}
			}
			if tiers[above][b], err = parseAmount([]byte(tier.Get("price").Raw)); err != nil {
				return nil, fmt.Errorf("%s: %w", key.Str, err)
			}
		}
		if v.IsObject() {
			v = v.Get("base")
		}
		if r.Base[b], err = parseAmount([]byte(v.Raw)); err != nil {
			return nil, fmt.Errorf("%s: %w", key.Str, err)
		}
	}
	switch {
	case len(prices.Map()) == 0: // how the feed says free
		r.Base = Tariff{Input: decimal.Zero, Output: decimal.Zero}
	case len(r.Base) == 0, prices.Get("input_mtok").Raw == "null", prices.Get("output_mtok").Raw == "null":
		r.Base = nil
	}
	tariff := Tariff{}
	for _, above := range slices.Sorted(maps.Keys(tiers)) {
		maps.Copy(tariff, tiers[above])
		r.Long = append(r.Long, LongContext{above, maps.Clone(tariff)})
	}
	return r, nil
}

// From returns p as one seller charges it. The seller is an address or a
// provider's name, and the first that p knows is taken. Only the genai-prices
// feed tells sellers apart; without one, it prices a model as its maker does.
func (p *Prices) From(sellers ...string) *Prices {
	for _, seller := range sellers {
		seller = strings.ToLower(seller)
		if seller == "" {
			continue
		}
		i := slices.IndexFunc(p.feed, func(v provider) bool { return v.ID == seller || v.api.MatchString(seller) })
		if i < 0 && !strings.Contains(seller, "/") {
			i = slices.IndexFunc(p.feed, func(v provider) bool { return v.ProviderMatch.matches(seller) })
		}
		if i >= 0 {
			return &Prices{feed: p.feed, seller: &p.feed[i]}
		}
	}
	return p
}

func (p *Prices) feedRates(model string, at time.Time) (*Rates, error) {
	for _, name := range []string{strings.ToLower(model), bareName(model)} {
		if strings.HasSuffix(model, ":free") && !strings.HasSuffix(name, ":free") {
			break
		}
		seller := p.seller
		if seller == nil {
			i := slices.IndexFunc(p.feed, func(v provider) bool { return v.ModelMatch.matches(name) })
			if i < 0 {
				continue
			}
			seller = &p.feed[i]
		}
		m := seller.find(name)
		for _, id := range seller.Fallbacks {
			if i := slices.IndexFunc(p.feed, func(v provider) bool { return v.ID == id }); m == nil && i >= 0 {
				m = p.feed[i].find(name)
			}
		}
		if m != nil && !supersedes(model, m.ID) {
			return ratesAt(m.periods, model, at)
		}
	}
	return ratesAt(nil, model, at)
}

func (v *provider) find(name string) *feedModel {
	for i := range v.Models {
		if v.Models[i].Match.matches(name) {
			return &v.Models[i]
		}
	}
	return nil
}

// supersedes reports whether name is a version later than any we know, which
// an older model's prefix rule has caught.
func supersedes(name, id string) bool {
	if Builtin().entry(name) != nil {
		return false
	}
	words := nameWords(name)
	_, version := splitVersion(words)
	_, older := splitVersion(nameWords(id))
	return len(older) > 0 && slices.Compare(version, older) > 0 && Builtin().predecessor(words) != nil
}
