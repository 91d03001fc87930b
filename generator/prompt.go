package generator

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Prompt returns one request that holds the questions. It allows brief working
// and asks for final answers in a form that GradeReply reads. The wording comes
// from r. With no questions it returns "".
func Prompt(r *rand.Rand, qs ...Question) string {
	if len(qs) == 0 {
		return ""
	}
	working := pick(r,
		"Work through it briefly", "Show short working", "Go step by step, keeping it brief",
		"Keep the working short", "A few lines of working are fine")
	ending := pick(r, "then finish with", "and end with", "then close with")
	if len(qs) == 1 {
		return fmt.Sprintf("%s%s\n\n%s, %s a line that starts with %q.",
			pick(r, "", "", "Quick question. ", "I need to check something. ", "Please help me with this one.\n\n"),
			qs[0].Text, working, ending, pick(r, "Answer:", "Final answer:"))
	}
	var b strings.Builder
	b.WriteString(pick(r,
		"I have a few things to check.", "Please help me with these.", "Here are some unrelated problems.",
		"I'd like a second opinion on the following.", "These came up today and I want to get them right."))
	label := pick(r, "Question %d. ", "Problem %d: ", "Q%d. ", "Question %d: ")
	for i, q := range qs {
		fmt.Fprintf(&b, "\n\n"+label+"%s", i+1, q.Text)
	}
	fmt.Fprintf(&b, "\n\n%s, %s %s, written as \"Answer 1: ...\", \"Answer 2: ...\"%s.",
		strings.Replace(working, " it ", " each ", 1), ending,
		pick(r, "one line for each", "the final answers on separate lines", "a list of the results"),
		pick(r, "", " and so on"))
	return b.String()
}
