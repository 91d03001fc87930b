package contract

import (
	"fmt"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// ModelEcho checks the model that replies name.
var ModelEcho = probes.Probe{
	ID: "model_echo", Version: 1, Group: probes.Contract, Weight: 3, Basis: probes.Hint,
	Title: "Replies name the model that was sold",
	About: "Compares each reply's `model` with the name sold, allowing for dates, vendor prefixes, deployment names and file names. " +
		"The right name proves nothing, since a seller can write any. A known model of a lower tier, named in two replies, is the lane's own word that it answered.",
	Remedy: "Check the gateway's model mapping and fallback list: the name sold should reach only that model.",
	Bound:  ask.Bound(ask.Pings, ask.Fixed("echo", 0, 2, 60, ask.FrameLimit)),
	Examine: func(c *probes.Case) probes.Finding {
		ping := c.Ask(ask.Ping(c.Plan))
		others := otherModels(c)
		if len(others) == 1 && lesser(c, others[0].Reply().Model) {
			c.AskAll(ask.Steps(0, 2, func(n int) probes.Step {
				return ask.StreamedIf(others[0].Streamed, ask.Guide(c.Plan, "echo", n, ask.FrameLimit, "A fresh request, to see whether another model is named again."))
			})...)
		}
		if len(others) == 0 {
			switch named := ping.Reply().Model; {
			case !ping.Completed():
				return c.Untested(ping)
			case named == "":
				return c.Warn("Replies do not name their model.")
			default:
				return c.Pass("Replies name %s.", probes.Quote(named))
			}
		}
		c.Cite(others[:min(len(others), 3)]...)
		named := others[0].Reply().Model
		return judgeOther(c, others).Comparing(probes.Excerpt(named), probes.Excerpt(c.Claimed))
	},
}

// otherModels returns the replies that name another model: those that name a lesser one, if any do.
func otherModels(c *probes.Case) []*probes.Exchange {
	var lessers, others []*probes.Exchange
	for _, x := range c.Completions() {
		switch named := x.Reply().Model; {
		case named == "" || meter.SameModel(c.Claimed, named):
		case lesser(c, named):
			lessers = append(lessers, x)
		case !meter.SameModel(c.Model, named):
			others = append(others, x)
		}
	}
	if len(lessers) > 0 {
		return lessers
	}
	return others
}

func judgeOther(c *probes.Case, others []*probes.Exchange) probes.Finding {
	named := others[0].Reply().Model
	facts := meter.Lookup(named)
	switch {
	case lesser(c, named) && len(others) > 1:
		return c.Prove(probes.Substitution, "%d of %d replies name %s, a model of a lower tier than the one sold.",
			len(others), len(c.Completions()), probes.Quote(named)).Adding(trigger(c, others)...)
	case lesser(c, named):
		return c.Suspect(probes.Substitution, "One reply names %s, a model of a lower tier than the one sold. Fresh requests did not.", probes.Quote(named))
	case c.Facts.Known && facts.Known && rank(facts.Tier) > rank(c.Facts.Tier):
		return c.Pass("Replies name %s, a model of a higher tier than the one sold.", probes.Quote(named))
	case c.Facts.Known && facts.Family != "" && (facts.Known || facts.Family != c.Facts.Family):
		f := c.Warn("Replies name %s, which is another model than the one sold, though not known to be a lesser one.", probes.Quote(named))
		f.Watch = true
		return f
	}
	return c.Warn("Replies name %s, which may be a deployment or file name for the model sold.", probes.Quote(named))
}

// trigger says what sets apart the requests whose replies name another model, if one thing does.
func trigger(c *probes.Case, others []*probes.Exchange) (found []string) {
	// A lane that hides the name in streams shows its trigger only in plain replies.
	all := c.Completions()
	streamed := func(x *probes.Exchange) bool { return x.Streamed }
	if !slices.ContainsFunc(others, streamed) && slices.ContainsFunc(all, streamed) {
		found = append(found, c.Say("Only unstreamed replies name it; streams name the model sold."))
		all = slices.DeleteFunc(all, streamed)
	}
	rest := slices.DeleteFunc(all, func(x *probes.Exchange) bool { return slices.Contains(others, x) })
	if len(rest) == 0 {
		return found
	}
	params := func(x *probes.Exchange) []wire.Param {
		request, err := wire.DecodeRequest(x.Dialect, x.Last().RequestBody)
		if err != nil {
			return nil
		}
		return request.Params(x.Dialect)
	}
	// The triggers are the parameters that no honestly named reply had, if each of the others had one.
	var usual, triggers []wire.Param
	for _, x := range rest {
		usual = append(usual, params(x)...)
	}
	explained := true
	for _, x := range others {
		own := slices.DeleteFunc(params(x), func(p wire.Param) bool { return slices.Contains(usual, p) })
		triggers, explained = append(triggers, own...), explained && len(own) > 0
	}
	size := func(a, b *probes.Exchange) int { m, _ := ask.Growth(b, a); return int(m) }
	if shortest, longest := slices.MinFunc(others, size), slices.MaxFunc(rest, size); size(shortest, longest) > 0 {
		n, _ := ask.Prompt(longest)
		return append(found, c.Say("Only prompts of over %d tokens went to it.", n))
	}
	if slices.Sort(triggers); explained {
		return append(found, c.Say("Only requests with one of these went to it: %s.", strings.Trim(fmt.Sprint(slices.Compact(triggers)), "[]")))
	}
	return append(found, c.Say("No shape of request explains which went to it, so the trigger may be load or upstream errors."))
}

// lesser reports whether a name is of a lower tier or, for a model too old to have one, of under half the price.
func lesser(c *probes.Case, named string) bool {
	if tier := meter.Lookup(named).Tier; tier != "" || c.Facts.Tier == "" {
		return rank(tier) < rank(c.Facts.Tier)
	}
	own, err := meter.Builtin().Rates(named, c.Started)
	sold, unpriced := meter.Builtin().Rates(c.Claimed, c.Started)
	return err == nil && unpriced == nil && own.Currency == sold.Currency && own.Cost(meter.Usage{Output: 2000}).LessThan(sold.Cost(meter.Usage{Output: 1000}))
}

func rank(t meter.Tier) int {
	return slices.Index([]meter.Tier{meter.Small, meter.Mid, meter.Large}, t)
}
