// Command llm-verify tells whether an LLM endpoint serves the model it sells
// and bills honestly.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	llmverify "github.com/llmverify/llm-verify"
)

// cli is the command line. Each command has a file of its own.
type cli struct {
	Version kong.VersionFlag `short:"V" help:"Print the version."`

	Run        runCmd        `cmd:"" default:"withargs" help:"Audit one lane and write the report (the default)."`
	Demo       demoCmd       `cmd:"" help:"Audit two simulated lanes, one honest and one cheating. No key, no network."`
	Replay     replayCmd     `cmd:"" help:"Judge a stored report again, offline."`
	Enrol      enrolCmd      `cmd:"" aliases:"enroll" help:"Make a private reference from an endpoint that you trust."`
	Compare    compareCmd    `cmd:"" help:"Audit many lanes, and set each among its peers."`
	Probes     probesCmd     `cmd:"" help:"List the probes."`
	Meter      meterCmd      `cmd:"" help:"Count tokens, read usage, price, settle and reconcile."`
	Questions  questionsCmd  `cmd:"" help:"Print a seed's questions with their answers."`
	Serve      serveCmd      `cmd:"" help:"Run the marketplace service: gate lanes, then sample them unannounced."`
	Simulate   simulateCmd   `cmd:"" help:"Serve a fake lane, or a proxy before a real one, with chosen faults."`
	Tensorseed tensorseedCmd `cmd:"" help:"Check Tensorseed catalogs, claims, signed responses and challenges."`
	Receipt    receiptCmd    `cmd:"" help:"Verify a SEAL receipt."`
	Attest     attestCmd     `cmd:"" help:"Verify a seller's hardware attestation, or a saved TDX quote."`
	Weights    weightsCmd    `cmd:"" help:"Make a weights digest, or examine a node's."`
	Completion completionCmd `cmd:"" help:"Print the script that completes commands and flags in bash, zsh or fish."`
}

// A console is where a command reads and writes. Run methods take it, and a
// context that ends at Ctrl-C.
type console struct {
	in       io.Reader
	out, err io.Writer
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, os.Args[1:], &console{in: os.Stdin, out: os.Stdout, err: os.Stderr}))
}

// grammarFor returns a cli whose commands are empty unless args could choose them.
// Reading the tags of every flag would be a third of the time to start.
func grammarFor(args []string) any {
	fields := slices.Collect(reflect.TypeFor[cli]().Fields())
	for i, f := range fields {
		_, isCommand := f.Tag.Lookup("cmd")
		named := slices.Contains(args, strings.ToLower(f.Name)) || slices.Contains(args, f.Tag.Get("aliases"))
		if isCommand && !named && f.Tag.Get("default") == "" {
			fields[i].Type = reflect.TypeFor[struct{}]()
		}
	}
	return reflect.New(reflect.StructOf(fields)).Interface()
}

func newParser(grammar any, options ...kong.Option) *kong.Kong {
	return kong.Must(grammar, append(options,
		kong.Name("llm-verify"),
		kong.Description("Tells whether an LLM endpoint serves the model it sells and bills honestly."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.Vars{"version": "llm-verify " + llmverify.Version()},
	)...)
}

func execute(ctx context.Context, args []string, con *console) int {
	if os.Getenv("COMP_LINE") != "" {
		return completeLine(newParser(&cli{}, kong.Writers(con.out, con.err)))
	}
	parser := newParser(grammarFor(args), kong.Writers(con.out, con.err), kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(con))
	command, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintf(con.err, "llm-verify: %v\nTry --help.\n", err)
		return usageCode(err)
	}
	err = command.Run()
	if err == nil {
		return exitPass
	}
	exit := &exitError{code: errorCode(command), err: err}
	errors.As(err, &exit)
	if exit.err != nil {
		fmt.Fprintf(con.err, "llm-verify: %v\n", exit.err)
	}
	return exit.code
}
