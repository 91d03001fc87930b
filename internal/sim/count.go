package sim

import (
	"bytes"
	"image"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/meter/bpe"
	"github.com/llmverify/llm-verify/wire"
)

// A counter is a model's vocabulary and chat template.
type counter struct {
	maker     string
	tokenizer func() *bpe.Tokenizer
	// small cuts every token beyond the commonest in two, as a smaller vocabulary would.
	small bool

	template      int // tokens in every prompt, beyond each message's own
	defaultSystem int // more when there is no system prompt
	toolPrompt    int // more when there are tools
}

const (
	// OpenAI's framing: three tokens and the role for each message, and three to open the reply.
	messageTokens, replyTokens = 4, 3
	// smallVocabulary is how many tokens a small vocabulary keeps whole.
	smallVocabulary = 4096
)

func newCounter(model meter.Model) counter {
	k := counter{maker: makerOf(model.Name), tokenizer: bpe.O200k, template: replyTokens}
	switch {
	case model.Tokenizer == "cl100k_base":
		k.tokenizer = bpe.CL100k
	case k.maker == "OpenAI" && !strings.Contains(model.Name, "gpt-4"):
		k.template-- // from the o-series on
	}
	return k
}

// split returns the tokens of a text, which need not be whole characters.
func (k counter) split(text string) []string {
	t := k.tokenizer()
	ids := t.Encode(text)
	tokens := make([]string, 0, len(ids))
	for _, id := range ids {
		token := t.Token(id)
		if half := (len(token) + 1) / 2; k.small && id >= smallVocabulary && half < len(token) {
			tokens, token = append(tokens, token[:half]), token[half:]
		}
		tokens = append(tokens, token)
	}
	return tokens
}

func (k counter) count(text string) int64 {
	if k.small {
		return int64(len(k.split(text)))
	}
	return int64(k.tokenizer().Count(text))
}

func (k counter) call(c *wire.ToolCall) int64 {
	return messageTokens + k.count(c.Name) + k.count(c.Arguments)
}

// A segment is a stretch of a prompt: text, or something else that takes so many tokens.
type segment struct {
	text   string
	opaque bool // text only identifies it
	image  bool
	tokens int64
	marked bool // it ends a cacheable prefix
}

// A layout is a prompt as the model is given it.
type layout []segment

func (l layout) size() (tokens int64) {
	for _, s := range l {
		tokens += s.tokens
	}
	return tokens
}

func (k counter) prompt(req *wire.Request) layout {
	var l layout
	framing := func(name string, tokens int) { l = append(l, segment{text: name, opaque: true, tokens: int64(tokens)}) }
	text := func(s string, marked bool) { l = append(l, segment{text: s, tokens: k.count(s), marked: marked}) }

	if len(req.Tools) > 0 {
		framing("tools", 12+k.toolPrompt)
	}
	for _, tool := range req.Tools {
		text("// "+tool.Description+"\ntype "+tool.Name+" = (_: "+signature(gjson.ParseBytes(tool.Parameters), 0)+") => any;\n\n", tool.Cache)
	}
	if req.Format != nil && req.Format.Schema != nil {
		text(signature(gjson.ParseBytes(req.Format.Schema), 0), false)
	}
	switch {
	case req.System == "":
		framing("default", k.defaultSystem)
	case len(req.SystemParts) > 0:
		framing("system", messageTokens)
		for _, part := range req.SystemParts {
			text(part.Text, part.Cache)
		}
	default:
		framing("system", messageTokens)
		text(req.System, req.SystemCache)
	}
	for _, message := range req.Messages {
		framing(string(message.Role), messageTokens)
		for _, whole := range message.Parts {
			for _, part := range flatten([]wire.Part{whole}) {
				switch {
				case part.Image != nil:
					l = append(l, segment{text: string(part.Image.Data) + part.Image.URL, opaque: true, image: true, tokens: k.image(part.Image)})
				case part.ToolCall != nil:
					framing(part.ToolCall.Arguments, int(k.call(part.ToolCall)))
				default:
					text(part.Text, false)
				}
				l[len(l)-1].marked = part.Cache
			}
			l[len(l)-1].marked = l[len(l)-1].marked || whole.Cache
		}
	}
	framing("reply", k.template)
	return l
}

// signature writes a JSON Schema as the TypeScript type that OpenAI's models are shown.
func signature(schema gjson.Result, depth int) string {
	switch {
	case depth > deepestSchema:
		return "any"
	case schema.Get("enum").Exists():
		return strings.ReplaceAll(strings.Trim(schema.Get("enum").Raw, "[]"), ",", " | ")
	case schema.Get("items").Exists():
		return signature(schema.Get("items"), depth+1) + "[]"
	case !schema.Get("properties").Exists():
		return schema.Get("type").Str
	}
	var b strings.Builder
	b.WriteString("{\n")
	for name, property := range schema.Get("properties").ForEach {
		if about := property.Get("description").Str; about != "" {
			b.WriteString("// " + about + "\n")
		}
		b.WriteString(name.Str + ": " + signature(property, depth+1) + ",\n")
	}
	return b.String() + "}"
}

// image counts a picture by its dimensions: in OpenAI's tiles, as Gemini's flat
// charge, or in Anthropic's patches. One that cannot be read counts as a small one.
func (k counter) image(media *wire.Media) int64 {
	size, _, _ := image.DecodeConfig(bytes.NewReader(media.Data))
	squares := func(side int) int64 {
		return int64(max((size.Width+side-1)/side, 1)) * int64(max((size.Height+side-1)/side, 1))
	}
	switch {
	case k.maker == "Google":
		return 258
	case k.maker != "OpenAI":
		return min(squares(28), 1568)
	case media.Detail == "low":
		return 85
	default:
		return 85 + 170*min(squares(512), 8)
	}
}
