package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/llmverify/llm-verify/internal/testenv"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/probes/suite"
)

const generatedNote = "<!-- Generated: UPDATE_GOLDEN=1 go test ./cmd/llm-verify -run Page -->\n\n"

const probesIntroduction = `# Probes

A probe asks one question about a lane. ´--only´, ´--skip´ and ´--require´ take its id, its step or its group, and
´llm-verify probes´ lists what a selection would run.

| Basis | The most that the probe can do |
|---|---|
| proof | Fail the lane on exact arithmetic or a contradiction, seen again on fresh requests |
| statistic | Fail the lane at a stated [error rate](methods.md) |
| hint | Warn, or lower the score. It never accuses |
`

func TestProbesPage(t *testing.T) {
	var page strings.Builder
	page.WriteString(generatedNote + strings.ReplaceAll(probesIntroduction, "´", "`"))
	all := append(suite.All(), reference.Likeness)
	for _, group := range probes.Groups() {
		members := slices.DeleteFunc(slices.Clone(all), func(p probes.Probe) bool { return p.Group != group })
		fmt.Fprintf(&page, "\n## Group `%s`\n\n| Probe | Checks | Basis | Weight | Also in |\n|---|---|---|---|---|\n", group)
		for _, p := range members {
			weight, in := fmt.Sprint(p.Weight), []string{}
			if p.Neutral {
				weight = "not scored"
			}
			if p.Turbo {
				in = append(in, "`--turbo`")
			}
			if p.Model {
				in = append(in, "`--model-only`")
			}
			if p.ID == reference.Likeness.ID {
				in = []string{"only `compare`"}
			}
			fmt.Fprintf(&page, "| [`%s`](#%[1]s) | %s | %s | %s | %s |\n", p.ID, p.Title, cmp.Or(p.Basis, probes.Hint), weight, strings.Join(in, ", "))
		}
		for _, p := range members {
			fmt.Fprintf(&page, "\n### `%s`\n\n%s\n\n", p.ID, p.About)
			if p.Remedy != "" {
				fmt.Fprintf(&page, "**Remedy.** %s\n\n", p.Remedy)
			}
			fmt.Fprintf(&page, "Version %d, step `%s`.\n", p.Version, p.Selector())
		}
	}
	testenv.Golden(t, "../../docs/probes.md", page.String())
}

const commandsIntroduction = `# Commands

´llm-verify COMMAND --help´ prints the same, and ´llm-verify --version´ the version. The [exit codes](audit.md#verdicts-and-exit-codes)
are those of every command except [´tensorseed´](tensorseed.md).

| Command | Does |
|---|---|
`

func TestCommandsPage(t *testing.T) {
	var page strings.Builder
	page.WriteString(generatedNote + strings.ReplaceAll(commandsIntroduction, "´", "`"))
	commands := newParser(&cli{}).Model.Children
	for _, c := range commands {
		fmt.Fprintf(&page, "| [`%s`](#%[1]s) | %s |\n", c.Name, helpCell(c.Help))
	}
	for _, c := range commands {
		writeCommand(&page, c, c.Name)
	}
	testenv.Golden(t, "../../docs/commands.md", page.String())
}

func writeCommand(page *strings.Builder, c *kong.Node, path string) {
	if c.Hidden {
		return
	}
	fmt.Fprintf(page, "\n%s `%s`\n\n%s\n", strings.Repeat("#", min(3, 2+strings.Count(path, " "))), path, helpCell(c.Help))
	if c.Detail != "" {
		fmt.Fprintf(page, "\n%s\n", helpCell(c.Detail))
	}
	if len(c.Aliases) > 0 {
		fmt.Fprintf(page, "\nAlso spelt `%s`.\n", strings.Join(c.Aliases, "`, `"))
	}
	heading := ""
	row := func(group, name string, v *kong.Value) {
		if group != heading {
			heading = group
			fmt.Fprintf(page, "\n| %s | Meaning |\n|---|---|\n", group)
		}
		help := kong.DefaultHelpValueFormatter(v)
		if v.Flag != nil && v.Required {
			help += " Required."
		}
		fmt.Fprintf(page, "| `%s` | %s |\n", strings.ReplaceAll(name, "|", `\|`), helpCell(help))
	}
	for _, argument := range c.Positional {
		row("Argument", argument.Summary(), argument)
	}
	for _, f := range c.Flags {
		if group := cmp.Or(f.Group, &kong.Group{Title: "Flag"}); !f.Hidden {
			row(group.Title, f.String(), f.Value)
		}
	}
	for _, child := range c.Children {
		writeCommand(page, child, path+" "+child.Name)
	}
}

var flagOrVariable = regexp.MustCompile(`--[a-z][a-z0-9-]*|\$[A-Z][A-Z0-9_]+`)

// helpCell turns help, which is plain text, into Markdown that fits a table.
func helpCell(help string) string {
	return flagOrVariable.ReplaceAllString(strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`).Replace(help), "`$0`")
}
