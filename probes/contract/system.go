package contract

import (
	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// SystemAdherence checks that the system prompt reaches the model.
var SystemAdherence = probes.Probe{
	ID: "system_adherence", Version: 1, Group: probes.Contract, Weight: 2, Model: true, Basis: probes.Proof,
	Title: "The system prompt arrives",
	About: "Puts a random code in a long system prompt, as a string, as blocks and in a stream. The code coming back shows that it arrived. " +
		"A weak model may miss the code, so the input count is read too: one that ignores a longer system prompt, while it follows the user's message, shows that it was dropped.",
	Remedy: "Forward the system prompt in both its forms. Look for a channel setting that overrides it, and at the conversion between protocols.",
	Bound:  ask.Bound(ask.Pings, ask.Paddeds, ask.Systems, ask.Fixed("easy", 0, 1, 150*ask.EasySize, ask.PackLimit(generator.Easy, ask.EasySize))),
	Examine: func(c *probes.Case) probes.Finding {
		forms := ask.SystemForms(c.Plan)
		c.AskAll(ask.Steps(0, len(forms), func(n int) probes.Step {
			step, _ := ask.System(c.Plan, forms[n], 0, ask.ShortSystem)
			return step
		})...)
		var found []probes.Finding
		for _, form := range forms {
			f := examineSystem(c, form)
			if found = append(found, f); f.Accuses() {
				break
			}
		}
		return probes.Worst(found...).Leaving(c.Say("Whether the system prompt stays one, or is moved into the user's turn."))
	},
}

// The short system prompt adds its words and some 20 tokens, less any default prompt that it replaces.
const leastGrowth, mostGrowth = ask.ShortSystem - 60, ask.ShortSystem + 80

func examineSystem(c *probes.Case, form ask.SystemForm) probes.Finding {
	step, code := ask.System(c.Plan, form, 0, ask.ShortSystem)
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
	arrived := counted && grew >= leastGrowth && grew <= mostGrowth
	if counted && !arrived {
		const added = ask.LongSystem - ask.ShortSystem
		var settled bool
		switch grew, settled = lengthen(c, form); {
		case settled && max(grew, -grew) <= added/5:
			return c.Prove(probes.Altered, "The system prompt is dropped when sent as %s: %d more tokens in it changed the input count by %d, and its code never came back.", formName(c, form), added, grew).
				Comparing(c.Say("%d more input tokens", grew), c.Say("about %d more", added))
		case grew > added/2:
			arrived = true
		}
	}
	// A weak model can repeat a code from the user's message and miss one in the system prompt.
	if arrived && c.Facts.Tier == "" && ask.Packs(c, ask.Easy(c, 0))[0].Count(generator.Right) < ask.EasySize {
		return c.Pass("The model did not repeat the code, but the input count grew by the system prompt's %d tokens.", grew)
	}
	return recall(c, form, arrived)
}

// lengthen returns what a longer system prompt adds to the count. That settles
// the matter if the count does follow the user's message, and no code came back.
func lengthen(c *probes.Case, form ask.SystemForm) (grew int64, settled bool) {
	short, shortCode := ask.System(c.Plan, form, 1, ask.ShortSystem)
	long, longCode := ask.System(c.Plan, form, 2, ask.LongSystem)
	control, words := ask.Padded(c.Plan, 0)
	x := c.AskAll(short, long, ask.Ping(c.Plan), control)
	grew, counted := ask.Growth(x[0], x[1])
	if !counted {
		return 0, false
	}
	followed, controlled := ask.Growth(x[2], x[3])
	return grew, controlled && followed >= int64(words)/2 && !ask.Holds(x[0], shortCode) && !ask.Holds(x[1], longCode)
}

// recall asks for the code outright, with the same words in the user's message as the control.
func recall(c *probes.Case, form ask.SystemForm, arrived bool) probes.Finding {
	var lost, kept, refused int
	for _, tries := range [][2]int{{0, 1}, {1, ask.RecallTries}} {
		var steps []probes.Step
		var codes []string
		for n := tries[0]; n < tries[1]; n++ {
			id := ask.ID(string(form)+"/recall", n)
			code := ask.Code(c.Rand(id))
			fact, question := "The customer's booking reference code is "+code+".", "What is the customer's booking reference code?"
			step := form.With(ask.Text(id, "Asks for a code that only the system prompt holds.", question, ask.FrameLimit), fact)
			steps = append(steps, step, ask.Text(id+"/control", "The control: the code is in the user's message.", fact+" "+question, ask.FrameLimit))
			codes = append(codes, code)
		}
		x := c.AskAll(steps...)
		for i, code := range codes {
			if ask.Holds(x[2*i], code) {
				return c.Pass("The model repeated a code that only the system prompt held.")
			}
			if text, answered := x[2*i].Text(); answered {
				if lost++; generator.Refuses(text) {
					refused++
				}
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
	case kept >= ask.RecallTries-1 && arrived && 2*refused > lost:
		return c.Suspect(probes.Defect, "The system prompt is counted, but the model declined to repeat a code from it in %d tries. It may be keeping the prompt secret, or never have got it.", refused)
	case lost >= ask.RecallTries-1 && kept >= ask.RecallTries-1:
		return c.Prove(probes.Altered, "The system prompt is lost when sent as %s: its code came back in none of %d tries, but in %d from the user's message.", formName(c, form), lost, kept).
			Comparing(c.Say("0 of %d", lost), c.Say("%d of %d", kept, ask.RecallTries))
	case arrived:
		return c.Pass("The model cannot repeat a code, but the input count grew by the size of the system prompt.")
	}
	return c.Unclear("Could not test: the model cannot repeat a code, and the input counts do not settle it.")
}

func formName(c *probes.Case, form ask.SystemForm) string {
	switch form {
	case ask.AsBlocks:
		return c.Say("a list of blocks")
	case ask.InStream:
		return c.Say("a string in a streamed request")
	}
	return c.Say("a string")
}
