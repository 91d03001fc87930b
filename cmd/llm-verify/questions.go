package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/identity"
)

const mostQuestions = 10000

type questionsCmd struct {
	Seed   uint64           `required:"" placeholder:"N" help:"The seed of a run."`
	Depth  depth            `placeholder:"NAME" help:"The run's depth (default: balanced)."`
	Count  int              `placeholder:"N" help:"Draw this many in each band, in place of a run's questions."`
	Band   []generator.Band `enum:"easy,medium,hard" placeholder:"NAME" help:"Draw from these bands, in place of a run's questions."`
	Family []string         `placeholder:"NAME" help:"Draw from these families, in place of a run's questions."`
	JSON   bool             `help:"Print JSON Lines."`
}

// An askedQuestion is a question with the id of the exchange that asks it.
type askedQuestion struct {
	Step string `json:"step,omitempty"`
	generator.Question
}

func (c *questionsCmd) Run(con *console) error {
	questions, err := c.questions()
	if err != nil {
		return err
	}
	lines := json.NewEncoder(con.out)
	lines.SetEscapeHTML(false)
	for i, q := range questions {
		if c.JSON {
			err = lines.Encode(q)
		} else {
			heading := fmt.Sprintf("%d. %s v%d, %s (level %d) %s", i+1, q.Family, q.Version, q.Band, q.Level, q.Step)
			_, err = fmt.Fprintf(con.out, "%s\n%s\nAnswer: %s\n\n", strings.TrimSpace(heading), q.Text, q.Answer)
		}
		if err != nil {
			return fmt.Errorf("print questions: %w", err)
		}
	}
	return nil
}

func (c *questionsCmd) questions() (all []askedQuestion, err error) {
	if c.Count < 0 || c.Count > mostQuestions {
		return nil, fmt.Errorf("--count must be from 1 to %d", mostQuestions)
	}
	families, err := namedFamilies(c.Family)
	if err != nil {
		return nil, err
	}
	if c.Count == 0 && len(c.Band)+len(c.Family) == 0 {
		plan := &probes.Plan{Seed: c.Seed, Depth: probes.Depth(c.Depth), Secrets: probes.Secrets{Families: families}}
		for step, questions := range identity.Questions(plan) {
			for _, q := range questions {
				all = append(all, askedQuestion{step, q})
			}
		}
		return all, nil
	}
	var bands []generator.Band
	for _, band := range generator.Bands {
		if len(c.Band) == 0 || slices.Contains(c.Band, band) {
			bands = append(bands, slices.Repeat([]generator.Band{band}, cmp.Or(c.Count, 3))...)
		}
	}
	for _, q := range generator.Draw(families, c.Seed, "questions", bands...) {
		all = append(all, askedQuestion{Question: q})
	}
	return all, nil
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
