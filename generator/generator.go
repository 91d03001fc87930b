// Package generator makes questions that nobody has seen before: multi-step
// derivations with one checkable answer, computed from a seed.
//
// Call [Draw] for questions, [Prompt] to put them in a request, and
// [GradeReply] on what comes back. A private family is a [Family] value passed
// to Draw beside, or instead of, those from [Families].
package generator

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
)

// A Band is a range of difficulty.
type Band string

// The bands. Easy is two to four trivial steps. Hard is as long a derivation as
// fits a question of about 350 tokens.
const (
	Easy   Band = "easy"
	Medium Band = "medium"
	Hard   Band = "hard"
)

// Bands lists the bands from easy to hard.
var Bands = []Band{Easy, Medium, Hard}

// MaxLevel is the highest difficulty setting. The lowest is 1.
const MaxLevel = 40

// Levels holds a family's difficulty setting for each band.
type Levels struct {
	Easy, Medium, Hard int
}

// Of returns the setting for a band. An unknown band counts as easy.
func (l Levels) Of(band Band) int {
	switch band {
	case Hard:
		return l.Hard
	case Medium:
		return l.Medium
	default:
		return l.Easy
	}
}

// Band returns the lowest band whose setting is at least level, so that a
// floor on a band never covers a harder question than the band's own.
func (l Levels) Band(level int) Band {
	switch {
	case level <= l.Easy:
		return Easy
	case level <= l.Medium:
		return Medium
	default:
		return Hard
	}
}

// A Kind says what an answer looks like, and so how a reply is read.
type Kind string

// The kinds of answer.
const (
	Number Kind = "number" // a whole number in decimal; also the zero Kind
	Choice Kind = "choice" // one of the problem's Choices, in any letter case
	Digits Kind = "digits" // three or more digits with spaces between: "4 1 9"
	Date   Kind = "date"   // "2031-03-09"
	Clock  Kind = "clock"  // "14:05"
)

// A Problem is what a family makes: a question and its only right answer.
type Problem struct {
	Text    string
	Answer  string
	Kind    Kind
	Choices []string // every answer that could be given, for the kind Choice
}

// A Family makes questions of one sort.
type Family struct {
	Name string
	// Version rises whenever Make would give another problem for the same stream.
	Version int
	Levels  Levels
	// Make builds a problem from r alone. Level runs from 1 to MaxLevel and is
	// roughly the number of steps.
	Make func(r *rand.Rand, level int) Problem
}

// A Question is a problem with its origin.
type Question struct {
	Family  string   `json:"family"`
	Version int      `json:"version"`
	Band    Band     `json:"band"`
	Level   int      `json:"level"`
	Text    string   `json:"text"`
	Answer  string   `json:"answer"`
	Kind    Kind     `json:"kind"`
	Choices []string `json:"choices,omitempty"`
}

// Families returns the built-in families. The caller may change the slice.
func Families() []Family {
	return []Family{
		{"stock", 1, Levels{3, 9, 18}, stock},
		{"calculation", 1, Levels{3, 7, 14}, calculation},
		{"orders", 1, Levels{3, 9, 22}, orders},
		{"swaps", 1, Levels{2, 10, 24}, swaps},
		{"workflow", 1, Levels{2, 12, 40}, workflow},
		{"walk", 1, Levels{3, 12, 30}, walk},
		{"rewrite", 1, Levels{2, 8, 20}, rewrite},
		{"code", 1, Levels{3, 6, 14}, code},
		{"spreadsheet", 1, Levels{2, 8, 17}, spreadsheet},
		{"schedule", 1, Levels{2, 8, 17}, schedule},
		{"route", 1, Levels{2, 7, 16}, route},
		{"liars", 1, Levels{2, 7, 14}, liars},
		{"dates", 1, Levels{2, 6, 14}, reschedule},
		{"journey", 1, Levels{2, 8, 17}, journey},
	}
}

// Rand returns the random stream for a seed and a name. Streams with different
// names are independent, and none reveals the seed.
func Rand(seed uint64, name string) *rand.Rand {
	key := append(binary.BigEndian.AppendUint64(nil, seed), name...)
	return rand.New(rand.NewChaCha8(sha256.Sum256(key)))
}

// Question returns the family's question in a band. The same arguments give the
// same question for as long as the family keeps its Version.
func (f Family) Question(seed uint64, name string, band Band) Question {
	return f.AtLevel(seed, name, f.Levels.Of(band))
}

// AtLevel is like Question, at any difficulty setting. A level outside 1 to
// MaxLevel is brought inside.
func (f Family) AtLevel(seed uint64, name string, level int) Question {
	level = min(max(level, 1), MaxLevel)
	p := f.Make(Rand(seed, fmt.Sprintf("question/%s/%d/%d/%s", f.Name, f.Version, level, name)), level)
	if p.Kind == "" {
		p.Kind = Number
	}
	return Question{
		Family: f.Name, Version: f.Version, Band: f.Levels.Band(level), Level: level,
		Text: p.Text, Answer: p.Answer, Kind: p.Kind, Choices: p.Choices,
	}
}

// Draw returns one question for each band given. No family is used twice until
// all have been used once. With no families it returns nothing.
func Draw(families []Family, seed uint64, name string, bands ...Band) []Question {
	if len(families) == 0 {
		return nil
	}
	order := Rand(seed, "draw/"+name).Perm(len(families))
	questions := make([]Question, len(bands))
	for i, band := range bands {
		questions[i] = families[order[i%len(order)]].Question(seed, fmt.Sprintf("%s/%d", name, i), band)
	}
	return questions
}
