package templates_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/templates"
)

func TestEverySentenceIsTranslated(t *testing.T) {
	chinese, err := templates.Phrases("zh")
	must(t, err)
	used := map[string]bool{}
	var missing []string
	for _, s := range sentences(t) {
		// Words and punctuation need translating. A bare number, such as %.1f, does not.
		if !used[s.English] && chinese[s.English] == "" && verb.ReplaceAllString(s.English, "") != "" {
			missing = append(missing, quote(s.English)+`: "",`)
			t.Logf("%s: %s", s.At, quote(s.English))
		}
		used[s.English] = true
	}
	if len(missing) > 0 {
		t.Errorf("add these %d lines to their subject's file in templates/zh and fill them in, with the terms of docs/languages.md:\n%s", len(missing), strings.Join(missing, "\n"))
	}
	for _, english := range slices.Sorted(maps.Keys(chinese)) {
		if !used[english] {
			t.Errorf("no longer used, so remove it from templates/zh: %s", quote(english))
		}
	}
}

func TestTranslationsKeepTheirValuesAndCode(t *testing.T) {
	chinese, err := templates.Phrases("zh")
	must(t, err)
	literal := regexp.MustCompile("`[^`]+`|--[a-z][a-z-]+")
	for english, translated := range chinese {
		if want, got := verbs(english), verbs(translated); !slices.Equal(want, got) {
			t.Errorf("%s has the verbs %v, and its translation %v", quote(english), want, got)
		}
		if said := probes.Phrases(chinese).Say(english, examples(english)...); strings.Contains(said, "%!") {
			t.Errorf("%s comes out as %s", quote(english), quote(said))
		}
		for _, code := range literal.FindAllString(english, -1) {
			if !strings.Contains(translated, code) {
				t.Errorf("the translation of %s lacks %s", quote(english), code)
			}
		}
	}
}

func TestVerbs(t *testing.T) {
	for format, want := range map[string]string{
		"%d of %s":        "1:d 2:s",
		"%[2]s 中的 %[1]d":  "1:d 2:s",
		"%.1[2]f%%，%[1]d": "1:d 2:.1f",
		"%[2]d %s":        "2:d 3:s",
		"30% of it":       "",
		"%d 个，30%。":       "1:d 2:。",
	} {
		if got := strings.Join(verbs(format), " "); got != want {
			t.Errorf("%q has the verbs %q, want %q", format, got, want)
		}
	}
}

var (
	verb = regexp.MustCompile(`%([-+#0-9.]*)(?:\[(\d+)\])?([a-zA-Z])`)
	// directive is verb in a sentence that has one, where fmt acts on every percent sign.
	directive = regexp.MustCompile(`%([-+#0-9.]*)(?:\[(\d+)\])?(.?)`)
)

// verbs lists a format's verbs, each after the number of its argument.
func verbs(format string) (list []string) {
	if !verb.MatchString(format) {
		return nil
	}
	argument := 0
	for _, m := range directive.FindAllStringSubmatch(format, -1) {
		if m[0] == "%%" {
			continue
		}
		if argument++; m[2] != "" {
			argument, _ = strconv.Atoi(m[2])
		}
		list = append(list, fmt.Sprint(argument, ":", m[1], m[3]))
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// examples returns a value for each verb of an English sentence.
func examples(english string) (values []any) {
	for _, m := range verb.FindAllStringSubmatch(english, -1) {
		values = append(values, map[string]any{"d": 1, "f": 1.5, "g": 1.5, "s": "text", "q": "text", "v": "text"}[m[3]])
	}
	return values
}

func quote(text string) string {
	var b strings.Builder
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	_ = e.Encode(text) // a string always encodes
	return strings.TrimSpace(b.String())
}
