package wire

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// A Count is a reported number. An absent one is not zero.
type Count struct {
	N   int64 `json:"n"`
	Set bool  `json:"set"`
}

// Reported returns a Count that is present.
func Reported(n int64) Count { return Count{N: n, Set: true} }

// Usage holds a reply's counts as they were reported. What includes what
// differs between lanes: meter.ReadUsage works that out.
type Usage struct {
	Input      Count `json:"input,omitzero"`
	Output     Count `json:"output,omitzero"`
	Total      Count `json:"total,omitzero"`
	CacheRead  Count `json:"cache_read,omitzero"`
	CacheWrite Count `json:"cache_write,omitzero"`
	Reasoning  Count `json:"reasoning,omitzero"`

	CacheWrite5m Count `json:"cache_write_5m,omitzero"`
	CacheWrite1h Count `json:"cache_write_1h,omitzero"`

	// ToolPrompt is Gemini's input from server tools, which Input leaves out.
	ToolPrompt  Count `json:"tool_prompt,omitzero"`
	WebSearches Count `json:"web_searches,omitzero"`
	WebFetches  Count `json:"web_fetches,omitzero"`
	// AudioSeconds is Mistral's length of audio input, whose tokens are only in Total.
	AudioSeconds Count `json:"audio_seconds,omitzero"`

	InputModes      Modes `json:"input_modes,omitzero"`
	CacheModes      Modes `json:"cache_modes,omitzero"`
	OutputModes     Modes `json:"output_modes,omitzero"`
	ToolPromptModes Modes `json:"tool_prompt_modes,omitzero"`

	// Extra holds Anthropic's compaction and advisor passes, which are billed
	// but left out of the counts above.
	Extra []Pass `json:"extra,omitempty"`

	Speed  string `json:"speed,omitempty"`  // Anthropic's "fast"
	Region string `json:"region,omitempty"` // Anthropic's inference_geo
	Cost   string `json:"cost,omitempty"`   // the lane's own charge in USD, as a JSON number's text
}

// Modes says how many of a count's tokens are not text.
type Modes struct {
	Audio Count `json:"audio,omitzero"`
	Image Count `json:"image,omitzero"`
	Video Count `json:"video,omitzero"`
}

// A Pass is a further run of a model inside one request.
type Pass struct {
	Kind  string `json:"kind"`
	Model string `json:"model,omitempty"` // empty for the reply's own
	Usage Usage  `json:"usage"`
}

// MaxCount bounds a reported count, so that sums of counts cannot overflow.
const MaxCount = 1 << 53

// read overwrites c with v if that is a number, bare or quoted.
func (c *Count) read(v gjson.Result) {
	n := v.Num
	if v.Type != gjson.Number {
		var err error
		if n, err = strconv.ParseFloat(v.Str, 64); err != nil || math.IsNaN(n) {
			return
		}
	}
	*c = Reported(int64(math.Round(max(-MaxCount, min(n, MaxCount)))))
}

// prefer reads one of several spellings of a count. Relays fill the spellings
// that they do not use with zero, so a zero never replaces another's figure.
func (c *Count) prefer(v gjson.Result) {
	if c.N == 0 {
		c.read(v)
	}
}

// readUsage lays one usage block over the figures so far. Every dialect's
// spellings are read in any dialect, because relays mix them.
func (p *Parser) readUsage(block gjson.Result) {
	if !block.IsObject() {
		return
	}
	u, tier := parseUsage(block, p.reply.Dialect)
	setLast(&p.reply.ServiceTier, tier)
	p.usage.overwrite(&u)
}

