package main

import (
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func help(grammar any, args []string) string {
	var out strings.Builder
	_, _ = newParser(grammar, kong.Writers(&out, &out), kong.Exit(func(int) {})).Parse(args)
	return out.String()
}

func TestThePrunedGrammarHasEveryCommand(t *testing.T) {
	lines := [][]string{{"--help"}, {"--turbo", "--help"}, {"--help", "meter"}}
	for _, command := range newParser(&cli{}).Model.Children {
		for _, name := range append(command.Aliases, command.Name) {
			lines = append(lines, []string{name, "--help"})
		}
	}
	for _, args := range lines {
		if got, want := help(grammarFor(args), args), help(&cli{}, args); got != want || got == "" {
			t.Errorf("%v prints\n%s\nwant\n%s", args, got, want)
		}
	}
}

// BenchmarkHelp leaves out the packages' init, which GODEBUG=inittrace=1 shows.
func BenchmarkHelp(b *testing.B) {
	args := []string{"--help"}
	for b.Loop() {
		help(grammarFor(args), args)
	}
}
