package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/generator"
)

const mostQuestions = 10000

type questionsCmd struct {
	Seed   uint64           `required:"" help:"The seed to draw from."`
	Count  int              `default:"3" help:"Questions in each band."`
	Band   []generator.Band `default:"easy,medium,hard" enum:"easy,medium,hard" help:"Bands to draw from."`
	Family []string         `help:"Families to draw from (default: all)."`
	JSON   bool             `help:"Print JSON Lines."`
}

func (c *questionsCmd) Run(con *console) error {
	if c.Count < 1 || c.Count > mostQuestions {
		return fmt.Errorf("--count must be from 1 to %d", mostQuestions)
	}
	families, err := namedFamilies(c.Family)
	if err != nil {
		return err
	}
	var bands []generator.Band
	for _, band := range c.Band {
		bands = append(bands, slices.Repeat([]generator.Band{band}, c.Count)...)
	}
	lines := json.NewEncoder(con.out)
	lines.SetEscapeHTML(false)
	for i, q := range generator.Draw(families, c.Seed, "questions", bands...) {
		if c.JSON {
			err = lines.Encode(q)
		} else {
			_, err = fmt.Fprintf(con.out, "%d. %s v%d, %s (level %d)\n%s\nAnswer: %s\n\n", i+1, q.Family, q.Version, q.Band, q.Level, q.Text, q.Answer)
		}
		if err != nil {
			return fmt.Errorf("print questions: %w", err)
		}
	}
	return nil
}

// namedFamilies returns the built-in families with these names, or all of them.
func namedFamilies(names []string) ([]generator.Family, error) {
	all := generator.Families()
	if len(names) == 0 {
		return all, nil
	}
	known := make([]string, len(all))
	for i, f := range all {
		known[i] = f.Name
	}
	var families []generator.Family
	for _, name := range names {
		i := slices.Index(known, strings.ToLower(strings.TrimSpace(name)))
		if i < 0 {
			return nil, fmt.Errorf("unknown family %q: use %s", name, strings.Join(known, ", "))
		}
		families = append(families, all[i])
	}
	return families, nil
}
