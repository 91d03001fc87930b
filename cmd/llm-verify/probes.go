package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/suite"
	"github.com/llmverify/llm-verify/templates"
)

type probesCmd struct {
	Selection selectionFlags `embed:""`
	JSON      bool           `help:"Print JSON Lines, with each probe's rule and remedy."`
	Style     styleFlags     `embed:""`
}

type probeLine struct {
	ID      string       `json:"id"`
	Step    string       `json:"step"`
	Version int          `json:"version"`
	Group   probes.Group `json:"group"`
	Basis   probes.Basis `json:"basis"`
	Weight  int          `json:"weight"`
	Neutral bool         `json:"neutral"`
	Model   bool         `json:"model_only"`
	Turbo   bool         `json:"turbo"`
	Title   string       `json:"label"`
	About   string       `json:"about"`
	Remedy  string       `json:"remedy,omitempty"`
}

func (c *probesCmd) Run(con *console) error {
	chosen, err := c.Selection.selection().Apply(suite.All())
	if err != nil {
		return err
	}
	var phrases probes.Phrases
	if phrases, err = templates.Phrases(c.Style.language()); err != nil {
		return err
	}
	w, lines := tabwriter.NewWriter(con.out, 0, 0, 2, ' ', 0), json.NewEncoder(con.out)
	if !c.JSON {
		fmt.Fprintln(w, "ID\tSTEP\tGROUP\tBASIS\tIN\tCHECKS")
	}
	for _, p := range chosen {
		l := probeLine{
			p.ID, p.Selector(), p.Version, p.Group, cmp.Or(p.Basis, probes.Hint), p.Weight, p.Neutral, p.Model, p.Turbo,
			phrases.Say(p.Title), phrases.Say(p.About), phrases.Say(p.Remedy),
		}
		var in []string
		if p.Model {
			in = append(in, "model-only")
		}
		if p.Turbo {
			in = append(in, "turbo")
		}
		if !c.JSON {
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\n", l.ID, l.Step, l.Group, l.Basis, strings.Join(in, ","), l.Title)
		} else if err := lines.Encode(l); err != nil {
			return err
		}
	}
	return w.Flush()
}
