package main

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/llmverify/llm-verify/internal/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"llm-verify": main})
}

// runScripts runs the scripts in testdata/dir. Beside testscript's own
// commands they have "exits CODE PROGRAM ARG...", which checks an exit code.
func runScripts(t *testing.T, dir string, setup func(*testscript.Env) error) {
	t.Helper()
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", dir),
		Setup:               setup,
		RequireExplicitExec: true,
		UpdateScripts:       testenv.Updating(),
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "lane": startLane, "expand": expand},
	})
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	got := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := err.(interface{ ExitCode() int })
		if !ok {
			ts.Fatalf("%v", err)
		}
		got = exit.ExitCode()
	}
	if got != want {
		ts.Fatalf("exit code %d, want %d", got, want)
	}
}

// expand fills in the variables in some files.
func expand(ts *testscript.TestScript, _ bool, files []string) {
	for _, name := range files {
		ts.Check(os.WriteFile(ts.MkAbs(name), []byte(os.Expand(ts.ReadFile(name), ts.Getenv)), 0o644))
	}
}
