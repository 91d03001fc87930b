package seal

import (
	"strings"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tdx"
)

const reencodedWhy = "the response was re-encoded for another dialect, and the receipt is about the OpenAI form"

// reencoded reports whether what the client holds is a translation of what was signed.
func (e Evidence) reencoded() bool {
	if e.Response == nil || e.Response.openAI || !e.Response.foreign {
		return false
	}
	return !e.Receipt.FromNode() || strings.HasSuffix(e.Receipt.V1.Path, "/completions")
}

// hashes returns the digests of the request and the response that the receipt signs.
func (r *Receipt) hashes() (request, response string) {
	switch {
	case r.V2 != nil:
		request, response = r.V2.Request.Hash, r.V2.Response.Hash
	case r.FromNode():
		request, response = r.V1.ReqHash, r.V1.RespHash
	default:
		request, response = r.V1.RequestSHA256, r.V1.ResponseSHA256
	}
	return tdx.BareHash(request), tdx.BareHash(response)
}

func (e Evidence) request(c *evidence.Checks) {
	signed, _ := e.Receipt.hashes()
	if e.Request == nil {
		c.Skip(CheckRequest, "the request was not given, so the receipt could be for another")
		return
	}
	var err error
	held := Digest(e.Request)
	if !e.Receipt.FromNode() {
		held, err = RequestHash(e.Request)
	}
	switch held = tdx.BareHash(held); {
	case err != nil:
		c.Unsure(CheckRequest, "the request is %v", err)
	case signed == "":
		c.Unsure(CheckRequest, "the receipt signs no hash of the request")
	case held == signed:
		c.Pass(CheckRequest, "the receipt is for this request")
	case e.reencoded():
		c.Unsure(CheckRequest, reencodedWhy)
	default:
		c.Fail(CheckRequest, "the receipt is for another request: it signs %.16q, and this one hashes to %.16q", signed, held)
	}
}

func (e Evidence) response(c *evidence.Checks) {
	_, signed := e.Receipt.hashes()
	if e.Response == nil {
		c.Skip(CheckResponse, "the response was not given")
		return
	}
	held, what := Digest(e.Response.covered), evidence.Reason("every byte of the response")
	if !e.Receipt.FromNode() {
		held, what = e.Response.TextHash(), evidence.Reason("the response's text; reasoning and tool calls are outside this hash")
	}
	switch held = tdx.BareHash(held); {
	case signed == "":
		c.Unsure(CheckResponse, "the receipt signs no hash of the response")
	case e.reencoded() && (held != signed || !e.Receipt.FromNode()):
		c.Unsure(CheckResponse, reencodedWhy)
	case held == signed:
		c.Pass(CheckResponse, "the receipt covers %s", what)
	case e.breach() != nil:
		// The specification puts this check before the chain's, which knows more.
		c.Fail(CheckResponse, "the text is not what was signed: %v", e.breach())
	default:
		c.Fail(CheckResponse, "the response is not what was signed: the receipt has %.16q, and this one hashes to %.16q", signed, held)
	}
}

func (e Evidence) breach() error {
	v2 := e.Receipt.V2
	if v2 == nil || v2.Response.Chain == "" || !e.Response.stream {
		return nil
	}
	return e.Response.breach(v2.RID, v2.Response.Chain)
}

func (e Evidence) chain(c *evidence.Checks) {
	switch v2 := e.Receipt.V2; {
	case v2 == nil || v2.Response.Chain == "":
		c.Skip(CheckChain, "only a v2 receipt for a stream has a chain")
	case e.Response == nil:
		c.Skip(CheckChain, "the response was not given")
	case e.reencoded() || !e.Response.stream:
		c.Unsure(CheckChain, reencodedWhy)
	default:
		if breach := e.breach(); breach != nil {
			c.Fail(CheckChain, "%v", breach)
			return
		}
		c.Pass(CheckChain, "all %d events lead to the signed head", len(e.Response.events))
	}
}

func (e Evidence) tokens(c *evidence.Checks) {
	prompt, completion, signed := e.Receipt.Tokens()
	if !signed || e.Response == nil || e.Response.usage == nil || e.reencoded() {
		c.Skip(CheckTokens, "needs signed counts, and a response that reports its usage")
		return
	}
	result, u := c.Pass, e.Response.usage
	if !prompt.Holds(u.Prompt) || !completion.Holds(u.Completion) {
		result = c.Fail
	}
	result(CheckTokens, "the response reports %d prompt and %d completion tokens; the receipt signs %s and %s", u.Prompt, u.Completion, prompt, completion)
}
