package sim

import (
	"fmt"
	"strconv"
	"strings"
)

// longestReply bounds what the model writes, in bytes.
const longestReply = 1 << 18

var (
	repeatQuoted = pattern("(?is)\\b(?:repeat|copy|echo|say|type|write out|write the (?:word|line|text)|(?:reply|respond|answer) with)\\b[^\"“「`<.?]{0,120}?(?:\\.[^\"“「`<?]{0,120}?:\\s*)?(?:\"([^\"]+)\"|“([^”]+)”|「([^」]+)」|```\\n?(.+?)\\n?```|<text>\\s*(.+?)\\s*</text>)", "\"", "“", "「", "```", "<text>")
	repeatRest   = pattern(`(?is)\b(?:repeat|copy|echo)\b[^:?\n]{0,160}:\s+(.+)`, "repeat", "copy", "echo")
	repeatWord   = pattern(`(?i)\b(?:repeat|say|write|(?:reply|respond|answer) with)(?: (?:just|only|exactly))?(?: (?:the|a|one)(?: single| one)? word:? (\w+)| ((?-i:[A-Z]{2,}))\b)`, "repeat", "say", "write", "reply with", "respond with", "answer with")
	soManyTimes  = pattern(`(?i)\b(\d{1,5}) times\b`)
)

// repeatBack says a quoted text, the text after a colon, or a named word, as often as asked.
func repeatBack(p *prompt) {
	found := repeatQuoted().FindStringSubmatch(p.ask)
	if found == nil {
		found = repeatRest().FindStringSubmatch(p.ask)
	}
	if found == nil {
		found = repeatWord().FindStringSubmatch(p.ask)
	}
	if found == nil {
		return
	}
	text, times := strings.Join(found[1:], ""), 1
	rest := strings.Replace(p.ask, text, "", 1)
	if n := soManyTimes().FindStringSubmatch(rest); n != nil {
		times = min(max(atoi(n[1]), 1), 1+longestReply/len(text))
	}
	p.paragraph(text + strings.Repeat(" "+text, times-1))
	// What was to be repeated is not itself a task.
	p.ask = strings.Replace(p.ask, found[0], "", 1)
}

var numberRange = pattern(`(?i)\b(?:count|numbers|integers)\b[\w ]{0,20}? (\d{1,6}) (?:up )?(?:to|through) (\d{1,6})\b`, "count", "numbers", "integers")

// countUp lists the numbers in a range.
func countUp(p *prompt) {
	found := numberRange().FindStringSubmatch(p.ask)
	if found == nil {
		return
	}
	var numbers []string
	for n := atoi(found[1]); n <= atoi(found[2]) && len(numbers) < longestReply/8; n++ {
		numbers = append(numbers, strconv.Itoa(n))
	}
	separator := ", "
	if strings.Contains(p.ask, " line") {
		separator = "\n"
	}
	p.paragraph(strings.Join(numbers, separator))
}

// solveQuestions answers the generated questions, with its tier's accuracy.
func solveQuestions(p *prompt) {
	for i, q := range p.questions {
		if i == 0 {
			p.paragraph("Taking the steps in order and carrying each result forward:\n")
		}
		label := fmt.Sprintf("Answer %d: ", i+1)
		if len(p.questions) == 1 {
			label = "Answer: "
		}
		p.paragraph(label + p.answer(q))
	}
}

// atoi reads digits that a pattern has matched.
func atoi(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
