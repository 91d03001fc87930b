package meter

import (
	"slices"
	"strings"
)

// SameModel reports whether a reply that names answered can be from the model
// asked for. It allows for dates, vendor prefixes, aliases, and the words that
// deployments and files add. It does not allow another version, size or variant.
func SameModel(asked, answered string) bool {
	a, b := nameWords(asked), nameWords(answered)
	if len(a) == 0 || len(b) == 0 || slices.Equal(a, b) {
		return slices.Equal(a, b)
	}
	table := Builtin()
	ea, eb := table.entry(asked), table.entry(answered)
	if ea != nil && eb != nil {
		return ea == eb || ea.key == eb.key || slices.Contains(ea.servedBy, eb.Name)
	}
	if line, version := splitVersion(a); len(version) == 0 { // gemini-flash-latest
		if other, _ := splitVersion(b); line == other {
			return true
		}
	}
	return adorns(a, b) || adorns(b, a)
}

// adorns reports whether long is short with added words that name no other model.
func adorns(long, short []string) bool {
	for i := 0; i+len(short) <= len(long); i++ {
		if !slices.Equal(long[i:i+len(short)], short) {
			continue
		}
		after := long[i+len(short):]
		size := len(after) > 1 && after[0] == "0" && isSize(after[1]) // 0.6b
		if !size && len(after) > 0 && isNumber(after[0]) && len(after[0]) <= 2 && isNumber(short[len(short)-1]) {
			return false // a later version
		}
		return !slices.ContainsFunc(after, isVariant) && !slices.ContainsFunc(long[:i], isVariant)
	}
	return false
}

func isVariant(word string) bool {
	switch word {
	case "mini", "nano", "lite", "flash", "pro", "max", "plus", "air", "tiny", "small", "medium", "large",
		"haiku", "sonnet", "opus", "luna", "terra", "oss", "distill", "codex", "coder":
		return true
	}
	return false
}

// bareName returns a name in lower case, without its path, file type or cloud's decoration.
func bareName(name string) string {
	name = strings.TrimRight(strings.ToLower(strings.TrimSpace(name)), "/")
	name = name[strings.LastIndexAny(name, `/\`)+1:]
	name = strings.TrimSuffix(strings.TrimSuffix(name, ".gguf"), "[1m]")
	for {
		prefix, rest, _ := strings.Cut(name, ".")
		switch prefix {
		case "us", "eu", "apac", "au", "jp", "global", "us-gov", "anthropic", "openai", "meta", "mistral", "amazon", "google", "qwen", "moonshot", "zai":
			if rest != "" {
				name = rest
				continue
			}
		}
		break
	}
	// A tag is a route or a revision, unless it is Ollama's size.
	if base, tag, ok := strings.Cut(name, ":"); ok && base != "ft" && (tag == "" || !isDigit(tag[0]) || isNumber(tag)) {
		name = base
	}
	if strings.HasPrefix(name, "claude") {
		name = strings.TrimSuffix(strings.TrimSuffix(name, "-v1"), "-v2")
	}
	return name
}

// nameWords returns the words that identify a model, in one spelling.
func nameWords(name string) []string {
	fields := strings.FieldsFunc(bareName(name), func(r rune) bool { return r < 0x80 && (r < 'a' || r > 'z') && !isDigit(byte(r)) })
	var words []string
	for i := 0; i < len(fields); i++ {
		w := fields[i]
		pair := func(j int) bool { return j+1 < len(fields) && isPair(fields[j]) && isPair(fields[j+1]) }
		switch digit := strings.IndexAny(w, "0123456789"); {
		case i == 0 && digit > 1 && isNumber(w[digit:]): // llama3
			words = append(words, w[:digit], w[digit:])
		case i == 0:
			words = append(words, w)
		case isNumber(w) && len(w) == 4 && pair(i+1): // 2025-08-07
			i += 2
		case pair(i): // 03-25
			i++
		case isNumber(w) && (len(w) >= 4 || len(w) == 3 && w[0] == '0'): // 20250929, 0613, 001
		case w == "0" && isNumber(fields[i-1]) && (i+1 == len(fields) || !isSize(fields[i+1])):
		case w == "latest", w == "preview", w == "exp", w == "instruct", w == "it":
		default:
			words = append(words, w)
		}
	}
	// Claude's version comes before or after its line.
	if len(words) > 2 && words[0] == "claude" {
		if i := slices.IndexFunc(words[1:], func(w string) bool { return !isNumber(w) }); i > 0 {
			words = slices.Concat(words[:1], words[i+1:i+2], words[1:i+1], words[i+2:])
		}
	}
	return words
}

// splitVersion takes a name apart into its line, such as "gpt mini", and its version.
func splitVersion(words []string) (line string, version []int) {
	var rest []string
	for _, w := range words {
		if len(w) > 2 || !isNumber(w) {
			rest = append(rest, w)
			continue
		}
		n := 0
		for _, c := range w {
			n = 10*n + int(c-'0')
		}
		version = append(version, n)
	}
	return strings.Join(rest, " "), version
}

func isDigit(c byte) bool    { return '0' <= c && c <= '9' }
func isNumber(w string) bool { return w != "" && strings.Trim(w, "0123456789") == "" }
func isPair(w string) bool   { return len(w) == 2 && isNumber(w) }
func isSize(w string) bool   { return isNumber(strings.TrimRight(w, "bm")) && !isNumber(w) }
