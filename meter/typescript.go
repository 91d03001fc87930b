package meter

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/llmverify/llm-verify/wire"
)

// declarations returns the TypeScript that OpenAI bills a tool list as.
func declarations(tools []wire.Tool) string {
	var b strings.Builder
	b.WriteString("namespace functions {\n\n")
	for _, tool := range tools {
		comment(&b, tool.Description)
		b.WriteString("type " + tool.Name + " = (")
		if schema := gjson.ParseBytes(tool.Parameters); len(schema.Get("properties").Map()) > 0 {
			d := declarer{definitions: schema.Get(`\$defs`).Map(), budget: 8 * len(schema.Raw)}
			b.WriteString("_: " + d.object(schema, 0))
		}
		b.WriteString(") => any;\n\n")
	}
	b.WriteString("} // namespace functions")
	return b.String()
}

func comment(b *strings.Builder, text string) {
	for line := range strings.Lines(strings.TrimSpace(text)) {
		b.WriteString("// " + strings.TrimRight(line, "\n") + "\n")
	}
}

// A declarer writes one schema's types.
type declarer struct {
	definitions map[string]gjson.Result
	budget      int // bytes of definitions still to expand: references may loop or multiply
}

// object writes fields one to a line if any has a comment, and otherwise all on one.
func (d *declarer) object(schema gjson.Result, depth int) string {
	required := map[string]bool{}
	for _, name := range schema.Get("required").Array() {
		required[name.Str] = true
	}
	var fields []string
	var lines strings.Builder
	for name, property := range schema.Get("properties").ForEach {
		field := name.Str + "?: "
		if required[name.Str] {
			field = name.Str + ": "
		}
		field += d.typeOf(property, depth+1)
		fields = append(fields, field)
		if title := property.Get("title").Str; title != "" {
			lines.WriteString("// " + title + "\n//\n")
		}
		comment(&lines, property.Get("description").Str)
		lines.WriteString(field + ",")
		if value := property.Get("default"); value.Exists() && value.Type != gjson.Null {
			lines.WriteString(" // default: " + value.String())
		}
		lines.WriteString("\n")
	}
	switch {
	case len(fields) == 0:
		return "object"
	case strings.Contains(lines.String(), "// "):
		return "{\n" + lines.String() + "}"
	}
	return "{ " + strings.Join(fields, ", ") + " }"
}

func (d *declarer) typeOf(schema gjson.Result, depth int) string {
	if depth > maxNesting {
		return schema.Raw
	}
	union := func(options gjson.Result, write func(gjson.Result) string) string {
		var types []string
		for _, option := range options.Array() {
			types = append(types, write(option))
		}
		return strings.Join(types, " | ")
	}
	for key, v := range schema.ForEach {
		switch key.Str {
		case "enum", "const":
			return union(v, scalar)
		case "anyOf", "oneOf", "allOf":
			return union(v, func(option gjson.Result) string { return d.typeOf(option, depth+1) })
		case "$ref":
			name := strings.TrimPrefix(v.Str, "#/$defs/")
			target, ok := d.definitions[name]
			if d.budget -= len(target.Raw); !ok || d.budget < 0 {
				return "any"
			}
			delete(d.definitions, name) // while inside it
			written := d.typeOf(target, depth+1)
			d.definitions[name] = target
			return written
		}
	}
	kinds := schema.Get("type")
	if !kinds.Exists() {
		return "any"
	}
	nested := false // a type named twice is written once
	return union(kinds, func(kind gjson.Result) string {
		switch {
		case kind.Str == "integer":
			return "number"
		case kind.Str == "array" && !nested:
			nested = true
			return d.typeOf(schema.Get("items"), depth+1) + "[]"
		case kind.Str == "object" && !nested:
			nested = true
			return d.object(schema, depth)
		}
		return kind.Str
	})
}
