package sim

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/llmverify/llm-verify/wire"
)

const (
	mostCalls     = 8
	deepestSchema = 8
	mostValues    = 2000 // in one filled schema
)

var several = pattern(`(?i)\b(?:each|both|all|parallel|and|twice|separately)\b`)

// callTools makes the calls that the request forces or the prompt asks for, and
// reports whether it made any. One tool is called again for as long as the prompt
// has values for it.
func callTools(p *prompt) bool {
	tools := p.wantedTools()
	values := p.values()
	for len(tools) > 0 && len(p.calls) < mostCalls {
		tool := tools[0]
		values.source, values.used = nil, 0
		p.calls = append(p.calls, wire.ToolCall{Name: tool.Name, Arguments: values.object(gjson.ParseBytes(tool.Parameters))})
		if len(tools) > 1 || values.source == nil || len(*values.source) < values.used || !several().MatchString(p.ask) {
			tools = tools[1:]
		}
	}
	return len(p.calls) > 0
}

func (p *prompt) wantedTools() []wire.Tool {
	choice, ask := p.req.ToolChoice, strings.ToLower(p.ask)
	if len(p.req.Tools) == 0 || choice.Mode == wire.ToolsNone {
		return nil
	}
	if choice.Name != "" {
		return slices.DeleteFunc(slices.Clone(p.req.Tools), func(t wire.Tool) bool { return t.Name != choice.Name })
	}
	forced := choice.Mode == wire.ToolsRequired
	if last := p.req.Messages[len(p.req.Messages)-1]; !forced && slices.ContainsFunc(last.Parts, func(part wire.Part) bool { return part.ToolResult != nil }) {
		return nil
	}
	if named := slices.DeleteFunc(slices.Clone(p.req.Tools), func(t wire.Tool) bool { return !strings.Contains(ask, strings.ToLower(t.Name)) }); len(named) > 0 {
		return named
	}
	// Among tools that fit equally well, each model has its habit.
	fit := func(t wire.Tool) float64 {
		score := keyed(p.weights(), ask, t.Name).Float64()
		for word := range strings.FieldsFuncSeq(strings.ToLower(t.Name), func(r rune) bool { return r == '_' || r == '-' }) {
			if len(word) > 3 && strings.Contains(ask, word) {
				score++
			}
		}
		return score
	}
	best := slices.MaxFunc(p.req.Tools, func(a, b wire.Tool) int { return cmp.Compare(fit(a), fit(b)) })
	if forced || fit(best) >= 1 || strings.Contains(ask, "tool") {
		return []wire.Tool{best}
	}
	return nil
}

// fillFormat writes the JSON that the request's format asks for, if it has one.
func fillFormat(p *prompt) bool {
	if p.req.Format == nil {
		return false
	}
	schema := cmp.Or(string(p.req.Format.Schema), `{"properties":{"answer":{"type":"string"}}}`)
	p.paragraph(p.values().object(gjson.Parse(schema)))
	return true
}

// values holds what a prompt offers as arguments. Each is used once.
type values struct {
	ask                          string
	codes, quoted, names, counts []string
	source                       *[]string // where a call's first string came from
	used                         int       // how many the call took from there
	root                         gjson.Result
	filled                       int
}

var (
	quotedText = pattern(`"([^"\n]+)"|“([^”\n]+)”`)
	properName = pattern(`[a-z,] (\p{Lu}\p{Ll}+(?: \p{Lu}\p{Ll}+)*)`)
	wholeValue = pattern(`(?:^|[\s(=:$#])([1-9]\d{0,14})\b`)
)

func (p *prompt) values() *values {
	v := &values{ask: p.ask}
	if len(p.req.Tools) == 0 && p.req.Format == nil {
		return v
	}
	v.codes = slices.Concat(p.imageTexts(), p.codes())
	for _, q := range p.questions {
		answer := p.answer(q)
		v.quoted = append(v.quoted, answer)
		if _, err := strconv.Atoi(answer); err == nil {
			v.counts = append(v.counts, answer)
		}
	}
	for list, found := range map[*[]string][][]string{
		&v.quoted: quotedText().FindAllStringSubmatch(p.ask, 64),
		&v.names:  properName().FindAllStringSubmatch(quotedText().ReplaceAllString(p.ask, ""), 64),
		&v.counts: wholeValue().FindAllStringSubmatch(p.ask, 64),
	} {
		for _, m := range found {
			*list = append(*list, strings.Join(m[1:], ""))
		}
	}
	return v
}

