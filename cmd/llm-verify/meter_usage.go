package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/wire"
)

type meterUsageCmd struct{ meterInput }

type usageLine struct {
	answerHead
	Model string `json:"model,omitempty"`
	meter.Usage
	Passes []meter.Pass `json:"passes,omitempty"`
}

// noUsageLine has null for each count, since absent is not zero.
type noUsageLine struct {
	answerHead
	Input      *int64 `json:"input"`
	CacheRead  *int64 `json:"cache_read"`
	CacheWrite *int64 `json:"cache_write"`
	Output     *int64 `json:"output"`
	Reasoning  *int64 `json:"reasoning"`
}

func (c *meterUsageCmd) Run(ctx context.Context, con *console) error {
	return c.answerEach(ctx, con, func(r *meter.Record, unread error) any {
		reply, u, err := recordedUsage(r, unread)
		if err != nil {
			return noUsageLine{answerHead: answerHead{r.ID, err.Error()}}
		}
		return usageLine{answerHead{ID: r.ID}, reply.Model, u, meter.ReadPasses(reply)}
	})
}

// recordedUsage returns a record's reply and usage, or why it has none.
func recordedUsage(r *meter.Record, unread error) (*wire.Reply, meter.Usage, error) {
	if unread != nil {
		return nil, meter.Usage{}, unread
	}
	reply := r.Reply()
	u, ok := meter.ReadUsage(reply)
	switch {
	case ok:
		return reply, u, nil
	case reply == nil:
		return nil, u, errors.New("there is no response_body")
	case reply.Error != nil:
		return nil, u, fmt.Errorf("the reply is an error (status %d) with no usage", reply.Error.Status)
	case reply.Malformed != "":
		return nil, u, errors.New(reply.Malformed)
	}
	return nil, u, errors.New("the reply reports no usage")
}
