package billing

import (
	"encoding/json"
	"math"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
)

// A Summary sets the measured requests' billed tokens beside their true ones.
type Summary struct {
	// Rounds is always empty. The Rust llm-verify's reports have it.
	Rounds       []struct{} `json:"rounds"`
	Method       string     `json:"method"`
	BilledInput  int64      `json:"billed_input"`
	BilledOutput int64      `json:"billed_output"`
	HonestInput  int64      `json:"honest_input"`
	HonestOutput int64      `json:"honest_output"`
	// InputRatio and OutputRatio are billed tokens for each true one, and 0 if not measured.
	InputRatio  float64 `json:"input_ratio"`
	OutputRatio float64 `json:"output_ratio"`
	// The costs are exact decimals, and 0 without a price in dollars.
	BilledCost    json.Number `json:"billed_cost_usd"`
	HonestCost    json.Number `json:"honest_cost_usd"`
	CostRatio     float64     `json:"cost_ratio"`
	PricingSource string      `json:"pricing_source"`
	Anomalies     []string    `json:"anomalies"`

	// Offset is the input that one request is billed for beyond its own text, by our estimate.
	Offset int64 `json:"offset"`
	// Input holds the tokens added to a prompt, and Output the visible tokens of a reply.
	Input  []Point `json:"input_points,omitempty"`
	Output []Point `json:"output_points,omitempty"`
}

// Summarise adds up what the billing probes measured.
func Summarise(c *probes.Case) Summary {
	s := Summary{
		Rounds: []struct{}{}, Anomalies: []string{}, BilledCost: "0", HonestCost: "0",
		Method: c.Say("whole-number slope for input; replies sent back as input for output"), PricingSource: c.Say("no known price"),
	}
	in := readInput(c)
	if in.slope == unread {
		return s
	}
	s.Input, s.InputRatio, s.Offset = in.points, ratio(in.multiplier), max(0, readOffset(c, in).tokens)
	s.BilledInput, s.HonestInput = total(in.points, in.multiplier != 1)
	if in.measures() {
		if out := readOutput(c, in); out.surplus != unmeasured {
			s.Output, s.OutputRatio = out.points, ratio(out.multiplier)
			s.BilledOutput, s.HonestOutput = total(out.points, out.multiplier != 1)
		}
	}
	s.CostRatio = ratio(float64(s.BilledInput+s.BilledOutput) / float64(s.HonestInput+s.HonestOutput))
	if c.Rates == nil {
		return s
	}
	billed := c.Rates.Cost(meter.Usage{Input: s.BilledInput, Output: s.BilledOutput})
	honest := c.Rates.Cost(meter.Usage{Input: s.HonestInput, Output: s.HonestOutput})
	s.PricingSource = c.Say("list price in %s", c.Rates.Currency)
	if honest.IsPositive() {
		s.CostRatio = billed.DivRound(honest, 4).InexactFloat64()
	}
	if c.Rates.Currency == "USD" {
		s.BilledCost, s.HonestCost = json.Number(billed.String()), json.Number(honest.String())
	}
	return s
}

// total adds up points. Unless the counts were shown to be wrong, the billed ones are the true ones.
func total(points []Point, wrong bool) (billed, honest int64) {
	for _, p := range points {
		billed, honest = billed+p.Billed, honest+p.True
	}
	if !wrong {
		honest = billed
	}
	return billed, honest
}

func ratio(x float64) float64 {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return 0
	}
	return math.Round(x*1e4) / 1e4
}
