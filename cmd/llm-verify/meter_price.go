package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/wire"
)

// meterModels says where facts and prices come from.
type meterModels struct {
	Model  string `placeholder:"NAME" help:"Model of every line (default: the one that each names)."`
	Prices string `placeholder:"FILE" help:"Contract file or genai-prices feed (default: built-in list prices)."`

	table *meter.Prices
}

func (m *meterModels) load() error {
	if m.Prices == "" {
		m.table = meter.Builtin()
		return nil
	}
	f, err := os.Open(m.Prices)
	if err != nil {
		return err
	}
	defer f.Close()
	if m.table, err = meter.ReadPrices(f); err != nil {
		return fmt.Errorf("%s: %w", m.Prices, err)
	}
	return nil
}

// meterBilling is what price and settle share.
type meterBilling struct {
	Provider string `placeholder:"NAME" help:"Seller to look up in the genai-prices feed (default: by each line's url or provider)."`
	At       string `placeholder:"DATE" help:"Time to price at (default: each line's own, or now)."`
	Tier     string `placeholder:"NAME" help:"Service tier for replies that state none, such as batch."`

	at time.Time
}

func (b *meterBilling) prepare(table *meter.Prices) (err error) {
	if b.Provider != "" && table.From(b.Provider) == table {
		return fmt.Errorf("--provider %q is not in the prices; it needs --prices with the genai-prices feed", b.Provider)
	}
	b.Tier = strings.ToLower(strings.TrimSpace(b.Tier))
	if b.At != "" {
		if b.at, err = meter.ParseTime(b.At); err != nil {
			return fmt.Errorf("--at: %w", err)
		}
	}
	return nil
}

// A costLine is a charge whose cost may be null.
type costLine struct {
	Cost     *decimal.Decimal `json:"cost"`
	Currency string           `json:"currency,omitempty"`
	Model    string           `json:"model,omitempty"` // the name that was priced
	Credits  int64            `json:"credits,omitempty"`
	Long     int64            `json:"long_context,omitempty"`
	Lines    []meter.Line     `json:"lines,omitempty"`
	Passes   []costLine       `json:"passes,omitempty"` // inside Cost
	Notes    []string         `json:"notes,omitempty"`
}

// cost prices usage and passes under the first of the names that has a price.
func (b *meterBilling) cost(table *meter.Prices, r *meter.Record, reply *wire.Reply, u meter.Usage, passes []meter.Pass, names ...string) (costLine, error) {
	at, err := r.When(reply, time.Now())
	if err != nil && b.at.IsZero() {
		return costLine{}, err
	}
	table, at = table.From(b.Provider, r.URL, r.Provider), cmp.Or(b.at, at)
	u.ServiceTier = cmp.Or(u.ServiceTier, b.Tier)
	var unpriced error
	for _, name := range names {
		if name == "" {
			continue
		}
		rates, err := table.Rates(name, at)
		if err != nil {
			unpriced = cmp.Or(unpriced, err)
			continue
		}
		charge := rates.Itemise(u)
		line := costLine{&charge.Cost, charge.Currency, name, charge.Credits, charge.LongContext, charge.Lines, nil, charge.Notes}
		if u.Ambiguous != "" {
			line.Notes = append(line.Notes, u.Ambiguous)
		}
		for _, p := range passes {
			pass, err := b.cost(table, r, reply, p.Usage, nil, cmp.Or(p.Model, name))
			if err != nil {
				return costLine{}, fmt.Errorf("%s pass: %w", p.Kind, err)
			}
			charge.Cost, line.Credits, line.Passes = charge.Cost.Add(*pass.Cost), line.Credits+pass.Credits, append(line.Passes, pass)
		}
		return line, nil
	}
	return costLine{}, cmp.Or(unpriced, errors.New("the line names no model: give --model"))
}

type meterPriceCmd struct {
	meterInput
	meterModels
	meterBilling
}

type priceLine struct {
	answerHead
	costLine
}

func (c *meterPriceCmd) Run(ctx context.Context, con *console) error {
	if err := c.load(); err != nil {
		return err
	}
	if err := c.prepare(c.table); err != nil {
		return err
	}
	return c.answerEach(ctx, con, func(r *meter.Record, unread error) any {
		line := priceLine{answerHead: answerHead{ID: r.ID}}
		reply, u, err := recordedUsage(r, unread)
		if err == nil {
			line.costLine, err = c.cost(c.table, r, reply, u, meter.ReadPasses(reply), cmp.Or(c.Model, reply.Model), cmp.Or(c.Model, r.Model))
		}
		if err != nil {
			line.Reason = err.Error()
		}
		return line
	})
}
