package generator

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// letters returns up to n labels. I and O are left out, since they read as numbers.
func letters(r *rand.Rand, n int) []string {
	return sample(r, strings.Split("ABCDEFGHJKLMNPQRSTUVWXYZ", ""), n)
}

// schedule asks for the length of a project's critical path.
func schedule(r *rand.Rand, level int) Problem {
	s := story{r: r}
	names := letters(r, level+1)
	unit := pick(r, "days", "hours", "minutes")
	finish, lines := make([]int, len(names)), make([]string, len(names))
	end := 0
	for i, name := range names {
		length := between(r, 2, sorts(level, 19, 5*level))
		lines[i] = fmt.Sprintf("%s: %d %s, no prerequisites", name, length, unit)
		if i > 0 {
			// Prerequisites are among the latest tasks, which keeps the chain long.
			recent := min(i, sorts(level, 2, 5))
			var needs []string
			for _, back := range r.Perm(recent)[:between(r, 1, min(recent, sorts(level, 1, 3)))] {
				needs, finish[i] = append(needs, names[i-1-back]), max(finish[i], finish[i-1-back])
			}
			lines[i] = fmt.Sprintf("%s: %d %s, after %s", name, length, unit, strings.Join(needs, " and "))
		}
		finish[i] += length
		end = max(end, finish[i])
	}
	s.say("A project has these tasks: | Our renovation plan lists these jobs: | The release checklist has these stages:")
	s.block(scrambled(r, level, lines))
	s.say("Each starts as soon as its prerequisites are done, and any number can run at once. | They can run in parallel, but none starts before its prerequisites finish.")
	s.say("How many %s does it all take? | After how many %s is everything finished, at the earliest?", unit)
	return s.number(end)
}

// route asks for the shortest way through a network.
func route(r *rand.Rand, level int) Problem {
	s := story{r: r}
	names := letters(r, level+2)
	last := len(names) - 1
	type road struct{ from, to, length int }
	var roads []road
	var lines []string
	for to := 1; to <= last; to++ {
		// No road joins the two ends, and the plain levels have few choices.
		near := min(to, sorts(level, 2, 4), last-1)
		links := min(near, 2)
		if level <= plainLevel && to < last {
			links = 1
		}
		for _, back := range r.Perm(near)[:links] {
			rd := road{to - 1 - back, to, between(r, 2, sorts(level, 19, 5*level))}
			ends := sample(r, []string{names[rd.from], names[rd.to]}, sorts(level, 0, 2))
			ends = append(ends, names[rd.from], names[rd.to])
			roads, lines = append(roads, rd), append(lines, fmt.Sprintf("%s-%s: %d", ends[0], ends[1], rd.length))
		}
	}
	distance := make([]int, len(names))
	for i := 1; i <= last; i++ {
		distance[i] = 1 << 30
	}
	for range names {
		for _, rd := range roads {
			distance[rd.to] = min(distance[rd.to], distance[rd.from]+rd.length)
			distance[rd.from] = min(distance[rd.from], distance[rd.to]+rd.length)
		}
	}
	s.say("These two-way roads join some towns (lengths in %s): | A courier can use these links in either direction (lengths in %s): | The trails between the huts can be walked both ways (lengths in %s):",
		pick(r, "km", "miles"))
	s.block(scrambled(r, level, lines))
	s.say("How long is the shortest route from %s to %s? | What is the shortest distance from %s to %s?", names[0], names[last])
	return s.number(distance[last])
}

// liars works out who tells the truth. It asks for a sum, since a yes or a no could be guessed.
func liars(r *rand.Rand, level int) Problem {
	s := story{r: r}
	names := sample(r, people, level+1)
	honest, lines := make([]bool, len(names)), make([]string, len(names))
	total := 0
	for i, name := range names {
		coins := between(r, 2, sorts(level, 29, 99))
		claim := "is known to tell the truth"
		honest[i] = true
		if i > 0 {
			other := r.IntN(max(i-1, 1))
			a, b, x, y := names[i-1], names[other], honest[i-1], honest[other]
			switch r.IntN(sorts(level, 2, min(2*i, 6))) {
			case 0:
				claim, honest[i] = "says "+a+" tells the truth", x
			case 1:
				claim, honest[i] = "says "+a+" lies", !x
			case 2, 3:
				claim, honest[i] = "says exactly one of "+a+" and "+b+" lies", x != y
			case 4:
				claim, honest[i] = "says "+a+" and "+b+" are of the same sort", x == y
			default:
				claim, honest[i] = "says at least one of "+a+" and "+b+" lies", !x || !y
			}
		}
		lines[i] = fmt.Sprintf("%s (%d coins) %s.", name, coins, claim)
		if honest[i] {
			total += coins
		}
	}
	s.say("In a party game, each player either always tells the truth or always lies. | Everyone in this puzzle either always lies or always tells the truth.")
	s.block(scrambled(r, level, lines))
	s.say("How many coins do the truth-tellers have in total? | What is the total number of coins held by those who tell the truth?")
	return s.number(total)
}
