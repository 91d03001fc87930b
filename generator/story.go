package generator

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// plainLevel is the highest level at which a family keeps to small numbers and
// its simplest steps.
const plainLevel = 4

// A story is a question being written.
type story struct {
	r    *rand.Rand
	text strings.Builder
}

// say adds a sentence in one of the wordings, which are separated by " | " and
// take the same arguments.
func (s *story) say(wordings string, args ...any) {
	if s.text.Len() > 0 && !strings.HasSuffix(s.text.String(), "\n") {
		s.text.WriteByte(' ')
	}
	fmt.Fprintf(&s.text, pick(s.r, strings.Split(wordings, " | ")...), args...)
}

// block adds lines that stand by themselves.
func (s *story) block(lines []string) {
	s.text.WriteString("\n" + strings.Join(lines, "\n") + "\n")
}

// number ends a story whose answer is n.
func (s *story) number(n int) Problem {
	return Problem{Text: s.text.String(), Answer: strconv.Itoa(n), Kind: Number}
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// between returns a number from low to high, both included.
func between(r *rand.Rand, low, high int) int { return low + r.IntN(high-low+1) }

// sample returns n different members of from, or all of them, in random order.
func sample[T any](r *rand.Rand, from []T, n int) []T {
	picked := make([]T, min(n, len(from)))
	for i, j := range r.Perm(len(from))[:len(picked)] {
		picked[i] = from[j]
	}
	return picked
}

// scrambled returns lines in random order above plainLevel, so that the reader
// has to find the order of the steps too.
func scrambled(r *rand.Rand, level int, lines []string) []string {
	if level <= plainLevel {
		return lines
	}
	return sample(r, lines, len(lines))
}

// sorts returns how many sorts of step a level draws from.
func sorts(level, plain, all int) int {
	if level <= plainLevel {
		return plain
	}
	return all
}

// people holds names that are not also English words or months.
var people = []string{
	"Alice", "Ben", "Carla", "David", "Elena", "Felix", "Greta", "Hugo", "Irene", "Jonas", "Karen", "Leo", "Maya",
	"Nina", "Omar", "Paula", "Quinn", "Rosa", "Sam", "Tara", "Uma", "Victor", "Wendy", "Xavier", "Yusuf", "Zoe",
}

var goods = []string{"lamps", "chairs", "mugs", "notebooks", "kettles", "towels", "helmets", "candles", "baskets", "umbrellas"}