func parseUsage(block gjson.Result, d Dialect) (u Usage, tier string) {
	var prompt, completion Count // Chat's spellings of Input and Output
	for key, v := range block.ForEach {
		switch key.Str {
		case "prompt_tokens":
			prompt.read(v)
		case "completion_tokens":
			completion.read(v)
		case "input_tokens", "promptTokenCount", "inputTokens":
			u.Input.prefer(v)
		case "output_tokens", "candidatesTokenCount", "responseTokenCount", "outputTokens":
			u.Output.prefer(v)
		case "total_tokens", "totalTokenCount", "totalTokens":
			u.Total.prefer(v)
		case "cache_read_input_tokens", "cachedContentTokenCount", "cacheReadInputTokens", "prompt_cache_hit_tokens", "num_cached_tokens", "cached_tokens":
			u.CacheRead.prefer(v)
		case "cache_creation_input_tokens", "cacheWriteInputTokens":
			u.CacheWrite.prefer(v)
		case "reasoning_tokens", "thoughtsTokenCount":
			u.Reasoning.prefer(v)
		case "num_search_queries": // Perplexity
			u.WebSearches.prefer(v)
		case "prompt_audio_seconds":
			u.AudioSeconds.read(v)
		case "toolUsePromptTokenCount":
			u.ToolPrompt.read(v)
		case "prompt_tokens_details", "input_tokens_details":
			u.CacheRead.prefer(v.Get("cached_tokens"))
			u.CacheWrite.prefer(v.Get("cache_write_tokens"))
			u.CacheWrite.prefer(v.Get("cache_creation_input_tokens"))
			u.InputModes.readDetails(v)
			u.CacheModes.readDetails(v.Get("cached_tokens_details"))
		case "completion_tokens_details", "output_tokens_details":
			u.Reasoning.prefer(v.Get("reasoning_tokens"))
			u.Reasoning.prefer(v.Get("thinking_tokens"))
			u.OutputModes.readDetails(v)
		case "cache_creation":
			u.CacheWrite5m.read(v.Get("ephemeral_5m_input_tokens"))
			u.CacheWrite1h.read(v.Get("ephemeral_1h_input_tokens"))
		case "server_tool_use", "server_tool_use_details", "server_side_tool_usage_details":
			u.WebSearches.prefer(v.Get("web_search_requests"))
			u.WebSearches.prefer(v.Get("web_search_calls"))
			u.WebFetches.read(v.Get("web_fetch_requests"))
		case "billed_units": // Cohere's, beside counts that are not billed
			billed := Usage{}
			billed.Input.read(v.Get("input_tokens"))
			billed.Output.read(v.Get("output_tokens"))
			return billed, ""
		case "cacheDetails": // Bedrock
			u.CacheWrite1h.read(v.Get(`#(ttl=="1h").inputTokens`))
		case "promptTokensDetails", "promptTokenDetails":
			u.InputModes.readList(v)
		case "cacheTokensDetails":
			u.CacheModes.readList(v)
		case "candidatesTokensDetails":
			u.OutputModes.readList(v)
		case "toolUsePromptTokensDetails":
			u.ToolPromptModes.readList(v)
		case "iterations":
			u.Extra = extraPasses(v)
		case "service_tier", "serviceTier", "trafficType":
			setLast(&tier, v.Str)
		case "speed":
			u.Speed = v.Str
		case "inference_geo":
			u.Region = v.Str
		case "cost":
			if v.IsObject() {
				v = v.Get("total_cost")
			}
			if v.Type == gjson.Number {
				u.Cost = v.Raw
			}
		case "cost_in_usd_ticks": // xAI's, of 1e-10 USD
			if v.Type == gjson.Number && !strings.ContainsAny(v.Raw, "eE") {
				u.Cost = v.Raw + "e-10"
			}
		}
	}
	for _, pair := range [][2]*Count{{&u.Input, &prompt}, {&u.Output, &completion}} {
		if own, chat := pair[0], pair[1]; chat.Set && (own.N == 0 || d == Chat && chat.N != 0) {
			*own = *chat
		}
	}
	return u, tier
}

func extraPasses(list gjson.Result) []Pass {
	var passes []Pass
	for v := range each(list) {
		// Nested lists are not followed, which keeps reading linear.
		if kind := v.Get("type").Str; (kind == "compaction" || kind == "advisor_message") && !v.Get("iterations").Exists() {
			u, _ := parseUsage(v, Anthropic)
			passes = append(passes, Pass{Kind: kind, Model: v.Get("model").Str, Usage: u})
		}
	}
	return passes
}

func (m *Modes) readDetails(v gjson.Result) {
	m.Audio.prefer(v.Get("audio_tokens"))
	m.Image.prefer(v.Get("image_tokens"))
	m.Video.prefer(v.Get("video_tokens"))
}

// readList reads Gemini's list by modality, which some clients get as numbers.
func (m *Modes) readList(list gjson.Result) {
	for v := range each(list) {
		var n Count
		n.read(v.Get("tokenCount"))
		var to *Count
		switch v.Get("modality").String() {
		case "IMAGE", "2", "DOCUMENT", "5": // a document's pages are billed as images
			to = &m.Image
		case "VIDEO", "3":
			to = &m.Video
		case "AUDIO", "4":
			to = &m.Audio
		default:
			continue
		}
		*to = Reported(min(to.N+n.N, MaxCount))
	}
}

func (u *Usage) counts() []*Count {
	return []*Count{
		&u.Input, &u.Output, &u.Total, &u.CacheRead, &u.CacheWrite, &u.Reasoning,
		&u.CacheWrite5m, &u.CacheWrite1h, &u.ToolPrompt, &u.WebSearches, &u.WebFetches, &u.AudioSeconds,
		&u.InputModes.Audio, &u.InputModes.Image, &u.InputModes.Video,
		&u.CacheModes.Audio, &u.CacheModes.Image, &u.CacheModes.Video,
		&u.OutputModes.Audio, &u.OutputModes.Image, &u.OutputModes.Video,
		&u.ToolPromptModes.Audio, &u.ToolPromptModes.Image, &u.ToolPromptModes.Video,
	}
}

// overwrite takes each figure that next has. Stream figures are running
// totals, so they are never added.
func (u *Usage) overwrite(next *Usage) {
	to := u.counts()
	for i, c := range next.counts() {
		if c.Set {
			*to[i] = *c
		}
	}
	if next.Extra != nil {
		u.Extra = next.Extra
	}
	setLast(&u.Speed, next.Speed)
	setLast(&u.Region, next.Region)
	setLast(&u.Cost, next.Cost)
}

func (u *Usage) empty() bool {
	return !slices.ContainsFunc(u.counts(), func(c *Count) bool { return c.Set })
}
