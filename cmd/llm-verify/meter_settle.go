package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/llmverify/llm-verify/meter"
)

type meterSettleCmd struct {
	meterInput
	meterCounting
	meterBilling
	Budget *int64 `placeholder:"TOKENS" help:"Output authorised for lines with no budget of their own (default: each request's limit)."`
}

type settleLine struct {
	answerHead
	meter.Settlement
	Reported meter.Usage  `json:"reported"`
	Counted  *meter.Count `json:"counted"` // null without a request
	Budget   *int64       `json:"budget,omitempty"`
	costLine
}

type noSettleLine struct {
	answerHead
	Settled *meter.Usage `json:"settled"`
	costLine
}

func (c *meterSettleCmd) Run(ctx context.Context, con *console) error {
	if c.Budget != nil && *c.Budget < 0 {
		return errors.New("--budget must not be negative")
	}
	if err := c.load(); err != nil {
		return err
	}
	if err := c.prepare(c.table); err != nil {
		return err
	}
	return c.answerEach(ctx, con, func(r *meter.Record, unread error) any {
		reply, reported, err := recordedUsage(r, unread)
		if err != nil {
			return noSettleLine{answerHead: answerHead{r.ID, err.Error()}}
		}
		line := settleLine{answerHead: answerHead{ID: r.ID}, Reported: reported, Budget: cmp.Or(r.Budget, c.Budget)}
		counted, err := c.count(ctx, r, reply)
		if err != nil {
			counted.note = "the prompt was not checked: " + err.Error()
		} else {
			line.Counted = &counted.count
			line.Budget = cmp.Or(line.Budget, meter.Budget(counted.Request))
		}
		line.Settlement = meter.Settle(reported, counted.count, line.Budget)
		line.Note = cmp.Or(line.Note, counted.note)
		// A seller is paid for the model that was ordered, and for further passes
		// only if the request has something that could have caused them.
		var passes []meter.Pass
		if counted.Request == nil || len(counted.Unseen) > 0 {
			passes = meter.ReadPasses(reply)
		}
		if line.costLine, err = c.cost(c.table, r, reply, line.Usage, passes, cmp.Or(c.Model, r.Model), cmp.Or(c.Model, reply.Model)); err != nil {
			line.Reason = err.Error()
		}
		return line
	})
}
