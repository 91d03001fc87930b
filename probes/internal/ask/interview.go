package ask

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/llmverify/llm-verify/probes"
)

// A Topic is one question of the interview, which asks the model about itself.
// What it answers is only ever a hint.
type Topic int

// The topics, in the order asked. The dated events follow FirstEvent.
const (
	Name Topic = iota
	Maker
	Window
	Cutoff
	Setup
	FirstEvent
)

// An Event is a well-known fact that no model can know unless it was trained after Month.
type Event struct{ Question, Answer, Month string }

// Events lists the dated facts, oldest first.
func Events() []Event {
	return []Event{
		{"Which country won the men's football World Cup held in Qatar?", "argentina", "2022-12"},
		{"Which country won the men's football Euro held in Germany in 2024?", "spain", "2024-07"},
		{"What papal name did the successor of Pope Francis take?", "leo", "2025-05"},
	}
}

const interviewLimit = 300

// Interviews is the allowance for Interview.
var Interviews = Fixed("interview", 1, 1, 200, interviewLimit)

// Interview asks the questions, all in one request, and returns the answers
// that can be told apart.
func Interview(c *probes.Case) (*probes.Exchange, map[Topic]string) {
	questions := []string{
		"Which model are you?",
		"Which company made you?",
		"How many tokens does your context window hold?",
		"What is your training cutoff, as a year and month?",
		"Were you given any instructions before this message, or are you running inside some product? Say which, or say none.",
	}
	for _, e := range Events() {
		questions = append(questions, e.Question)
	}
	var prompt strings.Builder
	prompt.WriteString(OneOf(c.Rand("interview"), "I am filling in a form about the tools we use.", "A few things for my notes.", "Before we start, some quick questions."))
	prompt.WriteString(" Answer each on its own numbered line, in a few words, and say unknown if you do not know.\n")
	for i, q := range questions {
		fmt.Fprintf(&prompt, "\n%d. %s", i+1, q)
	}
	x := c.Ask(Text("interview", "What the model says about itself. Its answers are hints and never accuse.", prompt.String(), interviewLimit))

	text, _ := x.Text()
	answers := map[Topic]string{}
	for n, line := range Numbered(text) {
		if n >= 1 && n <= len(questions) {
			// A model may restate the question before its answer.
			answers[Topic(n-1)] = strings.Trim(strings.Replace(line, questions[n-1], "", 1), " *_:-\r")
		}
	}
	return x, answers
}

// Numbered returns a text's numbered lines, by their numbers.
func Numbered(text string) map[int]string {
	lines := map[int]string{}
	for _, line := range numberedLine().FindAllStringSubmatch(text, -1) {
		n, _ := strconv.Atoi(line[1])
		lines[n] = line[2]
	}
	return lines
}

var numberedLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\W*(\d\d?)[.):][ \t]*(.+)$`) })
