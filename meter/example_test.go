package meter_test

import (
	"fmt"
	"log"
	"time"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/wire"
)

func Example() {
	reply := wire.ParseReply(wire.Anthropic, 200, []byte(`{"type": "message", "model": "claude-sonnet-4-5-20250929",
		"usage": {"input_tokens": 3, "cache_creation_input_tokens": 12304, "output_tokens": 550}}`))
	usage, _ := meter.ReadUsage(reply)

	rates, err := meter.Builtin().Rates(reply.Model, time.Now())
	if err != nil {
		log.Fatal(err)
	}
	charge := rates.Itemise(usage)
	for _, line := range charge.Lines {
		fmt.Println(line.Bucket, line.Count, line.Amount)
	}
	fmt.Println(charge.Cost, charge.Currency)
	// Output:
	// input 3 0.000009
	// cache_write 12304 0.04614
	// output 550 0.00825
	// 0.054399 USD
}

func ExampleCounter_Request() {
	request := &wire.Request{Messages: wire.UserText("What is the capital of France?")}
	for _, model := range []string{"gpt-4o", "claude-sonnet-4-5"} {
		counter := meter.Counter{Model: meter.Lookup(model)}
		c := counter.Request(request)
		fmt.Println(c.Tokens, c.Source, c.Low, c.High)
	}
	// Output:
	// 14 exact 14 14
	// 14 estimated 12 18
}

func ExampleSettle() {
	counter := meter.Counter{Model: meter.Lookup("gpt-4o")}
	ours := counter.Request(&wire.Request{Messages: wire.UserText("What is the capital of France?")})

	s := meter.Settle(meter.Usage{Input: 420, Output: 100}, ours, new(int64(500)))
	fmt.Println(s.Usage.Input, s.Usage.Output, s.PromptCapped, s.Deviation.Flagged)
	// Output: 42 10 true true
}
