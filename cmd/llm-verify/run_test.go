package main

import (
	"net/http/httptest"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/internal/testenv"
)

const laneKey = "sk-test-4f9c2a71d03b5e68"

// startLane is the script command "lane VARIABLE MODEL BEHAVIOUR...". It serves
// a simulated lane that wants the key in $KEY, and puts its address in the variable.
func startLane(ts *testscript.TestScript, _ bool, args []string) {
	lane, err := sim.New(sim.Config{Model: args[1], Key: laneKey, Behaviours: args[2:], Seed: 1, CheapModel: "small"})
	ts.Check(err)
	server := httptest.NewServer(lane)
	ts.Defer(server.Close)
	ts.Setenv(args[0], server.URL)
	ts.Setenv("KEY", laneKey)
}

func TestRunScripts(t *testing.T) { runScripts(t, "run", nil) }

func TestRustCommandLinesAndFiltersWork(t *testing.T) {
	testenv.Program(t, "jq")
	runScripts(t, "rust", nil)
}
