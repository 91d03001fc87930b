package main

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/goccy/go-yaml"

	"github.com/llmverify/llm-verify/internal/testenv"
)

type action struct {
	Inputs map[string]struct{ Default string }
	Runs   struct {
		Steps []struct {
			ID    string            `yaml:"id,omitempty"`
			Shell string            `yaml:"shell"`
			Env   map[string]string `yaml:"env"`
			Run   string            `yaml:"run"`
		}
	}
}

func readAction(t *testing.T) (a action, source []byte) {
	source, err := os.ReadFile("../../action.yml")
	check(t, err)
	check(t, yaml.Unmarshal(source, &a))
	return a, source
}

// ciExamples returns the GitHub and the GitLab example in the docs.
func ciExamples(t *testing.T) (github, gitlab string) {
	page, err := os.ReadFile("../../docs/ci.md")
	check(t, err)
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	return blocks[0][1], blocks[1][1]
}

func TestActionlint(t *testing.T) {
	actionlint := testenv.Program(t, "actionlint")
	testenv.Program(t, "shellcheck") // without it, actionlint passes over the scripts
	a, source := readAction(t)
	for _, step := range a.Runs.Steps {
		if strings.Contains(step.Run, "${{") {
			t.Errorf("an expression is pasted into a script:\n%s", step.Run)
		}
	}
	// Of an action, actionlint reads only the inputs and outputs, so the steps are also given to it as a workflow.
	type object = map[string]any
	inputs := object{}
	for name := range a.Inputs {
		inputs[name] = object{"type": "string"}
	}
	steps, err := yaml.Marshal(object{
		"on":   object{"workflow_call": object{"inputs": inputs}},
		"jobs": object{"action": object{"runs-on": "ubuntu-latest", "steps": a.Runs.Steps}},
	})
	check(t, err)
	example, _ := ciExamples(t)
	cmd := exec.CommandContext(t.Context(), actionlint)
	cmd.Dir = t.TempDir()
	check(t, os.CopyFS(cmd.Dir, fstest.MapFS{
		".git/HEAD":                     {},
		"action.yml":                    {Data: source},
		".github/workflows/steps.yml":   {Data: steps},
		".github/workflows/example.yml": {Data: regexp.MustCompile(`llmverify/llm-verify@\S+`).ReplaceAll([]byte(example), []byte("./"))},
	}))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestGitLabExample(t *testing.T) {
	var jobs map[string]struct {
		Script    []string
		Artifacts struct{ Reports struct{ JUnit string } }
	}
	_, example := ciExamples(t)
	check(t, yaml.Unmarshal([]byte(example), &jobs))
	dir := t.TempDir()
	newDocReader(t, dir).follow(strings.Join(jobs["audit"].Script, "\n"))
	_, err := os.ReadFile(filepath.Join(dir, jobs["audit"].Artifacts.Reports.JUnit))
	check(t, err)
}

// TestActionSteps runs the action's steps as a runner does.
func TestActionSteps(t *testing.T) {
	bash, program := testenv.Program(t, "bash"), testenv.Program(t, "llm-verify")
	testenv.Program(t, "jq")
	testenv.Program(t, "curl")
	a, _ := readAction(t)
	releases := serveReleases(t, "#!/bin/sh\nexec '"+program+"' \"$@\"\n")
	const code = "$(touch ran)`touch ran`\"; touch ran; '"
	for name, c := range map[string]struct {
		behaviours []string
		inputs     map[string]string
		output     string
	}{
		"honest":      {nil, map[string]string{"fail-on": "fail, watch", "args": "--only=token_recount\n\n  --header=X-Note: " + code + "\n"}, "exit-code=0\noutcome=pass\n"},
		"padded":      {[]string{"pad-input=1.1"}, map[string]string{"args": "--only=token_recount", "reports": "-my reports"}, "exit-code=2\noutcome=fail\n"},
		"wrong input": {nil, map[string]string{"depth": code}, "exit-code=4\n"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, temp := t.TempDir(), t.TempDir()
			check(t, os.WriteFile(filepath.Join(dir, ".env"), []byte("LLM_VERIFY_API_KEY=another\n"), 0o600))
			inputs := map[string]string{"model": "gpt-4.1", "api-key": laneKey}
			for name, input := range a.Inputs {
				inputs[name] += input.Default
			}
			maps.Copy(inputs, c.inputs)
			inputs["base-url"] = newDocReader(t, dir).simulate(append([]string{"simulate", "--key", laneKey}, c.behaviours...))
			read := func(path ...string) string {
				data, _ := os.ReadFile(filepath.Join(path...))
				return string(data)
			}
			var out []byte
			var err error
			for _, step := range a.Runs.Steps {
				check(t, err)
				cmd := exec.CommandContext(t.Context(), bash, "--noprofile", "--norc", "-eo", "pipefail", "-c", step.Run)
				cmd.Dir, cmd.Env = dir, []string{
					"PATH=" + strings.ReplaceAll(read(temp, "path"), "\n", ":") + os.Getenv("PATH"), "HOME=" + temp, "LLM_VERIFY_RELEASES_URL=" + releases,
					"RUNNER_TEMP=" + temp, "GITHUB_ACTION_PATH=" + testenv.Root(t),
					"GITHUB_PATH=" + temp + "/path", "GITHUB_OUTPUT=" + temp + "/output", "GITHUB_STEP_SUMMARY=" + temp + "/summary",
				}
				for name, value := range step.Env {
					cmd.Env = append(cmd.Env, name+"="+inputs[strings.TrimSuffix(strings.TrimPrefix(value, "${{ inputs."), " }}")])
				}
				out, err = cmd.CombinedOutput()
			}
			if got := read(temp, "output"); got != c.output || (err == nil) != (name == "honest") {
				t.Errorf("outputs %q and %v, want %q\n%s", got, err, c.output, out)
			}
			if summary := read(temp, "summary"); summary != read(dir, inputs["reports"], "report.md") || (summary != "") != strings.Contains(c.output, "outcome") {
				t.Errorf("the job's summary is %q", summary)
			}
			if _, err := os.Stat(filepath.Join(dir, "ran")); err == nil {
				t.Error("an input was run as code")
			}
		})
	}
}
