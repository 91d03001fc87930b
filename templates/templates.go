// Package templates embeds the pages, their styles and the Chinese texts.
package templates

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"sync"
)

//go:embed zh.json
var chineseJSON []byte

var chinese = sync.OnceValues(func() (phrases map[string]string, err error) {
	err = json.Unmarshal(chineseJSON, &phrases)
	return phrases, err
})

// Phrases maps our English sentences to a language, "en" or "zh". English needs no map.
func Phrases(lang string) (map[string]string, error) {
	switch lang {
	case "en":
		return nil, nil
	case "zh":
		return chinese()
	}
	return nil, fmt.Errorf("unknown language %q: use en or zh", lang)
}
