package ledger_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/llmverify/llm-verify/meter/ledger"
)

func ExampleReconcile() {
	export := strings.NewReader(`date,id,model,prompt_tokens,cache_write_tokens,output_tokens,cost
2026-03-14,a1,claude-sonnet-4-5,12307,12304,550,0.091311
`)
	summary, err := ledger.Reconcile(context.Background(), ledger.Read("march.csv", export, ledger.Layout{}), ledger.Options{
		Each: func(e *ledger.Entry) error {
			fmt.Printf("line %d: %s, %s: charged %s, due %s\n", e.Line, e.Standing, e.Cause, e.Charged, e.Due)
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(summary.Outcome, summary.Overcharged, summary.Currency)
	// Output:
	// line 2: overcharge, cache_twice: charged 0.091311, due 0.054399
	// fail 0.036912 USD
}
