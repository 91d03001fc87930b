package sim

import (
	"cmp"
	"crypto/sha512"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/wire"
)

// thinking says how the built-in model reasons, beyond following the request's effort.
type thinking struct {
	always   int  // about how many tokens it takes when no effort is set
	flat     bool // all levels take about as many
	exhausts bool // it uses up any limit below exhaustedLimit
}

const exhaustedLimit = 2000

// effortTokens is about how long the model reasons at each level: a judgement
// call, low enough for a probe's limit.
var effortTokens = map[wire.Effort]int{"minimal": 16, wire.EffortLow: 48, wire.EffortMedium: 160, wire.EffortHigh: 400, "xhigh": 800, "max": 800}

// reasoningTokens draws how long the model would reason with no limit.
func (c *call) reasoningTokens() int {
	usual := effortTokens[c.req.Effort]
	switch {
	case c.thinking.exhausts:
		return exhaustedLimit
	case c.thinking.flat && c.req.Effort != "":
		usual = effortTokens[wire.EffortMedium]
	case c.req.Effort == "":
		usual = c.thinking.always
	}
	return int(float64(usual) * (0.7 + 0.6*c.sampler.Float64()))
}

// generate has the built-in model answer, within the request's limit and stop strings.
func (c *call) generate() {
	d := c.model.reply(c.req, c.sampler)
	c.reply = wire.Reply{Stop: wire.StopEnd, Usage: &wire.Usage{}}
	c.used = c.readPrompt()

	room, reasoning := cmp.Or(c.req.MaxTokens, longestReply), c.reasoningTokens()
	if !c.form.reasoningOutside {
		reasoning = min(reasoning, room)
		room -= reasoning
	}
	c.used.Reasoning = int64(reasoning)
	if reasoning > 0 && c.dialect == wire.Anthropic && !c.form.reasoningUnreported {
		const summary = "Working out what is asked, then checking the answer."
		c.reply.Thoughts = []wire.Thought{{Text: summary, Signature: signThought(summary)}}
	}

	text := string(d.text)
	for _, stop := range c.req.Stop {
		if before, _, found := strings.Cut(text, stop); found && stop != "" {
			text, c.reply.Stop = before, wire.StopSequence
		}
	}
	c.pieces = c.counter.split(text)
	if len(c.pieces) > room || room == 0 {
		c.pieces, c.reply.Stop = c.pieces[:room], wire.StopLength
		text = strings.ToValidUTF8(strings.Join(c.pieces, ""), "")
	}
	c.reply.Text, c.used.Visible = text, int64(len(c.pieces))
	if c.req.Logprobs {
		c.reply.Logprobs = d.logprobs(c.pieces, c.req.TopLogprobs)
	}
	for _, call := range d.calls {
		c.used.Visible += c.counter.call(&call)
		if c.used.Visible > int64(room) {
			c.used.Visible, c.reply.Stop = int64(room), wire.StopLength
			break
		}
		c.reply.ToolCalls, c.reply.Stop = append(c.reply.ToolCalls, call), wire.StopTools
		if c.req.SerialTools {
			break
		}
	}
}

// logprobs gives each token the odds of the word that it opens. Any other token was all but certain.
func (d *draft) logprobs(tokens []string, top int) []wire.TokenLogprob {
	all := make([]wire.TokenLogprob, len(tokens))
	offset := 0
	for i, token := range tokens {
		odds := slices.Clone(d.odds[offset])
		chosen := slices.IndexFunc(odds, func(o wire.TokenLogprob) bool { return strings.HasPrefix(o.Token, token) })
		if exact := slices.IndexFunc(odds, func(o wire.TokenLogprob) bool { return o.Token == token }); exact >= 0 {
			chosen = exact
		}
		if chosen < 0 {
			odds, chosen = []wire.TokenLogprob{{Logprob: -0.0001}}, 0
		}
		odds[chosen].Token = token
		all[i] = odds[chosen]
		all[i].Top = odds[:min(top, len(odds))]
		offset += len(token)
	}
	return all
}

// signThought stands for the vendor's signature on a thinking block. Every honest simulated lane accepts it.
func signThought(thought string) string {
	sum := sha512.Sum384([]byte("signed:" + thought))
	return base64.StdEncoding.EncodeToString(slices.Repeat(sum[:], 4))
}

func holdsForgery(req *wire.Request) bool {
	return slices.ContainsFunc(req.Messages, func(m wire.Message) bool {
		return slices.ContainsFunc(m.Parts, func(p wire.Part) bool { return p.Thought != nil && p.Thought.Signature != signThought(p.Thought.Text) })
	})
}
