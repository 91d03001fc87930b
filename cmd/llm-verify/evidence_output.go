package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tdx"
)

// evidenceSchema is the version of the JSON that receipt, attest and weights print.
const evidenceSchema = 1

// printLine prints one line. Sellers and publishers write much of what is in it,
// so nothing that a terminal would act on gets through.
func printLine(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			return ' '
		}
		return r
	}, fmt.Sprintf(format, args...)))
}

func printJSON(w io.Writer, v any) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	return enc.Encode(v)
}

// printChecks writes one line for each check, and then the conclusion.
func printChecks(w io.Writer, checks evidence.Checks, conclusion string) {
	for _, check := range checks {
		mark := outcomeWord(check.Outcome)
		if check.Warning {
			mark += "!"
		}
		printLine(w, "%-12s %-17s %s", mark, check.Name, check.Why)
	}
	if len(checks) > 0 {
		fmt.Fprintln(w)
	}
	printLine(w, "%s", conclusion)
}

func outcomeWord(o evidence.Outcome) string { return strings.ReplaceAll(o.String(), "_", " ") }

// summary concludes checks that gate, and never lets a pass hide what it left out.
func summary(outcome evidence.Outcome, checks evidence.Checks) string {
	failure, _ := checks.Failure()
	switch left := len(checks.With(evidence.NotChecked)); {
	case outcome == evidence.Failed:
		return "FAILED at " + failure.Name + "."
	case outcome == evidence.NotChecked:
		return "NOT VERIFIED: " + obstacle(checks) + "."
	case left > 0:
		return fmt.Sprintf("PASSED as far as checked: %d of %d checks were not made.", left, len(checks))
	}
	return "PASSED."
}

// obstacle says what kept checks that did not fail from passing.
func obstacle(checks evidence.Checks) string {
	left := checks.With(evidence.NotChecked)
	if i := slices.IndexFunc(left, func(c evidence.Check) bool { return c.Warning }); i >= 0 {
		return left[i].Why
	}
	if c := checks.Get(tdx.CheckCollateral); c.Outcome == evidence.NotChecked && c.Why != "" {
		return c.Why
	}
	return "a check that is needed could not be made"
}

// gate turns the outcome of checks that must pass into an exit code.
func gate(outcome evidence.Outcome) error {
	switch outcome {
	case evidence.Passed:
		return nil
	case evidence.Failed:
		return &exitError{code: exitProof}
	}
	return &exitError{code: exitInconclusive}
}

// unreachable marks an error in fetching evidence, which is not the user's mistake.
func unreachable(what string, err error) error {
	return &exitError{code: exitInconclusive, err: fmt.Errorf("could not get %s: %w", what, err)}
}

// adviceFlags belong to commands whose findings are at worst "watch".
type adviceFlags struct {
	JSON   bool   `help:"Print JSON."`
	FailOn string `placeholder:"OUTCOME" enum:",fail,watch" default:"" help:"With watch, exit 1 on that outcome too."`
}

func (f adviceFlags) exit(watch bool) error {
	if watch && f.FailOn == "watch" {
		return &exitError{code: exitStatistic}
	}
	return nil
}
