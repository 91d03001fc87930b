package main

import (
	"encoding/json"
	"fmt"
	"text/tabwriter"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/probes"
)

// printEstimate shows what a run may spend.
func printEstimate(con *console, e llmverify.Estimate, limits llmverify.Limits, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(con.out).Encode(e)
	}
	w := tabwriter.NewWriter(con.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "Requests\tUsual\tWorst case")
	for _, s := range e.Series {
		fmt.Fprintf(w, "%s\t%s\t%s\n", s.Name, spendText(s.Usual), spendText(s.Worst))
	}
	fmt.Fprintf(w, "Total\t%s\t%s\n", spendText(e.Usual), spendText(e.Worst))
	fmt.Fprintln(w, "\nAn honest lane gets at most the usual requests, plus its hidden reasoning. The worst case adds every confirming request,")
	fmt.Fprintln(w, "retries and room for reasoning, and the run stops rather than pass it. Nothing was sent.")
	if e.Worst.Cost == nil {
		fmt.Fprintln(w, "No price is known for this model: give one with --prices.")
	}
	if (limits.Requests > 0 && limits.Requests < e.Usual.Requests) || (limits.Tokens > 0 && limits.Tokens < e.Usual.InputTokens+e.Usual.OutputTokens) ||
		(limits.Cost.IsPositive() && limits.Cost.LessThan(*e.Usual.Cost)) {
		fmt.Fprintln(w, "Your limit is below the usual spend, so the run may end early as inconclusive.")
	}
	return w.Flush()
}

func spendText(s probes.Spend) string {
	if s.Requests == 0 {
		return "-"
	}
	text := probes.Phrases(nil).Say("%d (%d tokens", s.Requests, s.InputTokens+s.OutputTokens)
	if s.Cost != nil {
		text += ", " + s.Cost.RoundUp(4).String() + " " + s.Currency
	}
	return text + ")"
}
