package main

import (
	"encoding/json"
	"fmt"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/probes"
)

// printEstimate shows what a run may spend.
func printEstimate(con *console, p probes.Phrases, e llmverify.Estimate, limits llmverify.Limits, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(con.out).Encode(e)
	}
	rows := [][]string{{p.Say("Requests"), p.Say("Usual"), p.Say("Worst case")}}
	for _, s := range e.Series {
		rows = append(rows, []string{s.Name, spendText(p, s.Usual), spendText(p, s.Worst)})
	}
	text := table(append(rows, []string{p.Say("Total"), spendText(p, e.Usual), spendText(p, e.Worst)})) + "\n" +
		p.Say("An honest lane gets at most the usual requests, plus its hidden reasoning. The worst case adds every confirming request,\n"+
			"retries and room for reasoning, and the run stops rather than pass it. Nothing was sent.")
	if e.Worst.Cost == nil {
		text += "\n" + p.Say("No price is known for this model: give one with --prices.")
	}
	if (limits.Requests > 0 && limits.Requests < e.Usual.Requests) || (limits.Tokens > 0 && limits.Tokens < e.Usual.InputTokens+e.Usual.OutputTokens) ||
		(limits.Cost.IsPositive() && limits.Cost.LessThan(*e.Usual.Cost)) {
		text += "\n" + p.Say("Your limit is below the usual spend, so the run may end early as inconclusive.")
	}
	_, err := fmt.Fprintln(con.out, text)
	return err
}

func spendText(p probes.Phrases, s probes.Spend) string {
	switch tokens := s.InputTokens + s.OutputTokens; {
	case s.Requests == 0:
		return "-"
	case s.Cost == nil:
		return p.Say("%d (%d tokens)", s.Requests, tokens)
	default:
		return p.Say("%d (%d tokens, %s %s)", s.Requests, tokens, s.Cost.RoundUp(4).String(), s.Currency)
	}
}
