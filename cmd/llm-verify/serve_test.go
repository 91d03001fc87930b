package main

import (
	"testing"

	"github.com/llmverify/llm-verify/internal/market"
)

func TestServe(t *testing.T) { runScripts(t, "serve", nil) }

func TestServeFlagsDefaultToThePolicy(t *testing.T) {
	parsed, err := newParser(&cli{}).Parse([]string{"serve"})
	check(t, err)
	if c := parsed.Selected().Target.Addr().Interface().(*serveCmd); c.Policy != market.DefaultPolicy() || c.Workers != market.DefaultWorkers {
		t.Errorf("the flags default to %+v", c)
	}
}
