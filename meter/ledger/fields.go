package ledger

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// A field is one thing that a column can hold.
type field uint8

const (
	fNone field = iota
	fID
	fTime
	fEnd
	fModel
	fHost
	fPrompt   // includes the cache
	fUncached // leaves it out
	fInput    // may do either
	fCacheRead
	fCached // OpenAI's word for a cache read, so that fInput includes it
	fCacheWrite
	fWrite5m
	fWrite1h
	fOutput
	fVisible
	fReasoning
	fTotal
	fImages
	fAudioIn
	fAudioCached
	fAudioOut
	fToolPrompt
	fSearches
	fRequests
	fTier
	fBatch
	fSpeed
	fRegion
	fContext
	fCharge
	fDollars
	fCents
	fCredits
	fCurrency
	fMultiplier
	fStatus
	fCancelled
	fFree
	fSearchFee
	fFileFee
	fCacheEffect
	fExtras
	fType
	fQuantity
	fUnitPrice
	fUpstream
	fSemantic
	fNote
	fModelRatio
	fOutputRatio
	fReadRatio
	fWriteRatio
	fWrite1hRatio
	fImageRatio
	fModelPrice
	fNested // an object, or JSON in a string, whose members are columns too
	fieldCount
)

// spellings lists each field's column names, the most trusted first. Letter
// case and punctuation do not count. The first name is the one that a column map uses.
type spellings map[field]string

var commonSpellings = sync.OnceValue(func() spellings {
	return spellings{
		fID:          "id request_id generation_id response_id completion_id req_id",
		fTime:        "time start_time_iso start_time starting_at created_at timestamp created usage_date_utc utc_date datetime date day 时间",
		fEnd:         "end end_time_iso end_time ending_at",
		fModel:       "model model_name model_permaslug model_version model_id 模型",
		fHost:        "provider provider_name custom_llm_provider",
		fPrompt:      "prompt prompt_tokens native_tokens_prompt tokens_prompt prompt_token_count",
		fUncached:    "uncached uncached_input_tokens usage_input_tokens_no_cache uncached_tokens uncached_input prompt_cache_miss_tokens",
		fInput:       "input input_tokens tokens_in 输入",
		fCacheRead:   "cache_read cache_read_tokens cache_read_input_tokens usage_input_tokens_cache_read cache_tokens prompt_cache_hit_tokens",
		fCached:      "cached cached_tokens input_cached_tokens cached_input_tokens native_tokens_cached tokens_cached cached_content_token_count",
		fCacheWrite:  "cache_write cache_write_tokens cache_creation_input_tokens cache_creation_tokens input_cache_write_tokens usage_input_tokens_cache_write",
		fWrite5m:     "cache_write_5m cache_write_5m_tokens ephemeral_5m_input_tokens usage_input_tokens_cache_write_5m cache_creation_tokens_5m",
		fWrite1h:     "cache_write_1h cache_write_1h_tokens ephemeral_1h_input_tokens usage_input_tokens_cache_write_1h cache_creation_tokens_1h",
		fOutput:      "output output_tokens completion_tokens native_tokens_completion tokens_completion usage_output_tokens tokens_out 输出",
		fVisible:     "visible visible_tokens candidates_token_count",
		fReasoning:   "reasoning reasoning_tokens native_tokens_reasoning tokens_reasoning thinking_tokens thoughts_tokens thoughts_token_count",
		fTotal:       "total_tokens total_token_count",
		fImages:      "images image_tokens input_image_tokens",
		fAudioIn:     "input_audio input_audio_tokens",
		fAudioCached: "cache_read_audio input_cached_audio_tokens",
		fAudioOut:    "output_audio output_audio_tokens",
		fToolPrompt:  "tool_prompt tool_prompt_tokens tool_use_prompt_tokens tool_use_prompt_token_count",
		fSearches:    "web_searches web_search_count web_search_requests",
		fRequests:    "requests num_model_requests request_count api_requests",
		fTier:        "tier service_tier usage_type",
		fBatch:       "batch",
		fSpeed:       "speed",
		fRegion:      "inference_geo",
		fContext:     "context_window",
		fCharge:      "charge charged cost total_cost amount_value amount billed spend 花费 费用",
		fDollars:     "usd cost_usd charge_usd charged_usd amount_usd",
		fCents:       "cents cost_cents amount_cents",
		fCredits:     "credits quota",
		fCurrency:    "currency amount_currency",
		fMultiplier:  "multiplier group_ratio group_multiplier",
		fStatus:      "status status_code finish_reason_normalized finish_reason",
		fCancelled:   "cancelled canceled",
		fNested:      "usage prompt_tokens_details completion_tokens_details input_tokens_details output_tokens_details cache_creation server_tool_use",
	}
})

// A format is one supplier's export.
type format struct {
	name string
	// marks are columns of which it has at least one from each group.
	marks []string
	// own takes the place of the common meaning of its names.
	own spellings
	// finish applies what the columns alone do not say.
	finish func(*decoder, *Row)
}

