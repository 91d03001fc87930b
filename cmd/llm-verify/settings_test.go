package main

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

func TestSettingsAsPeopleWriteThem(t *testing.T) {
	for file, want := range map[string]string{
		"A=1\rLLM_VERIFY_API_KEY=k\r":                        "k",
		"\uFEFFexport\tllm_verify_api_key = k\t# mine\r\n":   "k",
		"set LLM_VERIFY_API_KEY=k":                           "k",
		`$env:LLM_VERIFY_API_KEY = "k"`:                      "k",
		`LLM_VERIFY_API_KEY="k" # not "j"`:                   "k",
		"LLM_VERIFY_API_KEY=k\nLLM_VERIFY_API_KEY=j":         "k",
		"# LLM_VERIFY_API_KEY: j\nLLM_VERIFY_API_KEY=k":      "k",
		"PEM=\"a\nb==\"\nother: words\nLLM_VERIFY_API_KEY=k": "k",
		"LLM_VERIFY_API_KEY=#a$b=c":                          "#a$b=c",
		`LLM_VERIFY_API_KEY='a'b #c'`:                        "a'b #c",
		"LLM_VERIFY_API_KEY= # none":                         "",
		"LLM_VERIFY_API_KEY\n":                               "",
	} {
		if s, err := parseSettings(strings.NewReader(file)); err != nil || s["LLM_VERIFY_API_KEY"] != want {
			t.Errorf("%q gives %q and %v, want %q", file, s, err, want)
		}
	}
	for file, want := range map[string]string{
		"\r\nLLM_VERIFY_API_KEY: secret":  "line 2 should be NAME=value",
		"LLM_VERIFY_API_KEY secret==":     "line 1 should be NAME=value",
		`set "LLM_VERIFY_API_KEY=secret"`: "line 1 should be NAME=value",
		`LLM_VERIFY_API_KEY="secret`:      "not closed",
		"LLM_VERIFY_API_KEY=“secret”":     "curly",
		strings.Repeat("#", maxEnvSize+1): "at most 1 MiB",
	} {
		if _, err := parseSettings(strings.NewReader(file)); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("%.40q gives %v, want %q", file, err, want)
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("export A='b' # c\r\nLLM_VERIFY_MODEL=\"m\"\n$env:B = 1")
	f.Fuzz(func(t *testing.T, file string) {
		s, err := parseSettings(strings.NewReader("\n" + file))
		for name, value := range s {
			if strings.ContainsAny(name, " =") || strings.ContainsAny(value, "\r\n") {
				t.Errorf("%q = %q", name, value)
			}
		}
		again, errAgain := parseSettings(strings.NewReader(strings.ReplaceAll("\n"+file, "\n", "\r\n")))
		if (err == nil) != (errAgain == nil) || !maps.Equal(s, again) {
			t.Errorf("%q and %v, but with Windows line ends %q and %v", s, err, again, errAgain)
		}
	})
}
