package main

import (
	"errors"
	"fmt"

	"github.com/alecthomas/kong"
)

// The exit codes. A command's plain error exits with exitUsage.
const (
	exitPass         = 0
	exitStatistic    = 1
	exitProof        = 2
	exitInconclusive = 3
	exitUsage        = 4
)

// An exitError ends a command with a chosen code, and prints err if there is one.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit status %d", e.code)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// A usageCoder is a command that has its own exit code for a wrong command line or a plain error.
type usageCoder interface{ usageCode() int }

// usageCode returns the exit code for a command line that did not parse.
func usageCode(err error) int {
	if parse, ok := errors.AsType[*kong.ParseError](err); ok && parse.Context != nil {
		return errorCode(parse.Context)
	}
	return exitUsage
}

// errorCode returns the exit code for a command's plain error.
func errorCode(command *kong.Context) int {
	for _, step := range command.Path {
		if step.Command == nil {
			continue
		}
		if c, ok := step.Command.Target.Addr().Interface().(usageCoder); ok {
			return c.usageCode()
		}
	}
	return exitUsage
}
