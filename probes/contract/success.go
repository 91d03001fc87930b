package contract

import (
	"github.com/llmverify/llm-verify/probes"
)

// FalseSuccess looks for failures that came with a status of success.
var FalseSuccess = probes.Probe{
	ID: "false_success", Version: 1, Group: probes.Contract, Weight: 2,
	Title: "Failures are reported as failures",
	About: "Reads every attempt for a 200 that holds nothing, no reply, or a stream that just stops. " +
		"Clients take those for success and do not retry, and they are often billed. They are never graded as wrong answers.",
	Remedy: "When the upstream fails, return an error status or end the stream with an error event, and charge nothing.",
	Examine: func(c *probes.Case) probes.Finding {
		var hollow []*probes.Exchange
		read := 0
		for _, x := range c.Exchanges() {
			if !x.Ordinary || !x.Accepted() || x.Last().Failure != "" {
				continue
			}
			if read++; !x.Completed() && (x.Reply().Error == nil || x.Reply().Stream == nil) {
				hollow = append(hollow, x)
			}
		}
		switch {
		case read == 0:
			return c.Skip("There was no response to read.")
		case len(hollow) == 0:
			return c.Pass("Every success held a reply (%d read).", read)
		}
		c.Cite(hollow[:min(len(hollow), 3)]...)
		return c.Defect("%d of %d responses had a status of success and no whole reply: %s.", len(hollow), read, c.Trouble(hollow[0]))
	},
}
