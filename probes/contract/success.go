package contract

import (
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/wire"
)

// FalseSuccess looks for failures that came with a status of success.
var FalseSuccess = probes.Probe{
	ID: "false_success", Version: 1, Group: probes.Contract, Weight: 2,
	Title: "Failures are reported as failures",
	About: "Reads every attempt for a 200 that holds nothing, an error, a reply with no output, or a stream that just stops. " +
		"Clients take those for success and do not retry, and they are often billed. They are never graded as wrong answers.",
	Remedy: "When the upstream fails, return an error status or end the stream with an error event, and charge nothing.",
	Examine: func(c *probes.Case) probes.Finding {
		var broken, doubtful []*probes.Exchange
		read := 0
		for _, x := range c.Exchanges() {
			if !x.Ordinary || !x.Accepted() || x.Last().Failure != "" {
				continue
			}
			switch read++; {
			case !x.Completed() && (x.Reply().Error == nil || x.Reply().Stream == nil):
				broken = append(broken, x)
			case vacant(x) || erredWith200(x):
				doubtful = append(doubtful, x)
			}
		}
		hollow := append(broken, doubtful...)
		c.Cite(hollow[:min(len(hollow), 3)]...)
		switch {
		case read == 0:
			return c.Skip("There was no response to read.")
		case len(hollow) == 0:
			return c.Pass("Every success held a reply (%d read).", read)
		case len(broken) > 0:
			return c.Defect("%d of %d responses had a status of success and no whole reply: %s.", len(hollow), read, c.Trouble(broken[0]))
		}
		summary := c.Say("%d of %d requests got a status of success with an error or with no output.", len(hollow), read)
		if len(hollow) == 1 { // vendors do this now and then
			return c.Warn("%s", summary)
		}
		return c.Defect("%s", summary)
	},
}

// vacant reports whether a reply says that it ended as usual, though the model wrote no token and met no stop string.
func vacant(x *probes.Exchange) bool {
	r := x.Reply()
	if !x.Completed() || r.Stop != wire.StopEnd || r.Text != "" || r.Refusal != "" || len(r.ToolCalls)+len(r.Thoughts) > 0 {
		return false
	}
	u, _ := x.Usage()
	return r.Usage != nil && u.Output == 0 && !strings.Contains(string(x.Last().RequestBody), `"stop`)
}

// erredWith200 reports whether an earlier attempt got an error in a plain body with a status of success.
func erredWith200(x *probes.Exchange) bool {
	return slices.ContainsFunc(x.Attempts[:len(x.Attempts)-1], func(a probes.Attempt) bool {
		if a.Status/100 != 2 {
			return false
		}
		r := wire.ParseReply(x.Dialect, a.Status, a.Body)
		return r.Error != nil && r.Stream == nil
	})
}