func formats() []format {
	return []format{
		{"new-api", []string{"quota", "model_name", "other type token_name"}, spellings{
			// Users see the id modulo 1,024, so it is no key.
			fNone: "id", fNested: "other", fNote: "content", fType: "type", fImages: "image_output", fUpstream: "upstream_model_name",
			fSemantic: "usage_semantic claude", fModelRatio: "model_ratio", fOutputRatio: "completion_ratio", fReadRatio: "cache_ratio",
			fWriteRatio: "cache_creation_ratio_5m cache_creation_ratio", fWrite1hRatio: "cache_creation_ratio_1h", fImageRatio: "image_ratio", fModelPrice: "model_price",
			fExtras: "expr_b64 tool_surcharges web_search file_search image_generation_call audio ws audio_input_seperate_price",
		}, (*decoder).newAPI},
		{"OpenRouter", []string{"tokens_prompt native_tokens_prompt"}, spellings{
			fDollars: "cost_total total_cost", fNone: "usage", fSearchFee: "cost_web_search", fFileFee: "cost_file_processing",
			fCacheEffect: "cost_cache", fExtras: "byok_usage_inference is_byok",
		}, (*decoder).openRouter},
		{"LiteLLM", []string{"spend", "call_type model_group custom_llm_provider start_time"}, spellings{
			fDollars: "spend", fNone: "end_time model_id id", fFree: "cache_hit", fNested: "metadata usage_object",
		}, nil},
		{"Anthropic costs", []string{"token_type cost_type"}, spellings{fCents: "amount", fType: "cost_type"}, (*decoder).anthropicCosts},
		{"Anthropic usage", []string{"usage_input_tokens_no_cache uncached_input_tokens", "usage_date_utc starting_at"}, nil, (*decoder).totals},
		{"OpenAI costs", []string{"line_item amount_value"}, spellings{
			fNested: "amount", fCharge: "amount_value value", fModel: "line_item", fQuantity: "quantity",
		}, (*decoder).openAICosts},
		{"OpenAI usage", []string{"num_model_requests"}, spellings{fPrompt: "input_tokens", fExtras: "input_cache_write_12h_tokens"}, (*decoder).totals},
		{"DeepSeek amounts", []string{"type", "price", "amount", "start_time_iso utc_date"}, spellings{
			fType: "type", fUnitPrice: "price", fQuantity: "amount",
		}, (*decoder).deepSeekAmounts},
		{"DeepSeek costs", []string{"wallet_type"}, nil, (*decoder).deepSeekCosts},
		{exchanges, []string{"response_body response choices usage_metadata stop_reason"}, nil, nil},
		{"table", nil, nil, nil},
	}
}

// exchanges is the format whose lines are requests and replies, as the meter reads them.
const exchanges = "exchanges"

// fold keeps a name's letters and digits, in lower case.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// A column is a field, and how far its name is trusted: a lower rank wins.
type column struct {
	field field
	rank  uint8
}

// A schema gives the meaning of a file's column names.
type schema struct {
	format
	columns map[string]column
}

// newSchema recognises a format by its column names, and lays the user's column map over it.
func newSchema(names []string, mapped map[string]string, isJSON bool) (*schema, error) {
	present := map[string]bool{}
	for _, name := range names {
		present[fold(name)] = true
	}
	lacks := func(group string) bool {
		return !slices.ContainsFunc(strings.Fields(group), func(name string) bool { return present[fold(name)] })
	}
	all := formats()
	s := &schema{columns: map[string]column{}}
	s.format = all[slices.IndexFunc(all, func(f format) bool {
		return !slices.ContainsFunc(f.marks, lacks) && (f.name != exchanges || isJSON && len(mapped) == 0 && lacks("cost charge"))
	})]
	for base, set := range []spellings{commonSpellings(), s.own} {
		for f, list := range set {
			for i, name := range strings.Fields(list) {
				s.columns[fold(name)] = column{f, uint8(100 - 50*base + i)}
			}
		}
	}
	for _, word := range slices.Sorted(maps.Keys(mapped)) {
		f, err := fieldNamed(word)
		if err != nil {
			return nil, err
		}
		// A column that is named for a job takes it from every other.
		maps.DeleteFunc(s.columns, func(_ string, c column) bool { return c.rank > 1 && c.field.job() == f.job() })
		path := strings.Split(mapped[word], ".")
		for _, parent := range path[:len(path)-1] {
			s.columns[fold(parent)] = column{fNested, 1}
		}
		s.columns[fold(mapped[word])] = column{f, 1}
		if isJSON {
			s.columns[fold(path[len(path)-1])] = column{f, 1}
		}
	}
	return s, nil
}

// job returns the first of the fields that stand in for each other.
func (f field) job() field {
	switch f {
	case fUncached, fInput:
		return fPrompt
	case fCached:
		return fCacheRead
	case fVisible:
		return fOutput
	case fDollars, fCents, fCredits:
		return fCharge
	}
	return f
}

// word returns the name by which a column map and messages know a field.
func (f field) word() string { return firstWord(commonSpellings()[f]) }

func firstWord(list string) string {
	word, _, _ := strings.Cut(list, " ")
	return word
}

func fieldNamed(word string) (field, error) {
	var words []string
	for f := range fNested {
		if f.word() == "" {
			continue
		}
		if words = append(words, f.word()); fold(word) == fold(f.word()) {
			return f, nil
		}
	}
	return fNone, fmt.Errorf("a column cannot be mapped to %.40q: use one of %s", word, strings.Join(words, ", "))
}

// lookUp returns a name's column. A unit in brackets, as in "Cost (CNY)", is returned apart.
func (s *schema) lookUp(name string) (c column, unit string) {
	if c, ok := s.columns[fold(name)]; ok {
		return c, ""
	}
	name, unit, _ = strings.Cut(name, "(")
	return s.columns[fold(name)], strings.TrimSuffix(strings.TrimSpace(unit), ")")
}
