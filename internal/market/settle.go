package market

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/internal/market/store"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/wire"
)

// A Sale is one request that a lane answered.
type Sale struct {
	ID       string          `json:"id" minLength:"1" maxLength:"200" doc:"Your own id of the request. It is settled once, however often it is sent."`
	Lane     string          `json:"lane" minLength:"1" maxLength:"100" pattern:"^[a-z0-9_]+$"`
	Request  json.RawMessage `json:"request" doc:"The request's body."`
	Response json.RawMessage `json:"response_body" doc:"The reply's body: JSON, or a string that holds an event stream."`
	Protocol string          `json:"protocol,omitempty" enum:"openai,responses,anthropic,gemini" doc:"Told from the bodies if it is left out."`
	Budget   *int64          `json:"budget,omitempty" minimum:"0" doc:"The output tokens authorised. The default is the request's own limit."`
	Run      string          `json:"run,omitempty" maxLength:"100" pattern:"^[a-z0-9_]+$" doc:"The X-Verify-Run header, if the request had one. A gate's requests settle at zero."`
}

// A Settlement is what a seller is paid for a sale.
type Settlement struct {
	ID   string    `json:"id"`
	Lane string    `json:"lane"`
	At   time.Time `json:"at"`
	meter.Settlement
	Reported meter.Usage `json:"reported"`
	Counted  meter.Count `json:"counted"`
	Cost     *string     `json:"cost" doc:"An exact decimal. It is null, never zero, for a model with no price."`
	Currency string      `json:"currency,omitempty"`
}

// Settle meters a sale and records it. Given the same sale again, it returns the first result.
func (s *Service) Settle(ctx context.Context, sale Sale) (_ *Settlement, created bool, err error) {
	if err := checkNames("id", sale.ID); err != nil {
		return nil, false, err
	}
	e := &entry{digest: sale.digest()}
	if e.Settlement, err = s.meter(ctx, &sale); err != nil {
		return nil, false, err
	}
	if err := s.record(e); err != nil {
		return nil, false, err
	}
	if e.created {
		s.metrics.settlements.WithLabelValues(map[bool]string{false: "new", true: "deviated"}[e.Deviation.Flagged]).Inc()
		if sale.Run == "" {
			// The sale is on disk, and a lost chance of a sample is no reason to send it again.
			if err := s.ReportTraffic(ctx, []Traffic{{sale.Lane, 1}}); err != nil {
				s.cfg.Log.Warn("traffic was not counted", "lane", sale.Lane, "error", err)
			}
		}
		return e.Settlement, true, nil
	}
	s.metrics.settlements.WithLabelValues("repeated").Inc()
	var first Settlement
	var digest []byte
	if err := s.db.QueryRowContext(ctx, `SELECT digest, data FROM settlements WHERE id = $1`, sale.ID).Scan(&digest, store.JSON{Of: &first}); err != nil {
		return nil, false, err
	}
	if !bytes.Equal(digest, e.digest) {
		return nil, false, conflict("a different sale was already settled under this id")
	}
	return &first, false, nil
}

// digest leaves out the spaces between JSON tokens, which a retry may write in another way.
func (sale *Sale) digest() []byte {
	h := sha256.New()
	_ = json.NewEncoder(h).Encode(sale) // it was JSON a moment ago
	return h.Sum(nil)[:16]
}

// Settlement returns what a sale was settled at.
func (s *Service) Settlement(ctx context.Context, id string) (*Settlement, error) {
	settled, err := store.One[Settlement](ctx, s.db, `SELECT data FROM settlements WHERE id = $1`, id)
	return settled, found(err, "settlement")
}

func (s *Service) meter(ctx context.Context, sale *Sale) (*Settlement, error) {
	model, err := s.modelOf(ctx, sale.Lane)
	if err != nil {
		return nil, found(err, "lane")
	}
	record, err := meter.ReadRecord(fmt.Appendf(nil, `{"dialect":%q,"request":%s,"response_body":%s}`, sale.Protocol, sale.Request, sale.Response))
	if err != nil {
		return nil, invalid("%v", err)
	}
	record.Model = model // a seller is paid for the model on sale, whatever the bodies name
	reply := record.Reply()
	reported, ok := meter.ReadUsage(reply)
	if !ok {
		return nil, invalid("the reply reports no usage, so there is nothing to settle")
	}
	request, err := wire.DecodeRequest(cmp.Or(record.Dialect, wire.Chat), record.Request)
	if err != nil {
		return nil, invalid("request: %v", err)
	}
	out := &Settlement{ID: sale.ID, Lane: sale.Lane, At: s.Now(), Reported: reported, Counted: record.Counter(s.cfg.Prices, nil).Request(request)}
	out.Settlement = meter.Settle(reported, out.Counted, cmp.Or(sale.Budget, meter.Budget(request)))
	if sale.Run != "" {
		switch r, err := readRun(ctx, s.db, sale.Run); {
		case err != nil:
			return nil, found(err, "run")
		case r.Lane != sale.Lane:
			return nil, invalid("the run is of another lane")
		case r.Kind == Gate:
			out.Cost = new("0")
			return out, nil
		}
	}
	out.price(s.cfg.Prices, model, reply)
	return out, nil
}

func (out *Settlement) price(prices *meter.Prices, model string, reply *wire.Reply) {
	// Further passes are paid for only if the request has something that could have caused them.
	passes := []meter.Pass{{Usage: out.Usage}}
	if len(out.Counted.Unseen) > 0 {
		passes = append(passes, meter.ReadPasses(reply)...)
	}
	var cost decimal.Decimal
	for _, pass := range passes {
		rates, err := prices.Rates(cmp.Or(pass.Model, model), out.At)
		if err != nil {
			out.Currency, out.Note = "", err.Error()
			return
		}
		cost, out.Currency = cost.Add(rates.Cost(pass.Usage)), rates.Currency
	}
	out.Cost = new(cost.String())
}
