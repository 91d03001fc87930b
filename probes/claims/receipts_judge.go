package claims

import (
	"bytes"
	"context"
	"slices"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/seal"
	"github.com/llmverify/llm-verify/probes"
)

// judge keeps "contradicted" for what no honest relay explains.
func (r *receiptReader) judge(x *probes.Exchange, v *seal.Verifier, e seal.Evidence, checks evidence.Checks) (standing, string) {
	failure, failed := checks.Failure()
	switch {
	case passed(checks, seal.CheckSignature) && r.replayed(e) && !passed(checks, seal.CheckRequest):
		return contradicted, r.Say("the receipt was replayed from another request")
	case !failed || failure.Name == seal.CheckTokens: // counts are ReceiptCharges' to judge
		if passed(checks, seal.CheckRequest) && passed(checks, seal.CheckResponse) && (failed || checks.Require(seal.CheckSignature) == evidence.Passed) {
			return verified, ""
		}
		i := slices.IndexFunc(checks, func(c evidence.Check) bool { return c.Outcome == evidence.NotChecked && c.Warning })
		return unchecked, checks[max(i, 0)].Why
	case checks.Get(seal.CheckClaims).Warning && !x.Completed():
		return unchecked, checks.Get(seal.CheckClaims).Why // what was sent last may not have arrived
	case brokeOff(x, e.Response):
		return irregular, r.Say("the reply broke off, so it is not the whole of what was signed")
	}
	if why := r.excuse(x, v, e, failure); why != "" {
		return irregular, why
	}
	return contradicted, failure.Why
}

func passed(checks evidence.Checks, name string) bool {
	return checks.Get(name).Outcome == evidence.Passed
}

// replayed reports whether a signed receipt came before with another request.
func (r *receiptReader) replayed(e seal.Evidence) bool {
	first, seen := r.requests[e.Receipt.ID()]
	if !seen {
		r.requests[e.Receipt.ID()] = e.Request
	}
	return seen && !bytes.Equal(first, e.Request)
}

// brokeOff reports whether a reply just stops, as when a relay loses its own
// connection. One that was cut and then ended as if whole does not.
func brokeOff(x *probes.Exchange, response *seal.Response) bool {
	delivered, _ := response.Receipt()
	stream := x.Reply().Stream
	return !x.Completed() || delivered == nil && stream != nil && !stream.Done
}

// excuse returns why a failed check is no contradiction, or "" if it is one.
func (r *receiptReader) excuse(x *probes.Exchange, v *seal.Verifier, e seal.Evidence, failure evidence.Check) string {
	again := func() evidence.Checks { return v.VerifyReceipt(context.Background(), e) }
	receipt, reply := e.Receipt, x.Reply()
	switch failure.Name {
	case seal.CheckSignature:
		// A relay that drops null members breaks the JSON encoding, and cannot touch the COSE one.
		if e.Receipt = (&seal.Receipt{V2: receipt.V2}); receipt.V2 != nil && passed(again(), seal.CheckResponse) {
			return r.Say("the text is as the v2 receipt signs it, but the v1 copy was written again")
		}
	case seal.CheckRequest:
		// A relay may rename the model. It renames it back in the reply, which only a router's hash survives.
		if e.Request = nil; receipt.FromNode() || again().Get(seal.CheckResponse).Outcome != evidence.Failed {
			return failure.Why
		}
	case seal.CheckResponse:
		if receipt.FromNode() && onlyRespaced(x.Last().Body, func(body []byte) bool {
			e.Response = seal.ReadResponse(x.Last().Header, body)
			return passed(again(), seal.CheckResponse)
		}) {
			return r.Say("the content is as signed, but its spacing or comments were changed")
		}
	case seal.CheckChain:
		// The text has passed. Only the chain covers tool calls and reasoning, and only where events are passed on untouched.
		if len(reply.ToolCalls)+len(reply.Thoughts) == 0 || !e.Response.Chained(receipt.ID()) {
			return r.Say("the text is as signed, but the stream's events were written again")
		}
	default:
		return failure.Why
	}
	return ""
}
