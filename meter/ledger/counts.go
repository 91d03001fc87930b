package ledger

// provisional is the most output that a stream's first event is taken to report. It is a judgement call.
const provisional = 32

// shortPrompt is above the tokens that a chat template adds.
const shortPrompt = 100

// miscount returns the known way in which a row's counts differ from its record's, or "".
func miscount(b *bill, r *recorded) Cause {
	t, cache := tokensOf(b.Usage), r.read+r.write
	samePrompt, sameOutput := t.prompt() == r.prompt(), t.output == r.output
	var tool int64
	if r.whole != nil {
		tool = r.whole.ToolPrompt
	}
	witnessed := r.shows&Witnessed != 0
	// Running totals of 1, 2 … n add up to n(n+1)/2.
	summed := func(n int64) bool { return n < 1<<31 && t.output == r.output-n+n*(n+1)/2 }
	outputSummed := !sameOutput && (summed(r.output) || summed(r.output-r.reasoning))
	// A buyer's own count of a short prompt lacks the framing, which can equal it.
	inputSummed := r.prompt() > 0 && (witnessed || r.prompt() >= shortPrompt) && t.prompt() > r.prompt() && t.prompt()%r.prompt() == 0
	switch streamed := !witnessed || r.shows&Streamed != 0; {
	case samePrompt && sameOutput:
		return ""
	case sameOutput && cache > 0 && (t.prompt() == r.prompt()+cache || t.prompt() == r.prompt()+r.read):
		return CacheTwice
	case sameOutput && !witnessed && t.read > 0 && (r.prompt() == t.prompt()+t.read || r.prompt() == t.prompt()+t.read+t.write):
		return RecordAddsCache
	case samePrompt && r.reasoning > 0 && t.output == r.output+r.reasoning:
		return ReasoningTwice
	case samePrompt && r.reasoning > 0 && t.output == r.output-r.reasoning:
		return ReasoningOmitted
	case (samePrompt || t.prompt() == r.prompt()-tool) && (tool > 0 && t.output == r.output+tool || cache > 0 && t.output == r.output+tool+cache):
		return WrongBucket
	case !witnessed && omits(r.tokens, t):
		return RecordOmits
	// A few tokens are likelier a stream's first count than the root of a sum.
	case streamed && samePrompt && outputSummed && (witnessed || r.output > 8):
		return StreamSummed
	case streamed && inputSummed && (outputSummed || t.output >= r.output && t.output <= r.output+provisional):
		return StreamSummed
	case samePrompt && !witnessed && r.output <= provisional && r.reasoning == 0 && t.output > r.output:
		return RecordProvisional
	}
	return ""
}

// compare revises an entry by the buyer's record of the request.
func (c *checker) compare(b *bill, m match, e *Entry) {
	if m.shows&(Failed|Cut) != 0 {
		return
	}
	t, recorded := tokensOf(b.Usage), m.usage()
	if m.shows&ShowsTier == 0 || !m.firm {
		recorded.ServiceTier = b.Usage.ServiceTier
	}
	cause, sure := miscount(b, m.recorded), m.firm
	switch {
	case cause != "":
		sure = sure && cause != RecordOmits && b.model.stands(cause)
	case t.order(m.tokens) != 0:
		cause, sure = FewerTokens, m.firm && m.shows&Witnessed != 0 && !omits(m.tokens, t)
		if t.prompt() > m.prompt() || t.output > m.output {
			cause = MoreTokens
			b.model.causeless++
		}
	case recorded.ServiceTier != b.Usage.ServiceTier && b.has(ShowsTier):
		cause = WrongTier
	case t.read < m.read:
		cause = CacheAsInput
	}
	if e.Cause == NoPrice || e.Cause == OtherCurrency {
		if cause != "" && cause != FewerTokens {
			e.Standing, e.Cause, e.Reason = Unexplained, cause, ""
		}
		return
	}
	if b.Charge != nil && b.Charge.IsZero() {
		return
	}
	if cause == "" && e.Standing == Agrees {
		return
	}
	due := b.cost(recorded)
	switch {
	case b.Charge != nil && (b.fits(due) || c.nearest != nil && b.Charge.Sub(due).Abs().LessThan(*c.nearest)):
		// The record may show what the row does not, such as the tier or an hour's cache.
		e.settle(Agrees, Rounding, &due)
	case cause == "":
		c.explainBy(b, m, e)
	case cause == RecordAddsCache || cause == RecordProvisional:
		if e.Standing == Agrees || e.Cause == NoCharge {
			e.Standing, e.Cause = Misrecorded, cause
		}
	case e.Standing == Overcharge && (cause == FewerTokens || !sure):
		// The row is wrong by its own counts, which is the firmer finding.
	case b.Charge == nil && cause == FewerTokens:
	default:
		e.owe(&due)
		e.stand(cause, sure && !b.has(Extras) && recorded.Ambiguous == "")
	}
}

// omits reports whether a reply leaves out a whole kind of token that the row has, as relays that translate do.
func omits(reply, row tokens) bool {
	if reply.read+reply.write == 0 && reply.input == row.input {
		reply.read, reply.write = row.read, row.write
	}
	if reply.reasoning == 0 && reply.output == row.output-row.reasoning {
		reply.output = row.output
	}
	return reply.order(row) == 0
}

// explainBy looks again at a difference with no firm cause, with the detail that the record adds.
func (c *checker) explainBy(b *bill, m match, e *Entry) {
	if b.Charge == nil || b.cause != OffPrice && b.cause != NotItemised && b.cause != ImageTwice {
		return
	}
	row := *b.Row
	row.Usage = m.usage()
	row.Usage.ServiceTier = b.Usage.ServiceTier
	if m.whole != nil {
		row.Images, row.ToolPrompt = max(row.Images, m.whole.Images), max(row.ToolPrompt, m.whole.ToolPrompt)
	}
	if again := (bill{Row: &row, model: b.model, source: b.source, price: b.price, beside: b.beside, parts: 1}); c.explain(&again) && again.sure {
		again.judge(e)
	}
}
