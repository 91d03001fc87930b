package probes

import (
	"cmp"
	"net/http"
	"slices"
)

// A Case is what a probe sees: the plan, and the exchanges so far.
type Case struct {
	*Plan
	Phrases
	// Level is this probe's part of the plan's Alpha. A statistic accuses at
	// an e-value of 1/Level.
	Level float64

	transcript *Transcript
	wanted     []Step
	cited      []*Exchange
	isCited    map[*Exchange]bool
}

// NewCase returns a case in which a probe has the plan's whole error rate.
func NewCase(plan *Plan, transcript *Transcript, phrases Phrases) Case {
	return Case{Plan: plan, Phrases: phrases, Level: plan.Alpha, transcript: transcript}
}

// AskAll returns the exchanges for steps that can go out together, and asks
// for those that have not been sent.
//
// An exchange that is still to come reads as one that failed. What a probe
// asks after that is ignored, since it may have been chosen in ignorance;
// Examine is called again when the answers are in.
func (c *Case) AskAll(steps ...Step) []*Exchange {
	waiting := c.Waiting()
	exchanges := make([]*Exchange, len(steps))
	for i, step := range steps {
		x := c.transcript.Find(step.ID)
		if (x == nil || x.Last().Failure == Cancelled) && !waiting {
			c.wanted = append(c.wanted, step)
		}
		if x == nil || (x.Seal == "" && x.Digest != step.Digest()) {
			x = &Exchange{Step: step.ID}
		}
		exchanges[i] = x
	}
	c.Cite(exchanges...)
	return exchanges
}

// Ask is AskAll for one step.
func (c *Case) Ask(step Step) *Exchange { return c.AskAll(step)[0] }

// AskOnce is AskAll for steps that take a while to write, which it writes only if they have not been sent.
func (c *Case) AskOnce(ids []string, write func(i int) Step) []*Exchange {
	var unsent []Step
	exchanges := make([]*Exchange, len(ids))
	for i, id := range ids {
		if exchanges[i] = c.Find(id); !c.Waiting() && (!exchanges[i].Sent() || exchanges[i].Last().Failure == Cancelled) {
			unsent = append(unsent, write(i))
		}
	}
	c.AskAll(unsent...)
	c.Cite(exchanges...)
	return exchanges
}

// Waiting reports whether the probe has asked for something that is still to
// come. A loop of Asks can stop when it is true.
func (c *Case) Waiting() bool { return len(c.wanted) > 0 }

// Cite lists exchanges as the evidence behind the finding. Asking does so by itself.
func (c *Case) Cite(exchanges ...*Exchange) {
	if c.isCited == nil {
		c.isCited = map[*Exchange]bool{}
	}
	for _, x := range exchanges {
		if x.Sent() && !c.isCited[x] {
			c.cited, c.isCited[x] = append(c.cited, x), true
		}
	}
}

// Exchanges returns all that the lane was sent so far, by any probe, apart
// from private steps.
func (c *Case) Exchanges() []*Exchange {
	return slices.DeleteFunc(slices.Clone(c.transcript.Exchanges), func(x *Exchange) bool {
		return x.To != Lane || x.Private
	})
}

// Private returns the lane's private exchanges. In a replay they are sealed.
func (c *Case) Private() []*Exchange {
	return slices.DeleteFunc(slices.Clone(c.transcript.Exchanges), func(x *Exchange) bool {
		return x.To != Lane || !x.Private
	})
}

// Find returns a step's exchange without asking for it. One that was not sent reads as failed.
func (c *Case) Find(step string) *Exchange {
	return cmp.Or(c.transcript.Find(step), &Exchange{Step: step})
}

// Completions returns those of Exchanges that were ordinary requests, and completed.
func (c *Case) Completions() []*Exchange {
	return slices.DeleteFunc(c.Exchanges(), func(x *Exchange) bool { return !x.Ordinary || !x.Completed() })
}

// Trouble says why an exchange has no usable reply.
func (c *Case) Trouble(x *Exchange) string {
	last, reply := x.Last(), x.Reply()
	switch last.Failure {
	case NotSent:
		return c.Say("the request was not sent")
	case Unreachable:
		return c.Say("the lane could not be reached: %s", last.Detail)
	case Broken:
		return c.Say("the connection broke: %s", last.Detail)
	case TimedOut:
		return c.Say("no whole reply came within %.0f s", last.Duration().Seconds())
	case Cancelled:
		return c.Say("the run was stopped")
	case Overrun:
		return c.Say("the reply ran far past its limit of %d tokens, and was cut off", last.Limit)
	case Oversize:
		return c.Say("the body was far larger than any reply to that request, and was cut off")
	case Withheld:
		return c.Say("the reply held the credential, and was discarded")
	}
	switch {
	case last.Status/100 == 3:
		return c.Say("HTTP %d redirects to %s, and redirects are not followed", last.Status, Quote(last.Header.Get("Location")))
	case reply.Error != nil && reply.Error.Message != "":
		return c.Say("HTTP %d: %s", last.Status, Quote(reply.Error.Message))
	case !x.Accepted() || reply.Error != nil:
		return c.Say("HTTP %d: %s", last.Status, http.StatusText(last.Status))
	case reply.Malformed != "":
		return c.Say("the body is not a reply in this protocol: %s", Excerpt(reply.Malformed))
	case !x.Completed():
		return c.Say("the stream ended before the reply did")
	}
	if _, ok := x.Text(); !ok {
		return c.Say("the reply was empty or a refusal")
	}
	return c.Say("the reply reports no usage")
}
