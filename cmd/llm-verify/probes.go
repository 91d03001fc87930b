package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/suite"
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
	phrases, lines := c.Style.phrases(), json.NewEncoder(con.out)
	rows := [][]string{{"ID", phrases.Say("STEP"), phrases.Say("GROUP"), phrases.Say("BASIS"), phrases.Say("IN"), phrases.Say("CHECKS")}}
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
			rows = append(rows, []string{l.ID, l.Step, string(l.Group), string(l.Basis), strings.Join(in, ","), l.Title})
		} else if err := lines.Encode(l); err != nil {
			return err
		}
	}
	if !c.JSON {
		_, err = fmt.Fprint(con.out, table(rows))
	}
	return err
}
