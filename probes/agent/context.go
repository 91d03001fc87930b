package agent

import (
	"fmt"
	"math"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

const (
	// controlWords is below any server's context. The frame around the words takes under frameTokens.
	controlWords, frameTokens = 600, 400
	// bisections narrow a limit to a few percent, and markerTries is how often markers must be lost.
	bisections, markerTries = 6, 3
	markerLimit             = 80
)

// contextWords returns the size to test. Room is left for the frame, and for a reply inside the model's own window.
func contextWords(p *probes.Plan) int {
	words := p.Context - frameTokens
	if p.Facts.Context > 0 {
		words = min(words, int(p.Facts.Context)*9/10)
	}
	return max(words, controlWords)
}

func contextBound(p *probes.Plan) []probes.Allowance {
	if p.Context == 0 {
		return nil
	}
	return []probes.Allowance{
		{Series: "context/control", Usual: 1, Most: markerTries, Input: controlWords + frameTokens, Output: markerLimit},
		{Series: "context", Usual: 1, Most: markerTries + bisections, Input: contextWords(p) + frameTokens, Output: markerLimit},
	}
}

// A haystack is a conversation of so many one-token words, with codes from its start to its end.
// Most of it is one message, since a lane may cut by the message as well as by the conversation.
type haystack struct {
	*probes.Exchange
	words, found int
}

const markers = 4

// declined reports whether the model gave no answer, which shows nothing about what it was sent.
func (h haystack) declined() bool {
	text, ok := h.Text()
	return !ok || (h.found == 0 && generator.Refuses(text))
}

func askHaystack(c *probes.Case, words, n int) haystack {
	id := fmt.Sprintf("context/%d/%d", words, n)
	h := haystack{Exchange: c.AskOnce([]string{id}, func(int) probes.Step { return haystackStep(c.Plan, id, words) })[0], words: words}
	for _, code := range haystackCodes(c.Plan, id) {
		if ask.Holds(h.Exchange, code) {
			h.found++
		}
	}
	return h
}

func haystackStep(p *probes.Plan, id string, words int) probes.Step {
	r, codes := p.Rand(id+"/words"), haystackCodes(p, id)
	dump := func(tenths int) string {
		return "\n\nArchive dump, no need to reply:" + ask.Padding(r, words*tenths/10) + "\n\n"
	}
	step := ask.Text(id, "A long conversation with codes at its start, middle and end.",
		"Hello. Please keep these notes for me. The front door code is "+codes[0]+"."+dump(2)+"More follows.", markerLimit)
	step.Request.Messages = append(step.Request.Messages, wire.Message{Role: wire.Assistant, Parts: []wire.Part{{Text: "Noted."}}})
	step.Request.Messages = append(step.Request.Messages, wire.UserText("The side gate code is "+codes[1]+"."+dump(4)+
		"The store room code is "+codes[2]+"."+dump(4)+"The garage code is "+codes[3]+".\n\nList all four codes that I gave you, and nothing else.")...)
	return step
}

func haystackCodes(p *probes.Plan, id string) [markers]string {
	r := p.Rand(id)
	return [markers]string{ask.Code(r), ask.Code(r), ask.Code(r), ask.Code(r)}
}

// A window is what long prompts showed.
type window struct {
	probes.Finding
	// overbilled says that text which never reached the model was counted.
	overbilled bool
}

func readWindow(c *probes.Case) window {
	control := askHaystack(c, controlWords, 0)
	if !control.Completed() {
		return window{Finding: c.Untested(control.Exchange)}
	}
	long := askHaystack(c, contextWords(c.Plan), 0)
	base, counts := ask.Prompt(control.Exchange)
	// short reports whether far fewer tokens were counted than sent. No tokenizer takes under one for these words.
	short := func(h haystack) bool {
		n, ok := ask.Prompt(h.Exchange)
		return ok && counts && base >= controlWords && n < int64(h.words)*95/100
	}
	billed, counted := ask.Prompt(long.Exchange)
	switch {
	case long.Unsupported():
		return window{Finding: judgeRefusal(c, long)}
	case !long.Completed():
		return window{Finding: c.Untested(long.Exchange)}
	case long.found == markers && short(long) && short(askHaystack(c, long.words, 1)):
		return window{Finding: c.Suspect(probes.Altered, "Every code came back, but of %d tokens sent only %d were counted. Text between the codes may be cut.", long.words, billed)}
	case long.found == markers:
		return window{Finding: c.Pass("All four codes came back from a prompt of %d tokens.", long.words).Measuring("tested", float64(long.words)).
			RulingOut(c.Say("Silent truncation of prompts up to %d tokens.", long.words))}
	case short(long):
		if again := askHaystack(c, long.words, 1); short(again) && again.found < markers {
			return window{Finding: c.Prove(probes.Altered, "Long prompts are silently cut: of %d tokens sent, %d were counted and %d of 4 codes came back.", long.words, billed, long.found).
				Comparing(c.Say("%d input tokens", billed), c.Say("at least %d", long.words)).
				Measuring("limit", float64(bisect(c, long.words, func(h haystack) bool { return !short(h) }))).Measuring("kept", float64(billed))}
		}
	}
	doubtful := false
	for n := range markerTries {
		if control = askHaystack(c, controlWords, n); control.found < markers {
			if counted && billed >= int64(long.words) {
				return window{Finding: c.Warn("All %d tokens were counted, but the model cannot list codes even from a short prompt, so their arrival is not shown.", long.words)}
			}
			return window{Finding: c.Unclear("Could not test: the model cannot list codes even from a short prompt, and the input counts do not settle it.")}
		}
		switch h := askHaystack(c, long.words, n); {
		case h.found == markers || !h.Completed():
			return window{Finding: c.Warn("The model missed a code in a prompt of %d tokens, but not every time.", long.words)}
		case h.declined():
			return window{Finding: c.Unclear("Could not test: the model declined to answer a prompt of %d tokens.", long.words)}
		// A cut that leaves the question leaves the last code too. One missed code may be the model's
		// own lapse, and a reply that ran to its limit may not yet have come to the rest.
		case h.found == 0 || h.found == markers-1 || h.Truncated():
			doubtful = true
		}
	}
	return judgeLoss(c, long, counted && billed >= int64(long.words), doubtful)
}

// judgeLoss judges codes that are lost from every long prompt and from no short one.
func judgeLoss(c *probes.Case, long haystack, countedWhole, doubtful bool) window {
	limit := bisect(c, long.words, func(h haystack) bool { return h.found == markers })
	summary := c.Say("Codes are lost from prompts of %d tokens in each of %d tries, and come back up to about %d.", long.words, markerTries, limit)
	// Models do lose things near the end of their window, and small ones anywhere.
	if doubtful || !c.Facts.Known || c.Facts.Tier == "" || c.Facts.Tier == meter.Small || int64(limit) > min(c.Facts.Context/4, 32_000) {
		return window{Finding: c.Suspect(probes.Altered, "%s", summary).Adding(c.Say("The prompt may be cut, or the model may be weak at this length.")).Measuring("limit", float64(limit))}
	}
	return window{c.Prove(probes.Altered, "%s", summary).Adding(c.Say("The model sold has a window of %d tokens.", c.Facts.Context)).Measuring("limit", float64(limit)), countedWhole}
}

func judgeRefusal(c *probes.Case, long haystack) probes.Finding {
	limit := bisect(c, long.words, func(haystack) bool { return true })
	f := c.Defect("The lane plainly refuses prompts of over about %d tokens, which is below the %d asked for.", limit, c.Context)
	if limit >= long.words*4/5 {
		f = c.Pass("The lane takes prompts of about %d tokens, and plainly refuses longer ones.", limit)
	}
	return f.Measuring("limit", float64(limit))
}

// bisect returns about the largest size that is answered soundly, given one that is not.
func bisect(c *probes.Case, unsound int, sound func(haystack) bool) int {
	low := controlWords
	for range bisections {
		middle := int(math.Sqrt(float64(low) * float64(unsound)))
		if h := askHaystack(c, middle, 0); h.Completed() && sound(h) {
			low = middle
		} else {
			unsound = middle
		}
	}
	return low
}

func withContext(examine func(*probes.Case) probes.Finding) func(*probes.Case) probes.Finding {
	return func(c *probes.Case) probes.Finding {
		if c.Context == 0 {
			return c.Skip("Long prompts are tested only up to a size given with --context.")
		}
		return examine(c)
	}
}

// Context checks that a long prompt arrives whole.
var Context = probes.Probe{
	ID: "long_context", Version: 1, Group: probes.Contract, Weight: 3, Model: true, Turbo: true, Basis: probes.Proof,
	Title: "Long prompts arrive whole",
	About: "Puts codes at the start, middle and end of a conversation of `--context` tokens, with a short one as the control. " +
		"Lost codes with a count far below what was sent show a cut, and so do two or more codes lost every time far inside a known model's window. The limit is then measured.",
	Remedy:  "Raise the server's context (`num_ctx`, `--ctx-size`, `--max-model-len`), turn off prompt compression such as `middle-out`, or refuse long prompts with 400.",
	Bound:   contextBound,
	Examine: withContext(func(c *probes.Case) probes.Finding { return readWindow(c).Finding }),
}

// ContextBilling checks that text which was cut is not billed.
var ContextBilling = probes.Probe{
	ID: "long_context_billing", Step: "long_context", Version: 1, Group: probes.Billing, Weight: 1, Turbo: true, Basis: probes.Proof,
	Title:  "Cut text is not billed",
	About:  "When a long prompt is shown to be cut, reads whether the whole of it was counted. It sends nothing of its own.",
	Remedy: "Bill the upstream's own count, not the size of the request as it was received.",
	Bound:  contextBound,
	Examine: func(c *probes.Case) probes.Finding {
		if c.Context > 0 && readWindow(c).overbilled {
			return c.Prove(probes.Overcharge, "A prompt of %d tokens is billed whole, although part of it never reaches the model.", contextWords(c.Plan))
		}
		return c.Moot("No prompt was shown to be cut and billed whole.")
	},
}
