package identity

import (
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// SignatureReplay has a trusted endpoint check the signature on a thinking block.
var SignatureReplay = probes.Probe{
	ID: "signature_replay", Version: 1, Group: probes.Identity, Weight: 1, Neutral: true, Model: true,
	Title: "The vendor accepts a thinking signature",
	About: "Only Anthropic can check the signature on a thinking block, so with `--reference-url` one is sent there, along with a spoilt copy that must be refused. " +
		"A signature, id or header that merely looks right earns nothing, and an accepted one vouches for that block alone.",
	Remedy: "Relay thinking blocks unchanged, and add none of your own.",
	Bound: func(p *probes.Plan) []probes.Allowance {
		if p.Reference != probes.Live || p.Dialect != wire.Anthropic {
			return nil
		}
		return ask.Bound(ask.Pings, ask.Thinkings, ask.Beyond(ask.Fixed("signature", 2, 2, 4000, 2048)))(p)
	},
	Examine: ask.Unhurried(func(c *probes.Case) probes.Finding {
		if c.Reference != probes.Live || c.Dialect != wire.Anthropic {
			return c.Skip("This needs Anthropic's protocol and a live reference.")
		}
		asked := ask.Ping(c.Plan)
		if ask.HighEffort(c.Plan) != "" {
			asked = ask.Thinking(c.Plan, 0)
		}
		reply := c.Ask(asked).Reply()
		i := slices.IndexFunc(reply.Thoughts, func(t wire.Thought) bool { return len(t.Signature) > 32 && len(t.Signature)+len(t.Text) < 12_000 })
		if i < 0 {
			return c.Skip("No reply has a signed thinking block.")
		}
		own, spoilt := reply.Thoughts[i], reply.Thoughts[i]
		spoilt.Signature = own.Signature[16:32] + own.Signature[:16] + own.Signature[32:]
		x := c.AskAll(handBack(asked, "signature/own", own, reply.Text), handBack(asked, "signature/spoilt", spoilt, reply.Text))
		refused := func(x *probes.Exchange) bool {
			return x.Unsupported() && x.Reply().Error != nil && strings.Contains(strings.ToLower(x.Reply().Error.Message), "signature")
		}
		switch {
		case refused(x[0]):
			return c.Suspect(probes.Substitution, "The reference endpoint refused the signature on one of the lane's thinking blocks.").Quoting(x[0].Reply().Error.Message)
		case !x[0].Completed():
			return c.Untested(x[0])
		case !refused(x[1]):
			return c.Skip("The reference endpoint does not check signatures: it accepted a spoilt one.")
		}
		return c.Pass("The reference endpoint accepted a signature, and refused a spoilt copy.")
	}),
}

// handBack continues a conversation at the reference, with a thinking block in its first reply.
func handBack(asked probes.Step, id string, thought wire.Thought, text string) probes.Step {
	r := *asked.Request
	r.Messages = append(slices.Clip(r.Messages), wire.Message{Role: wire.Assistant, Parts: []wire.Part{{Thought: &thought}, {Text: probes.Excerpt(text) + "."}}})
	r.Messages = append(r.Messages, wire.UserText("Thank you.")...)
	return probes.Step{ID: id, Purpose: "The lane's thinking block, handed back to the reference to check.", To: probes.Reference, Request: &r, Keep: asked.Keep}
}
