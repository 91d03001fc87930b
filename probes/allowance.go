package probes

import (
	"github.com/shopspring/decimal"
)

// An Allowance bounds one series of like requests. Probes that share the
// series give it the same name, and it is counted once.
type Allowance struct {
	Series string
	// Usual is how many requests an honest lane gets, and Most how many
	// suspicion can buy, the usual ones included.
	Usual, Most int
	// Input and Output bound the tokens of each request, before any room for hidden reasoning.
	Input, Output int
}

// Spend counts what a run used, or may use.
type Spend struct {
	Requests     int   `json:"requests"`
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	// Cost is nil when the model has no known price.
	Cost     *decimal.Decimal `json:"cost,omitempty"`
	Currency string           `json:"currency,omitempty"`
}

// Plus returns the sum of two spends.
func (s Spend) Plus(o Spend) Spend {
	s.Requests += o.Requests
	s.InputTokens += o.InputTokens
	s.OutputTokens += o.OutputTokens
	switch {
	case o.Cost == nil:
	case s.Cost == nil:
		s.Cost, s.Currency = o.Cost, o.Currency
	default:
		s.Cost = new(s.Cost.Add(*o.Cost))
	}
	return s
}
