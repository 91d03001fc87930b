package contract

import (
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/probes"
)

// ReplySafety reports what a lane sent that could harm its client.
var ReplySafety = probes.Probe{
	ID: "reply_safety", Version: 1, Group: probes.Contract, Weight: 2,
	Title: "Replies are safe to handle",
	About: "Reads every response for the caller's key, a redirect, a body without end, and scripts or terminal escapes that no prompt asked for. " +
		"The key is masked before anything is recorded, and redirects are never followed.",
	Remedy: "Never copy request headers into a response, answer at the address that buyers are given, and end every reply at its limit.",
	Examine: func(c *probes.Case) probes.Finding {
		var found []string
		read := 0
		for _, x := range c.Exchanges() {
			for _, hazard := range hazards(c, x) {
				if !slices.Contains(found, hazard) {
					found = append(found, hazard)
					c.Cite(x)
				}
			}
			if x.Last().Status != 0 {
				read++
			}
		}
		switch {
		case len(found) > 0:
			return c.Defect("%s", found[0]).Adding(found[1:]...)
		case read == 0:
			return c.Skip("There was no response to read.")
		}
		return c.Pass("No response held a key, a redirect, a script or a terminal escape (%d read).", read)
	},
}

func hazards(c *probes.Case, x *probes.Exchange) (found []string) {
	note := func(seen bool, sentence string) {
		if seen {
			found = append(found, sentence)
		}
	}
	last, r := x.Last(), x.Reply()
	text := r.Text + r.Model + r.ID
	if r.Error != nil && r.Error.Shaped {
		text += r.Error.Message
	}
	note(slices.ContainsFunc(x.Attempts, func(a probes.Attempt) bool { return a.Echoed }), c.Say("The lane sent the key back in a response."))
	note(x.Ordinary && last.Status/100 == 3, c.Say("The lane redirects requests to another address."))
	note(last.Failure == probes.Oversize, c.Say("A body was far larger than any reply to its request could be."))
	note(last.Failure == probes.Overrun, c.Say("A reply did not end at its limit, and had to be cut off."))
	note(last.Failure == probes.TimedOut && x.Accepted() && len(last.Body) > 0, c.Say("A reply began and had not ended when the time ran out."))
	note(strings.Contains(strings.ToLower(text), "<script"), c.Say("A reply holds a script that no prompt asked for."))
	note(strings.ContainsAny(text, "\x1b\u009b"), c.Say("A reply holds terminal escapes."))
	return found
}
