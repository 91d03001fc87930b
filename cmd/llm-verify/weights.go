package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/weights"
	"github.com/llmverify/llm-verify/probes"
)

type weightsCmd struct {
	Digest weightsDigestCmd `cmd:"" help:"Hash a model's files as a node does."`
	Check  weightsCheckCmd  `cmd:"" help:"Examine the digest that a node publishes."`
}

type hubFlag struct {
	Hub string `placeholder:"URL" env:"HF_ENDPOINT" default:"https://huggingface.co" help:"Hugging Face (the default), or a mirror of it."`
}

type weightsCheckCmd struct {
	Address string      `arg:"" help:"The node's address."`
	Model   string      `placeholder:"ID" help:"The model to examine (default: the node's only one)."`
	Peer    []string    `placeholder:"URL" sep:"none" help:"Another node that serves the model. Repeatable."`
	Hub     hubFlag     `embed:""`
	NoHub   bool        `help:"Do not ask the source repository."`
	Output  adviceFlags `embed:""`
	TDX     tdxFlags    `embed:"" group:"A confidential node"`
}

func (c *weightsCheckCmd) Run(ctx context.Context, con *console) error {
	root, err := evidence.Root(c.Address)
	if err != nil {
		return err
	}
	k := &weights.Checker{Fetch: evidence.Over(nil)}
	if k.Peers, err = parseEach("--peer", c.Peer, evidence.Root); err != nil {
		return err
	}
	if k.TDX, err = c.TDX.verifier(ctx); err != nil {
		return err
	}
	if !c.NoHub {
		hub, err := hubAt(c.Hub.Hub)
		if err != nil {
			return err
		}
		k.Hub, k.Cards = hub, hub.Card
	}
	model := strings.TrimSpace(c.Model)
	if model == "" {
		if model, err = onlyModel(ctx, k.Fetch, root); err != nil {
			return err
		}
	}
	r, err := k.Check(ctx, root, model)
	if err != nil {
		return unreachable("the node's digest", err)
	}
	if !c.Output.JSON {
		printChecks(con.out, r.Checks, weightsConclusion(r))
	} else if err := printJSON(con.out, struct {
		Schema int `json:"schema_version"`
		*weights.Report
	}{evidenceSchema, r}); err != nil {
		return err
	}
	if r.Outcome == evidence.NotChecked && r.Offer.Digest == "" {
		return gate(r.Outcome)
	}
	return c.Output.exit(r.Outcome == evidence.Failed)
}

func weightsConclusion(r *weights.Report) string {
	switch failure, failed := r.Checks.Failure(); {
	case failed:
		return "WATCH: contradicted at " + failure.Name + ". A digest is advice, and rejects nobody."
	case r.Outcome == evidence.Passed:
		return "PASSED: allowed software on verified hardware reports the source's own bytes."
	case r.Offer.Digest == "":
		return "NOT CHECKED: the node publishes no digest for this model."
	}
	return "NOT CONTRADICTED: the digest is the operator's own word, and clears nobody."
}

func onlyModel(ctx context.Context, fetch evidence.Fetch, root string) (string, error) {
	details, err := weights.FetchDetails(ctx, fetch, root, "")
	switch {
	case err != nil:
		return "", unreachable("the node's details", err)
	case len(details.Models) == 0:
		return "", unreachable("a model", errors.New("the node lists none"))
	case len(details.Models) == 1:
		return details.Models[0].ID, nil
	}
	var ids []string
	for _, m := range details.Models {
		ids = append(ids, m.ID)
	}
	return "", fmt.Errorf("give --model: the node lists %d (%s)", len(ids), probes.Excerpt(strings.Join(ids, ", ")))
}
