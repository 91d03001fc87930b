package tensorseed_test

import (
	"context"
	"log"
	"net/http"
	"time"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
	"github.com/llmverify/llm-verify/evidence/tensorseed/trust"
)

// A gateway checks a claim when the lane is listed, and then every response.
func ExampleTransport() {
	const listed = "https://llm.example.com/v1"
	ctx, fetch := context.Background(), evidence.Over(nil)
	pins, err := trust.Load("verifier.toml")
	if err != nil {
		log.Fatal(err)
	}
	doc, err := tensorseed.FetchClaim(ctx, fetch, listed)
	if err != nil {
		log.Fatal(err)
	}
	report := tensorseed.CheckClaim(ctx, doc, tensorseed.ClaimCheck{
		Fetch: fetch, ExpectURL: listed,
		Catalog: func(ctx context.Context, name string) (*catalog.Catalog, error) {
			return pins.Sync(ctx, name, time.Now())
		},
	}, time.Now())
	if report.Verdict() != tensorseed.Pass {
		log.Fatal(report.Checks)
	}

	client := &http.Client{Transport: &tensorseed.Transport{Verifier: tensorseed.NewVerifier(report.Claim, report.Known.Lists...)}}
	resp, err := client.Get(listed + "/models")
	if err != nil {
		log.Fatal(tensorseed.LabelOf(err), err)
	}
	defer resp.Body.Close()
}