// take removes a value from the first list that has one: the one that follows
// the property's name in the prompt, or else the first.
func (v *values) take(name, otherwise string, lists ...*[]string) string {
	_, after, _ := strings.Cut(strings.ToLower(v.ask), strings.ToLower(name))
	after = strings.TrimLeft(strings.TrimPrefix(strings.TrimPrefix(after, " is"), " of"), ` :="“`)
	for _, named := range []bool{true, false} {
		for _, list := range lists {
			i := slices.IndexFunc(*list, func(s string) bool { return !named || strings.HasPrefix(after, strings.ToLower(s)) })
			if i < 0 {
				continue
			}
			value := (*list)[i]
			*list = slices.Delete(*list, i, i+1)
			if list != &v.counts {
				v.source = cmp.Or(v.source, list)
			}
			if list == v.source {
				v.used++
			}
			return value
		}
	}
	return otherwise
}

// object fills a whole schema.
func (v *values) object(schema gjson.Result) string {
	v.root = schema
	if !schema.IsObject() {
		return "{}"
	}
	return v.fill("", schema, 0)
}

var codeProperty = pattern(`(?i)code|ref|id$|digits|marker|number`)

func (v *values) fill(name string, schema gjson.Result, depth int) string {
	if v.filled++; depth > deepestSchema || v.filled > mostValues {
		return "null"
	}
	kind := strings.ToLower(cmp.Or(schema.Get("type").Str, schema.Get("type.0").Str))
	switch ref := schema.Get(`\$ref`).Str; {
	case ref != "":
		return v.fill(name, v.root.Get(strings.NewReplacer("#/", "", "/", ".").Replace(ref)), depth+1)
	case schema.Get("const").Exists():
		return schema.Get("const").Raw
	case schema.Get("enum.0").Exists():
		options := schema.Get("enum").Array()
		mentioned := slices.IndexFunc(options, func(o gjson.Result) bool {
			return strings.Contains(strings.ToLower(v.ask), strings.ToLower(o.String()))
		})
		return options[max(mentioned, 0)].Raw
	case schema.Get("anyOf.0").Exists():
		return v.fill(name, schema.Get("anyOf.0"), depth+1)
	case kind == "object" || kind == "" && (depth == 0 || schema.Get("properties").Exists()):
		var fields []string
		for key, property := range schema.Get("properties").ForEach {
			fields = append(fields, quote(key.Str)+":"+v.fill(key.Str, property, depth+1))
		}
		return "{" + strings.Join(fields, ",") + "}"
	case kind == "array":
		var items []string
		for range min(max(schema.Get("minItems").Int(), 1), 100) {
			items = append(items, v.fill(name, schema.Get("items"), depth+1))
		}
		return "[" + strings.Join(items, ",") + "]"
	case kind == "integer" || kind == "number":
		n := int64(atoi(v.take(name, "1", &v.counts)))
		if least := schema.Get("minimum"); least.Exists() {
			n = max(n, least.Int())
		}
		if most := schema.Get("maximum"); most.Exists() {
			n = min(n, most.Int())
		}
		return strconv.FormatInt(n, 10)
	case kind == "boolean":
		return strconv.FormatBool(!strings.Contains(v.ask, "false") && !strings.Contains(v.ask, "not "+name))
	case kind == "null":
		return "null"
	case codeProperty().MatchString(name):
		return quote(v.take(name, "unknown", &v.codes, &v.quoted, &v.names, &v.counts))
	default:
		return quote(v.take(name, "unknown", &v.quoted, &v.names, &v.codes))
	}
}

func quote(s string) string {
	text, _ := json.Marshal(s) // a string always encodes
	return string(text)
}
