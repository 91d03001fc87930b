package claims

import (
	"math"
	"slices"

	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/wire"
)

// TensorseedReplies verifies the signature on every reply that other probes received.
var TensorseedReplies = probes.Probe{
	ID: "tensorseed_replies", Step: "tensorseed", Version: 1, Group: probes.Identity, Neutral: true, Turbo: true, Basis: probes.Proof,
	Title: "Replies are signed under the claim",
	About: "Verifies each reply's exact bytes against the response key in the lane's Tensorseed claim, and sends nothing more. " +
		"A complete reply that does not match its signature is a proof, unless only its spacing differs or it is in another protocol. " +
		"Errors and cut streams are not signed, and are not checked. A signature shows who answered, not which model.",
	Remedy: "Put nothing that rewrites bodies, drops headers or drops stream comments between the signing proxy and buyers.",
	Bound:  claimBound,
	Examine: func(c *probes.Case) probes.Finding {
		p := readClaim(c)
		if p.ClaimReport == nil {
			return p.absent
		}
		if p.Claim == nil {
			return c.Skip("The lane's claim is broken, so it has no key to check replies against.")
		}
		t := verifyReplies(c, p)
		return t.judge(c).Measuring("verified", float64(t.Verified)).Measuring("refused", float64(len(t.Refused))).Measuring("not_checked", float64(t.Unchecked))
	},
}

// A replyTally is what became of some replies' signatures.
type replyTally struct {
	Verified  int            `json:"verified"`
	Unchecked int            `json:"not_checked"`
	Refused   []refusedReply `json:"refused,omitempty"`
}

type refusedReply struct {
	Step  string           `json:"step"`
	Label tensorseed.Label `json:"label"`
}

func verifyReplies(c *probes.Case, p publishedClaim) replyTally {
	v := tensorseed.NewVerifier(p.Claim, p.Known.Lists...)
	t, private := tallyReplies(v, c.Exchanges()), c.Private()
	if len(private) == 0 {
		return t
	}
	// A report does not carry private replies, so it carries their tally.
	var work func() replyTally
	if private[0].Seal == "" {
		work = func() replyTally { return tallyReplies(v, private) }
	}
	more, _ := probes.Note(c, "tensorseed/private-replies", work)
	return replyTally{t.Verified + more.Verified, t.Unchecked + more.Unchecked, append(t.Refused, more.Refused...)}
}

func tallyReplies(v *tensorseed.Verifier, exchanges []*probes.Exchange) (t replyTally) {
	for _, x := range exchanges {
		if !x.Ordinary && !x.Private {
			continue
		}
		// A reverse proxy may replace an error's body, and we change one that echoes a key.
		last := x.Last()
		if !x.Completed() || last.Masked {
			t.Unchecked++
			continue
		}
		// The signature goes first, or a wrong clock or a dropped id would hide a changed body.
		_, err := v.Verify(last.Header, last.Body, tensorseed.Expect{MaxSkew: math.MaxInt64})
		if err == nil {
			_, err = v.Verify(last.Header, last.Body, tensorseed.Expect{
				RequestID: last.RequestHeader.Get(tensorseed.HeaderRequestID), At: last.Started.Add(last.Duration()),
			})
		}
		if err != nil {
			t.Refused = append(t.Refused, refusedReply{x.Step, refusalOf(v, x, err)})
		} else {
			t.Verified++
		}
	}
	return t
}

// Our own labels, for a body that is not the signed one although nobody need have changed its meaning.
const (
	respaced   tensorseed.Label = "respaced"
	translated tensorseed.Label = "translated"
)

func refusalOf(v *tensorseed.Verifier, x *probes.Exchange, err error) tensorseed.Label {
	label := tensorseed.LabelOf(err)
	switch {
	case label != tensorseed.BodyHashMismatch:
		return label
	case x.Dialect != wire.Chat: // a gateway may pass on the signature of the chat completion behind it
		return translated
	case onlyRespaced(x.Last().Body, func(body []byte) bool {
		_, err := v.Verify(x.Last().Header, body, tensorseed.Expect{MaxSkew: math.MaxInt64})
		return err == nil
	}):
		return respaced
	}
	return label
}

// judge convicts only on bytes that contradict their signature. The other
// refusals have honest causes: a relay that drops headers or adds comments, a
// seller who restarts under a new claim, or our own clock.
func (t replyTally) judge(c *probes.Case) probes.Finding {
	var details []string
	labels := map[tensorseed.Label]int{}
	for _, r := range t.Refused {
		if labels[r.Label]++; labels[r.Label] <= 3 {
			details = append(details, c.Say("%s: %s", r.Step, r.Label))
		}
	}
	for _, x := range slices.Concat(c.Exchanges(), c.Private()) {
		if slices.ContainsFunc(t.Refused, func(r refusedReply) bool { return r.Step == x.Step }) || len(t.Refused) == 0 && (x.Ordinary || x.Private) {
			c.Cite(x)
		}
	}
	if t.Unchecked > 0 {
		details = append(details, c.Say("Not checked: %d errors or replies that were cut short.", t.Unchecked))
	}
	complete, contradicted := t.Verified+len(t.Refused), labels[tensorseed.BodyHashMismatch]+labels[tensorseed.BadSignature]
	var f probes.Finding
	switch {
	case complete == 0:
		f = c.Unclear("No complete reply came to verify.")
	case contradicted > 0:
		f = c.Prove(probes.Altered, "%d of %d complete replies are not what the claim's key signed.", contradicted, complete)
	case len(t.Refused) > labels[tensorseed.TimestampSkew]:
		f = c.Defect("%d of %d complete replies have no valid signature under the lane's claim.", len(t.Refused), complete)
	case len(t.Refused) > 0:
		f = c.Warn("%d of %d replies were signed more than five minutes from when they arrived: the lane's clock or ours is wrong.", len(t.Refused), complete)
	default:
		f = c.Pass("All %d complete replies are signed by the claim's key.", complete).RulingOut(c.Say("A change to the replies after the seller signed them."))
	}
	return f.Adding(details...)
}
