// Package templates embeds the pages, their styles and the Chinese texts.
package templates

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"sync"
)

//go:embed zh
var catalogues embed.FS

var chinese = sync.OnceValues(func() (map[string]string, error) {
	phrases := map[string]string{}
	return phrases, fs.WalkDir(catalogues, "zh", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := catalogues.ReadFile(path)
		if err != nil {
			return err
		}
		return json.Unmarshal(text, &phrases)
	})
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
