package contract

import (
	"net/http"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// refusable returns a variant of the first request that a lane may rightly refuse.
func refusable(c *probes.Case, id, purpose string) probes.Step {
	step := ask.Text(id, purpose, ask.Frame(c.Plan, ""), 16)
	step.Request.Temperature, step.Refusable = nil, true
	return step
}

// undecided reports whether a response says nothing about the request's defect.
func undecided(x *probes.Exchange) bool {
	return x.Last().Status == 0 || x.Last().Status == http.StatusTooManyRequests
}

// served reports whether a request that should have been refused got a reply.
func served(x *probes.Exchange) bool { return x.Accepted() && x.Reply().Error == nil }
