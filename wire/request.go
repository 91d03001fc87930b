package wire

import "encoding/json"

// A Request is one call to a model, in no particular dialect. Zero fields are
// left out of the encoded body.
type Request struct {
	Model string `json:"model,omitempty"`

	// System is the system prompt. SystemBlocks sends it as a list of text
	// blocks instead of one string, where the dialect has both forms.
	// SystemCache marks it as the end of a cacheable prefix.
	System       string `json:"system,omitempty"`
	SystemBlocks bool   `json:"system_blocks,omitempty"`
	SystemCache  bool   `json:"system_cache,omitempty"`

	Messages []Message `json:"messages,omitempty"`

	// MaxTokens limits the output. OpenAI Chat spells it max_tokens, or
	// max_completion_tokens when CompletionLimit is set.
	MaxTokens       int  `json:"max_tokens,omitempty"`
	CompletionLimit bool `json:"completion_limit,omitempty"`

	Temperature *float64 `json:"temperature,omitempty"`
	TopP        *float64 `json:"top_p,omitempty"`
	Stop        []string `json:"stop,omitempty"`

	// Stream asks for server-sent events. StreamUsage also asks for a usage
	// block, which OpenAI Chat sends only on request.
	Stream      bool `json:"stream,omitempty"`
	StreamUsage bool `json:"stream_usage,omitempty"`

	// Logprobs asks for each token's log probability, with TopLogprobs alternatives.
	Logprobs    bool `json:"logprobs,omitempty"`
	TopLogprobs int  `json:"top_logprobs,omitempty"`

	Tools      []Tool     `json:"tools,omitempty"`
	ToolChoice ToolChoice `json:"tool_choice,omitzero"`

	// Format asks for structured output.
	Format *Format `json:"format,omitempty"`

	// Effort sets how much the model reasons. Anthropic takes it as adaptive
	// thinking, or as a token budget when EffortBudget is set; Gemini as a
	// thinking level, or likewise as a budget.
	Effort       Effort `json:"effort,omitempty"`
	EffortBudget bool   `json:"effort_budget,omitempty"`

	// The rest is set by DecodeRequest, for counting, and is never encoded.

	// SystemParts holds the blocks of System when there were several.
	SystemParts []Part `json:"system_parts,omitempty"`
	// Choices is the number of answers asked for, if the request says.
	Choices int `json:"choices,omitempty"`
	// CacheHour says that a cache marker asked for the one-hour lifetime.
	CacheHour bool `json:"cache_hour,omitempty"`
	// SerialTools says that parallel tool calls were turned off.
	SerialTools bool `json:"serial_tools,omitempty"`
	// MediaResolution is Gemini's low, medium or high.
	MediaResolution string `json:"media_resolution,omitempty"`
	// ProtoSchemas says that Gemini's tools came in its own schema type and not as JSON Schema.
	ProtoSchemas bool `json:"proto_schemas,omitempty"`
	// Unseen names input that is billed but is not in the body, such as an
	// earlier response, a stored file or a server tool's own prompt.
	Unseen []string `json:"unseen,omitempty"`
}

// MediaByReference is the entry of [Request.Unseen] for media given by address or file id.
const MediaByReference = "media by reference"

// A Role says who speaks in a message.
type Role string

// The roles. Tool results are parts of a user message. System is only for
// instructions after the first, which Request.System holds.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	System    Role = "system"
)

// A Message is one turn of a conversation.
type Message struct {
	Role  Role   `json:"role"`
	Name  string `json:"name,omitempty"` // OpenAI Chat only
	Parts []Part `json:"parts"`
}

// UserText returns a conversation of one user message.
func UserText(text string) []Message {
	return []Message{{Role: User, Parts: []Part{{Text: text}}}}
}

// A Part is one piece of a message: text, unless one of the pointers is set.
type Part struct {
	Text       string      `json:"text,omitempty"`
	Image      *Media      `json:"image,omitempty"`
	Document   *Media      `json:"document,omitempty"`
	Thought    *Thought    `json:"thought,omitempty"`
	ToolCall   *ToolCall   `json:"tool_call,omitempty"`
	ToolResult *ToolResult `json:"tool_result,omitempty"`

	// Cache marks this part as the end of a cacheable prefix.
	Cache bool `json:"cache,omitempty"`
}

// Media is an image or a document, given inline or by address.
type Media struct {
	Type   string `json:"type,omitempty"` // MIME type
	Data   []byte `json:"data,omitempty"`
	URL    string `json:"url,omitempty"`
	Detail string `json:"detail,omitempty"` // OpenAI's low, high, original or auto
}

// A Thought is a block of reasoning. Its text may be a summary, or empty.
type Thought struct {
	Text      string `json:"text,omitempty"`
	Signature string `json:"signature,omitempty"`
}

// A Tool is a function that the model may call.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters,omitempty"` // JSON Schema
	Strict      bool            `json:"strict,omitempty"`
	Cache       bool            `json:"cache,omitempty"` // ends a cacheable prefix
}

// A ToolCall is the model's call of a tool. Arguments is text because a lane
// may send JSON that is broken.
type ToolCall struct {
	ID        string `json:"id,omitempty"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	// Signature is Gemini's thought signature, which must go back with the call.
	Signature string `json:"signature,omitempty"`
}

// A ToolResult answers a ToolCall with text and images.
type ToolResult struct {
	CallID string `json:"call_id,omitempty"`
	Name   string `json:"name,omitempty"`
	Parts  []Part `json:"parts"`
}

// A ToolChoice restricts the use of tools. Name forces one tool, with Mode ToolsRequired.
type ToolChoice struct {
	Mode ToolMode `json:"mode,omitempty"`
	Name string   `json:"name,omitempty"`
}

// A ToolMode says whether the model must call a tool.
type ToolMode string

// The tool modes.
const (
	ToolsAuto     ToolMode = "auto"
	ToolsNone     ToolMode = "none"
	ToolsRequired ToolMode = "required"
)

// A Format is the JSON Schema that a reply must follow. With no Schema, any JSON object will do.
type Format struct {
	Name        string          `json:"name,omitempty"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty"`
	Loose       bool            `json:"loose,omitempty"` // turns off OpenAI's strict mode
}

// An Effort is a level of reasoning.
type Effort string

// The levels that every reasoning API can express.
const (
	EffortNone   Effort = "none"
	EffortLow    Effort = "low"
	EffortMedium Effort = "medium"
	EffortHigh   Effort = "high"
)
