package contract

import (
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// SystemAdherence checks that the system prompt reaches the model.
var SystemAdherence = probes.Probe{
	ID: "system_adherence", Version: 1, Group: probes.Contract, Weight: 2, Model: true, Basis: probes.Proof,
	Title: "The system prompt arrives",
	About: "Puts a random code in a long system prompt, as a string and as blocks. The code coming back shows that it arrived. " +
		"A weak model may miss the code, so the input count is read too: one that ignores a longer system prompt, while it follows the user's message, shows that it was dropped.",
	Remedy: "Forward the system prompt in both its forms. Look for a channel setting that overrides it, and at the conversion between protocols.",
	Bound:  ask.Bound(ask.Pings, ask.Paddeds, ask.Systems),
	Examine: func(c *probes.Case) probes.Finding {
		forms := []systemForm{asString, asBlocks}[:ask.Systems(c.Plan).Usual]
		first := make([]probes.Step, len(forms))
		for i, form := range forms {
			first[i], _ = form.padded(c, 0, ask.ShortSystem)
		}
		c.AskAll(first...)
		var found []probes.Finding
		for _, form := range forms {
			found = append(found, form.examine(c))
		}
		return probes.Worst(found...).Adding(c.Say("Whether it arrives as a system prompt, or is moved into the user's turn, cannot be tested."))
	},
}

// A systemForm is one way of sending a system prompt.
type systemForm bool

const asString, asBlocks systemForm = false, true

func (form systemForm) padded(c *probes.Case, n, words int) (probes.Step, string) {
	return ask.System(c.Plan, bool(form), n, words)
}

func (form systemForm) examine(c *probes.Case) probes.Finding {
	step, code := form.padded(c, 0, ask.ShortSystem)
	x := c.Ask(step)
	switch {
	case x.Dropped(wire.ParamSystem) || x.Unsupported():
		return c.Skip("The lane refuses a system prompt in this form.")
	case !x.Completed():
		return c.Untested(x)
	case ask.Holds(x, code):
		return c.Pass("The model repeated a code that only the system prompt held.")
	}
	grew, counted := ask.Growth(c.Ask(ask.Ping(c.Plan)), x)
	arrived := counted && grew > ask.ShortSystem/2
	if counted && !arrived {
		if f, ok := form.uncounted(c); ok {
			return f
		}
	}
	if arrived && c.Facts.Tier == "" {
		return c.Pass("The model did not repeat the code, but the input count grew by the system prompt's %d tokens.", grew)
	}
	return form.recall(c, arrived)
}

// uncounted proves the loss by a count that follows the user's message and not the system prompt.
func (form systemForm) uncounted(c *probes.Case) (probes.Finding, bool) {
	short, shortCode := form.padded(c, 1, ask.ShortSystem)
	long, longCode := form.padded(c, 2, ask.LongSystem)
	control, words := ask.Padded(c.Plan, 0)
	x := c.AskAll(short, long, ask.Ping(c.Plan), control)
	grew, counted := ask.Growth(x[0], x[1])
	followed, controlled := ask.Growth(x[2], x[3])
	const added = ask.LongSystem - ask.ShortSystem
	if !counted || !controlled || ask.Holds(x[0], shortCode) || ask.Holds(x[1], longCode) ||
		max(grew, -grew) > added/5 || followed < int64(words)/2 {
		return probes.Finding{}, false
	}
	return c.Prove(probes.Altered, "The system prompt is dropped when sent as %s: %d more tokens in it changed the input count by %d, and its code never came back.", form.name(c), added, grew).
		Comparing(c.Say("%d more input tokens", grew), c.Say("about %d more", added)), true
}

// recall asks for the code outright, with the same words in the user's message as the control.
func (form systemForm) recall(c *probes.Case, arrived bool) probes.Finding {
	var lost, kept int
	for _, tries := range [][2]int{{0, 1}, {1, ask.RecallTries}} {
		var steps []probes.Step
		var codes []string
		for n := tries[0]; n < tries[1]; n++ {
			id := ask.ID(ask.SystemSeries(bool(form))+"/recall", n)
			code := ask.Code(c.Rand(id))
			fact, question := "The customer's booking reference code is "+code+".", "What is the customer's booking reference code?"
			step := ask.Text(id, "Asks for a code that only the system prompt holds.", question, ask.FrameLimit)
			step.Request.System, step.Request.SystemBlocks = fact, form == asBlocks
			steps = append(steps, step, ask.Text(id+"/control", "The control: the code is in the user's message.", fact+" "+question, ask.FrameLimit))
			codes = append(codes, code)
		}
		x := c.AskAll(steps...)
		for i, code := range codes {
			if ask.Holds(x[2*i], code) {
				return c.Pass("The model repeated a code that only the system prompt held.")
			}
			if _, answered := x[2*i].Text(); answered {
				lost++
			}
			if ask.Holds(x[2*i+1], code) {
				kept++
			}
		}
		if kept == 0 {
			break
		}
	}
	switch {
	case lost >= ask.RecallTries-1 && kept >= ask.RecallTries-1:
		return c.Prove(probes.Altered, "The system prompt is lost when sent as %s: its code came back in none of %d tries, but in %d from the user's message.", form.name(c), lost, kept).
			Comparing(c.Say("0 of %d", lost), c.Say("%d of %d", kept, ask.RecallTries))
	case arrived:
		return c.Pass("The model cannot repeat a code, but the input count grew by the size of the system prompt.")
	}
	return c.Unclear("Could not test: the model cannot repeat a code, and the input counts do not settle it.")
}

func (form systemForm) name(c *probes.Case) string {
	if form == asBlocks {
		return c.Say("a list of blocks")
	}
	return c.Say("a string")
}
