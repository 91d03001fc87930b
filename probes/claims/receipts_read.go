package claims

import (
	"bytes"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/seal"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// A standing is what became of one reply's receipt.
type standing string

const (
	verified     standing = "verified"
	unchecked    standing = "not_checked"
	irregular    standing = "irregular"    // wrong, in a way that has honest causes
	contradicted standing = "contradicted" // the reply is not what was signed
)

// A receipted is one reply, judged by its receipt. It holds none of the reply's
// text, so a report can carry it for a private exchange.
type receipted struct {
	Step     string   `json:"step"`
	Streamed bool     `json:"streamed,omitempty"`
	Standing standing `json:"standing"`
	Why      string   `json:"why,omitempty"`
	// Charge is set if the receipt is signed and is about this reply.
	Charge *signedCharge `json:"charge,omitempty"`
}

// A signedCharge is what a receipt says was used and paid, beside what its reply reports.
type signedCharge struct {
	Reported meter.Usage `json:"reported"`
	// Counts compares the two. Excess says that the reply reports more than is signed.
	Counts evidence.Check `json:"counts"`
	Excess bool           `json:"excess,omitempty"`
	// Cost is in US dollars, and may be too high by less than Rounding.
	Cost     *decimal.Decimal `json:"cost,omitempty"`
	Rounding decimal.Decimal  `json:"rounding"`
}

func (r receipted) why() string { return probes.Excerpt(r.Why) }

type receipts []receipted

func (all receipts) where(keep func(receipted) bool) receipts {
	return slices.DeleteFunc(slices.Clone(all), func(r receipted) bool { return !keep(r) })
}

func (all receipts) with(s standing) receipts {
	return all.where(func(r receipted) bool { return r.Standing == s })
}

func (all receipts) cite(c *probes.Case) {
	for _, r := range all {
		c.Cite(c.Find(r.Step))
	}
}

// readReceipts judges every completion by its receipt, and asks again about a
// lone contradiction. It returns nil for a lane that issues none.
func readReceipts(c *probes.Case) receipts {
	public := slices.DeleteFunc(c.Exchanges(), func(x *probes.Exchange) bool { return !x.Ordinary })
	if !slices.ContainsFunc(public, showsReceipt) {
		return nil
	}
	reader := &receiptReader{Case: c, requests: map[string][]byte{}}
	all := reader.readAll(public)
	if private := c.Private(); len(private) > 0 {
		var work func() receipts
		if private[0].Seal == "" {
			work = func() receipts { return reader.readAll(private) }
		}
		more, _ := probes.Note(c, "seal/private-receipts", work)
		all = append(all, more...)
	}
	for _, wrong := range []receipts{all.with(contradicted), all.where(receipted.padded)} {
		// Once sent, they are among the exchanges above.
		if len(wrong) == 1 && !c.Find(retrial(c, retrials-1, false).ID).Sent() {
			c.AskAll(ask.Steps(0, retrials, func(n int) probes.Step { return retrial(c, n, wrong[0].Streamed) })...)
		}
	}
	return all
}

func fromNode(x *probes.Exchange) bool {
	h := x.Last().Header
	return h.Get(seal.ReceiptIDHeader) != "" || h.Get(seal.ReceiptHeader) != ""
}

func showsReceipt(x *probes.Exchange) bool {
	last := x.Last()
	if !fromNode(x) && !bytes.Contains(last.Body, []byte(`"receipt"`)) && !bytes.Contains(last.Body, []byte("anyroute")) {
		return false // without parsing, since this is nearly every lane
	}
	response := seal.ReadResponse(last.Header, last.Body)
	receipt, err := response.Receipt()
	id, _ := response.Promised()
	return receipt != nil || err != nil || id != ""
}

// maxLookups bounds the receipts that are fetched because they did not arrive.
const maxLookups = 4

type receiptReader struct {
	*probes.Case
	lookups int
	// requests holds the first request that each signed receipt came with.
	requests map[string][]byte
}

func (r *receiptReader) readAll(exchanges []*probes.Exchange) (all receipts) {
	for _, x := range exchanges {
		one := receipted{Step: x.Step, Streamed: x.Streamed}
		one.Standing, one.Why, one.Charge = r.read(x)
		if x.Private && !x.Completed() && one.Standing == unchecked {
			one.Why = r.Say("no whole reply came") // an error may quote the prompt
		}
		all = append(all, one)
	}
	return all
}

func (r *receiptReader) read(x *probes.Exchange) (standing, string, *signedCharge) {
	last := x.Last()
	switch {
	case !x.Accepted() || last.Failure != "":
		return unchecked, r.Trouble(x), nil
	case last.Masked:
		return unchecked, r.Say("the answer held the credential, and was changed to hide it"), nil
	}
	e := seal.Evidence{Request: last.RequestBody, Response: seal.ReadResponse(last.Header, last.Body)}
	var err error
	if e.Receipt, err = e.Response.Receipt(); err != nil {
		return irregular, err.Error(), nil
	}
	if e.Receipt == nil && x.Reply().Error == nil {
		e.Receipt = r.lookUp(x, e.Response)
	}
	switch {
	case e.Receipt == nil && !x.Completed():
		return unchecked, r.Trouble(x), nil
	case e.Receipt == nil && x.Dialect != wire.Chat:
		return unchecked, r.Say("no receipt came in this protocol"), nil
	case e.Receipt == nil:
		return irregular, r.Say("no receipt came, although other replies have one"), nil
	}
	v := &seal.Verifier{Keys: r.Pins.ReceiptKeys}
	if err := r.findKeys(v, &e); err != nil {
		return unchecked, r.Say("the signing key could not be read: %s", strings.ReplaceAll(err.Error(), laneRoot, "")), nil
	}
	return r.judge(x, v, e)
}

// lookUp fetches the receipt that a reply promised and did not deliver, as when its stream was cut.
func (r *receiptReader) lookUp(x *probes.Exchange, response *seal.Response) *seal.Receipt {
	id, node := response.Promised()
	if id == "" || len(id) > 200 || strings.Trim(id, ".") == "" || x.Private || r.lookups == maxLookups {
		return nil
	}
	r.lookups++
	// A node gives a receipt only to the key that earned it.
	step := evidenceStep(r.Case, seal.ReceiptPath(node)+url.PathEscape(id))
	step.ID, step.Anonymous = evidenceSteps+"receipt/"+x.Step, !node
	answer := r.Ask(step)
	receipt, err := seal.ParseReceipt(answer.Last().Body)
	if err != nil || !answer.Accepted() || answer.Last().Masked {
		return nil
	}
	return receipt
}

// findKeys takes a node's key from its attestation, and a router's from its key set, unless keys are pinned.
func (r *receiptReader) findKeys(v *seal.Verifier, e *seal.Evidence) (err error) {
	switch {
	case len(v.Keys) > 0:
	case e.Receipt.FromNode():
		e.Node, err = seal.FetchBoot(context.Background(), laneFetch(r.Case), laneRoot)
	default:
		v.Keys, err = seal.Router{Fetch: laneFetch(r.Case), Base: laneRoot}.Keys(context.Background())
	}
	return err
}

// judge keeps "contradicted" for what no honest relay explains.
func (r *receiptReader) judge(x *probes.Exchange, v *seal.Verifier, e seal.Evidence) (standing, string, *signedCharge) {
	checks := v.VerifyReceipt(context.Background(), e)
	if checks.Get(seal.CheckSignature).Outcome == evidence.Passed {
		first, seen := r.requests[e.Receipt.ID()]
		if !seen {
			r.requests[e.Receipt.ID()] = e.Request
		} else if !bytes.Equal(first, e.Request) && checks.Get(seal.CheckRequest).Outcome != evidence.Passed {
			return contradicted, r.Say("the receipt was replayed from another request"), nil
		}
	}
	failure, failed := checks.Failure()
	if failure.Name == seal.CheckRequest {
		// A relay may rename the model. A receipt for another exchange misses the response too.
		e.Request = nil
		if v.VerifyReceipt(context.Background(), e).Get(seal.CheckResponse).Outcome == evidence.Failed {
			return contradicted, failure.Why, nil
		}
	}
	chained, _ := e.Response.Promised()
	switch {
	case failure.Name == seal.CheckTokens, !failed && checks.Require(seal.CheckRequest, seal.CheckResponse) == evidence.Passed:
		return verified, "", chargeOf(x, e, checks)
	case !failed:
		i := slices.IndexFunc(checks, func(c evidence.Check) bool { return c.Outcome == evidence.NotChecked && c.Warning })
		return unchecked, checks[max(i, 0)].Why, nil
	case checks.Get(seal.CheckClaims).Warning && !x.Completed():
		return unchecked, checks.Get(seal.CheckClaims).Why, nil // what was sent last may not have arrived
	case failure.Name == seal.CheckChain && chained == "":
		return irregular, r.Say("the text is as signed, but the stream's events were written again without their chain"), nil
	case failure.Name == seal.CheckSignature, failure.Name == seal.CheckResponse, failure.Name == seal.CheckChain:
		return contradicted, failure.Why, nil
	}
	return irregular, failure.Why, nil
}

func chargeOf(x *probes.Exchange, e seal.Evidence, checks evidence.Checks) *signedCharge {
	usage, reported := x.Usage()
	if !reported {
		return nil
	}
	charge := &signedCharge{Reported: usage, Counts: checks.Get(seal.CheckTokens)}
	if prompt, completion, _ := e.Receipt.Tokens(); charge.Counts.Outcome == evidence.Failed {
		u := e.Response.Usage()
		charge.Excess = u.Prompt >= prompt.High || u.Completion >= completion.High
	}
	if cost, rounding, ok := e.Receipt.Cost(); ok {
		charge.Cost, charge.Rounding = &cost, rounding
	}
	return charge
}
