// Package solve finds generated questions in a prompt and works them out from
// their text alone. It shares no code with the generator, so it checks the
// generator's answers, and it gives the simulated model something to know.
package solve

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// A Solution is one question found in a text.
type Solution struct {
	Family string
	// Text runs from the question's first telling phrase to its question mark.
	Text   string
	Answer string
	// Decoys are answers of the same kind that are wrong. There is at least one.
	Decoys []string
	// Difficulty is 1, 2 or 3 for a question of the easy, medium or hard band's
	// size, and lies between or beyond them for other sizes.
	Difficulty float64
}

// A result is what a family's solver finds. No answer means that it could not read the text.
type result struct {
	answer string
	decoys []string
	steps  int
}

type family struct {
	name  string
	cues  []string // phrases that come before all of a question's data
	sizes [3]int   // steps in the easy, medium and hard bands
	solve func(text string) result
}

var families = []family{
	{"stock", []string{"starts the week with", "opened today with", "The last stock check"}, [3]int{3, 9, 18}, stock},
	{"calculation", []string{"Start with the number", "Take the number", "A calculator display shows"}, [3]int{3, 7, 14}, calculation},
	{"orders", []string{"region,product,units"}, [3]int{3, 9, 22}, orders},
	{"swaps", []string{"At a gift exchange,", "Before the game begins,", "When the rehearsal starts,"}, [3]int{2, 10, 24}, swaps},
	{"workflow", []string{"Each decision sends", "Our routing rules say", "This table shows where"}, [3]int{2, 12, 40}, workflow},
	{"walk", []string{"starts on a grid at", "On a map with square cells"}, [3]int{3, 12, 30}, walk},
	{"rewrite", []string{"Begin with the sequence", "A row of cards reads", "A list holds these digits"}, [3]int{2, 8, 20}, rewrite},
	{"code", []string{"```python\n"}, [3]int{3, 6, 14}, python},
	{"spreadsheet", []string{"My spreadsheet has", "A worksheet is set up", "cells of a small workbook"}, [3]int{2, 8, 17}, spreadsheet},
	{"schedule", []string{"A project has these tasks", "plan lists these jobs", "checklist has these stages"}, [3]int{2, 8, 17}, schedule},
	{"route", []string{"(lengths in "}, [3]int{2, 7, 16}, route},
	{"liars", []string{"either always "}, [3]int{2, 7, 14}, liars},
	{"dates", []string{"was first planned for", "was originally booked for", "The calendar had the"}, [3]int{2, 6, 14}, dates},
	{"journey", []string{"sets off at", "leaves home at", "begins a trip at"}, [3]int{2, 8, 17}, journey},
}

// longest bounds a question in bytes. The highest level stays under 3,500.
const longest = 4096

// All returns the questions in text, in order.
func All(text string) []Solution {
	var found []Solution
	for {
		end := strings.IndexByte(text, '?') + 1
		if end == 0 {
			return found
		}
		if s, ok := last(text[max(0, end-longest):end]); ok {
			found = append(found, s)
		}
		text = text[end:]
	}
}

// last solves the question that ends text.
func last(text string) (Solution, bool) {
	var f family
	start := -1
	for _, candidate := range families {
		for _, cue := range candidate.cues {
			if at := strings.LastIndex(text, cue); at > start {
				f, start = candidate, at
			}
		}
	}
	if start < 0 {
		return Solution{}, false
	}
	r := attempt(f, text[start:])
	if r.answer == "" || r.steps == 0 {
		return Solution{}, false
	}
	return Solution{Family: f.name, Text: text[start:], Answer: r.answer, Decoys: r.decoys, Difficulty: difficulty(f.sizes, r.steps)}, true
}

// attempt runs a solver. Solvers take a well-formed question for granted, so
// text that only resembles one makes them panic, and has no answer.
func attempt(f family, text string) (r result) {
	defer func() { _ = recover() }()
	return f.solve(text)
}

func difficulty(sizes [3]int, steps int) float64 {
	easy, medium, hard, n := float64(sizes[0]), float64(sizes[1]), float64(sizes[2]), float64(steps)
	switch {
	case n <= easy:
		return n / easy
	case n <= medium:
		return 1 + (n-easy)/(medium-easy)
	default:
		return 2 + (n-medium)/(hard-medium)
	}
}

func number(n, steps int) result {
	r := result{answer: strconv.Itoa(n), steps: steps}
	for _, slip := range []int{1, 2, 3, 7, 10, 20, -1, -2, -4, -10} {
		if n+slip > 0 || slip > 0 {
			r.decoys = append(r.decoys, strconv.Itoa(n+slip))
		}
	}
	return r
}

func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// ints returns the runs of digits in text, as numbers.
func ints(text string) []int {
	var found []int
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return r < '0' || r > '9' }) {
		n, err := strconv.Atoi(field)
		if err != nil || len(field) > 6 {
			panic("number out of range")
		}
		found = append(found, n)
	}
	return found
}

// parts splits prose into its opening sentence, its steps and its question.
func parts(text string) (opening string, steps []string, question string) {
	all := strings.Split(text, ". ")
	return all[0], all[1 : len(all)-1], all[len(all)-1]
}

// rows splits a question that holds a block into the block's lines and what follows.
func rows(text string) (lines []string, after string) {
	all := strings.Split(text, "\n")
	return all[1 : len(all)-1], all[len(all)-1]
}

func has(text string, phrases ...string) bool {
	for _, p := range phrases {
		if strings.Contains(text, p) {
			return true
		}
	}
	return false
}
