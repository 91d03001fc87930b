package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/llmverify/llm-verify/internal/testenv"
)

func TestShellsComplete(t *testing.T) {
	// Each script loads the completion, and asks the shell what may end the line $LINE.
	for shell, script := range map[string]string{
		"bash": `eval "$(llm-verify completion bash)"; set -- $(complete -p llm-verify); COMP_LINE=$LINE eval "${*: -2}"`,
		"zsh": `eval "$(llm-verify completion zsh)"; set -- ${=_comps[llm-verify]}; [[ $1 == _bash_complete ]] &&
			COMP_LINE=$LINE ${@[-1]}`,
		"fish": `llm-verify completion fish | source; complete -C $LINE`,
	} {
		t.Run(shell, func(t *testing.T) {
			path, home := testenv.Program(t, shell), t.TempDir()
			for line, want := range map[string]string{
				"llm-verify rep":              "replay",
				"llm-verify --base":           "--base-url",
				"llm-verify meter ":           "count",
				"llm-verify meter price --pr": "--prices",
				"llm-verify --depth fo":       "forensic",
				"llm-verify run --only model": "model_echo",
			} {
				cmd := exec.CommandContext(t.Context(), path, "-c", script)
				cmd.Dir, cmd.Env = home, append(cmd.Environ(), "HOME="+home, "LINE="+line)
				out, err := cmd.CombinedOutput()
				if err != nil || !slices.Contains(strings.Fields(string(out)), want) {
					t.Errorf("%q gives %q (%v), want %s among them", line, out, err, want)
				}
			}
		})
	}
}
