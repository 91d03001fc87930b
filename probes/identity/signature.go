package identity

import (
	"encoding/base64"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
)

// ThinkingSignature reads the model that Claude's thinking signatures name.
var ThinkingSignature = probes.Probe{
	ID: "thinking_signature", Version: 1, Group: probes.Identity, Weight: 1, Neutral: true, Model: true, Turbo: true,
	Title: "Thinking signatures name no other model",
	About: "Recent signatures on Claude's thinking blocks hold the model's name in clear text, which a relay that renames a model may forget. " +
		"That is undocumented and cannot be verified offline, so another name is a lead, and the right one earns nothing.",
	Remedy: "Check the gateway's model mapping and fallback list.",
	Examine: func(c *probes.Case) probes.Finding {
		f := c.Skip("No reply has a signature that names a model.")
		for _, x := range c.Completions() {
			for _, thought := range x.Reply().Thoughts {
				named := signedModel(thought.Signature)
				if named == "" {
					continue
				}
				c.Cite(x)
				if facts := meter.Lookup(named); c.Facts.Known && facts.Known && !meter.SameModel(c.Claimed, named) {
					return c.Suspect(probes.Substitution, "A thinking signature names %s, which is not the model sold.", probes.Quote(named)).
						Comparing(probes.Excerpt(named), probes.Excerpt(c.Claimed))
				}
				f = c.Pass("A thinking signature names %s, which anyone could write.", probes.Quote(named))
			}
		}
		return f
	},
}

// signedModel returns the name at the protobuf path 2.1.6 of a signature, or "".
func signedModel(signature string) string {
	data, err := base64.StdEncoding.DecodeString(signature)
	if name := string(field(field(field(data, 2), 1), 6)); err == nil && strings.HasPrefix(name, "claude-") {
		return name
	}
	return ""
}

func field(message []byte, want protowire.Number) []byte {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			break
		}
		if number == want && kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			return value
		}
		message = message[size:]
	}
	return nil
}
