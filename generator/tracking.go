package generator

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// swaps follows one object as twelve people trade what they hold.
func swaps(r *rand.Rand, level int) Problem {
	s := story{r: r}
	names := sample(r, people, 12)
	things := sample(r, []string{
		"key", "map", "pen", "book", "coin", "cup", "hat", "ring", "torch", "scarf", "watch", "ball", "camera", "whistle",
	}, len(names))
	holdings := make([]string, len(names))
	for i, name := range names {
		holdings[i] = name + " has the " + things[i]
	}
	s.say("At a gift exchange, %s. | Before the game begins, %s. | When the rehearsal starts, %s.", strings.Join(holdings, ", "))
	wanted := pick(r, things...)
	for step := range level {
		who := r.Perm(len(names))[:3]
		// Most trades move the wanted object, or the rest could be skipped.
		if holder := slices.Index(things, wanted); (step == 0 || r.IntN(3) > 0) && !slices.Contains(who[:2], holder) {
			who[2] = slices.DeleteFunc(r.Perm(len(names)), func(i int) bool { return i == holder || slices.Contains(who[:2], i) })[0]
			who[r.IntN(2)] = holder
		}
		a, b, c := who[0], who[1], who[2]
		switch r.IntN(sorts(level, 2, 4)) {
		case 2:
			s.say("At once, %[1]s passes to %[2]s, %[2]s to %[3]s and %[3]s to %[1]s.", names[a], names[b], names[c])
			things[b], things[c], things[a] = things[a], things[b], things[c]
		case 3:
			s.say("%s swaps with whoever has the %s. | %s trades with the holder of the %s.", names[c], things[a])
			things[a], things[c] = things[c], things[a]
		default:
			s.say("%s and %s swap. | Then %s swaps with %s. | %s trades with %s.", names[a], names[b])
			things[a], things[b] = things[b], things[a]
		}
	}
	s.say("Who has the %s at the end? | Who ends up with the %s? | Which person is holding the %s now?", wanted)
	return Problem{Text: s.text.String(), Answer: names[slices.Index(things, wanted)], Kind: Choice, Choices: names}
}

// workflow runs a state machine. Both of its tables are permutations, so two
// paths never merge and one slip is never made good.
func workflow(r *rand.Rand, level int) Problem {
	const desks = 12
	s := story{r: r}
	labels := r.Perm(89)[:desks]
	next := [2][]int{r.Perm(desks), r.Perm(desks)}
	outcomes := pick(r, [2]string{"pass", "fail"}, [2]string{"yes", "no"}, [2]string{"approve", "reject"})
	place, thing := pick(r, "desk", "queue", "station"), pick(r, "ticket", "claim", "form")
	rules := make([]string, desks)
	for i := range rules {
		rules[i] = fmt.Sprintf("%s %d: %s to %d, %s to %d", place, labels[i]+11,
			outcomes[0], labels[next[0][i]]+11, outcomes[1], labels[next[1][i]]+11)
	}
	s.say("Each decision sends a %s on as follows: | Our routing rules say where a %s goes after each decision: | This table shows where a %s moves next:", thing)
	s.block(rules)
	at := r.IntN(desks)
	s.say("One %s starts at %s %d. | A new %s comes in at %s %d.", thing, place, labels[at]+11)
	decisions := make([]string, level)
	for i := range decisions {
		d := r.IntN(2)
		decisions[i], at = outcomes[d], next[d][at]
	}
	s.say("Its decisions, in order, are: %s. | It then gets these decisions in turn: %s.", strings.Join(decisions, ", "))
	s.say("At which %s does it end up? | Which %s is it at afterwards?", place)
	return s.number(labels[at] + 11)
}

// walk moves about a grid, by compass and then by turns.
func walk(r *rand.Rand, level int) Problem {
	s := story{r: r}
	compass := []string{"north", "east", "south", "west"}
	reach := sorts(level, 9, 3*level)
	at := [2]int{between(r, 4*reach, 9*reach), between(r, 4*reach, 9*reach)}
	s.say("A %s starts on a grid at x = %d, y = %d. | On a map with square cells, a %s is at x = %d, y = %d.",
		pick(r, "robot", "drone", "rover", "forklift"), at[0], at[1])
	s.say("East increases x and north increases y. | Going north adds to y and going east adds to x.")
	facing := r.IntN(4)
	asked := 1 - facing%2
	for step := range level {
		k := between(r, 2, reach)
		if step > 0 && level > plainLevel {
			turn := between(r, 1, 3)
			s.say("It turns %s and moves %d. | It turns %s, then goes %d.", []string{"right", "around", "left"}[turn-1], k)
			facing = (facing + turn) % 4
		} else {
			if step > 0 {
				facing = r.IntN(4)
			}
			s.say("It heads %s for %d cells. | It faces %s and moves %d cells.", compass[facing], k)
		}
		at[1-facing%2] += k * (1 - facing/2*2)
	}
	s.say("What is its final %s coordinate? | What is %s when it stops?", "xy"[asked:asked+1])
	return s.number(at[asked])
}

// rewrite edits a list of digits. They are written apart, so that each is a token of its own.
func rewrite(r *rand.Rand, level int) Problem {
	s := story{r: r}
	list := sample(r, strings.Fields("1 2 3 4 5 6 7 8 9"), min(4+level/plainLevel, 9))
	s.say("Begin with the sequence %s. | A row of cards reads %s. | A list holds these digits: %s.", strings.Join(list, " "))
	previous := -1
	for range level {
		last := len(list) - 1
		i := r.IntN(last)
		j := between(r, i+1, last)
		step := r.IntN(sorts(level, 4, 8))
		if step == previous { // two reversals would cancel
			step = (step + 1) % 4
		}
		switch previous = step; step {
		case 0:
			s.say("Reverse the order. | Reverse the whole thing.")
			slices.Reverse(list)
		case 1:
			s.say("Move the first digit to the end. | Put the first digit at the end instead.")
			list = append(list[1:], list[0])
		case 2:
			s.say("Swap the first and last digits. | Exchange the first and last digits.")
			list[0], list[last] = list[last], list[0]
		case 3:
			s.say("Move the last digit to the front. | Put the last digit at the front instead.")
			list = slices.Concat(list[last:], list[:last])
		case 4:
			s.say("Swap the digits in positions %d and %d. | Exchange the digits at positions %d and %d.", i+1, j+1)
			list[i], list[j] = list[j], list[i]
		case 5:
			s.say("Reverse positions %d to %d. | Reverse the stretch from position %d to %d.", i+1, j+1)
			slices.Reverse(list[i : j+1])
		case 6:
			k := between(r, 2, last)
			s.say("Move the first %d digits to the end, keeping their order. | Rotate left by %d places.", k)
			list = slices.Concat(list[k:], list[:k])
		default:
			to := strconv.Itoa(between(r, 1, 9))
			s.say("Overwrite position %d with %s. | Change the digit in position %d to %s.", j+1, to)
			list[j] = to
		}
	}
	if level > plainLevel {
		s.say("Positions count from 1 on the left.")
	}
	s.say("What is the sequence now? | How do the digits read at the end, from left to right?")
	return Problem{Text: s.text.String(), Answer: strings.Join(list, " "), Kind: Digits}
}
