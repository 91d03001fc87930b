package main

import (
	"fmt"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"

	"github.com/llmverify/llm-verify/probes/suite"
)

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

// Run prints a script that has the shell call this program with COMP_LINE set. File names are left to the shell.
func (c *completionCmd) Run(con *console) error {
	script := "complete -o default -C llm-verify llm-verify"
	switch c.Shell {
	case "zsh":
		script = "(( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }\nautoload -Uz bashcompinit && bashcompinit\n" + script
	case "fish":
		script = `complete -c llm-verify -a '(COMP_LINE=(commandline -cp | string join " ") llm-verify)'`
	}
	_, err := fmt.Fprintln(con.out, script)
	return err
}

// completeLine prints the words that may end the line in COMP_LINE.
func completeLine(parser *kong.Kong) int {
	root, err := kongplete.Command(parser)
	if err != nil {
		return exitUsage
	}
	var names []string
	for _, p := range suite.All() {
		names = append(names, p.ID, string(p.Group))
	}
	for flag, values := range map[string][]string{
		"--depth": {"fast", "balanced", "forensic"}, "--protocol": {"openai", "responses", "anthropic", "gemini"}, "--lang": {"en", "zh"},
		"--only": names, "--skip": names, "--require": names,
	} {
		root.Sub["run"].GlobalFlags[flag] = complete.PredictSet(values...)
	}
	root.Flags = root.Sub["run"].GlobalFlags // run is the default command
	completer := complete.New(parser.Model.Name, root)
	completer.Out = parser.Stdout
	completer.Complete()
	return exitPass
}
